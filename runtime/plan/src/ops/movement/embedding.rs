//! Embedding look-ups.

use super::gather::{TAKE, gather};
use super::{Indexed, shape_from, spliced};
use crate::ops::prelude::*;
use crate::tflite::fields::embedding_lookup_sparse_options;
use goldcrest_kernels::movement::embedding::{Bags, Combiner, QuantizedTable};
use goldcrest_kernels::movement::indices::Indices;

operators! {
    /// The table has one scale, or one for each row.
    EMBEDDING_LOOKUP_HYBRID: EMBEDDING_LOOKUP(Input(1): I8 | U8 | I4 | I2, Output(0): F32)
        => lower_hybrid, [DEQUANTIZE_ROWS], LiteRt;
    EMBEDDING_LOOKUP: EMBEDDING_LOOKUP() => lower_lookup, [TAKE], Tflm;
    EMBEDDING_LOOKUP_SPARSE: EMBEDDING_LOOKUP_SPARSE(Input(4): F32)
        => lower_sparse, [COMBINE_BAGS], LiteRt;
}

/// The number of rows in a table, and of elements in each.
fn rows_and_columns(table: &Tensor) -> Result<[u32; 2]> {
    table.expect_rank(table.shape.len().max(2))?;
    let [_, rows, columns] = table.shape.around(0);
    Ok([rows, columns])
}

fn lower_lookup(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (ids, table) = (cx.input(op, 0)?, cx.input(op, 1)?);
    rows_and_columns(&table)?;
    gather(cx, op, [&table, &ids], 0..1, &ids.dims::<1>()?, 1)
}

/// A uint8 table holds signed bytes: old converters labelled hybrid weights so.
fn lower_hybrid(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (ids, table) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let [rows, columns] = rows_and_columns(&table)?;
    table.symmetric_scales(0)?;
    let scales = cx.model_operand(bytemuck::cast_slice(table.quantization.scales));
    let output = cx.output(op, 0, DType::F32, &table.shape.with(0, ids.dims::<1>()?[0])?)?;
    let params = Indexed::new(QuantizedTable { rows, columns, bits: table.dtype.bits() }, &ids)?;
    cx.emit(DEQUANTIZE_ROWS, &params, &[table.data, ids.data, scales], &[output.data])
}

const DEQUANTIZE_ROWS: Kernel = Kernel::new("embedding_hybrid", |io| {
    let (table, ids) = Indexed::<QuantizedTable>::read(io)?;
    table.look_up(io.input(0)?, io.input(2)?, ids, io.output(0)?)?;
    Ok(Flow::Next)
});

fn lower_sparse(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (ids, coordinates, dense) = (cx.input(op, 0)?, cx.input(op, 1)?, shape_from(cx, op, 2)?);
    let (weights, table) = (cx.input(op, 3)?, cx.input(op, 4)?);
    let options = op.options(OptionsKind::EmbeddingLookupSparse)?;
    let combiner = options.within(embedding_lookup_sparse_options::COMBINER, 0..=2)? as u32;
    let ([entries], [_, columns]) = (ids.dims()?, rows_and_columns(&table)?);
    coordinates.expect_type(ids.dtype)?;
    coordinates.expect_shape(&[entries, dense.len() as u32])?;
    weights.expect_type(DType::F32)?;
    weights.expect_shape(&[entries])?;
    let bags = &dense[..resolve_axis(-1, dense.len())?];
    let output = cx.output(op, 0, DType::F32, &spliced(&table.shape, 0..1, bags)?)?;
    let inputs = [table.data, ids.data, coordinates.data, weights.data, cx.table_of(bags)?];
    cx.emit(COMBINE_BAGS, &Indexed::new([columns, combiner], &ids)?, &inputs, &[output.data])
}

const COMBINE_BAGS: Kernel = Kernel::new("embedding_sparse", |io| {
    let ([columns, combiner], ids) = Indexed::<[u32; 2]>::read(io)?;
    let combiner = match combiner {
        0 => Combiner::Sum,
        1 => Combiner::Mean,
        _ => Combiner::RootOfSquares,
    };
    let coordinates = Indices { bytes: io.input(2)?, ..ids };
    let bags = Bags { ids, coordinates, weights: io.input(3)?, dims: io.input(4)? };
    bags.combine(io.input(0)?, columns as usize, combiner, io.output(0)?)?;
    Ok(Flow::Next)
});
