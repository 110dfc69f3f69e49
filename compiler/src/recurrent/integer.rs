//! An integer GRU or simple RNN as a WHILE of standard 16x8 operators.
//!
//! The quantiser writes this form, and the compiler reads it back. A loop is fused only if writing
//! its weights again gives the same operators, so the fused kernel has exactly one form to match.
//!
//! The loop's values are the step, the number of frames, the input, the hidden state and, if it is
//! read, the sequence. The number of frames comes from the input's shape, so the model streams.

use goldcrest_kernels::fixed::Multiplier;
use goldcrest_plan::lower::Activation;
use goldcrest_plan::ops::compiled::{CellKind, CellOptions};

use super::cell::fused_node;
use crate::graph::fields::{
    add_options, fully_connected_options, gather_options, shape_options, sub_options, while_options,
};
use crate::graph::{DType, Graph, Node, Opcode, Options, OptionsKind, Subgraph, Tensor, TensorId};

/// The scale of the sums that go into an activation: Q3.12.
pub const SUM_SCALE: f32 = 1.0 / 4096.0;
/// The scale of a gate, and of a state that tanh bounds: Q0.15.
pub const GATE_SCALE: f32 = 1.0 / 32768.0;

/// The positions of the loop's values.
const INPUT: usize = 2;
const HIDDEN: usize = 3;
const SEQUENCE: usize = 4;

/// One gate's matrix for the input or for the state.
#[derive(Clone, Debug)]
pub struct Projection {
    /// A row for each unit.
    pub weights: Vec<i8>,
    /// Their scale.
    pub scale: f32,
    /// In steps of `scale` times the operand's scale. It may be empty.
    pub bias: Vec<i32>,
}

/// A GRU or simple RNN with int16 activations and int8 weights.
#[derive(Clone, Debug)]
pub struct IntegerCell {
    /// What it computes. It is not an LSTM.
    pub kind: CellKind,
    /// The values in its state.
    pub units: u32,
    /// The scale of its state: [`GATE_SCALE`], unless the activation is ReLU.
    pub state_scale: f32,
    /// For each gate, the projections of the input and of the state.
    pub gates: Vec<[Projection; 2]>,
}

fn ints(shape: &[u32]) -> Tensor {
    Tensor::new(DType::I32, shape)
}

impl IntegerCell {
    fn sum_scale(&self) -> f32 {
        if self.kind == CellKind::RnnRelu { self.state_scale } else { SUM_SCALE }
    }

    /// Appends the loop to `main`, and its two subgraphs to `subgraphs`. `input` is
    /// `[batch, time, value]` and `first` is `[batch, unit]`. Returns the last state, and the
    /// sequence if it is wanted.
    pub fn add_loop(
        &self,
        main: &mut Subgraph,
        subgraphs: &mut Vec<Subgraph>,
        [input, first]: [TensorId; 2],
        returns_sequence: bool,
    ) -> (TensorId, Option<TensorId>) {
        let options =
            Options::new(OptionsKind::Shape).with(shape_options::OUT_TYPE, DType::I32 as i8);
        let shape = main.add_node(Opcode::SHAPE, &[input], options, ints(&[3]));
        let (zero, one) = (main.add_ints(&[0]), main.add_ints(&[1]));
        let frames =
            main.add_node(Opcode::SLICE, &[shape, one, one], Options::default(), ints(&[1]));
        let mut values = vec![zero, frames, input, first];
        let dims = &main[input].shape;
        let state = |shape: &[u32]| Tensor::new(DType::I16, shape).quantized(self.state_scale, 0);
        let sequence = state(&[dims[0], dims[1], self.units]);
        let mut types = vec![ints(&[1]), ints(&[1]), main[input].with_shape(dims)];
        types.push(state(&[dims[0], self.units]));
        if returns_sequence {
            let mut arithmetic = |opcode, kind, left, right: &[i32]| {
                let inputs = [left, main.add_ints(right)];
                main.add_node(opcode, &inputs, Options::new(kind), ints(&[3]))
            };
            let outer = arithmetic(Opcode::MUL, OptionsKind::Mul, shape, &[1, 1, 0]);
            let dims = arithmetic(Opcode::ADD, OptionsKind::Add, outer, &[0, 0, self.units as i32]);
            let blank = main.add_tensor(Tensor { data: [0, 0].into(), ..state(&[]) });
            values.push(main.add_node(
                Opcode::FILL,
                &[dims, blank],
                Options::default(),
                sequence.clone(),
            ));
            types.push(sequence);
        }
        let options = Options::new(OptionsKind::While)
            .with(while_options::COND_SUBGRAPH_INDEX, subgraphs.len() as i32)
            .with(while_options::BODY_SUBGRAPH_INDEX, subgraphs.len() as i32 + 1);
        subgraphs.extend([condition(&types), self.body(&types)]);
        let outputs: Vec<_> = types.into_iter().map(|tensor| main.add_tensor(tensor)).collect();
        main.nodes.push(Node { options, ..Node::new(Opcode::WHILE, &values, &outputs) });
        (outputs[HIDDEN], outputs.get(SEQUENCE).copied())
    }

