//! Shape arithmetic, which prepare works out.

use super::Indexed;
use crate::lower::prelude::*;
use goldcrest_kernels::movement::indices::Indices;

operators! {
    SHAPE: SHAPE(Output(0): I32 | I64) => lower_shape, [], Tflm;
    RANK: RANK(Output(0): I32 | I64) => lower_rank, [], LiteRt;
    RANGE: RANGE(Input(0): I32 | I64) => lower_range, [], LiteRt;
    RANGE_F32: RANGE(Input(0): F32) => lower_float_range, [], LiteRt;
    BROADCAST_ARGS: BROADCAST_ARGS(Input(0): I32 | I64)
        => lower_broadcast_args, [BROADCAST_SHAPES], Tflm;
}

/// Makes the output a constant of the integers that `value` gives for each position.
fn integer_output(
    cx: &mut Lowering,
    op: &Node,
    shape: &[u32],
    value: &dyn Fn(usize) -> i64,
) -> Result<()> {
    let declared = op.declared(Slot::Output(0))?;
    declared.expect_type(DType::I32 | DType::I64)?;
    let size = declared.dtype.size() as usize;
    let bytes = cx.constant_output(op, 0, declared.dtype, shape)?;
    for (position, element) in bytes.chunks_exact_mut(size).enumerate() {
        write_integer(element, value(position));
    }
    Ok(())
}

fn write_integer(element: &mut [u8], value: i64) {
    element.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
}

fn lower_shape(cx: &mut Lowering, op: &Node) -> Result<()> {
    let shape = cx.input(op, 0)?.shape;
    integer_output(cx, op, &[shape.len() as u32], &|axis| shape[axis].into())
}

fn lower_rank(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rank = cx.input(op, 0)?.shape.len();
    integer_output(cx, op, &[], &|_| rank as i64)
}

const NEVER_ENDS: Problem = Problem::Invalid("the range does not move towards its limit");

/// The bytes of the start, the limit and the step, each at the top of a word.
fn range_bounds(cx: &mut Lowering, op: &Node) -> Result<([i64; 3], DType)> {
    let (dtype, mut bounds) = (op.declared(Slot::Output(0))?.dtype, [0; 3]);
    for (index, bound) in bounds.iter_mut().enumerate() {
        let input = cx.input(op, index)?;
        input.expect_type(dtype)?;
        input.expect_count(1)?;
        let bytes = cx.constant(input.data).ok_or(Problem::NotConstant(input.slot))?;
        *bound = bytes.iter().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56) as i64;
    }
    Ok((bounds, dtype))
}

fn lower_range(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (bounds, dtype) = range_bounds(cx, op)?;
    let [start, limit, step] = bounds.map(|bound| bound >> (64 - dtype.bits()));
    if step == 0 || (start != limit && (start < limit) != (step > 0)) {
        return Err(NEVER_ENDS);
    }
    let count = limit.abs_diff(start).div_ceil(step.unsigned_abs()).try_into().unwrap_or(u32::MAX);
    integer_output(cx, op, &[count], &|i| start.wrapping_add(step.wrapping_mul(i as i64)))
}

fn lower_float_range(cx: &mut Lowering, op: &Node) -> Result<()> {
    let [mut value, limit, step] =
        range_bounds(cx, op)?.0.map(|bound| f32::from_bits((bound >> 32) as u32));
    let steps = (limit - value) / step;
    if !(0.0..f32::INFINITY).contains(&steps) {
        return Err(NEVER_ENDS);
    }
    let bytes = cx.constant_output(op, 0, DType::F32, &[libm::ceilf(steps) as u32])?;
    // The peer adds the step up, and its rounding with it.
    for element in bytes.as_chunks_mut().0 {
        *element = value.to_le_bytes();
        value += step;
    }
    Ok(())
}

fn lower_broadcast_args(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (a, b) = (cx.input(op, 0)?, cx.input(op, 1)?);
    b.expect_type(a.dtype)?;
    let ([a_rank], [b_rank]) = (a.dims()?, b.dims()?);
    let output = cx.output(op, 0, a.dtype, &[a_rank.max(b_rank)])?;
    cx.emit(
        BROADCAST_SHAPES,
        &Indexed::new([a_rank, b_rank], &b)?,
        &[a.data, b.data],
        &[output.data],
    )
}

const BROADCAST_SHAPES: Kernel = Kernel::new("broadcast_shapes", |io| {
    let ([a_rank, b_rank], b) = Indexed::<[u32; 2]>::read(io)?;
    let a = Indices { bytes: io.input(0)?, ..b };
    let elements = io.output::<u8>(0)?.rchunks_exact_mut(b.size.max(1) as usize);
    for (from_end, element) in (1..).zip(elements) {
        let dim = |shape: Indices, rank: u32| {
            rank.checked_sub(from_end).map_or(Ok(1), |axis| shape.get(axis as usize))
        };
        match (dim(a, a_rank)?, dim(b, b_rank)?) {
            (1, dim) | (dim, 1) => write_integer(element, dim.into()),
            (dim, other) if dim == other => write_integer(element, dim.into()),
            _ => return Err(Fault::Invalid("the two shapes do not broadcast")),
        }
    }
    Ok(Flow::Next)
});
