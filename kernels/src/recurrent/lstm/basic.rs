//! The BASIC form of the LSTM operator: one matrix multiplies the concatenated input and hidden
//! state. It does not use [`super::Cell`], because that vector and the gates' sums are outputs of
//! the operator.

use crate::fixed::{Multiplier, doubling_high_mul, rounding_shift_right};
use crate::math;
use crate::recurrent::activation::series::{logistic, tanh, times};
use crate::recurrent::{Loops, Weight};
use crate::slices::{copy, row, row_mut, rows};
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};

/// The zero point of the uint8 activations, whose scale is 1/128.
pub const ZERO_POINT: i32 = 128;
/// The quantised cell state is Q4.11, so its scale is two to this power.
pub const CELL_POWER: i32 = -11;

/// The constants of the cell.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// The number of independent states.
    pub batches: u32,
    /// For uint8, the weights' zero point.
    pub weight_zero_point: i32,
    /// For uint8, the multiplier from the sums to Q3.12.
    pub to_gate: Multiplier,
}

/// The type of the activations and weights: `f32` or `u8`.
pub trait Basic: Pod {
    /// An element of the bias.
    type Bias: Pod;
    /// An element of the gates and the cell state.
    type Value: Pod;

    /// Computes the sums of all gates.
    fn matmul(
        params: &Params,
        joined: &[Self],
        weights: &[Self],
        bias: &[Self::Bias],
        sums: &mut [Self::Value],
    ) -> Option<()>;

    /// Returns a cell's new hidden value and state. `sums` are its input gate, candidate, forget
    /// gate and output gate.
    fn advance(sums: [Self::Value; 4], cell: Self::Value) -> (Self, Self::Value);
}

impl Basic for f32 {
    type Bias = f32;
    type Value = f32;

    fn matmul(
        _: &Params,
        joined: &[f32],
        weights: &[f32],
        bias: &[f32],
        sums: &mut [f32],
    ) -> Option<()> {
        copy(bias, sums)?;
        f32::accumulate(&mut { Loops::PLAIN }, joined, &[weights], &[], bias.len(), sums)
    }

    fn advance([input, candidate, forget, output]: [f32; 4], cell: f32) -> (f32, f32) {
        let cell = math::logistic(input) * math::tanh(candidate) + math::logistic(forget) * cell;
        (math::logistic(output) * math::tanh(cell), cell)
    }
}

impl Basic for u8 {
    type Bias = i32;
    type Value = i16;

    fn matmul(
        params: &Params,
        joined: &[u8],
        weights: &[u8],
        bias: &[i32],
        sums: &mut [i16],
    ) -> Option<()> {
        let term = |(&w, &x): (&u8, &u8)| {
            (i32::from(w) - params.weight_zero_point) * (i32::from(x) - ZERO_POINT)
        };
        for ((sum, row), &bias) in sums.iter_mut().zip(rows(weights, joined.len())).zip(bias) {
            let total = row.iter().zip(joined).map(term).fold(bias, i32::wrapping_add);
            *sum = i16::saturate(rescale(total, params.to_gate));
        }
        Some(())
    }

    fn advance([input, candidate, forget, output]: [i16; 4], cell: i16) -> (u8, i16) {
        let admitted = rounding_shift_right(times(logistic(input), tanh(candidate, 3)), 4);
        let cell = i16::saturate(admitted + times(logistic(forget), cell.into()));
        let cell_tanh = times(logistic(output), tanh(cell.saturating_mul(2), 3));
        ((i32::from(i8::saturate(rounding_shift_right(cell_tanh, 8))) + ZERO_POINT) as u8, cell)
    }
}

/// [`Multiplier::apply`], but with halves rounded up in the shift too, as LiteRT's matrix library
/// does it.
fn rescale(sum: i32, by: Multiplier) -> i32 {
    let (left, right) = (by.shift.max(0), (-by.shift).max(0));
    let high = i64::from(doubling_high_mul(sum << left, by.mantissa));
    ((high + (1 << right >> 1)) >> right) as i32
}

/// What one step writes, with a row for each batch.
pub struct Outputs<'a, T: Basic> {
    /// The hidden state. It holds the old state on entry.
    pub hidden: &'a mut [T],
    /// The cell state. It holds the old state on entry.
    pub cell: &'a mut [T::Value],
    /// The input and the old hidden state, concatenated.
    pub joined: &'a mut [T],
    /// The sums of the four gates.
    pub sums: &'a mut [T::Value],
}

/// Does one time step of every batch.
pub fn step<T: Basic>(
    params: &Params,
    input: &[T],
    weights: &[T],
    bias: &[T::Bias],
    outputs: Outputs<'_, T>,
) -> Option<()> {
    let (batches, cells) = (params.batches as usize, bias.len() / 4);
    let inputs = input.len().checked_div(batches)?;
    for batch in 0..batches {
        let (hidden, cell) =
            (row_mut(outputs.hidden, batch, cells)?, row_mut(outputs.cell, batch, cells)?);
        let joined = row_mut(outputs.joined, batch, inputs + cells)?;
        let sums = row_mut(outputs.sums, batch, 4 * cells)?;
        copy(row(input, batch, inputs)?, joined.get_mut(..inputs)?)?;
        copy(hidden, joined.get_mut(inputs..)?)?;
        T::matmul(params, joined, weights, bias, sums)?;
        for (index, (hidden, cell)) in hidden.iter_mut().zip(cell).enumerate() {
            let sum = |gate: usize| sums.get(gate * cells + index).copied();
            (*hidden, *cell) = T::advance([sum(0)?, sum(1)?, sum(2)?, sum(3)?], *cell);
        }
    }
    Some(())
}
