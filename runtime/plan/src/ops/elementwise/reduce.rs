//! Reductions along some of a tensor's axes.

use super::broadcast::emit_step;
use super::quantized::store;
use crate::ops::prelude::*;
use crate::tflite::fields::reducer_options;
use goldcrest_kernels::elementwise::fold::{
    All, Any, FineSum, Largest, Mean, Position, Product, QuantizedProduct, QuantizedSum, Smallest,
    Sum,
};
use goldcrest_kernels::elementwise::{Axes, Fold, Number, reduce};
use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::unary::Integer;

operators! {
    MEAN_F32: MEAN(Input(0): F32) => lower_mean, [kernel!(mean<f32>)], Tflm;
    MEAN_I32: MEAN(Input(0): I32) => lower_mean, [kernel!(mean<i32>)], LiteRt;
    MEAN_I64: MEAN(Input(0): I64) => lower_mean, [kernel!(mean<i64>)], LiteRt;
    MEAN_I8: MEAN(Input(0): I8) => lower_quantized_mean, [kernel!(quantized_sum<i8>)], Tflm;
    MEAN_I16: MEAN(Input(0): I16) => lower_quantized_mean, [kernel!(quantized_sum<i16>)], Tflm;
    MEAN_U8: MEAN(Input(0): U8) => lower_quantized_mean, [kernel!(quantized_sum<u8>)], LiteRt;
    SUM_F32: SUM(Input(0): F32) => lower_simple, [kernel!(sum<f32>)], Tflm;
    SUM_I32: SUM(Input(0): I32) => lower_simple, [kernel!(sum<i32>)], LiteRt;
    SUM_I64: SUM(Input(0): I64) => lower_simple, [kernel!(sum<i64>)], LiteRt;
    SUM_I8: SUM(Input(0): I8) => lower_quantized_sum, [kernel!(quantized_sum<i8>)], Tflm;
    SUM_I16: SUM(Input(0): I16) => lower_quantized_sum, [kernel!(quantized_sum<i16>)], Tflm;
    SUM_U8: SUM(Input(0): U8) => lower_quantized_sum, [kernel!(quantized_sum<u8>)], LiteRt;
    REDUCE_PROD_F32: REDUCE_PROD(Input(0): F32) => lower_simple, [kernel!(product<f32>)], LiteRt;
    REDUCE_PROD_I32: REDUCE_PROD(Input(0): I32) => lower_simple, [kernel!(product<i32>)], LiteRt;
    REDUCE_PROD_I64: REDUCE_PROD(Input(0): I64) => lower_simple, [kernel!(product<i64>)], LiteRt;
    REDUCE_PROD_I8: REDUCE_PROD(Input(0): I8)
        => lower_quantized_product, [kernel!(quantized_product<i8>)], LiteRt;
    REDUCE_PROD_I16: REDUCE_PROD(Input(0): I16)
        => lower_quantized_product, [kernel!(quantized_product<i16>)], LiteRt;
    REDUCE_MAX_F32: REDUCE_MAX(Input(0): F32) => lower_simple, [kernel!(largest<f32>)], Tflm;
    REDUCE_MAX_I8: REDUCE_MAX(Input(0): I8) => lower_simple, [kernel!(largest<i8>)], Tflm;
    REDUCE_MAX_U8: REDUCE_MAX(Input(0): U8) => lower_simple, [kernel!(largest<u8>)], LiteRt;
    REDUCE_MAX_I16: REDUCE_MAX(Input(0): I16) => lower_simple, [kernel!(largest<i16>)], LiteRt;
    REDUCE_MAX_I32: REDUCE_MAX(Input(0): I32) => lower_simple, [kernel!(largest<i32>)], LiteRt;
    REDUCE_MAX_I64: REDUCE_MAX(Input(0): I64) => lower_simple, [kernel!(largest<i64>)], LiteRt;
    REDUCE_MIN_F32: REDUCE_MIN(Input(0): F32) => lower_simple, [kernel!(smallest<f32>)], Tflm;
    REDUCE_MIN_I8: REDUCE_MIN(Input(0): I8) => lower_simple, [kernel!(smallest<i8>)], Tflm;
    REDUCE_MIN_U8: REDUCE_MIN(Input(0): U8) => lower_simple, [kernel!(smallest<u8>)], LiteRt;
    REDUCE_MIN_I16: REDUCE_MIN(Input(0): I16) => lower_simple, [kernel!(smallest<i16>)], LiteRt;
    REDUCE_MIN_I32: REDUCE_MIN(Input(0): I32) => lower_simple, [kernel!(smallest<i32>)], LiteRt;
    REDUCE_MIN_I64: REDUCE_MIN(Input(0): I64) => lower_simple, [kernel!(smallest<i64>)], LiteRt;
    REDUCE_ALL: REDUCE_ALL(Input(0): Bool) => lower_simple, [ALL], Tflm;
    REDUCE_ANY: REDUCE_ANY(Input(0): Bool) => lower_simple, [ANY], LiteRt;

    ARG_MAX_F32: ARG_MAX(Input(0): F32)
        => lower_position, [kernel!(position<f32, i32>), kernel!(position<f32, i64>)], Tflm;
    ARG_MAX_I8: ARG_MAX(Input(0): I8)
        => lower_position, [kernel!(position<i8, i32>), kernel!(position<i8, i64>)], Tflm;
    ARG_MAX_U8: ARG_MAX(Input(0): U8)
        => lower_position, [kernel!(position<u8, i32>), kernel!(position<u8, i64>)], LiteRt;
    ARG_MAX_I16: ARG_MAX(Input(0): I16)
        => lower_position, [kernel!(position<i16, i32>), kernel!(position<i16, i64>)], Mathematics;
    ARG_MAX_I32: ARG_MAX(Input(0): I32)
        => lower_position, [kernel!(position<i32, i32>), kernel!(position<i32, i64>)], LiteRt;
    ARG_MAX_BOOL: ARG_MAX(Input(0): Bool)
        => lower_position, [kernel!(position<u8, i32>), kernel!(position<u8, i64>)], LiteRt;
    ARG_MIN_F32: ARG_MIN(Input(0): F32)
        => lower_position, [kernel!(position<f32, i32>), kernel!(position<f32, i64>)], Tflm;
    ARG_MIN_I8: ARG_MIN(Input(0): I8)
        => lower_position, [kernel!(position<i8, i32>), kernel!(position<i8, i64>)], Tflm;
    ARG_MIN_U8: ARG_MIN(Input(0): U8)
        => lower_position, [kernel!(position<u8, i32>), kernel!(position<u8, i64>)], LiteRt;
    ARG_MIN_I16: ARG_MIN(Input(0): I16)
        => lower_position, [kernel!(position<i16, i32>), kernel!(position<i16, i64>)], Mathematics;
    ARG_MIN_I32: ARG_MIN(Input(0): I32)
        => lower_position, [kernel!(position<i32, i32>), kernel!(position<i32, i64>)], LiteRt;
    ARG_MIN_BOOL: ARG_MIN(Input(0): Bool)
        => lower_position, [kernel!(position<u8, i32>), kernel!(position<u8, i64>)], LiteRt;
}

