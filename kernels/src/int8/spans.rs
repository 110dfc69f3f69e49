//! Slides a window over an image in *spans*: runs of output pixels that have the same taps inside
//! the input.

use super::WindowLayer;
#[cfg(debug_assertions)]
use crate::extent::Loop;
use crate::window::Axis;
use core::ops::Range;

/// Adjacent pixels of one row of the output.
pub(super) struct Span {
    /// The rows of the window that are inside the input.
    pub rows: Range<usize>,
    /// The columns of the window that are inside the input.
    pub columns: Range<usize>,
    /// The input offset of the first pixel's first tap inside the input, if it has such a tap.
    pub input: usize,
    /// The output offset of the first pixel.
    pub output: usize,
    /// The number of pixels, at least one.
    pub pixels: usize,
}

#[cfg(debug_assertions)]
impl Span {
    /// The loops that read `channels` values at each tap of each pixel.
    pub fn input_loops(&self, steps: Steps, channels: usize) -> [Loop; 4] {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        [(self.pixels, steps.pixel), (rows, steps.down), (columns, steps.across), (channels, 1)]
    }
}

/// The strides of a layer's input, in elements. A stride may wrap if it is too long ever to be
/// used.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    /// The stride from a tap to the tap below.
    pub down: usize,
    /// The stride from a tap to the tap on its right.
    pub across: usize,
    /// The stride from a window to the window on its right.
    pub pixel: usize,
}

impl Steps {
    #[inline]
    pub fn of(layer: &WindowLayer) -> Self {
        let (window, channels) = (&layer.window, layer.input_channels as usize);
        let row = channels.wrapping_mul(window.columns.input as usize);
        Self {
            down: row.wrapping_mul(window.rows.dilation.into()),
            across: channels.wrapping_mul(window.columns.dilation.into()),
            pixel: channels.wrapping_mul(window.columns.stride.into()),
        }
    }
}

/// Calls `visit` with every span of a layer that has passed [`WindowLayer::check`], in order.
#[inline(never)]
pub(super) fn for_each(layer: &WindowLayer, visit: &mut dyn FnMut(&Span)) {
    let (rows, columns) = (&layer.window.rows, &layer.window.columns);
    let (whole_rows, whole_columns) = (whole(rows), whole(columns));
    let mut output = 0;
    for image in 0..layer.window.batches as usize {
        for y in 0..rows.output as usize {
            let taps_down = inside(rows, &whole_rows, y);
            let row = (image * rows.input as usize)
                .wrapping_add_signed(rows.position(y, taps_down.start))
                .wrapping_mul(columns.input as usize);
            let mut x = 0;
            while x < columns.output as usize {
                let taps_across = inside(columns, &whole_columns, x);
                let first = row.wrapping_add_signed(columns.position(x, taps_across.start));
                let pixels = if whole_columns.contains(&x) { whole_columns.end - x } else { 1 };
                let input = first.wrapping_mul(layer.input_channels as usize);
                visit(&Span {
                    rows: taps_down.clone(),
                    columns: taps_across,
                    input,
                    output,
                    pixels,
                });
                x += pixels;
                output += pixels * layer.output_channels as usize;
            }
        }
    }
}

/// The outputs whose taps are all inside the input.
#[inline(never)]
fn whole(axis: &Axis) -> Range<usize> {
    let (stride, padding) = (usize::from(axis.stride.max(1)), usize::from(axis.padding));
    let last_tap = usize::from(axis.taps.saturating_sub(1)) * usize::from(axis.dilation);
    let starts = (axis.input as usize + padding).saturating_sub(last_tap);
    padding.div_ceil(stride)..starts.div_ceil(stride).min(axis.output as usize)
}

#[inline(always)]
fn inside(axis: &Axis, whole: &Range<usize>, output: usize) -> Range<usize> {
    #[inline(never)]
    fn clipped(axis: &Axis, output: usize) -> Range<usize> {
        axis.taps_inside(output)
    }
    if whole.contains(&output) { 0..axis.taps.into() } else { clipped(axis, output) }
}
