//! Brings a float model into one form: static shapes, plain float constants, and a fused cell for
//! each recurrent layer.

mod arithmetic;
mod lstm;
mod per_frame;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use goldcrest_compiler::Settings;
use goldcrest_compiler::graph::{DType, Encoding, Graph, Node, Opcode, Subgraph, Tensor, TensorId};
use goldcrest_compiler::recurrent::{self, FusedCell};

use crate::Precision;
use crate::run::Runner;
use crate::samples::Sample;

/// Reads a model, and makes the subgraph of the chosen signature its first and only entry.
pub(crate) fn read_entry(file: &[u8], signature: Option<&str>) -> Result<Graph> {
    let mut graph = Graph::read(file)?;
    graph.verify()?;
    let keys: Vec<_> =
        graph.signatures.iter().map(|s| format!("\"{}\"", s.key.escape_ascii())).collect();
    if let Some(key) = signature {
        graph.signatures.retain(|signature| signature.key == key.as_bytes());
        graph.signatures.first().with_context(|| format!("it has no signature {key:?}"))?;
    }
    ensure!(
        graph.signatures.len() <= 1,
        "it has the signatures {}; choose one with --signature",
        keys.join(", ")
    );
    if let Some(signature) = graph.signatures.first_mut() {
        graph.subgraphs[0] = graph.subgraphs[signature.subgraph].clone();
        signature.subgraph = 0;
    }
    Ok(graph)
}

/// `sample` is any input that the model runs on.
pub(crate) fn simplify(
    original: &Graph,
    settings: Settings,
    sample: &Sample,
    precision: Precision,
) -> Result<Graph> {
    let mut graph = original.clone();
    graph.subgraphs.iter_mut().for_each(dequantize_hybrid_weights);
    recurrent::fuse(&mut graph, &settings);
    fold_constants_and_shapes(&mut graph, settings, sample)?;
    let main = &mut graph.subgraphs[0];
    replace_nodes(main, lstm::convert);
    replace_nodes(main, |main, node| arithmetic::convert(main, node, precision));
    if precision == Precision::Int16 {
        replace_nodes(main, arithmetic::maximum_as_pool);
    }
    replace_nodes(main, per_frame::convert);
    free_time_axes(main);
    Ok(graph)
}

/// Calls `convert` on each operator, with only the earlier ones in the subgraph. If it succeeds, what
/// it has appended replaces that operator.
fn replace_nodes(main: &mut Subgraph, mut convert: impl FnMut(&mut Subgraph, &Node) -> Option<()>) {
    for node in std::mem::take(&mut main.nodes) {
        let first_new = main.nodes.len();
        let is_replaced = convert(main, &node).is_some();
        let replacement = main.take_replacement(first_new, &node);
        main.nodes.extend(if is_replaced { replacement } else { vec![node] });
    }
    main.remove_dead_nodes();
}

/// A dynamic-range model has int8 weights in layers whose activations are float.
fn dequantize_hybrid_weights(subgraph: &mut Subgraph) {
    use Opcode::*;
    let mut converted = HashMap::new();
    for index in 0..subgraph.nodes.len() {
        let node = subgraph.nodes[index].clone();
        let has_weights = matches!(node.opcode, FULLY_CONNECTED | CONV_2D | DEPTHWISE_CONV_2D)
            || matches!(node.opcode, UNIDIRECTIONAL_SEQUENCE_LSTM | BIDIRECTIONAL_SEQUENCE_LSTM);
        if !has_weights || node.input(0).is_none_or(|id| subgraph[id].dtype != DType::F32) {
            continue;
        }
        for (slot, id) in
            node.inputs.iter().enumerate().filter_map(|(slot, id)| Some((slot, (*id)?)))
        {
            let float = *converted.entry(id).or_insert_with(|| {
                dequantized(&subgraph[id]).map_or(id, |t| subgraph.add_tensor(t))
            });
            subgraph.nodes[index].inputs[slot] = Some(float);
        }
    }
}

