//! Convolution as im2col and GEMM, one *tile* of a few pixels at a time. A pixel's *patch* is the
//! input under its window.
//!
//! The biases must have `(origin - input_zero) * sum(weights)` added, where `origin` comes from the
//! back end's [`Tiling`].

#[cfg(debug_assertions)]
use super::operands::ConvExtents;
use super::operands::{Filters, Runs};
use super::spans::{self, Span, Steps};
use super::{Needs, Parameters, Tiling, WindowLayer, strips};
use crate::arch::bytes::copy_runs;
use crate::arch::conv::{ConvTile, PIXELS, Tile};
use crate::extent::Extent;
use crate::in_out::InOut;
use crate::isa::Isa;
use crate::window::Axis;

/// The gathered patches that the driver keeps in its own scratch.
const OWN_PATCHES: usize = PIXELS - Tiling::NATIVE.conv.has_spare_patch as usize;

/// [`ConvTile::multiply`], with `RELU` chosen.
type Multiply = unsafe fn(&mut Tile<'_>, pixels: usize, output: *mut i8);

/// Whether this is a 1x1 convolution with no stride, padding or groups, so that [`pointwise`]
/// applies.
pub fn is_pointwise(layer: &WindowLayer) -> bool {
    let point = |axis: &Axis| {
        (axis.taps, axis.padding, axis.input) == (1, 0, axis.output)
            && (axis.stride == 1 || axis.output == 1)
    };
    layer.groups == 1 && point(&layer.window.rows) && point(&layer.window.columns)
}

/// The memory that [`conv`] needs on `isa`, even for a pointwise layer. Returns `None` if it does
/// not apply.
#[inline]
pub fn needs(isa: Isa, layer: &WindowLayer) -> Option<Needs> {
    needs_of(isa, layer, false)
}

/// As [`needs`], for [`pointwise`].
#[inline]
pub fn pointwise_needs(isa: Isa, layer: &WindowLayer) -> Option<Needs> {
    needs_of(isa, layer, true)
}

#[inline(never)]
fn needs_of(isa: Isa, layer: &WindowLayer, is_pointwise: bool) -> Option<Needs> {
    let (tiling, depth) = (&Tiling::of(isa).conv, layer.depth());
    let filters = layer.output_channels.checked_div(layer.groups)? as usize;
    (tiling.min_depth..1 << 24).contains(&depth).then_some(())?;
    (filters < 1 << 16).then_some(())?;
    let pixels = tiling.strip_pixels.map_or(tiling.pixels, |pixels| pixels(depth));
    let pixels = pixels - usize::from(tiling.has_spare_patch);
    let reads_input = tiling.strip_pixels.is_none() || !tiling.copies_patches;
    let gathered = if is_pointwise && reads_input { 0 } else { pixels * depth.div_ceil(4) };
    let lead = match (layer.groups, tiling.copies_patches) {
        (1, true) => layer.lead(0),
        (1, false) => layer.lead(tiling.pixels),
        _ => layer.output_len(),
    };
    Some(Needs { scratch_words: gathered + (tiling.scratch_words)(depth, filters), lead })
}

/// A 1x1 convolution that visits every pixel. `RELU` is [`QuantParams::is_relu`].
///
/// [`QuantParams::is_relu`]: super::QuantParams::is_relu
#[inline]
pub fn pointwise<const RELU: bool>(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    io: InOut<'_, i8>,
    scratch: &mut [u32],
) -> Option<()> {
    if Tiling::NATIVE.conv.strip_pixels.is_some() {
        return strips::pointwise(layer, parameters, io, scratch);
    }
    run_pointwise(layer, parameters, io, scratch, if RELU { multiply_relu } else { multiply })
}

/// Any convolution. `RELU` is as for [`pointwise`].
#[inline]
pub fn conv<const RELU: bool>(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    io: InOut<'_, i8>,
    scratch: &mut [u32],
) -> Option<()> {
    if let Some(pixels) = Tiling::NATIVE.conv.strip_pixels {
        return strips::conv(layer, parameters, io, scratch, pixels(layer.depth()));
    }
    run_conv(layer, parameters, io, scratch, if RELU { multiply_relu } else { multiply })
}

// These two are not generic, so that they are compiled in this crate, with its optimisation level.
#[inline(never)]
unsafe fn multiply(tile: &mut Tile<'_>, pixels: usize, output: *mut i8) {
    debug_assert!((1..=tile.capacity()).contains(&pixels));
    // SAFETY: this function has the same contract.
    unsafe { tile.multiply::<false>(pixels, output) }
}

#[inline(never)]
unsafe fn multiply_relu(tile: &mut Tile<'_>, pixels: usize, output: *mut i8) {
    debug_assert!((1..=tile.capacity()).contains(&pixels));
    // SAFETY: this function has the same contract.
    unsafe { tile.multiply::<true>(pixels, output) }
}

#[inline(never)]
fn run_pointwise(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
    multiply: Multiply,
) -> Option<()> {
    let filters = Filters::new(layer, parameters, 0)?;
    let (depth, (input, output)) = (filters.depth(), io.pointers());
    let mut left = input.len().checked_div(depth)?;
    (left.checked_mul(filters.pixel_step())? == output.len()).then_some(())?;
    let mut tile = Tile::new(&filters, left, scratch)?;
    let (mut input, mut output) = (input.cast::<i8>(), output.cast::<i8>());
    while left > 0 {
        let pixels = left.min(tile.capacity());
        let patch = |pixel: usize| input.wrapping_add(pixel.min(pixels - 1) * depth);
        debug_assert!(Extent::of(io.pointers().0).contains(input, &[(pixels, depth), (depth, 1)]));
        debug_assert!(
            Extent::of(io.pointers().1)
                .contains(output, &[(pixels, filters.pixel_step()), (filters.scales().len(), 1)])
        );
        // SAFETY: the input and the output both have `left` more pixels.
        unsafe {
            tile.load(&core::array::from_fn(|at| Runs { start: patch(at), step: 0 }), 1, depth);
            multiply(&mut tile, pixels, output);
            (input, output) =
                (input.add(pixels * depth), output.add(pixels * filters.pixel_step()));
        }
        left -= pixels;
    }
    layer.quantization.clamp(io.output());
    Some(())
}

#[inline(never)]
fn run_conv(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
    multiply: Multiply,
) -> Option<()> {
    layer.check(&mut io)?;
    let shape = PatchShape::of(layer);
    #[cfg(debug_assertions)]
    let whole_scratch = Extent::of(scratch);
    let (gathered, scratch) =
        scratch.split_at_mut_checked(shape.words.checked_mul(OWN_PATCHES)?)?;
    let (input, output) = io.pointers();
    for group in 0..layer.groups as usize {
        let filters = Filters::new(layer, parameters, group)?;
        debug_assert!(shape.runs.0 * shape.runs.1 == filters.depth());
        debug_assert!(
            shape.runs.0 == 1 || shape.runs.1.is_multiple_of(Tiling::NATIVE.conv.run_multiple)
        );
        let mut im2col = Im2col {
            shape,
            tile: Tile::new(&filters, output.len() / filters.pixel_step().max(1), scratch)?,
            multiply,
            input: input.cast::<i8>().wrapping_add(group * shape.channels),
            output: output.cast::<i8>().wrapping_add(group * filters.scales().len()),
            output_step: filters.pixel_step(),
            gathered: gathered.as_mut_ptr(),
            patches: [Runs { start: core::ptr::null(), step: 0 }; PIXELS],
            waiting: 0,
            #[cfg(debug_assertions)]
            extents: ConvExtents {
                input: Extent::of(input),
                output: Extent::of(output),
                scratch: whole_scratch,
                filters: filters.scales().len(),
            },
        };
        // SAFETY: the layer is checked, so its spans lie in the input and cover the output.
        unsafe {
            spans::for_each(layer, &mut |span| im2col.take(span));
            im2col.flush();
        }
    }
    layer.quantization.clamp(io.output());
    Some(())
}

/// `words.fill(value)`, unrolled by hand, because a firmware that is linked for size unrolls nothing.
#[inline(always)]
fn fill(words: &mut [u32], value: u32) {
    let (fours, rest) = words.as_chunks_mut::<4>();
    fours.iter_mut().for_each(|four| *four = [value; 4]);
    rest.fill(value);
}

/// The layout of a layer's patches in its input, and the form in which the tile gets them.
#[derive(Clone, Copy)]
struct PatchShape {
    steps: Steps,
    rows: usize,
    columns: usize,
    /// The channels of one group.
    channels: usize,
    /// The size of a gathered patch, in words.
    words: usize,
    /// Whether the taps in a row of the window are contiguous in the input.
    contiguous_rows: bool,
    /// Whether the tile can read a patch with no padding straight from the input.
    in_place: bool,
    /// The number of runs in which the tile gets a patch, and the length of each.
    runs: (usize, usize),
    padding: i8,
}

impl PatchShape {
    fn of(layer: &WindowLayer) -> Self {
        let (rows, columns) = (layer.window.rows.taps.into(), layer.window.columns.taps.into());
        let channels = (layer.input_channels / layer.groups.max(1)) as usize;
        let (steps, row) = (Steps::of(layer), channels.wrapping_mul(columns));
        let contiguous_rows = columns == 1 || steps.across == channels;
        let one_run = rows == 1 || steps.down == row;
        let in_place =
            contiguous_rows && (one_run || row.is_multiple_of(Tiling::NATIVE.conv.run_multiple));
        Self {
            steps,
            rows,
            columns,
            channels,
            words: layer.depth().div_ceil(4),
            contiguous_rows,
            in_place,
            runs: if in_place && !one_run { (rows, row) } else { (1, layer.depth()) },
            padding: layer.quantization.input_zero,
        }
    }

    /// Copies rows of taps that are not contiguous in the input.
    ///
    /// # Safety
    /// The taps must be readable in the rows of `from`, and writable contiguously in the rows of
    /// `to`.
    #[inline(never)]
    unsafe fn gather_taps(&self, from: Runs, to: Runs, rows: usize, columns: usize) {
        for row in 0..rows {
            let from = Runs { start: from.run(row), step: self.steps.across };
            let to = Runs { start: to.run(row), step: self.channels };
            // SAFETY: this is one of the rows.
            unsafe { copy_runs(from, to, columns, self.channels) };
        }
    }
}

/// Queues the patches of one group, and multiplies them whenever they fill a tile.
struct Im2col<'a> {
    shape: PatchShape,
    tile: Tile<'a>,
    multiply: Multiply,
    input: *const i8,
    /// The output of the first queued pixel.
    output: *mut i8,
    output_step: usize,
    /// The buffer for gathered patches.
    gathered: *mut u32,
    patches: [Runs; PIXELS],
    waiting: usize,
    #[cfg(debug_assertions)]
    extents: ConvExtents,
}

