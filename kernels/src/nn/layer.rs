//! Runs a layer over its samples.

use super::{Arithmetic, Float, Hybrid};
use crate::recurrent::hybrid::quantize_row;
use bytemuck::Pod;

/// The shape and the loops of a layer with weights.
///
/// It works on one *sample* at a time: an image, or a row of a matrix. A hybrid layer quantises
/// each sample separately.
pub trait WeightedLayer: Pod {
    /// The number of input elements in a sample.
    fn sample_inputs(&self) -> usize;

    /// The number of output elements in a sample.
    fn sample_outputs(&self) -> usize;

    /// Returns the offsets of a sample's input and of its weights.
    #[inline]
    fn locate(&self, sample: usize) -> (usize, usize) {
        (sample * self.sample_inputs(), 0)
    }

    /// Computes one sample.
    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()>;
}

/// Yields the input, the weights and the output of each sample.
#[inline]
pub(super) fn samples<'a, I, W, O>(
    layer: &impl WeightedLayer,
    input: &'a [I],
    weights: &'a [W],
    output: &'a mut [O],
) -> impl Iterator<Item = Option<(&'a [I], &'a [W], &'a mut [O])>> {
    output.chunks_mut(layer.sample_outputs().max(1)).enumerate().map(move |(sample, output)| {
        let (input_start, weights_start) = layer.locate(sample);
        let input = input.get(input_start..)?.get(..layer.sample_inputs())?;
        Some((input, weights.get(weights_start..)?, output))
    })
}

/// Computes every sample.
pub fn run_layer<A: Arithmetic>(
    layer: &impl WeightedLayer,
    arithmetic: &A,
    input: &[A::Input],
    weights: &[A::Weight],
    output: &mut [A::Output],
) -> Option<()> {
    for sample in samples(layer, input, weights, output) {
        let (input, weights, output) = sample?;
        layer.run_sample(arithmetic, input, weights, output)?;
    }
    Some(())
}

/// Computes every sample of a hybrid layer. `scratch` holds one quantised input sample.
pub fn run_hybrid(
    layer: &impl WeightedLayer,
    (float, asymmetric): (Float<'_>, bool),
    input: &[f32],
    (weights, scales): (&[i8], &[f32]),
    output: &mut [f32],
    scratch: &mut [i8],
) -> Option<()> {
    for sample in samples(layer, input, weights, output) {
        let (input, weights, output) = sample?;
        let sample = quantize_row(input, asymmetric, scratch);
        layer.run_sample(&Hybrid { sample, scales, float }, scratch, weights, output)?;
    }
    Some(())
}
