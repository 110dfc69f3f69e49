//! Fast requantisation. It gives the reference kernels' double rounding in fewer instructions.

use crate::arch::scalar::add_high_product;
use crate::fixed::Multiplier;
use bytemuck::{Pod, Zeroable};
use core::ops::RangeInclusive;

/// [`Multiplier::apply`] for any multiplier, with its constants precomputed for a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Rescale {
    /// The left shift as a factor, or zero for a zero multiplier.
    factor: i32,
    /// Twice the mantissa, minus 2^32. It fits in an `i32`, where twice the mantissa does not.
    deficit: i32,
    right: u32,
}

impl Rescale {
    /// `multiplier` must not be negative.
    #[inline]
    pub const fn new(multiplier: Multiplier) -> Self {
        let Multiplier { mantissa, shift } = multiplier;
        let (left, right) = if shift > 0 { (shift as u32, 0) } else { (0, shift.unsigned_abs()) };
        Self { factor: ((mantissa != 0) as i32).wrapping_shl(left), deficit: mantissa << 1, right }
    }

    /// The multiplier that this was made from.
    #[inline]
    pub(crate) fn multiplier(self) -> Multiplier {
        let shift = self.factor.max(1).ilog2() as i32 - self.right as i32;
        Multiplier { mantissa: (self.deficit as u32 >> 1) as i32, shift }
    }

    /// Scales `x`.
    #[inline(always)]
    pub fn apply(self, x: i32) -> i32 {
        let x = x.wrapping_mul(self.factor);
        let high = add_high_product(x, self.deficit, x);
        match self.right.checked_sub(1) {
            Some(most) => high.wrapping_add(high >> 31).wrapping_shr(most).wrapping_add(1) >> 1,
            None => high,
        }
    }

    /// As [`Multiplier::apply_saturating`]. A right shift, which is the usual case, pays nothing.
    #[inline(always)]
    pub fn apply_saturating(self, x: i32) -> i32 {
        if self.right > 0 {
            return Self { factor: 1, ..self }.apply(x);
        }
        let most = (i32::MAX as u32 / (self.factor as u32).max(1)) as i32;
        self.apply(x.max(!most).min(most))
    }
}

/// A multiplier and a zero point, for the usual case: the right shift is within [`Self::SHIFTS`],
/// and sums are below [`Self::SUM_LIMIT`] in magnitude. The planner ensures both; see
/// [`super::fit`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Requantize {
    pub(crate) mantissa: i32,
    /// `(zero_point + 1/2) * 2^shift`. It is added before the shift.
    pub(crate) offset: i32,
    pub(crate) shift: u32,
}

impl Requantize {
    /// The right shifts for which the shifted zero point cannot overflow.
    pub const SHIFTS: RangeInclusive<i32> = 1..=22;
    /// Sums below this can be multiplied by four without overflow.
    pub const SUM_LIMIT: i32 = 1 << 29;

    /// The multiplier is `mantissa * 2^(-31 - right_shift)`.
    #[inline(always)]
    pub fn new(mantissa: i32, right_shift: i8, zero_point: i8) -> Self {
        let shift = right_shift as u32 % 32;
        Self { mantissa, offset: (2 * i32::from(zero_point) + 1) << shift >> 1, shift }
    }

    /// Scales a sum that has been doubled, and adds the zero point.
    #[inline(always)]
    pub fn apply_doubled(self, doubled: i32) -> i32 {
        let offset = self.offset.wrapping_add(doubled >> 31);
        add_high_product(doubled, self.mantissa, offset).wrapping_shr(self.shift)
    }

    /// Scales a sum, adds the zero point and saturates.
    #[inline(always)]
    pub fn saturate(self, sum: i32) -> i8 {
        self.apply_doubled(sum << 1).clamp(-128, 127) as i8
    }
}

/// On the host. `cargo xtask differential` makes the same comparisons on each core.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixed::tests::{multipliers, values};

    #[test]
    fn a_rescale_equals_its_multiplier() {
        for by in multipliers().chain([Multiplier::default()]) {
            let rescale = Rescale::new(by);
            assert_eq!(rescale.multiplier(), by);
            for x in values() {
                assert_eq!(rescale.apply(x), by.apply(x), "{by:?} {x}");
                assert_eq!(rescale.apply_saturating(x), by.apply_saturating(x), "{by:?} {x}");
            }
        }
    }

    #[test]
    fn a_requantize_equals_its_multiplier_and_zero_point() {
        assert_eq!(Requantize::SUM_LIMIT - 1, i32::MAX / 4);
        for by in multipliers().filter(|by| Requantize::SHIFTS.contains(&-by.shift)) {
            for zero_point in [-128, -1, 0, 37, 127] {
                let fast = Requantize::new(by.mantissa, -by.shift as i8, zero_point);
                for sum in values().filter(|x| x.unsigned_abs() < Requantize::SUM_LIMIT as u32) {
                    let expected = by.apply(sum) + i32::from(zero_point);
                    assert_eq!(fast.apply_doubled(2 * sum), expected, "{by:?} {sum}");
                    assert_eq!(i32::from(fast.saturate(sum)), expected.clamp(-128, 127));
                }
            }
        }
    }
}
