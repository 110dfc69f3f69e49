//! The int8 LSTM with int16 gates, as LiteRT computes it. It supports CIFG, peepholes, layer
//! normalisation and a projection.

use super::norm::Norm;
use super::{Arithmetic, Cell, INPUT, LstmDims, OptionalWeights, Weights, each_gate, gates};
use crate::arch;
use crate::fixed::{Clamp, Multiplier, rounding_shift_right};
use crate::int8::Rescale;
use crate::isa::Isa;
use crate::recurrent::activation::series::{ONE, logistic, tanh};
use crate::recurrent::matvec::{Loops, Matvec};
use crate::recurrent::scratch::Scratch;
use crate::slices::{row, row_mut};
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The constants that both of LiteRT's integer LSTMs have.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shared {
    /// Its sizes.
    pub dims: LstmDims,
    /// Its inner loops.
    pub loops: Loops,
    /// For each gate, the multiplier of the input's sums.
    pub input: [Multiplier; 4],
    /// For each gate, the multiplier of the hidden state's sums.
    pub recurrent: [Multiplier; 4],
    /// The input's zero point.
    pub input_zero_point: i32,
    /// The hidden state's zero point.
    pub hidden_zero_point: i32,
    /// The number of integer bits in the cell state, at most 6.
    pub cell_integer_bits: u32,
    /// The bounds of the cell state.
    pub cell_clip: Clamp,
    /// Rescales the projection's sums to the hidden state.
    pub projection: Multiplier,
    /// The bounds of a projection, zero point included.
    pub projection_clip: Clamp,
}

impl Shared {
    /// Divides the scratch, and makes a cell with the arithmetic that `make` returns.
    pub(super) fn cell<'a, A: Arithmetic>(
        &'a self,
        scratch: &'a mut [u8],
        make: impl FnOnce(Matvec<'a>) -> A,
    ) -> Option<Cell<'a, A>> {
        let (dims, mut scratch) = (&self.dims, Scratch(scratch));
        let gates = scratch.take(4 * dims.cells as usize)?;
        let arithmetic = make(Matvec::new(self.loops, dims.rows(), scratch)?);
        Some(Cell { dims, arithmetic, gates, look_ahead: 1 })
    }

    /// Computes the new cell state. The activation functions map Q3.12 to Q0.15.
    #[inline]
    pub(super) fn update_cell(
        &self,
        coupled: bool,
        logistic: impl Fn(i16) -> i32,
        tanh: impl Fn(i16) -> i32,
        [input, forget, candidate]: [&mut [i16]; 3],
        cell: &mut [i16],
    ) {
        let to_cell = 15 + self.cell_integer_bits.min(6);
        for (((cell, input), forget), candidate) in
            cell.iter_mut().zip(input).zip(forget).zip(candidate)
        {
            let keep = logistic(*forget);
            let admit = if coupled { ONE - keep } else { logistic(*input) };
            let kept = rounding_shift_right(keep * i32::from(*cell), 15);
            let admitted = rounding_shift_right(admit * tanh(*candidate), to_cell);
            *cell = self.cell_clip.apply(kept + admitted) as i16;
        }
    }

    /// Computes the hidden state by projecting the `gated` cell state, which has no zero point.
    pub(super) fn project(
        &self,
        matvec: &mut Matvec<'_>,
        variations: &OptionalWeights<'_, i16, i16, i8, i32>,
        gated: &[i16],
        hidden: &mut [i8],
    ) -> Option<()> {
        let mut vector = matvec.prepare_i16(gated);
        let sums = vector.map(variations.projection, |index, sum| {
            let sum = sum + i64::from(*variations.projection_bias.get(index).unwrap_or(&0));
            sum.clamp(i32::MIN.into(), i32::MAX.into()) as i32
        })?;
        let scale = Rescale::new(self.projection);
        for (hidden, &sum) in hidden.iter_mut().zip(sums) {
            let scaled = scale.apply_saturating(sum).saturating_add(self.hidden_zero_point);
            *hidden = self.projection_clip.apply(scaled) as i8;
        }
        Some(())
    }
}

/// The constants of the LSTM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// The constants shared with the "8x8 to 8" LSTM.
    pub shared: Shared,
    /// For each gate, the multiplier of the peephole's products.
    pub peephole: [Multiplier; 4],
    /// For each gate, its layer normalisation.
    pub norm: [Norm; 4],
    /// Rescales from Q0.30 to the gated cell state, which is int8.
    pub gated: Multiplier,
    /// The zero point of the gated cell state.
    pub gated_zero_point: i32,
}

