//! Sparse constants, and DENSIFY.

use super::{decoded, element_bytes, elements, expand, finish, for_element_bytes};
use crate::lower::{Graph, MAX_DECODER_INPUTS};
use crate::ops::int8::decoded::ORDER_BY_FILTER;
use crate::ops::prelude::*;
use crate::tflite::Sparsity;
use goldcrest_kernels::decode::sparse::{self, Level};

operators! {
    /// Also the decoder for sparse weights that any other operator reads directly.
    DENSIFY: DENSIFY() => lower_densify, [SPARSE, ORDER_BY_FILTER], LiteRt, with_decoder(look_up);
}

/// Each axis can be divided into blocks, which adds a level.
const MAX_LEVELS: usize = 2 * MAX_RANK;

/// The inputs of the step are the values, the levels, and then two arrays for each compressed level.
const FIRST_ARRAY: usize = 2;

/// Reading a sparse input has made it dense already.
fn lower_densify(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    if !op.graph.stored.known_tensor(input.index).is_sparse() {
        return Err(Problem::Invalid("the input is not sparse"));
    }
    cx.alias(op, 0, input.dtype, &input.shape, &input).map(|_| ())
}

fn look_up(cx: &mut Lowering, graph: &Graph, tensor: &mut Tensor) -> Result<bool> {
    if graph.model.has_compression {
        return Err(Problem::Unsupported("sparse tensors together with COMPRESSION_METADATA"));
    }
    cx.decode_once(graph, tensor, &mut |cx, tensor| decode(cx, graph, tensor))?;
    Ok(true)
}

fn decode(cx: &mut Lowering, graph: &Graph, tensor: &Tensor) -> Result<Operand> {
    let stored = graph.stored.known_tensor(tensor.index);
    let (sparsity, element_bytes) = (stored.sparsity()?, element_bytes(tensor)?);
    let axes = split_axes(&tensor.shape, &sparsity)?;
    let levels = cx.table::<Level>(sparsity.traversal_order.len())?.0;
    let mut inputs = [Operand::NONE; MAX_DECODER_INPUTS];
    (inputs[0], inputs[1]) = (cx.model_operand(graph.model.stored_bytes(&stored)?), levels);
    let mut input_count = FIRST_ARRAY;
    for (position, &axis) in sparsity.traversal_order.iter().enumerate() {
        let (mut level, stored) = (*axes.at(axis as usize)?, sparsity.level(position)?);
        if let Some([segments, indices]) = stored.arrays {
            (level.segment_bytes, level.index_bytes) = (segments.item_bytes, indices.item_bytes);
            level.array = input_count as u16;
            *inputs.at_mut(input_count)? = cx.model_operand(segments.bytes);
            *inputs.at_mut(input_count + 1)? = cx.model_operand(indices.bytes);
            input_count += 2;
        } else if stored.dense_size != level.len as i32 {
            return Err(Problem::Value { of: "dense_size", found: stored.dense_size });
        }
        *cx.table_mut(levels)?.at_mut(position)? = level;
    }
    expand(cx, tensor, SPARSE, &element_bytes, inputs.at(..input_count)?)
}

/// Checks the traversal order and the blocks. Returns a dense level for each axis of the tensor,
/// counted in blocks, and then for each axis of a block.
fn split_axes(shape: &Shape, sparsity: &Sparsity) -> Result<[Level; MAX_LEVELS]> {
    let (rank, order, block_map) = (shape.len(), sparsity.traversal_order, sparsity.block_map);
    let level_of = |axis: usize| order.iter().position(|&found| found == axis as i32);
    if block_map.len() > rank
        || order.len() != rank + block_map.len()
        || (0..order.len()).any(|axis| level_of(axis).is_none())
    {
        return Err(Problem::Invalid("traversal_order does not name each axis once"));
    }
    let mut axes = [Level::zeroed(); MAX_LEVELS];
    for (axis, level) in axes.iter_mut().enumerate().take(rank) {
        [_, level.len, level.stride] = shape.around(axis);
    }
    for (block, &axis) in block_map.iter().enumerate() {
        if axis as usize >= rank || block_map.at(..block)?.contains(&axis) {
            return Err(Problem::Value { of: "an axis in block_map", found: axis });
        }
        let size = sparsity.level(level_of(rank + block).unwrap_or_default())?.dense_size;
        let whole = *axes.at(axis as usize)?;
        if !(1..=whole.len as i32).contains(&size) || !whole.len.is_multiple_of(size as u32) {
            return Err(Problem::Value { of: "the size of a sparse block", found: size });
        }
        let size = size as u32;
        *axes.at_mut(axis as usize)? =
            Level { len: whole.len / size, stride: whole.stride * size, ..whole };
        *axes.at_mut(rank + block)? = Level { len: size, ..whole };
    }
    Ok(axes)
}

const SPARSE: Kernel =
    Kernel::new("decode_sparse", |io| for_element_bytes!(*io.params::<u32>()?, run(io)));

fn run<const N: usize>(io: &mut Io) -> Result<Flow, Fault> {
    let output = decoded::<N>(io)?;
    let arrays = |index| io.input(index).unwrap_or_default();
    finish(sparse::decode(io.input(1)?, &arrays, elements(io, 0)?, output))
}
