//! The number formats of a layer: how it multiplies, accumulates, and turns a sum into an output.

use crate::fixed::{Clamp, FloatClamp, Multiplier};
use crate::recurrent::hybrid::RowScale;
use crate::unary::Integer;
use bytemuck::{Contiguous, Pod, Zeroable};
use core::marker::PhantomData;

/// The types and roundings of a layer.
pub trait Arithmetic {
    /// The type of an input.
    type Input: Pod;
    /// The type of a weight.
    type Weight: Pod;
    /// The accumulator. Its default is zero.
    type Sum: Copy + Default;
    /// The type of an output.
    type Output: Pod;

    /// `sum + x * weight`.
    fn add_product(&self, sum: Self::Sum, x: Self::Input, weight: Self::Weight) -> Self::Sum;

    /// Adds the channel's bias, rescales, and applies the fused activation.
    fn finish(&self, sum: Self::Sum, channel: usize) -> Self::Output;

    /// Adds the dot product of two slices to `sum`, from first to last.
    #[inline]
    fn add_dot(&self, sum: Self::Sum, xs: &[Self::Input], weights: &[Self::Weight]) -> Self::Sum {
        xs.iter().zip(weights).fold(sum, |sum, (&x, &weight)| self.add_product(sum, x, weight))
    }
}

/// Returns a channel's value from a list that is per-channel, has one value for all, or is empty.
#[inline]
fn of_channel<T: Copy + Default>(values: &[T], channel: usize) -> T {
    values.get(channel).or(values.first()).copied().unwrap_or_default()
}

/// Float inputs, weights and outputs.
#[derive(Clone, Copy)]
pub struct Float<'a> {
    /// One for each channel, or none.
    pub bias: &'a [f32],
    /// The fused activation.
    pub clamp: FloatClamp,
}

impl Arithmetic for Float<'_> {
    type Input = f32;
    type Weight = f32;
    type Sum = f32;
    type Output = f32;

    #[inline]
    fn add_product(&self, sum: f32, x: f32, weight: f32) -> f32 {
        sum + x * weight
    }

    #[inline]
    fn finish(&self, sum: f32, channel: usize) -> f32 {
        self.clamp.apply(sum + self.bias.get(channel).copied().unwrap_or(0.0))
    }
}

/// Hybrid arithmetic: int8 weights, and one sample of float inputs that is quantised at run time.
#[derive(Clone, Copy)]
pub struct Hybrid<'a> {
    /// How the sample was quantised.
    pub sample: RowScale,
    /// The weights' scales: one for each channel, or one for all.
    pub scales: &'a [f32],
    /// The bias and activation, applied after the sum is converted to float.
    pub float: Float<'a>,
}

impl Arithmetic for Hybrid<'_> {
    type Input = i8;
    type Weight = i8;
    type Sum = i32;
    type Output = f32;

    #[inline]
    fn add_product(&self, sum: i32, x: i8, weight: i8) -> i32 {
        sum.add_product(i32::from(x).wrapping_sub(self.sample.zero_point), weight.into())
    }

    fn finish(&self, sum: i32, channel: usize) -> f32 {
        let scale = self.sample.scale * of_channel(self.scales, channel);
        self.float.finish(sum as f32 * scale, channel)
    }
}

/// An integer accumulator. It wraps on overflow, as in TFLM and LiteRT.
pub trait Accumulator: Copy + Default + Into<i64> {
    /// `self + a * b`.
    fn add_product(self, a: i32, b: i32) -> Self;
}

impl Accumulator for i32 {
    #[inline]
    fn add_product(self, a: i32, b: i32) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

impl Accumulator for i64 {
    #[inline]
    fn add_product(self, a: i32, b: i32) -> Self {
        self.wrapping_add(i64::from(a) * i64::from(b))
    }
}

/// How a sum is rescaled. TFLM and LiteRT choose this by operator and type. If a sum or a
/// multiplier is too large for their choice, goldcrest uses [`Nearest`](Self::Nearest).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u16)]
pub enum Rounding {
    /// [`Multiplier::apply_saturating`].
    Double,
    /// [`Multiplier::apply_wide`].
    Wide,
    /// Uses the full mantissa and rounds once, with halves away from zero. It saturates.
    Nearest,
}

impl Rounding {
    #[inline]
    pub(crate) fn scale(self, sum: i64, multiplier: Multiplier) -> i32 {
        let fits_48_bits = ((sum >> 32) as u32).wrapping_add(1 << 15) < 1 << 16;
        match self {
            Self::Wide if fits_48_bits && multiplier.suits_wide() => multiplier.apply_wide(sum),
            Self::Double if i32::try_from(sum).is_ok() => multiplier.apply_saturating(sum as i32),
            _ => scale_to_nearest(sum, multiplier),
        }
    }
}

#[inline(never)]
fn scale_to_nearest(sum: i64, Multiplier { mantissa, shift }: Multiplier) -> i32 {
    let product = u128::from(sum.unsigned_abs()) * u128::from(mantissa.unsigned_abs());
    let magnitude = ((product >> (30 - shift)) + 1) >> 1;
    i32::try_from(magnitude).unwrap_or(i32::MAX) * sum.signum() as i32
}

/// The bias of an integer layer: one for each channel, or none.
#[allow(missing_docs)]
#[derive(Clone, Copy)]
pub enum Bias<'a> {
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
}

