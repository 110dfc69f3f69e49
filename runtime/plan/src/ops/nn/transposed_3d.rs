//! CONV_3D_TRANSPOSE.

use super::shapes::{ArithmeticOptions, Weighted, stride_and_dilation};
use super::steps::{TANH, float};
use crate::lower::nonempty_dims;
use crate::ops::prelude::*;
use crate::tflite::fields::conv_3d_options;
use goldcrest_kernels::nn::{Convolution, Convolution3d, TransposedConvolution3d};
use goldcrest_kernels::window::Axis;

operators! {
    CONV_3D_TRANSPOSE_F32: CONV_3D_TRANSPOSE(Input(2): F32, Input(1): F32)
        => lower, [TRANSPOSED_3D, TANH], LiteRt;
}

const TRANSPOSED_3D: Kernel =
    Kernel::new("conv_3d_transpose_f32", float::<TransposedConvolution3d>);

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let wanted = cx.input(op, 0)?;
    wanted.expect_count(5)?;
    let shape = Shape::new(bytemuck::cast_slice(&cx.ints(&wanted)?))?;
    let (weights, input) = (cx.input(op, 1)?, cx.input(op, 2)?);
    let ([_, _, _, _, depth], [_, _, _, filters, _]) = (input.dims()?, nonempty_dims(&weights)?);
    input.expect_dim(0, *shape.at(0)?)?;
    weights.expect_dim(3, *shape.at(4)?)?;
    weights.expect_dim(4, depth)?;
    let bias = cx.optional_input(op, 3)?;
    bias.map_or(Ok(()), |bias| bias.expect_count(filters))?;

    let options = op.options(OptionsKind::Conv3d)?;
    let padding = Padding::read(&options)?;
    let axis = |i: usize, stride_id: u8| -> Result<Axis> {
        let (stride, dilation) = stride_and_dilation(&options, stride_id);
        // The padding is that of the convolution which leads from the output back to the input.
        let back = padding.axis(*shape.at(i + 1)?, *weights.shape.at(i)?, stride, dilation)?;
        input.expect_dim(i + 1, back.output)?;
        Ok(Axis { input: back.output, output: back.input, ..back })
    };
    let (planes, rows, columns) = (
        axis(0, conv_3d_options::STRIDE_D.id)?,
        axis(1, conv_3d_options::STRIDE_H.id)?,
        axis(2, conv_3d_options::STRIDE_W.id)?,
    );
    let layer =
        Convolution3d { planes, image: Convolution::ungrouped([rows, columns], depth, filters) };
    let arithmetic = ArithmeticOptions::of_convolution(Activation::read(
        &options,
        conv_3d_options::FUSED_ACTIVATION_FUNCTION,
    )?);
    let output = cx.output(op, 0, DType::F32, &shape)?;
    Weighted { input, weights, bias, output, layer, channel_axis: 3, arithmetic }.float(cx)
}
