//! The LSTM operator's BASIC form. It has five inputs: the frame, the hidden state, one matrix, its
//! bias and the cell state.

use super::{cell_power, expect_tanh};
use crate::ops::prelude::*;
use crate::ops::recurrent::{Scaled, matrix_size, multiplier, symmetric_scale};
use crate::tflite::Field;
use crate::tflite::fields::lstm_options;
use goldcrest_kernels::recurrent::lstm::basic::{
    Basic, CELL_POWER, Outputs, Params, ZERO_POINT, step,
};

operators! {
    /// The BASIC form.
    LSTM_BASIC_F32: LSTM(Input(0): F32, Input(2): F32) if is_basic => lower_f32, [BASIC_F32], LiteRt;
    /// The BASIC form.
    LSTM_BASIC_U8: LSTM(Input(0): U8, Input(2): U8) => lower_u8, [BASIC_U8], LiteRt;
}

const BASIC_F32: Kernel = Kernel::new("lstm_basic_f32", run::<f32>);
const BASIC_U8: Kernel = Kernel::new("lstm_basic_u8", run::<u8>);

/// Zero for FULL and one for BASIC.
pub(super) const KERNEL_TYPE: Field<i8> = lstm_options::KERNEL_TYPE;

pub(super) fn is_basic(op: &Node) -> bool {
    op.options(OptionsKind::Lstm).is_ok_and(|options| options.get(KERNEL_TYPE) == 1)
}

fn lower_f32(cx: &mut Lowering, op: &Node) -> Result<()> {
    lower(cx, op, BASIC_F32, Params::default(), [DType::F32; 2])
}

fn lower_u8(cx: &mut Lowering, op: &Node) -> Result<()> {
    for slot in [Slot::Input(0), Slot::Input(1), Slot::Output(0)] {
        let found = op.declared(slot)?.zero_point(0)?;
        if found != ZERO_POINT {
            return Err(Problem::ZeroPoint { slot, found });
        }
    }
    let cell = Slot::Output(1);
    cell_power(cell, symmetric_scale(&op.declared(cell)?)?, CELL_POWER..=CELL_POWER)?;
    let params = Params {
        weight_zero_point: op.declared(Slot::Input(2))?.affine()?.zero_point,
        to_gate: multiplier(4096.0 * op.declared(Slot::Input(3))?.affine()?.scale),
        ..Params::default()
    };
    lower(cx, op, BASIC_U8, params, [DType::I32, DType::I16])
}

/// `value` is the type of the gates and the cell state.
#[inline(always)]
fn lower(
    cx: &mut Lowering,
    op: &Node,
    kernel: Kernel,
    params: Params,
    [bias, value]: [DType; 2],
) -> Result<()> {
    let options = op.options(OptionsKind::Lstm)?;
    options.within(KERNEL_TYPE, 1..=1)?;
    expect_tanh(&options)?;
    if super::clips(&options).iter().any(|&clip| clip > 0.0) {
        return Err(Problem::Unsupported("cell_clip or proj_clip in a BASIC LSTM"));
    }
    let (input, old) = (cx.input(op, 0)?, [cx.input(op, 1)?, cx.input(op, 4)?]);
    let ([batches, inputs], [_, cells]) = (input.dims()?, old[0].dims()?);
    matrix_size(cx, op, 2)?;
    let weights = Scaled::read(cx, op, 2, input.dtype, &[4 * cells, inputs + cells])?;
    let bias = Scaled::read(cx, op, 3, bias, &[4 * cells])?;

    let kinds =
        [(input.dtype, cells), (value, cells), (input.dtype, inputs + cells), (value, 4 * cells)];
    let mut outputs = [Operand::NONE; 4];
    for (index, (dtype, size)) in kinds.into_iter().enumerate() {
        outputs[index] = cx.output(op, index, dtype, &[batches, size])?.data;
        if let Some(old) = old.get(index) {
            old.expect_type(dtype)?;
            old.expect_shape(&[batches, cells])?;
            cx.copy(old.data, outputs[index])?;
        }
    }
    cx.emit(
        kernel,
        &Params { batches, ..params },
        &[input.data, weights.data, bias.data],
        &outputs,
    )?;
    // A state that is a variable keeps its value for the next run. Otherwise the caller must feed
    // it back as an input.
    old.iter()
        .zip(outputs)
        .filter(|(old, _)| old.is_variable())
        .try_for_each(|(old, new)| cx.copy(new, old.data))
}

fn run<T: Basic>(io: &mut Io) -> Result<Flow, Fault> {
    let outputs = Outputs::<T> {
        hidden: io.output(0)?,
        cell: io.output(1)?,
        joined: io.output(2)?,
        sums: io.output(3)?,
    };
    finished(step(io.params()?, io.input(0)?, io.input(1)?, io.input(2)?, outputs))
}
