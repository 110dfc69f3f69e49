//! The matrix products of the reference kernels: one weight at a time, on any core.

use super::{Table, each_gate};
use crate::fixed::Multiplier;
use crate::recurrent::lstm::gates::{self, GateActivation, Scale};
use crate::recurrent::matvec::reference_sums;
use crate::slices::row_mut;
use crate::unary::Integer;

pub(super) fn input_i8(table: &mut Table<'_, i8>, frame: &[i8], gates: &mut [i16]) -> Option<()> {
    let Table { params, weights, matvec, .. } = table;
    let cells = params.dims.cells as usize;
    let (sums, zero_point) = (row_mut(matvec.sums, 0, cells)?, params.input_zero_point as i8);
    each_gate(|gate| {
        let values = row_mut(gates, gate, cells)?;
        reference_sums(frame, zero_point, weights.input[gate], weights.bias[gate], sums);
        gates::start::<Multiplier>(sums, params.input[gate], values);
        Some(())
    })
}

pub(super) fn recurrent_i8(
    table: &mut Table<'_, i8>,
    hidden: &[i8],
    gates: &mut [i16],
) -> Option<()> {
    let (params, weights) = (table.params, table.weights);
    each_gate(|gate| {
        let values = row_mut(gates, gate, hidden.len())?;
        let biases = table.folded_biases(gate);
        let zero_point = if biases.is_empty() { params.update_hidden.zero_point } else { 0 };
        let sums = row_mut(table.matvec.sums, 0, hidden.len())?;
        reference_sums(hidden, zero_point as i8, weights.recurrent[gate], biases, sums);
        gates::finish::<Multiplier>(sums, params.recurrent[gate], GateActivation::of(gate), values);
        Some(())
    })
}

#[inline(never)]
pub(super) fn input_i16(
    table: &mut Table<'_, i16>,
    frame: &[i16],
    gates: &mut [i16],
) -> Option<()> {
    let Table { params, weights, .. } = table;
    each_gate(|gate| {
        let values = row_mut(gates, gate, params.dims.cells as usize)?;
        let rows = weights.input[gate].chunks_exact(frame.len().max(1)).zip(weights.bias[gate]);
        for (value, (row, &bias)) in values.iter_mut().zip(rows) {
            *value = scaled_dot(row, frame, bias, params.input[gate]);
        }
        Some(())
    })
}

#[inline(never)]
pub(super) fn recurrent_i16(
    table: &mut Table<'_, i16>,
    hidden: &[i16],
    gates: &mut [i16],
) -> Option<()> {
    let Table { params, weights, matvec, .. } = table;
    let terms = row_mut(matvec.sums, 0, hidden.len())?;
    each_gate(|gate| {
        let values = row_mut(gates, gate, hidden.len())?;
        for (term, row) in
            terms.iter_mut().zip(weights.recurrent[gate].chunks_exact(hidden.len().max(1)))
        {
            *term = scaled_dot(row, hidden, 0, params.recurrent[gate]).into();
        }
        gates::finish::<Unscaled>(terms, gates::ONE, GateActivation::of(gate), values);
        Some(())
    })
}

/// Not inlined, because the fast 16x8 kernels link these loops too, for very long rows.
#[inline(never)]
fn scaled_dot(row: &[i8], values: &[i16], bias: i64, by: Multiplier) -> i16 {
    let sum = row
        .iter()
        .zip(values)
        .fold(bias, |sum, (&weight, &x)| sum.wrapping_add(i64::from(weight) * i64::from(x)));
    i16::saturate(by.apply_wide(sum))
}

/// For terms that are rescaled already.
struct Unscaled;

impl Scale for Unscaled {
    #[inline(always)]
    fn by(_: Multiplier) -> impl Fn(i32) -> i32 {
        |term| term
    }
}
