//! Functions stored as tables.

use bytemuck::{Pod, Zeroable};

use super::{Affine, Curve, Integer, round_to_i32};
use crate::in_out::InOut;

/// The output byte for each input byte.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct ByteTable([u8; 256]);

impl ByteTable {
    /// Sets the table to the identity.
    pub fn reset(&mut self) {
        (0..=u8::MAX).zip(&mut self.0).for_each(|(byte, entry)| *entry = byte);
    }

    /// Applies `curve` to each entry, so that the table does both operators. Its input and its
    /// output may each be signed or unsigned.
    pub fn append(&mut self, curve: &dyn Curve, signed_input: bool, signed_output: bool) {
        for entry in &mut self.0 {
            let y = curve.at(if signed_input { (*entry as i8).into() } else { (*entry).into() });
            *entry = if signed_output { i8::saturate(y) as u8 } else { u8::saturate(y) };
        }
    }

    /// Looks each element up.
    pub fn apply(&self, mut data: InOut<u8>) -> Option<()> {
        // Independent loads in a row pipeline, so look up several elements at a time.
        const GROUP: usize = 8;
        let look_up = |x: u8| self.0[usize::from(x)];
        let mut group = 0;
        while let Some(&bytes) = data.input().as_chunks::<GROUP>().0.get(group)
            && let Some(output) = data.output().as_chunks_mut().0.get_mut(group)
        {
            *output = bytes.map(look_up);
            group += 1;
        }
        data.map_at(group * GROUP..data.input().len(), look_up)
    }
}

const LINES: usize = 512;

/// An int16 function as TFLM and LiteRT store it: linear interpolation between 513 knots.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct InterpolatedTable([i16; LINES + 1]);

impl InterpolatedTable {
    /// Tabulates `function`, for an output whose zero point is zero.
    ///
    /// TFLM and LiteRT spread the knots over the 65,535 steps of the input's range, but look them
    /// up every 128 steps, and stretch the output to match. This does the same, to give the same
    /// results.
    pub fn fill(&mut self, function: &dyn Fn(f32) -> f32, input: Affine, output_scale: f32) {
        let (first, last) = (input.dequantize(i16::MIN.into()), input.dequantize(i16::MAX.into()));
        let width = (last - first) / LINES as f32;
        let steps_per_unit = 65536.0 / (output_scale * 32767.0 + output_scale * 32768.0);
        let steps = |x: f32| function(x) * steps_per_unit;
        let round = |x: f32| round_to_i32(x) as f32;
        let mut at_start = steps(first);
        for (line, knot) in self.0[..LINES].iter_mut().enumerate() {
            let at_middle = steps(first + line as f32 * width + width / 2.0);
            let at_end = steps(first + (line + 1) as f32 * width);
            // Move the knot by half of the interpolation error at the segment's middle. That halves
            // the worst error.
            let miss = round((at_end + round(at_start)) / 2.0) - round(at_middle);
            *knot = (round(at_start) - round(miss / 2.0)) as i16;
            at_start = at_end;
        }
        self.0[LINES] = round(steps(last)) as i16;
    }
}

impl Curve for InterpolatedTable {
    #[inline]
    fn at(&self, x: i32) -> i32 {
        let line = ((x as i16 >> 7) + 256) as usize;
        let (start, end) = (i32::from(self.0[line]), i32::from(self.0[line + 1]));
        start + (((end - start) * (x & 127) + 64) >> 7)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unary::Ramp;

    #[test]
    fn chained_tables_are_right_in_place_at_every_length() {
        let ramp =
            |scale, zero_point| Ramp::requantize(Affine::IDENTITY, Affine { scale, zero_point });
        let mut table = ByteTable::zeroed();
        table.reset();
        table.append(&ramp(0.5, 128), true, false);
        table.append(&ramp(1.0, -100), false, true);
        for len in 0..20 {
            let before: [i8; 20] = core::array::from_fn(|i| (i as i32 * 13 - 128) as i8);
            let mut bytes = before.map(|x| x as u8);
            table.apply(InOut::within(&mut bytes, 0..len, 0..len).unwrap());
            for (index, (x, y)) in before.into_iter().zip(bytes).enumerate() {
                let mapped = i8::saturate((2 * i32::from(x) + 128).clamp(0, 255) - 100);
                assert_eq!(y as i8, if index < len { mapped } else { x });
            }
        }
    }
}
