//! Arithmetic on unquantised element types.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

/// A float, or an integer that wraps on overflow. An operation returns `None` if it is undefined
/// for integers, such as division by zero.
pub trait Number: Pod + PartialOrd {
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The least finite value.
    const LOWEST: Self;
    /// The greatest finite value.
    const HIGHEST: Self;

    /// Converts a float. Integers truncate and saturate.
    fn from_real(x: f32) -> Self;
    /// The nearest float.
    fn real(self) -> f32;
    /// The sum.
    fn plus(self, other: Self) -> Self;
    /// The difference.
    fn minus(self, other: Self) -> Self;
    /// The product.
    fn times(self, other: Self) -> Self;
    /// The quotient. Integers round towards zero.
    fn over(self, other: Self) -> Option<Self>;
    /// The quotient, rounded down to a whole number.
    fn floor_over(self, other: Self) -> Option<Self>;
    /// The remainder with the sign of `self`.
    fn remainder(self, other: Self) -> Option<Self>;
    /// The power. For integers, a negative exponent returns `None`.
    fn power(self, exponent: Self) -> Option<Self>;

    /// The remainder with the sign of `other`.
    #[inline]
    fn modulo(self, other: Self) -> Option<Self> {
        let rest = self.remainder(other)?;
        let is_opposite = rest != Self::ZERO && (rest < Self::ZERO) != (other < Self::ZERO);
        Some(if is_opposite { rest.plus(other) } else { rest })
    }

    /// The greater, or `other` if either is NaN.
    #[inline]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    /// The lesser, or `other` if either is NaN.
    #[inline]
    fn smaller(self, other: Self) -> Self {
        if self < other { self } else { other }
    }
}

/// Bit shifts of an integer.
pub trait Bits: Pod {
    /// Shifts left. A count that is negative, or at least the width, gives zero.
    fn shift_left(self, count: Self) -> Self;
    /// Shifts right, keeping the sign. A count that is negative or too large is clamped.
    fn shift_right(self, count: Self) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline]
            fn from_real(x: f32) -> Self { x as Self }
            #[inline]
            fn real(self) -> f32 { self as f32 }
            #[inline]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline]
            fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline]
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline]
            fn over(self, other: Self) -> Option<Self> {
                (other != 0).then(|| self.wrapping_div(other))
            }
            #[inline]
            fn floor_over(self, other: Self) -> Option<Self> {
                let was_rounded_up = self.modulo(other)? != self.remainder(other)?;
                Some(self.over(other)?.wrapping_sub(was_rounded_up.into()))
            }
            #[inline]
            fn remainder(self, other: Self) -> Option<Self> {
                (other != 0).then(|| self.wrapping_rem(other))
            }
            #[inline]
            fn power(self, exponent: Self) -> Option<Self> {
                let (mut result, mut square, mut bits) = (Self::ONE, self, exponent);
                while bits > 0 {
                    result = if bits & 1 != 0 { result.times(square) } else { result };
                    (square, bits) = (square.times(square), bits >> 1);
                }
                (bits == 0).then_some(result)
            }
        }

        impl Bits for $integer {
            #[inline]
            fn shift_left(self, count: Self) -> Self {
                if (0..Self::BITS as Self).contains(&count) { self << count } else { 0 }
            }
            #[inline]
            fn shift_right(self, count: Self) -> Self {
                self >> count.clamp(0, Self::BITS as Self - 1)
            }
        }
    )*};
}
integers!(i8, u8, i16, u16, i32, u32, i64);

/// Every float type computes in `f32`, and then rounds to its own width.
macro_rules! floats {
    ($($float:ty: $one:expr, $narrow:expr;)*) => {$(
        impl Number for $float {
            const ZERO: Self = Self::from_bits(0);
            const ONE: Self = $one;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            #[inline]
            fn from_real(x: f32) -> Self { $narrow(x) }
            #[inline]
            fn real(self) -> f32 { self.into() }
            #[inline]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline]
            fn minus(self, other: Self) -> Self { self - other }
            #[inline]
            fn times(self, other: Self) -> Self { self * other }
            #[inline]
            fn over(self, other: Self) -> Option<Self> { Some(self / other) }
            #[inline]
            fn floor_over(self, other: Self) -> Option<Self> {
                // In `f32`, a quotient just below a whole number would round up to it.
                Some($narrow(libm::floor(f64::from(self) / f64::from(other)) as f32))
            }
            #[inline]
            fn remainder(self, other: Self) -> Option<Self> {
                Some($narrow(self.real() % other.real()))
            }
            #[inline]
            fn power(self, exponent: Self) -> Option<Self> {
                Some($narrow(libm::powf(self.real(), exponent.real())))
            }
        }
    )*};
}
floats! {
    f32: 1.0, core::convert::identity;
    f16: f16::ONE, f16::from_f32;
    bf16: bf16::ONE, bf16::from_f32;
}

/// A comparison operator, stored as the set of outcomes that make it true: less, equal, greater and
/// unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Relation(u32);

#[allow(missing_docs)]
impl Relation {
    pub const LESS: Self = Self(0b0001);
    pub const EQUAL: Self = Self(0b0010);
    pub const LESS_EQUAL: Self = Self(0b0011);
    pub const GREATER: Self = Self(0b0100);
    pub const GREATER_EQUAL: Self = Self(0b0110);
    pub const NOT_EQUAL: Self = Self(0b1101);

    /// Returns 1 if the comparison is true, else 0.
    #[inline]
    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> u8 {
        let outcome = left.partial_cmp(&right).map_or(3, |order| order as i32 + 1);
        (self.0 >> outcome & 1) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floor_division_and_modulo_agree_with_the_reals_on_every_byte() {
        for (a, b) in (-128..=127i8).flat_map(|a| (-128..=127i8).map(move |b| (a, b))) {
            let floor = (b != 0).then(|| (f64::from(a) / f64::from(b)).floor() as i32);
            assert_eq!(a.floor_over(b), floor.map(|floor| floor as i8));
            assert_eq!(a.modulo(b), floor.map(|floor| (i32::from(a) - floor * i32::from(b)) as i8));
        }
    }

    #[test]
    fn integers_wrap_or_have_no_answer() {
        assert_eq!([i32::MIN.over(-1), 1.over(0)], [Some(i32::MIN), None]);
        assert_eq!([3.power(40), 0.power(0), 2.power(-1)], [Some(689_956_897), Some(1), None]);
        assert_eq!([(-8i8).shift_right(100), (-8i8).shift_right(-1)], [-1, -8]);
        assert_eq!([1i8.shift_left(7), 1i8.shift_left(8), 1i8.shift_left(-1)], [-128, 0, 0]);
    }

    #[test]
    fn nan_is_only_not_equal() {
        assert_eq!(Relation::NOT_EQUAL.holds(f32::NAN, f32::NAN), 1);
        assert_eq!(Relation::LESS_EQUAL.holds(f32::NAN, 0.0), 0);
        assert_eq!(Relation::GREATER_EQUAL.holds(f32::NAN, 0.0), 0);
    }
}
