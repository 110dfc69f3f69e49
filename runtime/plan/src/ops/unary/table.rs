//! Any element-wise operator from bytes to bytes runs as one 256-byte look-up table, and so does a
//! chain of them.

use super::{affines, emit_map, input_type};
use crate::ops::prelude::*;
use crate::plan::Space;
use goldcrest_kernels::unary::{ByteTable, Curve};

/// Its inputs are the data and a [`ByteTable`]. Its lead is zero.
pub(crate) const LOOK_UP: Kernel = Kernel::new("look_up_8", |io| {
    let table: &ByteTable = io.input(1)?.first().ok_or(Fault::BrokenPlan)?;
    finished(table.apply(io.in_out()?))
});

/// A table of `curve`, between these two byte types, for [`LOOK_UP`].
pub(crate) fn tabulate(
    cx: &mut Lowering,
    curve: &dyn Curve,
    from: DType,
    to: DType,
) -> Result<Operand> {
    let (operand, tables) = cx.table::<ByteTable>(1)?;
    tables.iter_mut().for_each(ByteTable::reset);
    append(cx, operand, curve, from, to)?;
    Ok(operand)
}

fn append(
    cx: &mut Lowering,
    table: Operand,
    curve: &dyn Curve,
    from: DType,
    to: DType,
) -> Result<()> {
    for table in cx.table_mut::<ByteTable>(table)? {
        table.append(curve, from == DType::I8, to == DType::I8);
    }
    Ok(())
}

/// Lowers an operator that keeps its input's type, given how to make its curve.
#[inline]
pub(super) fn lower<C: Curve>(
    cx: &mut Lowering,
    op: &Node,
    curve: impl FnOnce(Affine, Affine) -> C,
) -> Result<()> {
    let (input, output) = affines(op)?;
    lower_to(cx, op, input_type(op)?, &curve(input, output))
}

/// Lowers an operator whose output has type `to`.
pub(super) fn lower_to(cx: &mut Lowering, op: &Node, to: DType, curve: &dyn Curve) -> Result<()> {
    let input = cx.input(op, 0)?;
    if let Some(table) = table_just_applied(cx, op, &input) {
        append(cx, table, curve, input.dtype, to)?;
        return cx.take_over(op, 0, to, &input).map(|_| ());
    }
    let table = tabulate(cx, curve, input.dtype, to)?;
    emit_map(cx, op, to, LOOK_UP, &(), &[table])
}

/// The table of the last step, if that step is a look-up that made `input` for this operator alone.
fn table_just_applied(cx: &mut Lowering, op: &Node, input: &Tensor) -> Option<Operand> {
    if input.data.space() != Space::Scratch
        || !cx.is_sole_owner(op, input, 1)
        || cx.workspace.buffer(input.data.offset()).ok()?.first != cx.link
    {
        return None;
    }
    cx.last_step_of(LOOK_UP)?.inputs.get(1).copied()
}
