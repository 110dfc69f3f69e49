//! Valid random models of one or two integer LSTMs, for testing generated kernels.

use goldcrest_compiler::graph::fields::strided_slice_options::{
    BEGIN_MASK, END_MASK, SHRINK_AXIS_MASK,
};
use goldcrest_compiler::graph::fields::unidirectional_sequence_lstm_options::*;
use goldcrest_compiler::graph::{
    DType, Graph, Node, Opcode, Options, OptionsKind, Tensor, TensorId,
};
use goldcrest_plan::lower::Activation;

use crate::Choices;
use crate::builder::Builder;

/// What the weights and the biases of a layer are like.
#[derive(Clone, Copy, PartialEq)]
enum Constants {
    /// Any value that the converter writes.
    Noise,
    /// Near zero.
    Small,
    /// Rows of 127 or -127, with biases that open the gates, so that the cell state saturates.
    Saturating,
    /// Rows of 127 or -128.
    Least,
    /// As `Saturating`, with biases that put each row's greatest or least sum this far from zero.
    Reaching(i64),
}

/// An int8 or 16x8 LSTM, or two in a row. The same seed gives the same one.
pub fn lstm(choices: impl Into<Choices>) -> Graph {
    let mut net = Builder::new(choices);
    let rng = &mut net.rng;
    let dtype = if rng.u8(..3) == 0 { DType::I16 } else { DType::I8 };
    let time_axis = usize::from(rng.u8(..3) > 0);
    let longest = [4, 40, 40, 300][rng.usize(..4)];
    let mut shape = [[1, 1, 1, 2, 3][rng.usize(..5)]; 3];
    shape[time_axis] = if rng.u8(..5) == 0 { 1 } else { rng.size(2..14) };
    shape[2] = rng.size(1..=longest);
    let input = activations(&mut net, dtype, &shape, 8.0);

    let mut output = net.graph.add_input(input);
    for _ in 0..1 + u8::from(net.rng.u8(..5) == 0) {
        output = add_lstm(&mut net, output, time_axis);
    }
    if net.rng.u8(..4) == 0 {
        output = last_step(&mut net, output, time_axis);
    }
    net.finish(&[output])
}

/// A tensor whose values span about `-range..range`.
fn activations(net: &mut Builder, dtype: DType, shape: &[u32], range: f32) -> Tensor {
    let zero_point = [0, -128, 127, net.rng.i64(-128..128), net.rng.i64(-9..9)][net.rng.usize(..5)];
    let (steps, zero_point) = if dtype == DType::I8 { (128.0, zero_point) } else { (32768.0, 0) };
    Tensor::new(dtype, shape).quantized(range * (0.4 + net.rng.f32()) / steps, zero_point)
}

fn add_lstm(net: &mut Builder, input: TensorId, time_axis: usize) -> TensorId {
    let (dtype, mut shape) = (net.graph[input].dtype, net.shape(input));
    let rng = &mut net.rng;
    let cells = if rng.bool() { rng.size(1..72) } else { [4, 8, 16, 20, 32][rng.usize(..5)] };
    // Sums share accumulators up to a little below 2^23, and must always fit in a word.
    let limit = if dtype == DType::I8 { (1 << 23) - 512 } else { (1 << 31) - (1 << 17) };
    let constants = match rng.u8(..12) {
        0 | 1 => Constants::Reaching(limit),
        2 => Constants::Reaching(limit + [1, 513, 1 << 17][rng.usize(..3)]),
        3 | 4 => Constants::Saturating,
        5 => Constants::Least,
        6..=8 => Constants::Small,
        _ => Constants::Noise,
    };
    // Some tools round the cell state's scale, so that it is not quite a power of two.
    let power = if rng.u8(..4) == 0 { rng.i32(-18..=-5) } else { rng.i32(-15..=-10) };
    let cell_scale = 2f32.powi(power) * [1.0, 1.0, 0.9994, 1.003][rng.usize(..4)];
    let clip = [0.0, 10.0, 10.0, 3.0 * rng.f32()][rng.usize(..4)];

    let state_shape = [shape[1 - time_axis], cells];
    let range = if rng.u8(..6) == 0 { 2f32.powi(rng.i32(-7..5)) } else { 1.0 };
    let hidden = Tensor { is_variable: true, ..activations(net, dtype, &state_shape, range) };
    let cell = Tensor {
        is_variable: true,
        ..Tensor::new(DType::I16, &state_shape).quantized(cell_scale, 0)
    };
    shape[2] = cells;
    let output = Tensor { quantization: hidden.quantization.clone(), ..Tensor::new(dtype, &shape) };
    let [hidden, cell, output] = [hidden, cell, output].map(|tensor| net.graph.add_tensor(tensor));

    let mut inputs = vec![None; 24];
    (inputs[0], inputs[18], inputs[19]) = (Some(input), Some(hidden), Some(cell));
    for gate in 0..4 {
        let [from_input, from_hidden] =
            [input, hidden].map(|vector| matrix(net, vector, cells, constants));
        let bias = bias(net, input, &from_input, constants);
        for (first, tensor) in [(1, from_input), (5, from_hidden), (12, bias)] {
            inputs[first + gate] = Some(net.graph.add_tensor(tensor));
        }
    }
    let options = Options::new(OptionsKind::UnidirectionalSequenceLstm)
        .with(FUSED_ACTIVATION_FUNCTION, Activation::Tanh as i8)
        .with(CELL_CLIP, clip)
        .with(TIME_MAJOR, time_axis == 0);
    let node = Node::new(Opcode::UNIDIRECTIONAL_SEQUENCE_LSTM, &[], &[output]);
    net.graph.nodes.push(Node { inputs, options, origin: net.graph.nodes.len(), ..node });
    output
}

