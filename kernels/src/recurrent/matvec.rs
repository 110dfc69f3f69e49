//! Multiplies int8 matrices by an integer vector, which is prepared once for all of them.

use super::scratch::Scratch;
use crate::arch;
use crate::int8::matvec::{Vector, VectorI16};
use crate::isa::Isa;
use crate::slices::rows;
use bytemuck::{Pod, Zeroable};

/// The longest dot product of int16 values and int8 weights that cannot overflow an `i32`.
pub(super) const MAX_I16_DEPTH: usize = 511;

/// Selects the inner loops of a cell: the back end's, or the reference loops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Loops(u32);

impl Loops {
    /// The reference loops, which run on any core.
    pub const PLAIN: Self = Self(0);
    /// The back end's loops.
    pub const FAST: Self = Self(1);

    /// The loops that a plan for `isa` uses, and has scratch for.
    #[inline]
    pub fn of(isa: Isa) -> Self {
        if isa == Isa::Portable { Self::PLAIN } else { Self::FAST }
    }
}

/// The scratch for one prepared vector, and for the sums of one matrix.
pub struct Matvec<'a> {
    pub(super) loops: Loops,
    pub(super) words: &'a mut [u32],
    pub(super) sums: &'a mut [i32],
}

/// An int8 vector that is ready to multiply.
pub(crate) struct PreparedI8<'a> {
    values: &'a [i8],
    zero_point: i8,
    prepared: Option<Vector<'a>>,
    sums: &'a mut [i32],
}

/// An int16 vector that is ready to multiply.
pub(crate) struct PreparedI16<'a> {
    values: &'a [i16],
    prepared: Option<VectorI16<'a>>,
    sums: &'a mut [i32],
}

impl<'a> Matvec<'a> {
    /// The bytes of scratch for matrices of up to `rows` by `depth`.
    pub(crate) fn bytes(isa: Isa, rows: usize, depth: usize) -> usize {
        let words = Vector::words(isa, depth).max(VectorI16::words(isa, depth));
        Scratch::bytes::<i32>(rows).saturating_add(Scratch::bytes::<u32>(words))
    }

    /// Takes the rest of the scratch.
    #[inline]
    pub(crate) fn new(loops: Loops, rows: usize, mut scratch: Scratch<'a>) -> Option<Self> {
        Some(Self { loops, sums: scratch.take(rows)?, words: scratch.rest() })
    }

    /// Prepares `values - zero_point`.
    #[inline]
    pub(crate) fn prepare_i8<'v>(
        &'v mut self,
        values: &'v [i8],
        zero_point: i32,
    ) -> PreparedI8<'v> {
        let zero_point = zero_point as i8;
        let fast = self.loops != Loops::PLAIN;
        let prepared = if fast { Vector::new(values, zero_point, self.words) } else { None };
        PreparedI8 { values, zero_point, prepared, sums: self.sums }
    }

    /// Prepares `values`.
    #[inline]
    pub(crate) fn prepare_i16<'v>(&'v mut self, values: &'v [i16]) -> PreparedI16<'v> {
        let fast = self.loops != Loops::PLAIN && values.len() <= MAX_I16_DEPTH;
        let prepared = if fast { VectorI16::new(values, self.words) } else { None };
        PreparedI16 { values, prepared, sums: self.sums }
    }
}

impl PreparedI8<'_> {
    /// Returns the dot product with each row of `weights`, plus the row's bias unless `bias` is
    /// empty. Sums wrap.
    #[inline(always)]
    pub(crate) fn sums(&mut self, weights: &[i8], bias: &[i32]) -> Option<&[i32]> {
        let depth = self.values.len();
        let sums = self.sums.get_mut(..weights.len().checked_div(depth)?)?;
        match (self.prepared, bias) {
            _ if sums.is_empty() => {}
            (Some(vector), []) => vector.multiply(weights, sums)?,
            (Some(vector), _) => vector.accumulate_from(bias, weights, depth, sums)?,
            (None, _) => reference_sums(self.values, self.zero_point, weights, bias, sums),
        }
        Some(sums)
    }
}

#[inline(never)]
pub(super) fn reference_sums(
    values: &[i8],
    zero_point: i8,
    weights: &[i8],
    bias: &[i32],
    sums: &mut [i32],
) {
    arch::sums::start(bias, sums);
    if values.is_empty() {
        return;
    }
    let term = |(&w, &x): (&i8, &i8)| i32::from(w) * (i32::from(x) - i32::from(zero_point));
    for (sum, row) in sums.iter_mut().zip(weights.chunks_exact(values.len())) {
        *sum = row.iter().zip(values).map(term).fold(*sum, i32::wrapping_add);
    }
}

impl PreparedI16<'_> {
    /// Returns `f(index, dot product)` for each row of `weights`.
    #[inline(always)]
    pub(crate) fn map(
        &mut self,
        weights: &[i8],
        mut f: impl FnMut(usize, i64) -> i32,
    ) -> Option<&[i32]> {
        let depth = self.values.len();
        let sums = self.sums.get_mut(..weights.len().checked_div(depth)?)?;
        if let Some(vector) = self.prepared {
            vector.multiply(weights, sums)?;
            sums.iter_mut().enumerate().for_each(|(index, sum)| *sum = f(index, (*sum).into()));
        } else {
            for (index, (sum, row)) in sums.iter_mut().zip(rows(weights, depth)).enumerate() {
                *sum = f(index, dot_i16(row, self.values));
            }
        }
        Some(sums)
    }
}

#[inline(never)]
pub(super) fn dot_i16(row: &[i8], values: &[i16]) -> i64 {
    row.iter().zip(values).map(|(&w, &x)| i64::from(w) * i64::from(x)).sum()
}
