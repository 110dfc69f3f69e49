//! Convolutions and fully connected layers. Each becomes one kind of [`Layer`].

use super::choice::{self, Form};
use super::quantisation;
use super::steps::{
    CONV, DEPTHWISE, FULLY_CONNECTED, PLAIN, PLAIN_TANH, POINTWISE, SLIDING, UNPACK,
};
use crate::lower::prelude::*;
use goldcrest_kernels::int8::Layer;

operators! {
    CONV_2D_I8: CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Conv),
        [CONV[0], CONV[1], POINTWISE[0], POINTWISE[1], FULLY_CONNECTED, PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
    DEPTHWISE_CONV_2D_I8: DEPTHWISE_CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Depthwise),
        [DEPTHWISE, SLIDING, CONV[0], CONV[1], PLAIN, PLAIN_TANH, UNPACK],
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

/// Not inlined, so that its tensors are off the stack before the constants are made.
#[inline(never)]
fn read(cx: &mut Lowering, op: &Node, form: Form) -> Result<Weighted> {
    let (input, weights) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let geometry = match form {
        Form::FullyConnected => Geometry::of_rows(op, &input, &weights)?,
        Form::Conv | Form::Depthwise => Geometry::of_convolution(cx, op, &input, &weights)?,
    };
    let output_channels = geometry.output_channels();
    let Geometry { window, input_channels, groups, output, activation } = geometry;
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
