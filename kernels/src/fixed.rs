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

/// `x`, or the nearest value that can be shifted left by `shift` without overflow.
#[inline(always)]
const fn limit_for_shift(x: i32, shift: u32) -> i32 {
    let (sign, most) = (x >> 31, i32::MAX.wrapping_shr(shift));
    if x ^ sign > most { most ^ sign } else { x }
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
        let magnitude = Self::rounded((((digits >> 21) + 1) >> 1) as u32, exponent - 1022);
        if real.is_sign_negative() {
            Self { mantissa: -magnitude.mantissa, ..magnitude }
        } else {
            magnitude
        }
    }

    /// What [`from_real`](Self::from_real) gives for `a * b / c` worked out in `f64`, for positive,
    /// finite scales.
    #[inline(never)]
    pub fn from_scales(a: f32, b: f32, c: f32) -> Self {
        ScaleRatio::new(a, c).times(b)
    }

    /// `mantissa * 2^(shift - 31)`, where rounding may have carried the mantissa to 2^31.
    #[inline(always)]
    fn rounded(mantissa: u32, shift: i32) -> Self {
        let carry = mantissa >> 31;
        match shift + carry as i32 {
            ..-31 => Self::default(),
            31.. => Self { mantissa: i32::MAX, shift: 30 },
            shift => Self { mantissa: (mantissa >> carry) as i32, shift },
        }
    }

    /// Scales `x` with double rounding: once after the multiply and once after the shift. A left
    /// shift wraps, as in the peers; see [`apply_saturating`](Self::apply_saturating).
    #[inline]
    pub const fn apply(self, x: i32) -> i32 {
        let (left, right) = if self.shift > 0 { (self.shift, 0) } else { (0, -self.shift) };
        rounding_shift_right(doubling_high_mul(x << left, self.mantissa), right as u32)
    }

    /// As [`apply`](Self::apply), for an output whose scale may be tiny. Where that would wrap, this
    /// gives a value of the right sign that is far past any 16-bit range.
    #[inline]
    pub const fn apply_saturating(self, x: i32) -> i32 {
        self.apply(if self.shift > 0 { limit_for_shift(x, self.shift as u32) } else { x })
    }

    /// Whether [`apply_wide`](Self::apply_wide) is right for it: it must be below 2^14.
    #[inline]
    pub const fn suits_wide(self) -> bool {
        self.shift < 15
    }

    /// Scales a 48-bit sum as the 16x8 reference kernels do: by the mantissa's top 16 bits, with
    /// one rounding. It saturates. See [`suits_wide`](Self::suits_wide).
    #[inline]
    pub const fn apply_wide(self, x: i64) -> i32 {
        let (short, shift) = self.shortened();
        let scaled = x.wrapping_mul(short as i64).wrapping_add(1 << (shift - 1)) >> shift;
        if scaled as i32 as i64 == scaled {
            scaled as i32
        } else {
            (scaled >> 63) as i32 ^ i32::MAX
        }
    }

    /// The factor and the right shift, at least one, that [`apply_wide`](Self::apply_wide) uses.
    #[inline]
    pub const fn shortened(self) -> (i32, u32) {
        let short =
            if self.mantissa < 0x7fff_0000 { (self.mantissa + 0x8000) >> 16 } else { 0x7fff };
        (short, if self.shift < 14 { (15 - self.shift) as u32 } else { 1 })
    }
}

/// The ratio of two scales, which makes a [`Multiplier`] for each channel's scale with no division.
/// It uses only integers, because these cores emulate `f64` slowly.
pub struct ScaleRatio {
    /// The ratio is `numerator / denominator * 2^power`, and that fraction is in `1..2`.
    numerator: u32,
    denominator: u32,
    power: i32,
    /// The fraction times 2^39, rounded down.
    estimate: u64,
}

impl ScaleRatio {
    /// `a / c`, for finite scales. It is zero if either is.
    #[inline(never)]
    pub fn new(a: f32, c: f32) -> Self {
        let ((a, a_power), (denominator, c_power)) = (split(a), split(c));
        let doubles = u32::from(a < denominator);
        // Long division, a byte at a time so that it stays within `u32`.
        let (mut quotient, mut remainder) = (0, a << doubles);
        while a != 0 && denominator != 0 && quotient >> 40 == 0 {
            quotient = quotient << 8 | u64::from(remainder / denominator);
            remainder = (remainder % denominator) << 8;
        }
        let power = a_power - c_power - doubles as i32;
        Self { numerator: a << doubles, denominator, power, estimate: quotient >> 1 }
    }

