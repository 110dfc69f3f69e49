//! Resizes images.

use crate::slices::{copy, row, rows_mut};
use crate::unary::{Integer, round_to_i32};
use bytemuck::{Pod, Zeroable};

/// Maps output positions to input positions along one axis.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stretch {
    input: u32,
    output: u32,
    /// Input pixels for each output pixel, as a numerator and a denominator.
    ratio: [u32; 2],
    align_corners: u16,
    half_pixel: u16,
}

/// Integer interpolation measures positions in 1/`PARTS` of a pixel.
const PARTS: i64 = 1 << 10;

/// The two input positions around an output, and the output's fractional distance from the first.
type Between<F> = ([usize; 2], F);

impl Stretch {
    /// Maps `input` pixels to `output` pixels. Neither may be zero.
    pub fn new(input: u32, output: u32, align_corners: bool, half_pixel: bool) -> Self {
        let ends = u32::from(align_corners && output > 1);
        let (align_corners, half_pixel) = (align_corners.into(), half_pixel.into());
        Self { input, output, ratio: [input - ends, output - ends], align_corners, half_pixel }
    }

    fn centre(&self) -> f32 {
        if self.half_pixel != 0 { 0.5 } else { 0.0 }
    }

    fn scaled(&self, output: usize) -> f32 {
        (output as f32 + self.centre()) * (self.ratio[0] as f32 / self.ratio[1] as f32)
    }

    fn inside(&self, position: usize) -> usize {
        position.min(self.input as usize - 1)
    }

    fn nearest(&self, output: usize) -> usize {
        let place = self.scaled(output);
        self.inside(if self.align_corners != 0 { round_to_i32(place) as _ } else { place as _ })
    }

    fn between(&self, output: usize) -> Between<f32> {
        let place = self.scaled(output) - self.centre();
        let before = self.inside(place as usize);
        let after = self.inside(before + usize::from(place > before as f32));
        ([before, after], place - before as f32)
    }

    fn between_in_parts(&self, output: usize) -> Between<i64> {
        let [input, outputs] = self.ratio.map(i64::from);
        let step = (input * PARTS + outputs / 2) / outputs.max(1);
        let shift = if self.half_pixel != 0 { step / 2 - PARTS / 2 } else { 0 };
        // The step is rounded, so a long axis can run off the end of the input.
        let place = (output as i64 * step + shift).max(0).min(i64::from(self.input - 1) * PARTS);
        ([place / PARTS, (place + PARTS - 1) / PARTS].map(|at| at as usize), place % PARTS)
    }
}

/// The shape of a resize.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Resize {
    /// The vertical axis.
    pub rows: Stretch,
    /// The horizontal axis.
    pub columns: Stretch,
    /// The elements in a pixel. For [`nearest`](Self::nearest) it is the bytes.
    pub depth: u32,
}

impl Resize {
    /// Copies the nearest pixel.
    pub fn nearest(&self, input: &[u8], output: &mut [u8]) -> Option<()> {
        self.each_pixel(input, output, Stretch::nearest, |image, y, x, output| {
            copy(self.pixel(image, y, x)?, output)
        })
    }

    /// Interpolates in floats. `store` turns a result into an element.
    pub fn bilinear<T: Copy + Into<f32>>(
        &self,
        input: &[T],
        output: &mut [T],
        store: impl Fn(f32) -> T,
    ) -> Option<()> {
        self.interpolate(input, output, Stretch::between, |corners, down, across| {
            let [a, b, c, d] = corners.map(T::into);
            let (up, back) = (1.0 - down, 1.0 - across);
            store(a * up * back + b * down * back + c * up * across + d * down * across)
        })
    }

    /// Interpolates in fixed point, with halves away from zero.
    pub fn bilinear_fixed<T: Integer>(&self, input: &[T], output: &mut [T]) -> Option<()> {
        self.interpolate(input, output, Stretch::between_in_parts, |corners, down, across| {
            let [a, b, c, d] = corners.map(|x| i64::from(x.into()));
            let mix = |from: i64, to: i64, parts: i64| from * PARTS + (to - from) * parts;
            let sum = mix(mix(a, b, down), mix(c, d, down), across);
            T::saturate(((sum + sum.signum() * (PARTS * PARTS / 2)) / (PARTS * PARTS)) as i32)
        })
    }

    /// `mix` gets the four corners in column-major order, then the vertical and horizontal
    /// fractions.
    #[inline]
    fn interpolate<T: Copy, F: Copy>(
        &self,
        input: &[T],
        output: &mut [T],
        between: impl Fn(&Stretch, usize) -> Between<F>,
        mix: impl Fn([T; 4], F, F) -> T,
    ) -> Option<()> {
        self.each_pixel(input, output, between, |image, (ys, down), (xs, across), output| {
            let column =
                |x| Some(self.pixel(image, ys[0], x)?.iter().zip(self.pixel(image, ys[1], x)?));
            for (y, ((&a, &b), (&c, &d))) in
                output.iter_mut().zip(column(xs[0])?.zip(column(xs[1])?))
            {
                *y = mix([a, b, c, d], down, across);
            }
            Some(())
        })
    }

    fn pixel<'a, T>(&self, image: &'a [T], y: usize, x: usize) -> Option<&'a [T]> {
        row(image, y * self.columns.input as usize + x, self.depth as usize)
    }

    /// For each output pixel, calls `fill` with the input image and the position in it.
    #[inline]
    fn each_pixel<T, P: Copy>(
        &self,
        input: &[T],
        output: &mut [T],
        place: impl Fn(&Stretch, usize) -> P,
        fill: impl Fn(&[T], P, P, &mut [T]) -> Option<()>,
    ) -> Option<()> {
        let (depth, height) = (self.depth as usize, self.rows.output.max(1) as usize);
        let image_len = (self.rows.input * self.columns.input) as usize * depth;
        for (index, output) in rows_mut(output, self.columns.output as usize * depth).enumerate() {
            let (image, y) =
                (row(input, index / height, image_len)?, place(&self.rows, index % height));
            for (column, output) in rows_mut(output, depth).enumerate() {
                fill(image, y, place(&self.columns, column), output)?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_axis_stays_on_the_input() {
        // The step rounds up from 1.5 parts to 2, which would reach a third past the end.
        let columns = Stretch::new(3, 2048, false, false);
        let resize = Resize { rows: Stretch::new(1, 1, false, false), columns, depth: 1 };
        let mut output = [0i8; 2048];
        resize.bilinear_fixed(&[10, 20, 30], &mut output);
        assert!(output.is_sorted());
        assert_eq!([output[0], output[2047]], [10, 30]);
    }
}
