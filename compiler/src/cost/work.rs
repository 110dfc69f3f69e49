//! The sizes of a library kernel's step that its time depends on.

use std::collections::HashSet;

use bytemuck::Pod;
use goldcrest_kernels::elementwise;
use goldcrest_kernels::fixed::FloatClamp;
use goldcrest_kernels::int8::WindowLayer;
use goldcrest_kernels::movement::indexed::Gather;
use goldcrest_kernels::movement::strided::{Axis, Line};
use goldcrest_kernels::nn::pool::Pool;
use goldcrest_kernels::nn::resize::Resize;
use goldcrest_kernels::nn::{Convolution, Convolution3d, Dense, Rescaling, Rounding};
use goldcrest_kernels::recurrent::lstm::LstmDims;
use goldcrest_kernels::recurrent::svdf::SvdfDims;
use goldcrest_kernels::recurrent::{Sequence, gru};
use goldcrest_kernels::window;
use goldcrest_plan::ops::compiled::ALL_AND_CELL;
use goldcrest_plan::ops::compiled::STRIDED_COPY;
use goldcrest_plan::plan::parts::{Family, SHAPE_INPUT};

use crate::program::{Call, Operand, Operation, Step};

/// The number of [`Work::terms`].
pub const TERMS: usize = 9;
/// The fast float, 16x8 and recurrent kernels take rows of weights, and columns, in groups of this.
const GROUP: u32 = 4;
/// The fast 16x8 kernel prepares each window again for each block of this many filters.
const WIDE_FILTERS: u32 = 64;
/// Parts of the names of the kernels that reduce along axes.
const REDUCTIONS: [&str; 6] = ["mean_", "sum_", "product_", "largest_", "smallest_", "position_"];

/// How much a step has to do. Each kernel has its own coefficients, so the units need only be the
/// same for all of that kernel's steps. Most counts are therefore scaled by the size of an element.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    outputs: u64,
    /// What it reads or gathers.
    inputs: u64,
    /// Rows, pixels or time steps.
    rows: u64,
    /// Filters that it prepares once.
    filters: u64,
    /// Multiply-accumulates, or other turns of its innermost loop.
    macs: u64,
    /// What it does besides, where the unrolled loop does not fit.
    tail_macs: u64,
    /// Those of them that are float and have no zero operand. With no FPU, a zero is much quicker.
    float_macs: u64,
    /// Outputs that take a slower path than the others.
    slow_outputs: u64,
    /// The most of the work that one call of `step()` does.
    pub(super) longest_share: f64,
}

fn first<T: Pod>(bytes: &[u8]) -> Option<T> {
    bytemuck::try_pod_read_unaligned(bytes.get(..size_of::<T>())?).ok()
}

fn product<const N: usize>(factors: [u32; N]) -> u64 {
    factors.into_iter().fold(1, |product, factor| u64::saturating_mul(product, factor.into()))
}

/// The share of an axis's taps that are not on the padding.
fn share_inside(axis: &window::Axis) -> f64 {
    // A sample of the outputs will do for a long axis.
    let outputs = (0..axis.output as usize).step_by(1 + axis.output as usize / 256);
    let all = outputs.len() * usize::from(axis.taps);
    outputs.map(|output| axis.taps_inside(output).len()).sum::<usize>() as f64 / all.max(1) as f64
}

fn scaled(count: u64, share: f64) -> u64 {
    (count as f64 * share) as u64
}

impl Work {
    /// For a step that calls a library kernel, or copies. No input is taken to be zero.
    pub fn of(step: &Step) -> Self {
        let sizes = Sizes::new(step);
        let (work, time_steps) = match sizes.recurrent() {
            Some(work) => (work, work.rows),
            None => (sizes.other().unwrap_or(sizes.lengths()), 1),
        };
        let longest_share = match (&step.operation, step.split()) {
            (Operation::Split { max_macs, .. }, Some(split)) => {
                f64::from(split.part_units(*max_macs)) / f64::from(split.units)
            }
            _ => 1.0 / time_steps.max(1) as f64,
        };
        let float_macs = if sizes.has(&["_f32"]) { work.float_macs } else { 0 };
        Self { longest_share, float_macs, ..work }
    }