    fn body(&self, values: &[Tensor]) -> Subgraph {
        let mut graph = with_inputs(values);
        let inputs = graph.inputs.clone();
        let (step, batches) = (inputs[0], values[INPUT].shape[0]);
        let options = Options::new(OptionsKind::Gather).with(gather_options::AXIS, 1);
        let frame = values[INPUT].with_shape(&[batches, 1, values[INPUT].shape[2]]);
        let frame = graph.add_node(Opcode::GATHER, &[inputs[INPUT], step], options, frame);
        let hidden = Body { graph: &mut graph, cell: self, batches }.step(frame, inputs[HIDDEN]);

        let one = graph.add_ints(&[1]);
        let next =
            graph.add_node(Opcode::ADD, &[step, one], Options::new(OptionsKind::Add), ints(&[1]));
        graph.outputs = vec![next, inputs[1], inputs[INPUT], hidden];
        if let Some(&sequence) = inputs.get(SEQUENCE) {
            let row = graph.reshaped(hidden, &[batches, 1, self.units], None);
            let (time, options) = (graph.add_ints(&[0, 1, 0]), Options::new(OptionsKind::Mul));
            let start = graph.add_node(Opcode::MUL, &[step, time], options, ints(&[3]));
            let (inputs, written) = ([sequence, row, start], values[SEQUENCE].clone());
            let written =
                graph.add_node(Opcode::DYNAMIC_UPDATE_SLICE, &inputs, Options::default(), written);
            graph.outputs.push(written);
        }
        graph
    }

    /// If `node` is a loop that [`add_loop`](Self::add_loop) writes: adds the constants of the fused
    /// operator with the same results to subgraph `index`, and returns that operator.
    pub(crate) fn fuse(graph: &mut Graph, index: usize, node: &Node) -> Option<Node> {
        let cell = Self::read(graph, index, node)?;
        let main = &mut graph.subgraphs[index];
        let (input, reads) = (node.input(INPUT)?, main.read_counts());
        node.outputs.get(..HIDDEN)?.iter().all(|id| reads[id.index()] == 0).then_some(())?;

        let scales = [main[input].affine()?.scale, cell.state_scale];
        let mut multipliers = [[Multiplier::default(); 3]; 2];
        let (mut weights, mut biases) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for (gate, projections) in cell.gates.iter().enumerate() {
            for (source, projection) in projections.iter().enumerate() {
                let by =
                    Multiplier::from_scales(scales[source], projection.scale, cell.sum_scale());
                // The kernel's sums and left shifts wrap, where the standard operator's saturate.
                (by.shift <= 0 && projection.fits_a_word(cell.units)).then_some(())?;
                multipliers[source][gate] = by;
                weights[source].extend(&projection.weights);
                biases[source].extend(&projection.bias);
                biases[source].resize((gate + 1) * cell.units as usize, 0i32);
            }
        }
        let rows = cell.gates.len() as u32 * cell.units;
        let matrix =
            |all: Vec<i8>| Tensor::constant(DType::I8, &[rows, all.len() as u32 / rows], &all);
        let constants =
            [weights.map(matrix), biases.map(|all| Tensor::constant(DType::I32, &[rows], &all))];
        let mut inputs = vec![Some(input)];
        inputs.extend(constants.into_iter().flatten().map(|tensor| Some(main.add_tensor(tensor))));
        inputs.push(node.input(HIDDEN));

        let (&last, sequence) = (node.outputs.get(HIDDEN)?, node.outputs.get(SEQUENCE).copied());
        let returns_sequence = sequence.is_some().into();
        let options =
            CellOptions { kind: cell.kind as u32, returns_sequence, cell_clip: 0.0, multipliers };
        let output = sequence.unwrap_or_else(|| main.add_tensor(main[last].clone()));
        Some(fused_node(&options, inputs, &[output, last]))
    }

