//! TFLM's integer gate arithmetic, on slices of cells. With [`Multiplier`] as their `Scale`, these
//! functions are the reference for each back end's `lstm` module.

use crate::arch::scalar::{high_product, saturate_i16};
use crate::fixed::{Clamp, Multiplier};
use crate::int8::Rescale;
use crate::recurrent::activation::table::{logistic, tanh};
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};

/// The factor from Q3.12 to the argument of the activation table.
pub(crate) const GATE_TO_TABLE: i32 = 3;

/// The constants for the new cell state.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CellUpdate {
    /// Rescales `input gate * candidate` from Q0.30 to the cell state's scale. It is non-zero and
    /// below 1/2.
    pub admitted: Multiplier,
    /// The bounds of the cell state, within those of `i16`.
    pub clip: Clamp,
}

/// The constants for the new hidden state.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct HiddenUpdate {
    /// The exponent of the power of two nearest to the cell state's scale. It is within
    /// [`CELL_POWERS`].
    pub cell_power: i32,
    /// Rescales from Q0.30 to the hidden state's scale. It is non-zero and below 1/2.
    pub hidden: Multiplier,
    /// The hidden state's zero point.
    pub zero_point: i32,
}

/// The values that [`HiddenUpdate::cell_power`] may have.
pub const CELL_POWERS: core::ops::RangeInclusive<i32> = -27..=0;

/// The activation function of a gate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GateActivation {
    Logistic,
    Tanh,
}

impl GateActivation {
    #[inline]
    pub(crate) fn of(gate: usize) -> Self {
        if gate == super::CANDIDATE { Self::Tanh } else { Self::Logistic }
    }
}

/// An implementation of [`Multiplier::apply`]. All implementations give the same results.
pub(crate) trait Scale {
    /// Returns a function that rescales by `multiplier`, which must not be negative.
    fn by(multiplier: Multiplier) -> impl Fn(i32) -> i32;
}

impl Scale for Multiplier {
    #[inline(always)]
    fn by(multiplier: Multiplier) -> impl Fn(i32) -> i32 {
        move |x| multiplier.apply(x)
    }
}

impl Scale for Rescale {
    #[inline(always)]
    fn by(multiplier: Multiplier) -> impl Fn(i32) -> i32 {
        let rescale = Rescale::new(multiplier);
        move |x| rescale.apply(x)
    }
}

/// The multiplier that changes nothing.
pub(crate) const ONE: Multiplier = Multiplier { mantissa: 1 << 30, shift: 1 };

/// [`Multiplier::apply_wide`] with saturation to int16, as a 16x8 LSTM rescales its sums.
#[derive(Clone, Copy)]
pub(crate) struct Rescale16x8 {
    multiplier: Multiplier,
    /// The 16-bit mantissa, in the top half.
    factor: i32,
    /// The right shift of the product's high word, minus one. Negative from a multiplier of 1/4 up.
    shift: i32,
}

impl Rescale16x8 {
    #[inline(always)]
    pub(crate) fn new(multiplier: Multiplier) -> Self {
        let factor = multiplier.mantissa.saturating_add(0x8000) & !0xffff;
        Self { multiplier, factor, shift: -2 - multiplier.shift }
    }

    #[inline(always)]
    pub(crate) fn apply(self, sum: i64) -> i16 {
        match i32::try_from(sum) {
            Ok(sum) if self.shift >= 0 => self.by_high_word(sum),
            _ => {
                core::hint::cold_path();
                rescale_i64(self.multiplier, sum)
            }
        }
    }

    /// Usually the sum fits in 32 bits and the multiplier is below 1/4. Then the high word of one
    /// 32-bit multiply is enough. Returns `None` for a larger multiplier.
    #[inline(always)]
    pub(crate) fn apply_narrow(self, sum: i32) -> Option<i16> {
        (self.shift >= 0).then(|| self.by_high_word(sum))
    }

    #[inline(always)]
    fn by_high_word(self, sum: i32) -> i16 {
        saturate_i16((high_product(sum, self.factor).wrapping_shr(self.shift as u32) + 1) >> 1)
    }
}

/// The definition of [`Rescale16x8::apply`].
#[inline(never)]
pub(crate) fn rescale_i64(multiplier: Multiplier, sum: i64) -> i16 {
    i16::saturate(multiplier.apply_wide(sum))
}

/// Rescales the input's sums to Q3.12, and stores them in `gate`.
#[inline(never)]
pub(crate) fn start<S: Scale>(sums: &[i32], by: Multiplier, gate: &mut [i16]) {
    let scale = S::by(by);
    for (value, &sum) in gate.iter_mut().zip(sums) {
        *value = i16::saturate(scale(sum));
    }
}

/// Rescales the hidden state's sums, and adds them to `gate`. Then applies the activation, from
/// Q3.12 to Q0.15. Both the rescaled term and the total saturate.
#[inline(never)]
pub(crate) fn finish<S: Scale>(
    sums: &[i32],
    by: Multiplier,
    activation: GateActivation,
    gate: &mut [i16],
) {
    let scale = S::by(by);
    for (value, &sum) in gate.iter_mut().zip(sums) {
        let argument = i32::from(value.saturating_add(i16::saturate(scale(sum)))) * GATE_TO_TABLE;
        *value =
            if activation == GateActivation::Tanh { tanh(argument) } else { logistic(argument) }
                as i16;
    }
}

/// Computes the new cell state from the activated input gate, forget gate and candidate.
#[inline(never)]
pub(crate) fn update_cell<S: Scale>(
    constants: &CellUpdate,
    [input, forget, candidate]: [&[i16]; 3],
    cell: &mut [i16],
) {
    let (from_q15, to_cell) =
        (S::by(Multiplier { mantissa: 1 << 30, shift: -14 }), S::by(constants.admitted));

    for (((cell, input), forget), candidate) in
        cell.iter_mut().zip(input).zip(forget).zip(candidate)
    {
        let kept = from_q15(i32::from(*forget) * i32::from(*cell));
        let admitted = to_cell(i32::from(*input) * i32::from(*candidate));
        *cell = constants.clip.apply(kept + i32::from(i16::saturate(admitted))) as i16;
    }
}

/// Computes the new hidden state from the activated output gate.
#[inline(never)]
pub(crate) fn update_hidden<S: Scale, T: Integer>(
    constants: &HiddenUpdate,
    output: &[i16],
    cell: &[i16],
    hidden: &mut [T],
) {
    let (to_q12, to_hidden) = (constants.cell_power + 12, S::by(constants.hidden));
    let (factor, shift) = (GATE_TO_TABLE << to_q12.max(0), (-to_q12).max(0));
    for ((hidden, &output), &cell) in hidden.iter_mut().zip(output).zip(cell) {
        let cell_tanh = tanh((i32::from(cell) * factor + (1 << shift >> 1)) >> shift);
        let product = cell_tanh * i32::from(output);
        *hidden = T::saturate(to_hidden(product) + constants.zero_point);
    }
}
