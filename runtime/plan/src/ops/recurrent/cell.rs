//! A whole recurrent layer as one operator. The compiler writes it in place of a loop or an unrolled
//! graph. No user's file can hold it, because its row is not in `ALL`.
//!
//! | Inputs | Outputs |
//! |---|---|
//! | 0: the frames, `[batch, time, value]` | 0: the hidden state of every time step, or of the last |
//! | 1, 2: the input and recurrent weights, one gate after another | 1: the last hidden state |
//! | 3, 4: their biases. Only a GRU or a 16x8 cell may have the second | 2: an LSTM's last cell state |
//! | 5, 6: the first hidden state, and an LSTM's first cell state | |
//!
//! The states are ordinary tensors, so the operator remembers nothing between runs.

use super::lstm::FLOAT_OPERANDS;
use super::{FloatWeight, float_activation, frames, scratch};
use crate::ops::prelude::*;
use bytemuck::Contiguous;
use goldcrest_kernels::fixed::{FloatClamp, Multiplier};
use goldcrest_kernels::recurrent::lstm::{LstmDims, float as lstm};
use goldcrest_kernels::recurrent::{Loops, Mode, Sequence, gru, rnn};

operators! {
    CELL: CUSTOM "GoldcrestCell"()
        => lower, [f32::LSTM, f32::RNN, GRU_F32, GRU_I16, RNN_I16], Mathematics;
}

/// The operator's custom name.
pub const CELL_NAME: &str = rows::CELL.custom_name;

/// What a recurrent cell computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u32)]
pub enum CellKind {
    /// Its gates are input, forget, candidate and output.
    Lstm,
    /// Its gates are update, reset and candidate. It resets the recurrent product, as PyTorch does.
    GruResetAfter,
    /// A GRU that resets the state before the recurrent product.
    GruResetBefore,
    /// A simple RNN with tanh.
    RnnTanh,
    /// A simple RNN with ReLU.
    RnnRelu,
}

impl CellKind {
    /// The number of its gates, counting the candidate.
    pub fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::GruResetAfter | Self::GruResetBefore => 3,
            Self::RnnTanh | Self::RnnRelu => 1,
        }
    }
}

/// The operator's custom options.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CellOptions {
    /// A [`CellKind`].
    pub kind: u32,
    /// Non-zero if the first output has every time step.
    pub returns_sequence: u32,
    /// The bound of an LSTM's cell state; zero for none.
    pub cell_clip: f32,
    /// In 16x8: for the input and then the state, the multiplier of each gate's sums.
    pub multipliers: [[Multiplier; 3]; 2],
}

/// An operator whose shapes are checked, and whose outputs have their memory.
struct Layer {
    kind: CellKind,
    options: CellOptions,
    sequence: Sequence,
    /// The frames, the two matrices and the two biases.
    inputs: [Operand; 5],
    output: Operand,
    hidden: Operand,
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    const INVALID: Problem = Problem::Invalid("the fused cell's options or sizes are wrong");
    let options: CellOptions =
        bytemuck::try_pod_read_unaligned(op.custom_options()).or(Err(INVALID))?;
    let kind = CellKind::from_integer(options.kind).ok_or(INVALID)?;
    let input = cx.input(op, 0)?;
    let ([batches, steps, input_size], [_, units]) = (input.dims()?, cx.input(op, 2)?.dims()?);
    let (dtype, rows) = (input.dtype, units.saturating_mul(kind.gates() as u32));
    let (weights, bias) = match (dtype, kind) {
        _ if input.count() == 0 || units == 0 => return Err(INVALID),
        (DType::F32, _) => (DType::F32, DType::F32),
        (DType::I16, kind) if kind != CellKind::Lstm => (DType::I8, DType::I32),
        _ => return Err(INVALID),
    };
    let mut inputs = [input.data, Operand::NONE, Operand::NONE, Operand::NONE, Operand::NONE];
    let constants = [(weights, input_size), (weights, units), (bias, 1), (bias, 1)];
    for (index, (dtype, columns)) in (1..).zip(constants) {
        if index < 4 || op.has_input(index) {
            let tensor = cx.input(op, index)?;
            tensor.expect_type(dtype)?;
            tensor.expect_count(rows.saturating_mul(columns))?;
            inputs[index] = tensor
                .is_constant()
                .then_some(tensor.data)
                .ok_or(Problem::NotConstant(tensor.slot))?;
        }
    }
    let (shape, flags): (&[u32], _) = match options.returns_sequence {
        0 => (&[batches, units], Sequence::LAST_ONLY),
        _ => (&[batches, steps, units], 0),
    };
    let sequence =
        Sequence { batches, steps, input_size, output_size: units, output_stride: units, flags };
    let output = cx.output(op, 0, dtype, shape)?.data;
    let hidden = start_state(cx, op, 0, dtype, &sequence)?;
    let layer = Layer { kind, options, sequence, inputs, output, hidden };
    match (dtype, kind) {
        (_, CellKind::Lstm) => layer.float_lstm(cx, op),
        (DType::F32, CellKind::RnnTanh) => layer.float_rnn(cx, Activation::Tanh),
        (DType::F32, CellKind::RnnRelu) => layer.float_rnn(cx, Activation::Relu),
        _ => layer.gru_or_integer(cx, dtype),
    }
}

