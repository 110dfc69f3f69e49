//! Valid random models of one or two int8 layers, for testing generated kernels.

use goldcrest_compiler::graph::{Graph, Opcode, TensorId};
use goldcrest_plan::lower::{Activation, Padding};

use crate::builder::{Builder, Weights, Window};
use crate::{Choices, DspBound, ScalarBound, VectorBound};

/// No layer has many more multiplications than this, so that a run is quick on an emulated core.
const LARGEST_LAYER: u32 = 300_000;

/// A convolution, a depthwise or dense layer, a pool or an add. Half have the shapes that real
/// models have, and the rest odd ones. The same `seed` gives the same one.
pub fn layer(seed: u64) -> Graph {
    if seed % 8 == 5 && seed % 200 < 40 {
        return DspBound::ALL[(seed % 200 / 8) as usize].model(seed);
    }
    if seed % 8 == 3 && seed % 200 < 40 {
        return ScalarBound::ALL[(seed % 200 / 8) as usize].model(seed);
    }
    if seed % 8 == 7 && seed % 200 < 32 {
        return VectorBound::ALL[(seed % 200 / 8) as usize].model(seed);
    }
    if seed % 10 == 6 {
        return crate::lstm(seed);
    }
    feed_forward(seed.into())
}

/// As [`layer`], without the LSTMs and the large layers that lie at a kernel's bounds.
pub(crate) fn feed_forward(mut choices: Choices) -> Graph {
    let is_streaming = choices.turn(20) == 9;
    let mut net = Builder::new(choices);
    net.activation = Activation::ALL[net.rng.usize(..4)];
    net.zero_filters = if net.rng.u8(..6) == 0 { 0.3 } else { 0.0 };
    net.weights =
        [Weights::Noise, Weights::Noise, Weights::Small, Weights::Extreme][net.rng.usize(..4)];
    let is_usual = net.rng.bool();
    let batches = if !is_usual && net.rng.u8(..6) == 0 { net.rng.u32(2..4) } else { 1 };
    let shape = [batches, net.rng.size(1..14), net.rng.size(1..14), channels(&mut net, is_usual)];

    let output = match net.rng.u8(..16) {
        _ if is_streaming => streaming(&mut net, shape),
        0..=2 => {
            let longest = [40, 300, 1500][net.rng.usize(..3)];
            let depth =
                if is_usual { 4 * net.rng.size(1..longest / 4) } else { net.rng.size(1..longest) };
            let (rows, units) = ([1, 1, 1, 2, 7][net.rng.usize(..5)], channels(&mut net, is_usual));
            let input = net.input(&[rows, depth]);
            net.dense(input, units)
        }
        3 => {
            let [a, b] = [(); 2].map(|()| net.input(&shape));
            net.add(a, b)
        }
        4 | 5 => {
            let opcode = if net.rng.bool() { Opcode::MAX_POOL_2D } else { Opcode::AVERAGE_POOL_2D };
            let whole =
                Window { taps: [shape[1], shape[2]], padding: Padding::Valid, ..Window::same(1) };
            let window =
                if net.rng.u8(..3) == 0 { whole } else { window(&mut net, &shape, is_usual) };
            let input = net.input(&shape);
            net.pool(opcode, input, window)
        }
        6..=8 => {
            let input = net.input(&shape);
            depthwise(&mut net, input, is_usual)
        }
        // Between two others, a depthwise layer shares memory with both.
        9 | 10 => {
            let input = net.input(&shape);
            let before = conv(&mut net, input, is_usual);
            let filtered = depthwise(&mut net, before, is_usual);
            conv(&mut net, filtered, is_usual)
        }
        _ => {
            let input = net.input(&shape);
            conv(&mut net, input, is_usual)
        }
    };
    net.finish(&[output])
}

/// Two depthwise layers that keep their last rows in variables, and use no padding.
fn streaming(net: &mut Builder, [batches, rows, columns, channels]: [u32; 4]) -> TensorId {
    let mut image = net.input(&[batches, 1 + rows % 3, 1 + columns % 3, channels]);
    for _ in 0..2 {
        let (shape, taps) = (net.shape(image), net.rng.size(2..30));
        let window = Window { taps: [taps, 1], padding: Padding::Valid, ..Window::same(1) };
        let rows = net.stream(image, shape[1] + taps - 1);
        image = net.depthwise(rows, 1, window);
    }
    image
}

fn channels(net: &mut Builder, is_usual: bool) -> u32 {
    if is_usual {
        [1, 3, 8, 8, 16, 16, 32, 64, 128][net.rng.usize(..9)]
    } else {
        net.rng.size(1..40)
    }
}

fn window(net: &mut Builder, shape: &[u32], is_usual: bool) -> Window {
    if !is_usual {
        return net.random_window(shape);
    }
    let taps = [[1, 1], [1, 1], [3, 3], [3, 3], [3, 3], [5, 1], [10, 4]][net.rng.usize(..7)];
    let window =
        Window { taps, strides: [1 + u32::from(net.rng.u8(..3) == 0); 2], ..Window::same(1) };
    let valid = Window { padding: Padding::Valid, ..window };
    if net.rng.u8(..4) == 0 && valid.output_shape(shape, 1).is_some() { valid } else { window }
}

fn conv(net: &mut Builder, input: TensorId, is_usual: bool) -> TensorId {
    let shape = net.shape(input);
    let window = window(net, &shape, is_usual);
    let per_filter = shape.iter().chain(&window.taps).product::<u32>();
    let filters =
        channels(net, is_usual).min((LARGEST_LAYER / per_filter).max(1).next_power_of_two());
    net.conv(input, filters, window)
}

fn depthwise(net: &mut Builder, input: TensorId, is_usual: bool) -> TensorId {
    let shape = net.shape(input);
    let window = window(net, &shape, is_usual);
    let multiplier = if shape[3] < 4 { net.rng.u32(1..9) } else { 1 };
    net.depthwise(input, multiplier, window)
}