impl Im2col<'_> {
    /// # Safety
    /// `span` must be the layer's next.
    #[inline(always)]
    unsafe fn take(&mut self, span: &Span) {
        let shape = &self.shape;
        let is_whole = span.rows.len() == shape.rows && span.columns.len() == shape.columns;
        let from = Runs { start: self.input.wrapping_add(span.input), step: shape.steps.down };
        #[cfg(debug_assertions)]
        debug_assert!(
            self.extents.input.contains(from.start, &span.input_loops(shape.steps, shape.channels))
        );
        // SAFETY: these are the span's patches.
        unsafe {
            match (is_whole, shape.in_place, shape.contiguous_rows) {
                (true, true, _) => self.take_in_place(from, span.pixels),
                (true, _, true) => self.take_whole(from, span.pixels),
                _ => self.take_any(from, span, is_whole),
            }
        }
    }

    /// Returns the buffer for the next patch. The queue is never full, so there is one.
    #[inline(always)]
    fn next_buffer(&mut self) -> *mut u32 {
        if OWN_PATCHES < PIXELS && self.waiting == OWN_PATCHES {
            self.tile.spare_patch(self.shape.words)
        } else {
            self.gathered.wrapping_add(self.waiting * self.shape.words)
        }
    }

    /// Gathers and queues the patches of any span.
    ///
    /// # Safety
    /// `span` must be the layer's next, and `from` its first patch.
    #[inline(always)]
    unsafe fn take_any(&mut self, mut from: Runs, span: &Span, is_whole: bool) {
        let (rows, columns) = (span.rows.len(), span.columns.len());
        let row = self.shape.columns * self.shape.channels;
        debug_assert!(span.rows.end <= self.shape.rows && span.columns.end <= self.shape.columns);
        let first_tap = span.rows.start * row + span.columns.start * self.shape.channels;
        for _ in 0..span.pixels {
            let (buffer, shape) = (self.next_buffer(), &self.shape);
            let patch = Runs { start: buffer.cast(), step: shape.runs.1 };
            let to = Runs { start: patch.start.wrapping_add(first_tap), step: row };
            #[cfg(debug_assertions)]
            debug_assert!(self.extents.scratch.contains(buffer, &[(shape.words, 1)]));
            // SAFETY: the span's taps are in the input, and the buffer holds a patch.
            unsafe {
                if !is_whole {
                    let padding = bytemuck::cast([shape.padding; 4]);
                    fill(core::slice::from_raw_parts_mut(buffer, shape.words), padding);
                }
                if shape.contiguous_rows {
                    copy_runs(from, to, rows, columns * shape.channels);
                } else {
                    shape.gather_taps(from, to, rows, columns);
                }
                from.start = from.start.wrapping_add(shape.steps.pixel);
                self.push(patch);
            }
        }
    }

    /// The same as [`take_any`](Self::take_any), for the usual patches: no padding, and contiguous
    /// rows. It is a function of its own so that the loop keeps its variables in registers.
    ///
    /// # Safety
    /// The patches must be the layer's next, and the first must be `from`.
    #[inline(never)]
    unsafe fn take_whole(&mut self, mut from: Runs, pixels: usize) {
        let (rows, row) = (self.shape.rows, self.shape.columns * self.shape.channels);
        for _ in 0..pixels {
            // A patch that is not in place is one run, so the tile ignores its step.
            let patch = Runs { start: self.next_buffer().cast(), step: row };
            #[cfg(debug_assertions)]
            debug_assert!(self.extents.scratch.contains(patch.start, &[(rows, row), (row, 1)]));
            // SAFETY: the taps are in the input, and the buffer holds a patch.
            unsafe {
                copy_runs(from, patch, rows, row);
                self.push(patch);
            }
            from.start = from.start.wrapping_add(self.shape.steps.pixel);
        }
    }

    /// Queues `pixels` patches that the tile reads straight from the input. It is a function of its
    /// own so that the loop keeps its variables in registers.
    ///
    /// # Safety
    /// The patches must be the layer's next, and the first must be `from`.
    #[inline(never)]
    unsafe fn take_in_place(&mut self, mut from: Runs, pixels: usize) {
        let step = self.shape.steps.pixel;
        for _ in 0..pixels {
            // SAFETY: this is the next patch.
            unsafe { self.push(from) };
            from.start = from.start.wrapping_add(step);
        }
    }

    /// Queues a patch, and multiplies the queue if that fills the tile.
    ///
    /// # Safety
    /// The patch must be the layer's next, and stay readable until it is multiplied.
    #[inline(always)]
    unsafe fn push(&mut self, patch: Runs) {
        // SAFETY: the queue is emptied whenever it is full, so it has a free place.
        unsafe {
            *self.patches.get_unchecked_mut(self.waiting) = patch;
            self.waiting += 1;
            if self.waiting == self.tile.capacity() {
                self.flush();
            }
        }
    }

    /// Multiplies the queued patches.
    ///
    /// # Safety
    /// The queued pixels must be writable at the output.
    #[inline(never)]
    unsafe fn flush(&mut self) {
        let pixels = core::mem::take(&mut self.waiting);
        if pixels > 0 {
            for unused in pixels..PIXELS {
                self.patches[unused] = self.patches[0];
            }
            #[cfg(debug_assertions)]
            debug_assert!(self.patches.iter().all(|patch| {
                let runs = [(self.shape.runs.0, patch.step), (self.shape.runs.1, 1)];
                self.extents.input.contains(patch.start, &runs)
                    || self.extents.scratch.contains(patch.start, &runs)
            }));
            #[cfg(debug_assertions)]
            debug_assert!(self.extents.has_outputs(self.output, pixels, self.output_step));
            // SAFETY: each patch is complete, in the input or in a buffer, and has the shape's
            // runs.
            unsafe {
                self.tile.load(&self.patches, self.shape.runs.0, self.shape.runs.1);
                (self.multiply)(&mut self.tile, pixels, self.output);
            }
            self.output = self.output.wrapping_add(pixels * self.output_step);
        }
    }
}
