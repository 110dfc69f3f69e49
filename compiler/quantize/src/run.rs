//! Runs a graph on one sample of the float model.

use std::collections::HashMap;

use anyhow::Result;
use goldcrest_compiler::Settings;
use goldcrest_compiler::evaluate::{Evaluator, Observer};
use goldcrest_compiler::graph::{DType, Graph, Opcode, TensorId};
use goldcrest_plan::error::Site;
use goldcrest_plan::ops::basic::Tap;
use goldcrest_plan::plan::Info;
use goldcrest_plan::prepare::Taps;

use crate::format::Format;
use crate::samples::Sample;

/// A run with more steps is taken to be a loop that does not end.
const MAX_STEPS: u64 = 1 << 24;

/// The real values of the tensors of the first subgraph.
pub(crate) type Activations = HashMap<TensorId, Vec<f32>>;

pub(crate) struct Runner {
    evaluator: Evaluator,
    input_ids: Vec<TensorId>,
    pub inputs: Vec<Info>,
    pub outputs: Vec<Info>,
    /// Whether a sample goes on from the state that the one before has left. At first this is true
    /// of a model that keeps its state in resource variables, as Keras's stateful layers do.
    pub carries_state: bool,
}

impl Runner {
    pub fn new(graph: &Graph, settings: Settings) -> Result<Self> {
        let settings = Settings { layer_by_layer: Taps::new(true), ..settings };
        let mut evaluator = Evaluator::with_settings(graph, settings)?;
        evaluator.step_limit = MAX_STEPS;
        let main = &graph.subgraphs[0];
        Ok(Self {
            input_ids: main.inputs.clone(),
            inputs: evaluator.input_info(),
            outputs: evaluator.output_info(),
            carries_state: main.nodes.iter().any(|node| node.opcode == Opcode::ASSIGN_VARIABLE),
            evaluator,
        })
    }

    /// The results in the first subgraph that have no elements. No observer gets those.
    pub fn empty_results(&self) -> impl Iterator<Item = &Tap> {
        let in_main = self.evaluator.empty_results.iter().filter(|(site, _)| site.subgraph() == 0);
        in_main.map(|(_, tap)| tap)
    }

    /// The bytes of each input of this graph, for a sample of the float model's `inputs`.
    pub fn convert(&self, sample: &Sample, inputs: &[Info]) -> Sample {
        let convert = |((bytes, from), to): ((&Vec<u8>, &Info), &Info)| match Format::of_reals(to) {
            Some(format) if from.dtype() == DType::F32 => {
                format.encode(&Format::FLOAT.decode(bytes))
            }
            _ => bytes.clone(),
        };
        sample.iter().zip(inputs).zip(&self.inputs).map(convert).collect()
    }

    /// Returns the bytes of each output.
    pub fn run(&mut self, sample: &Sample, observer: Observer) -> Result<Vec<Vec<u8>>> {
        if !self.carries_state {
            self.evaluator.reset();
        }
        let inputs: Vec<_> = sample.iter().map(Vec::as_slice).collect();
        Ok(self.evaluator.run_observed(&inputs, observer)?)
    }

    /// As [`run`](Self::run), and also returns the activations.
    pub fn record(
        &mut self,
        sample: &Sample,
        observer: Observer,
    ) -> Result<(Vec<Vec<u8>>, Activations)> {
        let inputs = self.input_ids.iter().zip(&self.inputs).zip(sample);
        let inputs = inputs
            .filter_map(|((&id, info), bytes)| Some((id, Format::of_reals(info)?.decode(bytes))));
        let mut activations: Activations = inputs.collect();
        let outputs = self.run(sample, &mut |site: Site, tap: &Tap, bytes: &mut [u8]| {
            if let Some(format) = Format::of_reals(&tap.info).filter(|_| site.subgraph() == 0) {
                activations.insert(TensorId(tap.tensor), format.decode(bytes));
            }
            observer(site, tap, bytes);
        })?;
        Ok((outputs, activations))
    }
}