/// A bit for each axis of `input` that `axes` names.
#[inline(always)]
pub(super) fn chosen_axes(input: &Shape, axes: &[i32]) -> Result<u32> {
    // A scalar can be reduced as if it had one axis.
    axes.iter()
        .try_fold(0, |chosen, &axis| Ok(chosen | 1 << resolve_axis(axis, input.len().max(1))?))
}

/// The output's shape, and the number of elements in each result.
#[inline(always)]
pub(super) fn reduced_shape(input: &Shape, chosen: u32, keep_dims: bool) -> Result<(Shape, u32)> {
    let (mut shape, mut count) = (Shape::default(), 1);
    for (axis, &len) in input.iter().enumerate() {
        if chosen >> axis & 1 == 0 {
            shape.push(len)?;
        } else {
            count *= len;
            shape.extend(if keep_dims { &[1] } else { &[] })?;
        }
    }
    Ok((shape, count))
}

/// The tensors of a reduction.
struct Reduction<'g> {
    input: Tensor<'g>,
    output: Tensor<'g>,
    /// A bit for each axis that is reduced.
    chosen: u32,
    /// The number of elements in each result.
    count: u32,
}

impl<'g> Reduction<'g> {
    fn new(cx: &mut Lowering, op: &Node<'g>) -> Result<Self> {
        let keep_dims = op.options(OptionsKind::Reducer)?.get(reducer_options::KEEP_DIMS);
        Self::with(cx, op, keep_dims, None)
    }

    fn with(
        cx: &mut Lowering,
        op: &Node<'g>,
        keep_dims: bool,
        dtype: Option<DType>,
    ) -> Result<Self> {
        let (input, axes) = (cx.input(op, 0)?, cx.input(op, 1)?);
        let chosen = chosen_axes(&input.shape, &cx.ints(&axes)?)?;
        let (shape, count) = reduced_shape(&input.shape, chosen, keep_dims)?;
        let output = cx.output(op, 0, dtype.unwrap_or(input.dtype), &shape)?;
        Ok(Self { input, output, chosen, count })
    }

    fn quantized_sum(&self, op: &Node) -> Result<QuantizedSum> {
        let FineSum { zero_point, multiplier, store } = rescaling(op, &self.input, &self.output)?;
        Ok(QuantizedSum::new(self.count, zero_point, multiplier, store))
    }

