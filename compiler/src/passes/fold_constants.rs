//! Replaces each operator whose inputs are all constant with its results.
//!
//! The results come from the kernels that would have run on the device. Compressed and sparse
//! weights do not count as constant, so they stay small in flash.

use std::collections::{HashMap, HashSet};

use super::Context;
use crate::Optimize;
use crate::evaluate::Evaluator;
use crate::graph::{Bytes, Graph, Node, Opcode, Subgraph, Tensor, TensorId};

/// A result this small is always folded: its step would take as much flash.
const SMALL_BYTES: usize = 128;

/// The constant inputs of a subgraph, which its one caller gives.
type Arguments = HashMap<TensorId, Tensor>;

pub(super) fn run(graph: &mut Graph, context: &mut Context) -> bool {
    // How many times larger than its inputs a result may be, and the most bytes for all constants.
    let before = constant_bytes(graph);
    let (growth, limit) = match context.options.optimize {
        // Four is enough to turn float16 and int8 weights into float32.
        Optimize::Speed | Optimize::Ram => (4, usize::MAX),
        Optimize::Balanced => (1, before + (context.balanced_flash() - context.file_len) / 2),
        Optimize::Size => (1, before),
    };
    let mut folded = graph.clone();
    let is_changed = Folder { growth, distinct: HashSet::new() }.fold_graph(&mut folded);
    // Weights that are folded in several different ways can still take more than they did.
    let is_kept = is_changed && constant_bytes(&folded) <= limit;
    if is_kept {
        *graph = folded;
    }
    is_kept
}

/// The bytes of the distinct constants that are in use and are not small.
fn constant_bytes(graph: &Graph) -> usize {
    let used = graph.subgraphs.iter().flat_map(|subgraph| {
        let counts = subgraph.read_counts();
        subgraph.tensors.iter().zip(counts).filter(|(_, reads)| *reads > 0).map(|(t, _)| &t.data)
    });
    let distinct: HashMap<_, _> = used.map(|data| (data.as_ptr(), data.len())).collect();
    distinct.into_values().filter(|&len| len > SMALL_BYTES).sum()
}

struct Folder {
    growth: usize,
    /// The results so far, so that equal ones share their bytes.
    distinct: HashSet<Bytes>,
}

impl Folder {
    /// Goes from callers to callees, so that constant arguments are known inside a subgraph.
    fn fold_graph(&mut self, graph: &mut Graph) -> bool {
        let mut callers = vec![0; graph.subgraphs.len()];
        let called = graph.subgraphs.iter().flat_map(|s| &s.nodes).flat_map(Node::callees);
        let entries: Vec<_> =
            [0].into_iter().chain(graph.signatures.iter().map(|s| s.subgraph)).collect();
        called.chain(entries.iter().copied()).for_each(|index| callers[index] += 1);

        let mut pending: Vec<_> = entries.into_iter().map(|i| (i, Arguments::new())).collect();
        let (mut visited, mut is_changed) = (HashSet::new(), false);
        while let Some((index, arguments)) = pending.pop() {
            if !visited.insert(index) {
                continue;
            }
            is_changed |= self.fold_subgraph(&mut graph.subgraphs[index], &arguments);
            let caller = &graph.subgraphs[index];
            for (node, callee) in
                caller.nodes.iter().flat_map(|n| n.callees().into_iter().map(move |c| (n, c)))
            {
                let constant = |id| constant(caller, &arguments, id);
                let known = (callers[callee] == 1)
                    .then(|| constant_arguments(graph, node, callee, constant));
                pending.push((callee, known.unwrap_or_default()));
            }
        }
        is_changed
    }

    fn fold_subgraph(&mut self, subgraph: &mut Subgraph, arguments: &Arguments) -> bool {
        let count = subgraph.nodes.len();
        for node in std::mem::take(&mut subgraph.nodes) {
            match self.results(subgraph, arguments, &node) {
                Some(results) => {
                    node.outputs.iter().zip(results).for_each(|(&id, t)| subgraph[id] = t)
                }
                None => subgraph.nodes.push(node),
            }
        }
        subgraph.nodes.len() < count
    }

