//! Operators that keep part of a stream between runs. Each row of the input is a stream.

use super::{ANY, each_row, each_row_mut, option, rows_of, vector};
use crate::ops::prelude::*;
use goldcrest_kernels::signal::Sample;
use goldcrest_kernels::signal::stream::{Framing, overlap_add};

operators! {
    SIGNAL_FRAMER: CUSTOM "SignalFramer"(Input(0): I16) => lower_framer, [FRAME], Tflm;
    SIGNAL_STACKER: CUSTOM "SignalStacker"(Input(0): I16) => lower_stacker, [FRAME], Tflm;
    SIGNAL_DELAY: CUSTOM "SignalDelay"(Input(0): I16) => lower_delay, [FRAME], Tflm;
    SIGNAL_OVERLAP_ADD_I16: CUSTOM "SignalOverlapAdd"(Input(0): I16)
        => lower_overlap_add, [OVERLAP_ADD_I16], Tflm;
    SIGNAL_OVERLAP_ADD_F32: CUSTOM "SignalOverlapAdd"(Input(0): F32)
        => lower_overlap_add, [OVERLAP_ADD_F32], Tflm;
}

/// Splits each of `streams` into frames, through a queue of `capacity` samples. A second output, if
/// there is one, says whether the frames are valid yet.
fn frame(
    cx: &mut Lowering,
    op: &Node,
    framing: Framing,
    [streams, capacity]: [u32; 2],
    shape: &[u32],
) -> Result<()> {
    let (input, frames) = (cx.input(op, 0)?, cx.output(op, 0, DType::I16, shape)?);
    let valid = match op.output_count() {
        1 => Operand::NONE,
        _ => cx.output(op, 1, DType::Bool, &[])?.data,
    };
    if frames.count() == 0 {
        return Err(Problem::Invalid("the stream has no samples"));
    }
    let queues =
        cx.state(StateKey::operator(op, 0), DType::I16.bytes(streams.saturating_mul(capacity)))?;
    let marks = cx.state(StateKey::operator(op, 1), DType::U32.bytes(streams))?;
    cx.emit(FRAME, &framing, &[input.data], &[frames.data, queues, marks, valid])
}

const FRAME: Kernel = Kernel::new("frame", |io| {
    let (framing, marks) = (io.params::<Framing>()?, io.output::<u32>(2)?);
    let (rows, mut all_real) = (marks.len(), true);
    let streams = each_row(io.input(0)?, rows).zip(each_row_mut(io.output(0)?, rows));
    for ((stream, frames), (queue, mark)) in
        streams.zip(each_row_mut(io.output(1)?, rows).zip(marks))
    {
        let are_real = framing.feed(stream, queue, mark, frames);
        all_real &= are_real.ok_or(Fault::Invalid("the operator's state is damaged"))?;
    }
    io.output::<u8>(3)?.fill(all_real.into());
    Ok(Flow::Next)
});

fn lower_framer(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (rows, len) = rows_of(&cx.input(op, 0)?)?;
    let size = option(op, "frame_size", 1..=i32::MAX)?;
    let prefills = option(op, "prefill", 0..=1)? == 1;
    let hop = option(op, "frame_step", 1..=if prefills { size as i32 } else { i32::MAX })?;
    if len.checked_rem(hop) != Some(0) {
        return Err(Problem::Value { of: "frame_step", found: hop as i32 });
    }
    let mut shape = rows;
    shape.extend(&[len / hop, size])?;
    let leading_zeros = if prefills { size - hop } else { 0 };
    let framing = Framing { hop, frame: size, advance: hop, leading_zeros, leading_copies: 0 };
    frame(cx, op, framing, [rows.count(), size.next_multiple_of(hop)], &shape)
}

fn lower_stacker(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (_, hop) = vector(cx, op, 0, DType::I16)?;
    option(op, "num_channels", hop as i32..=hop as i32)?;
    let before = option(op, "stacker_left_context", ANY)?;
    let stack = Shape::new(&[before + 1 + option(op, "stacker_right_context", ANY)?, hop])?;
    let (size, advance) =
        (stack.count(), hop * option(op, "stacker_step", 1..=*stack.at(0)? as i32)?);
    let framing = Framing { hop, frame: size, advance, leading_zeros: 0, leading_copies: before };
    frame(cx, op, framing, [1, size], &[size])
}

fn lower_delay(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let ((rows, hop), leading_zeros) = (rows_of(&input)?, option(op, "delay_length", ANY)?);
    let framing = Framing { hop, frame: hop, advance: hop, leading_zeros, leading_copies: 0 };
    frame(cx, op, framing, [rows.count(), hop + leading_zeros], &input.shape)
}

fn lower_overlap_add(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let axis = resolve_axis(-2, input.shape.len())?;
    let [streams, frames, size] = input.shape.around(axis);
    let hop = option(op, "frame_step", 1..=size as i32)?;
    let output = cx.output(op, 0, input.dtype, &rows_of(&input)?.0.with(axis, frames * hop)?)?;
    let sums = cx.state(StateKey::operator(op, 0), input.dtype.bytes(streams * size))?;
    cx.emit(cx.row_kernel(0)?, &[streams, hop], &[input.data], &[output.data, sums])
}

const OVERLAP_ADD_I16: Kernel = Kernel::new("overlap_add_i16", run_overlap_add::<i16>);
const OVERLAP_ADD_F32: Kernel = Kernel::new("overlap_add_f32", run_overlap_add::<f32>);

fn run_overlap_add<T: Sample>(io: &mut Io) -> Result<Flow, Fault> {
    let [rows, hop] = io.params::<[u32; 2]>()?.map(|n| n as usize);
    let streams = each_row(io.input::<T>(0)?, rows).zip(each_row_mut(io.output(0)?, rows));
    for ((frames, stream), sums) in streams.zip(each_row_mut(io.output(1)?, rows)) {
        overlap_add(frames, hop, sums, stream).ok_or(Fault::BrokenPlan)?;
    }
    Ok(Flow::Next)
}
