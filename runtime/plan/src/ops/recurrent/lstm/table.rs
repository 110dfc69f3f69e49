//! The LSTMs that TFLM runs in integers, with its arithmetic.

use super::{COMMON_OPERANDS, GAINS, Gates, Lstm, SCRATCH, STATE, expect_tanh, has_any, offset};
use crate::ops::prelude::*;
use crate::ops::recurrent::Scaled;
use goldcrest_kernels::fixed::{Clamp, Multiplier};
use goldcrest_kernels::int8::{Tiling, matvec};
use goldcrest_kernels::recurrent::lstm::gates::{CELL_POWERS, CellUpdate, HiddenUpdate};
use goldcrest_kernels::recurrent::lstm::table::{
    Method, Params, Variant, Width, cell, scratch_bytes,
};
use goldcrest_kernels::recurrent::lstm::{CANDIDATE, FORGET, INPUT, OUTPUT};

operators! {
    /// The usual form: 24 inputs, and no coupled gate, peephole, projection or layer normalisation.
    UNIDIRECTIONAL_SEQUENCE_LSTM_I8: UNIDIRECTIONAL_SEQUENCE_LSTM(Input(0): I8, Input(2): I8) if is_usual
        => lower_i8, [LSTM_I8, SINGLE_I8, FEW_INPUTS_I8, PLAIN_I8], Tflm;
    /// Only the usual form.
    UNIDIRECTIONAL_SEQUENCE_LSTM_I16: UNIDIRECTIONAL_SEQUENCE_LSTM(Input(0): I16, Input(2): I8)
        => lower_i16, [LSTM_I16, FEW_INPUTS_I16, PLAIN_I16], Tflm;
}

const KIND: StepKind = StepKind::IntegerLstm;
const LSTM_I8: Kernel = Kernel::of_kind("lstm_i8", KIND, |io| run(io, &Variant::<i8>::BATCHED));
const SINGLE_I8: Kernel =
    Kernel::of_kind("lstm_single_i8", KIND, |io| run(io, &Variant::<i8>::SINGLE));
const FEW_INPUTS_I8: Kernel =
    Kernel::of_kind("lstm_few_inputs_i8", KIND, |io| run(io, &Variant::<i8>::FEW_INPUTS));
const PLAIN_I8: Kernel =
    Kernel::of_kind("plain_lstm_i8", KIND, |io| run(io, &Variant::<i8>::REFERENCE));
const LSTM_I16: Kernel = Kernel::of_kind("lstm_i16", KIND, |io| run(io, &Variant::<i16>::SINGLE));
const FEW_INPUTS_I16: Kernel =
    Kernel::of_kind("lstm_few_inputs_i16", KIND, |io| run(io, &Variant::<i16>::FEW_INPUTS));
const PLAIN_I16: Kernel =
    Kernel::of_kind("plain_lstm_i16", KIND, |io| run(io, &Variant::<i16>::REFERENCE));

