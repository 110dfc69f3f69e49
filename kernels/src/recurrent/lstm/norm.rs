//! Layer normalisation of one gate. It scales the cells to zero mean and unit variance, and then
//! applies each cell's gain and bias.

use crate::arch::scalar::add_high_product;
use crate::fixed::{Multiplier, rounding_shift_right};
use crate::int8::Rescale;
use crate::unary::{Integer, inverse_sqrt};
use bytemuck::{Pod, Zeroable};

/// Prevents a division by zero when all cells of a float gate are equal.
const EPSILON: f32 = 1e-8;

/// The mean of `values`, and the reciprocal of their standard deviation.
pub(super) fn moments(values: impl ExactSizeIterator<Item = f32> + Clone) -> (f32, f32) {
    let count = values.len() as f32;
    let mean = values.clone().sum::<f32>() / count;
    let variance = values.map(|x| (x - mean) * (x - mean)).sum::<f32>() / count;
    (mean, 1.0 / libm::sqrtf(variance + EPSILON))
}

/// Normalises a float gate.
pub(super) fn float(gain: &[f32], bias: &[f32], values: &mut [f32]) {
    let (mean, inverse_deviation) = moments(values.iter().copied());
    for ((x, gain), bias) in values.iter_mut().zip(gain).zip(bias) {
        *x = (*x - mean) * inverse_deviation * gain + bias;
    }
}

/// The constants for normalising an int16 gate.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Norm {
    /// Rescales from the gains' scale to Q3.12.
    pub to_gate: Multiplier,
    /// The value to use for a variance that rounds to zero.
    pub least_variance: i32,
}

impl Norm {
    /// The constants for gains of this scale.
    pub fn new(gain_scale: f32) -> Self {
        Self {
            to_gate: Multiplier::from_scales(gain_scale, 4096.0, 1.0),
            least_variance: ((10_000.0 * gain_scale) as i32).max(1),
        }
    }

    /// Normalises an int16 gate of any scale to Q3.12. Normalised values have 10 fraction bits, so
    /// the bias has 10 more than the gain.
    pub(super) fn apply(&self, gain: &[i16], bias: &[i32], values: &mut [i16]) {
        let (mut sum, mut squares) = (0i64, 0i64);
        for &x in &*values {
            sum += i64::from(x);
            squares += i64::from(i32::from(x) * i32::from(x));
        }
        let count @ 1.. = values.len() as i32 else { return };
        let mean = (sum * 1024 / i64::from(count)) as i32;
        // The reference truncates 2^20 / count, which is exact only for a power of two.
        let mean_square = squares * i64::from((1 << 20) / count);
        let variance = ((mean_square - i64::from(mean) * i64::from(mean)) >> 20) as i32;
        let inverse_deviation =
            inverse_sqrt(if variance < 1 { self.least_variance } else { variance });
        // A shorter form of `inverse_deviation.apply`. The multiplier never shifts left, and a
        // deviation has at most 27 bits.
        let Multiplier { mantissa, shift } = inverse_deviation;
        let (right, to_gate) = (shift.unsigned_abs(), Rescale::new(self.to_gate));
        let (half, outwards) = (1 << right >> 1, -i32::from(right > 0));
        for ((x, &gain), &bias) in values.iter_mut().zip(gain).zip(bias) {
            let doubled = 2 * (i32::from(*x) * 1024 - mean);
            let normal =
                add_high_product(doubled, mantissa, half + (outwards & doubled >> 31)) >> right;
            let scaled = normal.wrapping_mul(gain.into()).wrapping_add(bias);
            *x = i16::saturate(to_gate.apply(rounding_shift_right(scaled, 10)));
        }
    }
}
