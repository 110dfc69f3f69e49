//! Layers on both sides of each bound that the kernels for the Cortex-M4's DSP extension rely on.
//!
//! All the weights of a filter have one sign, so an input of all -128 or all 127 gives the greatest
//! sum that it can have.

use goldcrest_compiler::graph::{Graph, Opcode, TensorId};
use goldcrest_plan::lower::{Activation, Padding};

use crate::builder::{Builder, Window};
use crate::scalar_bounds::{set_constants, show_both_signs};

/// A kind of bound.
#[derive(Clone, Copy, Debug)]
pub enum DspBound {
    /// The sums of a GEMM, a packed dense layer or a depthwise layer must fit in 24 bits.
    PackedSum,
    /// Winograd's sums must fit in 26 bits.
    Winograd,
    /// A packed dense layer has no weight of -128. The other kernels take it.
    LeastWeight,
    /// The reference's own arithmetic takes a right shift of -6 to 15 bits.
    Shift,
    /// Four means at once need sums that fit in 16 bits, and eight adds need factors below 2^23.
    Lanes,
}

impl DspBound {
    /// All of them.
    pub const ALL: [Self; 5] =
        [Self::PackedSum, Self::Winograd, Self::LeastWeight, Self::Shift, Self::Lanes];

    /// A model with an input, a layer and an output for each case. The `seed` sets the scales.
    pub fn model(self, seed: u64) -> Graph {
        let mut builder = Builder::new(seed);
        let net = &mut builder;
        net.activation = Activation::Relu;
        let outputs: Vec<_> = match self {
            Self::PackedSum => {
                let products = [20, 1].map(|pixels| large_sums(net, [1, pixels, 520], 1, 24));
                let depthwise = [Padding::Same, Padding::Valid].map(|p| large_biases(net, p));
                [products.concat(), depthwise.concat()].concat()
            }
            Self::Winograd => large_sums(net, [4, 4, 232], 3, 26).into(),
            Self::LeastWeight => {
                let cases = [-127, -128].into_iter().flat_map(|w| (0..4).map(move |at| (w, at)));
                cases.map(|(least, kind)| extreme_weights(net, least, kind)).collect()
            }
            Self::Shift => [-7, -6, -5, 0, 1, 14, 15, 16].map(|shift| scaled(net, shift)).into(),
            Self::Lanes => {
                let means = [[16, 16], [1, 257]].map(|taps| mean(net, taps));
                means.into_iter().chain([3.99, 4.01].map(|slope| add(net, slope))).collect()
            }
        };
        builder.finish(&outputs)
    }
}

/// Four layers. In the first, the greatest sum with its bias just fits in `bits` bits, and in the
/// second it does not. In the third, the span of the sums just fits, so that another bias can centre
/// them. In the last, no bias can.
fn large_sums(
    net: &mut Builder,
    [rows, columns, channels]: [u32; 3],
    taps: u32,
    bits: i32,
) -> [TensorId; 4] {
    let (greatest, span) = ((1u32 << (bits - 1)) - 1, (1 << bits) - 1);
    let (fitting, bias) = (greatest / 255, (greatest % 255) as i32);
    let cases = [(fitting, bias), (fitting, bias + 1), (span / 255, 0), (span / 255 + 1, 0)];
    cases.map(|(magnitude, bias)| {
        let input = net.input(&[1, rows, columns, channels]);
        let (output, depth) = (net.conv(input, 8, Window::same(taps)), taps * taps * channels);
        for id in [input, output] {
            net.graph[id].quantization.scales = vec![1.0];
            net.graph[id].quantization.zero_points = vec![-128];
        }
        let filter = |sign: i8| (0..depth).map(move |at| sign * ((magnitude + at) / depth) as i8);
        let weights: Vec<_> = [1, 1, -1, 1, -1, -1, 1, -1].into_iter().flat_map(filter).collect();
        set_constants(net, &weights, bias, 0.5f64.powi(bits - 8));
        output
    })
}

/// Two depthwise layers. The greatest sum with its bias just fits in 24 bits in the first, and does
/// not in the second.
fn large_biases(net: &mut Builder, padding: Padding) -> [TensorId; 2] {
    [0, 1].map(|excess| {
        let input = net.input(&[1, 3, 3, 64]);
        let output = net.depthwise(input, 1, Window { padding, ..Window::same(3) });
        for id in [input, output] {
            net.graph[id].quantization.scales = vec![1.0];
            net.graph[id].quantization.zero_points = vec![-128];
        }
        let bias = (1 << 23) - 1 - 9 * 127 * 255 + excess;
        set_constants(net, &[127; 9 * 64], bias, 0.5f64.powi(16));
        output
    })
}

/// A dense layer, a GEMM, Winograd or a depthwise layer. Neighbouring filters have the least and
/// the greatest weight in each order.
fn extreme_weights(net: &mut Builder, least: i8, kind: usize) -> TensorId {
    let (side, channels, taps) = [(1, 200, 1), (5, 40, 1), (8, 16, 3), (6, 8, 3)][kind];
    let (input, window) = (net.input(&[1, side, side, channels]), Window::same(taps));
    let filters = [least, least, least, least, 127, least, 127, 127];
    net.activation = Activation::None;
    let (output, weights) = if kind == 3 {
        (net.depthwise(input, 1, window), filters.repeat(9))
    } else {
        let depth = (taps * taps * channels) as usize;
        (net.conv(input, 16, window), filters.map(|weight| vec![weight; depth]).concat().repeat(2))
    };
    show_both_signs(net, output);
    set_constants(net, &weights, 0, 0.03 / weights.len() as f64);
    output
}

/// No ReLU, and a multiplier with this right shift. A large shift gets large sums.
fn scaled(net: &mut Builder, shift: i32) -> TensorId {
    let (depth, weight) = if shift > 1 { (64, 127) } else { (1, 1) };
    net.activation = Activation::None;
    let input = net.input(&[1, 1, 256, depth]);
    let output = net.conv(input, 2, Window::same(1));
    show_both_signs(net, output);
    let multiplier = (0.55 + 0.4 * net.rng.noise.f64()) * 0.5f64.powi(shift);
    set_constants(net, &[weight, -weight].map(|w| vec![w; depth as usize]).concat(), 0, multiplier);
    output
}

fn mean(net: &mut Builder, taps: [u32; 2]) -> TensorId {
    let input = net.input(&[1, taps[0], taps[1], 6]);
    let window = Window { taps, padding: Padding::Valid, ..Window::same(1) };
    net.pool(Opcode::AVERAGE_POOL_2D, input, window)
}

/// The output rises by `slope` with the first input. The formula's factor is that times 2^21.
fn add(net: &mut Builder, slope: f32) -> TensorId {
    let inputs = [(); 2].map(|()| net.input(&[1, 1, 1, 1003]));
    let output = net.add(inputs[0], inputs[1]);
    for (id, scale) in [(inputs[0], slope), (inputs[1], 1.0), (output, 1.0)] {
        net.graph[id].quantization.scales = vec![scale];
        net.graph[id].quantization.zero_points = vec![0];
    }
    output
}
