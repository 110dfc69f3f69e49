//! The steps of the layers with weights. Their inputs are the activations, the weights, the bias,
//! the [`WeightedLayer`], and then the scales or the multipliers. Their second output is scratch.

use super::forms::TANH_INPUT_SCALE;
use crate::ops::prelude::*;
use goldcrest_kernels::fixed::FloatClamp;
use goldcrest_kernels::math::{tanh, tanh_in_place};
use goldcrest_kernels::nn::{
    self, Accumulator, Bias, Convolution, Float, Quantized, Rescale, Rescaling, WeightedLayer, fast,
};
use goldcrest_kernels::unary::Integer;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HybridParams {
    pub clamp: FloatClamp,
    pub asymmetric: u32,
}

/// An input that is a table of one record.
pub(super) fn record<'a, T: Pod>(io: &Io<'a>, index: usize) -> Result<&'a T, Fault> {
    io.input(index)?.first().ok_or(Fault::BrokenPlan)
}

pub(super) fn float<L: WeightedLayer>(io: &mut Io) -> Result<Flow, Fault> {
    let float = Float { bias: io.input(2)?, clamp: *io.params()? };
    finished(nn::run_layer(record::<L>(io, 3)?, &float, io.input(0)?, io.input(1)?, io.output(0)?))
}

pub(super) fn fast_float<L: WeightedLayer + Into<Convolution>>(io: &mut Io) -> Result<Flow, Fault> {
    let (layer, float) = (*record::<L>(io, 3)?, Float { bias: io.input(2)?, clamp: *io.params()? });
    finished(fast::float(
        &layer.into(),
        &float,
        (io.input(0)?, io.input(1)?, io.output(0)?),
        io.output(1)?,
    ))
}

pub(super) fn hybrid<L: WeightedLayer>(io: &mut Io) -> Result<Flow, Fault> {
    let &HybridParams { clamp, asymmetric } = io.params()?;
    let (layer, how) =
        (record::<L>(io, 3)?, (Float { bias: io.input(2)?, clamp }, asymmetric != 0));
    let weights = (io.input(1)?, io.input(4)?);
    finished(nn::run_hybrid(layer, how, io.input(0)?, weights, io.output(0)?, io.output(1)?))
}

fn rescale<'a>(io: &Io<'a>) -> Result<Rescale<'a>, Fault> {
    let common: Rescaling = *io.params()?;
    let bias = match common.bias_size {
        2 => Bias::I16(io.input(2)?),
        4 => Bias::I32(io.input(2)?),
        _ => Bias::I64(io.input(2)?),
    };
    Ok(Rescale { common, multipliers: io.input(4)?, bias })
}

/// The types are those of [`Quantized`].
pub(super) fn quantized<L: WeightedLayer, I: Integer, W: Integer, S: Accumulator, O: Integer>(
    io: &mut Io,
) -> Result<Flow, Fault> {
    let arithmetic = Quantized::<I, W, S, O>::from(rescale(io)?);
    finished(nn::run_layer(
        record::<L>(io, 3)?,
        &arithmetic,
        io.input(0)?,
        io.input(1)?,
        io.output(0)?,
    ))
}

pub(super) fn fast_16x8<L: WeightedLayer + Into<Convolution>>(io: &mut Io) -> Result<Flow, Fault> {
    let (layer, operands) = (*record::<L>(io, 3)?, (io.input(0)?, io.input(1)?, io.output(0)?));
    finished(fast::wide(&layer.into(), &rescale(io)?, operands, io.output(1)?))
}

pub(super) const TANH: Kernel = Kernel::new("fused_tanh_f32", |io| {
    tanh_in_place(io.output(0)?);
    Ok(Flow::Next)
});

pub(super) const TANH_OF_SUMS: Kernel = Kernel::new("fused_tanh_i16", |io| {
    let affine: Affine = *io.params()?;
    let quantize = |real| i16::saturate(affine.quantize(real));
    io.in_out()?.map(|_, sum: i32| quantize(tanh(sum as f32 * TANH_INPUT_SCALE)));
    Ok(Flow::Next)
});
