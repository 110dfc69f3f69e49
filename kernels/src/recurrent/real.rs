//! What the cells with float activations share, whether their weights are float or int8.

use super::hybrid::{RowScale, quantize_row};
use super::products::Products;
use super::room::Room;
use crate::fixed::FloatClamp;
use crate::isa::Isa;
use crate::math;
use bytemuck::{Pod, Zeroable};

/// The activation function that an operator names.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Activation {
    /// Non-zero for tanh.
    pub tanh: u32,
    /// Otherwise, the bounds of a rectifier.
    pub clamp: FloatClamp,
}

impl Activation {
    /// Its value at `x`.
    #[inline]
    pub(crate) fn of(&self, x: f32) -> f32 {
        if self.tanh != 0 { math::tanh(x) } else { self.clamp.apply(x) }
    }

    /// Applies it to each value.
    pub(crate) fn apply(&self, values: &mut [f32]) {
        if self.tanh != 0 {
            math::tanh_in_place(values);
        } else {
            values.iter_mut().for_each(|x| *x = self.clamp.apply(*x));
        }
    }
}

/// The element of a matrix that multiplies float vectors: `f32`, or `i8` in a hybrid operator.
pub trait Weight: Pod {
    /// What it needs to multiply.
    type Work<'a>;

    /// The scratch for matrices with no side longer than `longest`.
    fn work_bytes(isa: Isa, longest: usize) -> usize;

    /// Takes that scratch. `asymmetric` is how a hybrid operator quantises its vectors.
    fn work<'a>(longest: usize, asymmetric: bool, room: &mut Room<'a>) -> Self::Work<'a>;

    /// Adds the product of `vector` and each matrix, which has a scale, to the next `rows` sums.
    /// An empty matrix leaves its sums alone.
    fn accumulate(
        work: &mut Self::Work<'_>,
        vector: &[f32],
        matrices: &[&[Self]],
        scales: &[f32],
        rows: usize,
        sums: &mut [f32],
    );

    /// Its value, in a tensor with this scale.
    fn real(self, scale: f32) -> f32;
}

impl Weight for f32 {
    type Work<'a> = ();

    fn work_bytes(_: Isa, _: usize) -> usize {
        0
    }

    fn work<'a>(_: usize, _: bool, _: &mut Room<'a>) {}

    fn accumulate(
        (): &mut (),
        vector: &[f32],
        matrices: &[&[f32]],
        _: &[f32],
        rows: usize,
        sums: &mut [f32],
    ) {
        for (matrix, sums) in matrices.iter().zip(sums.chunks_exact_mut(rows)) {
            for (sum, row) in sums.iter_mut().zip(matrix.chunks_exact(vector.len())) {
                *sum += row.iter().zip(vector).fold(0.0, |sum, (w, x)| sum + w * x);
            }
        }
    }

    #[inline]
    fn real(self, _: f32) -> f32 {
        self
    }
}

/// The [`Weight::Work`] of a hybrid operator.
pub struct Hybrid<'a> {
    bytes: &'a mut [i8],
    products: Products<'a>,
    asymmetric: bool,
}

impl Weight for i8 {
    type Work<'a> = Hybrid<'a>;

    fn work_bytes(isa: Isa, longest: usize) -> usize {
        Room::bytes::<i8>(longest).saturating_add(Products::bytes(isa, longest))
    }

    fn work<'a>(longest: usize, asymmetric: bool, room: &mut Room<'a>) -> Hybrid<'a> {
        Hybrid { bytes: room.take(longest), products: Products::new(longest, room), asymmetric }
    }

    fn accumulate(
        work: &mut Hybrid<'_>,
        vector: &[f32],
        matrices: &[&[i8]],
        scales: &[f32],
        rows: usize,
        sums: &mut [f32],
    ) {
        let bytes = &mut work.bytes[..vector.len()];
        let RowScale { scale: step, zero_point } = quantize_row(vector, work.asymmetric, bytes);
        work.products.load(bytes, zero_point);
        for ((matrix, scale), sums) in matrices.iter().zip(scales).zip(sums.chunks_exact_mut(rows))
        {
            for (sum, &mut product) in sums.iter_mut().zip(work.products.sums(matrix)) {
                *sum += product as f32 * (step * scale);
            }
        }
    }

    #[inline]
    fn real(self, scale: f32) -> f32 {
        f32::from(self) * scale
    }
}

/// Starts `sums` from `bias`, or from zero if that is empty.
pub(crate) fn start_from(bias: &[f32], sums: &mut [f32]) {
    if bias.is_empty() { sums.fill(0.0) } else { sums.copy_from_slice(bias) }
}
