//! An LSTM's input weights times four packed frames.
//!
//! A value minus its zero point has nine bits, which is one too many to pack. So the values are
//! packed unchanged, and `zero_point * sum(weights)` is subtracted from each row's result.

use super::im2col::{self, PIXELS};
use crate::arch::cpu::tile::ROWS;
use crate::arch::portable::batch::start_gate_with;
use crate::int8::operands::{InputGate, Matrix, Runs};

/// Implements [`crate::arch::batch::prepare`]. It writes the zero point, then the packed frames.
#[inline(never)]
pub fn prepare(vectors: Matrix<'_>, zero_point: i8, batch: &mut [u32]) {
    let Some((header, packed)) = batch.split_first_mut() else { return };
    let (positions, Some(last)) = (packed.as_chunks_mut().0, vectors.rows().checked_sub(1)) else {
        return;
    };
    *header = zero_point as u32;
    let runs =
        core::array::from_fn(|at| Runs { start: vectors.row(at.min(last)).as_ptr(), step: 0 });
    // SAFETY: the length is within both the rows and the positions.
    unsafe { im2col::pack(&runs, 1, vectors.depth().min(positions.len()), positions.as_mut_ptr()) }
}

/// Implements [`crate::arch::batch::start_gate`].
#[inline(always)]
pub unsafe fn start_gate(
    gate: &InputGate<'_>,
    batch: &[u32],
    sums: &mut [i32],
    values: &mut [i16],
    step: usize,
) {
    // SAFETY: the batch is full and has the weights' depth, and there is a sum for each product.
    let multiply = |sums: &mut [i32]| unsafe { accumulate(gate.weights, batch, sums) };
    start_gate_with(multiply, gate, sums, values, step);
}

/// Adds the product of row `r` and frame `f` to `sums[f * rows + r]`.
///
/// # Safety
/// `batch` must be full and have exactly the matrix's depth, and `sums` must hold those elements.
#[inline(never)]
unsafe fn accumulate(matrix: Matrix<'_>, batch: &[u32], sums: &mut [i32]) {
    let step = matrix.rows();
    let Some((&zero_point, packed)) = batch.split_first() else { return };
    let (positions, excess) = (packed.as_chunks().0, im2col::excess(matrix.depth()));
    debug_assert!(positions.len() == matrix.depth());
    let mut first = 0;
    while first < matrix.rows() {
        // SAFETY: the batch has the matrix's depth, and the caller guarantees the sums.
        unsafe {
            let products = im2col::multiply::<true>(super::rows_from(matrix, first), positions);
            unroll!(ROW in [0, 1] if ROW < ROWS && first + ROW < matrix.rows() => {
                let of_row = products.as_slice()[ROW];
                let surplus = of_row.total.wrapping_mul(zero_point as i32).wrapping_add(excess);
                let of_row: [i32; PIXELS] = of_row.unpack(surplus.wrapping_neg());
                unroll!(VECTOR in [0, 1, 2, 3] => {
                    let sum = sums.get_unchecked_mut(VECTOR * step + first + ROW);
                    *sum = sum.wrapping_add(of_row[VECTOR]);
                });
            });
        }
        first += ROWS;
    }
}