    /// [`Multiplier::from_scales`] of `a`, `b` and `c`.
    #[inline(never)]
    pub fn times(&self, b: f32) -> Multiplier {
        let (b, b_power) = split(b);
        let product = self.estimate * u64::from(b);
        // The first 32 digits of the result, or one less, and the bits after their point.
        let (digits, point) = match product {
            1..0x8000_0000_0000_0000 => ((product >> 31) as u32, 8),
            0 => return Multiplier::default(),
            _ => ((product >> 32) as u32, 7),
        };
        // It is below two denominators, so the low words give it exactly.
        let remainder = (self.numerator.wrapping_mul(b) << point)
            .wrapping_sub(digits.wrapping_mul(self.denominator));
        // An `f64` has 21 more digits, and rounds them to the nearest.
        let is_one_more = remainder + (self.denominator >> 22) >= self.denominator;
        let mantissa = (digits >> 1) + (digits & 1 | u32::from(is_one_more));
        Multiplier::rounded(mantissa, self.power + b_power + 32 - point)
    }
}

/// `|x|` as `digits * 2^power`, with 24 digits unless it is zero.
#[inline(always)]
fn split(x: f32) -> (u32, i32) {
    let (mut exponent, mut digits) = ((x.to_bits() >> 23 & 0xff) as i32, x.to_bits() & 0x7f_ffff);
    if exponent > 0 {
        return (digits | 1 << 23, exponent - 150);
    }
    while (1..1 << 23).contains(&digits) {
        (exponent, digits) = (exponent - 1, digits << 1);
    }
    (digits, exponent - 149)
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
pub(crate) mod tests {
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
    fn a_multiplier_is_the_nearest_to_its_real() {
        let digits = [1.0, 1.0 + 0.4 / 2f64.powi(30), 1.0 + 0.6 / 2f64.powi(30), 1.37, 1.999];
        for (power, digits) in (-32..30).flat_map(|power| digits.map(|digits| (power, digits))) {
            let mantissa = (digits * 2f64.powi(30)).round() as i32;
            let expected = Multiplier { mantissa, shift: power + 1 };
            assert_eq!(Multiplier::from_real(digits * 2f64.powi(power)), expected);
        }
        assert_eq!(Multiplier::from_real(2f64.powi(-33)), Multiplier::default());
        let greatest = Multiplier { mantissa: i32::MAX, shift: 30 };
        assert_eq!(Multiplier::from_real(2f64.powi(30)), greatest);
    }

    #[track_caller]
    fn assert_ratio_equals_f64(a: f32, b: f32, c: f32) {
        let real = f64::from(a) * f64::from(b) / f64::from(c);
        assert_eq!(Multiplier::from_scales(a, b, c), Multiplier::from_real(real), "{a} {b} {c}");
    }

    /// Random scales almost never come this near to a tie, where the rounding of `f64` decides.
    #[test]
    fn ratios_near_a_tie_round_as_f64_does() {
        let mut near = 0;
        for c in [0x80_0009u64, 0xc0_0005, 0xff_fffd] {
            // `c` is prime, so the inverse of `x` is `x^(c - 2)`.
            let inverse = |x: u64| {
                (0..24).rev().fold(1, |y, bit| y * y % c * x.pow((c as u32 - 2) >> bit & 1) % c)
            };
            for (a, point) in (0x80_0001..1 << 24).step_by(0x6_789b).flat_map(|a| [(a, 7), (a, 8)])
            {
                // With these, `a * b * 2^point` is within 8 of a multiple of `c`.
                let factors = (c - 8..=c + 8).map(|rest| rest * inverse((a << point) % c) % c);
                for b in factors.flat_map(|b| [b, b + c]).filter(|b| b >> 23 == 1) {
                    assert_ratio_equals_f64(a as f32, b as f32, (c << 24) as f32);
                    near += 1;
                }
            }
        }
        assert!(near > 1000, "{near}");
    }

    #[test]
    fn ratios_of_subnormal_equal_and_zero_scales() {
        let scales = [1e-45, 3e-42, 1.1e-38, f32::MIN_POSITIVE, 1e-30, 0.3, 0.5, 1.0, 1e30, 3e38];
        for (a, b) in scales.into_iter().flat_map(|a| scales.map(|b| (a, b))) {
            scales.into_iter().for_each(|c| assert_ratio_equals_f64(a, b, c));
            for [a, b, c] in [[0.0, a, b], [a, 0.0, b], [a, b, 0.0]] {
                assert_eq!(Multiplier::from_scales(a, b, c), Multiplier::default());
            }
        }
    }

    /// Each power of two with its neighbours, and a few other values, in both signs.
    pub(crate) fn values() -> impl Iterator<Item = i32> {
        let near_powers = (0..32).flat_map(|bit| [-1, 0, 1].map(|by| by + (1i64 << bit)));
        let magnitudes = near_powers.chain([6, 77, 12_345, 0x12_3456, 0x5555_5555]);
        magnitudes.flat_map(|x| [x, -x]).filter_map(|x| x.try_into().ok())
    }

    /// The least, the greatest and a few other mantissas, with every shift.
    pub(crate) fn multipliers() -> impl Iterator<Item = Multiplier> {
        let mantissas = [1 << 30, 0x4000_7fff, 0x4000_8000, 0x5a82_799a, 0x7ffe_7fff, i32::MAX];
        (-31..=30).flat_map(move |shift| mantissas.map(|mantissa| Multiplier { mantissa, shift }))
    }

    /// `x / 2^shift`, with halves rounded up.
    fn nearest(x: i128, shift: i32) -> i128 {
        (2 * x + (1 << shift)).div_euclid(2 << shift)
    }

    #[test]
    fn a_multiplier_rounds_twice() {
        for (by, x) in multipliers().flat_map(|by| values().map(move |x| (by, x))) {
            let shifted = i128::from(x) << by.shift.max(0);
            let high = nearest(i128::from(shifted as i32) * i128::from(by.mantissa), 31);
            let expected = (high as f64 / 2f64.powi(-by.shift.min(0))).round() as i32;
            assert_eq!(by.apply(x), expected, "{by:?} {x}");

            let saturated = by.apply_saturating(x);
            match i32::try_from(shifted) {
                Ok(_) => assert_eq!(saturated, expected, "{by:?} {x}"),
                Err(_) => assert!(saturated / x.signum() >= 1 << 29, "{by:?} {x}"),
            }
        }
    }

    #[test]
    fn a_wide_sum_rounds_once() {
        for by in multipliers().filter(|by| by.suits_wide()) {
            let short = nearest(by.mantissa.into(), 16).min(i16::MAX.into());
            for x in values().flat_map(|x| [i64::from(x), i64::from(x) * 65_535]) {
                let exact = nearest(i128::from(x) * short, 15 - by.shift);
                let expected = exact.clamp(i32::MIN.into(), i32::MAX.into());
                assert_eq!(i128::from(by.apply_wide(x)), expected, "{by:?} {x}");
            }
        }
    }

    #[test]
    fn a_clamp_gives_the_nearest_value_within_its_bounds() {
        let clamp = Clamp { min: -3, max: 5 };
        assert_eq!([-4, -3, 2, 5, 6].map(|x| clamp.apply(x)), [-3, -3, 2, 5, 5]);
        let clamp = FloatClamp { min: -3.0, max: 5.0 };
        assert_eq!([-4.0, 2.5, 6.0].map(|x| clamp.apply(x)), [-3.0, 2.5, 5.0]);
        assert!(clamp.apply(f32::NAN).is_nan());
        // A value that equals a bound is kept, so a zero keeps its sign.
        assert!(FloatClamp { min: 0.0, max: 0.0 }.apply(-0.0).is_sign_negative());
    }

    #[test]
    fn halves_round_up_in_the_multiply_and_outwards_in_the_shift() {
        assert_eq!([doubling_high_mul(3, 1 << 30), doubling_high_mul(-3, 1 << 30)], [2, -1]);
        assert_eq!([rounding_shift_right(3, 1), rounding_shift_right(-3, 1)], [2, -2]);
        assert_eq!(doubling_high_mul(i32::MIN, i32::MIN), i32::MAX);
    }

    #[test]
    fn large_multipliers_saturate_and_never_wrap() {
        let values = [0, 1, 3, 255, 65_025, 1 << 20, (1 << 29) + 1, i32::MAX];
        for power in -3..40 {
            let real = 1.3 * 2f64.powi(power);
            let by = Multiplier::from_real(real);
            for x in values.into_iter().flat_map(|x| [x, -x]).chain([i32::MIN]) {
                let expected = (f64::from(x) * real).clamp(-65_536.0, 65_536.0);
                let scaled = by.apply_saturating(x);
                assert!((f64::from(scaled.clamp(-65_536, 65_536)) - expected).abs() <= 1.0);
                assert_eq!(crate::int8::Rescale::new(by).apply_saturating(x), scaled);
            }
        }
        let by = Multiplier::from_real(100.0);
        assert_eq!([by.apply_wide(1 << 40), by.apply_wide(-1 << 40)], [i32::MAX, i32::MIN]);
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
