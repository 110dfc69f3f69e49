//! Compares the integer model with the float one, on the calibration data.

use std::collections::HashMap;

use anyhow::Result;
use goldcrest_compiler::Settings;
use goldcrest_compiler::graph::{Graph, Node, TensorId};
use goldcrest_plan::prepare::Frames;

use crate::build::Built;
use crate::format::Format;
use crate::run::Runner;
use crate::samples::{Calibration, Sample};

/// The models are compared on this many samples at most.
pub(crate) const MAX_SAMPLES: usize = 128;

#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorSums {
    count: f64,
    squared_errors: f64,
    squared_references: f64,
}

impl ErrorSums {
    fn add(&mut self, values: &[f32], references: &[f32]) {
        for (&value, &reference) in values.iter().zip(references).filter(|(_, r)| r.is_finite()) {
            self.count += 1.0;
            self.squared_errors += f64::from(value - reference).powi(2);
            self.squared_references += f64::from(reference).powi(2);
        }
    }

    pub fn rms_error(&self) -> f64 {
        (self.squared_errors / self.count.max(1.0)).sqrt()
    }

    pub fn reference_rms(&self) -> f64 {
        (self.squared_references / self.count.max(1.0)).sqrt()
    }
}

#[derive(Default)]
pub(crate) struct Errors {
    pub samples: usize,
    /// Against the user's own model, over all real outputs.
    pub outputs: ErrorSums,
    /// The share of the first output's rows that have the same top class; `None` if it has one score.
    pub agreement: Option<f64>,
    /// By tensor of the float graph.
    pub tensors: HashMap<TensorId, ErrorSums>,
}

/// `reference` runs the user's own model, so the errors include any that rewriting it has made.
pub(crate) fn errors(
    mut reference: Runner,
    float: &Graph,
    built: &Built,
    calibration: &dyn Calibration,
) -> Result<Errors> {
    let (mut float, mut integer) =
        (Runner::new(float, Settings::DEFAULT)?, Runner::new(&built.graph, Settings::DEFAULT)?);
    // A reset before each sample is how `validate` measures too.
    [&mut reference, &mut float, &mut integer]
        .into_iter()
        .for_each(|runner| runner.carries_state = false);
    let mut errors = Errors { samples: calibration.count().min(MAX_SAMPLES), ..Errors::default() };
    let (mut rows, mut agreeing) = (0, 0);
    for index in 0..errors.samples {
        let sample = calibration.sample(index * calibration.count() / errors.samples)?;
        calibration.supervise(&mut || {
            let expected = reference.run(&sample, &mut |_, _, _| {})?;
            let (found, activations) =
                integer.record(&integer.convert(&sample, &reference.inputs), &mut |_, _, _| {})?;
            for (output, (ours, theirs)) in
                integer.outputs.iter().zip(&reference.outputs).enumerate()
            {
                let Some((our_format, their_format)) =
                    Format::of_reals(ours).zip(Format::of_reals(theirs))
                else {
                    continue;
                };
                let (found, expected) =
                    (our_format.decode(&found[output]), their_format.decode(&expected[output]));
                errors.outputs.add(&found, &expected);
                if let Some(&classes) =
                    theirs.shape.iter().rfind(|&&dim| dim > 1).filter(|_| output == 0)
                {
                    let pairs =
                        found.chunks(classes as usize).zip(expected.chunks(classes as usize));
                    rows += pairs.len();
                    agreeing += pairs.filter(|(a, b)| top_class(a) == top_class(b)).count();
                }
            }
            for (id, expected) in float.record(&sample, &mut |_, _, _| {})?.1 {
                let found = built.counterparts.get(&id).and_then(|form| activations.get(form));
                if let Some(found) = found {
                    errors.tensors.entry(id).or_default().add(found, &expected);
                }
            }
            Ok(())
        })?;
    }
    errors.agreement = (rows > 0).then(|| agreeing as f64 / rows as f64);
    Ok(errors)
}

/// Of equal scores, the first.
fn top_class(scores: &[f32]) -> Option<usize> {
    (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
}

/// Whether the integer model gives the bits of a whole run when it gets `sample` a frame at a time.
pub(crate) fn streams(float: &Graph, integer: &Graph, sample: &Sample) -> Result<bool> {
    let one_frame = Settings { frames: Frames::new(1), ..Settings::DEFAULT };
    let has_cell = float.subgraphs[0].nodes.iter().any(Node::is_fused_cell);
    let Some(mut streamed) = Runner::new(integer, one_frame).ok().filter(|_| has_cell) else {
        return Ok(false);
    };
    let mut whole = Runner::new(integer, Settings::DEFAULT)?;
    let [input] = whole.inputs[..] else { return Ok(false) };
    let [1, frames @ (1..), (1..)] = input.shape[..] else { return Ok(false) };
    let sample = whole.convert(sample, &Runner::new(float, Settings::DEFAULT)?.inputs);
    let expected = whole.run(&sample, &mut |_, _, _| {})?;

    streamed.carries_state = true;
    let mut found = vec![Vec::new(); expected.len()];
    for frame in sample[0].chunks(sample[0].len() / frames as usize) {
        let Ok(outputs) = streamed.run(&vec![frame.to_vec()], &mut |_, _, _| {}) else {
            return Ok(false);
        };
        found.iter_mut().zip(outputs).for_each(|(all, output)| all.extend(output));
    }
    // An output has every frame's result, or only the last one's.
    Ok(found.iter().zip(&expected).all(|(found, expected)| found.ends_with(expected)))
}
