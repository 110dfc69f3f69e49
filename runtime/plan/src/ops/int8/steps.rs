//! The kernels of the layers with weights, as steps.
//!
//! | Operand | Holds |
//! |---|---|
//! | inputs 0 and 1 | the input, and the weights |
//! | input 2 | a bias for each channel, then perhaps a byte for each that marks it as constant |
//! | input 3 | the multipliers' mantissas, then their right shifts |
//! | outputs 0 and 1 | the output, and the scratch |

use super::{no_scratch, window};
use crate::ops::prelude::*;
use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::in_out::InOut;
use goldcrest_kernels::int8::fully_connected::FullyConnected;
use goldcrest_kernels::int8::reference::{self, WeightOrder};
use goldcrest_kernels::int8::{
    Parameters, QuantParams, WindowLayer, conv, depthwise, depthwise_3x3, int4,
};
use goldcrest_kernels::{math, unary};

/// A mantissa and a shift.
pub(super) const MULTIPLIER_BYTES: usize = 5;

/// Before a fused tanh, a sum is scaled to this many steps for each of the output's.
pub(super) const TANH_STEPS: f32 = 64.0;

/// The general kernel, and then the one for an output with a fused ReLU.
pub(super) const CONV: [Kernel; 2] = [
    Kernel::of_kind("conv_i8", window(WindowKind::Convolution, conv::needs), |io| {
        run_layer(io, conv::conv::<false>)
    }),
    Kernel::of_kind("conv_relu_i8", window(WindowKind::Convolution, conv::needs), |io| {
        run_layer(io, conv::conv::<true>)
    }),
];

const POINTWISE_KIND: StepKind = window(WindowKind::Convolution, conv::pointwise_needs);

/// As [`CONV`].
pub(super) const POINTWISE: [Kernel; 2] = [
    Kernel::of_kind("pointwise_i8", POINTWISE_KIND, |io| run_layer(io, conv::pointwise::<false>)),
    Kernel::of_kind("pointwise_relu_i8", POINTWISE_KIND, |io| {
        run_layer(io, conv::pointwise::<true>)
    }),
];

pub(super) const DEPTHWISE: Kernel =
    Kernel::of_kind("depthwise_i8", window(WindowKind::Convolution, depthwise::needs), |io| {
        run_layer(io, depthwise::depthwise)
    });

pub(super) const DEPTHWISE_3X3: Kernel = Kernel::of_kind(
    "depthwise_3x3_i8",
    window(WindowKind::Convolution, depthwise_3x3::needs),
    |io| run_layer(io, depthwise_3x3::depthwise_3x3),
);

/// The parameters of [`FULLY_CONNECTED`]. They are few because a small network has many such steps.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    pub units: u32,
    pub quantization: QuantParams,
    /// The multiplier of every unit, if the step has no input 3.
    pub shared: Multiplier,
}

pub(super) const FULLY_CONNECTED: Kernel =
    Kernel::of_kind("fully_connected_i8", StepKind::Int8Dense, |io| {
        let Rows { units, quantization, shared } = io.params()?;
        let (mut parameters, shift) =
            (parameters(io, *units)?, [shared.shift.wrapping_neg() as i8]);
        if parameters.mantissas.is_empty() {
            (parameters.mantissas, parameters.shifts) =
                (core::slice::from_ref(&shared.mantissa), &shift);
        }
        let depth = parameters.weights.len() as u32 / (*units).max(1);
        let shape = FullyConnected::new(Isa::NATIVE, depth, *units, *quantization);
        finished(shape.run(&parameters, io.in_out()?, io.output(1)?))
    });

/// The parameters of the reference kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ReferenceParams {
    pub layer: WindowLayer,
    pub order: WeightOrder,
    /// The scale of a sum after its multiplier.
    pub sum_scale: f32,
}

impl ReferenceParams {
    const REFERENCE: WindowKind =
        WindowKind::ReferenceConvolution { order_offset: core::mem::offset_of!(Self, order) };

    const fn kind(kind: WindowKind) -> StepKind {
        StepKind::Int8Window {
            kind,
            layer_offset: core::mem::offset_of!(Self, layer),
            needs: no_scratch,
        }
    }
}

pub(super) const REFERENCE_CONV: Kernel =
    Kernel::of_kind("plain_conv_i8", ReferenceParams::kind(ReferenceParams::REFERENCE), |io| {
        let ReferenceParams { layer, order, .. } = io.params()?;
        finished(reference::conv(
            layer,
            order,
            &parameters(io, layer.output_channels)?,
            io.in_out()?,
        ))
    });

/// Applies a fused TANH to a sum that is finer than the output. A look-up table on the int8 output
/// would be up to two steps off.
pub(super) const REFERENCE_TANH: Kernel =
    Kernel::of_kind("plain_conv_tanh_i8", ReferenceParams::kind(WindowKind::Convolution), |io| {
        let ReferenceParams { layer, order, sum_scale } = io.params()?;
        let output = unary::Affine { scale: sum_scale * TANH_STEPS, zero_point: 0 };
        let tanh = |sum: i32| output.quantize(math::tanh(sum as f32 * sum_scale)).clamp(-256, 256);
        let parameters = parameters(io, layer.output_channels)?;
        finished(reference::conv_then(layer, order, &parameters, io.in_out()?, &tanh))
    });

/// From int4 to int8.
pub(crate) const UNPACK: Kernel = Kernel::new("unpack_weights_i4", |io| {
    int4::unpack(io.input(0)?, io.output(0)?);
    Ok(Flow::Next)
});

/// The int4 value at `index`. The first of two is the low half of their byte.
#[inline]
pub(super) fn nibble(packed: &[u8], index: usize) -> i8 {
    packed.get(index / 2).map_or(0, |&byte| (byte << (4 - index % 2 * 4)) as i8 >> 4)
}

type LayerKernel = fn(&WindowLayer, &Parameters<'_>, InOut<'_, i8>, &mut [u32]) -> Option<()>;

#[inline(never)]
fn run_layer(io: &mut Io, kernel: LayerKernel) -> Result<Flow, Fault> {
    let layer: &WindowLayer = io.params()?;
    finished(kernel(layer, &parameters(io, layer.output_channels)?, io.in_out()?, io.output(1)?))
}

#[inline(never)]
fn parameters<'a>(io: &Io<'a>, channels: u32) -> Result<Parameters<'a>, Fault> {
    let split = |bytes: &'a [u8], words: usize| {
        let (first, rest) = bytes.split_at_checked(words.checked_mul(4)?)?;
        Some((bytemuck::try_cast_slice::<u8, i32>(first).ok()?, rest))
    };
    let (biases, constant) = split(io.input(2)?, channels as usize).ok_or(Fault::BrokenPlan)?;
    let table =
        if io.input_count() > 3 { io.input(3)? } else { bytemuck::cast_slice::<i32, u8>(&[]) };
    let (mantissas, shifts) =
        split(table, table.len() / MULTIPLIER_BYTES).ok_or(Fault::BrokenPlan)?;
    let shifts = bytemuck::cast_slice(shifts);
    Ok(Parameters { weights: io.input(1)?, biases, mantissas, shifts, constant })
}
