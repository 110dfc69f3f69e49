//! SVDF.

use super::{FloatWeight, Scaled, TensorRef, float_activation, matrix_size, mode, scratch, state};
use crate::ops::prelude::*;
use crate::tflite::fields::svdf_options;
use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::recurrent::svdf::{Float, Quantized, SvdfDims, Tensors};
use goldcrest_kernels::recurrent::{Loops, Weight};
use goldcrest_kernels::unary::Integer;

operators! {
    SVDF_F32: SVDF(Input(0): F32, Input(1): F32) => lower_float::<f32>, [f32::SVDF], Tflm;
    SVDF_HYBRID: SVDF(Input(0): F32, Input(1): I8 | U8) => lower_float::<i8>, [i8::SVDF], LiteRt;
    SVDF_I8: SVDF(Input(0): I8, Input(1): I8, Input(2): I8 | I16)
        => lower_quantized, [STATE_I8, STATE_I16], Tflm;
}

const STATE_I8: Kernel = Kernel::new("svdf_i8", run_quantized::<i8>);
const STATE_I16: Kernel = Kernel::new("svdf_i8_state_i16", run_quantized::<i16>);

/// An operator, checked.
struct Svdf<'g> {
    dims: SvdfDims,
    options: Options<'g>,
    activation: Activation,
    input: Tensor<'g>,
    feature: Scaled,
    time: Scaled,
    bias: Operand,
    state: TensorRef,
    output: Tensor<'g>,
}

impl<'g> Svdf<'g> {
    /// Reads one whose time weights, bias and state have these types.
    fn read(
        cx: &mut Lowering,
        op: &Node<'g>,
        [time, bias, state_type]: [DType; 3],
    ) -> Result<Self> {
        let (options, input) = (op.options(OptionsKind::Svdf)?, cx.input(op, 0)?);
        let ([filters, inputs], [_, memory]) = (matrix_size(cx, op, 1)?, matrix_size(cx, op, 2)?);
        let rank = options.within(svdf_options::RANK, 1..=filters as i32)? as u32;
        if !filters.is_multiple_of(rank) {
            return Err(Problem::Value { of: svdf_options::RANK.name, found: rank as i32 });
        }
        let ([batches, _], units) = (input.dims()?, filters / rank);
        input.expect_dim(1, inputs)?;
        Ok(Self {
            dims: SvdfDims { inputs, units, rank, memory },
            options,
            activation: Activation::read(&options, svdf_options::FUSED_ACTIVATION_FUNCTION)?,
            input,
            feature: Scaled::read(
                cx,
                op,
                1,
                op.declared(Slot::Input(1))?.dtype,
                &[filters, inputs],
            )?,
            time: Scaled::read(cx, op, 2, time, &[filters, memory])?,
            bias: Scaled::optional(cx, op, 3, bias, &[units])?.data,
            state: state(cx, op, 4, state_type, [batches, filters * memory])?,
            output: cx.output(op, 0, input.dtype, &[batches, units])?,
        })
    }

    fn inputs(&self) -> [Operand; 4] {
        [self.input.data, self.feature.data, self.time.data, self.bias]
    }

    fn outputs(&self, cx: &mut Lowering, scratch_bytes: usize) -> Result<[Operand; 3]> {
        Ok([self.output.data, self.state.data, scratch(cx, scratch_bytes)?])
    }
}

fn lower_float<W: FloatWeight>(cx: &mut Lowering, op: &Node) -> Result<()> {
    let svdf = Svdf::read(cx, op, [op.declared(Slot::Input(1))?.dtype, DType::F32, DType::F32])?;
    let params = Float {
        dims: svdf.dims,
        activation: float_activation(svdf.activation)?,
        mode: mode(cx, &svdf.options, svdf_options::ASYMMETRIC_QUANTIZE_INPUTS.id),
        feature_scale: svdf.feature.scale,
        time_scale: svdf.time.scale,
    };
    let outputs = svdf.outputs(cx, params.scratch_bytes::<W>(cx.isa()))?;
    cx.emit(W::SVDF, &params, &svdf.inputs(), &outputs)
}

fn lower_quantized(cx: &mut Lowering, op: &Node) -> Result<()> {
    let width = op.declared(Slot::Input(2))?.dtype;
    let svdf = Svdf::read(cx, op, [width, DType::I32, width])?;
    let (input, state, output) = (svdf.input.affine()?, svdf.state.affine, svdf.output.affine()?);
    let params = Quantized {
        dims: svdf.dims,
        loops: Loops::of(cx.isa()),
        input_zero_point: input.zero_point,
        to_state: Multiplier::from_scales(input.scale, svdf.feature.scale, state.scale),
        state_zero_point: state.zero_point,
        to_output: Multiplier::from_scales(state.scale, svdf.time.scale, output.scale),
        output_zero_point: output.zero_point,
        clamp: svdf.activation.clamp(&svdf.output)?,
    };
    let outputs = svdf.outputs(cx, params.scratch_bytes(cx.isa()))?;
    cx.emit(
        if width == DType::I8 { STATE_I8 } else { STATE_I16 },
        &params,
        &svdf.inputs(),
        &outputs,
    )
}

fn tensors<'a, T: Pod, Feature: Pod, Time: Pod, B: Pod>(
    io: &Io<'a>,
) -> Result<Tensors<'a, T, Feature, Time, B>, Fault> {
    Ok(Tensors {
        input: io.input(0)?,
        feature: io.input(1)?,
        time: io.input(2)?,
        bias: io.input(3)?,
    })
}

pub(super) fn run_float<W: Weight>(io: &mut Io) -> Result<Flow, Fault> {
    finished(io.params::<Float>()?.run::<W>(
        &tensors(io)?,
        io.output(1)?,
        io.output(0)?,
        io.output(2)?,
    ))
}

fn run_quantized<S: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    finished(io.params::<Quantized>()?.run::<S>(
        &tensors(io)?,
        io.output(1)?,
        io.output(0)?,
        io.output(2)?,
    ))
}
