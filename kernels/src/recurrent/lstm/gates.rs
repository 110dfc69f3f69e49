//! TFLM's integer gate arithmetic on runs of cells, written plainly. These are the twins of the
//! per-core versions.

use crate::fixed::{Clamp, Multiplier};
use crate::recurrent::squash::table::{logistic, tanh};
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};

/// From Q3.12 to the argument of the tables.
pub(crate) const GATE_TO_TABLE: i32 = 3;

/// The constants that make the new cell state.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Update {
    /// From Q0.30 to the cell state's scale. It is below a half.
    pub admitted: Multiplier,
    /// The bounds of the cell state, within those of `i16`.
    pub clip: Clamp,
}

/// The constants that make the new hidden state.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Emit {
    /// The power of two nearest to the cell state's scale, within [`CELL_POWERS`].
    pub cell_power: i32,
    /// From Q0.30 to the hidden state's scale. It is below a half.
    pub hidden: Multiplier,
    /// The hidden state's zero point.
    pub zero_point: i32,
}

/// The values that [`Emit::cell_power`] may have.
pub const CELL_POWERS: core::ops::RangeInclusive<i32> = -27..=0;

/// Starts a gate from its input's sums and its bias, which may be empty.
pub fn start(sums: &[i32], bias: &[i32], multiplier: Multiplier, gate: &mut [i16]) {
    for (index, (value, sum)) in gate.iter_mut().zip(sums).enumerate() {
        *value = i16::saturate(multiplier.apply(sum.wrapping_add(*bias.get(index).unwrap_or(&0))));
    }
}

/// Adds the hidden state's sums to a gate. Both the term and the total saturate.
pub fn add(sums: &[i32], multiplier: Multiplier, gate: &mut [i16]) {
    for (value, &sum) in gate.iter_mut().zip(sums) {
        *value = value.saturating_add(i16::saturate(multiplier.apply(sum)));
    }
}

/// Makes the new cell state from the Q3.12 sums of the input gate, the forget gate and the
/// candidate.
pub fn update(constants: &Update, [input, forget, candidate]: [&[i16]; 3], cell: &mut [i16]) {
    const FROM_Q15: Multiplier = Multiplier { mantissa: 1 << 30, shift: -14 };
    let argument = |sum: &i16| i32::from(*sum) * GATE_TO_TABLE;
    for (((cell, input), forget), candidate) in
        cell.iter_mut().zip(input).zip(forget).zip(candidate)
    {
        let kept = FROM_Q15.apply(logistic(argument(forget)) * i32::from(*cell));
        let admitted =
            constants.admitted.apply(logistic(argument(input)) * tanh(argument(candidate)));
        *cell = constants.clip.apply(kept + i32::from(i16::saturate(admitted))) as i16;
    }
}

/// Makes the new hidden state from the Q3.12 sums of the output gate.
pub fn emit<T: Integer>(constants: &Emit, output: &[i16], cell: &[i16], hidden: &mut [T]) {
    let to_q12 = constants.cell_power + 12;
    let (factor, shift) = (GATE_TO_TABLE << to_q12.max(0), (-to_q12).max(0));
    for ((hidden, &output), &cell) in hidden.iter_mut().zip(output).zip(cell) {
        let shown = tanh((i32::from(cell) * factor + (1 << shift >> 1)) >> shift);
        let product = shown * logistic(i32::from(output) * GATE_TO_TABLE);
        *hidden = T::saturate(constants.hidden.apply(product) + constants.zero_point);
    }
}
