//! Layers on both sides of each bound that the kernels for cores without SIMD rely on.
//!
//! All the weights of a filter have one sign, so an input of all -128 or all 127 gives the greatest
//! sum that it can have.

use goldcrest_compiler::graph::{DType, Graph, Opcode, Tensor, TensorId};
use goldcrest_plan::lower::{Activation, Padding};

use crate::builder::{Builder, Window};

/// A kind of bound.
#[derive(Clone, Copy, Debug)]
pub enum ScalarBound {
    /// A convolution's sums fit in 21 bits if its weights' magnitudes add up to less than 2^13.
    PackedSum,
    /// Winograd's results fit in 24 bits if they add up to less than 2^14.
    Winograd,
    /// A dense layer's sums fit in 24 bits over 256 columns.
    DenseColumns,
    /// A mean needs no correction up to 256 taps, and is computed up to 2^15.
    MeanTaps,
    /// A sum with its bias is below 2^29, and is shifted right by 1 to 22 bits.
    Requantize,
}

impl ScalarBound {
    /// All of them.
    pub const ALL: [Self; 5] =
        [Self::PackedSum, Self::Winograd, Self::DenseColumns, Self::MeanTaps, Self::Requantize];

    /// A model with an input, a layer and an output for each case. The `seed` sets the zero points.
    pub fn model(self, seed: u64) -> Graph {
        let mut net = Builder::new(seed);
        net.activation = if net.rng.bool() { Activation::Relu } else { Activation::None };
        let outputs: Vec<_> = match self {
            Self::PackedSum => {
                around(1 << 13).map(|sum| conv(&mut net, [1, 7, 72], 1, sum)).collect()
            }
            Self::Winograd => {
                around(1 << 14).map(|sum| conv(&mut net, [6, 8, 16], 3, sum)).collect()
            }
            Self::DenseColumns => {
                let cases = [256, 257, 263, 513].into_iter().flat_map(|n| [(n, -128), (n, 127)]);
                cases.map(|(columns, zero_point)| dense(&mut net, columns, zero_point)).collect()
            }
            Self::MeanTaps => {
                [[16, 16], [1, 257], [128, 256], [129, 255]].map(|taps| mean(&mut net, taps)).into()
            }
            Self::Requantize => {
                let shifts = [-1, 0, 1, 22, 23].map(|shift| (shift, 0));
                // With one weight of 127, a sum is less than 2^15 from its bias.
                let biases = [(1 << 29) - (1 << 15), 1 << 29].into_iter().flat_map(|b| [b, -b]);
                let cases = shifts.into_iter().chain(biases.map(|bias| (22, bias)));
                cases.map(|(shift, bias)| scaled(&mut net, shift, bias)).collect()
            }
        };
        net.finish(&outputs)
    }
}

fn around(bound: u32) -> impl Iterator<Item = u32> {
    bound - 1..=bound + 1
}

/// Four filters of alternate signs. The magnitudes of each one's weights add up to `magnitude`.
fn conv(
    net: &mut Builder,
    [rows, columns, channels]: [u32; 3],
    taps: u32,
    magnitude: u32,
) -> TensorId {
    let input = net.input(&[1, rows, columns, channels]);
    let output = net.conv(input, 4, Window::same(taps));
    let depth = taps * taps * channels;
    let weight = |sign: i8, at: u32| sign * ((magnitude + at) / depth) as i8;
    let weights = [1, -1, -1, 1].map(|sign| (0..depth).map(move |at| weight(sign, at)));
    let weights: Vec<_> = weights.into_iter().flatten().collect();
    set_constants(net, &weights, 0, 0.4 / f64::from(magnitude));
    output
}

/// Each word of four rows has the least and the greatest weights in another order.
fn dense(net: &mut Builder, columns: u32, zero_point: i64) -> TensorId {
    let input = net.input(&[1, columns]);
    net.graph[input].quantization.zero_points = vec![zero_point];
    net.activation = Activation::None;
    let output = net.dense(input, 12);
    show_both_signs(net, output);
    let rows = [127, 127, 127, 127, -128, 127, -128, 127, 127, -128, 127, -128];
    let weights: Vec<_> = rows.into_iter().flat_map(|w| vec![w; columns as usize]).collect();
    set_constants(net, &weights, 0, 0.003 / f64::from(columns));
    output
}

fn mean(net: &mut Builder, taps: [u32; 2]) -> TensorId {
    let input = net.input(&[1, taps[0], taps[1], 1]);
    let window = Window { taps, padding: Padding::Valid, ..Window::same(1) };
    net.pool(Opcode::AVERAGE_POOL_2D, input, window)
}

/// One weight for each filter, and a multiplier with this right shift.
fn scaled(net: &mut Builder, shift: i32, bias: i32) -> TensorId {
    let input = net.input(&[1, 1, 64, 1]);
    let output = net.conv(input, 4, Window::same(1));
    let multiplier = (0.55 + 0.4 * net.rng.noise.f64()) * 0.5f64.powi(shift);
    set_constants(net, &[127, -127, 1, -1], bias, multiplier);
    output
}

/// Keeps negative sums from saturating, which would hide their errors.
pub(crate) fn show_both_signs(net: &mut Builder, output: TensorId) {
    net.graph[output].quantization.zero_points = vec![0];
}

/// Replaces the constants of the last layer.
pub(crate) fn set_constants(net: &mut Builder, weights: &[i8], bias: i32, multiplier: f64) {
    let node = net.graph.nodes.last().expect("a layer was added").clone();
    let [input, old_weights, old_bias] = [0, 1, 2].map(|at| node.inputs[at].expect("it has three"));
    let [input_scale, output_scale] =
        [input, node.outputs[0]].map(|id| net.graph[id].quantization.scales[0]);
    let (scale, shape) = (multiplier as f32 * output_scale / input_scale, net.shape(old_weights));
    let channels = net.shape(old_bias);
    let biases = vec![bias; channels[0] as usize];
    net.graph[old_weights] = Tensor::constant(DType::I8, &shape, weights).quantized(scale, 0);
    net.graph[old_bias] =
        Tensor::constant(DType::I32, &channels, &biases).quantized(scale * input_scale, 0);
}