/// Copies the first value of a state to its output, where the kernel updates it.
fn start_state(
    cx: &mut Lowering,
    op: &Node,
    state: usize,
    dtype: DType,
    sequence: &Sequence,
) -> Result<Operand> {
    let first = cx.input(op, 5 + state)?;
    first.expect_type(dtype)?;
    let last = cx.output(op, 1 + state, dtype, &[sequence.batches, sequence.output_size])?.data;
    cx.copy(first.data, last).map(|()| last)
}

impl Layer {
    fn float_lstm(&self, cx: &mut Lowering, op: &Node) -> Result<()> {
        let cell = start_state(cx, op, 1, DType::F32, &self.sequence)?;
        let mut inputs = [Operand::NONE; FLOAT_OPERANDS];
        inputs[0] = self.inputs[0];
        for (gates, all) in inputs[1..].chunks_mut(4).zip(&self.inputs[1..4]) {
            let len = all.len / 4;
            for (gate, index) in gates.iter_mut().zip(0..) {
                *gate = Operand::new(all.space(), all.offset() + index * len, len);
            }
        }
        let within = |max: f32| FloatClamp { min: -max, max };
        let clip = self.options.cell_clip;
        let params = lstm::Params {
            dims: LstmDims { sequence: self.sequence, cells: self.sequence.output_size },
            activation: float_activation(Activation::Tanh)?,
            cell_clip: within(if clip > 0.0 { clip } else { f32::INFINITY }),
            projection_clip: within(f32::INFINITY),
            mode: Mode { loops: Loops::of(cx.isa()), asymmetric: 0 },
            scales: Default::default(),
        };
        let scratch = scratch(cx, lstm::scratch_bytes::<f32>(cx.isa(), &params.dims, 0))?;
        cx.emit(f32::LSTM, &params, &inputs, &[self.output, self.hidden, cell, scratch])
    }

    fn float_rnn(&self, cx: &mut Lowering, activation: Activation) -> Result<()> {
        let params = rnn::Params {
            sequence: self.sequence,
            auxiliary_size: 0,
            activation: float_activation(activation)?,
            mode: Mode { loops: Loops::of(cx.isa()), asymmetric: 0 },
            scales: [1.0; 3],
        };
        let [input, weights, recurrent, bias, _] = self.inputs;
        let inputs = [input, Operand::NONE, weights, Operand::NONE, recurrent, bias];
        cx.emit(f32::RNN, &params, &inputs, &[self.output, self.hidden, Operand::NONE])
    }

    fn gru_or_integer(&self, cx: &mut Lowering, dtype: DType) -> Result<()> {
        let params = gru::Params {
            sequence: self.sequence,
            loops: Loops::of(cx.isa()),
            gates: self.kind.gates() as u32,
            resets_before: (self.kind == CellKind::GruResetBefore).into(),
            is_relu: (self.kind == CellKind::RnnRelu).into(),
            input: self.options.multipliers[0],
            recurrent: self.options.multipliers[1],
        };
        let (kernel, bytes) = match (dtype, params.gates) {
            (DType::F32, _) => (GRU_F32, params.float_scratch_bytes()),
            (_, 1) => (RNN_I16, params.integer_scratch_bytes(cx.isa())),
            _ => (GRU_I16, params.integer_scratch_bytes(cx.isa())),
        };
        let scratch = scratch(cx, bytes)?;
        cx.emit(kernel, &params, &self.inputs, &[self.output, self.hidden, scratch])
    }
}

const GRU_F32: Kernel = Kernel::new("gru_f32", |io| run(io, gru::gru_f32));
const GRU_I16: Kernel =
    Kernel::of_kind("gru_i16", StepKind::IntegerCell, |io| run(io, gru::gru_i16));
const RNN_I16: Kernel =
    Kernel::of_kind("rnn_i16", StepKind::IntegerCell, |io| run(io, gru::rnn_i16));

type TimeStep<T, W, B> =
    fn(&gru::Params, &gru::Tensors<'_, T, W, B>, usize, [&mut [T]; 2], &mut [u8]) -> Option<()>;

fn run<T: Pod, W: Pod, B: Pod>(io: &mut Io, step: TimeStep<T, W, B>) -> Result<Flow, Fault> {
    let params: &gru::Params = io.params()?;
    let tensors = gru::Tensors {
        input: io.input(0)?,
        weights: [io.input(1)?, io.input(2)?],
        biases: [io.input(3)?, io.input(4)?],
    };
    let (output, hidden, scratch) = (io.output(0)?, io.output(1)?, io.output(2)?);
    frames::walk(io, &params.sequence, |done| {
        step(params, &tensors, done, [&mut *hidden, &mut *output], scratch)
    })
}
