//! The three LSTM operators. This file reads what they have in common; each arithmetic has a file
//! that works out its constants and runs it.

mod basic;
mod float;
mod series;
mod table;

pub(super) use float::{OPERANDS as FLOAT_OPERANDS, run as run_float};

use super::{Scaled, TensorRef, frames, matrix_size, state};
use crate::ops::prelude::*;
use crate::tflite::{Field, shared_field};
use goldcrest_kernels::recurrent::lstm::{
    Arithmetic, Cell, INPUT, LstmDims, OptionalWeights, State, Weights,
};

gather_rows!(table, series, float, basic);

// The options that all three operators have.
const ACTIVATION: Field<i8> = shared_field!(FUSED_ACTIVATION_FUNCTION in lstm_options,
    unidirectional_sequence_lstm_options, bidirectional_sequence_lstm_options);
const CELL_CLIP: Field<f32> = shared_field!(CELL_CLIP in lstm_options,
    unidirectional_sequence_lstm_options, bidirectional_sequence_lstm_options);
const PROJ_CLIP: Field<f32> = shared_field!(PROJ_CLIP in lstm_options,
    unidirectional_sequence_lstm_options, bidirectional_sequence_lstm_options);

/// Where a cell's tensors are among the operator's inputs, counted from its first weights.
mod offset {
    pub const RECURRENT: usize = 4;
    pub const PEEPHOLE: usize = 8;
    pub const BIAS: usize = 11;
    pub const PROJECTION: usize = 15;
    pub const PROJECTION_BIAS: usize = 16;
}

/// The hidden state of an operator with one direction, which the cell state follows.
const STATE: usize = 18;
/// The first gain of layer normalisation, which only an operator with one direction has.
const GAINS: usize = 20;

/// Where a cell's tensors start among the operator's inputs.
#[derive(Clone, Copy)]
struct Slots {
    input: usize,
    weights: usize,
    /// The hidden state, which the cell state follows.
    state: usize,
}

/// The operands of a step that are in every LSTM: the input, then [`Weights`].
const COMMON_OPERANDS: usize = 13;
/// Those, then [`OptionalWeights`].
const OPERANDS_WITH_OPTIONAL: usize = COMMON_OPERANDS + 10;

/// A tensor for each gate.
type Gates = [Scaled; 4];

/// One cell of an operator, with its sizes and states checked.
struct Lstm<'g> {
    op: &'g Node<'g>,
    weights: usize,
    dims: LstmDims,
    options: Options<'g>,
    /// The type of the input, the hidden state and the output.
    dtype: DType,
    input: TensorRef,
    hidden: TensorRef,
    cell: TensorRef,
    output: Operand,
}

impl<'g> Lstm<'g> {
    /// The cell of an operator with one direction, and its output.
    fn forward(cx: &mut Lowering, op: &'g Node<'g>, dtype: DType) -> Result<Self> {
        if !matches!(op.input_count(), 20 | 24) {
            return Err(Problem::Invalid("an LSTM has neither 20 nor 24 inputs"));
        }
        let mut lstm = Self::read(cx, op, dtype, Slots { input: 0, weights: 1, state: STATE })?;
        lstm.output = frames::forward_output(cx, op, dtype, &mut lstm.dims.sequence)?;
        Ok(lstm)
    }

    /// A cell that has no output yet.
    #[inline(never)]
    fn read(cx: &mut Lowering, op: &'g Node<'g>, dtype: DType, slots: Slots) -> Result<Self> {
        let options = op.options(match op.opcode() {
            Opcode::LSTM => OptionsKind::Lstm,
            Opcode::UNIDIRECTIONAL_SEQUENCE_LSTM => OptionsKind::UnidirectionalSequenceLstm,
            _ => OptionsKind::BidirectionalSequenceLstm,
        })?;
        if op.opcode() == Opcode::LSTM {
            options.within(basic::KERNEL_TYPE, 0..=0)?;
        }
        let weights = slots.weights;
        // The input gate may be absent; the forget gate never is.
        let [cells, inputs] = matrix_size(cx, op, weights + 1)?;
        let projection = weights + offset::PROJECTION;
        let outputs =
            if op.has_input(projection) { matrix_size(cx, op, projection)?[0] } else { cells };
        let (input, sequence) = frames::input(cx, op, slots.input, dtype, [inputs, outputs])?;
        let cell_type = if dtype == DType::F32 { DType::F32 } else { DType::I16 };
        let hidden = state(cx, op, slots.state, dtype, [sequence.batches, outputs])?;
        let cell = state(cx, op, slots.state + 1, cell_type, [sequence.batches, cells])?;

        let dims = LstmDims { sequence, cells };
        Ok(Self { op, weights, dims, options, dtype, input, hidden, cell, output: Operand::NONE })
    }

