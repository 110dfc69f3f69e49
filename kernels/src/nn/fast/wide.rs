//! The fast 16x8 convolution: int16 activations and int8 weights.

use super::{Block, Operands, convolve, patch_len};
use crate::fixed::Multiplier;
use crate::int8::matvec::VectorI16;
use crate::isa::Isa;
use crate::nn::{Bias, Convolution, Rescale, Rounding};
use crate::recurrent::scratch::Scratch;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The maximum number of filters in a block. It bounds the scratch. Each extra block gathers and
/// prepares every patch again, which costs about as much as three filters.
const FILTERS: usize = 64;

/// The longest dot product that cannot overflow the back end's 32-bit sums, rounded down to whole
/// groups.
const SAFE_DEPTH: usize = 504;

/// A filter's bias and multiplier, in the form `(sum * factor + offset) >> (32 + shift)`. Only the
/// high word of the product needs shifting.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Line {
    offset: i64,
    factor: i32,
    shift: u32,
}

/// Returns the number of filters in a block, and how many of them need a 64-bit total.
fn block_lens(layer: &Convolution) -> (usize, usize) {
    let filters = FILTERS.min(layer.group_filters as usize);
    (filters, if layer.filter_len() > SAFE_DEPTH { filters } else { 0 })
}

/// The least shift, as [`Multiplier::shortened`] gives it, that a [`Line`] can take.
fn least_line_shift(depth: usize) -> u32 {
    // A shift is made up to 32 through the factor, which has room for 16 bits more. And a scaled sum
    // must stay within 2^30: each product is at most 2^22, and the factor is below 2^15.
    match usize::BITS - depth.leading_zeros() {
        depth_bits @ ..=24 => (depth_bits + 7).max(16),
        _ => u32::MAX,
    }
}

/// Whether [`wide`] can take a channel with this bias and multiplier: once scaled, the bias must
/// leave room for the sum.
#[inline]
pub fn wide_takes(bias: i64, multiplier: Multiplier) -> bool {
    let above_31_bits = ((bias >> 31) ^ (bias >> 63)) as u32;
    above_31_bits >> (-1 - multiplier.shift).clamp(0, 15) == 0
}

/// The bytes of scratch that [`wide`] needs on `isa`.
pub fn wide_scratch(isa: Isa, layer: &Convolution) -> usize {
    let (filters, totals) = block_lens(layer);
    Scratch::bytes::<Line>(filters)
        + Scratch::bytes::<i64>(totals)
        + Scratch::bytes::<i32>(filters)
        + Scratch::bytes::<u32>(VectorI16::words(isa, layer.filter_len().min(SAFE_DEPTH)))
        + Scratch::bytes::<i16>(patch_len(layer))
}

/// Computes every sample. The zero points of the input and the weights must be zero,
/// [`wide_takes`] must hold for each channel, and the scratch must start at a multiple of eight.
/// `None` if the back end refuses the sizes.
// On its own, it takes 250 bytes more stack.
#[inline(always)]
pub fn wide(
    layer: &Convolution,
    rescale: &Rescale<'_>,
    operands: Operands<'_, i16, i8>,
    scratch: &mut [u8],
) -> Option<()> {
    let (scratch, (filters, totals)) = (&mut Scratch(scratch), block_lens(layer));
    let block = &mut WideBlock {
        rescale,
        first: 0,
        least_line_shift: least_line_shift(layer.filter_len()),
        has_lines: false,
        lines: scratch.take(filters)?,
        totals: scratch.take(totals)?,
        sums: scratch.take(filters)?,
        vector: scratch.take(VectorI16::words(Isa::NATIVE, layer.filter_len().min(SAFE_DEPTH)))?,
        outcome: Some(()),
    };
    convolve(layer, block, operands, scratch.take(patch_len(layer))?)?;
    block.outcome
}

struct WideBlock<'a> {
    rescale: &'a Rescale<'a>,
    first: usize,
    least_line_shift: u32,
    /// Whether the [`Line`]s are exact for this block. If not, the reference rescale is used.
    has_lines: bool,
    lines: &'a mut [Line],
    totals: &'a mut [i64],
    sums: &'a mut [i32],
    vector: &'a mut [u32],
    outcome: Option<()>,
}

