//! Operators that read their input in another order, or more than once.

use super::route::{COPY, Route, bytes, stride};
use super::runtime_route;
use super::{AxisSet, Indexed, at_least, counted_ints, ints, per_axis, shape_from};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::{any_runtime, is_runtime};
use crate::tflite::fields::{
    reverse_sequence_options, stablehlo_broadcast_in_dim_options, stablehlo_transpose_options,
};
use goldcrest_kernels::movement::indexed::ReverseSequence;

operators! {
    /// With an order that arrives at run time. List it before `TRANSPOSE`, if both are needed.
    TRANSPOSE_RUNTIME: TRANSPOSE() given |cx, op| any_runtime(cx, op, &[1])
        => lower_runtime_transpose, [RUNTIME_TRANSPOSE], LiteRt;
    TRANSPOSE: TRANSPOSE() => lower_transpose, [COPY], Tflm;
    STABLEHLO_TRANSPOSE: STABLEHLO_TRANSPOSE() => lower_stablehlo_transpose, [COPY], Mathematics;
    TILE: TILE() => lower_tile, [COPY], LiteRt;
    BROADCAST_TO: BROADCAST_TO() => lower_broadcast_to, [COPY], Tflm;
    STABLEHLO_BROADCAST_IN_DIM: STABLEHLO_BROADCAST_IN_DIM()
        => lower_broadcast_in_dim, [COPY], Mathematics;
    /// With axes that arrive at run time. List it before `REVERSE_V2`, if both are needed.
    REVERSE_V2_RUNTIME: REVERSE_V2() given |cx, op| is_runtime(cx, op, 1)
        => lower_runtime_reverse, [RUNTIME_REVERSE], Tflm;
    REVERSE_V2: REVERSE_V2() => lower_reverse, [COPY], Tflm;
    REVERSE_SEQUENCE: REVERSE_SEQUENCE() => lower_reverse_sequence, [REVERSE_STARTS], LiteRt;
}

/// Adds the axes of `input` to an empty route and shape, in this order.
#[inline(always)]
fn permute(input: &Shape, order: &[i32], route: &mut Route, shape: &mut Shape) -> Result<()> {
    let mut seen = AxisSet::default();
    for &axis in order {
        let axis = seen.add(axis, input.len())?;
        let len = *input.at(axis)?;
        shape.push(len)?;
        route.read(len, stride(input, axis))?;
    }
    Ok(())
}

fn transpose(cx: &mut Lowering, op: &Node, input: &Tensor, order: &[i32]) -> Result<()> {
    let (mut route, mut shape) = (Route::default(), Shape::default());
    permute(&input.shape, order, &mut route, &mut shape)?;
    route.output(cx, op, 0, input, &shape)
}

fn lower_runtime_transpose(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, output) = (cx.input(op, 0)?, runtime_route::stored_output(cx, op)?);
    cx.input(op, 1)?.expect_count(input.shape.len() as u32)?;
    output.expect_count(input.count())?;
    runtime_route::emit(cx, op, 1, (), &output)
}

const RUNTIME_TRANSPOSE: Kernel = Kernel::new("runtime_transpose", |io| {
    runtime_route::run::<()>(io, |step| {
        let (mut route, mut shape) = (Route::default(), Shape::default());
        permute(&step.input.shape, &step.operands[0], &mut route, &mut shape)?;
        step.expect_shape(&shape)?;
        step.copy(&route)
    })
});

fn lower_transpose(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let order = counted_ints(cx, op, 1, input.shape.len())?;
    transpose(cx, op, &input, &order)
}

fn lower_stablehlo_transpose(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let order = per_axis(
        &op.options(OptionsKind::StablehloTranspose)?,
        stablehlo_transpose_options::PERMUTATION,
        input.shape.len(),
    )?;
    transpose(cx, op, &input, &order)
}

fn lower_tile(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let (mut route, mut shape) = (Route::default(), Shape::default());
    for (axis, &times) in counted_ints(cx, op, 1, input.shape.len())?.iter().enumerate() {
        let (len, times) = (*input.shape.at(axis)?, at_least(0, times, "a multiple")?);
        shape.push(len.saturating_mul(times))?;
        route.read(times, 0)?;
        route.read(len, stride(&input.shape, axis))?;
    }
    route.output(cx, op, 0, &input, &shape)
}