    /// The outputs of `node` as constants, if it can and should be folded.
    fn results(
        &mut self,
        subgraph: &Subgraph,
        arguments: &Arguments,
        node: &Node,
    ) -> Option<Vec<Tensor>> {
        let may_have_state = node.opcode == Opcode::CUSTOM
            || !node.callees().is_empty()
            || node.outputs.iter().any(|&id| subgraph[id].is_variable);
        let inputs = node.present_inputs().map(|id| constant(subgraph, arguments, id));
        let inputs: Vec<_> = inputs.collect::<Option<_>>().filter(|_| !may_have_state)?;
        if inputs.is_empty() || node.outputs.is_empty() {
            return None;
        }

        let mut evaluator = Evaluator::new(&alone(subgraph, node, &inputs).into()).ok()?;
        let infos = evaluator.output_info();
        let lens: Vec<_> =
            infos.iter().map(|i| i.dtype().bytes(i.shape.count()) as usize).collect();
        let allowed = self.growth * inputs.iter().map(|input| input.data.len()).sum::<usize>();
        if lens.contains(&0) || lens.iter().sum::<usize>() > allowed.max(SMALL_BYTES) {
            return None;
        }
        // An operator that fails is left for the device, which reports it.
        let outputs = evaluator.run(&[]).ok()?.into_iter().zip(infos).zip(&node.outputs);
        let results = outputs.map(|((bytes, info), &id)| {
            let declared = &subgraph[id];
            // A tensor list is held with another type than the file gives it.
            (info.dtype() == declared.dtype).then(|| Tensor {
                shape: info.shape.to_vec(),
                shape_signature: Vec::new(),
                has_rank: true,
                ..declared.clone().with_values(self.share(bytes, &inputs))
            })
        });
        results.collect()
    }

    /// The same bytes as an input or an earlier result, if one is equal.
    fn share(&mut self, bytes: Vec<u8>, inputs: &[&Tensor]) -> Bytes {
        let inputs = inputs.iter().map(|input| &input.data);
        let equal = inputs.chain(self.distinct.get(&bytes[..])).find(|data| data[..] == bytes);
        let data = equal.cloned().unwrap_or_else(|| bytes.into());
        self.distinct.insert(data.clone());
        data
    }
}

fn constant<'g>(
    subgraph: &'g Subgraph,
    arguments: &'g Arguments,
    id: TensorId,
) -> Option<&'g Tensor> {
    arguments.get(&id).or(Some(&subgraph[id])).filter(|tensor| tensor.is_dense_constant())
}

/// The inputs of subgraph `callee` that `node` makes constant.
fn constant_arguments<'g>(
    graph: &Graph,
    node: &Node,
    callee: usize,
    constant: impl Fn(TensorId) -> Option<&'g Tensor>,
) -> Arguments {
    let given = match node.opcode {
        Opcode::CALL | Opcode::STABLEHLO_COMPOSITE | Opcode::WHILE => &node.inputs[..],
        // The first input is the condition.
        Opcode::IF => node.inputs.get(1..).unwrap_or_default(),
        _ => &[],
    };
    // A loop's value stays constant only if the body returns it as it got it.
    let body = node.callees().get(1).filter(|_| node.opcode == Opcode::WHILE).copied();
    let is_invariant = |position: usize| {
        body.map(|body| &graph.subgraphs[body])
            .is_none_or(|body| body.inputs.get(position) == body.outputs.get(position))
    };
    let callee = &graph.subgraphs[callee];
    let known =
        callee.inputs.iter().zip(given).enumerate().filter_map(|(position, (&id, given))| {
            let value = constant((*given)?).filter(|_| is_invariant(position))?;
            // The callee's own tensor gives the scales.
            let (shape, data) = (value.shape.clone(), value.data.clone());
            let argument = Tensor {
                shape,
                shape_signature: Vec::new(),
                ..callee[id].clone().with_values(data)
            };
            (value.dtype == argument.dtype).then_some((id, argument))
        });
    known.collect()
}

/// A subgraph of just `node`, with these values for the inputs that are present.
fn alone(subgraph: &Subgraph, node: &Node, inputs: &[&Tensor]) -> Subgraph {
    let (mut alone, mut node) = (Subgraph::default(), node.clone());
    for (id, &input) in node.inputs.iter_mut().flatten().zip(inputs) {
        *id = alone.add_tensor(input.clone());
    }
    for id in node.outputs.iter_mut().chain(&mut node.intermediates) {
        *id = alone.add_tensor(subgraph[*id].clone());
    }
    alone.outputs = node.outputs.clone();
    alone.nodes.push(node);
    alone
}
