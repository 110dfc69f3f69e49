//! Which kernel runs a layer with weights: a function of its shapes and the instruction set, unless
//! its constants rule the fast kernels out.

use super::constants::Constants;
use super::steps::{self, Plain, TANH_STEPS};
use super::weighted::Weighted;
use crate::lower::prelude::*;
use goldcrest_kernels::int8::fully_connected::FullyConnected;
use goldcrest_kernels::int8::plain::WeightOrder;
use goldcrest_kernels::int8::{Layer, Layout, Needs, conv, depthwise, sliding};

/// The operator that a layer came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Conv,
    Depthwise,
    FullyConnected,
}

/// A fast kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Conv,
    Pointwise,
    Depthwise,
    Sliding,
    Rows,
}

/// A fully connected layer may take this much scratch for the convolution tile, or else as much as
/// its input and output together.
const TILE_SCRATCH_BYTES: usize = 1024;

fn choose(isa: Isa, form: Form, layer: &Layer) -> Option<(Method, Needs)> {
    if isa == Isa::Portable {
        return None;
    }
    let tile = conv::needs(isa, layer);
    if form == Form::Depthwise {
        // Otherwise each channel is a group of an ordinary convolution, which is the best for one.
        let sliding = sliding::needs(isa, layer).filter(|_| layer.input_channels > 1);
        return (Some(Method::Sliding).zip(sliding))
            .or(Some(Method::Depthwise).zip(depthwise::needs(isa, layer)))
            .or(Some(Method::Conv).zip(tile));
    }
    if !conv::is_pointwise(layer) {
        return Some(Method::Conv).zip(tile);
    }
    let rows = layer.input_len() / layer.depth().max(1);
    let allowed = TILE_SCRATCH_BYTES.max(layer.input_len() + layer.output_len());
    let pays = |needs: &Needs| {
        rows >= Layout::of(isa).conv.pixels.clamp(2, 3)
            && (form == Form::Conv || needs.scratch_words <= allowed / 4)
    };
    Some(match tile.filter(pays) {
        Some(needs) => (Method::Pointwise, needs),
        None => (Method::Rows, as_rows(isa, layer).needs(isa, rows)),
    })
}

fn as_rows(isa: Isa, layer: &Layer) -> FullyConnected {
    let Layer { input_channels: depth, output_channels: units, quantisation, .. } = *layer;
    FullyConnected::new(isa, depth, units, quantisation)
}

/// Emits the layer's steps.
#[inline(never)]
pub(super) fn emit(cx: &mut Lowering, op: &Node, weighted: &Weighted) -> Result<()> {
    let (layer, isa) = (&weighted.layer, cx.isa());
    let fast = choose(isa, weighted.form, layer).filter(|_| !weighted.is_tanh);
    let sum_scale = weighted.output_scale / if weighted.is_tanh { TANH_STEPS } else { 1.0 };
    let may_share = matches!(fast, None | Some((Method::Rows, _)));
    let mut constants = Constants::read(cx, op, weighted, sum_scale, may_share)?;
    let fast = match fast {
        Some((method, _)) if !suit(cx, &mut constants, layer, method)? => None,
        fast => fast,
    };

    let (rows, plain, rectified);
    let (kernel, params, needs) = match fast {
        Some((Method::Rows, needs)) => {
            rows = as_rows(isa, &Layer { quantisation: constants.quantisation, ..*layer });
            (steps::FULLY_CONNECTED.name, bytemuck::bytes_of(&rows), needs)
        }
        Some((method, needs)) => {
            rectified = usize::from(layer.quantisation.is_rectified());
            let kernel = match method {
                Method::Conv => [steps::CONV[0].name, steps::CONV[1].name][rectified],
                Method::Pointwise => {
                    [steps::POINTWISE[0].name, steps::POINTWISE[1].name][rectified]
                }
                Method::Sliding => steps::SLIDING.name,
                _ => steps::DEPTHWISE.name,
            };
            (kernel, bytemuck::bytes_of(layer), needs)
        }
        None => {
            plain = Plain { layer: *layer, order: constants.order, sum_scale };
            let kernel = if weighted.is_tanh { steps::PLAIN_TANH.name } else { steps::PLAIN.name };
            (kernel, bytemuck::bytes_of(&plain), Needs { scratch_words: 0, lead: layer.lead(1) })
        }
    };
    let inputs = [weighted.input, constants.unpacked(cx)?, constants.biases, constants.multipliers];
    let scratch = cx.scratch(needs.scratch_words.saturating_mul(4).min(1 << 30) as u32)?;
    let outputs = [weighted.output, scratch];
    let at = cx.emit_named(kernel, params, &inputs, &outputs)?;
    cx.allow_overlap(at, &inputs, &outputs, needs.lead as u32);
    Ok(())
}

/// Makes the constants as `method` takes them. If that cannot be done, they still suit the plain
/// kernel.
fn suit(
    cx: &mut Lowering,
    constants: &mut Constants,
    layer: &Layer,
    method: Method,
) -> Result<bool> {
    let (layout, input_zero) = (Layout::of(cx.isa()), layer.quantisation.input_zero);
    let is_tile = matches!(method, Method::Conv | Method::Pointwise);
    let may_fold = layout.matvec.wants_folded_bias || cx.at_build_time();
    let origin = match method {
        _ if is_tile => layout.conv.origin,
        Method::Rows if may_fold && constants.are_known() => 0,
        _ => input_zero,
    };
    let reorders = is_tile && constants.order != WeightOrder::by_filter(layer);
    let must_know = reorders || origin != input_zero;
    if must_know && !constants.are_known() || !constants.tame(cx, is_tile)? {
        return Ok(false);
    }
    constants.fold(cx, origin)?;
    if reorders {
        constants.order_by_filter(cx, layer)?;
    }
    Ok(true)
}
