//! Checks the shapes of the layers with weights, whatever their types.

use crate::lower::nonempty_dims;
use crate::ops::movement::route::Route;
use crate::ops::prelude::*;
use crate::tflite::fields::{
    batch_mat_mul_options, conv_2d_options, conv_3d_options, fully_connected_options,
    transpose_conv_options,
};
use goldcrest_kernels::nn::{
    BATCH_AXES, BatchAxis, Convolution, Convolution3d, Dense, MatrixProduct,
};
use goldcrest_kernels::window::{Axis, Window};

/// A layer whose shapes agree, and whose output has its memory.
pub(super) struct Weighted<'g, L> {
    pub input: Tensor<'g>,
    pub weights: Tensor<'g>,
    pub bias: Option<Tensor<'g>>,
    pub output: Tensor<'g>,
    /// Its loop nest. A step may read the same bytes as a newtype of `L`, such as `Depthwise`.
    pub layer: L,
    /// The axis of the weights that runs along the output's last.
    pub channel_axis: usize,
    pub arithmetic: ArithmeticOptions,
}

/// What the operator and its options say of the arithmetic.
#[derive(Clone, Copy)]
pub(super) struct ArithmeticOptions {
    pub activation: Activation,
    /// It is FULLY_CONNECTED or BATCH_MATMUL, which the peers rescale in ways of their own.
    pub is_matrix: bool,
    /// A hybrid form quantises its input with a zero point.
    pub asymmetric: bool,
    /// The options ask a 16x8 form with no bias for 32-bit sums.
    pub narrow_sums: bool,
}

impl ArithmeticOptions {
    pub fn of_convolution(activation: Activation) -> Self {
        Self { activation, is_matrix: false, asymmetric: true, narrow_sums: false }
    }
}

/// `id` is that of the table's `QUANTIZED_BIAS_TYPE`.
fn asks_for_narrow_sums(options: &Options, id: u8) -> bool {
    options.get(conv_2d_options::QUANTIZED_BIAS_TYPE.at(id)) == DType::I32 as i8
}

/// The options of one axis of a 3-D convolution, given the `id` of its stride.
#[inline(always)]
pub(super) fn stride_and_dilation(options: &Options, stride_id: u8) -> (i32, i32) {
    use conv_3d_options::*;
    const TO_DILATION: u8 = DILATION_D_FACTOR.id - STRIDE_D.id;
    const { assert!(DILATION_H_FACTOR.id == STRIDE_H.id + TO_DILATION) };
    const { assert!(DILATION_W_FACTOR.id == STRIDE_W.id + TO_DILATION) };
    (
        options.get(STRIDE_D.at(stride_id)),
        options.get(DILATION_D_FACTOR.at(stride_id + TO_DILATION)),
    )
}

/// The input and weights of a layer, and the position of its bias.
struct Operands<'g>(Tensor<'g>, Tensor<'g>, usize);

impl<'g> Operands<'g> {
    fn blank() -> Self {
        Self(Tensor::blank(), Tensor::blank(), 2)
    }

    /// Reads the first two inputs in place, which spares the stack a copy of each.
    fn read_in_order(&mut self, cx: &mut Lowering, op: &Node<'g>) -> Result<&Self> {
        cx.read_input(&mut self.0, op, 0)?;
        cx.read_input(&mut self.1, op, 1)?;
        Ok(self)
    }

    fn finish<L>(
        &self,
        cx: &mut Lowering,
        op: &Node<'g>,
        layer: L,
        (shape, channel_axis): (&[u32], usize),
        arithmetic: ArithmeticOptions,
    ) -> Result<Weighted<'g, L>> {
        // Filled in place: each tensor that is returned by value costs flash and stack.
        let &Self(input, weights, position) = self;
        let (bias, output) = (None, Tensor::blank());
        let mut weighted =
            Weighted { input, weights, bias, output, layer, channel_axis, arithmetic };
        if op.has_input(position) {
            let bias = weighted.bias.insert(Tensor::blank());
            cx.read_input(bias, op, position)?;
            bias.expect_count(*self.1.shape.at(channel_axis)?)?;
        }
        cx.make_output(&mut weighted.output, op, 0, (self.0.dtype, shape), None)?;
        Ok(weighted)
    }
}

