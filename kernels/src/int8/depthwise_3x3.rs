//! Depthwise 3x3 convolution with any depth multiplier, for cores without vectors.
//!
//! It copies four channels of a *band* of rows to a staging buffer (the *stage*), with their
//! padding. In the stage every stride is a constant and there are no edges. So the back end can
//! keep a channel's weights in registers while the window slides along each line. The outputs are
//! then copied back.
//!
//! A *line* is a row of the image, or a column if the image is tall and narrow.

use super::operands::{DepthwiseFilters, Runs};
use super::{Needs, Parameters, Scales, Tiling, WindowLayer};
use crate::arch::bytes::copy_runs;
use crate::arch::depthwise_3x3::{copy_quads, filter};
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::in_out::InOut;
use crate::isa::Isa;
use crate::window::Axis;

/// The number of lines in the stage.
const LINES: usize = 10;
/// The size of a column of the stage, in bytes: one word for each line.
pub(crate) const PITCH: usize = 4 * LINES;

/// The outputs that one pass over the stage computes.
pub(crate) struct Band {
    /// The number of output lines, and the stride between them in lines of the stage.
    pub lines: usize,
    pub line_stride: usize,
    /// The number of outputs in a line, and the stride between them in columns: 1 or 2.
    pub len: usize,
    pub stride: usize,
    /// The distance in bytes from a weight to the weight for the next line, and for the next
    /// column.
    pub across: usize,
    pub along: usize,
}

/// The memory that [`depthwise_3x3`] needs on `isa`, or `None` if it does not apply.
pub fn needs(isa: Isa, layer: &WindowLayer) -> Option<Needs> {
    (Tiling::of(isa).has_depthwise_3x3 && applies(layer)).then_some(())?;
    let (rows, columns) = (&layer.window.rows, &layer.window.columns);
    let lead = if !can_run_in_place(layer) {
        layer.output_len()
    } else if is_transposed(layer) || rows.output as usize <= band_lines(rows) {
        0
    } else {
        // A band must not overwrite the rows that the next one starts with.
        (columns.input as usize * layer.input_channels as usize).saturating_mul(rows.padding.into())
    };
    let along = if is_transposed(layer) { rows } else { columns };
    Some(Needs { scratch_words: LINES.checked_mul(covered(along, along.output as usize))?, lead })
}

#[inline(never)]
fn applies(layer: &WindowLayer) -> bool {
    let fits = |axis: &Axis| (axis.taps, axis.dilation) == (3, 1) && matches!(axis.stride, 1 | 2);
    // Every window must overlap the input. Then outputs overwrite only the padding that
    // `restore_padding` rewrites.
    let overlaps_input = |axis: &Axis| {
        let last = u64::from(axis.output.saturating_sub(1)) * u64::from(axis.stride);
        axis.padding < 3 && last < u64::from(axis.input) + u64::from(axis.padding)
    };
    let axes = [&layer.window.rows, &layer.window.columns];
    axes.into_iter().all(|axis| fits(axis) && overlaps_input(axis))
        && layer.groups == layer.input_channels
}

/// Whether each output can overwrite an input of its own channel.
fn can_run_in_place(layer: &WindowLayer) -> bool {
    let (rows, columns) = (&layer.window.rows, &layer.window.columns);
    layer.input_channels == layer.output_channels
        && rows.output <= rows.input
        && columns.output <= columns.input
}

/// Whether lines are the image's columns. They are if the image is tall, and narrow enough for one
/// band.
fn is_transposed(layer: &WindowLayer) -> bool {
    let (rows, columns) = (&layer.window.rows, &layer.window.columns);
    rows.output > columns.output && columns.output as usize <= band_lines(columns)
}

fn band_lines(axis: &Axis) -> usize {
    if axis.stride == 1 { LINES - 2 } else { (LINES - 1) / 2 }
}

/// The number of input positions that `outputs` adjacent windows cover.
fn covered(axis: &Axis, outputs: usize) -> usize {
    outputs.saturating_sub(1) * usize::from(axis.stride) + 3
}

/// One axis of the stage: along the lines, or across them.
struct Direction<'a> {
    axis: &'a Axis,
    /// The strides along this axis, in bytes.
    input_step: usize,
    output_step: usize,
    weight_step: usize,
}

/// The positions of the stage, along one axis, that are copied from the input.
struct Inside {
    /// The number of padding positions before them.
    padding: usize,
    len: usize,
    /// The offset of the first position in the input.
    offset: usize,
}

