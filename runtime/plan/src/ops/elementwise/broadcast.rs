//! Code shared by the operators that broadcast their inputs.

use crate::ops::prelude::*;
use core::cell::Cell;
use goldcrest_kernels::elementwise::{Axes, MAX_AXES, Pair};

const _: () = assert!(MAX_RANK <= MAX_AXES);

/// The shape to which `shape` and `input` broadcast, aligned at their last axes.
pub(super) fn broadcast_shape(shape: &Shape, input: &Tensor) -> Result<Shape> {
    let (rank, mut joint) = (shape.len().max(input.shape.len()), Shape::default());
    for depth in (0..rank).rev() {
        let len_of = |shape: &Shape| shape.iter().rev().nth(depth).copied().unwrap_or(1);
        joint.push(match (len_of(shape), len_of(&input.shape)) {
            (1, len) | (len, 1) => len,
            (expected, found) if expected == found => found,
            (expected, found) => {
                let axis = (input.shape.len() - 1 - depth) as u8;
                return Err(Problem::Dimension { slot: input.slot, axis, expected, found });
            }
        })?;
    }
    Ok(joint)
}

/// The loops that broadcast `inputs` to `output`; absent if no input needs broadcasting.
pub(super) fn broadcast_axes(
    cx: &mut Lowering,
    output: &Shape,
    inputs: &[&[u32]],
) -> Result<Operand> {
    if inputs.iter().all(|input| input.iter().product::<u32>() == output.count()) {
        return Ok(Operand::NONE);
    }
    cx.table_of(&Axes::broadcast(output, inputs))
}

/// Whether an output that is written from first to last can take the place of `input`.
pub(super) fn can_overwrite(cx: &mut Lowering, op: &Node, input: &Tensor, output: &Tensor) -> bool {
    input.count() == output.count() && cx.is_last_read(op, input)
}

/// Adds a step with one output, which overlaps the first input with no lead if it is `in_place`.
#[inline]
pub(super) fn emit_step<P: Pod>(
    cx: &mut Lowering,
    kernel: Kernel,
    params: &P,
    inputs: &[Operand],
    output: Operand,
    in_place: bool,
) -> Result<()> {
    if in_place {
        cx.emit_overlapping(kernel, params, inputs, &[output], 0)
    } else {
        cx.emit(kernel, params, inputs, &[output])
    }
}

/// The tensors of an operator with two inputs.
pub(super) struct Binary<'g> {
    pub left: Tensor<'g>,
    pub right: Tensor<'g>,
    pub output: Tensor<'g>,
}

impl<'g> Binary<'g> {
    /// Takes two inputs of one type, and an output of that type unless another is given.
    pub fn new(cx: &mut Lowering, op: &Node<'g>, output_type: Option<DType>) -> Result<Self> {
        let (left, right) = (cx.input(op, 0)?, cx.input(op, 1)?);
        right.expect_type(left.dtype)?;
        let shape = broadcast_shape(&left.shape, &right)?;
        let output = cx.output(op, 0, output_type.unwrap_or(left.dtype), &shape)?;
        Ok(Self { left, right, output })
    }

    /// Emits the row's first kernel.
    pub fn emit<P: Pod>(&self, cx: &mut Lowering, op: &Node, params: &P) -> Result<()> {
        let (inputs, in_place) = self.operands(cx, op)?;
        emit_step(cx, cx.row_kernel(0)?, params, &inputs, self.output.data, in_place)
    }

    /// The inputs of a step for [`pair`], and whether the output can overwrite the first. A step
    /// can overwrite only input 0. So input 0 is the left or the right tensor, input 1 is the left
    /// tensor if that is not input 0, and input 2 is the right tensor if that is not input 0.
    pub fn operands(&self, cx: &mut Lowering, op: &Node) -> Result<([Operand; 4], bool)> {
        let Self { left, right, output } = self;
        let axes = broadcast_axes(cx, &output.shape, &[&left.shape, &right.shape])?;
        let over_left = can_overwrite(cx, op, left, output);
        Ok(if !over_left && right.dtype == left.dtype && can_overwrite(cx, op, right, output) {
            ([right.data, left.data, Operand::NONE, axes], true)
        } else {
            ([left.data, Operand::NONE, right.data, axes], over_left)
        })
    }
}

/// The operands of a step that [`Binary`] emitted.
#[inline(never)]
pub(super) fn pair<'a, A: Pod, B: Pod, O: Pod>(
    io: &mut Io<'a>,
) -> Result<Pair<'a, A, B, O>, Fault> {
    let axes = io.input(3)?;
    let pair = match io.input(1)? {
        [] => Pair::new(io.in_out()?, io.input(2)?, axes),
        left => Pair::over_right(left, io.in_out()?, axes),
    };
    pair.ok_or(Fault::BrokenPlan)
}

/// Runs a step that [`Binary`] emitted.
#[inline]
pub(super) fn combine<A: Pod, B: Pod, O: Pod>(
    io: &mut Io,
    f: impl Fn(A, B) -> O + Copy,
) -> Result<Flow, Fault> {
    pair(io)?.combine(f);
    Ok(Flow::Next)
}

/// As [`combine`], and fails with `fault` if `f` has no answer for some element.
#[inline]
pub(super) fn try_combine<T: Pod>(
    io: &mut Io,
    fault: Fault,
    f: impl Fn(T, T) -> Option<T>,
) -> Result<Flow, Fault> {
    let failed = Cell::new(false);
    pair(io)?.combine(|left, right| {
        f(left, right).unwrap_or_else(|| {
            failed.set(true);
            T::zeroed()
        })
    });
    if failed.get() { Err(fault) } else { Ok(Flow::Next) }
}
