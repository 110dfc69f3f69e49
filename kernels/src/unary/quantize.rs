//! Conversion between floats and quantised values.

use bytemuck::{Pod, Zeroable};

use super::{Format, Integer};
use crate::fixed::FloatClamp;
use crate::in_out::InOut;

/// The integer nearest to `x`, with halves away from zero. It saturates, and NaN gives zero.
#[inline]
pub fn round_to_i32(x: f32) -> i32 {
    // Adding exactly 0.5 would round the largest float below 0.5 up to 1.
    (x + 0.5f32.next_down().copysign(x)) as i32
}

/// Quantisation parameters: the stored value `q` means `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Affine {
    /// The size of one step.
    pub scale: f32,
    /// The stored value that means zero.
    pub zero_point: i32,
}

impl Affine {
    /// A scale of one and a zero point of zero.
    pub const IDENTITY: Self = Self { scale: 1.0, zero_point: 0 };

    /// Returns the stored value nearest to `real`. The caller saturates it to its type.
    #[inline]
    pub fn quantize(self, real: f32) -> i32 {
        round_to_i32(real / self.scale).saturating_add(self.zero_point)
    }

    /// Returns the real value of `stored`.
    #[inline]
    pub fn dequantize(self, stored: i32) -> f32 {
        self.scale * stored.wrapping_sub(self.zero_point) as f32
    }
}

/// Quantises each element.
pub fn quantize<O: Integer>(mut data: InOut<f32, O>, affine: Affine) {
    data.map(|_, x| O::saturate(affine.quantize(x)));
}

/// Dequantises each element.
pub fn dequantize<I: Integer>(mut data: InOut<I, f32>, affine: Affine) {
    data.map(|_, x| affine.dequantize(x.into()));
}

/// Per-channel or per-tensor quantisation parameters.
#[derive(Clone, Copy)]
pub struct Channels<'a> {
    /// The scales.
    pub scales: &'a [f32],
    /// The zero points, each as the two halves of an `i64`. A missing one equals the first, or zero
    /// if there are none.
    pub zero_points: &'a [[i32; 2]],
    /// The number of consecutive elements that share a channel.
    pub run: usize,
}

impl Channels<'_> {
    /// Yields the parameters of each element in turn. It never ends, unless there are no channels.
    fn by_element(self) -> impl Iterator<Item = Affine> {
        self.scales.iter().enumerate().cycle().flat_map(move |(channel, &scale)| {
            let zero_point = self
                .zero_points
                .get(channel)
                .or(self.zero_points.first())
                .map_or(0, |[low, _]| *low);
            core::iter::repeat_n(Affine { scale, zero_point }, self.run.max(1))
        })
    }
}

/// Quantises by channel, to integers of any width.
pub fn quantize_channels(mut data: InOut<f32, u8>, format: Format, channels: Channels) {
    for (index, affine) in (0..data.input().len()).zip(channels.by_element()) {
        let stored = affine.quantize(data.input()[index]);
        format.write_saturating(data.output(), index, stored);
    }
}

/// Dequantises by channel, from integers of any width.
pub fn dequantize_channels(mut data: InOut<u8, f32>, format: Format, channels: Channels) {
    for (index, affine) in (0..data.output().len()).zip(channels.by_element()) {
        data.output()[index] = affine.dequantize(format.read_integer(data.input(), index) as i32);
    }
}

/// FAKE_QUANT: rounds floats to the values that a quantised tensor could hold.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FakeQuant {
    range: FloatClamp,
    scale: f32,
    steps_per_unit: f32,
}

impl FakeQuant {
    /// Divides `min..=max` into `steps`, and shifts the range so that zero is exactly on a step. An
    /// empty range maps everything to zero.
    pub fn new(min: f32, max: f32, steps: u32) -> Self {
        let steps = steps as f32;
        let scale = (max - min) / steps;
        if !scale.is_normal() || scale < 0.0 {
            return Self::zeroed();
        }
        let zero = round_to_i32(FloatClamp { min: 0.0, max: steps }.apply(-min / scale)) as f32;
        let range = FloatClamp { min: -zero * scale, max: (steps - zero) * scale };
        Self { range, scale, steps_per_unit: 1.0 / scale }
    }

    /// Returns the nearest representable value.
    #[inline]
    pub fn apply(&self, x: f32) -> f32 {
        let step = round_to_i32((self.range.apply(x) - self.range.min) * self.steps_per_unit);
        step as f32 * self.scale + self.range.min
    }
}

/// [`FakeQuant`] with a range for each index of the last axis. It works channel by channel, so the
/// output must be exactly the input, or not overlap it.
pub fn fake_quant_channels(
    mut data: InOut<f32>,
    mins: &[f32],
    maxes: &[f32],
    steps: u32,
) -> Option<()> {
    let len = data.input().len();
    for (channel, (&min, &max)) in mins.iter().zip(maxes).enumerate() {
        let grid = FakeQuant::new(min, max, steps);
        data.map_at((channel..len).step_by(mins.len().max(1)), |x| grid.apply(x))?;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_std_around_every_kind_of_half() {
        for half in [0.5f32, 1.5, 2.5, 255.5, 4_194_304.5, 8_388_607.5, 8_388_609.0, 3e9, f32::NAN]
        {
            for x in [half.next_down(), half, half.next_up()] {
                assert_eq!(
                    [round_to_i32(x), round_to_i32(-x)],
                    [x.round() as i32, (-x).round() as i32]
                );
            }
        }
    }

    #[test]
    fn nibbles_by_channel_saturate_and_come_back() {
        let zero_points = [[0, 0], [8, 0]];
        let channels = Channels { scales: &[1.0, 0.5], zero_points: &zero_points, run: 2 };
        let (mut packed, mut reals) = ([0; 3], [0.0; 6]);
        let input = [3.0, -1.0, -1.0, 9.0, 20.0, 1.4];
        quantize_channels(InOut::apart(&input, &mut packed), Format::unsigned(4), channels);
        assert_eq!(packed, [0x03, 0xf6, 0x1f]);
        dequantize_channels(InOut::apart(&packed, &mut reals), Format::unsigned(4), channels);
        assert_eq!(reals, [3.0, 0.0, -1.0, 3.5, 15.0, 1.0]);
    }
}
