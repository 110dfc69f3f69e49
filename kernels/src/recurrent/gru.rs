//! The GRU, in float and in 16x8, and the simple RNN in 16x8. The .tflite format has no operator
//! for them, so only compiled models use these kernels.
//!
//! ```text
//! z = logistic(Wz x + Rz h)         r = logistic(Wr x + Rr h)
//! n = tanh(Wn x + r ⊙ (Rn h))       or, if it resets before: n = tanh(Wn x + Rn (r ⊙ h))
//! h ← z ⊙ h + (1 − z) ⊙ n
//! ```
//!
//! The 16x8 cells round exactly as the standard operators that they replace. Sums become Q3.12, and
//! the gates and the state are Q0.15, so they share the LSTM's inner loops.

use super::lstm::gates::{self, GateActivation};
use super::scratch::Scratch;
use super::{Loops, Sequence, Weight, start_from};
use crate::arch;
use crate::fixed::Multiplier;
use crate::int8::matvec::VectorI16;
use crate::isa::Isa;
use crate::math;
use crate::slices::{self, copy, row, row_mut};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The order of a GRU's gates.
const UPDATE: usize = 0;
const RESET: usize = 1;
const CANDIDATE: usize = 2;
const GATES: usize = 3;

/// The constants of a cell.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// Its frames.
    pub sequence: Sequence,
    /// Its inner loops.
    pub loops: Loops,
    /// Three for a GRU, and one for a simple RNN.
    pub gates: u32,
    /// Non-zero for a GRU that applies the reset gate before the recurrent weights.
    pub resets_before: u32,
    /// Non-zero for a simple RNN whose activation is ReLU.
    pub is_relu: u32,
    /// In 16x8: for each gate, the multiplier of the input's sums.
    pub input: [Multiplier; GATES],
    /// In 16x8: for each gate, the multiplier of the state's sums.
    pub recurrent: [Multiplier; GATES],
}

