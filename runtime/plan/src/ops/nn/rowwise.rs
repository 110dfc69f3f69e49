//! Operators that normalise each row along the last axis.

use super::steps::record;
use crate::ops::prelude::*;
use crate::tflite::fields::{l2_norm_options, softmax_options};
use goldcrest_kernels::int8::softmax::Softmax;
use goldcrest_kernels::nn::normalize::{self, LocalResponse};
use goldcrest_kernels::nn::softmax::{self, Tables, Wide};
use goldcrest_kernels::unary::Integer;

operators! {
    SOFTMAX_F32: SOFTMAX(Input(0): F32) => lower_softmax_f32, [SOFTMAX_FLOAT], Tflm;
    SOFTMAX_I16: SOFTMAX(Input(0): I16) => lower_softmax_i16, [SOFTMAX_WIDE], Tflm;
    SOFTMAX_I8_I16: SOFTMAX(Input(0): I8, Output(0): I16)
        => |cx, op| lower_softmax_bytes(cx, op, DType::I16), [SOFTMAX_WIDENING], Tflm;
    SOFTMAX_U8: SOFTMAX(Input(0): U8)
        => |cx, op| lower_softmax_bytes(cx, op, DType::U8), [SOFTMAX_UNSIGNED], LiteRt;
    LOG_SOFTMAX_F32: LOG_SOFTMAX(Input(0): F32) => lower_log_f32, [LOG_F32], Tflm;
    LOG_SOFTMAX_I8: LOG_SOFTMAX(Input(0): I8) => lower_log_bytes, [LOG_I8], Tflm;
    LOG_SOFTMAX_U8: LOG_SOFTMAX(Input(0): U8) => lower_log_bytes, [LOG_U8], LiteRt;
    L2_NORMALIZATION_F32: L2_NORMALIZATION(Input(0): F32) => lower_l2, [L2_F32], Tflm;
    L2_NORMALIZATION_I8: L2_NORMALIZATION(Input(0): I8) => lower_l2, [L2_I8], Tflm;
    L2_NORMALIZATION_U8: L2_NORMALIZATION(Input(0): U8) => lower_l2, [L2_U8], LiteRt;
    LOCAL_RESPONSE_NORMALIZATION_F32: LOCAL_RESPONSE_NORMALIZATION(Input(0): F32)
        => lower_local_response, [LOCAL_RESPONSE], Mathematics;
}

/// An input, and an output of the same shape.
struct Rows<'g> {
    input: Tensor<'g>,
    output: Tensor<'g>,
    depth: u32,
}

impl<'g> Rows<'g> {
    /// The output has the input's type unless another is given.
    fn of(cx: &mut Lowering, op: &Node<'g>, dtype: Option<DType>) -> Result<Self> {
        let input = cx.input(op, 0)?;
        let depth = input.shape.last().copied();
        let depth = depth.ok_or(Problem::Rank { slot: input.slot, expected: 1, found: 0 })?;
        let output = cx.output(op, 0, dtype.unwrap_or(input.dtype), &input.shape)?;
        Ok(Self { input, output, depth })
    }

    /// The arithmetic of a softmax on bytes.
    fn byte_softmax(&self, beta: f32) -> Result<Softmax> {
        let (slot, found) = (self.input.slot, self.input.affine()?.scale);
        Softmax::new(self.depth, beta, found).ok_or(Problem::Scale { slot, found })
    }

    /// Emits the row's kernel, in place where it can be.
    fn emit<P: Pod>(&self, cx: &mut Lowering, params: &P) -> Result<()> {
        let (input, output) = (self.input.data, self.output.data);
        cx.emit_overlapping(cx.row_kernel(0)?, params, &[input], &[output], output.len - input.len)
    }
}

fn beta(op: &Node) -> Result<f32> {
    Ok(op.options(OptionsKind::Softmax)?.get(softmax_options::BETA))
}

