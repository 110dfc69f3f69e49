//! Writes values to the places that indices name.

use super::fill::{fill_with, fill_with_byte};
use super::gather::coordinates;
use super::route::{COPY, bytes};
use super::{Indexed, shape_from, spliced};
use crate::ops::prelude::*;
use goldcrest_kernels::movement::indexed::{self, Merge, Scatter};

operators! {
    SCATTER_ND: SCATTER_ND(Input(1): I8 | U8 | I16 | I32 | I64 | F32 | Bool)
        => lower_scatter_nd, [COPY, ADD_INTEGERS, ADD_FLOATS, EITHER], LiteRt;
    SPARSE_TO_DENSE: SPARSE_TO_DENSE() => lower_sparse_to_dense, [COPY, REPLACE], LiteRt;
}

const ADD_INTEGERS: Kernel = Kernel::new("scatter_add", |io| run(io, indexed::add_integer));
const ADD_FLOATS: Kernel = Kernel::new("scatter_add_f32", |io| run(io, indexed::add_float));
const EITHER: Kernel = Kernel::new("scatter_or", |io| run(io, indexed::either));
const REPLACE: Kernel = Kernel::new("scatter", |io| run(io, indexed::replace));

fn run(io: &mut Io, merge: Merge) -> Result<Flow, Fault> {
    let (scatter, indices) = Indexed::<Scatter>::read(io)?;
    scatter.run(io.input(0)?, io.input(2)?, indices, merge, io.output(0)?)?;
    Ok(Flow::Next)
}

/// Each of `picks` has coordinates for the first `depth` axes of the output.
fn scatter(
    cx: &mut Lowering,
    kernel: Kernel,
    [updates, indices, output]: [&Tensor; 3],
    picks: u32,
    depth: usize,
) -> Result<()> {
    let (indexed, run) = output.shape.split_at_checked(depth).ok_or(Problem::BrokenPlan)?;
    let run = bytes(output.dtype, run.iter().product::<u32>() as i32)? as u32;
    let params = Indexed::new(Scatter { picks, run, size: output.dtype.size() }, indices)?;
    let inputs = [updates.data, indices.data, cx.table_of(indexed)?];
    cx.emit(kernel, &params, &inputs, &[output.data])
}

fn lower_scatter_nd(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (indices, updates, shape) = (cx.input(op, 0)?, cx.input(op, 1)?, shape_from(cx, op, 2)?);
    let (picks, depth) = coordinates(&indices, &shape)?;
    updates.expect_shape(&spliced(&shape, 0..depth, picks)?)?;
    let output = cx.output(op, 0, updates.dtype, &shape)?;
    fill_with_byte(cx, 0, &output)?;
    let kernel = match updates.dtype {
        DType::F32 => ADD_FLOATS,
        DType::Bool => EITHER,
        _ => ADD_INTEGERS,
    };
    scatter(cx, kernel, [&updates, &indices, &output], picks.iter().product(), depth)
}

/// `validate_indices` changes nothing: indices are always checked for range, and, as in the peer,
/// never for order.
fn lower_sparse_to_dense(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (indices, shape) = (cx.input(op, 0)?, shape_from(cx, op, 1)?);
    let (values, default) = (cx.input(op, 2)?, cx.input(op, 3)?);
    let picks = indices.shape.first().copied().unwrap_or(1);
    if indices.shape.len() > 1 || shape.len() != 1 {
        indices.expect_shape(&[picks, shape.len() as u32])?;
    }
    if !values.shape.is_empty() {
        values.expect_shape(&[picks])?;
    }
    let output = cx.output(op, 0, values.dtype, &shape)?;
    fill_with(cx, &default, &output)?;
    scatter(cx, REPLACE, [&values, &indices, &output], picks, shape.len())
}
