//! Chooses the kernel for a layer with weights, from its shapes and the instruction set. If no fast
//! kernel can take the layer's constants, the reference kernel runs it.

use super::steps::{self, ReferenceParams, Rows};
use super::weighted::Weighted;
use crate::lower::int8::{FastKernel, Int8Constants, PrepareConstants};
use crate::ops::prelude::*;
use goldcrest_kernels::int8::fully_connected::FullyConnected;
use goldcrest_kernels::int8::reference::WeightOrder;
use goldcrest_kernels::int8::{Needs, Tiling, WindowLayer, conv, depthwise, depthwise_3x3};

/// The operator that a layer came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Conv,
    Depthwise,
    FullyConnected,
}

/// Chooses a fast kernel. Each operator has its own function, so that a firmware links only the
/// planning that it may need. The instruction set comes from the `Lowering`, where it is a constant
/// on the device.
pub(super) type Choose = fn(&Lowering, &WindowLayer) -> Option<FastKernel>;

/// A fully connected layer may take this much scratch for the convolution tile, or else as much as
/// its input and output together.
const TILE_SCRATCH_BYTES: usize = 1024;

pub(super) fn for_conv(cx: &Lowering, layer: &WindowLayer) -> Option<FastKernel> {
    if conv::is_pointwise(layer) {
        for_pointwise(cx, layer, usize::MAX)
    } else {
        tile(cx, layer, prepare_for_tile)
    }
}

pub(super) fn for_depthwise(cx: &Lowering, layer: &WindowLayer) -> Option<FastKernel> {
    let own = |kernel, needs| FastKernel {
        kernel,
        needs,
        is_rows: false,
        prepare: |cx, constants, _| constants.fit_fast_requantize(cx, false),
    };
    // If neither depthwise kernel applies, run the layer as a grouped convolution with a group for
    // each channel. That is also the fastest way for a single input channel.
    let depthwise_3x3 = depthwise_3x3::needs(cx.core(), layer).filter(|_| layer.input_channels > 1);
    (depthwise_3x3.map(|needs| own(steps::DEPTHWISE_3X3.name, needs)))
        .or_else(|| {
            depthwise::needs(cx.core(), layer).map(|needs| own(steps::DEPTHWISE.name, needs))
        })
        .or_else(|| tile(cx, layer, prepare_for_tile_by_tap))
}

pub(super) fn for_fully_connected(cx: &Lowering, layer: &WindowLayer) -> Option<FastKernel> {
    for_pointwise(cx, layer, TILE_SCRATCH_BYTES.max(layer.input_len() + layer.output_len()))
}

fn tile(cx: &Lowering, layer: &WindowLayer, prepare: PrepareConstants) -> Option<FastKernel> {
    const NAMES: [&str; 2] = [steps::CONV[0].name, steps::CONV[1].name];
    let kernel = NAMES[usize::from(layer.quantization.is_relu())];
    Some(FastKernel { kernel, needs: conv::needs(cx.core(), layer)?, is_rows: false, prepare })
}

/// Chooses the convolution tile if there are enough pixels to fill it and it needs at most
/// `allowed` bytes of scratch. Otherwise the layer runs as a fully connected one, row by row.
#[inline(never)]
fn for_pointwise(cx: &Lowering, layer: &WindowLayer, allowed: usize) -> Option<FastKernel> {
    const NAMES: [&str; 2] = [steps::POINTWISE[0].name, steps::POINTWISE[1].name];
    let rows = layer.input_len() / layer.depth().max(1);
    if rows >= Tiling::of(cx.core()).conv.min_pixels
        && let Some(needs) = conv::pointwise_needs(cx.core(), layer)
        && needs.scratch_words <= allowed / 4
    {
        let kernel = NAMES[usize::from(layer.quantization.is_relu())];
        return Some(FastKernel { kernel, needs, is_rows: false, prepare: prepare_for_tile });
    }
    for_rows(cx, layer)
}

#[inline(never)]
pub(super) fn for_rows(cx: &Lowering, layer: &WindowLayer) -> Option<FastKernel> {
    let rows = layer.input_len() / layer.depth().max(1);
    let WindowLayer { input_channels: depth, output_channels: units, quantization, .. } = *layer;
    let needs = FullyConnected::new(cx.core(), depth, units, quantization).needs(cx.core(), rows);
    Some(FastKernel {
        kernel: steps::FULLY_CONNECTED.name,
        needs,
        is_rows: true,
        prepare: prepare_for_rows,
    })
}

