//! The geometry of convolutions and pools.

use super::{Lowering, Node, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Slot};
use crate::tflite::{Field, Opcode, Options, OptionsKind};
use goldcrest_kernels::window::{Axis, Window};

/// The schema's `Padding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// One output for each stride of input.
    Same,
    /// Only windows that lie wholly on the input.
    Valid,
}

impl Padding {
    /// Reads it from the first field of the options, where every operator has it.
    pub fn read(options: &Options<'_>) -> Result<Self> {
        // Other options have defaults that work, but a stride's is zero.
        if options.are_missing() {
            return Err(Problem::Invalid("the options are missing"));
        }
        let code = options.within(Field::new(0, "padding", 0i8), 0..=1)?;
        Ok(if code == 0 { Self::Same } else { Self::Valid })
    }

    /// How a window moves along an axis of length `input`.
    pub fn axis(self, input: u32, taps: u32, stride: i32, dilation: i32) -> Result<Axis> {
        let narrow = |of, found: i32| {
            u16::try_from(found).ok().filter(|&n| n > 0).ok_or(Problem::Value { of, found })
        };
        let taps = narrow("the window's size", taps as i32)?;
        let (stride, dilation) = (narrow("the stride", stride)?, narrow("the dilation", dilation)?);
        let extent = u32::from(taps - 1) * u32::from(dilation) + 1;
        let extent = u32::from(narrow("the window's extent", extent as i32)?);
        let output = match self {
            Self::Same => input.div_ceil(stride.into()),
            Self::Valid => (input + 1).saturating_sub(extent).div_ceil(stride.into()),
        };
        let covered = output.saturating_sub(1) * u32::from(stride) + extent;
        let padding = if self == Self::Same { covered.saturating_sub(input) / 2 } else { 0 };
        Ok(Axis { input, output, taps, stride, dilation, padding: padding as u16 })
    }
}

/// The options of a two-dimensional window. Pairs are rows, then columns.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    /// What happens at the edges.
    pub padding: Padding,
    /// Unchecked.
    pub strides: [i32; 2],
    /// Unchecked.
    pub dilations: [i32; 2],
}

impl Sliding {
    /// Reads the padding and strides, which are the first three fields of every such table, and
    /// the dilations if they are there: `dilation_w_factor`, and the field after it.
    pub fn read(options: &Options<'_>, dilation_w_id: Option<u8>) -> Result<Self> {
        let int = |id, default| options.get(Field::new(id, "", default));
        Ok(Self {
            padding: Padding::read(options)?,
            strides: [int(2, 0), int(1, 0)],
            dilations: dilation_w_id.map_or([1, 1], |id| [int(id + 1, 1), int(id, 1)]),
        })
    }
}

impl Lowering<'_> {
    /// A window with `taps` rows and columns over an NHWC input.
    ///
    /// An int8 convolution's window may take in the PAD before it, so its padding can differ from
    /// side to side. It is always less than the window's extent.
    pub fn window(&mut self, input: &Tensor<'_>, taps: [u32; 2], how: &Sliding) -> Result<Window> {
        let [top, bottom, left, right] = core::mem::take(&mut self.absorbed_padding).map(u32::from);
        let [batches, height, width, _] = input.dims()?;
        let axis = |i: usize, input: u32, before: u32, after: u32| {
            let padded = input + before + after;
            let axis = how.padding.axis(padded, taps[i], how.strides[i], how.dilations[i])?;
            Ok(Axis { input, padding: axis.padding + before as u16, ..axis })
        };
        let (rows, columns) = (axis(0, height, top, bottom)?, axis(1, width, left, right)?);
        Ok(Window { batches, rows, columns })
    }

    /// Leaves a PAD of zeros to the convolution that follows, if there is one that can do it.
    /// `padding` is the amount before and after each axis. Returns whether nothing is left to do.
    pub fn pad_in_next_window(
        &mut self,
        op: &Node<'_>,
        input: &Tensor<'_>,
        padding: &[i32],
    ) -> Result<bool> {
        let (Some(next), &[0, 0, top, bottom, left, right, 0, 0]) = (self.sole_reader(op), padding)
        else {
            return Ok(false);
        };
        let kind = match next.opcode() {
            Opcode::CONV_2D => OptionsKind::Conv2d,
            Opcode::DEPTHWISE_CONV_2D => OptionsKind::DepthwiseConv2d,
            _ => return Ok(false),
        };
        let output = op.declared(Slot::Output(0))?;
        let amounts = [top, bottom, left, right].map(|amount| amount as u32);
        let suits = || {
            let [_, rows, columns, _] = next.declared(Slot::Input(1)).ok()?.dims().ok()?;
            let is_valid = Padding::read(&next.options(kind).ok()?).ok()? == Padding::Valid;
            let taps = [rows, rows, columns, columns];
            let is_narrow = amounts.iter().zip(taps).all(|(&amount, taps)| amount < taps.min(256));
            let same_zero = input.affine().ok()? == output.affine().ok()?;
            Some(is_valid && is_narrow && same_zero && next.stored.inputs[0] == output.index)
        };
        let is_int8_image =
            input.dtype == DType::I8 && output.dtype == DType::I8 && input.count() > 0;
        if !is_int8_image || input.is_variable() || suits() != Some(true) {
            return Ok(false);
        }
        self.share(op.graph, input);
        self.define(op.graph, &Tensor { shape: input.shape, data: input.data, ..output }, false)?;
        self.absorbed_padding = amounts.map(|amount| amount as u8);
        Ok(true)
    }
}
