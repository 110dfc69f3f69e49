//! SVDF. Each filter stores its last few responses to the input, and takes their weighted sum over
//! time. Each unit adds up `rank` filters.

use super::matvec::Matvec;
use super::scratch::Scratch;
use super::{Activation, Loops, Mode, Weight};
use crate::fixed::{Clamp, Multiplier};
use crate::isa::Isa;
use crate::slices::{rows, rows_mut, shift_down};
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};

/// The sizes of the layer. All are non-zero.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SvdfDims {
    /// The values in one batch of the input.
    pub inputs: u32,
    /// The values in one batch of the output.
    pub units: u32,
    /// The number of filters in each unit.
    pub rank: u32,
    /// The number of responses that each filter stores.
    pub memory: u32,
}

/// Everything that the layer reads, other than its state.
pub struct Tensors<'a, T, Feature, Time, B> {
    /// The input.
    pub input: &'a [T],
    /// The feature weights: one row over the input for each filter.
    pub feature: &'a [Feature],
    /// The time weights: one row over the stored responses for each filter.
    pub time: &'a [Time],
    /// A bias for each unit, or none.
    pub bias: &'a [B],
}

impl SvdfDims {
    fn filters(&self) -> usize {
        self.units as usize * self.rank as usize
    }

    fn longest(&self) -> usize {
        self.filters().max(self.inputs as usize)
    }

    /// The input, state and output of each batch.
    fn batches<'a, T, S>(
        &self,
        input: &'a [T],
        state: &'a mut [S],
        output: &'a mut [T],
    ) -> impl Iterator<Item = ((&'a [T], &'a mut [S]), &'a mut [T])> {
        let states = rows_mut(state, self.filters() * self.memory as usize);
        rows(input, self.inputs as usize).zip(states).zip(rows_mut(output, self.units as usize))
    }

    /// Drops each filter's oldest response, and appends its newest.
    fn push_responses<S: Copy>(
        &self,
        responses: impl Iterator<Item = S>,
        state: &mut [S],
    ) -> Option<()> {
        // This also shifts each filter's oldest response into the filter before, where it is
        // overwritten next.
        shift_down(state, 1)?;
        for (history, response) in rows_mut(state, self.memory as usize).zip(responses) {
            *history.last_mut()? = response;
        }
        Some(())
    }

    /// For each unit, the pairs of a time weight and a response.
    fn histories<'a, W, S>(
        &self,
        time: &'a [W],
        state: &'a [S],
    ) -> impl Iterator<Item = impl Iterator<Item = (&'a W, &'a S)>> {
        let span = self.rank as usize * self.memory as usize;
        rows(time, span).zip(rows(state, span)).map(|(w, s)| w.iter().zip(s))
    }
}

/// The constants of the layer with float activations.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Float {
    /// Its sizes.
    pub dims: SvdfDims,
    /// Its activation function.
    pub activation: Activation,
    /// How it multiplies.
    pub mode: Mode,
    /// The scale of int8 feature weights.
    pub feature_scale: f32,
    /// The scale of int8 time weights.
    pub time_scale: f32,
}

impl Float {
    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes<W: Weight>(&self, isa: Isa) -> usize {
        Scratch::bytes::<f32>(self.dims.filters())
            .saturating_add(W::work_bytes(isa, self.dims.longest()))
    }

    /// Does one time step of every batch.
    pub fn run<W: Weight>(
        &self,
        tensors: &Tensors<'_, f32, W, W, f32>,
        state: &mut [f32],
        output: &mut [f32],
        scratch: &mut [u8],
    ) -> Option<()> {
        let (dims, mut scratch) = (&self.dims, Scratch(scratch));
        let responses = scratch.take::<f32>(dims.filters())?;
        let mut work = W::work(dims.longest(), self.mode, scratch)?;
        for ((input, state), output) in dims.batches(tensors.input, state, output) {
            responses.fill(0.0);
            W::accumulate(
                &mut work,
                input,
                &[tensors.feature],
                &[self.feature_scale],
                dims.filters(),
                responses,
            )?;
            dims.push_responses(responses.iter().copied(), state)?;
            super::start_from(tensors.bias, output)?;
            for (output, history) in output.iter_mut().zip(dims.histories(tensors.time, state)) {
                *output += history.map(|(w, s)| w.real(self.time_scale) * s).sum::<f32>();
            }
            self.activation.apply(output);
        }
        Some(())
    }
}

/// The constants of the int8 layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Quantized {
    /// Its sizes.
    pub dims: SvdfDims,
    /// Its inner loops.
    pub loops: Loops,
    /// The input's zero point.
    pub input_zero_point: i32,
    /// Rescales a filter's sum to the state.
    pub to_state: Multiplier,
    /// The state's zero point.
    pub state_zero_point: i32,
    /// Rescales a unit's sum to the output.
    pub to_output: Multiplier,
    /// The output's zero point.
    pub output_zero_point: i32,
    /// The bounds of the output.
    pub clamp: Clamp,
}

impl Quantized {
    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self, isa: Isa) -> usize {
        Matvec::bytes(isa, self.dims.filters(), self.dims.inputs as usize)
    }

    /// Does one time step of every batch. The state and the time weights are int8 or int16.
    pub fn run<S: Integer>(
        &self,
        tensors: &Tensors<'_, i8, i8, S, i32>,
        state: &mut [S],
        output: &mut [i8],
        scratch: &mut [u8],
    ) -> Option<()> {
        let dims = &self.dims;
        let mut matvec = Matvec::new(self.loops, dims.filters(), Scratch(scratch))?;
        for ((input, state), output) in dims.batches(tensors.input, state, output) {
            let mut vector = matvec.prepare_i8(input, self.input_zero_point);
            let response = |&sum| {
                S::saturate(
                    self.to_state.apply_saturating(sum).saturating_add(self.state_zero_point),
                )
            };
            dims.push_responses(vector.sums(tensors.feature, &[])?.iter().map(response), state)?;
            let mut bias = tensors.bias.iter();
            for (output, history) in output.iter_mut().zip(dims.histories(tensors.time, state)) {
                let terms =
                    history.map(|(&w, &s)| w.into().wrapping_mul(s.into() - self.state_zero_point));
                let scaled = self
                    .to_output
                    .apply_saturating(terms.fold(*bias.next().unwrap_or(&0), i32::wrapping_add));
                *output = self.clamp.apply(scaled.saturating_add(self.output_zero_point)) as i8;
            }
        }
        Some(())
    }
}
