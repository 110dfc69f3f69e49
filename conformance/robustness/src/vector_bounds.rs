//! Layers on both sides of each bound that the Helium and RISC-V vector kernels rely on.

use goldcrest_compiler::graph::{Graph, TensorId};
use goldcrest_plan::lower::Padding;

use crate::builder::{Builder, Window};
use crate::scalar_bounds::{set_constants, show_both_signs};

/// A kind of bound.
#[derive(Clone, Copy, Debug)]
pub enum VectorBound {
    /// RISC-V's GEMM needs each sum, with its bias, to be nearer to zero than 2^23.
    PackedSum,
    /// Helium rounds negative halves with no extra instruction up to a shift of 11. Neither core
    /// takes a multiplier of one or more, and RISC-V needs a shift unless a ReLU follows.
    Halves,
    /// Two products fit in 16 bits unless a weight is -128, and Helium's coarse sums must not
    /// overflow for any number of taps up to 27. RISC-V takes 49.
    DepthwiseSums,
    /// RISC-V's dense layers add products in 16 bits for as long as they fit.
    DenseSums,
}

impl VectorBound {
    /// All of them.
    pub const ALL: [Self; 4] =
        [Self::PackedSum, Self::Halves, Self::DepthwiseSums, Self::DenseSums];

    /// A model with an input, a layer and an output for each case. The `seed` sets the scales.
    pub fn model(self, seed: u64) -> Graph {
        let mut builder = Builder::new(seed);
        let net = &mut builder;
        let outputs: Vec<_> = match self {
            Self::PackedSum => [127, -127, 128, -128].map(|bias| large_sums(net, bias)).into(),
            Self::Halves => {
                let cases = [-1, 0, 1, 11, 12, 13].into_iter().flat_map(|s| [(s, 1), (s, 16)]);
                cases.map(|(shift, channels)| near_a_half(net, shift, channels)).collect()
            }
            Self::DepthwiseSums => {
                let windows =
                    [[1, 2], [1, 3], [3, 3], [2, 5], [1, 17], [3, 9], [4, 7], [7, 7], [5, 10]];
                let cases = windows.into_iter().flat_map(|taps| [(taps, -127), (taps, -128)]);
                cases.map(|(taps, least)| depthwise(net, taps, least)).collect()
            }
            Self::DenseSums => {
                let rows = [[127, 127, 2], [127, 127, 3], [-127, -127, -1], [-127, -127, -2]];
                let long = [[-127; 3], [-128; 3]].map(|row| (row, 2));
                let cases = rows.map(|row| (row, 64)).into_iter().chain(long);
                cases.map(|(row, units)| dense(net, row, units)).collect()
            }
        };
        builder.finish(&outputs)
    }
}

/// Without its bias, each filter's sum can be 2^23 - 128 from zero.
fn large_sums(net: &mut Builder, bias: i32) -> TensorId {
    let (depth, magnitude) = (264, ((1 << 23) - 128) / 255);
    let input = net.input(&[1, 1, 8, depth]);
    net.graph[input].quantization.zero_points = vec![-128];
    let output = net.conv(input, 8, Window::same(1));
    show_both_signs(net, output);
    let filter = |sign: i8| (0..depth).map(move |at| sign * ((magnitude + at) / depth) as i8);
    let weights: Vec<_> = [1, -1].repeat(4).into_iter().flat_map(filter).collect();
    set_constants(net, &weights, bias, 100.0 / f64::from(1 << 23));
    output
}

/// Sums that scale to about -250.5, where the rounding of a half has the least room. One input
/// channel makes a convolution, and more make a depthwise layer.
fn near_a_half(net: &mut Builder, shift: i32, channels: u32) -> TensorId {
    let input = net.input(&[1, 1, 1024 / channels, channels]);
    let output = match channels {
        1 => net.conv(input, 16, Window::same(1)),
        _ => net.depthwise(input, 1, Window::same(1)),
    };
    net.graph[input].quantization.zero_points = vec![0];
    net.graph[output].quantization.zero_points = vec![127];
    let multiplier = (0.55 + 0.4 * net.rng.noise.f64()) * 0.5f64.powi(shift);
    set_constants(net, &[1, -1].repeat(8), (-250.5 / multiplier) as i32, multiplier);
    output
}

/// Each channel has only the least weight or only the greatest.
fn depthwise(net: &mut Builder, taps: [u32; 2], least: i8) -> TensorId {
    let (input, count) = (net.input(&[1, taps[0], taps[1] + 1, 16]), taps[0] * taps[1]);
    let output =
        net.depthwise(input, 1, Window { taps, padding: Padding::Valid, ..Window::same(1) });
    show_both_signs(net, output);
    let weights = [least, 127, 127, least].repeat(4 * count as usize);
    set_constants(net, &weights, 0, 0.002 / f64::from(count));
    output
}

/// Every filter repeats `pattern`.
fn dense(net: &mut Builder, pattern: [i8; 3], units: u32) -> TensorId {
    let depth = if units > 2 { 24 } else { 300 };
    let input = net.input(&[1, depth]);
    let output = net.dense(input, units);
    show_both_signs(net, output);
    set_constants(net, &pattern.repeat((units * depth / 3) as usize), 0, 0.002 / f64::from(depth));
    output
}
