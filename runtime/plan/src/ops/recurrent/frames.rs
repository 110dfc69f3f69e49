//! The inputs and outputs of sequence operators, and their loop over time steps.

use super::TensorRef;
use crate::lower::FrameOrder;
use crate::ops::prelude::*;
use crate::tflite::fields::strided_slice_options::{
    BEGIN_MASK, ELLIPSIS_MASK, END_MASK, NEW_AXIS_MASK, SHRINK_AXIS_MASK,
};
use goldcrest_kernels::recurrent::Sequence;

/// Input `index`, and the forward sequence over it. Each frame has `input_size` values, and
/// produces `output_size`.
#[inline(never)]
pub(super) fn input(
    cx: &mut Lowering,
    op: &Node,
    index: usize,
    dtype: DType,
    [input_size, output_size]: [u32; 2],
) -> Result<(TensorRef, Sequence)> {
    let (order, input) = (FrameOrder::of(op)?, &mut Tensor::blank());
    cx.read_input(input, op, index)?;
    let last_axis = if order == FrameOrder::Single { 1 } else { 2 };
    input.expect_rank(last_axis + 1)?;
    input.expect_dim(last_axis, input_size)?;
    let (batches, steps, flags) = match order {
        FrameOrder::Single => (input.shape[0], 1, 0),
        FrameOrder::BatchMajor => (input.shape[0], input.shape[1], 0),
        FrameOrder::TimeMajor => (input.shape[1], input.shape[0], Sequence::TIME_MAJOR),
    };
    let sequence =
        Sequence { batches, steps, input_size, output_size, output_stride: output_size, flags };
    Ok((TensorRef::of(input, dtype)?, sequence))
}

/// Output `index`, with `output_stride` values for each frame. If `op` is not a sequence operator,
/// it has that many for each batch.
#[inline(never)]
fn output(
    cx: &mut Lowering,
    op: &Node,
    index: usize,
    dtype: DType,
    sequence: &Sequence,
) -> Result<Operand> {
    let Sequence { batches, steps, output_stride: size, .. } = *sequence;
    let shape: &[u32] = match FrameOrder::of(op)? {
        FrameOrder::Single => &[batches, size],
        FrameOrder::BatchMajor => &[batches, steps, size],
        FrameOrder::TimeMajor => &[steps, batches, size],
    };
    let output = &mut Tensor::blank();
    cx.make_output(output, op, index, (dtype, shape), None).map(|()| output.data)
}

/// The output of an operator with one direction. If the next operator only slices out the last time
/// step, the two are fused: this one writes just that step, to the slice's output.
#[inline(never)]
pub(super) fn forward_output(
    cx: &mut Lowering,
    op: &Node,
    dtype: DType,
    sequence: &mut Sequence,
) -> Result<Operand> {
    if let Some(reader) = cx.sole_reader(op)
        && takes_last_step(cx, op, &reader, sequence) == Ok(true)
    {
        cx.fuse(&reader);
        sequence.flags |= Sequence::LAST_ONLY;
        return output(cx, &reader, 0, dtype, sequence);
    }
    output(cx, op, 0, dtype, sequence)
}

