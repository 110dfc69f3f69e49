//! Reductions: sums, products, extremes and means.

use super::Number;
use super::quantized::Store;
use crate::fixed::Multiplier;
use crate::nn::Rounding;
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};

/// A reduction of elements of type `T` to one `O`. It takes one element at a time.
pub trait Fold<T, O = T>: Pod {
    /// The accumulator.
    type State: Copy;
    /// Returns the accumulator before the first element.
    fn start(&self) -> Self::State;
    /// Returns the accumulator after `x`.
    fn step(&self, state: Self::State, x: T) -> Self::State;
    /// Turns the accumulator into the result.
    fn finish(&self, state: Self::State) -> O;
}

/// Defines reductions whose accumulator is also the result.
macro_rules! simple_folds {
    ($($(#[$doc:meta])* $name:ident: $start:ident, $step:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name;

        impl<T: Number> Fold<T> for $name {
            type State = T;
            #[inline]
            fn start(&self) -> T { T::$start }
            #[inline]
            fn step(&self, state: T, x: T) -> T { $step(x, state) }
            #[inline]
            fn finish(&self, state: T) -> T { state }
        }
    )*};
}

simple_folds! {
    /// The sum.
    Sum: ZERO, T::plus;
    /// The product.
    Product: ONE, T::times;
    /// The maximum. It ignores NaN.
    Largest: LOWEST, T::larger;
    /// The minimum. It ignores NaN.
    Smallest: HIGHEST, T::smaller;
    /// One if every element is non-zero, else zero.
    All: ONE, |x, state| if x == T::ZERO { T::ZERO } else { state };
    /// One if any element is non-zero, else zero.
    Any: ZERO, |x, state| if x == T::ZERO { state } else { T::ONE };
}

/// The mean. The field is the number of elements. Integers round towards zero.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Mean(pub u32);

macro_rules! means {
    ($($element:ty => $sum:ty),*) => {$(
        impl Fold<$element> for Mean {
            type State = $sum;
            #[inline]
            fn start(&self) -> $sum { <$sum>::ZERO }
            #[inline]
            fn step(&self, sum: $sum, x: $element) -> $sum { sum.plus(x as $sum) }
            #[inline]
            fn finish(&self, sum: $sum) -> $element { (sum / self.0.max(1) as $sum) as $element }
        }
    )*};
}
means!(f32 => f32, i32 => i64, i64 => i64);

/// The sum or the mean of a known number of quantised elements.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct QuantizedSum {
    start: i32,
    multiplier: Multiplier,
    store: Store,
}

impl QuantizedSum {
    /// The sum of `count` elements.
    pub fn new(count: u32, zero_point: i32, multiplier: Multiplier, store: Store) -> Self {
        Self { start: zero_point.wrapping_neg().wrapping_mul(count as i32), multiplier, store }
    }

    /// Turns the sum into a mean. Like the reference kernels, it divides the mantissa and
    /// truncates.
    pub fn divided_by(mut self, count: u32) -> Self {
        let (Multiplier { mantissa, shift }, count) = (self.multiplier, count.max(1));
        let power = (count.ilog2() as i32).min(shift + 31).max(0);
        let mantissa = ((u64::from(mantissa as u32) << power) / u64::from(count)) as i32;
        self.multiplier = Multiplier { mantissa, shift: shift - power };
        self
    }
}

impl<T: Integer> Fold<T> for QuantizedSum {
    type State = i32;

    #[inline]
    fn start(&self) -> i32 {
        self.start
    }

    #[inline]
    fn step(&self, sum: i32, x: T) -> i32 {
        sum.wrapping_add(x.into())
    }

    #[inline]
    fn finish(&self, sum: i32) -> T {
        T::saturate(self.store.apply(self.multiplier.apply_saturating(sum)))
    }
}

/// A quantised sum that is scaled with extra bits of fraction, as `ADD_N` and `CUMSUM` are.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct FineSum {
    pub zero_point: i32,
    pub multiplier: Multiplier,
    pub store: Store,
}

impl<T: Integer> Fold<T> for FineSum {
    type State = i32;

    #[inline]
    fn start(&self) -> i32 {
        0
    }

    #[inline]
    fn step(&self, sum: i32, x: T) -> i32 {
        sum.saturating_add(x.into().wrapping_sub(self.zero_point))
    }

