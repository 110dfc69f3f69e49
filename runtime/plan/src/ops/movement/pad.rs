//! Surrounds a tensor with a value, or with its own reflection.

use super::fill::{fill_with, fill_with_byte};
use super::route::{COPY, COPY_WITHIN, Route, stride};
use super::runtime_route::{self, RuntimeCopy};
use super::{at_least, counted_ints, per_axis, saturate};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::any_runtime;
use crate::tflite::fields::{mirror_pad_options, stablehlo_pad_options};

operators! {
    /// With paddings that arrive at run time. List it before `PAD`, if both are needed.
    PAD_RUNTIME: PAD() given has_runtime_paddings => lower_runtime_pad, [RUNTIME_PAD, COPY], LiteRt;
    PAD: PAD() => lower_pad, [COPY], Tflm;
    /// With paddings that arrive at run time. List it before `PADV2`, if both are needed.
    PADV2_RUNTIME: PADV2() given has_runtime_paddings => lower_runtime_pad, [RUNTIME_PAD, COPY], LiteRt;
    PADV2: PADV2() => lower_pad, [COPY], Tflm;
    /// With paddings that arrive at run time. List it before `MIRROR_PAD`, if both are needed.
    MIRROR_PAD_RUNTIME: MIRROR_PAD() given has_runtime_paddings => lower_runtime_mirror_pad, [RUNTIME_MIRROR_PAD], Tflm;
    MIRROR_PAD: MIRROR_PAD() => lower_mirror_pad, [COPY, COPY_WITHIN], Tflm;
    STABLEHLO_PAD: STABLEHLO_PAD() => lower_stablehlo_pad, [COPY], LiteRt;
}

/// Fills `output` with the stored value that means zero.
pub fn fill_with_zero(cx: &mut Lowering, output: &Tensor) -> Result<()> {
    match (output.dtype, output.quantization.zero_point(0)) {
        (DType::I8 | DType::U8, _) => fill_with_byte(cx, output.zero_point(0)? as u8, output),
        (DType::I16, found) if found != 0 => Err(Problem::ZeroPoint { slot: output.slot, found }),
        _ => fill_with_byte(cx, 0, output),
    }
}

/// The padded shape, and the route of the input into it. `edges` has the amounts before and after
/// each axis, which crop if they are negative. `gaps` has those between elements, if there are any.
fn place(input: &Shape, edges: &[i32], gaps: &[i32]) -> Result<(Shape, Route)> {
    let edges = edges.as_chunks::<2>().0;
    let pitch =
        |axis| Ok(at_least(0, gaps.get(axis).copied().unwrap_or(0), "the interior padding")? + 1);
    let mut shape = Shape::default();
    for (axis, (&dim, &[before, after])) in input.iter().zip(edges).enumerate() {
        let spread = (i64::from(dim) - 1) * i64::from(pitch(axis)?) + 1;
        let len = spread.max(0) + i64::from(before) + i64::from(after);
        shape.push(at_least(0, saturate(len), "a padded dimension")?)?;
    }

    let mut route = Route::default();
    for (axis, (&dim, &[before, after])) in input.iter().zip(edges).enumerate() {
        let pitch = pitch(axis)?;
        let cropped = |edge: i32| edge.min(0).unsigned_abs().div_ceil(pitch);
        let (from, to, first) = (stride(input, axis), stride(&shape, axis), cropped(before));
        let lands_at = before.wrapping_add_unsigned(first.wrapping_mul(pitch));
        route.skip(from.wrapping_mul(first as i32), to.wrapping_mul(lands_at));
        let len = dim.saturating_sub(first).saturating_sub(cropped(after));
        route.along(len, from, to.wrapping_mul(pitch as i32))?;
    }
    Ok((shape, route))
}

/// The amounts before and after each of `axes`, from a constant input.
pub fn paddings(cx: &mut Lowering, op: &Node, index: usize, axes: usize) -> Result<Ints> {
    let edges = counted_ints(cx, op, index, 2 * axes)?;
    check_paddings(&edges)?;
    Ok(edges)
}

#[inline(always)]
pub fn check_paddings(edges: &[i32]) -> Result<()> {
    edges.iter().try_for_each(|&edge| at_least(0, edge, "the padding").map(|_| ()))
}

fn lower_pad(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, value) = (cx.input(op, 0)?, cx.optional_input(op, 2)?);
    let edges = paddings(cx, op, 1, input.shape.len())?;
    let (shape, route) = place(&input.shape, &edges, &[])?;
    if shape == input.shape {
        return cx.alias(op, 0, input.dtype, &shape, &input).map(|_| ());
    }
    let zero = [input.quantization.zero_point(0) as u8];
    let pads_with_zero = value.is_none_or(|value| cx.constant(value.data) == Some(&zero));
    if pads_with_zero && cx.fuse_pad_into_convolution(op, &input, &edges)? {
        return Ok(());
    }
    let output = cx.output(op, 0, input.dtype, &shape)?;
    match value {
        Some(value) => fill_with(cx, &value, &output)?,
        None => fill_with_zero(cx, &output)?,
    }
    route.copy(cx, input.dtype, input.data, output.data)
}

