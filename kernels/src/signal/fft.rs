//! The FFT of a real signal whose length is a power of two.
//!
//! Pairs of samples are treated as complex numbers, and transformed by decimation in time: one
//! radix-2 pass if their count needs it, then radix-4 passes. A last pass separates the spectra of
//! the even and the odd samples. On integers, each pass first divides by its radix. The order of
//! the passes and the places where they round match TFLM, so the results are bit-exact.
//!
//! The transform works in place in the output. Its only table is a quarter of a cosine wave.

use super::Sample;
use crate::slices::rows_mut;

/// The real part, then the imaginary one.
pub type Complex<T> = [T; 2];

#[inline(always)]
fn sum_and_difference<T: Sample>(a: Complex<T>, b: Complex<T>) -> [Complex<T>; 2] {
    [[a[0].plus(b[0]), a[1].plus(b[1])], [a[0].minus(b[0]), a[1].minus(b[1])]]
}

#[inline(always)]
fn conjugate<T: Sample>([re, im]: Complex<T>) -> Complex<T> {
    [re, im.negated()]
}

#[inline(always)]
fn shrink<T: Sample>([re, im]: Complex<T>, terms: u8) -> Complex<T> {
    [re.shrink(terms), im.shrink(terms)]
}

/// Multiplies `z` by a twiddle factor.
#[inline(always)]
fn rotate<T: Sample>(z: Complex<T>, by: Complex<T>) -> Complex<T> {
    [T::dot(z, conjugate(by)), T::dot(z, [by[1], by[0]])]
}

/// Fills the table for a transform of `4 * (cosines.len() - 1)` samples.
pub fn fill_cosines<T: Sample>(cosines: &mut [T]) {
    let step = core::f64::consts::FRAC_PI_2 / cosines.len().saturating_sub(1) as f64;
    for (index, cosine) in cosines.iter_mut().enumerate() {
        *cosine = T::from_unit(libm::cos(step * index as f64));
    }
}

/// A transform of one length.
pub struct Fft<'a, T> {
    cosines: &'a [T],
    /// A quarter of the number of samples. It is a power of two.
    quarter: usize,
}

impl<'a, T: Sample> Fft<'a, T> {
    /// Takes a table from [`fill_cosines`], or returns `None` if its length is wrong.
    pub fn new(cosines: &'a [T]) -> Option<Self> {
        let quarter = cosines.len().checked_sub(1)?;
        quarter.is_power_of_two().then_some(Self { cosines, quarter })
    }

    /// The twiddle factor `index` samples round the unit circle. It goes clockwise, unless
    /// `inverse`.
    fn twiddle(&self, index: usize, inverse: bool) -> Option<Complex<T>> {
        let within = index & (self.quarter - 1);
        let (cos, sin) = (*self.cosines.get(within)?, *self.cosines.get(self.quarter - within)?);
        let point = match index >> self.quarter.trailing_zeros() {
            0 => [cos, sin],
            1 => [sin.negated(), cos],
            _ => [cos.negated(), sin.negated()],
        };
        Some(if inverse { point } else { conjugate(point) })
    }

    /// The digit-reversed position of pair `index`. Pairs start there, so that the passes end in
    /// order.
    fn digit_reversed(&self, mut index: usize) -> usize {
        let (mut position, mut span) = (0, 2 * self.quarter);
        while span >= 4 {
            span /= 4;
            (position, index) = (position + index % 4 * span, index / 4);
        }
        position + index
    }

    /// Transforms pairs that are in [digit-reversed](Self::digit_reversed) order.
    fn passes(&self, pairs: &mut [Complex<T>], inverse: bool) -> Option<()> {
        let mut span = 1;
        if pairs.len().trailing_zeros() % 2 == 1 {
            let one = self.twiddle(0, inverse)?;
            for two in pairs.as_chunks_mut().0 {
                let [a, b] = *two;
                *two = sum_and_difference(shrink(a, 2), rotate(shrink(b, 2), one));
            }
            span = 2;
        }
        while span < pairs.len() {
            for offset in 0..span {
                let angle = offset * (self.quarter >> span.trailing_zeros());
                let twiddle = |times: usize| self.twiddle(times * angle, inverse);
                let twiddles = [twiddle(1)?, twiddle(2)?, twiddle(3)?];
                for group in rows_mut(pairs, 4 * span) {
                    butterfly(group.get_mut(offset..)?, span, twiddles, inverse)?;
                }
            }
            span *= 4;
        }
        Some(())
    }

    /// Converts between the spectrum of the pairs and the spectrum of the samples, for bin `index`
    /// and its `mirror`. Returns their even part, and their odd part times the twiddle factor.
    fn split_step(
        &self,
        index: usize,
        bin: Complex<T>,
        mirror: Complex<T>,
        inverse: bool,
    ) -> Option<[Complex<T>; 2]> {
        let [even, odd] = sum_and_difference(shrink(bin, 2), shrink(conjugate(mirror), 2));
        Some([even, rotate(odd, self.twiddle(index + self.quarter, inverse)?)])
    }