pub(super) fn dense<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Dense>> {
    let mut operands = Operands::blank();
    let Operands(input, weights, _) = operands.read_in_order(cx, op)?;
    let mut geometry = Geometry::blank();
    geometry.read_rows(op, input, weights)?;
    let options = op.options(OptionsKind::FullyConnected)?;
    let arithmetic = ArithmeticOptions {
        activation: geometry.activation,
        is_matrix: true,
        asymmetric: options.get(fully_connected_options::ASYMMETRIC_QUANTIZE_INPUTS),
        narrow_sums: asks_for_narrow_sums(
            &options,
            fully_connected_options::QUANTIZED_BIAS_TYPE.id,
        ),
    };
    let layer = Dense { depth: geometry.input_channels, units: geometry.output_channels() };
    operands.finish(cx, op, layer, (&geometry.output, 0), arithmetic)
}

/// CONV_2D or DEPTHWISE_CONV_2D.
pub(super) fn convolution<'g>(
    cx: &mut Lowering,
    op: &Node<'g>,
) -> Result<Weighted<'g, Convolution>> {
    let mut operands = Operands::blank();
    let Operands(input, weights, _) = operands.read_in_order(cx, op)?;
    let mut geometry = Geometry::blank();
    geometry.read_convolution(cx, op, input, weights)?;
    let Geometry { window: Window { rows, columns, .. }, input_channels: depth, groups, .. } =
        geometry;
    let filters = geometry.output_channels();
    let (group_depth, group_filters) = (depth / groups.max(1), filters / groups.max(1));
    let layer = Convolution { rows, columns, depth, filters, group_depth, group_filters };

    let (mut arithmetic, mut channel_axis) =
        (ArithmeticOptions::of_convolution(geometry.activation), 3);
    if op.opcode() == Opcode::CONV_2D {
        // LiteRT picks its hybrid kernel by the scales, and the two quantise differently.
        arithmetic.asymmetric =
            groups > 1 || weights.quantization.scales.windows(2).any(|s| s[0] != s[1]);
        arithmetic.narrow_sums = asks_for_narrow_sums(
            &op.options(OptionsKind::Conv2d)?,
            conv_2d_options::QUANTIZED_BIAS_TYPE.id,
        );
        channel_axis = 0;
    }
    operands.finish(cx, op, layer, (&geometry.output, channel_axis), arithmetic)
}

pub(super) fn transposed<'g>(
    cx: &mut Lowering,
    op: &Node<'g>,
) -> Result<Weighted<'g, Convolution>> {
    let wanted = cx.input(op, 0)?;
    wanted.expect_count(4)?;
    let shape = Shape::new(bytemuck::cast_slice(&cx.ints(&wanted)?))?;
    let operands @ Operands(input, weights, _) = &Operands(cx.input(op, 2)?, cx.input(op, 1)?, 3);
    let ([_, rows, columns, depth], [filters, height, width, _]) =
        (input.dims()?, nonempty_dims(weights)?);
    input.expect_dim(0, *shape.at(0)?)?;
    weights.expect_dim(0, *shape.at(3)?)?;
    weights.expect_dim(3, depth)?;

    let options = op.options(OptionsKind::TransposeConv)?;
    let WindowOptions { padding, strides, .. } = WindowOptions::read(&options, None)?;
    let axis = |i: usize, input: u32, taps: u32| {
        // The padding is that of the convolution which leads from the output back to the input.
        let output = *shape.at(i + 1)?;
        padding.axis(output, taps, strides[i], 1).map(|back| Axis { input, output, ..back })
    };
    let layer =
        Convolution::ungrouped([axis(0, rows, height)?, axis(1, columns, width)?], depth, filters);
    let arithmetic = ArithmeticOptions::of_convolution(Activation::read(
        &options,
        transpose_conv_options::FUSED_ACTIVATION_FUNCTION,
    )?);
    operands.finish(cx, op, layer, (&shape, 0), arithmetic)
}

