//! Checks the shapes of the layers with weights, whatever their types.

use crate::lower::prelude::*;
use crate::ops::movement::route::Route;
use goldcrest_kernels::nn::{
    BATCH_AXES, BatchAxis, Convolution, Convolution3d, Dense, MatrixProduct,
};
use goldcrest_kernels::window::Axis;

/// A layer whose shapes agree, and whose output has its memory.
pub(super) struct Weighted<'g, L> {
    pub input: Tensor<'g>,
    pub weights: Tensor<'g>,
    pub bias: Option<Tensor<'g>>,
    pub output: Tensor<'g>,
    /// Its loop nest. A step may read it as a layer that wraps this one.
    pub layer: L,
    /// The axis of the weights that runs along the output's last.
    pub channel_axis: usize,
    pub traits: Traits,
}

/// What the operator and its options say of the arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub activation: Activation,
    /// It is FULLY_CONNECTED or BATCH_MATMUL, which the peers rescale in ways of their own.
    pub is_matrix: bool,
    /// A hybrid form quantises its input with a zero point.
    pub asymmetric: bool,
    /// The options ask a 16x8 form with no bias for 32-bit sums.
    pub narrow_sums: bool,
}

impl Traits {
    fn of_convolution(activation: Activation) -> Self {
        Self { activation, is_matrix: false, asymmetric: true, narrow_sums: false }
    }
}

fn asks_for_narrow_sums(options: &Options, id: u8) -> bool {
    options.get(Field::new(id, "quantized_bias_type", 0u8)) == DType::I32 as u8
}

/// The input and weights of a layer, and the position of its bias.
struct Operands<'g>(Tensor<'g>, Tensor<'g>, usize);

impl<'g> Operands<'g> {
    fn in_order(cx: &mut Lowering, op: &Node<'g>) -> Result<Self> {
        Ok(Self(cx.input(op, 0)?, cx.input(op, 1)?, 2))
    }

    fn finish<L>(
        &self,
        cx: &mut Lowering,
        op: &Node<'g>,
        layer: L,
        (shape, channel_axis): (&[u32], usize),
        traits: Traits,
    ) -> Result<Weighted<'g, L>> {
        let &Self(input, weights, bias) = self;
        let bias = cx.optional_input(op, bias)?;
        if let Some(bias) = &bias {
            bias.expect_count(weights.shape[channel_axis])?;
        }
        let output = cx.output(op, 0, input.dtype, shape)?;
        Ok(Weighted { input, weights, bias, output, layer, channel_axis, traits })
    }
}

pub(super) fn dense<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Dense>> {
    let operands @ Operands(input, weights, _) = &Operands::in_order(cx, op)?;
    let options = op.options(OptionsKind::FullyConnected)?;
    options.within(Field::new(1, "weights_format", 0i8), 0..=0)?;
    let [units, depth] = weights.dims()?;
    let rows = input.count().checked_div(depth).ok_or(Problem::Invalid("the weights are empty"))?;
    let last = input.shape.len().saturating_sub(1);
    let keeps_axes = options.get(Field::new(2, "keep_num_dims", false));
    if keeps_axes || rows * depth != input.count() {
        input.expect_dim(last, depth)?;
    }
    let shape =
        if keeps_axes { input.shape.with(last, units) } else { Shape::new(&[rows, units]) }?;
    let traits = Traits {
        activation: Activation::read(&options, 0)?,
        is_matrix: true,
        asymmetric: options.get(Field::new(3, "asymmetric_quantize_inputs", false)),
        narrow_sums: asks_for_narrow_sums(&options, 4),
    };
    operands.finish(cx, op, Dense { depth, units }, (&shape, 0), traits)
}

/// How many times `part` goes into `whole`, if it goes exactly and at least once.
fn times_within(whole: u32, part: u32, fault: &'static str) -> Result<u32> {
    whole.checked_div(part).filter(|&n| n > 0 && n * part == whole).ok_or(Problem::Invalid(fault))
}

pub(super) fn convolution<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Convolution>> {
    let operands @ Operands(input, weights, _) = &Operands::in_order(cx, op)?;
    let options = op.options(OptionsKind::Conv2d)?;
    let ([batches, _, _, depth], [filters, height, width, group_depth]) =
        (input.dims()?, weights.dims()?);
    let window = cx.window(input, [height, width], &Sliding::read(&options, Some(4))?)?;
    let groups =
        times_within(depth, group_depth, "the weights' channels do not divide the input's")?;
    let group_filters = times_within(filters, groups, "the groups do not divide the filters")?;
    let axes = [window.rows, window.columns];
    let layer = Convolution { group_depth, group_filters, ..Convolution::ungrouped(axes, depth, filters) };
    let traits = Traits {
        // LiteRT picks its hybrid kernel by the scales, and the two quantise differently.
        asymmetric: groups > 1 || weights.quantization.scales.windows(2).any(|s| s[0] != s[1]),
        narrow_sums: asks_for_narrow_sums(&options, 6),
        ..Traits::of_convolution(Activation::read(&options, 3)?)
    };
    let shape = [batches, axes[0].output, axes[1].output, filters];
    operands.finish(cx, op, layer, (&shape, 0), traits)
}

