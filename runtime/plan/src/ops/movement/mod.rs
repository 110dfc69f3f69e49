//! Operators that move elements without computing on them.
//!
//! Most of them describe a strided copy as a [`route::Route`]. One kernel runs any such copy,
//! whatever the element type.

mod blocks;
mod constants;
mod embedding;
mod fill;
mod gather;
mod join;
mod pad;
mod reorder;
mod reshape;
pub(super) mod route;
mod runtime_route;
mod scatter;
mod slice;

use crate::ops::prelude::*;
use crate::tflite::VectorField;
use goldcrest_kernels::movement::{Failure, indices::Indices};

gather_rows!(
    reshape, constants, fill, slice, join, reorder, pad, blocks, gather, scatter, embedding
);

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Index { found, count } => Self::Index { found, count },
            Failure::Layout => Self::BrokenPlan,
        }
    }
}

/// The parameters of a step that reads indices: its kernel's own, and the bytes of an index.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Indexed<P> {
    params: P,
    size: u32,
}

impl<P: Pod> Indexed<P> {
    fn new(params: P, indices: &Tensor) -> Result<Self> {
        indices.expect_type(DType::I16 | DType::I32 | DType::I64)?;
        Ok(Self { params, size: indices.dtype.size() })
    }

    /// The kernel's parameters, and the indices, which are the step's second input.
    fn read<'a>(io: &Io<'a>) -> Result<(P, Indices<'a>), Fault> {
        let Self { params, size } = *io.params()?;
        Ok((params, Indices { bytes: io.input(1)?, size }))
    }
}

/// The values of an input that must be constant.
fn ints(cx: &mut Lowering, op: &Node, index: usize) -> Result<Ints> {
    let input = cx.input(op, index)?;
    cx.ints(&input)
}

/// The values of a constant input that must have `count` of them.
fn counted_ints(cx: &mut Lowering, op: &Node, index: usize, count: usize) -> Result<Ints> {
    cx.input(op, index)?.expect_count(count as u32)?;
    ints(cx, op, index)
}

/// The one value of a constant input.
fn int(cx: &mut Lowering, op: &Node, index: usize) -> Result<i32> {
    let input = cx.input(op, index)?;
    cx.int(&input)
}

/// The shape whose lengths are the values of a constant input.
fn shape_from(cx: &mut Lowering, op: &Node, index: usize) -> Result<Shape> {
    let mut shape = Shape::default();
    for dim in ints(cx, op, index)? {
        shape.push(at_least(0, dim, "a dimension")?)?;
    }
    Ok(shape)
}

/// A StableHLO option that has a 64-bit value for each of `rank` axes. Wider values saturate.
fn per_axis(options: &Options, field: VectorField<i64>, rank: usize) -> Result<Ints> {
    let values = options.long_vector(field)?;
    if values.len() != rank {
        return Err(Problem::Invalid("an option does not have one value for each axis"));
    }
    collect_ints(values.iter().map(|&bytes| saturate(i64::from_le_bytes(bytes))))
}

fn saturate(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

fn at_least(min: i32, found: i32, of: &'static str) -> Result<u32> {
    if found >= min { Ok(found as u32) } else { Err(Problem::Value { of, found }) }
}

/// `shape` with the axes in `replaced` replaced by `dims`.
fn spliced(shape: &Shape, replaced: core::ops::Range<usize>, dims: &[u32]) -> Result<Shape> {
    let mut spliced = Shape::new(shape.get(..replaced.start).unwrap_or_default())?;
    spliced.extend(dims)?;
    spliced.extend(shape.get(replaced.end..).unwrap_or_default())?;
    Ok(spliced)
}

/// The axes that a list has named so far.
#[derive(Default)]
struct AxisSet(u32);

impl AxisSet {
    /// Resolves an axis among `rank`, which must not have been named before.
    fn add(&mut self, axis: i32, rank: usize) -> Result<usize> {
        let axis = resolve_axis(axis, rank)?;
        if self.has(axis) {
            return Err(Problem::Invalid("an axis is named twice"));
        }
        self.0 |= 1 << axis;
        Ok(axis)
    }

    fn has(&self, axis: usize) -> bool {
        self.0 >> axis & 1 != 0
    }
}
