//! Fast convolutions and fully connected layers, for floats and for 16x8.
//!
//! The input under each window (its *patch*) is gathered into one vector, which the back end
//! multiplies by a block of filters. A fully connected layer is a convolution of one-pixel images.
//! [`run_layer`](super::run_layer) is the reference for these kernels.

mod float;
mod wide;

pub use float::{float, float_scratch};
pub use wide::{wide, wide_scratch, wide_takes};

use super::Convolution;
use super::layer::samples;
use crate::slices::copy;
use crate::window::Axis;
use bytemuck::Pod;
use core::ops::Range;

/// A layer's input, weights and output.
pub type Operands<'a, T, W> = (&'a [T], &'a [W], &'a mut [T]);

/// Multiplies patches by a block of filters, and stores the outputs.
trait Block {
    type Value: Pod;
    type Weight;

    /// The maximum number of filters in a block.
    const FILTERS: usize;

    /// Starts a new block of filters.
    fn begin(&mut self, filters: Range<usize>);

    /// Computes one pixel. `weights` starts at the block's first filter, and `output` has one
    /// element for each filter.
    fn run(
        &mut self,
        patch: &[Self::Value],
        weights: &[Self::Weight],
        output: &mut [Self::Value],
    ) -> Option<()>;
}

/// The size of the buffer for a gathered patch. It is zero if a patch is one pixel, which is read
/// in place.
#[inline(always)]
fn patch_len(layer: &Convolution) -> usize {
    if is_point(&layer.rows) && is_point(&layer.columns) { 0 } else { layer.filter_len() }
}

/// Whether each window is one tap inside the input.
#[inline(always)]
fn is_point(axis: &Axis) -> bool {
    let last = axis.position((axis.output as usize).saturating_sub(1), 0);
    axis.taps == 1 && axis.padding == 0 && last < axis.input as isize
}

#[inline(always)]
fn convolve<B: Block>(
    layer: &Convolution,
    block: &mut B,
    (input, weights, output): Operands<'_, B::Value, B::Weight>,
    gathered: &mut [B::Value],
) -> Option<()> {
    let (filters, group_filters) = (layer.filters as usize, layer.group_filters.max(1) as usize);
    let mut first = 0;
    while first < filters {
        let group = first / group_filters;
        let end = ((group + 1) * group_filters).min(first.saturating_add(B::FILTERS));
        block.begin(first..end);
        let weights = weights.get(first * layer.filter_len()..)?;
        for sample in samples(layer, input, weights, output) {
            let (image, weights, output) = sample?;
            let image = image.get(group * layer.group_depth as usize..)?;
            let (mut y, mut x) = (0, 0);
            for output in output.chunks_mut(filters) {
                let patch = patch(layer, image, [y, x], gathered)?;
                block.run(patch, weights, output.get_mut(first..end)?)?;
                (y, x) =
                    if x + 1 == layer.columns.output as usize { (y + 1, 0) } else { (y, x + 1) };
            }
        }
        first = end;
    }
    Some(())
}

/// Returns the inputs under an output pixel's window, in the order of a filter's weights.
#[inline(always)]
fn patch<'a, T: Pod>(
    layer: &Convolution,
    image: &'a [T],
    [y, x]: [usize; 2],
    gathered: &'a mut [T],
) -> Option<&'a [T]> {
    let Convolution { rows, columns, .. } = layer;
    let (depth, group_depth) = (layer.depth as usize, layer.group_depth as usize);
    let start =
        |row: usize, column: isize| (row * columns.input as usize + column as usize) * depth;
    if gathered.is_empty() {
        let first = start(rows.position(y, 0) as usize, columns.position(x, 0));
        return image.get(first..)?.get(..group_depth);
    }
    let (down, across) = (rows.taps_inside(y), columns.taps_inside(x));
    if down.len() * across.len() * group_depth < gathered.len() {
        bytemuck::fill_zeroes(gathered);
    }
    // Taps that are adjacent in memory are copied together.
    let joined =
        if columns.dilation == 1 && depth == group_depth { across.len().max(1) } else { 1 };
    let (len, patch_row) = (joined * group_depth, usize::from(columns.taps) * group_depth);
    // A step or an offset may wrap if it is too large ever to be used.
    let image_row = (columns.input as usize * depth).wrapping_mul(rows.dilation.into());
    let mut tap = across.start;
    while tap < across.end && !down.is_empty() {
        let mut from = start(rows.position(y, down.start) as usize, columns.position(x, tap));
        let mut to = down.start * patch_row + tap * group_depth;
        for _ in down.clone() {
            copy(image.get(from..from + len)?, gathered.get_mut(to..to + len)?)?;
            (from, to) = (from.wrapping_add(image_row), to + patch_row);
        }
        tap += joined;
    }
    Some(gathered)
}
