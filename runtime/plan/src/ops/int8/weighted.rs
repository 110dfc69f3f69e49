//! The shapes of convolutions and fully connected layers. Each becomes one kind of [`Layer`].

use super::choice::{self, Form};
use super::quantisation;
use super::steps::{CONV, DEPTHWISE, FULLY_CONNECTED, PLAIN, PLAIN_TANH, POINTWISE, UNPACK};
use crate::lower::prelude::*;
use goldcrest_kernels::int8::Layer;
use goldcrest_kernels::window::Window;

operators! {
    CONV_2D_I8: CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Conv),
        [CONV[0], CONV[1], POINTWISE[0], POINTWISE[1], FULLY_CONNECTED, PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
    DEPTHWISE_CONV_2D_I8: DEPTHWISE_CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Depthwise),
        [DEPTHWISE, CONV[0], CONV[1], PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
    FULLY_CONNECTED_I8: FULLY_CONNECTED(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::FullyConnected),
        [FULLY_CONNECTED, POINTWISE[0], POINTWISE[1], PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
}

/// A layer with weights, whose shapes have been checked.
pub(super) struct Weighted {
    pub form: Form,
    pub layer: Layer,
    pub is_tanh: bool,
    pub input: Operand,
    pub output: Operand,
    pub input_scale: f32,
    pub output_scale: f32,
}

fn lower(cx: &mut Lowering, op: &Node, form: Form) -> Result<()> {
    let weighted = read(cx, op, form)?;
    choice::emit(cx, op, &weighted)
}

/// What the options and the inputs' shapes say.
struct Geometry {
    window: Window,
    input_channels: u32,
    groups: u32,
    output: Shape,
    activation: Activation,
}

/// Not inlined, so that its tensors are off the stack before the constants are made.
#[inline(never)]
fn read(cx: &mut Lowering, op: &Node, form: Form) -> Result<Weighted> {
    let (input, weights) = (cx.input(op, 0)?, cx.input(op, 1)?);
    if weights.count() == 0 {
        return Err(Problem::Invalid("the weights are empty"));
    }
    let Geometry { window, input_channels, groups, output, activation } = match form {
        Form::FullyConnected => rows(op, &input, &weights)?,
        Form::Conv | Form::Depthwise => image(cx, op, form, &input, &weights)?,
    };
    let output_channels = output.last().copied().unwrap_or(0);
    let output = cx.output(op, 0, DType::I8, &output)?;
    let is_tanh = activation == Activation::Tanh;
    let quantisation =
        quantisation(&input, &output, if is_tanh { Activation::None } else { activation })?;
    Ok(Weighted {
        form,
        layer: Layer { window, input_channels, output_channels, groups, quantisation },
        is_tanh,
        input: input.data,
        output: output.data,
        input_scale: input.affine()?.scale,
        output_scale: output.affine()?.scale,
    })
}

fn image(
    cx: &mut Lowering,
    op: &Node,
    form: Form,
    input: &Tensor,
    weights: &Tensor,
) -> Result<Geometry> {
    let ([first, rows, columns, last], [.., channels]) = (weights.dims()?, input.dims::<4>()?);
    // A depthwise multiplier is stored too, before the activation, but the shapes decide it.
    let (kind, activation_id, filters, each) = if form == Form::Depthwise {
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
    let window = cx.window(input, [rows, columns], &sliding)?;
    Ok(Geometry {
        window,
        input_channels: channels,
        groups,
        output: Shape::new(&[window.batches, window.rows.output, window.columns.output, filters])?,
        activation: Activation::read(&options, activation_id)?,
    })
}

fn rows(op: &Node, input: &Tensor, weights: &Tensor) -> Result<Geometry> {
    let ([units, depth], options) = (weights.dims()?, op.options(OptionsKind::FullyConnected)?);
    options.within(Field::new(1, "weights_format", 0i8), 0..=0)?;
    let (rows, last) = (input.count() / depth.max(1), input.shape.len().saturating_sub(1));
    let keeps_axes = options.get(Field::new(2, "keep_num_dims", false));
    if keeps_axes || rows * depth != input.count() {
        input.expect_dim(last, depth)?;
    }
    Ok(Geometry {
        window: Window::points(rows),
        input_channels: depth,
        groups: 1,
        output: if keeps_axes {
            input.shape.with(last, units)?
        } else {
            Shape::new(&[rows, units])?
        },
        activation: Activation::read(&options, 0)?,
    })
}