/// The greatest magnitude of an element.
fn half_range(tensor: &Tensor) -> i64 {
    1 << (8 * tensor.dtype.size() - 1)
}

fn matrix(net: &mut Builder, vector: TensorId, cells: u32, constants: Constants) -> Tensor {
    let (vector, rng) = (&net.graph[vector], &mut net.rng.noise);
    let depth = *vector.shape.last().expect("a vector has an axis");
    let mut values = Vec::new();
    for _ in 0..cells {
        let share_of_positive = [0.0, 0.5, 1.0][rng.usize(..3)];
        values.extend((0..depth).map(|_| match constants {
            Constants::Noise => rng.i8(-127..),
            Constants::Small => rng.i8(-15..=15),
            _ if rng.f32() < share_of_positive => 127,
            Constants::Least => -128,
            _ => -127,
        }));
    }
    // A usual sum becomes about 2 in Q3.12, so that few gates saturate. Some get any other scale.
    let usual_sum = match constants {
        Constants::Reaching(reach) => reach as f32 / 2.0,
        Constants::Small => 5.0 * half_range(vector) as f32 * (depth as f32).sqrt(),
        _ => 50.0 * half_range(vector) as f32 * (depth as f32).sqrt(),
    };
    let spread = if rng.u8(..8) == 0 { 2f32.powi(rng.i32(-20..7)) } else { 0.5 + rng.f32() };
    let scale = 2.0 * spread / usual_sum / vector.quantization.scales[0];
    Tensor::constant(DType::I8, &[cells, depth], &values).quantized(scale, 0)
}

fn bias(net: &mut Builder, input: TensorId, weights: &Tensor, constants: Constants) -> Tensor {
    let (input, rng) = (&net.graph[input], &mut net.rng.noise);
    let (half, zero_point) = (half_range(input), input.quantization.zero_points[0]);
    let scale = input.quantization.scales[0] * weights.quantization.scales[0];
    let one = ((1.0 / scale) as i64).min(half << 12);
    let rows = weights.data.chunks(weights.shape[1] as usize).map(|row| {
        let products =
            |&weight: &u8| [-half, half - 1].map(|x| i64::from(weight as i8) * (x - zero_point));
        let least: i64 = row.iter().map(products).map(|[a, b]| a.min(b)).sum();
        let greatest: i64 = row.iter().map(products).map(|[a, b]| a.max(b)).sum();
        match constants {
            Constants::Reaching(reach) if rng.bool() => reach - greatest,
            Constants::Reaching(reach) => -reach - least,
            Constants::Saturating => rng.i64(-3 * one..=12 * one),
            _ => rng.i64(-one..=2 * one),
        }
    });
    let (values, shape): (Vec<_>, _) = (rows.collect(), &weights.shape[..1]);
    let words: Vec<_> = values.iter().map(|&value| value as i32).collect();
    match input.dtype {
        DType::I8 => Tensor::constant(DType::I32, shape, &words).quantized(scale, 0),
        _ => Tensor::constant(DType::I64, shape, &values).quantized(scale, 0),
    }
}

/// The slice that Keras puts after a layer without `return_sequences`.
fn last_step(net: &mut Builder, sequence: TensorId, time_axis: usize) -> TensorId {
    let (mut begin, mut shape) = ([0; 3], net.shape(sequence));
    begin[time_axis] = -1;
    shape.remove(time_axis);
    let [begin, end, strides] = [begin, [0; 3], [1; 3]]
        .map(|values| net.graph.add_tensor(Tensor::constant(DType::I32, &[3], &values)));
    let options = Options::new(OptionsKind::StridedSlice)
        .with(BEGIN_MASK, 7 ^ 1 << time_axis)
        .with(END_MASK, 7 ^ 1 << time_axis)
        .with(SHRINK_AXIS_MASK, 1 << time_axis);
    let output = Tensor { shape, ..net.graph[sequence].clone() };
    net.graph.add_node(Opcode::STRIDED_SLICE, &[sequence, begin, end, strides], options, output)
}
