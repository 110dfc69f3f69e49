//! L2 normalisation and local response normalisation.

use crate::fixed::Multiplier;
use crate::in_out::InOut;
use crate::slices::{rows, rows_mut};
use crate::unary::{Integer, inverse_sqrt};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// Yields the range of each row of `depth` elements.
pub(super) fn row_ranges(len: usize, depth: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.checked_div(depth).unwrap_or(0)).map(move |row| row * depth..(row + 1) * depth)
}

fn sum_of_squares(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |sum, x| sum + x * x)
}

/// Divides each row by its L2 norm. The lead is zero.
pub fn l2_float(mut data: InOut<f32>, depth: usize) -> Option<()> {
    const SHORTEST: f32 = 1e-6;
    for row in row_ranges(data.input().len(), depth) {
        let length = libm::sqrtf(sum_of_squares(data.input().get(row.clone())?));
        let length = if length < SHORTEST { SHORTEST } else { length };
        data.map_at(row, |x| x / length)?;
    }
    Some(())
}

/// Divides each row by its L2 norm. The output has the scale 1/128 and the zero point
/// `output_zero`. The lead is zero.
pub fn l2_bytes<T: Integer>(
    mut data: InOut<T>,
    depth: usize,
    input_zero: i32,
    output_zero: i32,
) -> Option<()> {
    for row in row_ranges(data.input().len(), depth) {
        let centred = |x: T| x.into() - input_zero;
        let squares = data.input().get(row.clone())?.iter().map(|&x| centred(x).pow(2));
        let inverse = inverse_sqrt(squares.fold(0, i32::saturating_add));
        // TFLM and LiteRT put the factor 128 into the shift for int8, and into the value for uint8.
        // The two round differently.
        let (factor, shift) = if output_zero == 0 { (1, 7) } else { (128, 0) };
        let scale = Multiplier { shift: inverse.shift + shift, ..inverse };
        data.map_at(row, |x| T::saturate(scale.apply(centred(x) * factor) + output_zero))?;
    }
    Some(())
}

/// Local response normalisation: `x / (bias + alpha * s)^beta`, where `s` sums the squares of the
/// channels within `radius` on either side.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct LocalResponse {
    pub depth: u32,
    pub radius: u32,
    pub bias: f32,
    pub alpha: f32,
    pub beta: f32,
}

impl LocalResponse {
    /// Normalises each row.
    pub fn run(&self, input: &[f32], output: &mut [f32]) -> Option<()> {
        let (depth, radius) = (self.depth as usize, self.radius.min(self.depth) as usize);
        for (row, output) in rows(input, depth).zip(rows_mut(output, depth)) {
            for (channel, (y, x)) in output.iter_mut().zip(row).enumerate() {
                let near = channel.saturating_sub(radius)..row.len().min(channel + radius + 1);
                let base = self.bias + self.alpha * sum_of_squares(row.get(near)?);
                *y = x * libm::powf(base, -self.beta);
            }
        }
        Some(())
    }
}
