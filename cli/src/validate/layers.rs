//! Pairs the layers of two models, and finds the layer at which their difference grows.
//!
//! Quantising a model adds, fuses and renames operators, so layers are paired by their values. A
//! layer's counterpart is the closest tensor of the same size that is strongly correlated with it,
//! or that comes from the same operator (the third CONV_2D, say, if both models have as many).

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use goldcrest::{DType, Observer, Site, Tensor};
use goldcrest_arrays::Number;
use serde::Serialize;

use super::subject::{Sample, Subject};
use crate::session::Runner;
use crate::tensor::TensorSpec;

const MIN_CORRELATION: f64 = 0.9;
/// A difference is an offset if it changes between samples by less than this share of its size. For
/// rounding errors the share is √2.
const MAX_VARYING_SHARE: f64 = 0.3;

/// A model's input, or an output of one of its operators.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct LayerId {
    pub subgraph: usize,
    /// The operator's index in its subgraph, or the input's index.
    pub index: usize,
    /// The operator's name, or `input`.
    pub operator: &'static str,
    /// The tensor's index in the subgraph. `None` for an input.
    pub tensor: Option<usize>,
}

#[derive(Clone, Serialize)]
pub struct LayerError {
    #[serde(flatten)]
    pub layer: LayerId,
    /// Its counterpart in the other model.
    pub against: LayerId,
    pub rms_error: f64,
    /// `rms_error` over the RMS of the counterpart.
    pub relative_error: f64,
}

/// The real values that one sample gives. In a loop, they are those of the last iteration.
#[derive(Default)]
pub struct Activations {
    pub scores: Vec<f64>,
    /// Each with the time at which it was last written.
    tensors: HashMap<LayerId, (usize, Vec<f32>)>,
    writes: usize,
}

impl Activations {
    pub fn record(model: &mut Subject, sample: &Sample, runner: &Runner) -> Result<Self> {
        let mut this = Self::default();
        for (index, (input, bytes)) in model.inputs.iter().zip(sample).enumerate() {
            this.insert(
                LayerId { subgraph: 0, index, operator: "input", tensor: None },
                input,
                bytes,
            );
        }
        this.scores = model.run(sample, runner, &mut this)?;
        Ok(this)
    }

    /// Integers without a scale, such as indices and loop counters, are left out.
    fn insert(&mut self, id: LayerId, spec: &TensorSpec, bytes: &[u8]) {
        let is_float = matches!(spec.dtype, DType::F16 | DType::Bf16 | DType::F32 | DType::F64);
        if (is_float || spec.quantization.is_some()) && spec.byte_len() > 0 {
            let reals = spec.reals(bytes).map(|real| Number::to_f64(real) as f32);
            self.tensors.insert(id, (self.writes, reals.collect()));
            self.writes += 1;
        }
    }
}

impl Observer for Activations {
    fn tensor(&mut self, site: Site, tensor: usize, values: Tensor<'_>) {
        let (subgraph, index, operator) = (site.subgraph(), site.index(), site.name());
        let id = LayerId { subgraph, index, operator, tensor: Some(tensor) };
        self.insert(id, &TensorSpec::from(*values), values.bytes());
    }
}

/// Running sums over pairs of our value and the reference's.
#[derive(Default)]
pub struct ErrorSums {
    count: f64,
    sums: [f64; 2],
    squares: [f64; 2],
    squared_errors: f64,
    pub max_error: f64,
}

impl ErrorSums {
    pub fn add<T: Copy + Into<f64>>(&mut self, ours: &[T], reference: &[T]) {
        for (&a, &b) in ours.iter().zip(reference) {
            let (a, b): (f64, f64) = (a.into(), b.into());
            self.count += 1.0;
            if !(a.is_finite() && b.is_finite()) {
                // The same infinity or NaN in both is no error. Anything else is an infinite one.
                if a != b && !(a.is_nan() && b.is_nan()) {
                    (self.squared_errors, self.max_error) = (f64::INFINITY, f64::INFINITY);
                }
                continue;
            }
            self.sums = [self.sums[0] + a, self.sums[1] + b];
            self.squares = [self.squares[0] + a * a, self.squares[1] + b * b];
            self.squared_errors += (a - b) * (a - b);
            self.max_error = self.max_error.max((a - b).abs());
        }
    }

    pub fn rms_error(&self) -> f64 {
        (self.squared_errors / self.count).sqrt()
    }

    pub fn reference_rms(&self) -> f64 {
        (self.squares[1] / self.count).sqrt()
    }

    fn relative_error(&self) -> f64 {
        if self.squared_errors == 0.0 { 0.0 } else { self.rms_error() / self.reference_rms() }
    }

    /// Pearson's coefficient. It is NaN if either side is constant.
    fn correlation(&self) -> f64 {
        let products = (self.squares[0] + self.squares[1] - self.squared_errors) / 2.0;
        let variance = |side: usize| self.squares[side] - self.sums[side].powi(2) / self.count;
        (products - self.sums[0] * self.sums[1] / self.count) / (variance(0) * variance(1)).sqrt()
    }
}

