//! The geometry of a window that slides over an image.

use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// How a window moves along one axis.
///
/// The planner checks that every position, including the padding, fits in `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// Length of the input.
    pub input: u32,
    /// Length of the output.
    pub output: u32,
    /// Number of taps.
    pub taps: u16,
    /// Distance between windows.
    pub stride: u16,
    /// Distance between taps.
    pub dilation: u16,
    /// Positions of padding before the input.
    pub padding: u16,
}

impl Axis {
    /// The input position under `tap` of the window for `output`. In the padding it is negative, or
    /// past the input's end.
    #[inline]
    pub fn position(&self, output: usize, tap: usize) -> isize {
        (output * self.stride as usize + tap * self.dilation as usize) as isize
            - self.padding as isize
    }

    /// The taps of the window for `output` that are inside the input.
    #[inline(always)]
    pub fn taps_inside(&self, output: usize) -> Range<usize> {
        let origin = self.position(output, 0);
        let taps_before = |position: isize| {
            let distance = (position - origin).max(0) as usize;
            // Cheaper than `div_ceil`. The sum cannot overflow, because the distance fits an `isize`.
            let round_up = usize::from(self.dilation.saturating_sub(1));
            ((distance + round_up) / (round_up + 1)).min(self.taps as usize)
        };
        taps_before(0)..taps_before(self.input as isize)
    }
}

/// A window over a batch of images in NHWC order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// Number of images.
    pub batches: u32,
    /// The vertical axis.
    pub rows: Axis,
    /// The horizontal axis.
    pub columns: Axis,
}

impl Window {
    /// A 1x1 window over one row of `pixels` pixels.
    pub fn points(pixels: u32) -> Self {
        let line =
            |len| Axis { input: len, output: len, taps: 1, stride: 1, dilation: 1, padding: 0 };
        Self { batches: 1, rows: line(1), columns: line(pixels) }
    }
}