    /// Whether the input gate is one less the forget gate (CIFG), and so has no tensors.
    fn is_coupled(&self) -> bool {
        !self.op.has_input(self.weights) && !self.op.has_input(self.weights + offset::RECURRENT)
    }

    /// See [`cell_power`].
    fn cell_power(&self, allowed: core::ops::RangeInclusive<i32>) -> Result<i32> {
        cell_power(Slot::Input(STATE as u16 + 1), self.cell.affine.scale, allowed)
    }

    /// The first gate that has tensors.
    fn first_gate(&self) -> usize {
        INPUT + usize::from(self.is_coupled())
    }

    /// Reads a tensor for each gate, from input `first` on, with a row or a value for each cell.
    /// It fills `gates` in place, because a returned copy would add to the peak of the stack.
    fn read_gates(
        &self,
        cx: &mut Lowering,
        gates: &mut Gates,
        first: usize,
        dtype: DType,
        columns: Option<u32>,
    ) -> Result<()> {
        let shape = [self.dims.cells, columns.unwrap_or(0)];
        let shape = &shape[..1 + usize::from(columns.is_some())];
        for (gate, tensor) in gates.iter_mut().enumerate().skip(self.first_gate()) {
            *tensor = Scaled::read(cx, self.op, first + gate, dtype, shape)?;
        }
        Ok(())
    }

    /// Reads the input weights, recurrent weights and biases of an integer cell.
    #[inline(never)]
    fn common(&self, cx: &mut Lowering, bias: DType, into: &mut [Gates; 3]) -> Result<()> {
        let sequence = &self.dims.sequence;
        let kinds = [
            (0, DType::I8, Some(sequence.input_size)),
            (offset::RECURRENT, DType::I8, Some(sequence.output_size)),
            (offset::BIAS, bias, None),
        ];
        for (gates, &(offset, dtype, columns)) in into.iter_mut().zip(&kinds) {
            self.read_gates(cx, gates, self.weights + offset, dtype, columns)?;
        }
        Ok(())
    }

    /// The optional tensors (peephole, layer normalisation and projection), which must have these
    /// types.
    fn optional(
        &self,
        cx: &mut Lowering,
        [peephole, gain, weights, bias]: [DType; 4],
    ) -> Result<OptionalTensors> {
        let (op, cells, outputs) = (self.op, self.dims.cells, self.dims.sequence.output_size);
        let mut optional = OptionalTensors {
            peephole: [Scaled::NONE; 4],
            gain: [Scaled::NONE; 4],
            projection: [Scaled::NONE; 2],
        };
        let first = self.weights + offset::PEEPHOLE;
        if has_any(op, first, 3) {
            // The candidate has no peephole.
            for (index, gate) in [0, 1, 3].into_iter().enumerate().skip(self.first_gate()) {
                *optional.peephole.at_mut(gate)? =
                    Scaled::read(cx, op, first + index, peephole, &[cells])?;
            }
        }
        if op.opcode() != Opcode::BIDIRECTIONAL_SEQUENCE_LSTM && has_any(op, GAINS, 4) {
            self.read_gates(cx, &mut optional.gain, GAINS, gain, None)?;
        }
        if has_any(op, self.weights + offset::PROJECTION, 2) {
            optional.projection = [
                Scaled::read(
                    cx,
                    op,
                    self.weights + offset::PROJECTION,
                    weights,
                    &[outputs, cells],
                )?,
                Scaled::optional(cx, op, self.weights + offset::PROJECTION_BIAS, bias, &[outputs])?,
            ];
        }
        Ok(optional)
    }