/// Each of our layers that has a counterpart, in the order in which they run.
pub struct LayerPairs(Vec<(LayerId, LayerId, ErrorSums)>);

impl LayerPairs {
    /// `examples` are runs of both models on a few samples.
    pub fn find(examples: &[[Activations; 2]]) -> Self {
        let [ours, others] = [0, 1].map(|side| list_layers(examples.iter().map(|e| &e[side])));
        let pairs = ours.iter().filter_map(|layer| {
            let candidates =
                others.iter().rev().filter(|other| other.len == layer.len).filter_map(|other| {
                    let mut sums = ErrorSums::default();
                    for [a, b] in examples {
                        add_pair(&mut sums, (a, layer.id), (b, other.id));
                    }
                    let is_same_operator =
                        (layer.id.operator, layer.ordinal) == (other.id.operator, other.ordinal);
                    let is_candidate = is_same_operator || sums.correlation() >= MIN_CORRELATION;
                    (is_candidate && sums.count > 0.0)
                        .then(|| (sums.rms_error(), !is_same_operator, other.id))
                });
            // Of equal tensors, prefer that of the same operator, and then the latest.
            let (error, is_other_operator, other) =
                candidates.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
            // The models may add a bias in different places, as a quantised GRU and its float
            // original do. The layer is then a tensor plus an offset, and has no true counterpart.
            let is_offset = |other: &Layer| {
                let changes = changes(examples, layer.id, other.id);
                changes.correlation() >= MIN_CORRELATION
                    && changes.rms_error() < MAX_VARYING_SHARE * error
            };
            let mut same_size = others.iter().filter(|other| other.len == layer.len);
            let has_moved_bias = is_other_operator && same_size.any(is_offset);
            (!has_moved_bias).then(|| (layer.id, other, ErrorSums::default()))
        });
        Self(pairs.collect())
    }

    pub fn add(&mut self, ours: &Activations, others: &Activations) {
        for (layer, other, sums) in &mut self.0 {
            add_pair(sums, (ours, *layer), (others, *other));
        }
    }

    /// The error of each layer, and the layer whose relative error is furthest above that of all
    /// the layers before it.
    pub fn finish(self) -> (Vec<LayerError>, Option<LayerError>) {
        let layers = self.0.into_iter().map(|(layer, against, sums)| LayerError {
            layer,
            against,
            rms_error: sums.rms_error(),
            relative_error: sums.relative_error(),
        });
        let layers: Vec<_> = layers.collect();
        let (mut highest, mut largest_rise, mut worst) = (0.0, 0.0, None);
        for layer in &layers {
            if layer.relative_error - highest > largest_rise {
                (largest_rise, worst) = (layer.relative_error - highest, Some(layer.clone()));
            }
            highest = layer.relative_error.max(highest);
        }
        (layers, worst)
    }
}

/// Compares how two layers change from one sample to the next. A constant offset cancels in that.
fn changes(examples: &[[Activations; 2]], ours: LayerId, other: LayerId) -> ErrorSums {
    let runs = examples.iter().filter_map(|[a, b]| a.tensors.get(&ours).zip(b.tensors.get(&other)));
    let runs: Vec<_> = runs.map(|((_, a), (_, b))| [a, b]).collect();
    let mut sums = ErrorSums::default();
    for (before, after) in runs.iter().zip(runs.iter().skip(1)) {
        let change = |side: usize| -> Vec<_> {
            after[side].iter().zip(before[side]).map(|(new, old)| new - old).collect()
        };
        sums.add(&change(0), &change(1));
    }
    sums
}

/// A layer inside a branch does not run for every sample.
fn add_pair(sums: &mut ErrorSums, ours: (&Activations, LayerId), other: (&Activations, LayerId)) {
    if let (Some((_, a)), Some((_, b))) =
        (ours.0.tensors.get(&ours.1), other.0.tensors.get(&other.1))
    {
        sums.add(a, b);
    }
}

struct Layer {
    id: LayerId,
    len: usize,
    /// Its position among the outputs of operators of its type, and their number.
    ordinal: (usize, usize),
}

/// The layers of one model, in the order in which they run.
fn list_layers<'a>(examples: impl Iterator<Item = &'a Activations>) -> Vec<Layer> {
    let tensors = examples.flat_map(|example| &example.tensors);
    let seen: BTreeMap<_, _> =
        tensors.map(|(&id, (time, values))| (id, (*time, values.len()))).collect();
    let mut in_order: Vec<_> = seen.into_iter().collect();
    in_order.sort_by_key(|&(_, (time, _))| time);
    let mut counts = HashMap::new();
    let numbered = in_order.into_iter().map(|(id, (_, len))| {
        let count = counts.entry(id.operator).or_insert(0);
        *count += 1;
        Layer { id, len, ordinal: (*count, 0) }
    });
    let mut layers: Vec<_> = numbered.collect();
    layers.iter_mut().for_each(|layer| layer.ordinal.1 = counts[layer.id.operator]);
    layers
}
