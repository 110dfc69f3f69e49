//! Which kernel runs a layer with weights: a function of its shapes and the instruction set, unless
//! its constants rule the fast kernels out.

use super::constants::Constants;
use super::steps::{self, Plain, Rows};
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

/// A fast kernel, and what it needs for a layer.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    /// The kernel's name.
    kernel: &'static str,
    needs: Needs,
    method: Method,
}

/// How a kernel takes its constants.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Tile,
    Depthwise,
    Rows,
}

/// Each operator has its own, so that a firmware links only the planning that it may need. The
/// instruction set comes from the lowering, where it is a constant on the device.
pub(super) type Choose = fn(&Lowering, &Layer) -> Option<Choice>;

/// A fully connected layer may take this much scratch for the convolution tile, or else as much as
/// its input and output together.
const TILE_SCRATCH_BYTES: usize = 1024;

pub(super) fn for_conv(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    if conv::is_pointwise(layer) { for_points(cx, layer, usize::MAX) } else { tile(cx, layer) }
}

pub(super) fn for_depthwise(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    let own = |kernel, needs| Choice { kernel, needs, method: Method::Depthwise };
    // Otherwise each channel is a group of an ordinary convolution, which is the best for just one.
    let sliding = sliding::needs(cx.isa(), layer).filter(|_| layer.input_channels > 1);
    (sliding.map(|needs| own(steps::SLIDING.name, needs)))
        .or_else(|| {
            depthwise::needs(cx.isa(), layer).map(|needs| own(steps::DEPTHWISE.name, needs))
        })
        .or_else(|| tile(cx, layer))
}

pub(super) fn for_fully_connected(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    for_points(cx, layer, TILE_SCRATCH_BYTES.max(layer.input_len() + layer.output_len()))
}

fn tile(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    const NAMES: [&str; 2] = [steps::CONV[0].name, steps::CONV[1].name];
    let kernel = NAMES[usize::from(layer.quantisation.is_rectified())];
    Some(Choice { kernel, needs: conv::needs(cx.isa(), layer)?, method: Method::Tile })
}

/// The tile if there are pixels enough to fill it and its scratch is `allowed`; else row by row.
#[inline(never)]
fn for_points(cx: &Lowering, layer: &Layer, allowed: usize) -> Option<Choice> {
    const NAMES: [&str; 2] = [steps::POINTWISE[0].name, steps::POINTWISE[1].name];
    let rows = layer.input_len() / layer.depth().max(1);
    if rows >= Layout::of(cx.isa()).conv.pixels.clamp(2, 3)
        && let Some(needs) = conv::needs(cx.isa(), layer)
        && needs.scratch_words <= allowed / 4
    {
        let kernel = NAMES[usize::from(layer.quantisation.is_rectified())];
        return Some(Choice { kernel, needs, method: Method::Tile });
    }
    let Layer { input_channels: depth, output_channels: units, quantisation, .. } = *layer;
    let needs = FullyConnected::new(cx.isa(), depth, units, quantisation).needs(cx.isa(), rows);
    Some(Choice { kernel: steps::FULLY_CONNECTED.name, needs, method: Method::Rows })
}

/// Emits the layer's steps. Its parts are not inlined, because the stack counts towards RAM.
#[inline(never)]
pub(super) fn emit(
    cx: &mut Lowering,
    op: &Node,
    weighted: &Weighted,
    choose: Choose,
) -> Result<()> {
    let is_plain = cx.isa() == Isa::Portable || weighted.is_tanh;
    let mut fast = if is_plain { None } else { choose(cx, &weighted.layer) };
    let may_share = fast.is_none_or(|choice| choice.method == Method::Rows);
    let constants = &mut Constants::blank(&weighted.layer);
    constants.read(cx, op, weighted, may_share)?;
    if let Some(choice) = &fast
        && !suit(cx, constants, &weighted.layer, choice.method)?
    {
        fast = None;
    }
    emit_step(cx, weighted, constants, fast.as_ref())
}

#[inline(never)]
fn emit_step(
    cx: &mut Lowering,
    weighted: &Weighted,
    constants: &mut Constants,
    fast: Option<&Choice>,
) -> Result<()> {
    let layer = &weighted.layer;
    let (rows, plain);
    let (kernel, params, needs) = match fast {
        Some(&Choice { kernel, needs, method: Method::Rows }) => {
            let Constants { quantisation, shared, .. } = *constants;
            rows = Rows { units: layer.output_channels, quantisation, shared };
            (kernel, bytemuck::bytes_of(&rows), needs)
        }
        Some(&Choice { kernel, needs, .. }) => (kernel, bytemuck::bytes_of(layer), needs),
        None => {
            constants.repeat_shared(cx, 1)?;
            plain = Plain { layer: *layer, order: constants.order, sum_scale: weighted.sum_scale };
            let kernel = if weighted.is_tanh { steps::PLAIN_TANH.name } else { steps::PLAIN.name };
            (kernel, bytemuck::bytes_of(&plain), Needs { scratch_words: 0, lead: layer.lead(1) })
        }
    };
    let inputs = [weighted.input, constants.unpacked(cx)?, constants.biases, constants.multipliers];
    let inputs = &inputs[..if constants.multipliers.len == 0 { 3 } else { 4 }];
    let scratch = cx.scratch(needs.scratch_words.saturating_mul(4).min(1 << 30) as u32)?;
    let outputs = [weighted.output, scratch];
    let at = cx.emit_named(kernel, params, inputs, &outputs)?;
    cx.allow_overlap(at, inputs, &outputs, needs.lead as u32);
    Ok(())
}

/// Makes the constants as `method` takes them. If that cannot be done, they still suit the plain
/// kernel.
#[inline(never)]
fn suit(
    cx: &mut Lowering,
    constants: &mut Constants,
    layer: &Layer,
    method: Method,
) -> Result<bool> {
    let (layout, input_zero) = (Layout::of(cx.isa()), layer.quantisation.input_zero);
    let is_tile = method == Method::Tile;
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