/// `places` has the axis of `shape` that each axis of the input becomes.
fn broadcast(
    cx: &mut Lowering,
    op: &Node,
    input: &Tensor,
    shape: &Shape,
    places: &[i32],
) -> Result<()> {
    let (mut strides, mut seen) = ([0; MAX_RANK], AxisSet::default());
    for (axis, &place) in places.iter().enumerate() {
        let place = seen.add(place, shape.len())?;
        if *input.shape.at(axis)? != 1 {
            input.expect_dim(axis, *shape.at(place)?)?;
            *strides.at_mut(place)? = stride(&input.shape, axis);
        }
    }
    let mut route = Route::default();
    shape.iter().zip(strides).try_for_each(|(&len, stride)| route.read(len, stride))?;
    route.output(cx, op, 0, input, shape)
}

fn lower_broadcast_to(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, shape) = (cx.input(op, 0)?, shape_from(cx, op, 1)?);
    let from_the_end: Ints = (-(input.shape.len() as i32)..0).collect();
    broadcast(cx, op, &input, &shape, &from_the_end)
}

fn lower_broadcast_in_dim(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let places = per_axis(
        &op.options(OptionsKind::StablehloBroadcastInDim)?,
        stablehlo_broadcast_in_dim_options::BROADCAST_DIMENSIONS,
        input.shape.len(),
    )?;
    broadcast(cx, op, &input, &op.declared(Slot::Output(0))?.shape, &places)
}

/// The route that reads `axes` of `input` backwards.
#[inline(always)]
fn reverse(input: &Shape, axes: &[i32]) -> Result<Route> {
    let (mut route, mut reversed) = (Route::default(), AxisSet::default());
    for &axis in axes {
        reversed.add(axis, input.len())?;
    }
    for (axis, &dim) in input.iter().enumerate() {
        let start_and_step = if reversed.has(axis) { [dim as i32 - 1, -1] } else { [0, 1] };
        route.read_range(input, axis, start_and_step, dim)?;
    }
    Ok(route)
}

fn lower_reverse(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    reverse(&input.shape, &ints(cx, op, 1)?)?.output(cx, op, 0, &input, &input.shape)
}

fn lower_runtime_reverse(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let output = cx.output(op, 0, input.dtype, &input.shape)?;
    runtime_route::emit(cx, op, 1, (), &output)
}

const RUNTIME_REVERSE: Kernel = Kernel::new("runtime_reverse", |io| {
    runtime_route::run::<()>(io, |step| step.copy(&reverse(&step.input.shape, &step.operands[0])?))
});

fn lower_reverse_sequence(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, lengths) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let (options, shape) = (op.options(OptionsKind::ReverseSequence)?, &input.shape);
    let mut seen = AxisSet::default();
    let time = seen.add(options.get(reverse_sequence_options::SEQ_DIM), shape.len())?;
    let batch = seen.add(options.get(reverse_sequence_options::BATCH_DIM), shape.len())?;
    lengths.expect_shape(&[*shape.at(batch)?])?;
    let run = stride(shape, time.max(batch));
    let in_runs = |axis: usize| {
        shape.at(axis).map(|&len| [len, stride(shape, axis) as u32 / run.max(1) as u32])
    };
    let (time, batch, run) = (in_runs(time)?, in_runs(batch)?, bytes(input.dtype, run)? as u32);
    let params = Indexed::new(ReverseSequence { time, batch, run }, &lengths)?;
    let output = cx.output(op, 0, input.dtype, shape)?;
    cx.emit(REVERSE_STARTS, &params, &[input.data, lengths.data], &[output.data])
}

const REVERSE_STARTS: Kernel = Kernel::new("reverse_sequence", |io| {
    let (reverse, lengths) = Indexed::<ReverseSequence>::read(io)?;
    reverse.run(io.input(0)?, lengths, io.output(0)?)?;
    Ok(Flow::Next)
});