/// Whether `reader` is the slice that Keras puts after a layer without `return_sequences`.
#[inline(never)]
fn takes_last_step(
    cx: &mut Lowering,
    op: &Node,
    reader: &Node,
    sequence: &Sequence,
) -> Result<bool> {
    if !reader.is_known(Opcode::STRIDED_SLICE)
        || FrameOrder::of(op)? == FrameOrder::Single
        || sequence.steps == 0
    {
        return Ok(false);
    }
    let options = reader.options(OptionsKind::StridedSlice)?;
    let mask = |id| options.get(BEGIN_MASK.at(id)) as u32;
    let (from_edge, to_edge, shrinks) =
        (mask(BEGIN_MASK.id), mask(END_MASK.id), mask(SHRINK_AXIS_MASK.id));
    let time = usize::from(sequence.flags & Sequence::TIME_MAJOR == 0);
    let mut dims = [sequence.batches, sequence.batches, sequence.output_size];
    dims[time] = sequence.steps;
    let mut matches = mask(ELLIPSIS_MASK.id) | mask(NEW_AXIS_MASK.id) == 0
        && shrinks == 1 << time
        && (from_edge >> time) & 1 == 0;
    // The begins, the ends and the strides. The slice's first input is then `op`'s output.
    for index in 1..=3 {
        let (tensor, mut values) = (&mut Tensor::blank(), Ints::new());
        cx.read_input(tensor, reader, index)?;
        cx.read_ints(&mut values, tensor)?;
        matches &= values.len() == dims.len();
        for (axis, (&value, dim)) in values.iter().zip(dims.map(|dim| dim as i32)).enumerate() {
            matches &= match index {
                1 if axis == time => value == -1 || value == dim - 1,
                1 => value == 0 || (from_edge >> axis) & 1 != 0,
                2 => axis == time || value >= dim || (to_edge >> axis) & 1 != 0,
                _ => value == 1,
            };
        }
    }
    Ok(matches)
}

/// Makes the second sequence run backward, and returns the output of each direction. If `merged`,
/// both write to the same output.
pub(super) fn bidirectional_outputs(
    cx: &mut Lowering,
    op: &Node,
    merged: bool,
    [forward, backward]: [&mut Sequence; 2],
) -> Result<[Operand; 2]> {
    if (forward.batches, forward.steps) != (backward.batches, backward.steps) {
        return Err(Problem::Invalid("the two directions have different frames"));
    }
    backward.flags |= Sequence::BACKWARD;
    if !merged {
        return Ok([
            output(cx, op, 0, DType::F32, forward)?,
            output(cx, op, 1, DType::F32, backward)?,
        ]);
    }
    let stride = forward.output_size + backward.output_size;
    (forward.output_stride, backward.output_stride) = (stride, stride);
    Ok([output(cx, op, 0, DType::F32, forward)?; 2])
}

/// The optional second input of a bidirectional operator, which stacked layers use.
#[derive(Clone, Copy)]
pub(super) struct SecondInput {
    /// The index of the input that the backward direction reads.
    pub backward_input: usize,
    /// The auxiliary input, if any. Both directions multiply it by their auxiliary weights.
    pub auxiliary: Operand,
    /// The values in each of those frames.
    pub auxiliary_size: u32,
}

impl SecondInput {
    /// An operator with one input.
    pub(super) const NONE: Self =
        Self { backward_input: 0, auxiliary: Operand::NONE, auxiliary_size: 0 };

    /// Reads the second input at `index`. If there are no `weights` for it, it is the backward
    /// direction's own input.
    pub(super) fn read(cx: &mut Lowering, op: &Node, index: usize, weights: usize) -> Result<Self> {
        if !op.has_input(weights) {
            return Ok(Self {
                backward_input: if op.has_input(index) { index } else { 0 },
                ..Self::NONE
            });
        }
        let ([outer, inner, _], auxiliary) = (cx.input(op, 0)?.dims()?, cx.input(op, index)?);
        let [_, auxiliary_size] = super::matrix_size(cx, op, weights)?;
        auxiliary.expect_type(DType::F32)?;
        auxiliary.expect_shape(&[outer, inner, auxiliary_size])?;
        Ok(Self { backward_input: 0, auxiliary: auxiliary.data, auxiliary_size })
    }
}

/// Calls `step` with the number of frames done: once if the caller is stepping, and otherwise until
/// the sequence ends.
#[inline]
pub(super) fn walk(
    io: &Io,
    sequence: &Sequence,
    step: impl FnMut(usize) -> Option<()>,
) -> Result<Flow, Fault> {
    let (done, frames) = (io.progress as usize, sequence.frames());
    let end = if io.stepping { frames.min(done + 1) } else { frames };
    (done..end).try_for_each(step).ok_or(Fault::BrokenPlan)?;
    Ok(if end < frames { Flow::Again(end as u32) } else { Flow::Next })
}