pub(super) fn depthwise<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Convolution>> {
    let operands @ Operands(input, weights, _) = &Operands::in_order(cx, op)?;
    let options = op.options(OptionsKind::DepthwiseConv2d)?;
    let ([batches, _, _, depth], [_, height, width, filters]) = (input.dims()?, weights.dims()?);
    weights.expect_dim(0, 1)?;
    let window = cx.window(input, [height, width], &Sliding::read(&options, Some(5))?)?;
    // The shapes give the multiplier. Old files store a wrong one, which LiteRT ignores too.
    let group_filters =
        times_within(filters, depth, "the input's channels do not divide the weights'")?;
    let axes = [window.rows, window.columns];
    let layer = Convolution { group_depth: 1, group_filters, ..Convolution::ungrouped(axes, depth, filters) };
    let shape = [batches, axes[0].output, axes[1].output, filters];
    let traits = Traits::of_convolution(Activation::read(&options, 4)?);
    operands.finish(cx, op, layer, (&shape, 3), traits)
}

pub(super) fn transposed<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Convolution>> {
    let wanted = cx.input(op, 0)?;
    wanted.expect_count(4)?;
    let shape = Shape::new(bytemuck::cast_slice(&cx.ints(&wanted)?))?;
    let operands @ Operands(input, weights, _) = &Operands(cx.input(op, 2)?, cx.input(op, 1)?, 3);
    let ([_, rows, columns, depth], [filters, height, width, _]) = (input.dims()?, weights.dims()?);
    input.expect_dim(0, shape[0])?;
    weights.expect_dim(0, shape[3])?;
    weights.expect_dim(3, depth)?;

    let options = op.options(OptionsKind::TransposeConv)?;
    let Sliding { padding, strides, .. } = Sliding::read(&options, None)?;
    let axis = |i: usize, input: u32, taps: u32| {
        // The padding is that of the convolution which leads from the output back to the input.
        let output = shape[i + 1];
        padding.axis(output, taps, strides[i], 1).map(|back| Axis { input, output, ..back })
    };
    let layer = Convolution::ungrouped([axis(0, rows, height)?, axis(1, columns, width)?], depth, filters);
    let traits = Traits::of_convolution(Activation::read(&options, 3)?);
    operands.finish(cx, op, layer, (&shape, 0), traits)
}

pub(super) fn convolution_3d<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, Convolution3d>> {
    let operands @ Operands(input, weights, _) = &Operands::in_order(cx, op)?;
    let ([batches, _, _, _, depth], [_, _, _, _, filters]) = (input.dims()?, weights.dims()?);
    weights.expect_dim(3, depth)?;
    let options = op.options(OptionsKind::Conv3d)?;
    let padding = Padding::read(&options)?;
    // The options go planes, columns, rows, with each dilation four fields after its stride.
    let axis = |i: usize, stride_id: u8| {
        let stride = options.get(Field::new(stride_id, "", 0));
        let dilation = options.get(Field::new(stride_id + 4, "", 1));
        padding.axis(input.shape[i + 1], weights.shape[i], stride, dilation)
    };
    let (planes, rows, columns) = (axis(0, 1)?, axis(1, 3)?, axis(2, 2)?);
    let layer = Convolution3d { planes, image: Convolution::ungrouped([rows, columns], depth, filters) };
    let shape = [batches, planes.output, rows.output, columns.output, filters];
    let traits = Traits::of_convolution(Activation::read(&options, 4)?);
    operands.finish(cx, op, layer, (&shape, 4), traits)
}

/// The axes before a stack of matrices' last two, and those two.
fn matrices<'t>(tensor: &'t Tensor) -> Result<(&'t [u32], [u32; 2])> {
    let split = tensor.shape.split_last_chunk().map(|(stack, &matrix)| (stack, matrix));
    split.ok_or(Problem::Rank { slot: tensor.slot, expected: 2, found: tensor.shape.len() as u8 })
}

pub(super) fn matrix_product<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Weighted<'g, MatrixProduct>> {
    let (left, right) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let options = op.options(OptionsKind::BatchMatMul)?;
    let flag = |id, name| options.get(Field::new(id, name, false));
    let (flip_left, flip_right) = (flag(0, "adj_x"), flag(1, "adj_y"));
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
        batch.steps = [0, 1].map(|side| if lens[side] == 1 { 0 } else { sizes[side] });
        sizes = [sizes[0] * lens[0], sizes[1] * lens[1]];
    }
    let mut shape = Shape::default();
    batches[..rank].iter().rev().try_for_each(|batch| shape.push(batch.len))?;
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
    let traits = Traits {
        activation: Activation::None,
        is_matrix: true,
        asymmetric: flag(2, "asymmetric_quantize_inputs"),
        narrow_sums: false,
    };
    let channel_axis = right_stack.len() + usize::from(!flip_right);
    Operands(input, right, usize::MAX).finish(cx, op, layer, (&shape, channel_axis), traits)
}
