//! The fast float convolution.

use super::{Block, Operands, convolve, patch_len};
use crate::arch;
use crate::nn::{Arithmetic, Convolution, Float};
use core::ops::Range;

/// The bytes of scratch that [`float`] needs.
pub fn float_scratch(layer: &Convolution) -> usize {
    patch_len(layer) * size_of::<f32>()
}

/// Computes every sample. A back end may add the terms of a sum in any order.
pub fn float(
    layer: &Convolution,
    arithmetic: &Float<'_>,
    operands: Operands<'_, f32, f32>,
    scratch: &mut [f32],
) -> Option<()> {
    let block = &mut FloatBlock { arithmetic, first: 0 };
    convolve(layer, block, operands, scratch.get_mut(..patch_len(layer))?)
}

struct FloatBlock<'a> {
    arithmetic: &'a Float<'a>,
    first: usize,
}

impl Block for FloatBlock<'_> {
    type Value = f32;
    type Weight = f32;

    // The sums accumulate in the output, so a block can have any size.
    const FILTERS: usize = usize::MAX;

    fn begin(&mut self, filters: Range<usize>) {
        self.first = filters.start;
    }

    #[inline]
    fn run(&mut self, patch: &[f32], weights: &[f32], output: &mut [f32]) -> Option<()> {
        output.fill(0.0);
        arch::float::accumulate(weights.get(..output.len() * patch.len())?, patch, output);
        for (channel, sum) in (self.first..).zip(output) {
            *sum = self.arithmetic.finish(*sum, channel);
        }
        Some(())
    }
}