/// The names of a type's kernels: one for each [`Method`] in order, then the reference kernel.
type Kernels = [&'static str; 4];

/// Whether the operator has a coupled gate, a peephole, a projection or layer normalisation.
fn has_variations(op: &Node) -> bool {
    !op.has_input(1)
        || has_any(op, 1 + offset::PEEPHOLE, 3)
        || has_any(op, 1 + offset::PROJECTION, 2)
        || has_any(op, GAINS, 4)
}

/// Whether TFLM takes the operator.
pub(super) fn is_usual(op: &Node) -> bool {
    op.input_count() == 24 && !has_variations(op)
}

fn lower_i8(cx: &mut Lowering, op: &Node) -> Result<()> {
    lower::<i8>(
        cx,
        op,
        [DType::I8, DType::I32],
        &const { [LSTM_I8.name, SINGLE_I8.name, FEW_INPUTS_I8.name, PLAIN_I8.name] },
    )
}

fn lower_i16(cx: &mut Lowering, op: &Node) -> Result<()> {
    if has_variations(op) {
        return Err(Problem::Unsupported(
            "a 16x8 LSTM with CIFG, peephole, projection or layer norm",
        ));
    }
    lower::<i16>(
        cx,
        op,
        [DType::I16, DType::I64],
        &const { [LSTM_I16.name, LSTM_I16.name, FEW_INPUTS_I16.name, PLAIN_I16.name] },
    )
}

#[inline(always)]
fn lower<T: Width>(
    cx: &mut Lowering,
    op: &Node,
    [dtype, bias]: [DType; 2],
    kernels: &Kernels,
) -> Result<()> {
    let (lstm, mut tensors) = (&Lstm::forward(cx, op, dtype)?, [[Scaled::NONE; 4]; 3]);
    expect_tanh(&lstm.options)?;
    lstm.common(cx, bias, &mut tensors)?;
    // A constant on the device, so that a core that never folds links none of it.
    let may_fold = cfg!(feature = "host") || Tiling::NATIVE.matvec.wants_folded_bias;
    let is_folded = may_fold && dtype == DType::I8 && fold(cx, lstm, &mut tensors)?;
    emit::<T>(cx, lstm, &tensors, is_folded, kernels)
}

/// A function of its own, so that the constants are not on the stack while tensors are read.
#[inline(never)]
fn emit<T: Width>(
    cx: &mut Lowering,
    lstm: &Lstm,
    tensors: &[Gates; 3],
    is_folded: bool,
    kernels: &Kernels,
) -> Result<()> {
    const Q30: f32 = 1.0 / (1 << 30) as f32;
    let (input, hidden, cell) = (lstm.input.affine, lstm.hidden.affine, lstm.cell.affine);
    if !(4.0 * Q30..=2.0).contains(&hidden.scale) {
        return Err(Problem::Scale { slot: Slot::Input(STATE as u16), found: hidden.scale });
    }
    let mut params = Params {
        dims: lstm.dims,
        input_zero_point: if is_folded { 0 } else { input.zero_point },
        update_cell: CellUpdate {
            admitted: Multiplier::from_scales(Q30, 1.0, cell.scale),
            clip: cell_clip(super::clips(&lstm.options)[0], cell.scale),
        },
        update_hidden: HiddenUpdate {
            cell_power: lstm.cell_power(CELL_POWERS)?,
            hidden: Multiplier::from_scales(Q30, 1.0, hidden.scale),
            zero_point: hidden.zero_point,
        },
        ..Zeroable::zeroed()
    };
    // In double precision, as TFLM does it. Over thousands of steps the last place shows.
    let to_q12 =
        |scale: f32, weights: &Scaled| Multiplier::from_scales(scale, weights.scale, 1.0 / 4096.0);
    for (gate, (from_input, from_hidden)) in tensors[0].iter().zip(&tensors[1]).enumerate() {
        params.input[gate] = to_q12(input.scale, from_input);
        params.recurrent[gate] = to_q12(hidden.scale, from_hidden);
    }
    if size_of::<T>() == 2
        && !params.input.iter().chain(&params.recurrent).all(|by| by.suits_wide())
    {
        return Err(Problem::Unsupported(
            "a 16x8 LSTM whose weight and input scales multiply to 4 or more",
        ));
    }
    // It is enough for the reference kernel too.
    let scratch = scratch_bytes::<T>(cx.core(), &lstm.dims);
    let kernel = match cx.isa() {
        Isa::Portable => kernels[3],
        _ => kernels[Method::choose::<T>(cx.core(), &lstm.dims) as usize],
    };
    lstm.emit::<COMMON_OPERANDS, _>(cx, kernel, &params, &[tensors.as_flattened()], scratch)
}

/// Folds the zero points of the input and the hidden state into two biases for each gate, if the
/// back end gains by it, and says whether it did.
#[inline]
fn fold(cx: &mut Lowering, lstm: &Lstm, tensors: &mut [Gates; 3]) -> Result<bool> {
    if !Tiling::of(cx.isa()).matvec.wants_folded_bias
        || !tensors.as_flattened().iter().all(|tensor| tensor.data.is_constant())
    {
        return Ok(false);
    }
    let cells = lstm.dims.cells as usize;
    let zero_points = [lstm.input.affine.zero_point, lstm.hidden.affine.zero_point];
    for gate in [INPUT, FORGET, CANDIDATE, OUTPUT] {
        let sources =
            [tensors[0].at(gate)?.data, tensors[1].at(gate)?.data, tensors[2].at(gate)?.data];
        tensors[2].at_mut(gate)?.data =
            cx.table_from(2 * cells, sources, |biases: &mut [i32], bytes| {
                let own = bytes[2].as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
                biases.iter_mut().zip(own).for_each(|(to, bias)| *to = bias);
                let parts = biases.chunks_mut(cells.max(1)).zip(bytes).zip(zero_points);
                for ((biases, weights), zero_point) in parts {
                    let depth = weights.len() / biases.len().max(1);
                    matvec::fold(
                        bytemuck::cast_slice(weights),
                        depth,
                        [0, zero_point as i8],
                        biases,
                    );
                }
            })?;
    }
    Ok(true)
}

/// The bounds of the cell state: `clip / scale`, rounded down from the exact quotient.
fn cell_clip(clip: f32, scale: f32) -> Clamp {
    if clip.is_nan() || clip <= 0.0 {
        return Clamp { min: i16::MIN.into(), max: i16::MAX.into() };
    }
    let mut max = i32::from((clip / scale) as i16);
    // The division may have rounded up to a whole number. Comparing the digits shows it.
    let digits = |x: f32| u64::from(x.to_bits() & 0x7f_ffff | 1 << 23);
    let shift = (clip.to_bits() >> 23).wrapping_sub(scale.to_bits() >> 23);
    if shift < 16 && digits(scale) * max as u64 > digits(clip) << shift {
        max -= 1;
    }
    Clamp { min: -max, max }
}

#[inline(never)]
fn run<T: Width>(io: &mut Io, variant: &Variant<T>) -> Result<Flow, Fault> {
    let weights = super::weights(io)?;
    let cell = cell::<T>(io.params()?, &weights, variant, io.output(SCRATCH)?);
    super::run(io, cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cell_clip_is_that_of_a_division_in_f64() {
        for clip in [1e-6, 0.3, 1.0, 10.0, 50.0, f32::INFINITY] {
            for bits in (0..1 << 16).map(|i| 2f32.powi(-11).to_bits() - (1 << 15) + i) {
                let scale = f32::from_bits(bits);
                let expected = (f64::from(clip) / f64::from(scale)) as i16;
                assert_eq!(cell_clip(clip, scale).max, i32::from(expected), "{clip} {scale}");
            }
        }
    }
}
