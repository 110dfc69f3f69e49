//! Products of int8 matrices with one integer vector, which is prepared once for all of them.

use super::room::Room;
use crate::isa::Isa;

/// The memory of a vector and of one matrix's sums.
pub struct Products<'a> {
    vector: &'a mut [i16],
    depth: usize,
    sums: &'a mut [i32],
}

impl<'a> Products<'a> {
    /// The scratch for matrices with no side longer than `longest`.
    pub(crate) fn bytes(_isa: Isa, longest: usize) -> usize {
        Room::bytes::<i16>(longest) + Room::bytes::<i32>(longest)
    }

    pub(crate) fn new(longest: usize, room: &mut Room<'a>) -> Self {
        Self { vector: room.take(longest), depth: 1, sums: room.take(longest) }
    }

    /// Takes `vector`, less `zero_point`, as the vector to multiply.
    pub(crate) fn load<T: crate::unary::Integer>(&mut self, vector: &[T], zero_point: i32) {
        self.depth = vector.len();
        for (wide, &x) in self.vector.iter_mut().zip(vector) {
            *wide = x.into().wrapping_sub(zero_point) as i16;
        }
    }

    /// The product with each row of `weights`.
    pub(crate) fn sums(&mut self, weights: &[i8]) -> &mut [i32] {
        let sums = &mut self.sums[..weights.len() / self.depth];
        for (sum, row) in sums.iter_mut().zip(weights.chunks_exact(self.depth)) {
            let terms = row.iter().zip(&*self.vector).map(|(&w, &x)| i32::from(w) * i32::from(x));
            *sum = terms.fold(0, i32::wrapping_add);
        }
        sums
    }
}