    fn read(graph: &Graph, index: usize, node: &Node) -> Option<Self> {
        let [condition, body] = node.callees()[..] else { return None };
        let [main, condition, body] = [index, condition, body].map(|i| &graph.subgraphs[i]);
        let (input, state) = (&main[node.input(INPUT)?], &body[*body.inputs.get(HIDDEN)?]);
        let (&[_, units], 3, Opcode::WHILE) = (&state.shape[..], input.shape.len(), node.opcode)
        else {
            return None;
        };
        let dense = body.nodes.iter().filter(|node| node.opcode == Opcode::FULLY_CONNECTED);
        let projections =
            dense.map(|node| Projection::read(body, node)).collect::<Option<Vec<_>>>()?;
        let (gates, state_scale) = (projections.as_chunks().0.to_vec(), state.affine()?.scale);
        // The fused operator needs at least one frame.
        (units > 0 && input.count() > 0 && input.affine()?.zero_point == 0).then_some(())?;

        use CellKind::*;
        let kinds = [GruResetAfter, GruResetBefore, RnnTanh, RnnRelu].into_iter();
        let kinds = kinds.filter(|&kind| {
            kind.gates() == gates.len() && (kind == RnnRelu || state_scale == GATE_SCALE)
        });
        kinds.map(|kind| Self { kind, units, state_scale, gates: gates.clone() }).find(|cell| {
            let mut written = with_inputs(&[input.clone(), state.clone()]);
            let (operands, mut subgraphs) = ([written.inputs[0], written.inputs[1]], Vec::new());
            cell.add_loop(&mut written, &mut subgraphs, operands, node.inputs.len() > SEQUENCE);
            let expected = &written.nodes[written.nodes.len() - 1];
            let mut values = node.present_inputs().zip(expected.present_inputs()).enumerate();
            let leaves = [node.input(INPUT), expected.input(INPUT)];
            subgraphs.iter().eq([condition, body])
                && node.inputs.len() == expected.inputs.len()
                && values.all(|(position, ids)| {
                    position == HIDDEN || is_same_value([main, &written], ids.into(), leaves)
                })
        })
    }
}

/// Whether a tensor of each subgraph is computed in the same way from that subgraph's leaf.
fn is_same_value(
    graphs: [&Subgraph; 2],
    ids: [TensorId; 2],
    leaves: [Option<TensorId>; 2],
) -> bool {
    if Some(ids[1]) == leaves[1] {
        return Some(ids[0]) == leaves[0];
    }
    let writer = |side: usize| graphs[side].nodes.iter().find(|n| n.outputs == [ids[side]]);
    graphs[0][ids[0]] == graphs[1][ids[1]]
        && match (writer(0), writer(1)) {
            (Some(a), Some(b)) => {
                let mut inputs = a.present_inputs().zip(b.present_inputs());
                (a.opcode, &a.options, a.inputs.len()) == (b.opcode, &b.options, b.inputs.len())
                    && inputs.all(|ids| is_same_value(graphs, ids.into(), leaves))
            }
            (a, b) => a.is_none() && b.is_none(),
        }
}

impl Projection {
    fn read(body: &Subgraph, dense: &Node) -> Option<Self> {
        let weights = &body[dense.input(1)?];
        let bias = dense.input(2).map_or(Some(Vec::new()), |bias| body[bias].elements())?;
        Some(Self { weights: weights.elements()?, scale: weights.affine()?.scale, bias })
    }

    /// Whether every sum fits an `i32`, whatever the operand is.
    fn fits_a_word(&self, units: u32) -> bool {
        self.weights.chunks(self.weights.len() / units as usize).enumerate().all(|(unit, row)| {
            let reach: i64 = row.iter().map(|&weight| i64::from(weight).abs() << 15).sum();
            reach + self.bias.get(unit).map_or(0, |&bias| i64::from(bias).abs()) <= i32::MAX.into()
        })
    }
}

fn with_inputs(inputs: &[Tensor]) -> Subgraph {
    let mut graph = Subgraph::default();
    inputs.iter().for_each(|tensor| _ = graph.add_input(tensor.clone()));
    graph
}

fn condition(values: &[Tensor]) -> Subgraph {
    let mut graph = with_inputs(values);
    let (counters, more) = ([graph.inputs[0], graph.inputs[1]], Tensor::new(DType::Bool, &[1]));
    graph.outputs = vec![graph.add_node(Opcode::LESS, &counters, Options::default(), more)];
    graph
}

