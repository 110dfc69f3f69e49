//! The inputs of a comparison, and what the reference kernels make of them.

use fastrand::Rng;
use goldcrest::{DType, Interpreter, RunError};
use goldcrest_compiler::{compile_without_generators, load};
use goldcrest_jobs::trial::{self, check_load_error};

use super::{Subject, check_fault, exact_copy, with_loaded};
use crate::sliding::{Inputs, whole_windows};
use crate::variant::Variant;

/// A model is left out if a run takes more steps, since a WHILE need never end.
const STEP_BUDGET: usize = 2000;

/// An output of a run.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Output {
    pub dtype: DType,
    pub shape: Vec<u32>,
    pub bytes: Vec<u8>,
}

/// How a run ends.
pub type Outcome = Result<Vec<Output>, RunError>;

/// What a run is given.
pub struct Run {
    /// The signature to select, if the runs take turns with several.
    pub signature: Option<String>,
    /// The whole inputs.
    pub inputs: Inputs,
    /// What a compiled model gets: with a hop, only the new frames.
    pub frames: Inputs,
}

/// Consecutive runs of a model on the reference kernels, with no operators fused.
pub struct Reference {
    /// The variant. It has no hop if the model cannot have one.
    pub variant: Variant,
    /// What each run is given. Only the last may fail.
    pub runs: Vec<Run>,
    /// How each run ends.
    pub outcomes: Vec<Outcome>,
}

impl Reference {
    /// `None` if the model is refused, or if a run does not end.
    pub fn new(subject: &Subject, mut variant: Variant) -> Option<Self> {
        let file = exact_copy(subject.twin.as_ref().unwrap_or(&subject.file));
        let options = goldcrest::Options::new().plain_kernels(true).layer_by_layer(true);
        let run_all = |net: &mut Interpreter| {
            let mut noise = Noise { rng: Rng::with_seed(variant.seed), is_any: subject.is_damaged };
            let mut runs = sliding_runs(subject, &variant, &mut noise).unwrap_or_else(|| {
                variant.options.hop = None;
                whole_runs(net, variant.runs.min(3), &mut noise)
            });
            let mut outcomes = Vec::<Outcome>::new();
            while let Some(run) = runs.get(outcomes.len())
                && outcomes.last().is_none_or(Result::is_ok)
            {
                run.start(net, &run.inputs);
                let ending = step_through(net, STEP_BUDGET)?;
                outcomes.push(outcome(net, ending));
            }
            runs.truncate(outcomes.len());
            Some(Self { variant, runs, outcomes })
        };
        with_loaded(&file, options, run_all).ok()?
    }
}

impl Run {
    /// Selects its signature, and writes `inputs`.
    pub fn start(&self, net: &mut Interpreter, inputs: &[Vec<u8>]) {
        if let Some(key) = &self.signature {
            net.select_signature(key).expect("the model has this signature");
        }
        assert_eq!(net.input_count(), inputs.len(), "the number of inputs");
        for (index, bytes) in inputs.iter().enumerate() {
            net.input(index).expect("the input exists").bytes_mut().copy_from_slice(bytes);
        }
    }
}

/// Makes inputs.
struct Noise {
    rng: Rng,
    /// Whether floats may be huge, infinite or NaN.
    is_any: bool,
}

impl Noise {
    fn input(&mut self, dtype: DType, len: usize) -> Vec<u8> {
        if dtype == DType::F32 && !self.is_any {
            return (0..len / 4).flat_map(|_| (6.0 * self.rng.f32() - 3.0).to_le_bytes()).collect();
        }
        let mut bytes = vec![0; len];
        match self.rng.bool() {
            true => self.rng.fill(&mut bytes),
            false => trial::fill(&mut bytes, dtype, &mut self.rng),
        }
        bytes
    }
}

fn whole_runs(net: &mut Interpreter, count: usize, noise: &mut Noise) -> Vec<Run> {
    let keys: Vec<_> = net.signatures().collect();
    let run = |index: usize| {
        let signature = (!keys.is_empty()).then(|| keys[index % keys.len()].to_owned());
        signature.iter().for_each(|key| net.select_signature(key).expect("it is the model's own"));
        let inputs = (0..net.input_count()).map(|index| {
            let dtype = net.input_info(index).expect("the input exists").dtype();
            noise.input(dtype, net.input(index).expect("the input exists").bytes_mut().len())
        });
        let inputs: Inputs = inputs.collect();
        Run { signature, frames: inputs.clone(), inputs }
    };
    (0..count).map(run).collect()
}

/// `None` if there is no hop, or if the compiler refuses it.
fn sliding_runs(subject: &Subject, variant: &Variant, noise: &mut Noise) -> Option<Vec<Run>> {
    variant.options.hop?;
    let sliding = compile_without_generators(&subject.file, &variant.options, &mut |_, _| {});
    let sliding =
        sliding.inspect_err(|problems| problems.iter().for_each(check_load_error)).ok()?;
    let whole = load(&subject.file, &variant.options).ok()?.program;
    let push = |_| {
        let ports = sliding.entries[0].inputs.iter();
        ports.map(|port| noise.input(port.info.dtype(), port.data.len as usize)).collect()
    };
    let pushes: Vec<Inputs> = (0..variant.runs).map(push).collect();
    let windows = whole_windows(&whole.entries[0].inputs, &pushes).into_iter();
    Some(
        windows
            .zip(pushes)
            .map(|(inputs, frames)| Run { signature: None, inputs, frames })
            .collect(),
    )
}

/// Steps until the run ends. `None` if it takes more than `budget` steps.
pub fn step_through(net: &mut Interpreter, budget: usize) -> Option<Result<(), RunError>> {
    (0..budget).find_map(|_| match net.step() {
        Ok(progress) if progress.is_pending() => None,
        ending => Some(ending.map(drop)),
    })
}

/// The outputs of the run that has just ended, or its error.
pub fn outcome(net: &Interpreter, ending: Result<(), RunError>) -> Outcome {
    ending.map_err(check_fault)?;
    let outputs = (0..net.output_count()).map(|index| {
        let output = net.output(index).expect("the run has finished");
        Output { dtype: output.dtype(), shape: output.shape().into(), bytes: output.bytes().into() }
    });
    Ok(outputs.collect())
}
