//! Has the loader lower a band of an operator, and the tail.

use std::collections::HashMap;
use std::ops::Range;

use goldcrest_plan::lower::Padding;
use goldcrest_plan::ops::compiled::WINDOW_PADDING_NAME;
use goldcrest_plan::prepare::InputShapes;

use super::model::{Form, Model, load};
use super::rows::{Kind, RowMap};
use super::streams::Streams;
use crate::graph::fields::conv_2d_options::PADDING;
use crate::graph::{DType, Node, Opcode, Subgraph, Tensor, TensorId};
use crate::program::{Entry, Program};
use crate::{Problems, Settings};

/// The program of the operators that do not slide, and the tensors that are its inputs: those of the
/// model that do not slide, and the streams that it reads. It has only the entry with this key.
pub(super) fn tail(
    model: &Model,
    streams: &Streams,
    key: &[u8],
) -> Result<(Program, Vec<TensorId>), Problems> {
    let mut main = model.main.clone();
    let mut keep: Vec<_> = model.forms.iter().map(|&form| form != Form::Folded).collect();
    streams.operators.iter().for_each(|(index, _)| keep[*index] = false);
    main.retain_nodes(&keep);
    main.remove_dead_nodes();
    let reads = main.read_counts();
    main.inputs.retain(|id| !streams.tensors.contains_key(id));
    main.inputs.extend(streams.tensors.keys().filter(|id| reads[id.index()] > 0));
    let inputs = main.inputs.clone();
    for &id in &inputs {
        main[id] = Tensor { shape: model.shape(id).into(), has_rank: true, ..main[id].clone() };
    }

    let mut graph = model.graph.clone();
    graph.subgraphs[model.main_index] = main;
    graph.signatures.retain(|other| other.key == key && other.subgraph == model.main_index);
    graph.signatures.truncate(1);
    // The inputs now store their true shapes. This list changes none of them, and only tells the
    // loader that the other stored shapes may not hold.
    let shapes = vec![&[][..]; inputs.len()];
    let settings = Settings {
        frames: None,
        input_shapes: InputShapes::new(&shapes),
        ..model.options.settings
    };
    let mut program = load(&graph, model.options, settings)?;
    program.renumber_operators(&graph);
    Ok((program, inputs))
}

/// The steps for these rows of the operator at `index`. The inputs are the rows of its sources.
pub(super) fn band(
    model: &Model,
    (index, map): &(usize, RowMap),
    rows: &Range<u32>,
) -> Result<Entry, Problems> {
    let mut band = Band { model, graph: Subgraph::default(), copies: HashMap::new() };
    let (mut node, (inputs, padding)) = (model.main.nodes[*index].clone(), map.reads(rows));
    for (position, input) in node.inputs.iter_mut().enumerate() {
        *input = match map.sources.iter().find(|source| source.0 == position) {
            Some((_, source)) => Some(band.graph.add_input(source.band(&inputs))),
            None => input.map(|id| band.copy(id)),
        };
    }
    let graph = &mut band.graph;
    graph.outputs = vec![graph.add_tensor(map.output.band(rows))];
    (node.outputs, node.intermediates) = (graph.outputs.clone(), Vec::new());
    match &map.kind {
        Kind::RowWise | Kind::Crop => {}
        &Kind::Window(mut amounts) => {
            amounts.as_chunks_mut().0[map.output.axis - 1] = padding.map(|len| len as u8);
            node.options.set(PADDING, Padding::Valid as i8);
            graph.nodes.push(Node {
                custom_name: WINDOW_PADDING_NAME.into(),
                custom_options: amounts.into(),
                ..Node::new(Opcode::CUSTOM, &[], &[])
            });
        }
        Kind::Pad(amounts) => {
            let mut amounts: Vec<_> = amounts.iter().map(|&len| len as u32).collect();
            amounts.as_chunks_mut().0[map.output.axis] = padding;
            let amounts = Tensor::constant(DType::I32, &[amounts.len() as u32 / 2, 2], &amounts);
            node.inputs[1] = Some(graph.add_tensor(amounts));
        }
    }
    graph.nodes.push(node);

    let Settings { isa, plain_kernels, .. } = model.options.settings;
    // Another operator may still read the rows of a source.
    let settings = Settings { isa, plain_kernels, keep_inputs: true, ..Settings::DEFAULT };
    Ok(load(&band.graph.into(), model.options, settings)?.entries.swap_remove(0))
}

/// The graph of a band, in the making.
struct Band<'a> {
    model: &'a Model<'a>,
    graph: Subgraph,
    copies: HashMap<TensorId, TensorId>,
}

impl Band<'_> {
    /// Copies a tensor that never varies. It may come from operators, as float16 weights do.
    fn copy(&mut self, id: TensorId) -> TensorId {
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let model = self.model;
        let Some(writer) = model.writers[id.index()].filter(|&w| model.forms[w] != Form::Folded)
        else {
            return self.add(id, model.main[id].clone());
        };
        let mut node = model.main.nodes[writer].clone();
        for input in node.inputs.iter_mut().flatten().chain(&mut node.intermediates) {
            *input = self.copy(*input);
        }
        for output in &mut node.outputs {
            *output = self.add(*output, model.tensor(*output));
        }
        self.graph.nodes.push(node);
        self.copies[&id]
    }

    fn add(&mut self, id: TensorId, tensor: Tensor) -> TensorId {
        let copy = self.graph.add_tensor(tensor);
        self.copies.insert(id, copy);
        copy
    }
}