pub(super) fn convolution_3d<'g>(
    cx: &mut Lowering,
    op: &Node<'g>,
) -> Result<Weighted<'g, Convolution3d>> {
    let mut operands = Operands::blank();
    let Operands(input, weights, _) = operands.read_in_order(cx, op)?;
    let ([batches, _, _, _, depth], [_, _, _, _, filters]) =
        (input.dims()?, nonempty_dims(weights)?);
    weights.expect_dim(3, depth)?;
    let options = op.options(OptionsKind::Conv3d)?;
    let padding = Padding::read(&options)?;
    let axis = |i: usize, stride_id: u8| {
        let (stride, dilation) = stride_and_dilation(&options, stride_id);
        padding.axis(*input.shape.at(i + 1)?, *weights.shape.at(i)?, stride, dilation)
    };
    let (planes, rows, columns) = (
        axis(0, conv_3d_options::STRIDE_D.id)?,
        axis(1, conv_3d_options::STRIDE_H.id)?,
        axis(2, conv_3d_options::STRIDE_W.id)?,
    );
    let layer =
        Convolution3d { planes, image: Convolution::ungrouped([rows, columns], depth, filters) };
    let shape = [batches, planes.output, rows.output, columns.output, filters];
    let arithmetic = ArithmeticOptions::of_convolution(Activation::read(
        &options,
        conv_3d_options::FUSED_ACTIVATION_FUNCTION,
    )?);
    operands.finish(cx, op, layer, (&shape, 4), arithmetic)
}

/// The axes before a stack of matrices' last two, and those two.
fn matrices<'t>(tensor: &'t Tensor) -> Result<(&'t [u32], [u32; 2])> {
    let split = tensor.shape.split_last_chunk().map(|(stack, &matrix)| (stack, matrix));
    split.ok_or(Problem::Rank { slot: tensor.slot, expected: 2, found: tensor.shape.len() as u8 })
}

pub(super) fn matrix_product<'g>(
    cx: &mut Lowering,
    op: &Node<'g>,
) -> Result<Weighted<'g, MatrixProduct>> {
    let (left, right) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let options = op.options(OptionsKind::BatchMatMul)?;
    let (flip_left, flip_right) =
        (options.get(batch_mat_mul_options::ADJ_X), options.get(batch_mat_mul_options::ADJ_Y));
    let ((left_stack, a), (right_stack, b)) = (matrices(&left)?, matrices(&right)?);
    let (rows, depth) = (a[usize::from(flip_left)], a[usize::from(!flip_left)]);
    let units = b[usize::from(!flip_right)];
    right.expect_dim(right_stack.len() + usize::from(flip_right), depth)?;

    let mut batches = [BatchAxis::zeroed(); BATCH_AXES];
    let mut sizes = [rows * depth, depth * units];
    let rank = left_stack.len().max(right_stack.len());
    for (i, batch) in batches.iter_mut().enumerate().take(rank) {
        let lens = [left_stack, right_stack].map(|stack| *stack.iter().rev().nth(i).unwrap_or(&1));
        batch.len = if lens[0] == 1 { lens[1] } else { lens[0] };
        if lens[1] != 1 {
            right.expect_dim(right_stack.len() - 1 - i, batch.len)?;
        }
        let step = |len, size| if len == 1 { 0 } else { size };
        batch.steps = [step(lens[0], sizes[0]), step(lens[1], sizes[1])];
        sizes = [sizes[0] * lens[0], sizes[1] * lens[1]];
    }
    let mut shape = Shape::default();
    batches.at(..rank)?.iter().rev().try_for_each(|batch| shape.push(batch.len))?;
    shape.extend(&[rows, units])?;

    let mut input = left;
    if flip_left {
        input.data = cx.scratch(left.data.len)?;
        let mut route = Route::default();
        route.read(left_stack.iter().product(), (rows * depth) as i32)?;
        route.read(rows, 1)?;
        route.read(depth, rows as i32)?;
        route.copy(cx, left.dtype, left.data, input.data)?;
    }
    let row = Dense { depth, units };
    let layer = MatrixProduct { row, rows, transposed: flip_right.into(), batches };
    let arithmetic = ArithmeticOptions {
        activation: Activation::None,
        is_matrix: true,
        asymmetric: options.get(batch_mat_mul_options::ASYMMETRIC_QUANTIZE_INPUTS),
        narrow_sums: false,
    };
    let channel_axis = right_stack.len() + usize::from(!flip_right);
    Operands(input, right, usize::MAX).finish(cx, op, layer, (&shape, channel_axis), arithmetic)
}
