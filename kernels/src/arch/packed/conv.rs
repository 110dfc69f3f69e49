//! The convolution tile: `ROWS` filters by four packed pixels.

use super::im2col::{self, PIXELS, Position};
use super::output::Output;
use crate::arch::conv::ConvTile;
use crate::arch::cpu::tile::ROWS;
use crate::arch::tiling::PACKED;
use crate::int8::operands::{Filters, Runs};
use bytemuck::{Pod, Zeroable};

/// The constants of one filter, other than its weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// The bias minus [`im2col::excess`]. For a constant filter, it is the output.
    bias: i32,
    mantissa: i32,
    offset: i32,
    /// The shift in the low byte, and the filter's index above it.
    place: u32,
}

impl Record {
    #[inline(always)]
    fn index(&self) -> usize {
        (self.place >> 8) as usize
    }

    #[inline(always)]
    fn output(&self) -> Output {
        Output { mantissa: self.mantissa, offset: self.offset, shift: self.place }
    }
}

/// Multiplies a few patches by every filter.
pub struct Tile<'a> {
    weights: *const i8,
    patches: &'a mut [Position],
    /// The filters whose outputs vary. A partial last block repeats a filter.
    blocks: &'a [[Record; ROWS]],
    constant: &'a [Record],
    pixel_step: usize,
    zero_point: i8,
}

impl<'a> ConvTile<'a> for Tile<'a> {
    #[inline(never)]
    fn new(filters: &Filters<'a>, _pixels: usize, scratch: &'a mut [u32]) -> Option<Self> {
        let (scales, depth) = (filters.scales(), filters.depth());
        (depth < 1 << 24 && scales.len() < 1 << 24).then_some(())?;
        let scratch = scratch.get_mut(..(PACKED.conv.scratch_words)(depth, scales.len()))?;
        let (patches, records) = scratch.split_at_mut_checked(2 * depth)?;
        let records = bytemuck::try_cast_slice_mut::<u32, Record>(records).ok()?;
        // The constant filters are listed from the end, which leaves one spare record between the
        // two lists.
        let (mut varying, mut constant) = (0, records.len());
        for index in 0..scales.len() {
            let channel = scales.channel(index);
            let output = Output::new(channel.requantize);
            let (at, bias) = if filters.is_constant(index) {
                constant -= 1;
                (constant, output.saturate(channel.bias, None).into())
            } else {
                varying += 1;
                (varying - 1, channel.bias.wrapping_sub(im2col::excess(depth)))
            };
            let Output { mantissa, offset, shift } = output;
            *records.get_mut(at)? =
                Record { bias, mantissa, offset, place: (index as u32) << 8 | shift };
        }
        *records.get_mut(varying)? = *records.first()?;
        Some(Self {
            weights: filters.matrix().as_ptr(),
            patches: patches.as_chunks_mut().0,
            blocks: records.get(..=varying)?.as_chunks().0.get(..varying.div_ceil(ROWS))?,
            constant: records.get(constant..)?,
            pixel_step: filters.pixel_step(),
            zero_point: scales.zero_point(),
        })
    }

    #[inline(never)]
    unsafe fn load(&mut self, patches: &[Runs; PIXELS], count: usize, len: usize) {
        debug_assert!(count * len == self.patches.len());
        // SAFETY: the runs make up the depth, for which there are positions.
        unsafe { im2col::pack(patches, count, len, self.patches.as_mut_ptr()) }
    }

    #[inline(always)]
    unsafe fn multiply<const RELU: bool>(&mut self, pixels: usize, output: *mut i8) {
        // In a partial tile, the missing pixels are stored at the last real pixel, which then
        // overwrites them.
        let pixel = |at: usize| output.wrapping_add(at.min(pixels - 1) * self.pixel_step);
        let outputs = [output, pixel(1), pixel(2), pixel(3)];
        let store = |record: &Record, pixel: usize, value: i8| {
            // SAFETY: this is a filter's byte of one of the pixels.
            unsafe { *outputs[pixel].add(record.index()) = value };
        };
        let (weights, patches) = (self.weights, &*self.patches);
        let floor = RELU.then_some(self.zero_point);
        for block in self.blocks {
            let mut rows = [weights; ROWS];
            for row in 0..ROWS {
                rows[row] = weights.wrapping_add(block[row].index() * patches.len());
            }
            // SAFETY: each row is that of one of the filters.
            let sums = unsafe { im2col::multiply::<false>(rows, patches) };
            unroll!(ROW in [0, 1] if ROW < ROWS => {
                let record = block.as_slice()[ROW];
                let sums = sums.as_slice()[ROW].unpack(record.bias);
                unroll!(PIXEL in [3, 2, 1, 0] => {
                    store(&record, PIXEL, record.output().saturate(sums[PIXEL], floor));
                });
            });
        }
        for &record in self.constant {
            unroll!(PIXEL in [0, 1, 2, 3] => { store(&record, PIXEL, record.bias as i8) });
        }
    }
}