/// Everything that a cell reads, other than its state. Gates follow one another.
pub struct Tensors<'a, T, W, B> {
    /// The frames of the input.
    pub input: &'a [T],
    /// The matrices for the input and for the state.
    pub weights: [&'a [W]; 2],
    /// Their biases. An empty one is zero.
    pub biases: [&'a [B]; 2],
}

impl Params {
    fn sizes(&self) -> [usize; 2] {
        [self.sequence.input_size as usize, self.sequence.output_size as usize]
    }

    /// The scratch that [`gru_f32`] needs.
    pub fn float_scratch_bytes(&self) -> usize {
        Scratch::bytes::<[f32; 2 * GATES]>(self.sizes()[1])
    }

    /// The scratch that a 16x8 cell needs on `isa`.
    pub fn integer_scratch_bytes(&self, isa: Isa) -> usize {
        let [inputs, units] = self.sizes();
        let rows = units.saturating_mul(self.gates as usize);
        Scratch::bytes::<[i32; 2]>(rows)
            .saturating_add(Scratch::bytes::<i16>(rows))
            .saturating_add(Scratch::bytes::<u32>(VectorI16::words(isa, inputs.max(units))))
    }
}

/// Does the time step of a float GRU that follows `done` frames.
pub fn gru_f32(
    params: &Params,
    tensors: &Tensors<'_, f32, f32, f32>,
    done: usize,
    [hidden, output]: [&mut [f32]; 2],
    scratch: &mut [u8],
) -> Option<()> {
    let ([inputs, units], at) = (params.sizes(), params.sequence.position(done)?);
    let (hidden, mut scratch) = (row_mut(hidden, at.batch, units)?, Scratch(scratch));
    let (sums, from_hidden) = (scratch.take(GATES * units)?, scratch.take(GATES * units)?);
    let accumulate = |vector: &[f32], weights: &[f32], sums: &mut [f32]| {
        f32::accumulate(&mut { params.loops }, vector, &[weights], &[], sums.len(), sums)
    };
    start_from(tensors.biases[0], sums)?;
    accumulate(row(tensors.input, at.frame, inputs)?, tensors.weights[0], sums)?;
    start_from(tensors.biases[1], from_hidden)?;

    let (opened, candidate) = sums.split_at_mut_checked(CANDIDATE * units)?;
    let (gate_terms, candidate_terms) = from_hidden.split_at_mut_checked(CANDIDATE * units)?;
    let (gate_weights, candidate_weights) =
        tensors.weights[1].split_at_checked(CANDIDATE * units * units)?;
    accumulate(hidden, gate_weights, gate_terms)?;
    opened.iter_mut().zip(&*gate_terms).for_each(|(sum, term)| *sum = math::logistic(*sum + term));
    let (update, reset) = opened.split_at_mut_checked(units)?;
    if params.resets_before != 0 {
        reset.iter_mut().zip(&*hidden).for_each(|(reset, hidden)| *reset *= hidden);
        accumulate(reset, candidate_weights, candidate_terms)?;
    } else {
        accumulate(hidden, candidate_weights, candidate_terms)?;
        candidate_terms.iter_mut().zip(&*reset).for_each(|(term, reset)| *term *= reset);
    }
    candidate.iter_mut().zip(&*candidate_terms).for_each(|(sum, term)| *sum += term);
    math::tanh_in_place(candidate);
    for ((hidden, &update), &candidate) in hidden.iter_mut().zip(&*update).zip(&*candidate) {
        *hidden = update * *hidden + (1.0 - update) * candidate;
    }
    copy(hidden, output.get_mut(at.output)?)
}

/// Does the time step of a 16x8 GRU that follows `done` frames. No sum may overflow an `i32`.
pub fn gru_i16(
    params: &Params,
    tensors: &Tensors<'_, i16, i8, i32>,
    done: usize,
    [hidden, output]: [&mut [i16]; 2],
    scratch: &mut [u8],
) -> Option<()> {
    let ([inputs, units], at) = (params.sizes(), params.sequence.position(done)?);
    let hidden = row_mut(hidden, at.batch, units)?;
    let (mut sums, gates) = Sums::new(params, tensors, GATES, scratch)?;
    let (opened, candidate) = gates.split_at_mut_checked(CANDIDATE * units)?;
    let (update, reset) = opened.split_at_mut_checked(units)?;
    let resets_before = params.resets_before != 0;

    sums.weigh(INPUT, row(tensors.input, at.frame, inputs)?, 0..GATES)?;
    sums.weigh(STATE, hidden, 0..if resets_before { CANDIDATE } else { GATES })?;
    for (gate, values) in [(UPDATE, &mut *update), (RESET, &mut *reset)] {
        sums.rescale(STATE, gate, values)?;
        sums.activate(gate, GateActivation::Logistic, values)?;
    }
    if resets_before {
        multiply_each(reset, hidden);
        sums.weigh(STATE, reset, CANDIDATE..GATES)?;
    }
    sums.rescale(STATE, CANDIDATE, candidate)?;
    if !resets_before {
        multiply_each(candidate, reset);
    }
    sums.activate(CANDIDATE, GateActivation::Tanh, candidate)?;
    interpolate(update, candidate, hidden);
    copy(hidden, output.get_mut(at.output)?)
}

/// Does the time step of a 16x8 simple RNN that follows `done` frames. With ReLU, both sums and the
/// state have one scale. No sum may overflow an `i32`.
pub fn rnn_i16(
    params: &Params,
    tensors: &Tensors<'_, i16, i8, i32>,
    done: usize,
    [hidden, output]: [&mut [i16]; 2],
    scratch: &mut [u8],
) -> Option<()> {
    let ([inputs, units], at) = (params.sizes(), params.sequence.position(done)?);
    let hidden = row_mut(hidden, at.batch, units)?;
    let (mut sums, terms) = Sums::new(params, tensors, 1, scratch)?;
    sums.weigh(INPUT, row(tensors.input, at.frame, inputs)?, 0..1)?;
    sums.weigh(STATE, hidden, 0..1)?;
    sums.rescale(STATE, 0, hidden)?;
    if params.is_relu != 0 {
        sums.rescale(INPUT, 0, terms)?;
        hidden.iter_mut().zip(terms).for_each(|(h, term)| *h = h.saturating_add(*term).max(0));
    } else {
        sums.activate(0, GateActivation::Tanh, hidden)?;
    }
    copy(hidden, output.get_mut(at.output)?)
}

/// The two sources of a gate's sums.
const INPUT: usize = 0;
const STATE: usize = 1;

/// The products of a 16x8 cell's matrices, for one time step.
struct Sums<'a> {
    params: &'a Params,
    tensors: &'a Tensors<'a, i16, i8, i32>,
    units: usize,
    /// By source, then by gate.
    values: [&'a mut [i32]; 2],
    words: &'a mut [u32],
}

impl<'a> Sums<'a> {
    /// Also returns an `i16` for each unit of each gate.
    #[inline]
    fn new(
        params: &'a Params,
        tensors: &'a Tensors<'a, i16, i8, i32>,
        gates: usize,
        scratch: &'a mut [u8],
    ) -> Option<(Self, &'a mut [i16])> {
        let (units, mut scratch) = (params.sizes()[1], Scratch(scratch));
        let values = [scratch.take(gates * units)?, scratch.take(gates * units)?];
        let gates = scratch.take(gates * units)?;
        Some((Self { params, tensors, units, values, words: scratch.rest() }, gates))
    }

    /// Sets the sums of `gates` to their biases plus their weights times `vector`.
    #[inline(never)]
    fn weigh(&mut self, source: usize, vector: &[i16], gates: Range<usize>) -> Option<()> {
        let (rows, depth) = (gates.start * self.units..gates.end * self.units, vector.len());
        let weights = self.tensors.weights.get(source)?.get(rows.start * depth..)?;
        let sums = self.values.get_mut(source)?.get_mut(rows.clone())?;
        arch::sums::start(self.tensors.biases.get(source)?.get(rows).unwrap_or_default(), sums);
        if self.params.loops != Loops::PLAIN
            && let Some(prepared) = VectorI16::new(vector, self.words)
        {
            return prepared.accumulate(weights, depth, sums);
        }
        for (sum, weights) in sums.iter_mut().zip(slices::rows(weights, depth)) {
            let terms = weights.iter().zip(vector).map(|(&w, &x)| i32::from(w) * i32::from(x));
            *sum = terms.fold(*sum, i32::wrapping_add);
        }
        Some(())
    }

    /// Rescales a gate's sums from one source into `values`.
    #[inline(never)]
    fn rescale(&self, source: usize, gate: usize, values: &mut [i16]) -> Option<()> {
        let multipliers = if source == INPUT { &self.params.input } else { &self.params.recurrent };
        let (sums, by) =
            (row(self.values.get(source)?, gate, self.units)?, *multipliers.get(gate)?);
        if self.params.loops == Loops::PLAIN {
            gates::start::<Multiplier>(sums, by, values);
        } else {
            arch::lstm::start(sums, by, values);
        }
        Some(())
    }

    /// Adds a gate's rescaled sums from the input to `values`, and applies `activation`.
    #[inline(never)]
    fn activate(&self, gate: usize, activation: GateActivation, values: &mut [i16]) -> Option<()> {
        let (sums, by) =
            (row(self.values[INPUT], gate, self.units)?, *self.params.input.get(gate)?);
        if self.params.loops == Loops::PLAIN {
            gates::finish::<Multiplier>(sums, by, activation, values);
        } else {
            arch::lstm::finish(sums, by, activation, values);
        }
        Some(())
    }
}

/// `a * b / 2^15` with the two roundings of an int16 MUL, done at once.
#[inline(always)]
fn multiply(a: i32, b: i32) -> i32 {
    let product = a * b;
    (product + 2 * (product >> 31) + (1 << 14) + 1) >> 15
}

/// One of each pair is a gate, so the products fit.
#[inline(never)]
fn multiply_each(values: &mut [i16], factors: &[i16]) {
    for (value, &factor) in values.iter_mut().zip(factors) {
        *value = multiply((*value).into(), factor.into()) as i16;
    }
}

/// `hidden ← update ⊙ hidden + (1 − update) ⊙ candidate`.
#[inline(never)]
fn interpolate(update: &[i16], candidate: &[i16], hidden: &mut [i16]) {
    for ((hidden, &update), &candidate) in hidden.iter_mut().zip(update).zip(candidate) {
        let kept = multiply(update.into(), (*hidden).into());
        let admitted = multiply((1 << 15) - i32::from(update), candidate.into());
        *hidden = (kept + admitted).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_product_rounds_as_a_multiplier_does() {
        let by = Multiplier { mantissa: 1 << 30, shift: -14 };
        for gate in [1, 2, 3, 16_383, 16_384, 16_385, 32_767] {
            for value in -32_768..=32_767 {
                assert_eq!(multiply(gate, value), by.apply(gate * value), "{gate} {value}");
            }
        }
    }
}
