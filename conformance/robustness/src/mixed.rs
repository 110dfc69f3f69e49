//! Valid random networks that mix the int8 layers with the operators that move data or map it.
//! Those are what the loader fuses and aliases, and what the compiler's passes must work around.

use goldcrest_compiler::graph::fields::{concatenation_options, reducer_options, softmax_options};
use goldcrest_compiler::graph::{DType, Graph, Opcode, Options, OptionsKind, Tensor, TensorId};
use goldcrest_plan::lower::Activation;

use crate::Choices;
use crate::builder::{Builder, Weights};

/// An image with more elements than this is sliced before it is used.
const LARGEST_IMAGE: u32 = 4000;

/// A network in which every activation is an image. Any of them may be an output.
pub fn mixed(choices: Choices) -> Graph {
    let mut net = Builder::new(choices);
    let rng = &mut net.rng;
    let shape = [1 + u32::from(rng.one_in(12)), rng.size(1..20), rng.size(1..20), rng.size(1..40)];
    let mut images = vec![net.input(&shape)];
    let mut outputs = Vec::new();
    for _ in 0..net.rng.size(1..12) {
        net.activation = Activation::ALL[net.rng.usize(..4)];
        net.weights = net.rng.one_of(&[Weights::Noise, Weights::Small, Weights::Extreme]);
        net.zero_filters = net.rng.one_of(&[0.0, 0.0, 0.0, 0.5, 1.0]);
        let input = recent(&mut net, &images);
        let image = match net.rng.u8(..3) {
            _ if net.graph[input].count() > LARGEST_IMAGE => slice(&mut net, input),
            0 => layer(&mut net, input),
            1 => arithmetic(&mut net, input, &images),
            _ => movement(&mut net, input, &images),
        };
        images.push(image);
        if net.rng.one_in(8) {
            outputs.push(input);
        }
    }
    outputs.extend(images.last());
    net.finish(&outputs)
}

/// Mostly the last of `images`.
fn recent(net: &mut Builder, images: &[TensorId]) -> TensorId {
    images[images.len() - 1 - net.rng.size(..images.len() as u32) as usize]
}

fn layer(net: &mut Builder, input: TensorId) -> TensorId {
    let shape = net.shape(input);
    let (window, channels, filters) = (net.random_window(&shape), shape[3], net.rng.size(1..40));
    match net.rng.u8(..8) {
        0 | 1 => net.conv(input, filters, window),
        2 => net.conv(input, channels, window),
        3 => {
            let groups = (2..=channels).find(|&n| channels.is_multiple_of(n)).unwrap_or(1);
            net.grouped_conv(input, filters.next_multiple_of(groups), groups, window)
        }
        4 | 5 => {
            let multiplier = net.rng.size(1..4);
            net.depthwise(input, multiplier, window)
        }
        6 => {
            let opcode = net.rng.one_of(&[Opcode::MAX_POOL_2D, Opcode::AVERAGE_POOL_2D]);
            net.pool(opcode, input, window)
        }
        _ => {
            let pixels = net.graph[input].count() / channels;
            let rows = net.graph.reshaped(input, &[pixels, channels], None);
            let dense = net.dense(rows, filters);
            net.graph.reshaped(dense, &[&shape[..3], &[filters]].concat(), None)
        }
    }
}

fn arithmetic(net: &mut Builder, input: TensorId, images: &[TensorId]) -> TensorId {
    use Opcode::*;
    let (shape, none) = (net.shape(input), Options::default());
    let alike: Vec<_> = images.iter().copied().filter(|&id| net.shape(id) == shape).collect();
    let fixed = |steps: f32, zero| Tensor::new(DType::I8, &shape).quantized(1.0 / steps, zero);
    let any_scale = net.image(&shape);
    match net.rng.u8(..12) {
        0..=2 => {
            let other = recent(net, &alike);
            net.add(input, other)
        }
        3 | 4 => {
            let other = match net.rng.u8(..3) {
                0 => recent(net, &alike),
                1 => net.constant(&shape[3..]),
                _ => net.constant(&[1]),
            };
            let opcode = net.rng.one_of(&[ADD, SUB, MUL]);
            net.graph.add_node(opcode, &[input, other], none, any_scale)
        }
        5 => {
            let opcode = net.rng.one_of(&[QUANTIZE, RELU, RELU6, HARD_SWISH, ABS]);
            net.graph.add_node(opcode, &[input], none, any_scale)
        }
        6 => net.graph.add_node(LOGISTIC, &[input], none, fixed(256.0, -128)),
        7 => net.graph.add_node(TANH, &[input], none, fixed(128.0, 0)),
        8 => {
            let options = Options::new(OptionsKind::Softmax).with(softmax_options::BETA, 1.0);
            net.graph.add_node(SOFTMAX, &[input], options, fixed(256.0, -128))
        }
        9 => {
            let options = Options::new(OptionsKind::Reducer).with(reducer_options::KEEP_DIMS, true);
            let (axes, mean) =
                (net.graph.add_ints(&[1, 2]), net.image(&[shape[0], 1, 1, shape[3]]));
            net.graph.add_node(MEAN, &[input, axes], options, mean)
        }
        10 => net.accumulate(input),
        _ => net.add_computed_constant(input),
    }
}

