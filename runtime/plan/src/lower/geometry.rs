//! The shapes of convolutions, fully connected layers and pools, whatever their types.

use super::prelude::*;
use goldcrest_kernels::window::Window;

/// A pool does not rescale, so the output's scale may differ from the input's by only this.
const POOL_SCALE_TOLERANCE: f32 = 1e-6;

/// What a layer's options and its inputs' shapes say.
pub struct Geometry {
    /// For a fully connected layer, one point for each row.
    pub window: Window,
    /// The length of a pixel or a row.
    pub input_channels: u32,
    /// Sets of input channels that have output channels of their own. It divides both.
    pub groups: u32,
    /// The output's shape.
    pub output: Shape,
    /// The fused activation.
    pub activation: Activation,
}

impl Geometry {
    /// Room for the `read_` methods to fill, which costs less flash and stack than returning one.
    #[inline]
    pub fn blank() -> Self {
        Self {
            window: Window::zeroed(),
            input_channels: 0,
            groups: 1,
            output: Shape::SCALAR,
            activation: Activation::None,
        }
    }

    /// Of a CONV_2D or a DEPTHWISE_CONV_2D.
    #[inline(never)]
    pub fn read_convolution(
        &mut self,
        cx: &mut Lowering,
        op: &Node,
        input: &Tensor,
        weights: &Tensor,
    ) -> Result<()> {
        let ([first, rows, columns, last], [.., channels]) = (filled(weights)?, input.dims::<4>()?);
        // A depthwise multiplier is stored too, before the activation, but the shapes decide it.
        let (kind, activation_id, filters, each) = if op.opcode() == Opcode::DEPTHWISE_CONV_2D {
            weights.expect_dim(0, 1)?;
            (OptionsKind::DepthwiseConv2d, 4, last, 1)
        } else {
            (OptionsKind::Conv2d, 3, first, last)
        };
        let groups = channels.checked_div(each).unwrap_or(0);
        if groups * each != channels || !filters.is_multiple_of(groups) {
            let slot = weights.slot;
            return Err(Problem::Dimension { slot, axis: 3, expected: channels, found: last });
        }
        let options = op.options(kind)?;
        let sliding = Sliding::read(&options, Some(activation_id + 1))?;
        (self.input_channels, self.groups) = (channels, groups);
        self.activation = Activation::read(&options, activation_id)?;
        self.slide(cx, input, [rows, columns], &sliding, filters)
    }

    fn slide(
        &mut self,
        cx: &mut Lowering,
        input: &Tensor,
        taps: [u32; 2],
        how: &Sliding,
        channels: u32,
    ) -> Result<()> {
        self.window = cx.window(input, taps, how)?;
        let Window { batches, rows, columns } = &self.window;
        self.output.set(&[*batches, rows.output, columns.output, channels])
    }

    /// Of a FULLY_CONNECTED.
    #[inline(never)]
    pub fn read_rows(&mut self, op: &Node, input: &Tensor, weights: &Tensor) -> Result<()> {
        let ([units, depth], options) =
            (filled(weights)?, op.options(OptionsKind::FullyConnected)?);
        options.within(Field::new(1, "weights_format", 0i8), 0..=0)?;
        let (rows, last) = (input.count() / depth.max(1), input.shape.len().saturating_sub(1));
        let keeps_axes = options.get(Field::new(2, "keep_num_dims", false));
        if keeps_axes || rows * depth != input.count() {
            input.expect_dim(last, depth)?;
        }
        (self.window, self.input_channels) = (Window::points(rows), depth);
        self.activation = Activation::read(&options, 0)?;
        self.output.set(if keeps_axes {
            &input.shape[..last]
        } else {
            core::slice::from_ref(&rows)
        })?;
        self.output.push(units)
    }

    /// Of a pool. It also makes the output, which has the input's type and quantisation.
    pub fn read_pool<'g>(
        &mut self,
        cx: &mut Lowering,
        op: &Node<'g>,
        input: &Tensor,
        output: &mut Tensor<'g>,
    ) -> Result<()> {
        let options = op.options(OptionsKind::Pool2d)?;
        let taps = [4, 3].map(|id| options.get(Field::new(id, "", 0i32)) as u32);
        [.., self.input_channels] = input.dims::<4>()?;
        self.activation = Activation::read(&options, 5)?;
        self.slide(cx, input, taps, &Sliding::read(&options, None)?, self.input_channels)?;
        cx.make_output(output, op, 0, (input.dtype, &self.output), None)?;
        if input.dtype == DType::F32 {
            Ok(())
        } else {
            output.expect_affine(input.affine()?, POOL_SCALE_TOLERANCE)
        }
    }

    /// The length of an output pixel or row.
    pub fn output_channels(&self) -> u32 {
        self.output.last().copied().unwrap_or(0)
    }
}

/// The dimensions of weights, none of which is zero.
#[inline]
pub(crate) fn filled<const N: usize>(weights: &Tensor) -> Result<[u32; N]> {
    if weights.count() == 0 {
        Err(Problem::Invalid("the weights are empty"))
    } else {
        weights.dims()
    }
}