    /// Rounds twice, as TFLM does. It uses 64 bits, because TFLM's 32 overflow at a sum of 4,096
    /// steps.
    fn finish(&self, sum: i32) -> T {
        const FRACTION: i32 = 19;
        let Multiplier { mantissa, shift } = self.multiplier;
        let fine =
            (i64::from(sum) * i64::from(mantissa) + (1 << (30 - FRACTION))) >> (31 - FRACTION);
        let shift = FRACTION.saturating_sub(shift).clamp(1, 62);
        let whole = (fine + (1 << (shift - 1)) - i64::from(fine < 0)) >> shift;
        T::saturate(self.store.apply(whole.clamp(i32::MIN.into(), i32::MAX.into()) as i32))
    }
}

/// A quantised product. The multiplier is applied once for each factor, to keep it in range.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct QuantizedProduct {
    pub zero_point: i32,
    pub multiplier: Multiplier,
    pub store: Store,
}

impl QuantizedProduct {
    fn scale(&self, product: i64) -> i32 {
        Rounding::Wide.scale(product, self.multiplier)
    }
}

impl<T: Integer> Fold<T> for QuantizedProduct {
    type State = Option<i32>;

    fn start(&self) -> Option<i32> {
        None
    }

    fn step(&self, product: Option<i32>, x: T) -> Option<i32> {
        let factor = x.into().wrapping_sub(self.zero_point);
        let times = |product| self.scale(i64::from(product) * i64::from(factor));
        Some(product.map_or(factor, times))
    }

    fn finish(&self, product: Option<i32>) -> T {
        T::saturate(self.store.apply(self.scale(product.unwrap_or(1).into())))
    }
}

/// ARG_MAX or ARG_MIN: the index of the first extreme. As in TFLM, a NaN never replaces the best
/// element so far, and is never replaced.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Position(i32);

impl Position {
    /// ARG_MAX.
    pub const OF_LARGEST: Self = Self(1);
    /// ARG_MIN.
    pub const OF_SMALLEST: Self = Self(-1);
}

impl<T: Number, O: From<i32>> Fold<T, O> for Position {
    /// The extreme so far, its position, and the next position.
    type State = (T, i32, i32);

    #[inline]
    fn start(&self) -> Self::State {
        (T::ZERO, 0, 0)
    }

    #[inline]
    fn step(&self, (best, at, next): Self::State, x: T) -> Self::State {
        let is_better = if self.0 > 0 { x > best } else { x < best };
        let (best, at) = if next == 0 || is_better { (x, next) } else { (best, at) };
        (best, at, next.wrapping_add(1))
    }

    #[inline]
    fn finish(&self, (_, at, _): Self::State) -> O {
        at.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixed::Clamp;

    fn run<T: Copy, O>(fold: impl Fold<T, O>, elements: &[T]) -> O {
        fold.finish(elements.iter().fold(fold.start(), |state, &x| fold.step(state, x)))
    }

    fn fine_sum(factor: f64) -> FineSum {
        let (multiplier, clamp) = (Multiplier::from_real(factor), Clamp { min: -128, max: 127 });
        FineSum { zero_point: 0, multiplier, store: Store::new(clamp, 0) }
    }

    #[test]
    fn a_fine_sum_rounds_as_32_bits_do_until_they_overflow() {
        for factor in [0.003, 0.031_25, 0.5, 0.999_999_9, 7.3] {
            let narrow = Multiplier::from_real(factor / f64::from(1 << 19));
            for sum in -4096..4096 {
                let found: i8 = fine_sum(factor).finish(sum);
                assert_eq!(found, i8::saturate(narrow.apply(sum << 19)), "{sum} * {factor}");
            }
        }
        assert_eq!(run(fine_sum(0.001), &[100i8; 1000]), 100);
    }

    #[test]
    fn a_product_with_a_large_multiplier_is_exact_or_saturates() {
        let product = |factor, elements: &[i16]| {
            let store = Store::new(Clamp { min: i16::MIN.into(), max: i16::MAX.into() }, 0);
            let multiplier = Multiplier::from_real(factor);
            run(QuantizedProduct { zero_point: 0, multiplier, store }, elements)
        };
        assert_eq!(product(20_000.0, &[]), 20_000);
        assert_eq!(product(20_000.0, &[-1]), -20_000);
        assert_eq!(product(1e6, &[1]), i16::MAX);
        assert_eq!(product(1e6, &[i16::MIN, i16::MAX, i16::MAX]), i16::MIN);
    }

    #[test]
    fn a_position_is_the_first_of_equals() {
        let elements = [2.0, 1.0, 5.0, f32::NAN, 5.0, 1.0];
        assert_eq!(run::<_, i32>(Position::OF_LARGEST, &elements), 2);
        assert_eq!(run::<_, i64>(Position::OF_SMALLEST, &elements), 1);
    }
}