/// Emits the layer's steps. Its parts are not inlined, because the stack counts towards RAM.
#[inline(never)]
pub(super) fn emit(
    cx: &mut Lowering,
    op: &Node,
    weighted: &Weighted,
    choose: Choose,
) -> Result<()> {
    let uses_reference = cx.isa() == Isa::Portable || weighted.is_tanh;
    let mut fast = if uses_reference { None } else { choose(cx, &weighted.layer) };
    let may_share = fast.is_none_or(|choice| choice.is_rows);
    let constants = &mut Int8Constants::blank(&weighted.layer);
    constants.read(cx, op, weighted, may_share)?;
    if let Some(choice) = &fast {
        let is_fast = match cx.prepare_decoded {
            Some(prepare) => prepare(cx, constants, &weighted.layer, choice),
            None => (choice.prepare)(cx, constants, &weighted.layer),
        };
        if !is_fast? {
            fast = None;
        }
    }
    emit_step(cx, weighted, constants, fast.as_ref())
}

#[inline(never)]
fn emit_step(
    cx: &mut Lowering,
    weighted: &Weighted,
    constants: &mut Int8Constants,
    fast: Option<&FastKernel>,
) -> Result<()> {
    let layer = &weighted.layer;
    let (rows, reference);
    let (kernel, params, needs) = match fast {
        Some(&FastKernel { kernel, needs, is_rows: true, .. }) => {
            let Int8Constants { quantization, shared, .. } = *constants;
            rows = Rows { units: layer.output_channels, quantization, shared };
            (kernel, bytemuck::bytes_of(&rows), needs)
        }
        Some(&FastKernel { kernel, needs, .. }) => (kernel, bytemuck::bytes_of(layer), needs),
        None => {
            constants.repeat_shared(cx, 1)?;
            reference = ReferenceParams {
                layer: *layer,
                order: constants.order,
                sum_scale: weighted.sum_scale,
            };
            let kernel = if weighted.is_tanh {
                steps::REFERENCE_TANH.name
            } else {
                steps::REFERENCE_CONV.name
            };
            (
                kernel,
                bytemuck::bytes_of(&reference),
                Needs { scratch_words: 0, lead: layer.lead(1) },
            )
        }
    };
    let inputs = [weighted.input, constants.unpacked(cx)?, constants.biases, constants.multipliers];
    let inputs = &inputs[..if constants.multipliers.len == 0 { 3 } else { 4 }];
    let scratch = cx.scratch(needs.scratch_words.saturating_mul(4).min(1 << 30) as u32)?;
    let outputs = [weighted.output, scratch];
    let at = cx.emit_named(kernel, params, inputs, &outputs)?;
    cx.allow_overlap(at, inputs, &outputs, needs.lead as u32)?;
    Ok(())
}

fn prepare_for_rows(
    cx: &mut Lowering,
    constants: &mut Int8Constants,
    _: &WindowLayer,
) -> Result<bool> {
    let fits_fast_requantize = constants.fit_fast_requantize(cx, false)?;
    let may_fold = Tiling::of(cx.core()).matvec.wants_folded_bias || cx.at_build_time();
    if fits_fast_requantize && may_fold && constants.are_known() {
        constants.fold(cx, 0)?;
    }
    Ok(fits_fast_requantize)
}

#[inline(never)]
fn prepare_for_tile(
    cx: &mut Lowering,
    constants: &mut Int8Constants,
    layer: &WindowLayer,
) -> Result<bool> {
    let origin = Tiling::of(cx.core()).conv.origin;
    let must_know = origin != layer.quantization.input_zero;
    if must_know && !constants.are_known() || !constants.fit_fast_requantize(cx, true)? {
        return Ok(false);
    }
    constants.fold(cx, origin).map(|()| true)
}

/// As [`prepare_for_tile`], for depthwise weights. Those are stored tap by tap, and the tile needs
/// them filter by filter.
fn prepare_for_tile_by_tap(
    cx: &mut Lowering,
    constants: &mut Int8Constants,
    layer: &WindowLayer,
) -> Result<bool> {
    if constants.order != WeightOrder::by_filter(layer) {
        if !constants.are_known() {
            return Ok(false);
        }
        constants.order_by_filter(cx, layer)?;
    }
    prepare_for_tile(cx, constants, layer)
}