    /// Adds the step, whose inputs are the cell's own and then `tensors`, `N` in all.
    #[inline]
    fn emit<const N: usize, P: Pod>(
        &self,
        cx: &mut Lowering,
        kernel: &str,
        params: &P,
        tensors: &[&[Scaled]],
        scratch_bytes: usize,
    ) -> Result<()> {
        let mut inputs = [self.input.data; N];
        for (input, tensor) in inputs.iter_mut().skip(1).zip(tensors.iter().copied().flatten()) {
            *input = tensor.data;
        }
        let outputs =
            [self.output, self.hidden.data, self.cell.data, super::scratch(cx, scratch_bytes)?];
        let lead = self.dims.sequence.lead().map_or(u32::MAX, |lead| self.dtype.bytes(lead as u32));
        let at = cx.emit_named(kernel, bytemuck::bytes_of(params), &inputs, &outputs)?;
        cx.allow_overlap(at, &inputs, &outputs, lead)?;
        Ok(())
    }
}

/// The tensors of [`OptionalWeights`].
struct OptionalTensors {
    peephole: Gates,
    gain: Gates,
    /// The matrix and its bias.
    projection: [Scaled; 2],
}

/// The bounds of the cell state and of a projection; anything but a positive number is none.
fn clips(options: &Options) -> [f32; 2] {
    [options.get(CELL_CLIP), options.get(PROJ_CLIP)]
}

/// Whether any of the `count` inputs from `first` is there.
fn has_any(op: &Node, first: usize, count: usize) -> bool {
    (first..first + count).any(|index| op.has_input(index))
}

/// The exponent of an integer cell state's scale, which must be a power of two with its exponent in
/// `allowed`. A small error is accepted, because some tools round scales to a few decimal digits.
fn cell_power(slot: Slot, scale: f32, allowed: core::ops::RangeInclusive<i32>) -> Result<i32> {
    const SLACK: u32 = 1 << 18;

    let bits = scale.to_bits() + SLACK;
    let power = (bits >> 23) as i32 - 127;
    if bits & 0x7f_ffff > 2 * SLACK || !allowed.contains(&power) {
        return Err(Problem::Scale { slot, found: scale });
    }
    Ok(power)
}

/// Refuses any activation but tanh. The quantised cells implement only that one.
fn expect_tanh(options: &Options) -> Result<()> {
    let tanh = Activation::Tanh as i32;
    options.within(ACTIVATION, tanh..=tanh).map(|_| ())
}

/// The four inputs of a step from `first`.
fn gate_inputs<'a, T: Pod>(io: &Io<'a>, first: usize) -> Result<[&'a [T]; 4], Fault> {
    let mut gates: [&[T]; 4] = [&[]; 4];
    for (index, gate) in gates.iter_mut().enumerate() {
        *gate = io.input(first + index)?;
    }
    Ok(gates)
}

#[inline]
fn weights<'a, W: Pod, B: Pod>(io: &Io<'a>) -> Result<Weights<'a, W, B>, Fault> {
    Ok(Weights {
        input: gate_inputs(io, 1)?,
        recurrent: gate_inputs(io, 5)?,
        bias: gate_inputs(io, 9)?,
    })
}

fn variations<'a, P: Pod, G: Pod, W: Pod, B: Pod>(
    io: &Io<'a>,
) -> Result<OptionalWeights<'a, P, G, W, B>, Fault> {
    Ok(OptionalWeights {
        peephole: gate_inputs(io, COMMON_OPERANDS)?,
        gain: gate_inputs(io, COMMON_OPERANDS + 4)?,
        projection: io.input(COMMON_OPERANDS + 8)?,
        projection_bias: io.input(COMMON_OPERANDS + 9)?,
    })
}

/// The output of a step that is its scratch.
const SCRATCH: usize = 3;

/// Does a step's time steps with this cell.
#[inline]
fn run<A: Arithmetic>(io: &mut Io, cell: Option<Cell<'_, A>>) -> Result<Flow, Fault> {
    let mut cell = cell.ok_or(Fault::BrokenPlan)?;
    let mut data = io.in_out()?;
    let mut state = State { hidden: io.output(1)?, cell: io.output(2)? };
    frames::walk(io, &cell.dims().sequence, |done| cell.step(done, &mut data, &mut state))
}