/// Everything that an int8 LSTM reads, other than its input and state.
pub struct Tensors<'a> {
    /// The weights that every LSTM has.
    pub weights: Weights<'a, i8, i32>,
    /// The optional weights.
    pub variations: OptionalWeights<'a, i16, i16, i8, i32>,
}

/// The [`Arithmetic`] whose activations are computed by LiteRT's series.
pub struct Series<'a> {
    params: &'a Params,
    tensors: &'a Tensors<'a>,
    matvec: Matvec<'a>,
}

/// The scratch that [`cell`] needs.
pub fn scratch_bytes(isa: Isa, dims: &LstmDims) -> usize {
    let matvec = Matvec::bytes(isa, dims.rows(), dims.longest());
    Scratch::bytes::<[i16; 4]>(dims.cells as usize).saturating_add(matvec)
}

/// Makes an LSTM that is ready to run.
pub fn cell<'a>(
    params: &'a Params,
    tensors: &'a Tensors<'a>,
    scratch: &'a mut [u8],
) -> Option<Cell<'a, Series<'a>>> {
    params.shared.cell(scratch, |matvec| Series { params, tensors, matvec })
}

impl Arithmetic for Series<'_> {
    type Activation = i8;
    type Value = i16;

    fn input_matmul(
        &mut self,
        input: &[i8],
        frames: Range<usize>,
        gates: &mut [i16],
    ) -> Option<()> {
        let (shared, Tensors { weights, variations }) = (&self.params.shared, self.tensors);
        let [inputs, _, cells] = shared.dims.sizes();
        let start = if shared.loops == Loops::PLAIN {
            gates::start::<Multiplier>
        } else {
            arch::lstm::start
        };
        let mut vector =
            self.matvec.prepare_i8(row(input, frames.start, inputs)?, shared.input_zero_point);
        each_gate(|gate| {
            let bias = if variations.gain[gate].is_empty() { weights.bias[gate] } else { &[] };
            let sums = vector.sums(weights.input[gate], bias)?;
            start(sums, shared.input[gate], row_mut(gates, gate, cells)?);
            Some(())
        })
    }

    fn recurrent_matmul(&mut self, hidden: &[i8], gates: &mut [i16]) -> Option<()> {
        let shared = &self.params.shared;
        let mut vector = self.matvec.prepare_i8(hidden, shared.hidden_zero_point);
        each_gate(|gate| {
            let values = row_mut(gates, gate, shared.dims.cells as usize)?;
            let sums = vector.sums(self.tensors.weights.recurrent[gate], &[])?;
            add_scaled(sums.iter().copied(), shared.recurrent[gate], values);
            Some(())
        })
    }

    fn peephole_and_norm(&self, gate: usize, cell: &[i16], sums: &mut [i16]) {
        let Tensors { weights, variations } = self.tensors;
        let peeped = variations.peephole[gate].iter().zip(cell);
        add_scaled(
            peeped.map(|(&w, &c)| i32::from(w) * i32::from(c)),
            self.params.peephole[gate],
            sums,
        );
        if !variations.gain[gate].is_empty() {
            self.params.norm[gate].apply(variations.gain[gate], weights.bias[gate], sums);
        }
    }

    fn update_cell(&self, gates: [&mut [i16]; 3], cell: &mut [i16]) {
        let coupled = self.tensors.weights.input[INPUT].is_empty();
        self.params.shared.update_cell(coupled, logistic, |x| tanh(x, 3), gates, cell);
    }

    fn update_hidden(&mut self, gate: &mut [i16], cell: &[i16], hidden: &mut [i8]) -> Option<()> {
        let Params { shared, gated, gated_zero_point, .. } = self.params;
        let gated = Rescale::new(*gated);
        for (gate, &cell) in gate.iter_mut().zip(cell) {
            let product = logistic(*gate) * tanh(cell, shared.cell_integer_bits);
            *gate = i8::saturate(gated.apply(product).saturating_add(*gated_zero_point)).into();
        }
        let variations = &self.tensors.variations;
        if variations.projection.is_empty() {
            hidden.iter_mut().zip(gate).for_each(|(hidden, gated)| *hidden = *gated as i8);
            return Some(());
        }
        gate.iter_mut().for_each(|gated| *gated -= *gated_zero_point as i16);
        shared.project(&mut self.matvec, variations, gate, hidden)
    }
}

/// Rescales each term and adds it to its sum. Only the total saturates.
#[inline]
fn add_scaled(terms: impl Iterator<Item = i32>, multiplier: Multiplier, sums: &mut [i16]) {
    let scale = Rescale::new(multiplier);
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = i16::saturate(scale.apply(term).saturating_add((*sum).into()));
    }
}
