//! Takes the parts of a tensor that indices name.

use super::route::bytes;
use super::{Indexed, spliced};
use crate::ops::prelude::*;
use crate::tflite::fields::gather_options;
use core::ops::Range;
use goldcrest_kernels::movement::indexed::Gather;

operators! {
    GATHER: GATHER() => lower_gather, [TAKE], Tflm;
    GATHER_ND: GATHER_ND() => lower_gather_nd, [TAKE], Tflm;
}

pub const TAKE: Kernel = Kernel::new("gather", |io| {
    let (gather, indices) = Indexed::<Gather>::read(io)?;
    gather.run(io.input(0)?, io.input(2)?, indices, io.output(0)?)?;
    Ok(Flow::Next)
});

/// Replaces the `indexed` axes of `input` with axes of `picks`. Each of `batches` has its own
/// indices.
pub fn gather(
    cx: &mut Lowering,
    op: &Node,
    [input, indices]: [&Tensor; 2],
    indexed: Range<usize>,
    picks: &[u32],
    batches: u32,
) -> Result<()> {
    let shape = spliced(&input.shape, indexed.clone(), picks)?;
    let output = cx.output(op, 0, input.dtype, &shape)?;
    let params = Gather {
        batches,
        tables: input.shape.around(indexed.start)[0] / batches.max(1),
        picks: picks.iter().product(),
        run: bytes(input.dtype, input.shape.at(indexed.end..)?.iter().product::<u32>() as i32)?
            as u32,
    };
    let inputs = [input.data, indices.data, cx.table_of(input.shape.at(indexed)?)?];
    cx.emit(TAKE, &Indexed::new(params, indices)?, &inputs, &[output.data])
}

fn lower_gather(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, indices) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let options = op.options(OptionsKind::Gather)?;
    let axis = resolve_axis(options.get(gather_options::AXIS), input.shape.len())?;
    let found = options.get(gather_options::BATCH_DIMS);
    let batch_axes = if found < 0 { found + indices.shape.len() as i32 } else { found } as usize;
    if batch_axes > axis.min(indices.shape.len()) {
        return Err(Problem::Value { of: gather_options::BATCH_DIMS.name, found });
    }
    (0..batch_axes).try_for_each(|axis| indices.expect_dim(axis, *input.shape.at(axis)?))?;
    let (batches, picks) = indices.shape.split_at_checked(batch_axes).ok_or(Problem::BrokenPlan)?;
    gather(cx, op, [&input, &indices], axis..axis + 1, picks, batches.iter().product())
}

/// The shape of the picks in `indices`, and how many axes of `shape` each has coordinates for.
pub fn coordinates<'t>(indices: &'t Tensor, shape: &Shape) -> Result<(&'t [u32], usize)> {
    match indices.shape.split_last() {
        Some((&depth, picks)) if depth as usize <= shape.len() => Ok((picks, depth as usize)),
        _ => {
            Err(Problem::Invalid("the indices' last axis does not hold coordinates of the tensor"))
        }
    }
}

fn lower_gather_nd(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, indices) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let (picks, depth) = coordinates(&indices, &input.shape)?;
    gather(cx, op, [&input, &indices], 0..depth, picks, 1)
}
