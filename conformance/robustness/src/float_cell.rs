//! Random float recurrent layers, unrolled in the many ways that an exporter could write them.

use fastrand::Rng;
use goldcrest_compiler::graph::fields::concatenation_options;
use goldcrest_compiler::graph::{
    DType, Graph, Opcode, Options, OptionsKind, Subgraph, Tensor, TensorId,
};
use goldcrest_compiler::recurrent::CellKind;

use crate::Choices;

/// Every kind of cell. The LSTM is first.
pub const KINDS: [CellKind; 5] = {
    use CellKind::*;
    [Lstm, GruResetAfter, GruResetBefore, RnnTanh, RnnRelu]
};

/// A model of one or two recurrent layers, and what it holds.
pub struct Unrolled {
    /// Its input is `[1, time, value]`. Its output has every frame's result, or the last one's.
    pub graph: Graph,
    /// The kind of each layer.
    pub kinds: Vec<CellKind>,
    /// Whether every layer goes forward in time.
    pub is_forward: bool,
}

/// The same seed gives the same model. With `has_odd_step`, one time step of each layer scales its
/// result a little, so the steps are not those of one cell.
pub fn unrolled(choices: impl Into<Choices>, has_odd_step: bool) -> Unrolled {
    let mut net = Net { graph: Subgraph::default(), rng: choices.into() };
    let first_kind = net.rng.turn(KINDS.len());
    let (steps, inputs) = (net.rng.u32(3..7), net.rng.u32(1..9));
    let input = net.graph.add_input(floats(&[1, steps, inputs]));
    let rows = net.graph.reshaped(input, &[steps, inputs], None);
    let mut frames: Vec<_> = (0..steps).map(|step| net.slice(rows, [step, 0], inputs)).collect();
    let (mut kinds, mut is_forward) = (Vec::new(), true);
    for layer in 0..1 + usize::from(net.rng.u8(..3) == 0) {
        let kind = KINDS[(first_kind + 2 * layer) % KINDS.len()];
        let is_backward = net.rng.u8(..5) == 0;
        if is_backward {
            frames.reverse();
        }
        frames = net.layer(kind, &frames, has_odd_step);
        kinds.push(kind);
        is_forward &= !is_backward;
    }
    let units = net.width(frames[0]);
    let output = match net.rng.bool() {
        true => frames[frames.len() - 1],
        false => {
            let sequence = net.join(&frames, 0, [steps, units]);
            net.graph.reshaped(sequence, &[1, steps, units], None)
        }
    };
    net.graph.outputs = vec![output];
    Unrolled { graph: net.graph.into(), kinds, is_forward }
}

fn floats(shape: &[u32]) -> Tensor {
    Tensor::new(DType::F32, shape)
}

/// How the products of some gates are written.
#[derive(Clone)]
enum Products {
    /// Two matrices and two biases for each gate.
    PerGate(Vec<[[TensorId; 2]; 2]>),
    /// Two matrices for all gates, whose rows are in this order.
    Stacked([[TensorId; 2]; 2], Vec<u32>),
    /// One matrix for all gates, which weighs the frame and the state side by side.
    Joined([TensorId; 2]),
}

struct Net {
    graph: Subgraph,
    rng: Choices,
}

impl Net {
    fn width(&self, vector: TensorId) -> u32 {
        self.graph[vector].shape[1]
    }

    fn constant(&mut self, shape: &[u32], value: impl Fn(&mut Rng) -> f32) -> TensorId {
        let values: Vec<_> =
            (0..shape.iter().product()).map(|_| value(&mut self.rng.noise)).collect();
        self.graph.add_tensor(Tensor::constant(DType::F32, shape, &values))
    }

    /// A matrix and its bias.
    fn weights(&mut self, rows: u32, columns: u32) -> [TensorId; 2] {
        let reach = 2.0 / (columns as f32).sqrt();
        [&[rows, columns][..], &[rows]].map(|s| self.constant(s, |rng| reach * (rng.f32() - 0.5)))
    }

    fn node(&mut self, opcode: Opcode, inputs: &[TensorId], width: u32) -> TensorId {
        self.graph.add_node(opcode, inputs, Options::default(), floats(&[1, width]))
    }

    fn unary(&mut self, opcode: Opcode, input: TensorId) -> TensorId {
        self.node(opcode, &[input], self.width(input))
    }

    /// The operands of a sum or a product come in either order.
    fn binary(&mut self, opcode: Opcode, left: TensorId, right: TensorId) -> TensorId {
        let swaps = opcode != Opcode::SUB && self.rng.bool();
        self.node(opcode, &if swaps { [right, left] } else { [left, right] }, self.width(right))
    }

    fn dense(&mut self, input: TensorId, [matrix, bias]: [TensorId; 2]) -> TensorId {
        self.node(Opcode::FULLY_CONNECTED, &[input, matrix, bias], self.graph[bias].shape[0])
    }

