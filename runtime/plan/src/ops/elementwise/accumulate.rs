//! Sums that keep the shape: across several tensors, or running along an axis.

use super::reduce::{expect_same_quantization, rescaling};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::{fault_of, int_size, read_ints};
use crate::tflite::fields::cumsum_options;
use goldcrest_kernels::elementwise::fold::{FineSum, Sum};
use goldcrest_kernels::elementwise::{Fold, Number, Scan, reduce_across};
use goldcrest_kernels::unary::Integer;

operators! {
    ADD_N_F32: ADD_N(Input(0): F32) => lower_add_n, [kernel!(add_n<f32>)], Tflm;
    ADD_N_I32: ADD_N(Input(0): I32) => lower_add_n, [kernel!(add_n<i32>)], LiteRt;
    ADD_N_I8: ADD_N(Input(0): I8) => lower_quantized_add_n, [kernel!(quantized_add_n<i8>)], Tflm;
    ADD_N_I16: ADD_N(Input(0): I16)
        => lower_quantized_add_n, [kernel!(quantized_add_n<i16>)], Mathematics;
    CUMSUM_F32: CUMSUM(Input(0): F32) => lower_cumsum, [kernel!(cumsum<f32>)], Tflm;
    CUMSUM_I32: CUMSUM(Input(0): I32) => lower_cumsum, [kernel!(cumsum<i32>)], LiteRt;
    CUMSUM_I64: CUMSUM(Input(0): I64) => lower_cumsum, [kernel!(cumsum<i64>)], LiteRt;
    CUMSUM_I8: CUMSUM(Input(0): I8)
        => lower_quantized_cumsum, [kernel!(quantized_cumsum<i8>)], Tflm;
    CUMSUM_I16: CUMSUM(Input(0): I16)
        => lower_quantized_cumsum, [kernel!(quantized_cumsum<i16>)], Mathematics;
}

/// The most inputs of `ADD_N`.
const MAX_ADDENDS: usize = 64;

/// The parameters of a quantised sum of the first input into the output.
fn fine_sum(op: &Node) -> Result<FineSum> {
    let (input, output) = (op.declared(Slot::Input(0))?, op.declared(Slot::Output(0))?);
    rescaling(op, &input, &output)
}

fn lower_add_n(cx: &mut Lowering, op: &Node) -> Result<()> {
    emit_add_n(cx, op, &Sum)
}

fn lower_quantized_add_n(cx: &mut Lowering, op: &Node) -> Result<()> {
    emit_add_n(cx, op, &fine_sum(op)?)
}

fn emit_add_n<F: Pod>(cx: &mut Lowering, op: &Node, fold: &F) -> Result<()> {
    let first = cx.input(op, 0)?;
    let mut inputs = heapless::Vec::<Operand, MAX_ADDENDS>::new();
    for index in 0..op.input_count() {
        let input = cx.input(op, index)?;
        input.expect_type(first.dtype)?;
        input.expect_shape(&first.shape)?;
        expect_same_quantization(&input, &first)?;
        inputs
            .push(input.data)
            .map_err(|_| Problem::Unsupported("a sum of more than 64 tensors"))?;
    }
    let output = cx.output(op, 0, first.dtype, &first.shape)?;
    cx.emit_overlapping(cx.row_kernel(0)?, fold, &inputs, &[output.data], 0)
}

fn run_add_n<T: Pod, F: Fold<T>>(io: &mut Io) -> Result<Flow, Fault> {
    let (data, others) = (io.in_out()?, 1..io.input_count());
    others.clone().try_for_each(|index| io.input::<T>(index).map(drop))?;
    reduce_across::<T, F>(data, others.flat_map(|index| io.input(index).ok()), io.params()?);
    Ok(Flow::Next)
}

fn add_n<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run_add_n::<T, Sum>(io)
}

fn quantized_add_n<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    run_add_n::<T, FineSum>(io)
}

/// The parameters of CUMSUM. Its axis is the step's input, because it need not be constant.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Cumsum<F> {
    shape: Shape,
    /// The bytes of the axis.
    axis_size: u32,
    exclusive: u16,
    reverse: u16,
    fold: F,
}

/// The output starts as the input, and is scanned in place.
fn emit_cumsum<F: Pod>(cx: &mut Lowering, op: &Node, fold: F) -> Result<()> {
    let (input, axis) = (cx.input(op, 0)?, cx.input(op, 1)?);
    axis.expect_count(1)?;
    if axis.is_constant() {
        resolve_axis(cx.int(&axis)?, input.shape.len())?;
    }
    let options = op.options(OptionsKind::Cumsum)?;
    let params = Cumsum {
        shape: input.shape,
        axis_size: int_size(&axis)?,
        exclusive: options.get(cumsum_options::EXCLUSIVE).into(),
        reverse: options.get(cumsum_options::REVERSE).into(),
        fold,
    };
    let output = cx.output_from(op, 0, &input)?;
    cx.emit(cx.row_kernel(0)?, &params, &[axis.data], &[output.data])
}

fn lower_cumsum(cx: &mut Lowering, op: &Node) -> Result<()> {
    emit_cumsum(cx, op, Sum)
}

fn lower_quantized_cumsum(cx: &mut Lowering, op: &Node) -> Result<()> {
    emit_cumsum(cx, op, fine_sum(op)?)
}

fn run_cumsum<T: Pod, F: Fold<T>>(io: &mut Io) -> Result<Flow, Fault> {
    let Cumsum::<F> { shape, axis_size, exclusive, reverse, fold } = *io.params()?;
    let axis = read_ints(io, 0, axis_size)?.first().copied().ok_or(Fault::BrokenPlan)?;
    let [_, len, stride] = shape.around(resolve_axis(axis, shape.len()).map_err(fault_of)?);
    finished(Scan { len, stride, exclusive, reverse }.apply::<T, F>(io.output(0)?, &fold))
}

fn cumsum<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    run_cumsum::<T, Sum>(io)
}

fn quantized_cumsum<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    run_cumsum::<T, FineSum>(io)
}
