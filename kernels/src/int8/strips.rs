//! Convolution for vector cores, one *strip* of many pixels at a time.
//!
//! A vector core multiplies so fast that any work for each single pixel would dominate. So im2col
//! copies one row of the window for a whole span of pixels at once, and the back end multiplies the
//! strip in one call. A pointwise layer's input is already a strip, unless the back end needs it
//! transposed.

#[cfg(debug_assertions)]
use super::operands::ConvExtents;
use super::operands::{Filters, Runs};
use super::spans::{self, Span, Steps};
use super::{Parameters, WindowLayer};
use crate::arch::strip::{self, Gemm, SPREAD, StripGemm};
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::in_out::InOut;

/// See [`super::conv::pointwise`].
#[inline(never)]
pub(super) fn pointwise(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
) -> Option<()> {
    let filters = Filters::new(layer, parameters, 0)?;
    let (input, output) = io.pointers();
    let pixels = input.len().checked_div(filters.depth())?;
    (pixels > 0 && pixels.checked_mul(filters.pixel_step())? == output.len()).then_some(())?;
    let (depth, input, output) = (filters.depth(), input.cast::<i8>(), output.cast::<i8>());
    if SPREAD == 1 {
        // SAFETY: the input and the output both have `pixels` pixels.
        unsafe { Gemm::new(&filters, scratch)?.multiply(input, pixels, output) };
    } else {
        let (patches, scratch) = scratch.split_at_mut_checked(words(depth, SPREAD)?)?;
        debug_assert!(size_of_val(patches) >= depth * SPREAD);
        let to = Runs { start: patches.as_mut_ptr().cast(), step: 1 };
        let mut gemm = Gemm::new(&filters, scratch)?;
        for first in (0..pixels).step_by(SPREAD) {
            let count = (pixels - first).min(SPREAD);
            // SAFETY: these are some of the pixels, and the strip has room for them.
            unsafe {
                strip::gather(
                    Runs { start: input.add(first * depth), step: depth },
                    to,
                    count,
                    depth,
                );
                gemm.multiply(to.start, count, output.add(first * filters.pixel_step()));
            }
        }
    }
    layer.quantization.clamp(io.output());
    Some(())
}

/// See [`super::conv::conv`]. A strip holds up to `capacity` pixels.
#[inline(never)]
pub(super) fn conv(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
    capacity: usize,
) -> Option<()> {
    layer.check(&mut io)?;
    debug_assert!(capacity > 0 && (SPREAD == 1 || capacity == SPREAD));
    let (depth, channels) =
        (layer.depth(), layer.input_channels.checked_div(layer.groups)? as usize);
    let (patches, scratch) = scratch.split_at_mut_checked(words(depth, capacity)?)?;
    let (input, output) = io.pointers();
    for group in 0..layer.groups as usize {
        let filters = Filters::new(layer, parameters, group)?;
        let mut strip = Strip {
            #[cfg(debug_assertions)]
            extents: ConvExtents {
                input: Extent::of(input),
                output: Extent::of(output),
                scratch: Extent::of(patches),
                filters: filters.scales().len(),
            },
            gemm: Gemm::new(&filters, scratch)?,
            steps: Steps::of(layer),
            channels,
            row: channels * usize::from(layer.window.columns.taps),
            depth,
            padding: layer.quantization.input_zero,
            input: input.cast::<i8>().wrapping_add(group * channels),
            output: output.cast::<i8>().wrapping_add(group * filters.scales().len()),
            output_step: filters.pixel_step(),
            patches: patches.as_mut_ptr().cast(),
            capacity,
            waiting: 0,
        };
        // SAFETY: the layer is checked, so its spans lie in the input and cover the output.
        unsafe {
            spans::for_each(layer, &mut |span| strip.take(span));
            strip.flush();
        }
    }
    layer.quantization.clamp(io.output());
    Some(())
}

/// The size of a strip, in words.
fn words(depth: usize, capacity: usize) -> Option<usize> {
    depth.div_ceil(4).checked_mul(capacity)
}