fn dequantized(tensor: &Tensor) -> Option<Tensor> {
    let scales = &tensor.quantization.scales;
    (tensor.dtype == DType::I8 && !scales.is_empty()).then_some(())?;
    let inner =
        tensor.shape.iter().skip(tensor.quantization.axis as usize + 1).product::<u32>() as usize;
    let stored = tensor.elements::<i8>()?.into_iter().enumerate();
    let reals =
        stored.map(|(index, value)| f32::from(value) * scales[index / inner % scales.len()]);
    Some(Tensor::constant(DType::F32, &tensor.shape, &reals.collect::<Vec<_>>()))
}

/// Runs the graph once. Each tensor gets the shape that it had, and those that do not depend on the
/// input get their values. That expands float16, sparse and compressed weights too.
fn fold_constants_and_shapes(graph: &mut Graph, settings: Settings, sample: &Sample) -> Result<()> {
    expose_encoded_constants(&mut graph.subgraphs[0]);
    let mut runner = Runner::new(graph, settings)?;
    let main = &mut graph.subgraphs[0];
    let mut varies = main.varying_tensors();
    // A float16 model gives its variables their first values in this way.
    for node in main.nodes.iter().filter(|node| node.opcode == Opcode::DEQUANTIZE) {
        if node.present_inputs().all(|id| !varies[id.index()]) {
            node.outputs.iter().for_each(|id| varies[id.index()] = false);
        }
    }
    let fix_shape = |tensor: &mut Tensor, shape: &[u32]| {
        (tensor.shape, tensor.shape_signature, tensor.has_rank) = (shape.into(), Vec::new(), true);
    };
    main.inputs
        .clone()
        .into_iter()
        .zip(&runner.inputs)
        .for_each(|(id, i)| fix_shape(&mut main[id], &i.shape));
    for tap in runner.empty_results() {
        fix_shape(&mut main[TensorId(tap.tensor)], &tap.info.shape);
    }
    let mut folded = HashMap::new();
    runner.run(sample, &mut |site, tap, bytes| {
        let id = TensorId(tap.tensor);
        if site.subgraph() == 0 && main[id].dtype == tap.info.dtype() {
            fix_shape(&mut main[id], &tap.info.shape);
            if !varies[id.index()] {
                folded.insert(id, bytes.to_vec());
            }
        }
    })?;
    for node in std::mem::take(&mut main.nodes) {
        if node.outputs.is_empty() || !node.outputs.iter().all(|id| folded.contains_key(id)) {
            main.nodes.push(node);
            continue;
        }
        for &id in &node.outputs {
            main[id] = main[id].clone().with_values(folded[&id][..].into());
        }
    }
    Ok(())
}

/// The loader expands a sparse or compressed constant where it is read. An operator that only
/// passes it on lets the folding see its values.
fn expose_encoded_constants(main: &mut Subgraph) {
    let read: HashSet<_> = main
        .nodes
        .iter()
        .filter(|n| n.opcode != Opcode::DENSIFY)
        .flat_map(Node::present_inputs)
        .collect();
    for id in (0..main.tensors.len() as u32).map(TensorId).filter(|id| read.contains(id)) {
        if main[id].encoding != Encoding::Dense && main[id].dtype == DType::F32 {
            let encoded = main.add_tensor(main[id].clone());
            main[id] = main[id].with_shape(&main[id].shape);
            main.reshape_into(encoded, id, None);
            main.nodes.rotate_right(1);
        }
    }
}

/// A dense layer on every frame is often exported between reshapes that have the number of frames
/// built in. With -1 in its place, the model can stream.
fn free_time_axes(main: &mut Subgraph) {
    let cells = main.nodes.iter().filter_map(|node| FusedCell::read(main, node));
    let lengths: Vec<_> = cells.map(|cell| main[cell.input].shape[1]).collect();
    replace_nodes(main, |main, node| {
        let input = node.input(0).filter(|_| node.opcode == Opcode::RESHAPE)?;
        let (frames, axis) = match *main[node.outputs[0]].shape {
            [1, frames, _] => (frames, 1),
            [frames, _] => (frames, 0),
            _ => return None,
        };
        (frames > 1 && lengths.contains(&frames)).then_some(())?;
        main.reshape_into(input, node.outputs[0], Some(axis));
        Some(())
    });
}
