//! An integer LSTM's gate arithmetic on runs of cells. [`gates`] defines each function; a run ends
//! with the shortest of its slices.

use crate::fixed::Multiplier;
use crate::int8::Rescale;
use crate::recurrent::lstm::gates::{self, Emit, Squash, Update};
use crate::unary::Integer;

/// See [`gates::start`].
pub fn start(sums: &[i32], by: Multiplier, gate: &mut [i16]) {
    gates::start::<Rescale>(sums, by, gate);
}

/// See [`gates::finish`].
pub fn finish(sums: &[i32], by: Multiplier, squash: Squash, gate: &mut [i16]) {
    gates::finish::<Rescale>(sums, by, squash, gate);
}

/// See [`gates::update`].
pub fn update(constants: &Update, opened: [&[i16]; 3], cell: &mut [i16]) {
    gates::update::<Rescale>(constants, opened, cell);
}

/// See [`gates::emit`].
pub fn emit<T: Integer>(constants: &Emit, output: &[i16], cell: &[i16], hidden: &mut [T]) {
    gates::emit::<Rescale, T>(constants, output, cell, hidden);
}
