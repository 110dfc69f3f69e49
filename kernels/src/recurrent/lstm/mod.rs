//! The LSTM cell. [`Cell::step`] runs one time step, in any [`Arithmetic`].
//!
//! An optional feature is turned off by an empty slice of weights: the input gate (for CIFG), the
//! peepholes, layer normalisation and the projection.

pub mod basic;
pub mod float;
pub mod gates;
pub mod narrow;
pub mod norm;
pub mod series;
pub mod table;

use super::Sequence;
use crate::in_out::InOut;
use crate::slices::{copy, row_mut};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The index of the input gate. Arrays of four gates use these indices, as the operators do.
pub const INPUT: usize = 0;
/// The index of the forget gate.
pub const FORGET: usize = 1;
/// The index of the candidate, also called the cell gate.
pub const CANDIDATE: usize = 2;
/// The index of the output gate.
pub const OUTPUT: usize = 3;

/// The sizes of an LSTM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct LstmDims {
    /// Its frames.
    pub sequence: Sequence,
    /// The number of cells. With a projection, the hidden state has a different size.
    pub cells: u32,
}

impl LstmDims {
    /// The lengths of an input frame, a hidden state and a cell state.
    #[inline]
    fn sizes(&self) -> [usize; 3] {
        [self.sequence.input_size, self.sequence.output_size, self.cells].map(|n| n as usize)
    }

    /// The most rows that any of its matrices has.
    fn rows(&self) -> usize {
        self.cells.max(self.sequence.output_size) as usize
    }

    /// The longest side of any of its matrices.
    fn longest(&self) -> usize {
        self.sizes().into_iter().fold(0, usize::max)
    }
}

/// The tensors that every LSTM has, gate by gate. A matrix has a row for each cell.
#[derive(Clone, Copy)]
pub struct Weights<'a, W, B> {
    /// The matrices for the input frame.
    pub input: [&'a [W]; 4],
    /// The matrices for the hidden state.
    pub recurrent: [&'a [W]; 4],
    /// The biases. With layer normalisation they are added after it.
    pub bias: [&'a [B]; 4],
}

/// The tensors that only some LSTMs have.
#[derive(Clone, Copy)]
pub struct OptionalWeights<'a, Peephole, Gain, W, B> {
    /// Each gate's weights for the cell state. The candidate has none.
    pub peephole: [&'a [Peephole]; 4],
    /// Each gate's gains after layer normalisation.
    pub gain: [&'a [Gain]; 4],
    /// The projection matrix, which maps the gated cell state to the hidden state.
    pub projection: &'a [W],
    /// The projection's bias.
    pub projection_bias: &'a [B],
}

/// The number formats and roundings of one kind of LSTM.
///
/// `gates` holds the four gates one after another, each with a value for every cell. An
/// implementation may apply a gate's activation in any method after the gate's last term is added.
pub trait Arithmetic {
    /// An element of the input, the hidden state and the output.
    type Activation: Pod;
    /// An element of the gates and the cell state.
    type Value: Pod;

    /// Sets the gates of each of `frames` to the input weights times that frame.
    fn input_matmul(
        &mut self,
        input: &[Self::Activation],
        frames: Range<usize>,
        gates: &mut [Self::Value],
    ) -> Option<()>;

    /// Adds the recurrent weights times the hidden state to the gates.
    fn recurrent_matmul(
        &mut self,
        hidden: &[Self::Activation],
        gates: &mut [Self::Value],
    ) -> Option<()>;

    /// Applies one gate's peephole and then its layer normalisation, if it has them.
    #[inline]
    fn peephole_and_norm(&self, _gate: usize, _cell: &[Self::Value], _sums: &mut [Self::Value]) {}

    /// Computes the new cell state from the input gate, the forget gate and the candidate.
    fn update_cell(&self, gates: [&mut [Self::Value]; 3], cell: &mut [Self::Value]);

    /// Computes the new hidden state from the output gate. It may overwrite the gate.
    fn update_hidden(
        &mut self,
        gate: &mut [Self::Value],
        cell: &[Self::Value],
        hidden: &mut [Self::Activation],
    ) -> Option<()>;
}

/// Calls `body` for each gate. The count is hidden from the compiler, which would otherwise unroll
/// the loop and make four copies of the body.
#[inline(always)]
fn each_gate(body: impl FnMut(usize) -> Option<()>) -> Option<()> {
    (0..core::hint::black_box(4)).map(|gate: usize| gate % 4).try_for_each(body)
}

/// What an LSTM carries from one time step to the next, for all its sequences.
pub struct State<'a, A: Arithmetic> {
    /// The hidden states.
    pub hidden: &'a mut [A::Activation],
    /// The cell states.
    pub cell: &'a mut [A::Value],
}

/// An LSTM that is ready to run. Each arithmetic's module has a `cell` function that makes one.
pub struct Cell<'a, A: Arithmetic> {
    dims: &'a LstmDims,
    arithmetic: A,
    /// The gates of `look_ahead` frames.
    gates: &'a mut [A::Value],
    /// How many frames share one pass over the input weights.
    look_ahead: usize,
}

impl<'a, A: Arithmetic> Cell<'a, A> {
    /// Its sizes.
    #[inline]
    pub fn dims(&self) -> &'a LstmDims {
        self.dims
    }

    /// Runs one time step. `done` is the number of frames before it. The steps of a run must be
    /// called in order, with the same scratch. The lead of `io` is [`Sequence::lead`].
    #[inline]
    pub fn step(
        &mut self,
        done: usize,
        io: &mut InOut<'_, A::Activation>,
        state: &mut State<'_, A>,
    ) -> Option<()> {
        let Self { dims, ref mut arithmetic, ref mut gates, look_ahead } = *self;
        let [_, outputs, cells] = dims.sizes();
        let at = dims.sequence.position(done)?;
        let hidden = row_mut(state.hidden, at.batch, outputs)?;
        let cell = row_mut(state.cell, at.batch, cells)?;

        let slot = done.checked_rem(look_ahead)?;
        if slot == 0 {
            let count = look_ahead.min(dims.sequence.frames() - done);
            arithmetic.input_matmul(io.input(), at.frame..at.frame + count, gates)?;
        }
        let mut gates = row_mut(gates, slot, 4 * cells)?;
        arithmetic.recurrent_matmul(hidden, gates)?;

        let mut next = || gates.split_off_mut(..cells);
        let (input, forget, candidate, output) = (next()?, next()?, next()?, next()?);
        arithmetic.peephole_and_norm(INPUT, cell, input);
        arithmetic.peephole_and_norm(FORGET, cell, forget);
        arithmetic.peephole_and_norm(CANDIDATE, cell, candidate);
        arithmetic.update_cell([input, forget, candidate], cell);
        // The output gate's peephole sees the new cell state.
        arithmetic.peephole_and_norm(OUTPUT, cell, output);
        arithmetic.update_hidden(output, cell, hidden)?;
        copy(hidden, io.output().get_mut(at.output)?)
    }
}
