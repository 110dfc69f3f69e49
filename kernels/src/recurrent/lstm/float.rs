//! The LSTM with float activations, and float or int8 weights.

use super::{Arithmetic, Cell, INPUT, LstmDims, OptionalWeights, Weights, each_gate, norm};
use crate::fixed::FloatClamp;
use crate::isa::Isa;
use crate::math::logistic;
use crate::recurrent::scratch::Scratch;
use crate::recurrent::{Activation, Mode, Weight, start_from};
use crate::slices::{copy, row, row_mut, rows_mut};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The constants of a float LSTM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// Its sizes.
    pub dims: LstmDims,
    /// The activation of the candidate, and of the cell state before the output gate.
    pub activation: Activation,
    /// The bounds of the cell state.
    pub cell_clip: FloatClamp,
    /// The bounds of a projection.
    pub projection_clip: FloatClamp,
    /// How it multiplies.
    pub mode: Mode,
    /// The scales of int8 weights.
    pub scales: Scales,
}

/// The scale of each int8 tensor of [`Tensors`].
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Scales {
    pub input: [f32; 4],
    pub recurrent: [f32; 4],
    pub auxiliary: [f32; 4],
    pub peephole: [f32; 4],
    pub projection: f32,
}

/// Everything that a float LSTM reads, other than its input and state.
pub struct Tensors<'a, W> {
    /// The weights that every LSTM has.
    pub weights: Weights<'a, W, f32>,
    /// The optional weights.
    pub variations: OptionalWeights<'a, W, f32, W, f32>,
    /// For each gate, diagonal recurrent weights: one for each cell, in place of a matrix.
    pub diagonal: [&'a [f32]; 4],
    /// The frames of a second input, which a stacked bidirectional LSTM may have.
    pub auxiliary_input: &'a [f32],
    /// The matrices for the auxiliary input.
    pub auxiliary: [&'a [W]; 4],
}

/// The [`Arithmetic`] of floats.
pub struct Float<'a, W: Weight> {
    params: &'a Params,
    tensors: &'a Tensors<'a, W>,
    work: W::Work<'a>,
}

/// The scratch that [`cell`] needs, where an auxiliary frame has `auxiliary_size` values.
pub fn scratch_bytes<W: Weight>(isa: Isa, dims: &LstmDims, auxiliary_size: usize) -> usize {
    let work = W::work_bytes(isa, dims.longest().max(auxiliary_size));
    Scratch::bytes::<[f32; 4]>(dims.cells as usize).saturating_add(work)
}

/// Makes an LSTM that is ready to run.
pub fn cell<'a, W: Weight>(
    params: &'a Params,
    tensors: &'a Tensors<'a, W>,
    scratch: &'a mut [u8],
) -> Option<Cell<'a, Float<'a, W>>> {
    let (dims, mut scratch) = (&params.dims, Scratch(scratch));
    let gates = scratch.take(4 * dims.cells as usize)?;
    let longest =
        dims.longest().max(tensors.auxiliary_input.len().checked_div(dims.sequence.frames())?);
    let work = W::work(longest, params.mode, scratch)?;
    Some(Cell { dims, arithmetic: Float { params, tensors, work }, gates, look_ahead: 1 })
}

impl<W: Weight> Arithmetic for Float<'_, W> {
    type Activation = f32;
    type Value = f32;

    fn input_matmul(
        &mut self,
        input: &[f32],
        frames: Range<usize>,
        gates: &mut [f32],
    ) -> Option<()> {
        let Params { dims, scales, .. } = self.params;
        let Tensors { weights, variations, auxiliary_input, auxiliary, .. } = self.tensors;
        let [inputs, _, cells] = dims.sizes();
        each_gate(|gate| {
            let normalized = !variations.gain[gate].is_empty();
            start_from(
                if normalized { &[] } else { weights.bias[gate] },
                row_mut(gates, gate, cells)?,
            )
        })?;
        let frame = row(input, frames.start, inputs)?;
        W::accumulate(&mut self.work, frame, &weights.input, &scales.input, cells, gates)?;
        if !auxiliary_input.is_empty() {
            let size = auxiliary_input.len().checked_div(dims.sequence.frames())?;
            let frame = row(auxiliary_input, frames.start, size)?;
            W::accumulate(&mut self.work, frame, auxiliary, &scales.auxiliary, cells, gates)?;
        }
        Some(())
    }

    fn recurrent_matmul(&mut self, hidden: &[f32], gates: &mut [f32]) -> Option<()> {
        let (cells, scales) = (self.params.dims.cells as usize, &self.params.scales.recurrent);
        W::accumulate(
            &mut self.work,
            hidden,
            &self.tensors.weights.recurrent,
            scales,
            cells,
            gates,
        )?;
        for (diagonal, sums) in self.tensors.diagonal.iter().zip(rows_mut(gates, cells)) {
            add_products(diagonal, 1.0, hidden, sums);
        }
        Some(())
    }

    fn peephole_and_norm(&self, gate: usize, cell: &[f32], sums: &mut [f32]) {
        let Tensors { weights, variations, .. } = self.tensors;
        add_products(variations.peephole[gate], self.params.scales.peephole[gate], cell, sums);
        if !variations.gain[gate].is_empty() {
            norm::float(variations.gain[gate], weights.bias[gate], sums);
        }
    }

    fn update_cell(&self, [input, forget, candidate]: [&mut [f32]; 3], cell: &mut [f32]) {
        let coupled = self.tensors.weights.input[INPUT].is_empty();
        self.params.activation.apply(candidate);
        for (((cell, input), forget), candidate) in
            cell.iter_mut().zip(input).zip(forget).zip(candidate)
        {
            let keep = logistic(*forget);
            let admit = if coupled { 1.0 - keep } else { logistic(*input) };
            *cell = self.params.cell_clip.apply(keep * *cell + admit * *candidate);
        }
    }

    fn update_hidden(&mut self, gate: &mut [f32], cell: &[f32], hidden: &mut [f32]) -> Option<()> {
        let Params { activation, projection_clip, scales, .. } = self.params;
        for (gate, &cell) in gate.iter_mut().zip(cell) {
            *gate = logistic(*gate) * activation.of(cell);
        }
        let OptionalWeights { projection, projection_bias, .. } = self.tensors.variations;
        if projection.is_empty() {
            return copy(gate, hidden);
        }
        start_from(projection_bias, hidden)?;
        let rows = hidden.len();
        W::accumulate(&mut self.work, gate, &[projection], &[scales.projection], rows, hidden)?;
        hidden.iter_mut().for_each(|x| *x = projection_clip.apply(*x));
        Some(())
    }
}

/// Adds `weights[i] * values[i]` to each `sums[i]`.
fn add_products<W: Weight>(weights: &[W], scale: f32, values: &[f32], sums: &mut [f32]) {
    for ((sum, weight), value) in sums.iter_mut().zip(weights).zip(values) {
        *sum += weight.real(scale) * value;
    }
}