/// The part of a [`Rescale`] that a plan stores.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rescaling {
    /// The input's zero point.
    pub input_zero: i32,
    /// The weights' zero point.
    pub weight_zero: i32,
    /// The output's zero point.
    pub output_zero: i32,
    /// The bounds from the output's type and the fused activation.
    pub clamp: Clamp,
    /// A [`Rounding`].
    pub rounding: u16,
    /// The size of an element of the [`Bias`], in bytes.
    pub bias_size: u16,
}

/// Turns the sums of an integer layer into outputs.
#[derive(Clone, Copy)]
pub struct Rescale<'a> {
    /// The constants that all channels share.
    pub common: Rescaling,
    /// One for each channel, or one for all.
    pub multipliers: &'a [Multiplier],
    /// The bias.
    pub bias: Bias<'a>,
}

impl Rescale<'_> {
    #[inline]
    fn bias(&self, channel: usize) -> i64 {
        match self.bias {
            Bias::I16(bias) => of_channel(bias, channel).into(),
            Bias::I32(bias) => of_channel(bias, channel).into(),
            Bias::I64(bias) => of_channel(bias, channel),
        }
    }

    #[inline]
    pub(super) fn multiplier(&self, channel: usize) -> Multiplier {
        of_channel(self.multipliers, channel)
    }

    /// The output for a channel's sum.
    #[inline]
    pub fn apply(&self, sum: i64, channel: usize) -> i32 {
        let rounding = Rounding::from_integer(self.common.rounding).unwrap_or(Rounding::Double);
        let scaled = rounding.scale(sum.wrapping_add(self.bias(channel)), self.multiplier(channel));
        self.common.clamp.apply(scaled.saturating_add(self.common.output_zero))
    }
}

/// Integer arithmetic: inputs `I`, weights `W`, accumulator `S` and outputs `O`.
pub struct Quantized<'a, I, W, S, O = I> {
    rescale: Rescale<'a>,
    types: PhantomData<(I, W, S, O)>,
}

impl<'a, I, W, S, O> From<Rescale<'a>> for Quantized<'a, I, W, S, O> {
    fn from(rescale: Rescale<'a>) -> Self {
        Self { rescale, types: PhantomData }
    }
}

impl<I: Integer, W: Integer, S: Accumulator, O: Integer> Arithmetic for Quantized<'_, I, W, S, O> {
    type Input = I;
    type Weight = W;
    type Sum = S;
    type Output = O;

    #[inline]
    fn add_product(&self, sum: S, x: I, weight: W) -> S {
        let Rescaling { input_zero, weight_zero, .. } = self.rescale.common;
        sum.add_product(x.into().wrapping_sub(input_zero), weight.into().wrapping_sub(weight_zero))
    }

    #[inline]
    fn finish(&self, sum: S, channel: usize) -> O {
        O::saturate(self.rescale.apply(sum.into(), channel))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_roundings_differ_where_they_should() {
        let all = |sum, real| {
            [Rounding::Double, Rounding::Wide, Rounding::Nearest]
                .map(|rounding| rounding.scale(sum, Multiplier::from_real(real)))
        };
        assert_eq!(all(5, 0.25), [2, 1, 1]);
        assert_eq!(all(-6, 0.25), [-2, -1, -2]);
        assert_eq!(all(3_000_000, 1.0 / 3.0), [1_000_000, 999_985, 1_000_000]);
    }

    #[test]
    fn rounding_to_nearest_saturates() {
        let scale = |sum, real| scale_to_nearest(sum, Multiplier::from_real(real));
        assert_eq!([scale(i64::MIN, 1e12), scale(i64::MAX, 1.0)], [-i32::MAX, i32::MAX]);
        assert_eq!(scale(1 << 50, 2f64.powi(-30)), 1 << 20);
    }
}
