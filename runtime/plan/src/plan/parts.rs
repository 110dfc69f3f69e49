//! Runs a library kernel on a part of its layer, so that a step can be short.
//!
//! The kernels know nothing of this. Each part is an ordinary call, with narrower operands and a
//! copy of the layer's shape, so a firmware that bounds no step links none of it.

use super::{Flow, Io, Memory, Operand, Run, Space, Step};
use crate::error::Fault;
use bytemuck::Pod;
use core::ops::Range;
use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::int8::WindowLayer;
use goldcrest_kernels::nn::{Convolution, Dense};
use goldcrest_kernels::window::Axis;

/// The input that holds the shape of a float, hybrid, uint8 or 16x8 layer.
pub const SHAPE_INPUT: usize = 3;
/// The most inputs and outputs of a kernel that can be split.
const MAX_OPERANDS: usize = 7;
/// The largest shape record, or parameters that start with one, in words.
const MAX_RECORD_WORDS: usize = 24;
/// An element of an ADD takes about as long as this many multiply-accumulates.
const ADD_MACS: u32 = 8;
/// Parts of many units have a multiple of this, so that they fill the kernels' tiles.
const TILE: u32 = 16;

/// The kinds of kernel that can be split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Its parameters start with a [`WindowLayer`]. It computes its pixels in order, so its output
    /// may overlap its input as for the whole layer.
    Int8Window,
    /// Its parameters start with the number of units.
    Int8Dense,
    /// Its operands have one length.
    Int8Add,
    /// Its shape is a [`Convolution`], and each element of its output has this many bytes.
    Convolution(u32),
    /// Its shape is a [`Dense`].
    Dense {
        /// The bytes of each element of its output.
        element: u32,
        /// The bytes of each of its scales.
        scale: u32,
    },
}

impl Family {
    /// The family of the kernel with this name.
    ///
    /// `depthwise_3x3_i8` has none, because it overwrites rows that the next part would read. A
    /// hybrid convolution has none, because it takes its scale from the whole input.
    pub fn of(kernel: &str) -> Option<Self> {
        const MULTIPLIER: u32 = size_of::<Multiplier>() as u32;
        Some(match kernel.strip_prefix("plain_").unwrap_or(kernel) {
            "conv_i8" | "conv_relu_i8" | "conv_tanh_i8" | "pointwise_i8" | "pointwise_relu_i8"
            | "depthwise_i8" | "average_pool_i8" | "max_pool_i8" => Self::Int8Window,
            "fully_connected_i8" => Self::Int8Dense,
            "add_same_shape_i8" => Self::Int8Add,
            "conv_u8" | "depthwise_u8" => Self::Convolution(1),
            "conv_i16" | "depthwise_i16" => Self::Convolution(2),
            "conv_f32" | "depthwise_f32" => Self::Convolution(4),
            "fully_connected_u8" => Self::Dense { element: 1, scale: MULTIPLIER },
            "fully_connected_i16" => Self::Dense { element: 2, scale: MULTIPLIER },
            "fully_connected_f32" | "fully_connected_hybrid" => {
                Self::Dense { element: 4, scale: 4 }
            }
            _ => return None,
        })
    }

    /// Whether the layer's shape is in input [`SHAPE_INPUT`], and not in the parameters.
    pub fn has_shape_input(self) -> bool {
        matches!(self, Self::Convolution(_) | Self::Dense { .. })
    }
}

/// How the work of a step divides into units: rows of an image, rows of a matrix, or elements.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// The number of units.
    pub units: u32,
    /// The multiply-accumulates of each.
    pub unit_macs: u32,
    along: Along,
}

#[derive(Clone, Copy, Debug)]
enum Along {
    /// An axis of an image, which is at this offset in the shape.
    Window(Axis, usize),
    /// Independent rows of this many inputs, and of the output.
    Rows(usize),
    /// The outputs of a dense layer that has one row. Each of its scales has this many bytes.
    Outputs(u32),
}

fn first<T: Pod>(bytes: &[u8]) -> Option<T> {
    bytemuck::try_pod_read_unaligned(bytes.get(..size_of::<T>())?).ok()
}

impl Split {
    /// `shape` is the step's parameters or its shape input, and `lens` the bytes of its first input
    /// and output. `None` if this layer cannot be split.
    pub fn new(family: Family, shape: &[u8], [input_len, output_len]: [u32; 2]) -> Option<Self> {
        let rows = |units, unit_macs, inputs| Self { units, unit_macs, along: Along::Rows(inputs) };
        match family {
            Family::Int8Window => {
                let layer: WindowLayer = first(shape)?;
                let pixel_macs = (layer.depth() as u32).saturating_mul(layer.output_channels);
                let offset = core::mem::offset_of!(WindowLayer, window.rows);
                (layer.window.batches == 1).then_some(())?;
                Self::image([layer.window.rows, layer.window.columns], offset, pixel_macs)
            }
            Family::Convolution(element) => {
                let layer: Convolution = first(shape)?;
                let pixel_macs = (layer.filter_len() as u32).saturating_mul(layer.filters);
                let image = layer.rows.output * layer.columns.output * layer.filters * element;
                (image == output_len).then_some(())?;
                Self::image([layer.rows, layer.columns], 0, pixel_macs)
            }
            Family::Int8Dense => {
                let units: u32 = first(shape)?;
                let count = output_len.checked_div(units)?;
                Some(rows(count, input_len.checked_div(count)?.saturating_mul(units), 1))
            }
            Family::Int8Add => Some(rows(output_len, ADD_MACS, 2)),
            Family::Dense { element, scale } => {
                let Dense { depth, units } = first(shape)?;
                Some(match output_len.checked_div(units * element)? {
                    1 => Self { units, unit_macs: depth, along: Along::Outputs(scale) },
                    count => rows(count, depth.saturating_mul(units), 1),
                })
            }
        }
    }

