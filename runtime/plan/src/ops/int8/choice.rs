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
    /// It takes [`Rows`] for its parameters, and not the layer.
    is_rows: bool,
    suit: Suit,
}

/// Makes the constants as a kernel takes them. If that cannot be done, they still suit the plain
/// kernel.
type Suit = fn(&mut Lowering, &mut Constants, &Layer) -> Result<bool>;

/// Each operator has its own, so that a firmware links only the planning that it may need. The
/// instruction set comes from the lowering, where it is a constant on the device.
pub(super) type Choose = fn(&Lowering, &Layer) -> Option<Choice>;

/// A fully connected layer may take this much scratch for the convolution tile, or else as much as
/// its input and output together.
const TILE_SCRATCH_BYTES: usize = 1024;

pub(super) fn for_conv(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    if conv::is_pointwise(layer) {
        for_points(cx, layer, usize::MAX)
    } else {
        tile(cx, layer, suit_tile)
    }
}

pub(super) fn for_depthwise(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    let own = |kernel, needs| Choice {
        kernel,
        needs,
        is_rows: false,
        suit: |cx, constants, _| constants.tame(cx, false),
    };
    // Otherwise each channel is a group of an ordinary convolution, which is the best for just one.
    let sliding = sliding::needs(cx.core(), layer).filter(|_| layer.input_channels > 1);
    (sliding.map(|needs| own(steps::SLIDING.name, needs)))
        .or_else(|| {
            depthwise::needs(cx.core(), layer).map(|needs| own(steps::DEPTHWISE.name, needs))
        })
        .or_else(|| tile(cx, layer, suit_tile_by_tap))
}

pub(super) fn for_fully_connected(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    for_points(cx, layer, TILE_SCRATCH_BYTES.max(layer.input_len() + layer.output_len()))
}

fn tile(cx: &Lowering, layer: &Layer, suit: Suit) -> Option<Choice> {
    const NAMES: [&str; 2] = [steps::CONV[0].name, steps::CONV[1].name];
    let kernel = NAMES[usize::from(layer.quantisation.is_rectified())];
    Some(Choice { kernel, needs: conv::needs(cx.core(), layer)?, is_rows: false, suit })
}

/// The tile if there are pixels enough to fill it and its scratch is `allowed`; else row by row.
#[inline(never)]
fn for_points(cx: &Lowering, layer: &Layer, allowed: usize) -> Option<Choice> {
    const NAMES: [&str; 2] = [steps::POINTWISE[0].name, steps::POINTWISE[1].name];
    let rows = layer.input_len() / layer.depth().max(1);
    if rows >= Layout::of(cx.core()).conv.min_pixels
        && let Some(needs) = conv::needs(cx.core(), layer)
        && needs.scratch_words <= allowed / 4
    {
        let kernel = NAMES[usize::from(layer.quantisation.is_rectified())];
        return Some(Choice { kernel, needs, is_rows: false, suit: suit_tile });
    }
    for_rows(cx, layer)
}

#[inline(never)]
pub(super) fn for_rows(cx: &Lowering, layer: &Layer) -> Option<Choice> {
    let rows = layer.input_len() / layer.depth().max(1);
    let Layer { input_channels: depth, output_channels: units, quantisation, .. } = *layer;
    let needs = FullyConnected::new(cx.core(), depth, units, quantisation).needs(cx.core(), rows);
    Some(Choice { kernel: steps::FULLY_CONNECTED.name, needs, is_rows: true, suit: suit_rows })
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
    let may_share = fast.is_none_or(|choice| choice.is_rows);
    let constants = &mut Constants::blank(&weighted.layer);
    constants.read(cx, op, weighted, may_share)?;
    if let Some(choice) = &fast
        && !(choice.suit)(cx, constants, &weighted.layer)?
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
        Some(&Choice { kernel, needs, is_rows: true, .. }) => {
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

fn suit_rows(cx: &mut Lowering, constants: &mut Constants, _: &Layer) -> Result<bool> {
    let is_tame = constants.tame(cx, false)?;
    let may_fold = Layout::of(cx.core()).matvec.wants_folded_bias || cx.at_build_time();
    if is_tame && may_fold && constants.are_known() {
        constants.fold(cx, 0)?;
    }
    Ok(is_tame)
}

#[inline(never)]
fn suit_tile(cx: &mut Lowering, constants: &mut Constants, layer: &Layer) -> Result<bool> {
    let origin = Layout::of(cx.core()).conv.origin;
    let must_know = origin != layer.quantisation.input_zero;
    if must_know && !constants.are_known() || !constants.tame(cx, true)? {
        return Ok(false);
    }
    constants.fold(cx, origin).map(|()| true)
}

/// For depthwise weights, which have each tap's together.
fn suit_tile_by_tap(cx: &mut Lowering, constants: &mut Constants, layer: &Layer) -> Result<bool> {
    if constants.order != WeightOrder::by_filter(layer) {
        if !constants.are_known() {
            return Ok(false);
        }
        constants.order_by_filter(cx, layer)?;
    }
    suit_tile(cx, constants, layer)
}
