//! Shape arithmetic. It is evaluated at load wherever its inputs are constant.

use super::Indexed;
use crate::ops::prelude::*;
use crate::ops::runtime_operands::{CONTRADICTS_SHAPE, any_runtime, fault_of, stored_shape};
use goldcrest_kernels::movement::indices::Indices;
use goldcrest_kernels::slices::rows_mut;

operators! {
    SHAPE: SHAPE(Output(0): I32 | I64) => lower_shape, [], Tflm;
    RANK: RANK(Output(0): I32 | I64) => lower_rank, [], LiteRt;
    /// With bounds that arrive at run time. List it before the other rows of RANGE.
    RANGE_RUNTIME: RANGE() given |cx, op| any_runtime(cx, op, &[0, 1, 2])
        => lower_runtime_range, [RUNTIME_RANGE, RUNTIME_FLOAT_RANGE], LiteRt;
    RANGE: RANGE(Input(0): I32 | I64) => lower_range::<IntegerRange>, [], LiteRt;
    RANGE_F32: RANGE(Input(0): F32) => lower_range::<FloatRange>, [], LiteRt;
    BROADCAST_ARGS: BROADCAST_ARGS(Input(0): I32 | I64)
        => lower_broadcast_args, [BROADCAST_SHAPES], Tflm;
}

/// Makes the output a constant of the integers that `value` gives for each position.
fn integer_output(
    cx: &mut Lowering,
    op: &Node,
    shape: &[u32],
    value: &dyn Fn(usize) -> Result<u32>,
) -> Result<()> {
    let declared = op.declared(Slot::Output(0))?;
    declared.expect_type(DType::I32 | DType::I64)?;
    let size = declared.dtype.size() as usize;
    let bytes = cx.constant_output(op, 0, declared.dtype, shape)?;
    for (position, element) in rows_mut(bytes, size).enumerate() {
        write_integer(element, value(position)?.into());
    }
    Ok(())
}

fn write_integer(element: &mut [u8], value: i64) {
    element.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
}

fn lower_shape(cx: &mut Lowering, op: &Node) -> Result<()> {
    let shape = cx.input(op, 0)?.shape;
    integer_output(cx, op, &[shape.len() as u32], &|axis| shape.at(axis).copied())
}

fn lower_rank(cx: &mut Lowering, op: &Node) -> Result<()> {
    let rank = cx.input(op, 0)?.shape.len();
    integer_output(cx, op, &[], &|_| Ok(rank as u32))
}

const NEVER_ENDS: Problem = Problem::Invalid("the range does not move towards its limit");

/// The values from a start to a limit.
trait Sequence: Sized {
    /// From the bytes of the start, the limit and the step. It also gives the number of values.
    fn new(bounds: [&[u8]; 3]) -> Result<(Self, u32)>;

    fn write(self, output: &mut [u8]);
}

/// A little-endian signed integer of any width.
fn read_integer(bytes: &[u8]) -> i64 {
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8) >> 7);
    bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte))
}

struct IntegerRange {
    start: i64,
    step: i64,
    /// The bytes of each value.
    size: usize,
}

impl Sequence for IntegerRange {
    fn new(bounds: [&[u8]; 3]) -> Result<(Self, u32)> {
        let [start, limit, step] = bounds.map(read_integer);
        if step == 0 || (start != limit && (start < limit) != (step > 0)) {
            return Err(NEVER_ENDS);
        }
        let count = limit.abs_diff(start).div_ceil(step.unsigned_abs());
        Ok((Self { start, step, size: bounds[0].len() }, count.try_into().unwrap_or(u32::MAX)))
    }

    fn write(self, output: &mut [u8]) {
        for (i, element) in output.chunks_exact_mut(self.size.max(1)).enumerate() {
            write_integer(element, self.start.wrapping_add(self.step.wrapping_mul(i as i64)));
        }
    }
}

struct FloatRange {
    start: f32,
    step: f32,
}

impl Sequence for FloatRange {
    fn new(bounds: [&[u8]; 3]) -> Result<(Self, u32)> {
        let [start, limit, step] = bounds.map(|bytes| f32::from_bits(read_integer(bytes) as u32));
        let steps = (limit - start) / step;
        if !(0.0..f32::INFINITY).contains(&steps) {
            return Err(NEVER_ENDS);
        }
        Ok((Self { start, step }, libm::ceilf(steps) as u32))
    }

    fn write(self, output: &mut [u8]) {
        // LiteRT adds the step repeatedly, so its rounding errors accumulate. This does the same.
        let mut value = self.start;
        for element in output.as_chunks_mut().0 {
            *element = value.to_le_bytes();
            value += self.step;
        }
    }
}

/// The start, the limit and the step, and their type.
fn range_bounds(cx: &mut Lowering, op: &Node) -> Result<([Operand; 3], DType)> {
    let (dtype, mut bounds) = (op.declared(Slot::Output(0))?.dtype, [Operand::NONE; 3]);
    for (index, bound) in bounds.iter_mut().enumerate() {
        let input = cx.input(op, index)?;
        input.expect_type(dtype)?;
        input.expect_count(1)?;
        *bound = input.data;
    }
    Ok((bounds, dtype))
}

fn lower_range<S: Sequence>(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (bounds, dtype) = range_bounds(cx, op)?;
    let bytes =
        |i: u16| cx.constant(bounds[usize::from(i)]).ok_or(Problem::NotConstant(Slot::Input(i)));
    let (range, count) = S::new([bytes(0)?, bytes(1)?, bytes(2)?])?;
    range.write(cx.constant_output(op, 0, dtype, &[count])?);
    Ok(())
}

fn lower_runtime_range(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (bounds, dtype) = range_bounds(cx, op)?;
    cx.input(op, 0)?.expect_type(DType::I32 | DType::I64 | DType::F32)?;
    let count = stored_shape(op)?.count();
    let output = cx.output(op, 0, dtype, &[count])?.data;
    // An empty output is not listed, so that the step stays and still checks the bounds.
    let outputs = if count == 0 { &[] } else { core::slice::from_ref(&output) };
    cx.emit(cx.row_kernel(usize::from(dtype == DType::F32))?, &count, &bounds, outputs)
}

fn run_range<S: Sequence>(io: &mut Io) -> Result<Flow, Fault> {
    let (range, count) = S::new([io.input(0)?, io.input(1)?, io.input(2)?]).map_err(fault_of)?;
    if count != *io.params()? {
        return Err(CONTRADICTS_SHAPE);
    }
    range.write(io.output(0)?);
    Ok(Flow::Next)
}

const RUNTIME_RANGE: Kernel = Kernel::new("runtime_range", run_range::<IntegerRange>);
const RUNTIME_FLOAT_RANGE: Kernel = Kernel::new("runtime_range_f32", run_range::<FloatRange>);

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
