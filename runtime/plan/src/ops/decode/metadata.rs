//! Constants that a model's `COMPRESSION_METADATA` lists.

use super::lut::{self, LUT};
use super::{element_bytes, quantized_channels};
use crate::lower::Graph;
use crate::ops::int8::decoded::ORDER_BY_FILTER;
use crate::ops::prelude::*;
use crate::tflite::{Compression, LutTensor};
use crate::workspace::TensorRecord;
use goldcrest_kernels::decode::lut::Lut;

operators! {
    /// Not an operator: the decoder for a model that has metadata of this name.
    COMPRESSION_METADATA: CUSTOM "COMPRESSION_METADATA"()
        => |_, _| Err(Problem::UnsupportedOperator), [LUT, ORDER_BY_FILTER], Tflm,
        with_decoder(look_up);
}

fn look_up(cx: &mut Lowering, graph: &Graph, tensor: &mut Tensor) -> Result<bool> {
    let compression = graph.model.compression()?;
    if cx.record_of(graph, tensor)?.dtype != TensorRecord::LISTING_KNOWN {
        mark_listed_tensors(cx, graph, &compression)?;
    }
    let Some(position) = cx.record_of(graph, tensor)?.place.checked_sub(1) else {
        return Ok(false);
    };
    let LutTensor { value_buffer, index_bits, .. } =
        compression.tensor(graph.index.into(), position as usize);
    cx.decode_once(graph, tensor, &mut |cx, tensor| {
        let indices = graph.model.stored_bytes(&graph.stored.known_tensor(tensor.index))?;
        let tables = cx.model_operand(graph.model.buffer(value_buffer)?);
        let channels = quantized_channels(tensor)?;
        let bytes_per_index = channels.count * element_bytes(tensor)?;
        // The format stores only the total length of the tables. With a byte too many or too few,
        // every table after the first would start at the wrong place.
        if channels.count > 1 && !tables.len.is_multiple_of(bytes_per_index) {
            return Err(Problem::Invalid(
                "the value tables of a compressed tensor differ in length",
            ));
        }
        let table_len = tables.len / bytes_per_index.max(1);
        let lut = Lut { channels, index_bits: index_bits.into(), table_len };
        lut::decode(cx, tensor, lut, cx.model_operand(indices), tables)
    })?;
    Ok(true)
}

/// Checks the list of a subgraph, and notes in each tensor's record where the list has it. Searching
/// the list for each tensor would take quadratic time.
fn mark_listed_tensors(cx: &mut Lowering, graph: &Graph, compression: &Compression) -> Result<()> {
    compression.verify(graph.model)?;
    for index in 0..graph.stored.tensor_count() as i32 {
        if let Some(record) = cx.record(graph, index)
            && record.value == TensorRecord::UNWRITTEN
        {
            (record.dtype, record.place) = (TensorRecord::LISTING_KNOWN, 0);
        }
    }
    for position in 0..compression.tensor_count(graph.index.into()) {
        let index = compression.tensor(graph.index.into(), position).tensor;
        let has_data = !graph.model.stored_bytes(&graph.stored.tensor(index)?)?.is_empty();
        match cx.record(graph, index) {
            Some(TensorRecord { value: TensorRecord::UNWRITTEN, place: place @ 0, .. })
                if has_data =>
            {
                *place = position as u32 + 1;
            }
            _ => {
                return Err(Problem::Invalid(
                    "COMPRESSION_METADATA lists a tensor twice, or one that is not a constant",
                ));
            }
        }
    }
    Ok(())
}
