//! Sound models of any size. Each computes on one float.

use goldcrest_plan::dtype::DType;
use goldcrest_plan::tflite::{Opcode, OptionsKind};

use crate::model::{Model, Operator, Subgraph, Tensor, Value};

impl From<Subgraph> for Model {
    fn from(subgraph: Subgraph) -> Self {
        Self { subgraphs: vec![subgraph], signatures: Vec::new() }
    }
}

impl Subgraph {
    /// Returns its input, which is tensor 0, as it is.
    pub fn identity() -> Self {
        let mut graph = Self { inputs: vec![0], outputs: vec![0], ..Self::default() };
        graph.add_tensor(DType::F32);
        graph
    }

    /// Adds a tensor whose shape is left to its writer, and returns its index.
    pub fn add_tensor(&mut self, dtype: DType) -> i32 {
        self.tensors.push(Tensor { dtype: dtype as u8, ..Tensor::default() });
        self.tensors.len() as i32 - 1
    }

    /// Adds an operator, whose result becomes the output.
    pub fn apply(&mut self, opcode: Opcode, inputs: &[i32], dtype: DType) -> &mut Operator {
        self.outputs = vec![self.add_tensor(dtype)];
        let (inputs, outputs) = (inputs.into(), self.outputs.clone());
        self.operators.push_mut(Operator {
            code: opcode as i32,
            inputs,
            outputs,
            ..Default::default()
        })
    }

    fn add_constant(&mut self, dtype: DType, data: &[u8]) -> i32 {
        let index = self.add_tensor(dtype);
        self.tensors[index as usize].data = data.into();
        index
    }
}

impl Operator {
    /// Gives it options whose first fields are `values`.
    pub fn set_options(&mut self, kind: OptionsKind, values: &[usize]) {
        self.options_kind = kind as u16;
        self.options = (0..).zip(values.iter().map(|&value| Value::Scalar(value as i64))).collect();
    }
}

/// Negates its input `operators` times.
pub fn chain(operators: usize) -> Subgraph {
    let mut graph = Subgraph::identity();
    for _ in 0..operators {
        graph.apply(Opcode::NEG, &graph.outputs.clone(), DType::F32);
    }
    graph
}

/// A chain of half the `operators`, whose results the other half add up, last first. So they are
/// all live at once, as in a very deep U-Net.
pub fn long_lived(operators: usize) -> Subgraph {
    let mut graph = chain(operators / 2);
    for early in (0..graph.outputs[0]).rev() {
        graph.apply(Opcode::ADD, &[graph.outputs[0], early], DType::F32);
    }
    graph
}

/// Adds a variable of its own at each of the `operators`, so it has as many pieces of state.
pub fn stateful(operators: usize) -> Subgraph {
    let mut graph = Subgraph::identity();
    for _ in 0..operators {
        let variable = graph.add_tensor(DType::F32);
        graph.tensors[variable as usize].is_variable = true;
        graph.apply(Opcode::ADD, &[graph.outputs[0], variable], DType::F32);
    }
    graph
}

/// Has `depth` subgraphs active at once, by `caller`: a WHILE, an IF or a CALL. For a positive
/// input, the innermost runs once and negates it.
pub fn nested(caller: Opcode, depth: usize) -> Model {
    let is_positive = || {
        let mut graph = Subgraph::identity();
        let zero = graph.add_constant(DType::F32, &[0; 4]);
        graph.apply(Opcode::GREATER, &[0, zero], DType::Bool);
        graph
    };
    let (condition, identity) = (depth, depth + 1);
    let level = |inner| {
        let (mut graph, kind, callees) = match caller {
            Opcode::WHILE => (Subgraph::identity(), OptionsKind::While, vec![condition, inner]),
            Opcode::IF => (is_positive(), OptionsKind::If, vec![inner, identity]),
            _ => (Subgraph::identity(), OptionsKind::Call, vec![inner]),
        };
        let inputs = if caller == Opcode::IF { vec![graph.outputs[0], 0] } else { vec![0] };
        graph.apply(caller, &inputs, DType::F32).set_options(kind, &callees);
        graph
    };
    let subgraphs = (1..depth).map(level).chain([chain(1), is_positive(), Subgraph::identity()]);
    Model { subgraphs: subgraphs.collect(), signatures: Vec::new() }
}
