//! The code shared by cells with float activations. Their weights are float or int8.

use super::hybrid::{RowScale, quantize_row};
use super::matvec::{Loops, Matvec};
use super::scratch::Scratch;
use crate::fixed::FloatClamp;
use crate::isa::Isa;
use crate::{math, slices};
use bytemuck::{Pod, Zeroable};

/// The activation function from an operator's options.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Activation {
    /// Non-zero for tanh.
    pub tanh: u32,
    /// If it is not tanh, the bounds of a ReLU.
    pub clamp: FloatClamp,
}

impl Activation {
    /// Returns the activation of `x`.
    #[inline]
    pub(crate) fn of(&self, x: f32) -> f32 {
        if self.tanh != 0 { math::tanh(x) } else { self.clamp.apply(x) }
    }

    /// Applies the activation to each value.
    pub(crate) fn apply(&self, values: &mut [f32]) {
        if self.tanh != 0 {
            math::tanh_in_place(values);
        } else {
            values.iter_mut().for_each(|x| *x = self.clamp.apply(*x));
        }
    }
}

/// How a cell with float activations multiplies.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Mode {
    /// Its inner loops.
    pub loops: Loops,
    /// Non-zero if the cell is hybrid and quantises its vectors asymmetrically.
    pub asymmetric: u32,
}

/// The type of a weight that multiplies float vectors: `f32`, or `i8` in a hybrid operator.
pub trait Weight: Pod {
    /// The working memory for a multiplication.
    type Work<'a>;

    /// The bytes of scratch for matrices with no side longer than `longest`.
    fn work_bytes(isa: Isa, longest: usize) -> usize;

    /// Makes the working memory from that scratch.
    fn work(longest: usize, mode: Mode, scratch: Scratch<'_>) -> Option<Self::Work<'_>>;

    /// For each matrix and its scale, adds the product with `vector` to the next `rows` sums. An
    /// empty matrix leaves its sums unchanged.
    fn accumulate(
        work: &mut Self::Work<'_>,
        vector: &[f32],
        matrices: &[&[Self]],
        scales: &[f32],
        rows: usize,
        sums: &mut [f32],
    ) -> Option<()>;

    /// Returns the weight's real value, given its tensor's scale.
    fn real(self, scale: f32) -> f32;
}

impl Weight for f32 {
    type Work<'a> = Loops;

    fn work_bytes(_: Isa, _: usize) -> usize {
        0
    }

    fn work(_: usize, mode: Mode, _: Scratch<'_>) -> Option<Loops> {
        Some(mode.loops)
    }

    fn accumulate(
        loops: &mut Loops,
        vector: &[f32],
        matrices: &[&[f32]],
        _: &[f32],
        rows: usize,
        sums: &mut [f32],
    ) -> Option<()> {
        for (matrix, sums) in matrices.iter().zip(slices::rows_mut(sums, rows)) {
            if *loops != Loops::PLAIN {
                crate::arch::float::accumulate(matrix, vector, sums);
                continue;
            }
            for (sum, row) in sums.iter_mut().zip(slices::rows(matrix, vector.len())) {
                *sum += row.iter().zip(vector).fold(0.0, |sum, (w, x)| sum + w * x);
            }
        }
        Some(())
    }

    #[inline]
    fn real(self, _: f32) -> f32 {
        self
    }
}

/// The [`Weight::Work`] of a hybrid operator.
pub struct Hybrid<'a> {
    bytes: &'a mut [i8],
    matvec: Matvec<'a>,
    asymmetric: bool,
}

impl Weight for i8 {
    type Work<'a> = Hybrid<'a>;

    fn work_bytes(isa: Isa, longest: usize) -> usize {
        Scratch::bytes::<i8>(longest).saturating_add(Matvec::bytes(isa, longest, longest))
    }

    fn work(longest: usize, mode: Mode, mut scratch: Scratch<'_>) -> Option<Hybrid<'_>> {
        let bytes = scratch.take(longest)?;
        let matvec = Matvec::new(mode.loops, longest, scratch)?;
        Some(Hybrid { bytes, matvec, asymmetric: mode.asymmetric != 0 })
    }

    fn accumulate(
        work: &mut Hybrid<'_>,
        vector: &[f32],
        matrices: &[&[i8]],
        scales: &[f32],
        rows: usize,
        sums: &mut [f32],
    ) -> Option<()> {
        let bytes = work.bytes.get_mut(..vector.len())?;
        let RowScale { scale: step, zero_point } = quantize_row(vector, work.asymmetric, bytes);
        let mut vector = work.matvec.prepare_i8(bytes, zero_point);
        for ((matrix, scale), sums) in matrices.iter().zip(scales).zip(slices::rows_mut(sums, rows))
        {
            for (sum, &product) in sums.iter_mut().zip(vector.sums(matrix, &[])?) {
                *sum += product as f32 * (step * scale);
            }
        }
        Some(())
    }

    #[inline]
    fn real(self, scale: f32) -> f32 {
        f32::from(self) * scale
    }
}
