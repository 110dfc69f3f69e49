//! The parts of a time step, on the back end's loops. None is generic, so that all are compiled in
//! this crate, for speed, and not in a caller that is compiled for size.

use super::{FEW_INPUTS, Table, each_gate, reference};
use crate::arch;
use crate::fixed::Multiplier;
use crate::int8::matvec::{Vector, VectorI16};
use crate::int8::operands::{InputGate, RecurrentGate};
use crate::int8::{Matrix, Rescale, Tiling};
use crate::recurrent::lstm::gates::{CellUpdate, GateActivation, HiddenUpdate, Rescale16x8};
use crate::recurrent::matvec::MAX_I16_DEPTH;
use crate::slices::{row, row_mut, rows, rows_mut};
use crate::unary::Integer;

/// Not inlined, so that all callers share one copy.
#[inline(never)]
pub(crate) fn start(sums: &[i32], by: Multiplier, gate: &mut [i16]) {
    arch::lstm::start(sums, by, gate);
}

pub(super) fn update_cell(constants: &CellUpdate, gates: [&[i16]; 3], cell: &mut [i16]) {
    arch::lstm::update_cell(constants, gates, cell);
}

pub(super) fn update_hidden_i8(of: &HiddenUpdate, gate: &[i16], cell: &[i16], hidden: &mut [i8]) {
    arch::lstm::update_hidden(of, gate, cell, hidden);
}

pub(super) fn update_hidden_i16(of: &HiddenUpdate, gate: &[i16], cell: &[i16], hidden: &mut [i16]) {
    arch::lstm::update_hidden(of, gate, cell, hidden);
}

#[inline(never)]
pub(super) fn input_i8(table: &mut Table<'_, i8>, frame: &[i8], gates: &mut [i16]) -> Option<()> {
    let Table { params, weights, matvec, .. } = table;
    let (inputs, cells) = (frame.len(), params.dims.cells as usize);
    let sums = row_mut(matvec.sums, 0, cells)?;
    let frame = Vector::new(frame, params.input_zero_point as i8, matvec.words)?;
    each_gate(|gate| {
        frame.accumulate_from(weights.bias[gate], weights.input[gate], inputs, sums)?;
        start(sums, params.input[gate], row_mut(gates, gate, cells)?);
        Some(())
    })
}

/// The last frames of a sequence may not fill a batch. They go one at a time.
pub(super) fn batched_input(
    table: &mut Table<'_, i8>,
    frames: &[i8],
    gates: &mut [i16],
) -> Option<()> {
    const TILING: Tiling = Tiling::NATIVE;
    let [inputs, _, cells] = table.params.dims.sizes();
    let batch = Matrix::new(frames, TILING.matvec.batch, inputs, inputs);
    let is_deep_enough = inputs > FEW_INPUTS || !TILING.matvec.has_few_inputs_lstm;
    let Some(batch) = batch.filter(|_| is_deep_enough && cells > 1) else {
        let mut singles = rows(frames, inputs).zip(rows_mut(gates, 4 * cells));
        return singles.try_for_each(|(frame, gates)| input_i8(table, frame, gates));
    };
    let Table { params, weights, matvec, .. } = table;
    let words = row_mut(matvec.words, 0, (TILING.matvec.batch_words)(inputs))?;
    let sums = row_mut(matvec.sums, 0, TILING.matvec.batch * cells)?;
    let gates = row_mut(gates, 0, TILING.matvec.batch * 4 * cells)?;
    arch::batch::prepare(batch, params.input_zero_point as i8, words);
    each_gate(|index| {
        let gate = InputGate {
            weights: Matrix::new(weights.input[index], cells, inputs, inputs)?,
            biases: row(weights.bias[index], 0, cells)?,
            multiplier: params.input[index],
        };
        let values = gates.get_mut(index * cells..)?;
        // SAFETY: the batch is full, and every size is checked above.
        unsafe { arch::batch::start_gate(&gate, words, sums, values, 4 * cells) };
        Some(())
    })
}

pub(super) fn recurrent_i8(
    table: &mut Table<'_, i8>,
    hidden: &[i8],
    gates: &mut [i16],
) -> Option<()> {
    // The first test is a constant, so that the other cores spend nothing on it.
    let is_folded = Tiling::NATIVE.matvec.wants_folded_bias && !table.folded_biases(0).is_empty();
    let Table { params, weights, matvec, .. } = table;
    let (cells, zero_point) = (hidden.len(), params.update_hidden.zero_point as i8);
    let vector = Vector::new(hidden, if is_folded { 0 } else { zero_point }, matvec.words)?;
    let sums = row_mut(matvec.sums, 0, cells)?;
    each_gate(|index| {
        let gate = RecurrentGate {
            weights: Matrix::new(weights.recurrent[index], cells, cells, cells)?,
            biases: if is_folded { row(weights.bias[index], 1, cells)? } else { &[] },
            multiplier: params.recurrent[index],
            activation: GateActivation::of(index),
        };
        // SAFETY: every size is checked above.
        unsafe {
            arch::lstm::finish_gate(&gate, vector.words, sums, row_mut(gates, index, cells)?)
        };
        Some(())
    })
}

/// Not inlined, so that the input and the hidden state share one copy.
#[inline(never)]
fn prepare_i16<'a>(values: &[i16], scratch: &'a mut [u32]) -> Option<VectorI16<'a>> {
    VectorI16::new(values, scratch)
}