    /// For steps in the order that they run. Half of the outputs of a ReLU are taken to be zero.
    pub fn of_each<'s>(steps: impl Iterator<Item = &'s Step>) -> impl Iterator<Item = Self> {
        let mut rectified = HashSet::new();
        steps.map(move |step| {
            let [input, output] =
                [&step.inputs, &step.outputs].map(|all| all.first().and_then(Operand::buffer));
            let (sizes, work) = (Sizes::new(step), Self::of(step));
            let has_zeros = input.is_some_and(|buffer| rectified.contains(&buffer));
            if sizes.is_float_relu() || has_zeros && sizes.has(&["max_pool", "copy"]) {
                rectified.extend(output);
            }
            Self { float_macs: work.float_macs >> u32::from(has_zeros), ..work }
        })
    }

    /// A constant one, and then its counts. [`TERM_NAMES`](Self::TERM_NAMES) has their order.
    pub fn terms(&self) -> [u64; TERMS] {
        let Self { outputs, inputs, rows, filters, macs, .. } = *self;
        [
            1,
            outputs,
            inputs,
            rows,
            filters,
            macs,
            self.tail_macs,
            self.float_macs,
            self.slow_outputs,
        ]
    }

    /// What the [`terms`](Self::terms) count.
    pub const TERM_NAMES: [&str; TERMS] =
        ["step", "output", "input", "row", "filter", "MAC", "tail MAC", "float MAC", "slow output"];

    fn new([outputs, inputs, macs, rows]: [u64; 4]) -> Self {
        Self { outputs, inputs, macs, rows, ..Self::default() }
    }

    /// Adds the products of `vectors` vectors with a matrix, as a fast kernel groups them. A float
    /// kernel takes the last columns one by one, and an integer kernel pads them to a group.
    fn add_products(&mut self, vectors: u64, [rows, columns]: [u32; 2], is_float: bool) {
        let dots = vectors.saturating_mul(rows.next_multiple_of(GROUP).into());
        let tail = if is_float { columns } else { columns.wrapping_neg() } % GROUP;
        self.macs = self.macs.saturating_add(dots.saturating_mul(columns.into()));
        self.tail_macs = self.tail_macs.saturating_add(dots.saturating_mul(tail.into()));
    }
}

struct Sizes<'s> {
    step: &'s Step,
    name: &'static str,
    params: &'s [u8],
}

impl<'s> Sizes<'s> {
    fn new(step: &'s Step) -> Self {
        // Only for a built-in kernel does the name tell how to read the parameters.
        let is_built_in =
            |call: &&Call| call.kernel.find(ALL_AND_CELL).is_some_and(|k| k.name == call.name);
        match step.operation.call().filter(is_built_in) {
            Some(call) => Self { step, name: call.name, params: &call.params },
            None => Self { step, name: "", params: &[] },
        }
    }

    fn output(&self) -> u64 {
        self.step.outputs.first().map_or(0, |output| output.len.into())
    }

    fn input(&self) -> u64 {
        self.step.inputs.first().map_or(0, |input| input.len.into())
    }

