//! TensorFlow's tensor lists, which Keras loops use when the batch size is dynamic.
//!
//! A list has a fixed length, and is held as one tensor with its items along the first axis.

use crate::ops::prelude::*;
use goldcrest_kernels::slices::copy;

operators! {
    /// Items of unknown length have length one, as a dynamic batch does.
    TENSOR_LIST_RESERVE: CUSTOM "FlexTensorListReserve"() => lower_reserve, [], Mathematics;
    TENSOR_LIST_FROM_TENSOR: CUSTOM "FlexTensorListFromTensor"() => lower_same_items, [], Mathematics;
    TENSOR_LIST_STACK: CUSTOM "FlexTensorListStack"() => lower_same_items, [], Mathematics;
    TENSOR_LIST_LENGTH: CUSTOM "FlexTensorListLength"() => lower_length, [], Mathematics;
    TENSOR_LIST_GET_ITEM: CUSTOM "FlexTensorListGetItem"() => lower_get, [GET_ITEM], Mathematics;
    TENSOR_LIST_SET_ITEM: CUSTOM "FlexTensorListSetItem"() => lower_set, [SET_ITEM], Mathematics;
}

fn lower_reserve(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (item_shape, length) = (cx.input(op, 0)?, cx.input(op, 1)?);
    if item_shape.shape.is_empty() {
        return Err(Problem::Unsupported("a tensor list whose items have an unknown rank"));
    }
    let mut shape = Shape::new(&[cx.int(&length)? as u32])?;
    for &dim in &cx.ints(&item_shape)? {
        shape.push(if dim == -1 { 1 } else { dim as u32 })?;
    }
    let stored = op.graph.stored.tensor(op.declared(Slot::Output(0))?.index)?;
    let dtype = stored.item_dtype()?.unwrap_or(DType::F32);
    let list = cx.output(op, 0, dtype, &shape)?;
    cx.fill(list.data, 0, 1)
}

/// A list, or the tensor that becomes one, and its length.
fn list_input<'g>(cx: &mut Lowering, op: &Node<'g>) -> Result<(Tensor<'g>, u32)> {
    let list = cx.input(op, 0)?;
    if list.dtype.size() == 0 {
        return Err(Problem::UnsupportedType { slot: list.slot, found: list.dtype });
    }
    list.expect_rank(list.shape.len().max(1))?;
    Ok((list, *list.shape.at(0)?))
}

fn lower_same_items(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (list, _) = list_input(cx, op)?;
    cx.alias(op, 0, list.dtype, &list.shape, &list).map(|_| ())
}

fn lower_length(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (_, length) = list_input(cx, op)?;
    copy(&length.to_le_bytes(), cx.constant_output(op, 0, DType::I32, &[])?)
        .ok_or(Problem::BrokenPlan)
}

fn item_index(cx: &mut Lowering, op: &Node) -> Result<Operand> {
    let index = cx.input(op, 1)?;
    index.expect_type(DType::I32)?;
    index.expect_count(1)?;
    Ok(index.data)
}

fn lower_get(cx: &mut Lowering, op: &Node) -> Result<()> {
    let ((list, length), index) = (list_input(cx, op)?, item_index(cx, op)?);
    let item = cx.output(op, 0, list.dtype, list.shape.at(1..)?)?;
    cx.emit(GET_ITEM, &length, &[list.data, index], &[item.data])
}

fn lower_set(cx: &mut Lowering, op: &Node) -> Result<()> {
    let ((list, length), index, item) =
        (list_input(cx, op)?, item_index(cx, op)?, cx.input(op, 2)?);
    item.expect_type(list.dtype)?;
    item.expect_shape(list.shape.at(1..)?)?;
    let output = cx.output_from(op, 0, &list)?;
    cx.emit(SET_ITEM, &length, &[item.data, index], &[output.data])
}

/// Where in its list the step's item is.
fn item_range(io: &Io, item_bytes: usize) -> Result<core::ops::Range<usize>, Fault> {
    let (count, found) =
        (*io.params::<u32>()?, *io.input::<i32>(1)?.first().ok_or(Fault::BrokenPlan)?);
    if found as u32 >= count {
        return Err(Fault::Index { found, count });
    }
    Ok(found as usize * item_bytes..(found as usize + 1) * item_bytes)
}

const GET_ITEM: Kernel = Kernel::new("get_item", |io| {
    let (list, item) = (io.input::<u8>(0)?, io.output::<u8>(0)?);
    finished(list.get(item_range(io, item.len())?).and_then(|stored| copy(stored, item)))
});

const SET_ITEM: Kernel = Kernel::new("set_item", |io| {
    let (item, list) = (io.input::<u8>(0)?, io.output::<u8>(0)?);
    finished(list.get_mut(item_range(io, item.len())?).and_then(|stored| copy(item, stored)))
});