impl Direction<'_> {
    /// Returns the positions for the windows of `count` outputs, starting at `first`.
    #[inline(never)]
    fn inside(&self, first: usize, count: usize) -> Inside {
        let start = self.axis.position(first, 0);
        let end = (start + covered(self.axis, count) as isize).min(self.axis.input as isize);
        let inside = start.max(0);
        Inside {
            padding: (inside - start) as usize,
            len: (end - inside).max(0) as usize,
            offset: (inside as usize).wrapping_mul(self.input_step),
        }
    }
}

/// Runs the layer.
#[inline(never)]
pub fn depthwise_3x3(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
) -> Option<()> {
    layer.check(&mut io)?;
    applies(layer).then_some(())?;
    let (inputs, channels) = (layer.input_channels as usize, layer.output_channels as usize);
    let filters = DepthwiseFilters {
        weights: parameters.weights.get(..channels.checked_mul(9)?)?,
        scales: Scales::new(parameters, 0, channels, layer.quantization.output_zero)?,
        input_zero: layer.quantization.input_zero,
    };
    let (rows, columns) = (&layer.window.rows, &layer.window.columns);
    let right = Direction {
        axis: columns,
        input_step: inputs,
        output_step: channels,
        weight_step: channels,
    };
    let down = Direction {
        axis: rows,
        input_step: inputs * columns.input as usize,
        output_step: channels * columns.output as usize,
        weight_step: 3 * channels,
    };
    let (along, across) = if is_transposed(layer) { (&down, &right) } else { (&right, &down) };
    let len = along.axis.output as usize;
    let stage = scratch.get_mut(..LINES.checked_mul(covered(along.axis, len))?)?;

    // Four channels are written at a time, while the others are still unread. So an output that
    // overlaps the input is first written where its channels line up with the input's. It is moved
    // into place at the end.
    let (input, output) = io.pointers();
    let gap = input.addr().wrapping_sub(output.addr());
    let skew =
        if gap < output.len() && can_run_in_place(layer) { gap.checked_rem(channels)? } else { 0 };
    #[cfg(debug_assertions)]
    let [source, staging, destination] = {
        let end = output.cast::<i8>().wrapping_add(output.len());
        debug_assert!(Extent::of(input).contains(end, &[(skew, 1)]));
        let skewed =
            Extent::of_access(output.cast::<i8>().wrapping_add(skew), &[(output.len(), 1)]);
        [Extent::of(input), Extent::of(stage), skewed]
    };
    let (input, target) = (input.cast::<i8>(), output.cast::<i8>().wrapping_add(skew));

    let staged = along.inside(0, len);
    for image in 0..layer.window.batches as usize {
        let input = input.wrapping_add(image * rows.input as usize * down.input_step);
        let target = target.wrapping_add(image * rows.output as usize * down.output_step);
        let mut line = 0;
        while line < across.axis.output as usize {
            let band = Band {
                lines: band_lines(across.axis).min(across.axis.output as usize - line),
                line_stride: across.axis.stride.into(),
                len,
                stride: along.axis.stride.into(),
                across: across.weight_step,
                along: along.weight_step,
            };
            let lines = across.inside(line, band.lines);
            let base = stage.as_mut_ptr().cast::<i8>();
            let stage_in = Transfer {
                from: Runs {
                    start: input.wrapping_add(lines.offset).wrapping_add(staged.offset),
                    step: along.input_step,
                },
                to: Runs {
                    start: base.wrapping_add(4 * lines.padding + PITCH * staged.padding),
                    step: PITCH,
                },
                line_steps: [across.input_step, 4],
                lines: lines.len,
                len: staged.len,
            };
            let stage_out = Transfer {
                from: Runs { start: base.wrapping_add(2 * PITCH), step: PITCH * band.stride },
                to: Runs {
                    start: target.wrapping_add(line * across.output_step),
                    step: along.output_step,
                },
                line_steps: [4 * band.line_stride, across.output_step],
                lines: band.lines,
                len,
            };
            #[cfg(debug_assertions)]
            {
                debug_assert!(stage_in.is_inside([(source, inputs), (staging, 4)]));
                debug_assert!(stage_out.is_inside([(staging, 4), (destination, channels)]));
                let (down, right) =
                    ((band.lines, 4 * band.line_stride), (len, PITCH * band.stride));
                debug_assert!(staging.contains(base, &[down, right, (3, PITCH), (3 * 4, 1)]));
            }
            let stage = core::ptr::slice_from_raw_parts_mut(base.cast(), stage.len());
            // SAFETY: the layer is checked, and the stage holds the band's windows. The skew is
            // less than the gap, so the skewed output ends inside the input that it overlaps.
            unsafe {
                run_band(&filters, channels / inputs.max(1), &band, stage, &stage_in, &stage_out)
            };
            line += band.lines;
        }
    }
    if skew > 0 {
        // SAFETY: the output has just been written there.
        unsafe { move_down(target, output.cast(), output.len()) };
    }
    layer.quantization.clamp(io.output());
    Some(())
}