    fn has(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.name.contains(word))
    }

    fn table<T: Pod>(&self, input: usize) -> Option<Vec<T>> {
        let bytes = self.step.inputs.get(input).and_then(Operand::bytes)?;
        bytes.len().is_multiple_of(size_of::<T>()).then(|| bytemuck::pod_collect_to_vec(bytes))
    }

    fn shape<T: Pod>(&self) -> Option<T> {
        first(self.step.inputs.get(SHAPE_INPUT)?.bytes()?)
    }

    fn is_float_relu(&self) -> bool {
        self.has(&["conv_", "depthwise_", "fully_connected_", "activate_", "clamp_"])
            && self.has(&["_f32", "_hybrid"])
            && first(self.params).is_some_and(|clamp: FloatClamp| clamp.min == 0.0)
    }

    /// `None` unless the kernel can pause between time steps.
    fn recurrent(&self) -> Option<Work> {
        let (sequence, gates, cells): (Sequence, _, _) = if self.has(&["lstm_basic"]) {
            return None;
        } else if self.has(&["lstm"]) {
            let LstmDims { sequence, cells } = first(self.params)?;
            (sequence, 4, cells)
        } else if self.has(&["gru_", "rnn_i16"]) {
            let gru::Params { sequence, gates, .. } = first(self.params)?;
            (sequence, gates, sequence.output_size)
        } else {
            let sequence: Sequence = first(self.params).filter(|_| self.has(&["rnn_"]))?;
            (sequence, 1, sequence.output_size)
        };
        let Sequence { batches, steps, input_size, output_size, .. } = sequence;
        let (frames, depth) = (batches.saturating_mul(steps), input_size + output_size);
        let mut work =
            Work::new([product([frames, cells]), product([frames, depth]), 0, frames.into()]);
        let is_float = self.has(&["_f32"]);
        work.add_products(product([frames, gates]), [cells, input_size], is_float);
        work.add_products(product([frames, gates]), [cells, output_size], is_float);
        if output_size != cells {
            work.add_products(frames.into(), [output_size, cells], is_float);
        }
        Some(work)
    }

    /// For a kernel whose time follows the lengths of its first input and output.
    fn lengths(&self) -> Work {
        Work::new([self.output(), self.input(), 0, 0])
    }

    /// `None` where [`lengths`](Self::lengths) will do.
    fn other(&self) -> Option<Work> {
        let (output, input) = (self.output(), self.input());
        Some(Work::new(match self.name {
            _ if self.is_int8_window() => {
                let layer: WindowLayer = first(self.params)?;
                let pixels = output.checked_div(layer.output_channels.into())?;
                let depth = layer.depth() as u64;
                [output, pixels * depth, output * depth, pixels]
            }
            "fully_connected_i8" => {
                let rows = output.checked_div(first::<u32>(self.params)?.into())?;
                [output, input, output * input.checked_div(rows)?, rows]
            }
            "conv_f32" | "conv_i16" => return self.fast_convolution(self.shape()?),
            "fully_connected_f32" | "fully_connected_i16" => {
                return self.fast_convolution(self.shape::<Dense>()?.into());
            }
            _ if self.has(&["fully_connected_", "matmul_"]) => {
                let Dense { depth, units } = self.shape()?;
                let (rows, macs) = (output.checked_div(units.into())?, output * u64::from(depth));
                let work = Work::new([output, rows * u64::from(depth), macs, rows]);
                return Some(Work { float_macs: macs, ..work });
            }
            _ if self.has(&["conv_", "depthwise_"]) => return self.reference_convolution(),
            _ if self.has(&["_pool_"]) => {
                let Pool { window: window::Window { rows, columns, .. }, depth } =
                    first(self.params)?;
                let taps = product([rows.taps.into(), columns.taps.into()]);
                let inside = share_inside(&rows) * share_inside(&columns);
                let window_rows = scaled(output * u64::from(rows.taps), share_inside(&rows));
                let pixels = output.checked_div(depth.into())?;
                [output, window_rows, scaled(output * taps, inside), pixels]
            }
            _ if self.has(&["svdf_"]) => {
                let SvdfDims { inputs, units, rank, memory } = first(self.params)?;
                let filters = output.checked_div(units.into())? * product([units, rank]);
                [output, filters * u64::from(memory), filters * u64::from(inputs), filters]
            }
            _ if self.has(&["softmax_", "l2_normalization_"]) => {
                [output, 0, 0, output.checked_div(first::<u32>(self.params)?.into())?]
            }
            _ if self.has(&[STRIDED_COPY]) => self.strided_copy()?,
            _ if self.has(&["rfft_"]) => {
                let len = input.max(output);
                [output, input, len * u64::from(len.checked_ilog2()?), 0]
            }
            _ if self.has(&["resize_"]) => {
                [output, 0, 0, output.checked_div(first::<Resize>(self.params)?.depth.into())?]
            }
            "gather" => {
                [output, 0, 0, output.checked_div(first::<Gather>(self.params)?.run.into())?]
            }
            _ if self.step.inputs.len() == 3 && self.has(&REDUCTIONS) => return self.reduction(),
            // These touch only a part of one of their operands.
            _ if self.has(&["gather", "embedding_", "get_item", "read_window"]) => {
                [output, 0, 0, self.step.inputs.get(1)?.len.into()]
            }
            _ if self.has(&["set_item", "write_rows", "write_window"]) => [0, input, 0, 0],
            _ => return self.broadcast(),
        }))
    }

    fn is_int8_window(&self) -> bool {
        matches!(self.step.operation, Operation::Int8Window(_))
            || Family::of(self.name) == Some(Family::Int8Window)
    }

    /// It gathers each window, a row of taps at a time, and multiplies that by all the filters.
    fn fast_convolution(&self, layer: Convolution) -> Option<Work> {
        let Convolution { rows, columns, filters, group_filters, .. } = layer;
        let (output, depth) = (self.output(), layer.filter_len() as u32);
        let (groups, is_float) = (filters.checked_div(group_filters)?, self.has(&["_f32"]));
        let blocks = if is_float { 1 } else { group_filters.div_ceil(WIDE_FILTERS) };
        let pixels = output.checked_div(filters.into())?;
        let windows = pixels * product([groups, blocks]);
        let copies = match (rows.taps, columns.taps) {
            (1, 1) => 0,
            (down, _) if columns.dilation == 1 && groups == 1 => down.into(),
            (down, across) => product([down.into(), across.into()]),
        };
        let inputs = if is_float && copies == 0 { 0 } else { windows * u64::from(depth) };
        let mut work = Work::new([output, inputs, 0, windows * (1 + copies)]);
        work.add_products(pixels * u64::from(groups), [group_filters, depth], is_float);
        if is_float {
            work.float_macs = scaled(work.macs, share_inside(&rows) * share_inside(&columns));
        } else {
            let is_slow = first::<Rescaling>(self.params)?.rounding != Rounding::Wide as u16;
            (work.filters, work.slow_outputs) = (filters.into(), output * u64::from(is_slow));
        }
        Some(work)
    }

    /// It walks the taps for each output, and skips those on the padding.
    fn reference_convolution(&self) -> Option<Work> {
        let (layer, planes) = match self.has(&["conv_3d"]) {
            true => self.shape().map(|Convolution3d { planes, image }| (image, planes.taps))?,
            false => (self.shape::<Convolution>()?, 1),
        };
        let Convolution { rows, columns, .. } = &layer;
        let [down, across] = [rows, columns].map(|axis| match self.has(&["transpose"]) {
            // Its windows are on the output, one for each input.
            true => {
                let flipped = window::Axis { input: axis.output, output: axis.input, ..*axis };
                let taps = product([axis.input, axis.taps.into()]) as f64 * share_inside(&flipped);
                taps / f64::from(axis.output.max(1))
            }
            false => f64::from(axis.taps) * share_inside(axis),
        });
        let output = self.output();
        let window_rows = scaled(output * u64::from(planes), down);
        let taps = scaled(window_rows, across);
        let macs = taps.saturating_mul(layer.group_depth.into());
        let work = Work::new([output, taps, macs, output.checked_div(layer.filters.into())?]);
        Some(Work { float_macs: macs, tail_macs: window_rows, ..work })
    }

    /// The bytes that `memcpy` moves, its calls, the single elements moved, and the inner loops.
    fn strided_copy(&self) -> Option<[u64; 4]> {
        let line: Line = first(self.params)?;
        let outer = self.table::<Axis>(self.step.inputs.len().checked_sub(1)?)?;
        let lines = outer.iter().fold(1u64, |lines, axis| lines.saturating_mul(axis.len.into()));
        let runs = lines.saturating_mul(line.axis.len.into());
        let is_fill = (line.run, line.axis.from, line.axis.to) == (1, 0, 1);
        Some(match line.run {
            _ if is_fill => [runs, lines, 0, lines],
            1 | 2 | 4 => [0, 0, runs, lines],
            run => [runs.saturating_mul(run.into()), runs, 0, lines],
        })
    }

    /// Its last input has the loops over the reduced axes, innermost first.
    fn reduction(&self) -> Option<Work> {
        let (axes, output) = (self.table::<elementwise::Axis>(2)?, self.output());
        let (run, outer) = axes.split_first()?;
        let runs = outer.iter().fold(output, |runs, axis| runs.saturating_mul(axis.len.into()));
        let tail_macs = runs.saturating_mul((run.len % GROUP).into());
        Some(Work { tail_macs, ..Work::new([output, self.input(), 0, runs]) })
    }

    /// An element-wise operator with two inputs has its loops as its last input, innermost first.
    fn broadcast(&self) -> Option<Work> {
        (self.step.inputs.len() == 4 && !self.name.is_empty()).then_some(())?;
        let (axes, output) = (self.table::<elementwise::Axis>(3)?, self.output());
        let Some((run, outer)) = axes.split_first() else {
            return Some(Work::new([output, output, 0, 1]));
        };
        let runs = outer.iter().fold(1u64, |runs, axis| runs.saturating_mul(axis.len.into()));
        // A kernel may be slower or quicker where it repeats a value, and no coefficient is negative.
        let slow_outputs = if run.strides[..2].contains(&0) { output } else { 0 };
        let work = Work::new([output, output - slow_outputs, 0, runs]);
        (runs <= output).then_some(Work { slow_outputs, ..work })
    }
}