/// Gathers the patches of one group, and multiplies them whenever the strip is full.
struct Strip<'a> {
    gemm: Gemm<'a>,
    steps: Steps,
    /// The lengths of a tap, of a row of taps and of a patch.
    channels: usize,
    row: usize,
    depth: usize,
    padding: i8,
    input: *const i8,
    /// The output of the first gathered pixel.
    output: *mut i8,
    output_step: usize,
    patches: *mut i8,
    capacity: usize,
    waiting: usize,
    #[cfg(debug_assertions)]
    extents: ConvExtents,
}

impl Strip<'_> {
    /// # Safety
    /// `span` must be the layer's next.
    #[inline(always)]
    unsafe fn take(&mut self, span: &Span) {
        let (mut from, mut left) = (self.input.wrapping_add(span.input), span.pixels);
        #[cfg(debug_assertions)]
        debug_assert!(
            self.extents.input.contains(from, &span.input_loops(self.steps, self.channels))
        );
        while left > 0 {
            let pixels = left.min(self.capacity - self.waiting);
            // SAFETY: these are pixels of the span, and there is room for them.
            unsafe {
                self.gather(span, from, pixels);
                self.waiting += pixels;
                if self.waiting == self.capacity {
                    self.flush();
                }
            }
            (from, left) =
                (from.wrapping_add(pixels.wrapping_mul(self.steps.pixel)), left - pixels);
        }
    }

    /// # Safety
    /// `pixels` pixels of `span` must start at `from`, and there must be room for their patches.
    #[inline(always)]
    unsafe fn gather(&self, span: &Span, from: *const i8, pixels: usize) {
        let (rows, columns) = (span.rows.len(), span.columns.len());
        let patch_step = if SPREAD == 1 { self.depth } else { 1 };
        let to = self.patches.wrapping_add(self.waiting * patch_step);
        let inside = columns * self.channels;
        // A transposed strip is faster to fill with padding all at once, whether it needs padding
        // or not.
        let (pads, count) = if SPREAD == 1 {
            (rows * inside != self.depth, pixels)
        } else {
            (self.waiting == 0, SPREAD)
        };
        if pads {
            #[cfg(debug_assertions)]
            debug_assert!(self.extents.scratch.contains(to, &[(count * self.depth, 1)]));
            // SAFETY: these bytes are the strip's free patches.
            unsafe { strip::fill(to, self.padding, count * self.depth) };
        }
        if rows * inside == 0 {
            return;
        }
        let first = span.rows.start * self.row + span.columns.start * self.channels;
        let to = to.wrapping_add(first * SPREAD);
        #[cfg(debug_assertions)]
        debug_assert!(
            self.extents
                .scratch
                .contains(to, &[(pixels, patch_step), (rows, self.row * SPREAD), (inside, SPREAD)])
        );
        let is_contiguous = self.steps.across == self.channels;
        let (pieces, len) = if is_contiguous { (1, inside) } else { (columns, self.channels) };
        // Each tuple is a count, a stride in the input and a stride in the strip. The back end
        // loops over the one with the larger count.
        let (down, along) =
            ((rows, self.steps.down, self.row * SPREAD), (pixels, self.steps.pixel, patch_step));
        let (inner, outer) = if pixels < rows { (down, along) } else { (along, down) };
        for piece in 0..pieces {
            let mut from =
                Runs { start: from.wrapping_add(piece * self.steps.across), step: inner.1 };
            let mut to =
                Runs { start: to.wrapping_add(piece * self.channels * SPREAD), step: inner.2 };
            for _ in 0..outer.0 {
                // SAFETY: these are taps of the span, and their places in the patches.
                unsafe { strip::gather(from, to, inner.0, len) };
                from.start = from.start.wrapping_add(outer.1);
                to.start = to.start.wrapping_add(outer.2);
            }
        }
    }

    /// Multiplies the gathered patches.
    ///
    /// # Safety
    /// The gathered pixels must be writable at the output.
    #[inline(always)]
    unsafe fn flush(&mut self) {
        let pixels = core::mem::take(&mut self.waiting);
        if pixels > 0 {
            debug_assert!(pixels <= self.capacity);
            #[cfg(debug_assertions)]
            debug_assert!(self.extents.has_outputs(self.output, pixels, self.output_step));
            // SAFETY: `pixels` patches have been gathered.
            unsafe { self.gemm.multiply(self.patches, pixels, self.output) };
            self.output = self.output.wrapping_add(pixels * self.output_step);
        }
    }
}
