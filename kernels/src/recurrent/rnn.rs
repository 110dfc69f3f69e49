//! The simple RNN cell: `hidden = activation(W input + R hidden + bias)`.

use super::scratch::Scratch;
use super::{Activation, Mode, Sequence, Weight};
use crate::isa::Isa;
use crate::slices::{copy, row, row_mut};
use bytemuck::{Pod, Zeroable};

/// The constants of the cell.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// Its frames.
    pub sequence: Sequence,
    /// The values in a frame of the auxiliary input; zero if there is none.
    pub auxiliary_size: u32,
    /// Its activation function.
    pub activation: Activation,
    /// How it multiplies.
    pub mode: Mode,
    /// The scales of int8 weights, in the order of [`Tensors::weights`].
    pub scales: [f32; 3],
}

impl Params {
    fn sizes(&self) -> [usize; 3] {
        [self.sequence.input_size, self.auxiliary_size, self.sequence.output_size]
            .map(|n| n as usize)
    }

    fn longest(&self) -> usize {
        self.sizes().into_iter().fold(0, usize::max)
    }

    /// The scratch that [`step`] needs.
    pub fn scratch_bytes<W: Weight>(&self, isa: Isa) -> usize {
        W::work_bytes(isa, self.longest())
    }
}

/// Everything that the cell reads, other than its state.
pub struct Tensors<'a, W> {
    /// The frames of the input.
    pub input: &'a [f32],
    /// The frames of a second input, which a stacked bidirectional RNN may have.
    pub auxiliary_input: &'a [f32],
    /// The matrices for the input, the auxiliary input and the hidden state.
    pub weights: [&'a [W]; 3],
    /// The bias.
    pub bias: &'a [f32],
}

/// Runs one time step. `done` is the number of frames before it.
pub fn step<W: Weight>(
    params: &Params,
    tensors: &Tensors<'_, W>,
    done: usize,
    hidden: &mut [f32],
    output: &mut [f32],
    scratch: &mut [u8],
) -> Option<()> {
    let [inputs, auxiliaries, units] = params.sizes();
    let mut work = W::work(params.longest(), params.mode, Scratch(scratch))?;
    let at = params.sequence.position(done)?;
    let (hidden, sums) = (row_mut(hidden, at.batch, units)?, output.get_mut(at.output)?);
    let vectors = [
        row(tensors.input, at.frame, inputs)?,
        row(tensors.auxiliary_input, at.frame, auxiliaries)?,
        hidden,
    ];
    copy(tensors.bias, sums)?;
    for ((vector, weights), scale) in vectors.into_iter().zip(tensors.weights).zip(params.scales) {
        if !vector.is_empty() {
            W::accumulate(&mut work, vector, &[weights], &[scale], units, sums)?;
        }
    }
    params.activation.apply(sums);
    copy(sums, hidden)
}