    fn slice(&mut self, matrix: TensorId, begin: [u32; 2], width: u32) -> TensorId {
        let [begin, size] = [begin, [1, width]].map(|v| self.graph.add_ints(&v.map(|n| n as i32)));
        self.node(Opcode::SLICE, &[matrix, begin, size], width)
    }

    fn join(&mut self, parts: &[TensorId], axis: i32, shape: [u32; 2]) -> TensorId {
        let options =
            Options::new(OptionsKind::Concatenation).with(concatenation_options::AXIS, axis);
        self.graph.add_node(Opcode::CONCATENATION, parts, options, floats(&shape))
    }

    fn products(&mut self, gates: u32, [inputs, units]: [u32; 2]) -> Products {
        let pair = |net: &mut Self, rows| [inputs, units].map(|depth| net.weights(rows, depth));
        match self.rng.u8(..3) {
            0 => Products::PerGate((0..gates).map(|_| pair(self, units)).collect()),
            1 => {
                let mut order: Vec<_> = (0..gates).collect();
                self.rng.noise.shuffle(&mut order);
                Products::Stacked(pair(self, gates * units), order)
            }
            _ => Products::Joined(self.weights(gates * units, inputs + units)),
        }
    }

    /// The argument of each gate's activation.
    fn sums(&mut self, products: &Products, [frame, state]: [TensorId; 2]) -> Vec<TensorId> {
        let units = self.width(state);
        let both = |net: &mut Self, [of_frame, of_state]: [[TensorId; 2]; 2]| {
            let (left, right) = (net.dense(frame, of_frame), net.dense(state, of_state));
            net.binary(Opcode::ADD, left, right)
        };
        let (all, order) = match products {
            Products::PerGate(gates) => return gates.iter().map(|&w| both(self, w)).collect(),
            Products::Stacked(weights, order) => (both(self, *weights), order.clone()),
            Products::Joined(weights) => {
                let operand = self.join(&[frame, state], 1, [1, self.width(frame) + units]);
                let all = self.dense(operand, *weights);
                (all, (0..self.width(all) / units).collect())
            }
        };
        order.into_iter().map(|gate| self.slice(all, [0, gate * units], units)).collect()
    }

    /// The hidden state after each frame.
    fn layer(&mut self, kind: CellKind, frames: &[TensorId], has_odd_step: bool) -> Vec<TensorId> {
        use Opcode::{ADD, LOGISTIC, MUL, RELU, SUB, TANH};
        let sizes @ [inputs, units] = [self.width(frames[0]), self.rng.size(2..12)];
        let is_gru = kind.gates() == 3;
        let products = self.products(kind.gates() as u32 - u32::from(is_gru), sizes);
        let candidate = [inputs, units].map(|depth| self.weights(units, depth));
        let [zeros, ones, nearly_ones] =
            [0.0, 1.0, 0.99].map(|value| self.constant(&[1, units], |_| value));
        let (mut hidden, mut cell, interpolation) = (zeros, zeros, self.rng.u8(..3));

        let mut step = |(index, &frame): (usize, &TensorId)| {
            let sums = self.sums(&products, [frame, hidden]);
            let gate = |net: &mut Self, gate: usize, value| {
                let gate = net.unary(LOGISTIC, sums[gate]);
                net.binary(MUL, gate, value)
            };
            hidden = match kind {
                CellKind::RnnTanh => self.unary(TANH, sums[0]),
                CellKind::RnnRelu => self.unary(RELU, sums[0]),
                CellKind::Lstm => {
                    let new = self.unary(TANH, sums[2]);
                    let (admitted, kept) = (gate(self, 0, new), gate(self, 1, cell));
                    cell = self.binary(ADD, admitted, kept);
                    let shown = self.unary(TANH, cell);
                    gate(self, 3, shown)
                }
                CellKind::GruResetAfter | CellKind::GruResetBefore => {
                    let from_state = if kind == CellKind::GruResetAfter {
                        let product = self.dense(hidden, candidate[1]);
                        gate(self, 1, product)
                    } else {
                        let state = gate(self, 1, hidden);
                        self.dense(state, candidate[1])
                    };
                    let from_frame = self.dense(frame, candidate[0]);
                    let sum = self.binary(ADD, from_frame, from_state);
                    let (new, update) = (self.unary(TANH, sum), self.unary(LOGISTIC, sums[0]));
                    // Keras's form, PyTorch's, and that of the first paper.
                    let [from, to] = if interpolation == 2 { [hidden, new] } else { [new, hidden] };
                    let [left, right] = if interpolation == 0 {
                        let rest = self.binary(SUB, ones, update);
                        [self.binary(MUL, rest, from), self.binary(MUL, update, to)]
                    } else {
                        let difference = self.binary(SUB, to, from);
                        [from, self.binary(MUL, update, difference)]
                    };
                    self.binary(ADD, left, right)
                }
            };
            if has_odd_step && index == frames.len() - 2 {
                hidden = self.binary(MUL, nearly_ones, hidden);
            }
            hidden
        };
        frames.iter().enumerate().map(&mut step).collect()
    }
}