fn lower_stablehlo_pad(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, value) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let options = op.options(OptionsKind::StablehloPad)?;
    let values = |field| per_axis(&options, field, input.shape.len());
    let (low, high) = (
        values(stablehlo_pad_options::EDGE_PADDING_LOW)?,
        values(stablehlo_pad_options::EDGE_PADDING_HIGH)?,
    );
    let edges = collect_ints(low.iter().zip(&high).flat_map(|(&a, &b)| [a, b]))?;
    let (shape, route) =
        place(&input.shape, &edges, &values(stablehlo_pad_options::INTERIOR_PADDING)?)?;
    let output = cx.output(op, 0, input.dtype, &shape)?;
    fill_with(cx, &value, &output)?;
    route.copy(cx, input.dtype, input.data, output.data)
}

/// The elements at an edge that its reflection leaves out: one for REFLECT, and none for SYMMETRIC.
fn left_out_of_reflection(op: &Node) -> Result<i32> {
    Ok(1 - op.options(OptionsKind::MirrorPad)?.within(mirror_pad_options::MODE, 0..=1)?)
}

/// Visits the routes that reflect a placed input within the output, one axis at a time. A corner is
/// right once the last of its axes has been reflected.
fn each_reflection(
    [input, output]: [&Shape; 2],
    edges: &[i32],
    left_out: i32,
    visit: &mut dyn FnMut(&Route) -> Result<()>,
) -> Result<()> {
    for (axis, (&dim, &[before, after])) in input.iter().zip(edges.as_chunks().0).enumerate() {
        let [outer, len, inner] = output.around(axis).map(|n| n as i32);
        for (amount, edge, outwards) in [(before, before, -1), (after, len - after - 1, 1)] {
            if amount > (dim as i32 - left_out).max(0) {
                return Err(Problem::Value { of: "the padding", found: amount });
            }
            let mut route = Route::default();
            route.skip((edge - outwards * left_out) * inner, (edge + outwards) * inner);
            route.along(outer as u32, len * inner, len * inner)?;
            route.along(amount as u32, -outwards * inner, outwards * inner)?;
            route.along(inner as u32, 1, 1)?;
            visit(&route)?;
        }
    }
    Ok(())
}

fn lower_mirror_pad(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, left_out) = (cx.input(op, 0)?, left_out_of_reflection(op)?);
    let edges = paddings(cx, op, 1, input.shape.len())?;
    let (shape, route) = place(&input.shape, &edges, &[])?;
    let output = cx.output(op, 0, input.dtype, &shape)?;
    route.copy(cx, input.dtype, input.data, output.data)?;
    let reflect = &mut |route: &Route| route.copy_within(cx, &output);
    each_reflection([&input.shape, &shape], &edges, left_out, reflect)
}

fn has_runtime_paddings(cx: &mut Lowering, op: &Node) -> bool {
    any_runtime(cx, op, &[1])
}

/// The output of a pad whose paddings arrive at run time.
fn runtime_output<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<Tensor<'g>> {
    let (rank, output) = (cx.input(op, 0)?.shape.len(), runtime_route::stored_output(cx, op)?);
    cx.input(op, 1)?.expect_count(2 * rank as u32)?;
    output.expect_rank(rank)?;
    Ok(output)
}

fn lower_runtime_pad(cx: &mut Lowering, op: &Node) -> Result<()> {
    let output = runtime_output(cx, op)?;
    match cx.optional_input(op, 2)? {
        Some(value) => fill_with(cx, &value, &output)?,
        None => fill_with_zero(cx, &output)?,
    }
    runtime_route::emit(cx, op, 1, 0i32, &output)
}

fn lower_runtime_mirror_pad(cx: &mut Lowering, op: &Node) -> Result<()> {
    let output = runtime_output(cx, op)?;
    runtime_route::emit(cx, op, 1, left_out_of_reflection(op)?, &output)
}

/// Copies the input to its place in the output, and gives the output's shape.
fn place_now(step: &mut RuntimeCopy<i32>) -> Result<Shape> {
    check_paddings(&step.operands[0])?;
    let (shape, route) = place(&step.input.shape, &step.operands[0], &[])?;
    step.expect_shape(&shape)?;
    step.copy(&route).map(|()| shape)
}

const RUNTIME_PAD: Kernel =
    Kernel::new("runtime_pad", |io| runtime_route::run(io, |step| place_now(step).map(|_| ())));

const RUNTIME_MIRROR_PAD: Kernel = Kernel::new("runtime_mirror_pad", |io| {
    runtime_route::run(io, |step| {
        let (input, output, edges) = (step.input.shape, place_now(step)?, step.operands[0].clone());
        each_reflection([&input, &output], &edges, step.options, &mut |by| step.copy_within(by))
    })
});
