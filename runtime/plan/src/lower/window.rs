//! The geometry of convolutions and pools.

use super::{Lowering, Node, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Slot};
use crate::tflite::fields::conv_2d_options;
use crate::tflite::{Opcode, Options, OptionsKind, shared_field};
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
    /// Reads it from the options of any convolution or pool.
    pub fn read(options: &Options<'_>) -> Result<Self> {
        // Other options have defaults that work, but a stride's is zero.
        if options.are_missing() {
            return Err(Problem::Invalid("the options are missing"));
        }
        let field = shared_field!(PADDING in conv_2d_options, depthwise_conv_2d_options,
            pool_2d_options, transpose_conv_options, conv_3d_options);
        let code = options.within(field, 0..=1)?;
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
pub struct WindowOptions {
    /// What happens at the edges.
    pub padding: Padding,
    /// Unchecked.
    pub strides: [i32; 2],
    /// Unchecked.
    pub dilations: [i32; 2],
}

impl WindowOptions {
    /// Reads the options of a 2-D convolution or pool. `dilation_shift` is how much later than
    /// CONV_2D's the table has its dilations; `None` if it has none.
    pub fn read(options: &Options<'_>, dilation_shift: Option<u8>) -> Result<Self> {
        let stride_h = shared_field!(STRIDE_H in conv_2d_options, depthwise_conv_2d_options,
            pool_2d_options, transpose_conv_options);
        let stride_w = shared_field!(STRIDE_W in conv_2d_options, depthwise_conv_2d_options,
            pool_2d_options, transpose_conv_options);
        Ok(Self {
            padding: Padding::read(options)?,
            strides: [options.get(stride_h), options.get(stride_w)],
            dilations: dilation_shift.map_or([1, 1], |shift| {
                [
                    options.get(conv_2d_options::DILATION_H_FACTOR.shifted(shift)),
                    options.get(conv_2d_options::DILATION_W_FACTOR.shifted(shift)),
                ]
            }),
        })
    }
}

impl Lowering<'_> {
    /// A window with `taps` rows and columns over an NHWC input.
    ///
    /// The padding includes that of a PAD which is fused into an int8 convolution, so it can differ
    /// from side to side. It is always less than the window's extent.
    pub fn window(
        &mut self,
        input: &Tensor<'_>,
        taps: [u32; 2],
        how: &WindowOptions,
    ) -> Result<Window> {
        let [top, bottom, left, right] = core::mem::take(&mut self.fused_padding).map(u32::from);
        let [batches, height, width, _] = input.dims()?;
        let axis = |i: usize, input: u32, before: u32, after: u32| {
            let padded = input + before + after;
            let axis = how.padding.axis(padded, taps[i], how.strides[i], how.dilations[i])?;
            Ok(Axis { input, padding: axis.padding + before as u16, ..axis })
        };
        let (rows, columns) = (axis(0, height, top, bottom)?, axis(1, width, left, right)?);
        Ok(Window { batches, rows, columns })
    }

    /// Gives the next window this padding: before and after the rows, and then the columns.
    #[cfg(feature = "host")]
    pub(crate) fn pad_next_window(&mut self, amounts: [u8; 4]) {
        self.fused_padding = amounts;
    }

    /// Fuses a PAD of zeros into the convolution that follows, if that is possible, and returns
    /// whether it did. `padding` is the amount before and after each axis.
    pub fn fuse_pad_into_convolution(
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
            Some(is_valid && is_narrow && same_zero && *next.stored.inputs.first()? == output.index)
        };
        let is_int8_image =
            input.dtype == DType::I8 && output.dtype == DType::I8 && input.count() > 0;
        if !is_int8_image || input.is_variable() || suits() != Some(true) {
            return Ok(false);
        }
        self.share(op.graph, input);
        self.define(op.graph, &Tensor { shape: input.shape, data: input.data, ..output }, false)?;
        self.fused_padding = amounts.map(|amount| amount as u8);
        Ok(true)
    }
}
