//! Operators that give the same bytes another shape.

use crate::lower::prelude::*;

operators! {
    RESHAPE: RESHAPE() => lower_reshape, [], Tflm;
}

fn lower_reshape(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let options = op.options(OptionsKind::Reshape)?;
    let (from_input, declared);
    let wanted: &[i32] = match cx.optional_input(op, 1)? {
        Some(shape) if shape.is_constant() && shape.shape.len() == 1 => {
            from_input = cx.ints(&shape)?;
            &from_input
        }
        // Old converters wrote a scalar's shape as [0].
        None if options.has(0) => match options.vector(0)? {
            [0] if input.count() == 1 => &[],
            dims => dims,
        },
        _ => {
            declared = op.declared(Slot::Output(0))?.shape;
            bytemuck::cast_slice(&declared)
        }
    };

    let (mut shape, mut stretched) = (Shape::default(), None);
    for (axis, &dim) in wanted.iter().enumerate() {
        match dim {
            -1 if stretched.is_none() => stretched = Some(axis),
            ..0 => return Err(Problem::Value { of: "a dimension of the new shape", found: dim }),
            _ => {}
        }
        shape.push(dim.unsigned_abs())?;
    }
    if let Some(axis) = stretched {
        shape = shape.with(axis, input.count().checked_div(shape.count()).unwrap_or(0))?;
    }
    cx.alias(op, 0, input.dtype, &shape, &input).map(|_| ())
}
