//! The way that the converter writes a row of a tensor inside a loop:
//!
//! ```text
//! CONCATENATION(SLICE(list, 0, [i, -1, ..]), rows, SLICE(list, [i + 1, 0, ..], -1))
//! ```
//!
//! The slices change shape on every iteration, so they cannot be planned. They are deferred, and
//! the concatenation becomes one write in place. Each run checks that the gap between the two
//! slices is exactly the new rows.

use crate::ops::prelude::*;
use crate::ops::runtime_operands::has_static_outputs;
use crate::tflite::fields::concatenation_options;
use crate::workspace::TensorRecord;

pub(super) fn rewrite(cx: &mut Lowering, op: &Node) -> Result<bool> {
    if op.is_known(Opcode::SLICE) {
        return defer_slice(cx, op);
    }
    if op.is_known(Opcode::CONCATENATION)
        && op.input_count() == 3
        && let (Some(head), Some(tail)) = (deferred_slice(cx, op, 0), deferred_slice(cx, op, 2))
    {
        return lower_write(cx, op, &head, &tail).map(|()| true);
    }
    Ok(false)
}

fn defer_slice(cx: &mut Lowering, op: &Node) -> Result<bool> {
    let (begins_at_constant, size) = (cx.input(op, 1)?.is_constant(), cx.input(op, 2)?);
    if size.is_constant() && (begins_at_constant || cx.ints(&size)?.first() != Some(&-1)) {
        return Ok(false);
    }
    let output = op.declared(Slot::Output(0))?;
    // Any other slice whose stored shape is static can be planned as it is.
    if has_static_outputs(op) && !is_next_read_by_write(op, output.index) {
        return Ok(false);
    }
    cx.define(op.graph, &output, false)?;
    cx.defer(op.graph, output.index, op.index);
    // Its inputs are read later, by the concatenation.
    cx.count_reads(op.graph, op.stored.inputs, 1);
    Ok(true)
}

/// Whether the first reader of `tensor` after `op` is a concatenation with it at one end of three.
fn is_next_read_by_write(op: &Node, tensor: i32) -> bool {
    let stored = &op.graph.stored;
    let reader = (op.index + 1..stored.operator_count())
        .find(|&index| stored.operator_inputs(index).contains(&tensor));
    reader.and_then(|index| op.graph.node(index).ok()).is_some_and(|reader| {
        reader.opcode() == Opcode::CONCATENATION
            && matches!(*reader.stored.inputs, [head, _, tail] if head == tensor || tail == tensor)
    })
}

fn deferred_slice<'g>(cx: &mut Lowering, op: &Node<'g>, input: usize) -> Option<Node<'g>> {
    let record = *cx.record(op.graph, *op.stored.inputs.get(input)?)?;
    let writer = op.graph.node(record.place as usize).ok()?;
    (record.value == TensorRecord::DEFERRED && writer.opcode() == Opcode::SLICE).then_some(writer)
}

fn lower_write(cx: &mut Lowering, op: &Node, head: &Node, tail: &Node) -> Result<()> {
    let (list, rows) = (cx.input(head, 0)?, cx.input(op, 1)?);
    let options = op.options(OptionsKind::Concatenation)?;
    let axis = resolve_axis(options.get(concatenation_options::AXIS), list.shape.len())?;
    let output = op.declared(Slot::Output(0))?;
    let is_plain_write = axis == 0
        && Activation::read(&options, concatenation_options::FUSED_ACTIVATION_FUNCTION)?
            == Activation::None
        && cx.input(tail, 0)?.index == list.index
        && list.dtype.size() > 0
        && [&rows, &output].iter().all(|other| other.affine().ok() == list.affine().ok());
    if !is_plain_write {
        return Err(Problem::DynamicShape(Slot::Input(0)));
    }
    rows.expect_type(list.dtype)?;
    rows.expect_shape(&list.shape.with(0, rows.shape.around(0)[1])?)?;

    let mut inputs = [rows.data; 5];
    for (data, (slice, input)) in
        inputs[1..].iter_mut().zip([(head, 1), (head, 2), (tail, 1), (tail, 2)])
    {
        let bounds = cx.input(slice, input)?;
        bounds.expect_type(DType::I32)?;
        bounds.expect_count(list.shape.len() as u32)?;
        *data = bounds.data;
    }
    let params = Write { shape: list.shape, row_bytes: list.dtype.bytes(list.shape.around(0)[2]) };
    let output = cx.output_from_reads(op, 0, &list, 2)?;
    cx.emit(WRITE_ROWS, &params, &inputs, &[output.data])
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Write {
    shape: Shape,
    row_bytes: u32,
}

/// The rows that a slice takes, if it takes the whole of every other axis.
fn whole_rows(shape: &[u32], begin: &[i32], size: &[i32]) -> Option<core::ops::Range<u32>> {
    let mut axes = shape.iter().zip(begin).zip(size).map(|((&dim, &begin), &size)| {
        let end = if size == -1 { dim } else { (begin as u32).checked_add(size as u32)? };
        (begin as u32 <= end && end <= dim).then_some((begin as u32..end, dim))
    });
    let rows = axes.next()??.0;
    axes.all(|axis| axis.is_some_and(|(taken, dim)| taken == (0..dim))).then_some(rows)
}

pub(super) const WRITE_ROWS: Kernel = Kernel::new("write_rows", |io| {
    let Write { shape, row_bytes } = io.params()?;
    let (rows, list) = (io.input::<u8>(0)?, io.output::<u8>(0)?);
    let head = whole_rows(shape, io.input(1)?, io.input(2)?);
    let tail = whole_rows(shape, io.input(3)?, io.input(4)?);
    let gap =
        head.zip(tail).filter(|(head, tail)| head.start == 0 && Some(&tail.end) == shape.first());
    gap.and_then(|(head, tail)| {
        list.get_mut((head.end * row_bytes) as usize..(tail.start * row_bytes) as usize)
    })
    .filter(|gap| gap.len() == rows.len())
    .ok_or(Fault::Invalid("the slices are out of range, or do not meet around the new rows"))?
    .copy_from_slice(rows);
    Ok(Flow::Next)
});