pub(super) fn input_i16(
    table: &mut Table<'_, i16>,
    frame: &[i16],
    gates: &mut [i16],
) -> Option<()> {
    if frame.len() > MAX_I16_DEPTH {
        return reference::input_i16(table, frame, gates);
    }
    let Table { params, weights, matvec, .. } = table;
    let cells = params.dims.cells as usize;
    let (frame, sums) = (prepare_i16(frame, matvec.words)?, row_mut(matvec.sums, 0, cells)?);
    each_gate(|gate| {
        frame.multiply(weights.input[gate], sums)?;
        let (rescale, values) =
            (Rescale16x8::new(params.input[gate]), row_mut(gates, gate, cells)?);
        for ((value, &sum), &bias) in values.iter_mut().zip(&*sums).zip(weights.bias[gate]) {
            *value = rescale.apply(bias.wrapping_add(sum.into()));
        }
        Some(())
    })
}

pub(super) fn recurrent_i16(
    table: &mut Table<'_, i16>,
    hidden: &[i16],
    gates: &mut [i16],
) -> Option<()> {
    let cells = hidden.len();
    if cells > MAX_I16_DEPTH {
        return reference::recurrent_i16(table, hidden, gates);
    }
    let Table { params, weights, matvec, .. } = table;
    let vector = prepare_i16(hidden, matvec.words)?;
    let sums = row_mut(matvec.sums, 0, cells)?;
    each_gate(|index| {
        let gate = RecurrentGate {
            weights: Matrix::new(weights.recurrent[index], cells, cells, cells)?,
            biases: &[],
            multiplier: params.recurrent[index],
            activation: GateActivation::of(index),
        };
        let values = row_mut(gates, index, cells)?;
        // SAFETY: every size is checked above.
        unsafe { arch::lstm::finish_gate_i16(&gate, vector.words, sums, values) };
        Some(())
    })
}

pub(super) fn few_inputs_i8(
    table: &mut Table<'_, i8>,
    frame: &[i8],
    gates: &mut [i16],
) -> Option<()> {
    let Table { params, weights, .. } = table;
    let (cells, frame) =
        (params.dims.cells as usize, FewInputs::new(frame, params.input_zero_point));
    each_gate(|gate| {
        let rescale = Rescale::new(params.input[gate]);
        let values = row_mut(gates, gate, cells)?;
        frame.multiply(weights.input[gate], weights.bias[gate], values, |sum, bias: i32| {
            Some(i16::saturate(rescale.apply(bias.wrapping_add(sum))))
        })
    })
}

pub(super) fn few_inputs_i16(
    table: &mut Table<'_, i16>,
    frame: &[i16],
    gates: &mut [i16],
) -> Option<()> {
    let Table { params, weights, .. } = table;
    let (cells, few) = (params.dims.cells as usize, FewInputs::new(frame, 0));
    let narrow = each_gate(|gate| {
        let rescale = Rescale16x8::new(params.input[gate]);
        let values = row_mut(gates, gate, cells)?;
        few.multiply(weights.input[gate], weights.bias[gate], values, |sum, bias: i64| {
            rescale.apply_narrow(bias.wrapping_add(sum.into()).try_into().ok()?)
        })
    });
    // A call for the rare wide sum would cost the loop its registers, so start the frame again.
    narrow.or_else(|| reference::input_i16(table, frame, gates))
}

/// A frame of one, two or three values.
#[derive(Clone, Copy)]
struct FewInputs {
    /// The values minus their zero point, then zeros.
    values: [i32; FEW_INPUTS],
    len: usize,
}

impl FewInputs {
    #[inline(always)]
    fn new<T: Integer>(frame: &[T], zero_point: i32) -> Self {
        let value = |at: usize| frame.get(at).map_or(0, |&x| x.into() - zero_point);
        Self { values: [value(0), value(1), value(2)], len: frame.len() }
    }

    /// Sets each of `values` to `finish` of a row's dot product and its bias. Each length has a loop
    /// of its own, which needs fewer registers than one loop for all.
    #[inline(always)]
    fn multiply<B: Copy>(
        self,
        weights: &[i8],
        biases: &[B],
        values: &mut [i16],
        finish: impl Fn(i32, B) -> Option<i16>,
    ) -> Option<()> {
        match self.len {
            1 => self.multiply_rows::<1, B>(weights, biases, values, finish),
            2 => self.multiply_rows::<2, B>(weights, biases, values, finish),
            3 => self.multiply_rows::<3, B>(weights, biases, values, finish),
            _ => None,
        }
    }

    #[inline(always)]
    fn multiply_rows<const LEN: usize, B: Copy>(
        self,
        weights: &[i8],
        biases: &[B],
        values: &mut [i16],
        finish: impl Fn(i32, B) -> Option<i16>,
    ) -> Option<()> {
        // Cut first, so that counting the rows needs no division.
        let rows = weights.get(..values.len().checked_mul(LEN)?)?.as_chunks::<LEN>().0;
        let biases = biases.get(..values.len())?;
        for ((value, row), &bias) in values.iter_mut().zip(rows).zip(biases) {
            let products = row.iter().zip(self.values).map(|(&weight, x)| i32::from(weight) * x);
            *value = finish(products.sum(), bias)?;
        }
        Some(())
    }
}
