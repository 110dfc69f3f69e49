//! A loaded model that turns one sample into scores.

use anyhow::{Context, Result, ensure};
use goldcrest::{Interpreter, Observer};
use goldcrest_arrays::{Number, is_complex};

use super::Request;
use crate::model::{LoadOptions, Model};
use crate::session::{self, Runner};
use crate::tensor::TensorSpec;
use crate::text;

/// The bytes of each input.
pub type Sample = Vec<Vec<u8>>;

pub struct Subject<'a> {
    net: Interpreter<'a>,
    /// The inputs, with the shapes of a whole sample.
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    /// The index of the output that holds the scores.
    pub output: usize,
    /// More than one if `--frames` makes the model take a sample in pieces.
    pub runs_per_sample: usize,
    /// Whether a sample is a whole recording, of any number of runs.
    takes_recordings: bool,
    has_state: bool,
}

impl<'a> Subject<'a> {
    pub fn load(model: &'a Model, arena: &'a mut Vec<u8>, request: &Request) -> Result<Self> {
        let net = session::load(model, arena, &request.limits, request.against.is_some())?;
        let (mut inputs, mut runs_per_sample) = (session::inputs(&net), 1);
        if model.load_options.frames.is_some() {
            let load_options = LoadOptions { frames: None, ..model.load_options.clone() };
            let (exported, mut arena) = (Model { load_options, ..model.clone() }, Vec::new());
            let whole =
                session::inputs(&session::load(&exported, &mut arena, &request.limits, false)?);
            for (index, (piece, whole)) in inputs.iter_mut().zip(whole).enumerate() {
                if piece.count() < whole.count() {
                    let pieces = whole.count() / piece.count().max(1);
                    ensure!(
                        pieces * piece.count() == whole.count()
                            && (whole.shape[0] == 1 || whole.shape[0] != piece.shape[0])
                            && [1, pieces].contains(&runs_per_sample),
                        "--frames cannot cut {} into equal consecutive pieces",
                        whole.describe("input", index)
                    );
                    (*piece, runs_per_sample) = (whole, pieces);
                }
            }
        }
        let takes_recordings = request.input_options.decoding.front_end.is_some();
        let (outputs, has_state) =
            (session::outputs(&net), takes_recordings && session::has_state(model)?);
        Ok(Self { net, inputs, outputs, output: 0, runs_per_sample, takes_recordings, has_state })
    }

    pub fn select_output(&mut self, index: usize) -> Result<TensorSpec> {
        let count = text::plural(self.outputs.len(), "output");
        let output = self.outputs.get(index);
        let output =
            output.with_context(|| format!("there is no output {index}: it has {count}"))?;
        ensure!(
            output.byte_len() > 0 && !is_complex(output.dtype),
            "{} does not hold scores",
            output.describe("output", index)
        );
        self.output = index;
        Ok(output.clone())
    }

    /// Runs a sample from reset state. Returns the real scores of the last run.
    ///
    /// A recording differs in two cases. A single score is the highest of all runs, since a wake word
    /// may come anywhere. Otherwise a model with no state gives the mean of all runs.
    pub fn run(
        &mut self,
        sample: &Sample,
        runner: &Runner,
        observer: &mut impl Observer,
    ) -> Result<Vec<f64>> {
        self.net.reset();
        let pieces = sample.iter().enumerate().filter_map(|(index, bytes)| {
            bytes.len().checked_div(TensorSpec::from(self.net.input_info(index).ok()?).byte_len())
        });
        let (runs, mut result) = (pieces.max().unwrap_or(1), Vec::<f64>::new());
        for run in 0..runs {
            for (index, bytes) in sample.iter().enumerate() {
                let input = self.net.input(index)?.bytes_mut();
                // An input that is not cut into pieces is the same in every run.
                let start = if input.len() < bytes.len() { run * input.len() } else { 0 };
                input.copy_from_slice(&bytes[start..][..input.len()]);
            }
            runner.run(&mut self.net, observer)?;
            let scores = self.outputs[self.output].reals(self.net.output(self.output)?.bytes());
            let scores: Vec<_> = scores.map(Number::to_f64).collect();
            let is_single = scores.len() == 1;
            if run == 0 || !self.takes_recordings || (self.has_state && !is_single) {
                result = scores;
            } else if is_single {
                result[0] = result[0].max(scores[0]);
            } else {
                let pairs = result.iter_mut().zip(scores);
                pairs.for_each(|(mean, score)| *mean += (score - *mean) / (run + 1) as f64);
            }
        }
        Ok(result)
    }
}
