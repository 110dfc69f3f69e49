//! Arithmetic on pairs of quantised values, with the reference kernels' roundings.

use super::Relation;
use crate::fixed::{Clamp, Multiplier, doubling_high_mul, rounding_shift_right};
use crate::int8::Rescale;
use crate::unary::series::twice_reciprocal;
use bytemuck::{Pod, Zeroable};

/// The last stage of a quantised operator: from its own scale to the output's.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Requantize {
    /// The ratio of the scales.
    pub multiplier: Multiplier,
    /// The output's zero point.
    pub zero_point: i32,
    /// The output's bounds.
    pub clamp: Clamp,
}

impl Requantize {
    /// The stored value for `x`. The multiplier must be normalised, and not negative.
    #[inline]
    pub fn apply(&self, x: i32) -> i32 {
        self.store(Rescale::new(self.multiplier).apply(x))
    }

    /// The stored value for an `x` that is already in the output's scale.
    #[inline]
    pub fn store(&self, x: i32) -> i32 {
        // Clamping comes first, so that adding the zero point cannot overflow.
        let [min, max] = [self.clamp.min, self.clamp.max].map(|x| x.wrapping_sub(self.zero_point));
        Clamp { min, max }.apply(x).wrapping_add(self.zero_point)
    }
}

/// Brings two inputs to one scale.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CommonScale {
    /// The inputs' zero points.
    pub zero_points: [i32; 2],
    /// Their factors, each below one.
    pub multipliers: [Multiplier; 2],
    /// The bits of fraction that they gain first.
    pub headroom: u32,
}

impl CommonScale {
    #[inline]
    fn apply(&self, left: i32, right: i32) -> (i32, i32) {
        let scaled = |x: i32, side: usize| {
            let wide = x.wrapping_sub(self.zero_points[side]).wrapping_shl(self.headroom);
            Rescale::new(self.multipliers[side]).apply(wide)
        };
        (scaled(left, 0), scaled(right, 1))
    }
}

/// The operators that add or subtract their inputs.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Additive {
    pub inputs: CommonScale,
    pub output: Requantize,
}

impl Additive {
    /// The sum.
    #[inline]
    pub fn add(&self, left: i32, right: i32) -> i32 {
        let (left, right) = self.inputs.apply(left, right);
        self.output.apply(left.wrapping_add(right))
    }

    /// The difference.
    #[inline]
    pub fn subtract(&self, left: i32, right: i32) -> i32 {
        let (left, right) = self.inputs.apply(left, right);
        self.output.apply(left.wrapping_sub(right))
    }

    /// The square of the difference.
    #[inline]
    pub fn squared_difference(&self, left: i32, right: i32) -> i32 {
        let (left, right) = self.inputs.apply(left, right);
        self.output.apply(left.wrapping_sub(right).wrapping_pow(2))
    }
}

/// A comparison.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Comparison {
    pub inputs: CommonScale,
    pub relation: Relation,
}

impl Comparison {
    /// One if it holds, and zero if not.
    #[inline]
    pub fn holds(&self, left: i32, right: i32) -> u8 {
        let (left, right) = self.inputs.apply(left, right);
        self.relation.holds(left, right)
    }
}

/// The operators that multiply or divide their inputs.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Multiplicative {
    pub zero_points: [i32; 2],
    pub output: Requantize,
}

impl Multiplicative {
    #[inline]
    fn centre(&self, left: i32, right: i32) -> (i32, i32) {
        (left.wrapping_sub(self.zero_points[0]), right.wrapping_sub(self.zero_points[1]))
    }

    /// The product.
    #[inline]
    pub fn multiply(&self, left: i32, right: i32) -> i32 {
        let (left, right) = self.centre(left, right);
        self.output.apply(left.wrapping_mul(right))
    }

    /// The quotient, unless the divisor stands for zero.
    pub fn divide(&self, left: i32, right: i32) -> Option<i32> {
        let (left, right) = self.centre(left, right);
        let (dividend, divisor) = (left.wrapping_mul(right.signum()), right.unsigned_abs());
        // Both are moved to the top of a word, and the dividend is multiplied by a reciprocal.
        let divisor_power = divisor.checked_ilog2()?;
        let fraction = (divisor << (31 - divisor_power)) as i32 & i32::MAX;
        let spare_bits = (dividend ^ dividend >> 31).leading_zeros() - 1;
        let quotient =
            doubling_high_mul(dividend << spare_bits, twice_reciprocal(fraction).saturating_mul(2));

        let Multiplier { mantissa, shift } = self.output.multiplier;
        let scaled = doubling_high_mul(quotient, mantissa);
        Some(self.output.store(match ((divisor_power + spare_bits) as i32).saturating_sub(shift) {
            // It is already past any output's range.
            ..0 => scaled,
            shift @ 0..32 => rounding_shift_right(scaled, shift as u32),
            32.. => 0,
        }))
    }
}

/// A ReLU whose slope below zero is a second input.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Prelu {
    /// The product of a negative input and the slope.
    pub below: Multiplicative,
    /// From the input's scale to the output's.
    pub above: Multiplier,
}

impl Prelu {
    /// The output for `x`.
    #[inline]
    pub fn apply(&self, x: i32, slope: i32) -> i32 {
        match x.wrapping_sub(self.below.zero_points[0]) {
            ..0 => self.below.multiply(x, slope),
            centred => self.below.output.store(Rescale::new(self.above).apply(centred)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_quotient_is_within_half_a_step_at_any_scale() {
        for factor in [1e-6, 0.01, 0.7, 40.0, 1e9] {
            let (multiplier, clamp) =
                (Multiplier::from_real(factor), Clamp { min: -128, max: 127 });
            let output = Requantize { multiplier, zero_point: 0, clamp };
            let division = Multiplicative { zero_points: [0, 0], output };
            for (a, b) in (-255..=255).flat_map(|a| (-255..=255).map(move |b| (a, b))) {
                let real = (factor * f64::from(a) / f64::from(b)).clamp(-128.0, 127.0);
                match division.divide(a, b) {
                    Some(found) => assert!((f64::from(found) - real).abs() < 0.501, "{a} / {b}"),
                    None => assert_eq!(b, 0),
                }
            }
        }
    }
}
