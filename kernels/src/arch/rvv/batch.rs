//! An LSTM's input weights times three frames, two rows at a time. Each row is widened once for all
//! three.

use super::matvec;
use crate::arch::portable::batch::start_gate_with;
use crate::arch::tiling::{RVV, widened_words};
use crate::int8::operands::{InputGate, Matrix};
use crate::slices::rows_mut;

const VECTORS: usize = RVV.matvec.batch;

/// Implements [`crate::arch::batch::prepare`]. The vectors lie end to end.
pub fn prepare(vectors: Matrix<'_>, zero_point: i8, batch: &mut [u32]) {
    for (index, vector) in rows_mut(batch, widened_words(vectors.depth())).enumerate() {
        matvec::prepare(vectors.row(index), zero_point, vector);
    }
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
/// `batch` must be full and have the matrix's depth, and `sums` must hold those elements.
unsafe fn accumulate(matrix: Matrix<'_>, batch: &[u32], sums: &mut [i32]) {
    let step = matrix.rows();
    let (depth, words) = (matrix.depth(), widened_words(matrix.depth()));
    let paired = if depth > 0 { matrix.rows() / 2 * 2 } else { 0 };
    // SAFETY: the caller meets the contract, for some of the rows.
    unsafe {
        for row in (0..paired).step_by(2) {
            let weights = matrix.as_ptr().add(row * matrix.stride());
            pair(&matrix, weights, batch, sums.as_mut_ptr().add(row), step);
        }
        if let Some(rest) = matrix.after(paired) {
            for index in 0..VECTORS {
                let sums =
                    sums.get_unchecked_mut(index * step..).get_unchecked_mut(paired..matrix.rows());
                matvec::accumulate(rest, batch.get_unchecked(index * words..), sums);
            }
        }
    }
}

/// Multiplies one vector's length of both rows by the three frames, with the instruction
/// `$multiply`.
#[rustfmt::skip]
macro_rules! part {
    ($multiply:literal) => {
        concat!(
            "vle8.v v3, ({weights})
            add {at}, {weights}, {stride}
            vsext.vf2 v2, v3
            vle8.v v29, ({at})
            vsext.vf2 v28, v29
            vle16.v v0, ({vector})
            add {at}, {vector}, {across}
            ", $multiply, " v4, v2, v0
            ", $multiply, " v8, v28, v0
            vle16.v v0, ({at})
            add {at}, {at}, {across}
            ", $multiply, " v12, v2, v0
            ", $multiply, " v16, v28, v0
            vle16.v v0, ({at})
            ", $multiply, " v20, v2, v0
            ", $multiply, " v24, v28, v0
            sub {left}, {left}, {done}"
        )
    };
}

/// [`accumulate`] for the two rows at `weights` and a full batch.
///
/// `v0`: part of a vector. `v2`, `v28`: part of each row. `v4`-`v27`: the sums, by vector.
#[inline(always)]
unsafe fn pair(
    matrix: &Matrix<'_>,
    weights: *const i8,
    batch: &[u32],
    sums: *mut i32,
    step: usize,
) {
    // SAFETY: the caller meets the contract. No part is longer than what is left of the depth.
    unsafe {
        rvv!(
            "mv {left}, {depth}
            vsetvli {done}, {left}, e16, m2, ta, ma",
            part!("vwmul.vv"),
            "beqz {left}, 3f
            2:  add {weights}, {weights}, {done}
                slli {done}, {done}, 1
                add {vector}, {vector}, {done}
                vsetvli {done}, {left}, e16, m2, tu, ma",
                part!("vwmacc.vv"),
                "bnez {left}, 2b
            3:  vsetvli zero, {depth}, e32, m4, ta, ma
                vmv.s.x v0, zero",
                each_sum!("vredsum.vs v1, \\v, v0
                    lw {left}, 4 * (\\i % 2)({sums})
                    vmv.x.s {at}, v1
                    add {at}, {at}, {left}
                    sw {at}, 4 * (\\i % 2)({sums})
                    .if \\i % 2
                        add {sums}, {sums}, {step}
                    .endif");
            N = const 2 * VECTORS,
            depth = in(reg) matrix.depth(),
            stride = in(reg) matrix.stride(),
            across = in(reg) 4 * widened_words(matrix.depth()),
            step = in(reg) 4 * step,
            sums = inout(reg) sums => _,
            weights = inout(reg) weights => _,
            vector = inout(reg) batch.as_ptr() => _,
            done = out(reg) _,
            left = out(reg) _,
            at = out(reg) _,
        );
    }
}