impl WideBlock<'_> {
    /// Sets `outcome` if it fails. A returned result would take a register from the last loop.
    #[inline(never)]
    fn run_patch(&mut self, patch: &[i16], weights: &[i8], output: &mut [i16]) {
        if self.multiply(patch, weights, output.len()).is_none() {
            self.outcome = None;
        } else if self.totals.is_empty() {
            self.finish(self.sums, output);
        } else {
            self.finish(self.totals, output);
        }
    }

    #[inline(always)]
    fn multiply(&mut self, patch: &[i16], mut weights: &[i8], filters: usize) -> Option<()> {
        if !self.totals.is_empty() {
            self.totals.fill(0);
        }
        let sums = self.sums.get_mut(..filters)?;
        for part in patch.chunks(SAFE_DEPTH) {
            crate::arch::sums::start(&[], sums);
            VectorI16::new(part, self.vector)?.accumulate(weights, patch.len(), sums)?;
            // Without totals there is only one part. Leaving here saves the loop's other tests.
            if self.totals.is_empty() {
                break;
            }
            self.totals.iter_mut().zip(&*sums).for_each(|(total, sum)| *total += i64::from(*sum));
            weights = weights.get(SAFE_DEPTH..).unwrap_or_default();
        }
        Some(())
    }

    #[inline]
    fn finish<S: Copy + Into<i64>>(&self, sums: &[S], output: &mut [i16]) {
        let clamp = self.rescale.common.clamp;
        if !self.has_lines {
            return self.finish_slowly(sums, output);
        }
        for ((y, &sum), line) in output.iter_mut().zip(sums).zip(&*self.lines) {
            let scaled = sum.into().wrapping_mul(line.factor.into()).wrapping_add(line.offset);
            *y = clamp.apply(((scaled >> 32) as i32).wrapping_shr(line.shift)) as i16;
        }
    }

    #[inline(never)]
    fn finish_slowly<S: Copy + Into<i64>>(&self, sums: &[S], output: &mut [i16]) {
        for ((y, &sum), channel) in output.iter_mut().zip(sums).zip(self.first..) {
            *y = self.finish_one(sum.into(), channel);
        }
    }

    /// Not inlined, so that both types of sum share it.
    #[inline(never)]
    fn finish_one(&self, sum: i64, channel: usize) -> i16 {
        self.rescale.apply(sum, channel) as i16
    }
}

impl Block for WideBlock<'_> {
    type Value = i16;
    type Weight = i8;

    const FILTERS: usize = FILTERS;

    #[inline(never)]
    fn begin(&mut self, filters: Range<usize>) {
        // A local copy, which the compiler can keep in registers while the lines are written.
        let (rescale, mut least_shift) = (*self.rescale, u32::MAX);
        (self.first, self.has_lines) = (filters.start, false);
        // With the rounding that lines do, converters give an int64 bias or none.
        let Bias::I64(biases) = rescale.bias else { return };
        for (line, channel) in self.lines.iter_mut().zip(filters) {
            let (factor, shift) = rescale.multiplier(channel).shortened();
            least_shift = least_shift.min(shift);
            let (factor, shift) = if shift < 32 {
                (factor.wrapping_shl(32 - shift), 0)
            } else {
                (factor, shift - 32)
            };
            let half = i64::from(1u32.wrapping_shl(shift)) << 31;
            let bias = biases.get(channel).copied().unwrap_or(0);
            let offset = bias.wrapping_mul(factor.into()).wrapping_add(half);
            *line = Line { offset, factor, shift };
        }
        self.has_lines = least_shift >= self.least_line_shift
            && rescale.common.rounding == Rounding::Wide as u16
            && rescale.common.output_zero == 0;
    }

    #[inline(always)]
    fn run(&mut self, patch: &[i16], weights: &[i8], output: &mut [i16]) -> Option<()> {
        self.run_patch(patch, weights, output);
        Some(())
    }
}
