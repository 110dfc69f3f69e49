//! Fixed-point rescaling, with the roundings that the reference kernels use.

use bytemuck::{Pod, Zeroable};

/// `a * b / 2^31` with halves rounded up, saturating.
#[inline]
pub const fn doubling_high_mul(a: i32, b: i32) -> i32 {
    let product = (a as i64 * b as i64 + (1 << 30)) >> 31;
    if product > i32::MAX as i64 { i32::MAX } else { product as i32 }
}

/// `x / 2^shift` with halves rounded away from zero. `shift` is at most 31.
#[inline]
pub const fn rounding_shift_right(x: i32, shift: u32) -> i32 {
    let mask = ((1u32 << shift) - 1) as i32;
    let threshold = (mask >> 1) + (x < 0) as i32;
    (x >> shift) + (x & mask > threshold) as i32
}

/// A real factor, `mantissa * 2^(shift - 31)`. The mantissa is zero or has a magnitude of at least
/// 2^30, and the shift is within -31..=30.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// The factor's digits, in Q0.31.
    pub mantissa: i32,
    /// Its power of two: positive shifts left.
    pub shift: i32,
}

impl Multiplier {
    /// The multiplier nearest to `real`.
    pub fn from_real(real: f64) -> Self {
        let bits = real.to_bits();
        let exponent = (bits >> 52 & 0x7ff) as i32;
        let digits = bits & ((1 << 52) - 1) | 1 << 52;
        let magnitude = Self::round(digits, 53, exponent - 1022);
        if real.is_sign_negative() {
            Self { mantissa: -magnitude.mantissa, ..magnitude }
        } else {
            magnitude
        }
    }

    /// What [`from_real`](Self::from_real) gives for `a * b / c` worked out in `f64`, for positive,
    /// finite scales. It uses only integers, because these cores emulate `f64` slowly and a model
    /// needs one multiplier for each channel.
    pub fn from_scales(a: f32, b: f32, c: f32) -> Self {
        let ((a, a_power), (b, b_power), (c, c_power)) = (split(a), split(b), split(c));
        if a == 0 || b == 0 || c == 0 {
            return Self::default();
        }
        // Long division of `a * b * 2^32` by `c`, a byte at a time so that it stays within `u32`.
        let product = u64::from(a) * u64::from(b);
        let (head, mut tail) = ((product >> 16) as u32, (product as u32) << 16);
        let (mut quotient, mut remainder) = (u64::from(head / c), head % c);
        for _ in 0..6 {
            let part = remainder << 8 | tail >> 24;
            (quotient, remainder, tail) =
                (quotient << 8 | u64::from(part / c), part % c, tail << 8);
        }
        let width = 64 - quotient.leading_zeros();
        let as_f64_rounds = quotient + (1 << (width - 54));
        Self::round(as_f64_rounds, width, a_power + b_power - c_power - 32 + width as i32)
    }

    /// Rounds `digits * 2^(shift - width)`, where `digits` is `width` bits long.
    fn round(digits: u64, width: u32, shift: i32) -> Self {
        let mantissa = ((digits >> (width - 32)) + 1) >> 1;
        let carry = (mantissa >> 31) as i32;
        match shift + carry {
            ..-31 => Self::default(),
            31.. => Self { mantissa: i32::MAX, shift: 30 },
            shift => Self { mantissa: (mantissa >> carry) as i32, shift },
        }
    }

    /// Scales `x` with double rounding: once after the multiply and once after the shift.
    #[inline]
    pub const fn apply(self, x: i32) -> i32 {
        let (left, right) = if self.shift > 0 { (self.shift, 0) } else { (0, -self.shift) };
        rounding_shift_right(doubling_high_mul(x << left, self.mantissa), right as u32)
    }

    /// Scales a 48-bit sum as the 16x8 reference kernels do: by the mantissa's top 16 bits, with
    /// one rounding.
    #[inline]
    pub const fn apply_wide(self, x: i64) -> i32 {
        let (short, shift) = self.shortened();
        (x.wrapping_mul(short as i64).wrapping_add(1 << (shift - 1)) >> shift) as i32
    }

    /// The factor and the right shift, at least one, that [`apply_wide`](Self::apply_wide) uses.
    #[inline]
    pub const fn shortened(self) -> (i32, u32) {
        let short =
            if self.mantissa < 0x7fff_0000 { (self.mantissa + 0x8000) >> 16 } else { 0x7fff };
        (short, if self.shift < 14 { (15 - self.shift) as u32 } else { 1 })
    }
}

/// `|x|` as `digits * 2^power`, with 24 digits unless it is zero.
fn split(x: f32) -> (u32, i32) {
    let (exponent, fraction) = (x.to_bits() >> 23 & 0xff, x.to_bits() & 0x7f_ffff);
    if exponent > 0 {
        return (fraction | 1 << 23, exponent as i32 - 150);
    }
    let missing = fraction.leading_zeros() - 8;
    (fraction << missing, -149 - missing as i32)
}

/// The bounds of an output: its type's, narrowed by a fused activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Clamp {
    /// The least value.
    pub min: i32,
    /// The greatest value.
    pub max: i32,
}

impl Clamp {
    /// The value within the bounds that is nearest to `x`.
    #[inline]
    pub fn apply(self, x: i32) -> i32 {
        x.max(self.min).min(self.max)
    }
}

/// The bounds that a fused activation sets on a float output.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FloatClamp {
    /// The least value.
    pub min: f32,
    /// The greatest value.
    pub max: f32,
}

impl FloatClamp {
    /// The value within the bounds that is nearest to `x`. NaN stays NaN.
    #[inline]
    pub fn apply(self, x: f32) -> f32 {
        let x = if x < self.min { self.min } else { x };
        if x > self.max { self.max } else { x }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn known_multipliers() {
        let of = |real| (Multiplier::from_real(real).mantissa, Multiplier::from_real(real).shift);
        assert_eq!(of(0.0), (0, 0));
        assert_eq!(of(1.0), (1 << 30, 1));
        assert_eq!(of(-0.75), (-(3 << 29), 0));
        assert_eq!(of(1.0 - 1e-12), (1 << 30, 1));
        assert_eq!(of(1e-12), (0, 0));
    }

    #[test]
    fn halves_round_up_in_the_multiply_and_outwards_in_the_shift() {
        assert_eq!([doubling_high_mul(3, 1 << 30), doubling_high_mul(-3, 1 << 30)], [2, -1]);
        assert_eq!([rounding_shift_right(3, 1), rounding_shift_right(-3, 1)], [2, -2]);
        assert_eq!(doubling_high_mul(i32::MIN, i32::MIN), i32::MAX);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 50_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn integer_division_equals_f64(a in 1u32..0x4200_0000, b in 0x3000_0000u32..0x4200_0000, spread in 0u32..0x0800_0000) {
            let [a, b, c] = [a, b, a + spread].map(f32::from_bits);
            let real = f64::from(a) * f64::from(b) / f64::from(c);
            prop_assert_eq!(Multiplier::from_scales(a, b, c), Multiplier::from_real(real));
        }
    }
}
