//! Convolutions and fully connected layers. Each becomes one kind of [`Layer`].

use super::choice::{self, Choose, Form};
use super::steps::{
    CONV, DEPTHWISE, FULLY_CONNECTED, PLAIN, PLAIN_TANH, POINTWISE, SLIDING, TANH_STEPS, UNPACK,
};
use super::{layer, quantisation};
use crate::lower::prelude::*;
use goldcrest_kernels::int8::Layer;

operators! {
    CONV_2D_I8: CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Conv, choice::for_conv),
        [CONV[0], CONV[1], POINTWISE[0], POINTWISE[1], FULLY_CONNECTED, PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
    DEPTHWISE_CONV_2D_I8: DEPTHWISE_CONV_2D(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::Depthwise, choice::for_depthwise),
        [DEPTHWISE, SLIDING, CONV[0], CONV[1], PLAIN, PLAIN_TANH, UNPACK],
        Tflm;
    FULLY_CONNECTED_I8: FULLY_CONNECTED(Input(0): I8, Input(1): I8 | I4, Output(0): I8)
        => |cx, op| lower(cx, op, Form::FullyConnected, choice::for_fully_connected),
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
    /// The scale to which the multipliers bring a sum.
    pub sum_scale: f32,
}

#[inline(never)]
fn lower(cx: &mut Lowering, op: &Node, form: Form, choose: Choose) -> Result<()> {
    let (layer, none) = (Layer::zeroed(), Operand::NONE);
    let mut weighted = Weighted {
        form,
        layer,
        is_tanh: false,
        input: none,
        output: none,
        input_scale: 0.0,
        sum_scale: 0.0,
    };
    weighted.read(cx, op)?;
    choice::emit(cx, op, &weighted, choose)
}

impl Weighted {
    /// Not inlined, so that its tensors are off the stack before the constants are made.
    #[inline(never)]
    fn read(&mut self, cx: &mut Lowering, op: &Node) -> Result<()> {
        let [input, other] = &mut [Tensor::blank(); 2];
        cx.read_input(input, op, 0)?;
        cx.read_input(other, op, 1)?;
        let geometry = &mut Geometry::blank();
        match self.form {
            Form::FullyConnected => geometry.read_rows(op, input, other)?,
            Form::Conv | Form::Depthwise => geometry.read_convolution(cx, op, input, other)?,
        }
        let output = other;
        cx.make_output(output, op, 0, (DType::I8, &geometry.output), None)?;
        self.is_tanh = geometry.activation == Activation::Tanh;
        let activation = if self.is_tanh { Activation::None } else { geometry.activation };
        self.layer = layer(geometry, quantisation(input, output, activation)?);
        (self.input, self.input_scale) = (input.data, input.affine()?.scale);
        let steps = if self.is_tanh { TANH_STEPS } else { 1.0 };
        (self.output, self.sum_scale) = (output.data, output.affine()?.scale / steps);
        Ok(())
    }
}
