//! Valid random int8 networks, with branches, all-zero filters, state and odd shapes.

use goldcrest_compiler::graph::{Graph, Opcode, TensorId};
use goldcrest_plan::lower::{Activation, Padding};

use crate::Choices;
use crate::builder::{Builder, Window};

/// No image grows past this many bytes, so that a run is quick on an emulated core.
const LARGEST_IMAGE: u32 = 12_000;

/// A network with one input. The same seed gives the same one.
pub fn network(choices: impl Into<Choices>) -> Graph {
    let mut net = Builder::new(choices);
    let batches = if net.rng.u8(..12) == 0 { 2 } else { 1 };
    let shape = [batches, net.rng.size(1..64), net.rng.size(1..20), net.rng.size(1..6)];
    let mut images = vec![net.input(&shape)];
    let zero_filters = [0.0, 0.0, 0.5, 0.9][net.rng.usize(..4)];
    for _ in 0..net.rng.u8(2..10) {
        net.zero_filters = zero_filters;
        net.activation = Activation::ALL[net.rng.usize(..4)];
        let image = layer(&mut net, &images);
        images.push(image);
    }

    let mut last = images[images.len() - 1];
    // With a small output, the layers in the middle set the peak of RAM, as in real models.
    if net.rng.u8(..4) > 0 {
        let shape = net.shape(last);
        let (window, filters) = (net.random_window(&shape), net.rng.u32(1..4));
        last = net.conv(last, filters, window);
    }
    let mut outputs = vec![last];
    if net.rng.u8(..8) == 0 {
        outputs.push(images[net.rng.usize(..images.len() - 1)]);
    }
    let shape = net.shape(last);
    match net.rng.u8(..6) {
        0 => {
            let units = net.rng.u32(1..20);
            outputs.push(net.dense(last, units));
        }
        1 if batches == 1 => {
            let whole =
                Window { taps: [shape[1], shape[2]], padding: Padding::Valid, ..Window::same(1) };
            let mean = net.pool(Opcode::AVERAGE_POOL_2D, last, whole);
            outputs.push(net.remember(mean, 5));
        }
        _ => {}
    }
    net.finish(&outputs)
}

/// Adds a layer after the last of `images`, or now and then after an earlier one.
fn layer(net: &mut Builder, images: &[TensorId]) -> TensorId {
    let back = if net.rng.u8(..10) == 0 { net.rng.usize(..images.len()) } else { 0 };
    let input = images[images.len() - 1 - back];
    let shape = net.shape(input);
    let window = net.random_window(&shape);
    let [batches, rows, columns, _] = window.output_shape(&shape, 1).expect("the window fits");
    let most_channels = (LARGEST_IMAGE / (batches * rows * columns)).clamp(1, 34);
    let alike = images.iter().rev().find(|&&other| other != input && net.shape(other) == shape);
    match (net.rng.u8(..20), alike) {
        (0..=5, Some(&other)) if net.rng.bool() => net.add(input, other),
        (0..=5, Some(&other)) => net.add(other, input),
        (0..=2, None) => net.conv(input, shape[3], Window::same(3)),
        (6..=9, _) => {
            let multiplier =
                if net.rng.u8(..5) == 0 && 2 * shape[3] <= most_channels { 2 } else { 1 };
            net.depthwise(input, multiplier, window)
        }
        (10, _) => net.pool(Opcode::MAX_POOL_2D, input, window),
        (11, _) => net.pool(Opcode::AVERAGE_POOL_2D, input, window),
        (12, _) => net.accumulate(input),
        (13, _) => net.add_computed_constant(input),
        _ => {
            let filters = net.rng.size(1..=most_channels);
            net.conv(input, filters, window)
        }
    }
}