fn movement(net: &mut Builder, input: TensorId, images: &[TensorId]) -> TensorId {
    let mut shape = net.shape(input);
    match net.rng.u8(..8) {
        0 | 1 => slice(net, input),
        2 | 3 => concatenation(net, input, images),
        4 => {
            let amounts = [0, 4, 4, 2].map(|most| [(); 2].map(|()| net.rng.size(..=most)));
            shape.iter_mut().zip(amounts).for_each(|(len, [before, after])| *len += before + after);
            let amounts = net.graph.add_tensor(Tensor::constant(DType::I32, &[4, 2], &amounts));
            moved(net, Opcode::PAD, &[input, amounts], &shape)
        }
        5 => {
            let order = net.rng.one_of(&[[0, 2, 1, 3], [0, 1, 3, 2], [0, 3, 1, 2]]);
            let shape = order.map(|axis| shape[axis as usize]);
            let order = net.graph.add_ints(&order);
            moved(net, Opcode::TRANSPOSE, &[input, order], &shape)
        }
        6 => net.graph.reshaped(input, &[shape[0], shape[1] * shape[2], 1, shape[3]], None),
        _ => {
            // The builder names a stream's variable after its input, so each gets its own.
            let own = moved(net, Opcode::QUANTIZE, &[input], &shape);
            let rows = shape[1] + net.rng.size(1..8);
            net.stream(own, rows)
        }
    }
}

/// Adds an operator whose output has the quantisation of its first input.
fn moved(net: &mut Builder, opcode: Opcode, inputs: &[TensorId], shape: &[u32]) -> TensorId {
    let output = net.like(inputs[0], shape);
    net.graph.add_node(opcode, inputs, Options::default(), output)
}

fn slice(net: &mut Builder, input: TensorId) -> TensorId {
    let (mut shape, mut start, axis) = (net.shape(input), [0; 4], net.rng.usize(1..4));
    start[axis] = net.rng.u32(..shape[axis]);
    shape[axis] = net.rng.u32(1..=shape[axis] - start[axis]);
    let [start, size] = [&start[..], &shape]
        .map(|ints| net.graph.add_tensor(Tensor::constant(DType::I32, &[4], ints)));
    moved(net, Opcode::SLICE, &[input, start, size], &shape)
}

/// Joins `input` and one or two images that fit beside it. It fits beside itself.
fn concatenation(net: &mut Builder, input: TensorId, images: &[TensorId]) -> TensorId {
    let (mut shape, axis) = (net.shape(input), net.rng.usize(1..4));
    let fits = |&id: &TensorId| {
        let other = &net.graph[id];
        other.quantization == net.graph[input].quantization
            && (0..4).all(|i| i == axis || other.shape[i] == shape[i])
    };
    let fitting: Vec<_> = images.iter().copied().filter(fits).collect();
    let mut parts = vec![input];
    for _ in 0..net.rng.u8(1..3) {
        let part = net.rng.one_of(&fitting);
        parts.insert(net.rng.usize(..=parts.len()), part);
        shape[axis] += net.graph[part].shape[axis];
    }
    let options =
        Options::new(OptionsKind::Concatenation).with(concatenation_options::AXIS, axis as i32);
    let output = net.like(input, &shape);
    net.graph.add_node(Opcode::CONCATENATION, &parts, options, output)
}
