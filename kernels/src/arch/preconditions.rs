//! The conditions in the `requires` lists of [`interface`](super::interface) that are too long to
//! state there. Only debug assertions call these.

use super::strip::SPREAD;
use super::tiling::{MatvecTiling, Tiling};
use crate::extent::Extent;
use crate::fixed::Multiplier;
use crate::int8::depthwise_3x3::{Band, PITCH};
use crate::int8::operands::{DepthwiseFilters, Matrix, PoolWindow, RecurrentGate, Runs, Tap};

pub const MATVEC: MatvecTiling = Tiling::NATIVE.matvec;

/// Whether no run of `to` lies among the runs of `from`. The values of `to` are `spread` apart.
pub fn are_apart(from: Runs, to: Runs, count: usize, len: usize, spread: usize) -> bool {
    let read = Extent::of_access(from.start, &[(count, from.step), (len, 1)]);
    !read.overlaps(Extent::of_access(to.start, &[(count, to.step), (len, spread)]))
}

/// Whether the runs of a strip are patches side by side, or else follow one another.
pub fn are_distinct_in_strip(to: Runs, count: usize, len: usize) -> bool {
    if SPREAD > 1 && to.step == 1 { count <= SPREAD } else { to.step >= len * SPREAD }
}

/// Whether each tap has a weight for each channel.
pub fn has_weights_at(filters: &DepthwiseFilters<'_>, taps: &[Tap]) -> bool {
    let last = filters.weights.len().checked_sub(filters.scales.len());
    taps.iter().all(|tap| Some(tap.weight as usize) <= last)
}

/// Whether each channel has a weight at the nine taps that `band` addresses.
pub fn has_nine_taps(filters: &DepthwiseFilters<'_>, band: &Band) -> bool {
    let taps = [(3, band.across), (3, band.along), (filters.scales.len(), 1)];
    Extent::of(filters.weights).contains(filters.weights.as_ptr(), &taps)
}

/// Whether the band has outputs, and its lines fit in a column of the stage.
pub fn is_band(band: &Band) -> bool {
    (band.lines > 0 && band.len > 0 && band.line_stride > 0 && matches!(band.stride, 1 | 2))
        && 4 * ((band.lines - 1) * band.line_stride + 3) <= PITCH
}

/// Whether the window has a pixel, and the pixel a channel.
pub fn has_pixels(window: &PoolWindow) -> bool {
    window.rows > 0 && window.columns > 0 && window.channels > 0
}

/// Whether `vector` is a prepared int8 vector for the matrix, and each row has a sum.
pub fn is_product(matrix: Matrix<'_>, vector: &[u32], sums: &[i32]) -> bool {
    vector.len() == (MATVEC.vector_words)(matrix.depth()) && sums.len() == matrix.rows()
}

/// As [`is_product`], for an int16 vector.
pub fn is_product_i16(matrix: Matrix<'_>, vector: &[u32], sums: &[i32]) -> bool {
    vector.len() == (MATVEC.vector_i16_words)(matrix.depth()) && sums.len() == matrix.rows()
}

/// Whether each row starts where the one before ends.
pub fn is_contiguous(matrix: Matrix<'_>) -> bool {
    matrix.stride() == matrix.depth()
}

/// Whether the gate has no biases, or one for each row on a back end that reads them.
pub fn has_usable_biases(gate: &RecurrentGate<'_>) -> bool {
    gate.biases.is_empty() || MATVEC.wants_folded_bias && gate.biases.len() == gate.weights.rows()
}

/// Whether the multiplier is not negative, and has the form that [`Multiplier`] describes.
pub fn is_multiplier(by: Multiplier) -> bool {
    (by.mantissa == 0 || by.mantissa >= 1 << 30) && (-31..=30).contains(&by.shift)
}

/// Whether the multiplier is above zero and below 1/2.
pub fn is_below_half(by: Multiplier) -> bool {
    by.mantissa >= 1 << 30 && (-31..0).contains(&by.shift)
}

/// Whether a radix-4 pass over this many bins can have this many twiddle factors.
pub fn is_radix_4_pass(bins: usize, twiddles: usize) -> bool {
    let span = (twiddles / 3).max(1);
    let has_runs = twiddles == if span == 1 { 0 } else { 3 * span };
    has_runs && span.is_power_of_two() && bins.is_power_of_two() && bins >= 4 * span
}

/// Each test breaks one precondition, in a way that is harmless to the portable back end.
#[cfg(all(test, debug_assertions))]
mod tests {
    use crate::arch;
    use crate::int8::operands::{Matrix, Runs};

    #[test]
    #[should_panic(expected = "is_product(matrix, vector, sums)")]
    fn a_vector_that_is_too_short_is_caught() {
        let matrix = Matrix::new(&[1; 16], 2, 8, 8).unwrap();
        // SAFETY: the portable loop stops at the end of the vector.
        unsafe { arch::matvec::accumulate(matrix, &[0; 3], &mut [0; 2]) };
    }

    #[test]
    #[should_panic(expected = "is_contiguous(matrix)")]
    fn a_gap_between_the_rows_of_a_gemv_is_caught() {
        let matrix = Matrix::new(&[1; 16], 2, 4, 8).unwrap();
        // SAFETY: the portable loop takes any stride.
        unsafe { arch::gemv::multiply(matrix, &[0; 2], &mut [0; 2]) };
    }

    #[test]
    #[should_panic(expected = "are_apart(")]
    fn a_copy_onto_its_own_source_is_caught() {
        let mut bytes = [0i8; 8];
        let from = Runs { start: bytes.as_mut_ptr(), step: 0 };
        let to = Runs { start: from.start.wrapping_add(3), step: 0 };
        // SAFETY: both runs are inside `bytes`, and the portable loop copies one byte at a time.
        unsafe { arch::bytes::copy_runs(from, to, 1, 4) };
    }

    #[test]
    #[should_panic(expected = "shift < 16")]
    fn a_shift_that_is_too_long_is_caught() {
        // SAFETY: there is one sample and one output, and the portable shift wraps.
        unsafe { arch::signal::shift_left(&1, 16, &mut 0, 1) };
    }

    #[test]
    #[should_panic(expected = "output.is_aligned()")]
    fn a_misaligned_output_is_caught() {
        let mut words = [0u32; 2];
        // SAFETY: with no bins, nothing is written.
        unsafe { arch::signal::energy(&[0, 0], words.as_mut_ptr().wrapping_byte_add(2), 0) };
    }
}
