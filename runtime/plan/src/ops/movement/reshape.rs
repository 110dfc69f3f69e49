//! Operators that give the same bytes another shape.

use super::{AxisSet, int, spliced};
use crate::ops::prelude::*;
use crate::tflite::fields::{reshape_options, squeeze_options};

operators! {
    RESHAPE: RESHAPE() => lower_reshape, [], Tflm;
    SQUEEZE: SQUEEZE() => lower_squeeze, [], Tflm;
    EXPAND_DIMS: EXPAND_DIMS() => lower_expand_dims, [], Tflm;
    BITCAST: BITCAST() => lower_bitcast, [], LiteRt;
    STABLEHLO_RESHAPE: STABLEHLO_RESHAPE() => lower_to_declared_shape, [], Mathematics;
}

fn lower_reshape(cx: &mut Lowering, op: &Node) -> Result<()> {
    let mut shape = Shape::default();
    let stretched = wanted_shape(cx, op, &mut shape)?;
    let [input, output] = &mut [Tensor::blank(), Tensor::blank()];
    cx.read_input(input, op, 0)?;
    if let Some(axis) = stretched {
        shape.set_dim(axis, input.count().checked_div(shape.count()).unwrap_or(0))?;
    }
    cx.make_output(output, op, 0, (input.dtype, &shape), Some(input))
}

/// Sets `shape` from the second input, the options or the output, and gives the axis that is -1.
fn wanted_shape(cx: &mut Lowering, op: &Node, shape: &mut Shape) -> Result<Option<usize>> {
    let options = op.options(OptionsKind::Reshape)?;
    let (tensor, mut given) = (&mut Tensor::blank(), Ints::new());
    if op.has_input(1) {
        cx.read_input(tensor, op, 1)?;
    }
    let dims: &[i32] = if op.has_input(1) && tensor.is_constant() && tensor.shape.len() == 1 {
        cx.read_ints(&mut given, tensor)?;
        &given
    } else {
        op.read_declared(tensor, Slot::Output(0))?;
        match options.vector(reshape_options::NEW_SHAPE)? {
            // Old converters wrote a scalar's shape as [0].
            [0] if tensor.shape.is_empty() => &[],
            dims if options.has(reshape_options::NEW_SHAPE) && !op.has_input(1) => dims,
            _ => bytemuck::must_cast_slice(&tensor.shape),
        }
    };
    let stretched = dims.iter().position(|&dim| dim == -1);
    for (axis, &dim) in dims.iter().enumerate() {
        if dim < 0 && stretched != Some(axis) {
            return Err(Problem::Value { of: "a dimension of the new shape", found: dim });
        }
        shape.push(dim.unsigned_abs())?;
    }
    Ok(stretched)
}

fn lower_squeeze(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let named = op.options(OptionsKind::Squeeze)?.vector(squeeze_options::SQUEEZE_DIMS)?;
    let mut dropped = AxisSet::default();
    // The peers allow an axis to be named twice.
    for &axis in named {
        let axis = resolve_axis(axis, input.shape.len())?;
        input.expect_dim(axis, 1)?;
        dropped.0 |= 1 << axis;
    }
    let mut shape = Shape::default();
    for (axis, &dim) in input.shape.iter().enumerate() {
        if dim != 1 || !(named.is_empty() || dropped.has(axis)) {
            shape.push(dim)?;
        }
    }
    cx.alias(op, 0, input.dtype, &shape, &input).map(|_| ())
}

fn lower_expand_dims(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let axis = resolve_axis(int(cx, op, 1)?, input.shape.len() + 1)?;
    cx.alias(op, 0, input.dtype, &spliced(&input.shape, axis..axis, &[1])?, &input).map(|_| ())
}

/// A narrower type adds a last axis, and a wider one takes it away.
fn lower_bitcast(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, declared) = (cx.input(op, 0)?, op.declared(Slot::Output(0))?);
    if let Some(packed) = [input, declared].iter().find(|tensor| tensor.dtype.size() == 0) {
        return Err(Problem::UnsupportedType { slot: packed.slot, found: packed.dtype });
    }
    let (from, to, mut shape) = (input.dtype.size(), declared.dtype.size(), input.shape);
    if from > to {
        shape.push(from / to.max(1))?;
    } else if from < to {
        let last = shape.len().saturating_sub(1);
        input.expect_dim(last, to / from.max(1))?;
        shape = Shape::new(shape.at(..last)?)?;
    }
    cx.alias(op, 0, declared.dtype, &shape, &input).map(|_| ())
}

fn lower_to_declared_shape(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    cx.alias(op, 0, input.dtype, &op.declared(Slot::Output(0))?.shape, &input).map(|_| ())
}