    /// Splits the rows, or the columns of an image that has one row. `offset` is that of `rows`.
    fn image([rows, columns]: [Axis; 2], offset: usize, pixel_macs: u32) -> Option<Self> {
        let (axis, offset, unit_macs) = match (rows.input, rows.output) {
            (1, 1) => (columns, offset + size_of::<Axis>(), pixel_macs),
            _ => (rows, offset, pixel_macs.saturating_mul(columns.output)),
        };
        // A kernel refuses an empty input, so every window must reach into the image.
        let (last, last_tap) = (axis.output.checked_sub(1)?, axis.taps.checked_sub(1)?);
        let reaches = axis.position(0, last_tap.into()) >= 0
            && axis.position(last as usize, 0) < axis.input as isize;
        reaches.then_some(Self {
            units: axis.output,
            unit_macs,
            along: Along::Window(axis, offset),
        })
    }

    /// The units in a part of at most `max_macs`. A part has at least one.
    pub fn part_units(&self, max_macs: u32) -> u32 {
        match max_macs / self.unit_macs.max(1) {
            units if units >= self.units => self.units,
            units if units >= TILE => units / TILE * TILE,
            units => units.max(1),
        }
    }

    /// Narrows a step's operands and its shape to these units.
    fn narrow(&self, units: Range<u32>, inputs: &mut [Operand], shape: &mut [u8]) -> Option<()> {
        match self.along {
            Along::Window(axis, offset) => {
                let (read, band) = band(&axis, &units);
                narrow(inputs.first_mut()?, &read, axis.input);
                let place = shape.get_mut(offset..offset + size_of::<Axis>())?;
                place.copy_from_slice(bytemuck::bytes_of(&band));
            }
            Along::Rows(count) => {
                inputs.iter_mut().take(count).for_each(|input| narrow(input, &units, self.units));
            }
            Along::Outputs(scale_bytes) => {
                // The weights, the biases and the scales. One scale may serve all the outputs.
                let [_, weights, biases, _, scales] = inputs else { return None };
                let has_each = scales.len > scale_bytes;
                for operand in [weights, biases].into_iter().chain(has_each.then_some(scales)) {
                    narrow(operand, &units, self.units);
                }
                let dense = Dense { units: units.len() as u32, ..first(shape)? };
                shape.get_mut(..size_of::<Dense>())?.copy_from_slice(bytemuck::bytes_of(&dense));
            }
        }
        Some(())
    }
}

/// The inputs that these outputs read, and the axis of a layer on just those.
pub fn band(axis: &Axis, outputs: &Range<u32>) -> (Range<u32>, Axis) {
    let top = axis.position(outputs.start as usize, 0);
    let bottom = axis.position(outputs.end as usize - 1, usize::from(axis.taps) - 1) + 1;
    let inputs = top.max(0) as u32..(bottom.max(0) as u32).min(axis.input);
    let (input, output) = (inputs.len() as u32, outputs.len() as u32);
    (inputs, Axis { input, output, padding: (-top).max(0) as u16, ..*axis })
}

/// Keeps these of the `count` equal pieces of an operand.
fn narrow(operand: &mut Operand, kept: &Range<u32>, count: u32) {
    let piece = operand.len / count.max(1);
    *operand = Operand { len: kept.len() as u32 * piece, ..operand.moved_by(kept.start * piece) };
}

/// Runs the part of a step that starts at unit `start`, and has at most `max_macs`. The step's
/// progress is the start of its next part. `None` if the step cannot be split, or needs no split.
#[inline(never)]
pub fn run_part(
    (name, kernel): (&str, Run),
    step: &Step<'_>,
    memory: &mut Memory<'_>,
    start: u32,
    max_macs: u32,
) -> Option<Result<Flow, Fault>> {
    let family = Family::of(name)?;
    let (mut record, mut operands) = ([0u32; MAX_RECORD_WORDS], [Operand::NONE; MAX_OPERANDS]);
    let stored = match family.has_shape_input() {
        true => memory.bytes(*step.inputs.get(SHAPE_INPUT)?)?,
        false => step.params,
    };
    let shape = bytemuck::bytes_of_mut(&mut record).get_mut(..stored.len())?;
    shape.copy_from_slice(stored);
    let split = Split::new(family, shape, [step.inputs.first()?.len, step.outputs.first()?.len])?;
    let end = split.units.min(start + split.part_units(max_macs));
    (start > 0 || end < split.units).then_some(())?;

    let operands = operands.get_mut(..step.inputs.len() + step.outputs.len())?;
    operands.iter_mut().zip(step.inputs.iter().chain(step.outputs)).for_each(|(to, o)| *to = *o);
    let uses_state = operands.iter().any(|o| o.space() == Space::State);
    let (inputs, outputs) = operands.split_at_mut_checked(step.inputs.len())?;
    split.narrow(start..end, inputs, shape)?;
    narrow(outputs.first_mut()?, &(start..end), split.units);

    let flow = if family.has_shape_input() {
        // An input must lie in one of the spaces, so the new shape takes the place of the state.
        (!uses_state).then_some(())?;
        *inputs.get_mut(SHAPE_INPUT)? = Operand::new(Space::State, 0, shape.len() as u32);
        let memory = &mut Memory { state: shape, scratch: &mut *memory.scratch, ..*memory };
        Io::run(kernel, &Step { inputs, outputs, ..*step }, memory, 0, false)
    } else {
        Io::run(kernel, &Step { inputs, outputs, params: shape, ..*step }, memory, 0, false)
    };
    Some(flow.map(|flow| if end < split.units { Flow::Again(end) } else { flow }))
}
