//! The int8 layers that decide how fast a network runs.
//!
//! | File | Job |
//! |---|---|
//! | `weighted` | convolutions and fully connected layers, as one type of layer |
//! | `choice` | which kernel runs such a layer |
//! | `constants` | its weights, biases and multipliers, as that kernel takes them |
//! | `decoded` | the same, when the weights are compressed or sparse |
//! | `steps` | those kernels, as steps |
//! | `pool`, `softmax`, `add` | the layers without weights |

pub(crate) mod add;
mod choice;
mod constants;
pub(crate) mod decoded;
mod pool;
mod softmax;
mod steps;
mod weighted;

use crate::ops::prelude::*;
use goldcrest_kernels::int8::{Needs, QuantParams, WindowLayer};

pub(crate) use steps::UNPACK;

gather_rows!(weighted, pool, softmax);

/// The zero points of an input and an output, and the bounds that `activation` sets.
#[inline(never)]
fn quantization(input: &Tensor, output: &Tensor, activation: Activation) -> Result<QuantParams> {
    let clamp = activation.clamp(output)?;
    Ok(QuantParams {
        input_zero: input.affine()?.zero_point as i8,
        output_zero: output.affine()?.zero_point as i8,
        min: clamp.min as i8,
        max: clamp.max as i8,
    })
}

fn layer(geometry: &Geometry, quantization: QuantParams) -> WindowLayer {
    let Geometry { window, input_channels, groups, .. } = *geometry;
    WindowLayer {
        window,
        input_channels,
        output_channels: geometry.output_channels(),
        groups,
        quantization,
    }
}

/// For a kernel whose parameters are its layer.
const fn window(kind: WindowKind, needs: fn(Isa, &WindowLayer) -> Option<Needs>) -> StepKind {
    StepKind::Int8Window { kind, layer_offset: 0, needs }
}

/// The needs of a kernel that can run any layer and uses no scratch.
fn no_scratch(_: Isa, layer: &WindowLayer) -> Option<Needs> {
    Some(Needs { scratch_words: 0, lead: layer.output_len() })
}