/// Writes the arithmetic of one time step. `kernels/src/recurrent/gru.rs` has to match it.
struct Body<'a> {
    graph: &'a mut Subgraph,
    cell: &'a IntegerCell,
    batches: u32,
}

impl Body<'_> {
    fn step(&mut self, frame: TensorId, hidden: TensorId) -> TensorId {
        match self.cell.kind {
            CellKind::RnnTanh => return self.gate(0, [frame, hidden], Opcode::TANH),
            CellKind::RnnRelu => {
                let terms = self.terms(0, [frame, hidden]);
                return self.add(terms, self.cell.state_scale, Activation::Relu);
            }
            _ => {}
        }
        let update = self.gate(0, [frame, hidden], Opcode::LOGISTIC);
        let reset = self.gate(1, [frame, hidden], Opcode::LOGISTIC);
        let candidate = if self.cell.kind == CellKind::GruResetBefore {
            let state = self.multiply([reset, hidden], GATE_SCALE);
            self.gate(2, [frame, state], Opcode::TANH)
        } else {
            let [from_input, from_state] = self.terms(2, [frame, hidden]);
            let from_state = self.multiply([reset, from_state], SUM_SCALE);
            self.activate([from_input, from_state], Opcode::TANH)
        };
        // Q0.15 cannot hold one, so the constant has twice that scale.
        let one = Tensor::constant(DType::I16, &[1], &[1i16 << 14]).quantized(2.0 * GATE_SCALE, 0);
        let one = self.graph.add_tensor(one);
        let options = Options::new(OptionsKind::Sub).with(sub_options::POT_SCALE_INT16, false);
        let complement = self.node(Opcode::SUB, &[one, update], options, GATE_SCALE);
        let parts = [[update, hidden], [complement, candidate]];
        let parts = parts.map(|factors| self.multiply(factors, GATE_SCALE));
        self.add(parts, GATE_SCALE, Activation::None)
    }

    fn node(
        &mut self,
        opcode: Opcode,
        inputs: &[TensorId],
        options: Options,
        scale: f32,
    ) -> TensorId {
        let output = Tensor::new(DType::I16, &[self.batches, self.cell.units]).quantized(scale, 0);
        self.graph.add_node(opcode, inputs, options, output)
    }

    fn add(&mut self, terms: [TensorId; 2], scale: f32, activation: Activation) -> TensorId {
        let options = Options::new(OptionsKind::Add)
            .with(add_options::POT_SCALE_INT16, false)
            .with(add_options::FUSED_ACTIVATION_FUNCTION, activation as i8);
        self.node(Opcode::ADD, &terms, options, scale)
    }

    fn multiply(&mut self, factors: [TensorId; 2], scale: f32) -> TensorId {
        self.node(Opcode::MUL, &factors, Options::new(OptionsKind::Mul), scale)
    }

    fn activate(&mut self, terms: [TensorId; 2], function: Opcode) -> TensorId {
        let sum = self.add(terms, SUM_SCALE, Activation::None);
        self.node(function, &[sum], Options::default(), GATE_SCALE)
    }

    fn gate(&mut self, gate: usize, operands: [TensorId; 2], function: Opcode) -> TensorId {
        let terms = self.terms(gate, operands);
        self.activate(terms, function)
    }

    /// A gate's projections of the frame and of the state.
    fn terms(&mut self, gate: usize, operands: [TensorId; 2]) -> [TensorId; 2] {
        let cell = self.cell;
        [0, 1].map(|source| {
            let (Projection { weights, scale, bias }, operand) =
                (&cell.gates[gate][source], operands[source]);
            let shape = [cell.units, weights.len() as u32 / cell.units];
            let weights = Tensor::constant(DType::I8, &shape, weights).quantized(*scale, 0);
            let bias_scale = self.graph[operand].affine().map_or(0.0, |a| a.scale) * scale;
            let mut inputs = vec![operand, self.graph.add_tensor(weights)];
            if !bias.is_empty() {
                let bias =
                    Tensor::constant(DType::I32, &[cell.units], bias).quantized(bias_scale, 0);
                inputs.push(self.graph.add_tensor(bias));
            }
            // Sums of 32 bits are rescaled as the LSTM's are, so the two share inner loops.
            let options = Options::new(OptionsKind::FullyConnected)
                .with(fully_connected_options::QUANTIZED_BIAS_TYPE, DType::I32 as i8);
            let output = self.node(Opcode::FULLY_CONNECTED, &inputs, options, cell.sum_scale());
            if let Some(node) = self.graph.nodes.last_mut() {
                node.inputs.resize(3, None);
            }
            output
        })
    }
}