fn positive_beta(op: &Node) -> Result<f32> {
    Some(beta(op)?).filter(|&beta| beta > 0.0).ok_or(Problem::Invalid("beta is not positive"))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FloatSoftmax {
    depth: u32,
    beta: f32,
}

fn lower_softmax_f32(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rows = Rows::of(cx, op, None)?;
    rows.emit(cx, &FloatSoftmax { depth: rows.depth, beta: beta(op)? })
}

const SOFTMAX_FLOAT: Kernel = Kernel::new("softmax_f32", |io| {
    let &FloatSoftmax { depth, beta } = io.params()?;
    finished(softmax::float(io.in_out()?, depth as usize, beta))
});

fn lower_softmax_i16(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rows = Rows::of(cx, op, None)?;
    rows.output.expect_fixed(1 << 15, 0)?;
    let params = Wide::new(rows.depth, positive_beta(op)?, rows.input.affine()?.scale);
    let (tables, records) = cx.table::<Tables>(1)?;
    records.at_mut(0)?.fill();
    cx.emit_overlapping(SOFTMAX_WIDE, &params, &[rows.input.data, tables], &[rows.output.data], 0)
}

const SOFTMAX_WIDE: Kernel = Kernel::new("softmax_i16", |io| {
    finished(io.params::<Wide>()?.run(io.in_out()?, record(io, 1)?))
});

fn lower_softmax_bytes(cx: &mut Lowering, op: &Node, dtype: DType) -> Result<()> {
    let rows = Rows::of(cx, op, Some(dtype))?;
    rows.output.expect_fixed(1 << dtype.bits(), dtype.range().0)?;
    rows.emit(cx, &rows.byte_softmax(positive_beta(op)?)?)
}

const SOFTMAX_WIDENING: Kernel = Kernel::new("softmax_i8_to_i16", softmax_bytes::<i8, i16>);
const SOFTMAX_UNSIGNED: Kernel = Kernel::new("softmax_u8", softmax_bytes::<u8, u8>);

fn softmax_bytes<I: Integer, O: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    finished(io.params::<Softmax>()?.run_as::<I, O>(io.in_out()?))
}

fn lower_log_f32(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rows = Rows::of(cx, op, None)?;
    rows.emit(cx, &rows.depth)
}

const LOG_F32: Kernel = Kernel::new("log_softmax_f32", |io| {
    finished(softmax::log_float(io.in_out()?, *io.params::<u32>()? as usize))
});

fn lower_log_bytes(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rows = Rows::of(cx, op, None)?;
    rows.output.expect_fixed(16, rows.output.dtype.range().1)?;
    rows.emit(cx, &rows.byte_softmax(1.0)?)
}

const LOG_I8: Kernel = Kernel::new("log_softmax_i8", log_bytes::<i8>);
const LOG_U8: Kernel = Kernel::new("log_softmax_u8", log_bytes::<u8>);

fn log_bytes<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    finished(softmax::log_bytes::<T>(io.in_out()?, io.params()?))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct L2 {
    depth: u32,
    input_zero: i32,
    output_zero: i32,
}

fn lower_l2(cx: &mut Lowering, op: &Node) -> Result<()> {
    let activation = l2_norm_options::FUSED_ACTIVATION_FUNCTION;
    op.options(OptionsKind::L2Norm)?.within(activation, 0..=0)?;
    let rows = Rows::of(cx, op, None)?;
    let mut params = L2 { depth: rows.depth, ..L2::zeroed() };
    if rows.input.dtype != DType::F32 {
        params.input_zero = rows.input.affine()?.zero_point;
        params.output_zero = rows.output.dtype.range().0 + 128;
        rows.output.expect_fixed(128, params.output_zero)?;
    }
    rows.emit(cx, &params)
}

const L2_F32: Kernel = Kernel::new("l2_normalization_f32", |io| {
    finished(normalize::l2_float(io.in_out()?, io.params::<L2>()?.depth as usize))
});
const L2_I8: Kernel = Kernel::new("l2_normalization_i8", l2_bytes::<i8>);
const L2_U8: Kernel = Kernel::new("l2_normalization_u8", l2_bytes::<u8>);

fn l2_bytes<T: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    let &L2 { depth, input_zero, output_zero } = io.params()?;
    finished(normalize::l2_bytes::<T>(io.in_out()?, depth as usize, input_zero, output_zero))
}

fn lower_local_response(cx: &mut Lowering, op: &Node) -> Result<()> {
    use crate::tflite::fields::local_response_normalization_options::{ALPHA, BETA, BIAS, RADIUS};
    let options = op.options(OptionsKind::LocalResponseNormalization)?;
    let radius = options.within(RADIUS, 0..=i32::MAX)? as u32;
    let (bias, alpha, beta) = (options.get(BIAS), options.get(ALPHA), options.get(BETA));
    let Rows { input, output, depth } = Rows::of(cx, op, None)?;
    let params = LocalResponse { depth, radius, bias, alpha, beta };
    cx.emit(LOCAL_RESPONSE, &params, &[input.data], &[output.data])
}

const LOCAL_RESPONSE: Kernel = Kernel::new("local_response_f32", |io| {
    finished(io.params::<LocalResponse>()?.run(io.input(0)?, io.output(0)?))
});