/// Computes all channels of one band.
///
/// # Safety
/// The transfers must be valid for every channel, and the band's windows must lie inside the stage.
#[inline(never)]
unsafe fn run_band(
    filters: &DepthwiseFilters<'_>,
    multiplier: usize,
    band: &Band,
    stage: *mut [u32],
    stage_in: &Transfer,
    stage_out: &Transfer,
) {
    let channels = filters.scales.len();
    let padding = bytemuck::cast([filters.input_zero; 4]);
    // SAFETY: the caller meets this function's contract, which covers these accesses.
    unsafe {
        (*stage).fill(padding);
        for first in (0..channels).step_by(4) {
            let lanes = (channels - first).min(4);
            if multiplier == 1 {
                stage_in.run(first, 0, lanes);
            } else {
                (0..lanes)
                    .for_each(|lane| stage_in.run((first + lane) / multiplier.max(1), lane, 1));
            }
            filter(filters, first, lanes, band, stage.cast());
            stage_out.run(0, first, lanes);
            // Outputs may have landed on the padding of the first lines and the last columns.
            restore_padding(&mut *stage, stage_in, padding);
        }
    }
}

/// Fills the lines before those that `stage_in` writes, and the columns after them.
#[inline(always)]
fn restore_padding(stage: &mut [u32], stage_in: &Transfer, padding: u32) {
    let first = stage_in.to.start.addr().wrapping_sub(stage.as_ptr().addr()) / 4;
    let (line, end) = (first % LINES, first / LINES + stage_in.len);
    let columns = stage.as_chunks_mut::<LINES>().0;
    for line in 0..line {
        columns.iter_mut().for_each(|column| column[line] = padding);
    }
    columns.iter_mut().skip(end).for_each(|column| *column = [padding; LINES]);
}

/// A copy of some channels of a band, into the stage or out of it.
struct Transfer {
    /// The pixels of the first line.
    from: Runs,
    to: Runs,
    line_steps: [usize; 2],
    lines: usize,
    len: usize,
}

impl Transfer {
    /// Whether the source and the target each lie inside an operand, with that many bytes in a
    /// pixel.
    #[cfg(debug_assertions)]
    fn is_inside(&self, [from, to]: [(Extent, usize); 2]) -> bool {
        let is_inside = |runs: Runs, line_step, (operand, bytes): (Extent, usize)| {
            operand
                .contains(runs.start, &[(self.lines, line_step), (self.len, runs.step), (bytes, 1)])
        };
        is_inside(self.from, self.line_steps[0], from) && is_inside(self.to, self.line_steps[1], to)
    }

    /// Copies `bytes` bytes of each pixel. `from` and `to` are offsets within a pixel.
    ///
    /// # Safety
    /// Those bytes must be readable and writable.
    #[inline(never)]
    unsafe fn run(&self, from: usize, to: usize, bytes: usize) {
        let mut from = Runs { start: self.from.start.wrapping_add(from), ..self.from };
        let mut to = Runs { start: self.to.start.wrapping_add(to), ..self.to };
        for _ in 0..self.lines {
            // SAFETY: the caller meets this function's contract, which covers these accesses.
            unsafe {
                if bytes == 4 {
                    copy_quads(from, to, self.len);
                } else {
                    copy_runs(from, to, self.len, bytes);
                }
            }
            from.start = from.start.wrapping_add(self.line_steps[0]);
            to.start = to.start.wrapping_add(self.line_steps[1]);
        }
    }
}

/// Moves `len` bytes to a lower address. Calling `memmove` would link a kilobyte of code.
///
/// # Safety
/// The bytes must be readable at `from`, and writable at `to`, which must not be above it.
#[inline(always)]
unsafe fn move_down(from: *const i8, to: *mut i8, len: usize) {
    debug_assert!(to.addr() <= from.addr());
    let whole = len / 16 * 16;
    // SAFETY: every index is below `len`. The barrier and the volatile read stop the compiler from
    // turning the loops into `memmove`.
    unsafe {
        for at in (0..whole).step_by(16) {
            let words =
                [0, 4, 8, 12].map(|word| from.add(at + word).cast::<u32>().read_unaligned());
            to.add(at).cast::<[u32; 4]>().write_unaligned(words);
            core::hint::black_box(());
        }
        (whole..len).for_each(|at| *to.add(at) = from.add(at).read_volatile());
    }
}
