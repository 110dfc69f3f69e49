//! An LSTM's input weights times a batch of frames. By default a batch is one frame.

use crate::arch::tiling::Tiling;
use crate::arch::{self, matvec};
use crate::int8::operands::{InputGate, Matrix};
use crate::slices::rows_mut;

const FRAMES: usize = Tiling::NATIVE.matvec.batch;

/// Implements [`crate::arch::batch::prepare`].
pub fn prepare(frames: Matrix<'_>, zero_point: i8, batch: &mut [u32]) {
    matvec::prepare(frames.row(0), zero_point, batch);
}

/// Implements [`crate::arch::batch::start_gate`].
pub unsafe fn start_gate(
    gate: &InputGate<'_>,
    batch: &[u32],
    sums: &mut [i32],
    values: &mut [i16],
    step: usize,
) {
    // SAFETY: a batch of one frame is a vector, with one sum for each row.
    let accumulate = |sums: &mut [i32]| unsafe { matvec::accumulate(gate.weights, batch, sums) };
    start_gate_with(accumulate, gate, sums, values, step);
}

/// [`start_gate`] for a back end that only has the matrix product. `accumulate` adds the product of
/// row `r` and frame `f` to `sums[f * rows + r]`.
#[inline(always)]
pub fn start_gate_with(
    accumulate: impl FnOnce(&mut [i32]),
    gate: &InputGate<'_>,
    sums: &mut [i32],
    values: &mut [i16],
    step: usize,
) {
    let rows = gate.weights.rows();
    let sums = sums.get_mut(..FRAMES * rows).unwrap_or_default();
    rows_mut(sums, rows).for_each(|sums| copy_biases(gate.biases, sums));
    accumulate(sums);
    for (frame, sums) in rows_mut(sums, rows).enumerate() {
        let values = values.get_mut(frame * step..).unwrap_or_default();
        crate::recurrent::lstm::table::start(sums, gate.multiplier, values);
    }
}

/// Not inlined, because the compiler unrolls the loop that calls it.
#[inline(never)]
fn copy_biases(biases: &[i32], sums: &mut [i32]) {
    arch::sums::start(biases, sums);
}