    fn emit<F: Pod>(&self, cx: &mut Lowering, kernel: usize, fold: &F) -> Result<()> {
        let Self { input, output, chosen, .. } = self;
        let kept = cx.table_of(&Axes::along(&input.shape, !chosen))?;
        let reduced = cx.table_of(&Axes::along(&input.shape, *chosen))?;
        // `reduce_axes` relies on this being the last step, and on the order of its inputs.
        let (inputs, in_place) =
            ([input.data, kept, reduced], output.dtype.size() <= input.dtype.size());
        emit_step(cx, cx.row_kernel(kernel)?, fold, &inputs, output.data, in_place)
    }
}

/// The parameters of a sum of elements of `input` into `output`.
pub(super) fn rescaling(op: &Node, input: &Tensor, output: &Tensor) -> Result<FineSum> {
    let Affine { scale, zero_point } = input.affine()?;
    let multiplier = Multiplier::from_scales(scale, 1.0, output.affine()?.scale);
    Ok(FineSum { zero_point, multiplier, store: store(op, output)? })
}

/// Requires `tensor` to have the quantisation of `model`, if that is a narrow integer with one.
pub(super) fn expect_same_quantization(tensor: &Tensor, model: &Tensor) -> Result<()> {
    if !model.is_quantized() || model.dtype.size() > 2 {
        return Ok(());
    }
    let (slot, found, expected) = (tensor.slot, tensor.affine()?, model.affine()?);
    if found.scale != expected.scale {
        Err(Problem::Scale { slot, found: found.scale })
    } else if found.zero_point != expected.zero_point {
        Err(Problem::ZeroPoint { slot, found: found.zero_point })
    } else {
        Ok(())
    }
}

/// For a fold that has no parameters, and so cannot change the quantisation.
fn lower_simple(cx: &mut Lowering, op: &Node) -> Result<()> {
    let reduction = Reduction::new(cx, op)?;
    expect_same_quantization(&reduction.output, &reduction.input)?;
    reduction.emit(cx, 0, &())
}

fn lower_mean(cx: &mut Lowering, op: &Node) -> Result<()> {
    let reduction = Reduction::new(cx, op)?;
    reduction.emit(cx, 0, &Mean(reduction.count))
}

fn lower_quantized_mean(cx: &mut Lowering, op: &Node) -> Result<()> {
    let reduction = Reduction::new(cx, op)?;
    reduction.emit(cx, 0, &reduction.quantized_sum(op)?.divided_by(reduction.count))
}

fn lower_quantized_sum(cx: &mut Lowering, op: &Node) -> Result<()> {
    let reduction = Reduction::new(cx, op)?;
    reduction.emit(cx, 0, &reduction.quantized_sum(op)?)
}

fn lower_quantized_product(cx: &mut Lowering, op: &Node) -> Result<()> {
    let reduction = Reduction::new(cx, op)?;
    let (input, output) = (reduction.input.affine()?, reduction.output.affine()?);
    // Each factor takes an equal share of the change of scale.
    let factor = match reduction.count {
        0 => 1.0 / f64::from(output.scale),
        count => f64::from(input.scale) / libm::pow(output.scale.into(), 1.0 / f64::from(count)),
    };
    let (multiplier, store) = (Multiplier::from_real(factor), store(op, &reduction.output)?);
    reduction.emit(cx, 0, &QuantizedProduct { zero_point: input.zero_point, multiplier, store })
}

fn lower_position(cx: &mut Lowering, op: &Node) -> Result<()> {
    // The options only repeat the output's type.
    let declared = op.declared(Slot::Output(0))?;
    declared.expect_type(DType::I32 | DType::I64)?;
    cx.input(op, 1)?.expect_count(1)?;
    let reduction = Reduction::with(cx, op, false, Some(declared.dtype))?;
    if reduction.count == 0 && reduction.output.count() > 0 {
        return Err(Problem::Invalid("an empty axis has no extreme element"));
    }
    let fold =
        if op.opcode() == Opcode::ARG_MAX { Position::OF_LARGEST } else { Position::OF_SMALLEST };
    reduction.emit(cx, usize::from(declared.dtype == DType::I64), &fold)
}

fn run<T: Pod, O: Pod, F: Fold<T, O>>(io: &mut Io) -> Result<Flow, Fault> {
    reduce::<T, O, F>(io.in_out()?, io.input(1)?, io.input(2)?, io.params()?);
    Ok(Flow::Next)
}

const ALL: Kernel = Kernel::new("all", run::<u8, u8, All>);
const ANY: Kernel = Kernel::new("any", run::<u8, u8, Any>);

fn mean<T: Pod>(io: &mut Io) -> Result<Flow, Fault>
where
    Mean: Fold<T>,
{
    run::<T, T, Mean>(io)
}

fn sum<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, Sum>(io)
}

fn product<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, Product>(io)
}

fn largest<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, Largest>(io)
}

fn smallest<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, Smallest>(io)
}

fn quantized_sum<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, QuantizedSum>(io)
}

fn quantized_product<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, T, QuantizedProduct>(io)
}

fn position<T: Number, O: Pod + From<i32>>(io: &mut Io) -> Result<Flow, Fault> {
    run::<T, O, Position>(io)
}