    /// Writes the spectrum of `samples`, which are padded with zeros to the transform's length.
    /// Returns `None` unless there are `length / 2 + 1` bins.
    pub fn forward(&self, samples: &[T], bins: &mut [Complex<T>]) -> Option<()> {
        let (half, zero) = (2 * self.quarter, T::zeroed());
        let (last, pairs) = bins.get_mut(..=half)?.split_last_mut()?;
        let sample = |index: usize| samples.get(index).copied().unwrap_or(zero);
        self.forward_complex(|pair| Some([sample(2 * pair), sample(2 * pair + 1)]), pairs)?;

        let first = pairs.first_mut()?;
        let [even, odd] = shrink(*first, 2);
        (*first, *last) = ([even.plus(odd), zero], [even.minus(odd), zero]);
        for index in 1..=self.quarter {
            let (bin, mirror) = (*pairs.get(index)?, *pairs.get(half - index)?);
            let [even, odd] = self.split_step(index, bin, mirror, false)?;
            let ([re, mirror_re], [im, mirror_im]) =
                (even[0].halves(odd[0]), odd[1].halves(even[1]));
            *pairs.get_mut(index)? = [re, im];
            *pairs.get_mut(half - index)? = [mirror_re, mirror_im];
        }
        Some(())
    }

    /// Writes the bins of a complex signal of half the length, or returns `None` if they do not
    /// fit.
    pub fn forward_complex(
        &self,
        sample: impl Fn(usize) -> Option<Complex<T>>,
        bins: &mut [Complex<T>],
    ) -> Option<()> {
        let bins = bins.get_mut(..2 * self.quarter)?;
        for index in 0..bins.len() {
            *bins.get_mut(self.digit_reversed(index))? = sample(index)?;
        }
        self.passes(bins, false)
    }

    /// Writes the samples that have these bins, or returns `None` if either slice is too short.
    pub fn inverse(&self, bins: &[Complex<T>], samples: &mut [T]) -> Option<()> {
        let half = 2 * self.quarter;
        let (bins, pairs) = (bins.get(..=half)?, samples.as_chunks_mut().0.get_mut(..half)?);
        let (first, last) = (bins.first()?[0], bins.last()?[0]);
        *pairs.first_mut()? = shrink([first.plus(last), first.minus(last)], 2);
        for index in 1..=self.quarter {
            let (bin, mirror) = (*bins.get(index)?, *bins.get(half - index)?);
            let [even, odd] = self.split_step(index, bin, mirror, true)?;
            let [pair, mirror] = sum_and_difference(even, odd);
            *pairs.get_mut(self.digit_reversed(index))? = pair;
            *pairs.get_mut(self.digit_reversed(half - index))? = conjugate(mirror);
        }
        self.passes(pairs, true)?;
        pairs.as_flattened_mut().iter_mut().for_each(|sample| *sample = sample.normalize(2 * half));
        Some(())
    }
}

/// The radix-4 butterfly of pairs that are `span` apart. The last three are first multiplied by the
/// twiddle factors `twiddles`.
#[inline(always)]
fn butterfly<T: Sample>(
    pairs: &mut [Complex<T>],
    span: usize,
    twiddles: [Complex<T>; 3],
    inverse: bool,
) -> Option<()> {
    let at = |n: usize| Some(shrink(*pairs.get(n * span)?, 4));
    let [b, c, d] =
        [rotate(at(1)?, twiddles[0]), rotate(at(2)?, twiddles[1]), rotate(at(3)?, twiddles[2])];
    let [even_sum, even_difference] = sum_and_difference(at(0)?, c);
    let [odd_sum, [re, im]] = sum_and_difference(b, d);
    let quarter_turned = if inverse { [im.negated(), re] } else { [im, re.negated()] };
    [*pairs.first_mut()?, *pairs.get_mut(2 * span)?] = sum_and_difference(even_sum, odd_sum);
    [*pairs.get_mut(span)?, *pairs.get_mut(3 * span)?] =
        sum_and_difference(even_difference, quarter_turned);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{f64::consts::TAU, vec, vec::Vec};

    #[test]
    fn floats_follow_the_definition_and_come_back() {
        for len in [4, 8, 16, 32, 128, 256] {
            let mut cosines = vec![0f32; len / 4 + 1];
            fill_cosines(&mut cosines);
            let fft = Fft::new(&cosines).unwrap();
            let samples: Vec<f32> =
                (0..len).map(|i| (i * i * 7 % 23) as f32 / 11.0 - 1.0).collect();
            let (mut bins, mut back) = (vec![[0.0; 2]; len / 2 + 1], vec![0.0; len]);
            fft.forward(&samples, &mut bins).unwrap();
            for (k, bin) in bins.iter().enumerate() {
                for (got, wave) in bin.iter().zip([f64::cos, f64::sin]) {
                    let term = |i| f64::from(samples[i]) * wave(-TAU * (i * k) as f64 / len as f64);
                    let want: f64 = (0..len).map(term).sum();
                    assert!((f64::from(*got) - want).abs() < 1e-4, "bin {k} of {len}");
                }
            }
            fft.inverse(&bins, &mut back).unwrap();
            assert!(back.iter().zip(&samples).all(|(got, want)| (got - want).abs() < 1e-5));
        }
    }
}
