//! Reductions whose axes arrive at run time.
//!
//! A reduction's kernel takes its loops as two inputs. So the ordinary row plans it for any axes
//! that give the stored shape, and a step before it writes the loops for the real ones.

use super::reduce::{chosen_axes, reduced_shape};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::{
    CONTRADICTS_SHAPE, any_runtime, constant_like, fault_of, int_size, lower_with_constant,
    read_ints, stored_shape,
};
use crate::tflite::fields::reducer_options;
use goldcrest_kernels::elementwise::{Axes, Axis};

macro_rules! rows {
    ($($name:ident: $opcode:ident, $oracle:ident;)*) => {
        operators! {$(
            /// With axes that arrive at run time. List it before the row for the input's type,
            /// which it needs.
            $name: $opcode() given |cx, op| any_runtime(cx, op, &[1]) => lower, [LOOPS], $oracle;
        )*}
    };
}

rows! {
    MEAN_RUNTIME: MEAN, Tflm;
    SUM_RUNTIME: SUM, Tflm;
    REDUCE_PROD_RUNTIME: REDUCE_PROD, LiteRt;
    REDUCE_MAX_RUNTIME: REDUCE_MAX, Tflm;
    REDUCE_MIN_RUNTIME: REDUCE_MIN, Tflm;
    REDUCE_ALL_RUNTIME: REDUCE_ALL, Tflm;
    REDUCE_ANY_RUNTIME: REDUCE_ANY, LiteRt;
    ARG_MAX_RUNTIME: ARG_MAX, Tflm;
    ARG_MIN_RUNTIME: ARG_MIN, Tflm;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    input: Shape,
    output: Shape,
    keep_dims: u32,
    /// The bytes of each axis.
    size: u32,
}

/// Some axes that reduce `input` to `output`, if any do.
fn possible_axes(input: &[u32], output: &[u32], keep_dims: bool) -> Result<Ints> {
    let mut kept = output.iter().peekable();
    let mut is_kept =
        |len| if keep_dims { kept.next() == Some(len) } else { kept.next_if_eq(&len).is_some() };
    collect_ints((0..).zip(input).filter(|&(_, len)| !is_kept(len)).map(|(axis, _)| axis))
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, axes, output) = (cx.input(op, 0)?.shape, cx.input(op, 1)?, stored_shape(op)?);
    let keep_dims = !matches!(op.opcode(), Opcode::ARG_MAX | Opcode::ARG_MIN)
        && op.options(OptionsKind::Reducer)?.get(reducer_options::KEEP_DIMS);
    let params = Params { input, output, keep_dims: keep_dims.into(), size: int_size(&axes)? };
    let table_bytes = (input.len() * size_of::<Axis>()) as u32;
    let loops = [cx.scratch(table_bytes)?, cx.scratch(table_bytes)?];
    cx.emit(LOOPS, &params, &[axes.data], &loops)?;

    // The stand-in constant needs as many values as `axes`, so repeat an axis. If no axis shrinks,
    // the reduced axis must be one of length 1.
    let possible = possible_axes(&input, &output, keep_dims)?;
    let spare = possible.first().copied();
    let spare = spare.unwrap_or(input.iter().position(|&len| len == 1).unwrap_or(0) as i32);
    let stand_in = constant_like(cx, &axes, &|i| Ok(possible.get(i).copied().unwrap_or(spare)))?;
    lower_with_constant(cx, op, &axes, stand_in)?;
    // An empty output has no step.
    if output.count() > 0 {
        cx.replace_last_step_input(1, loops[0])?;
        cx.replace_last_step_input(2, loops[1])?;
    }
    Ok(())
}

/// Writes the loops over the kept axes, and those over the reduced ones.
const LOOPS: Kernel = Kernel::new("reduction_loops", |io| {
    let Params { input, output, keep_dims, size } = io.params()?;
    let chosen = chosen_axes(input, &read_ints(io, 0, *size)?).map_err(fault_of)?;
    if reduced_shape(input, chosen, *keep_dims != 0).map_err(fault_of)?.0 != *output {
        return Err(CONTRADICTS_SHAPE);
    }
    for (index, axes) in [!chosen, chosen].into_iter().enumerate() {
        let (table, loops) = (io.output::<Axis>(index)?, Axes::along(input, axes));
        // The table has an entry for every axis. Unused entries are loops of one iteration.
        table.fill(Axis { len: 1, strides: [0; 3] });
        table.iter_mut().zip(loops.iter()).for_each(|(to, from)| *to = *from);
    }
    Ok(Flow::Next)
});
