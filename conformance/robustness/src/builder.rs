//! Builds int8 networks layer by layer, with seeded random weights.

use goldcrest_compiler::graph::fields::*;
use goldcrest_compiler::graph::{
    DType, Graph, Node, Opcode, Options, OptionsKind, Subgraph, Tensor, TensorId,
};
use goldcrest_plan::lower::{Activation, Padding};

use crate::Choices;

/// How a window moves. Pairs are rows, then columns.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Window {
    pub taps: [u32; 2],
    pub strides: [u32; 2],
    pub dilations: [u32; 2],
    pub padding: Padding,
}

impl Window {
    /// A square window that keeps the size of the image.
    pub fn same(taps: u32) -> Self {
        Self { taps: [taps; 2], strides: [1; 2], dilations: [1; 2], padding: Padding::Same }
    }

    /// The shape of the output; `None` if it would be empty.
    pub fn output_shape(&self, input: &[u32], channels: u32) -> Option<[u32; 4]> {
        let len = |i: usize| {
            let (stride, dilation) = (self.strides[i] as i32, self.dilations[i] as i32);
            let axis = self.padding.axis(input[1 + i], self.taps[i], stride, dilation).ok()?;
            (axis.output > 0).then_some(axis.output)
        };
        Some([input[0], len(0)?, len(1)?, channels])
    }
}

/// What the weights of a filter are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// Any value.
    Noise,
    /// Near zero, as most trained weights are.
    Small,
    /// The least or the greatest value, often all of one sign, so that sums reach their bounds.
    Extreme,
}

/// A subgraph in the making.
pub struct Builder {
    /// What has been built so far.
    pub graph: Subgraph,
    /// Where the shapes, the weights and the quantisation come from.
    pub rng: Choices,
    /// The share of a convolution's filters that are all zero, from now on.
    pub zero_filters: f32,
    /// What the other filters are like, from now on.
    pub weights: Weights,
    /// The activation of each layer that has one, from now on.
    pub activation: Activation,
}

impl Builder {
    /// An empty subgraph.
    pub fn new(choices: impl Into<Choices>) -> Self {
        let (graph, rng) = (Subgraph::default(), choices.into());
        Self {
            graph,
            rng,
            zero_filters: 0.0,
            weights: Weights::Noise,
            activation: Activation::None,
        }
    }

    /// The model that returns `outputs`.
    pub fn finish(mut self, outputs: &[TensorId]) -> Graph {
        self.graph.outputs = outputs.into();
        self.graph.into()
    }

    /// The shape of a tensor.
    pub fn shape(&self, id: TensorId) -> Vec<u32> {
        self.graph[id].shape.clone()
    }

    /// A window that leaves some of an image of this shape.
    pub fn random_window(&mut self, shape: &[u32]) -> Window {
        let rng = &mut self.rng;
        let mut pair = |choices: &[u32]| [(); 2].map(|()| choices[rng.usize(..choices.len())]);
        let window = Window {
            taps: pair(&[1, 2, 3, 3, 4, 5]),
            strides: pair(&[1, 1, 1, 1, 1, 1, 2, 2, 3]),
            dilations: pair(&[1, 1, 1, 1, 2, 3]),
            padding: if rng.bool() { Padding::Same } else { Padding::Valid },
        };
        match rng.u8(..4) {
            0 => Window::same(1),
            1 => Window { strides: [window.strides[0]; 2], ..Window::same(3) },
            _ if window.output_shape(shape, 1).is_some() => window,
            _ => Window { padding: Padding::Same, ..window },
        }
    }

    /// Adds an input.
    pub fn input(&mut self, shape: &[u32]) -> TensorId {
        let input = self.image(shape);
        self.graph.add_input(input)
    }

    /// Adds a constant of noise.
    pub fn constant(&mut self, shape: &[u32]) -> TensorId {
        let values: Vec<_> =
            (0..shape.iter().product()).map(|_: u32| self.rng.noise.i8(..)).collect();
        let constant = Tensor { data: bytemuck::cast_slice(&values).into(), ..self.image(shape) };
        self.graph.add_tensor(constant)
    }

    /// A convolution with this many filters.
    pub fn conv(&mut self, input: TensorId, filters: u32, window: Window) -> TensorId {
        self.grouped_conv(input, filters, 1, window)
    }

    /// A convolution whose input channels and filters both divide into `groups`.
    pub fn grouped_conv(
        &mut self,
        input: TensorId,
        filters: u32,
        groups: u32,
        window: Window,
    ) -> TensorId {
        use conv_2d_options::*;
        let [rows, columns] = window.taps;
        let shape = [filters, rows, columns, self.shape(input)[3] / groups];
        let options = Options::new(OptionsKind::Conv2d)
            .with(PADDING, window.padding as i8)
            .with(STRIDE_H, window.strides[0] as i32)
            .with(STRIDE_W, window.strides[1] as i32)
            .with(DILATION_H_FACTOR, window.dilations[0] as i32)
            .with(DILATION_W_FACTOR, window.dilations[1] as i32)
            .with(FUSED_ACTIVATION_FUNCTION, self.activation as i8);
        let output = window.output_shape(&self.shape(input), filters).expect("the window fits");
        self.weighted(Opcode::CONV_2D, input, (&shape, 0), options, &output)
    }

    /// A depthwise convolution with `multiplier` outputs for each input channel.
    pub fn depthwise(&mut self, input: TensorId, multiplier: u32, window: Window) -> TensorId {
        use depthwise_conv_2d_options::*;
        let shape = [1, window.taps[0], window.taps[1], self.shape(input)[3] * multiplier];
        let options = Options::new(OptionsKind::DepthwiseConv2d)
            .with(PADDING, window.padding as i8)
            .with(STRIDE_H, window.strides[0] as i32)
            .with(STRIDE_W, window.strides[1] as i32)
            .with(DEPTH_MULTIPLIER, multiplier as i32)
            .with(DILATION_H_FACTOR, window.dilations[0] as i32)
            .with(DILATION_W_FACTOR, window.dilations[1] as i32)
            .with(FUSED_ACTIVATION_FUNCTION, self.activation as i8);
        let output = window.output_shape(&self.shape(input), shape[3]).expect("the window fits");
        self.weighted(Opcode::DEPTHWISE_CONV_2D, input, (&shape, 3), options, &output)
    }

    /// A fully connected layer on each item of the batch.
    pub fn dense(&mut self, input: TensorId, units: u32) -> TensorId {
        let batches = self.shape(input)[0];
        let shape = [units, self.graph[input].count() / batches];
        let options = Options::new(OptionsKind::FullyConnected)
            .with(fully_connected_options::FUSED_ACTIVATION_FUNCTION, self.activation as i8);
        self.weighted(Opcode::FULLY_CONNECTED, input, (&shape, 0), options, &[batches, units])
    }

    /// A MAX_POOL_2D or an AVERAGE_POOL_2D. A pool has no dilation.
    pub fn pool(&mut self, opcode: Opcode, input: TensorId, window: Window) -> TensorId {
        use pool_2d_options::*;
        let options = Options::new(OptionsKind::Pool2d)
            .with(PADDING, window.padding as i8)
            .with(STRIDE_H, window.strides[0] as i32)
            .with(STRIDE_W, window.strides[1] as i32)
            .with(FILTER_HEIGHT, window.taps[0] as i32)
            .with(FILTER_WIDTH, window.taps[1] as i32);
        let (shape, window) = (self.shape(input), Window { dilations: [1; 2], ..window });
        let output = window.output_shape(&shape, shape[3]).expect("the window fits");
        let output = self.like(input, &output);
        self.graph.add_node(opcode, &[input], options, output)
    }

    /// The sum of two tensors of one shape.
    pub fn add(&mut self, a: TensorId, b: TensorId) -> TensorId {
        let options = Options::new(OptionsKind::Add)
            .with(add_options::FUSED_ACTIVATION_FUNCTION, self.activation as i8);
        let output = self.image(&self.shape(a));
        self.graph.add_node(Opcode::ADD, &[a, b], options, output)
    }

    /// The sum of `input` and a constant, which operators work out from another constant.
    pub fn add_computed_constant(&mut self, input: TensorId) -> TensorId {
        let shape = self.shape(input);
        let swapped = [shape[0], shape[2], shape[1], shape[3]];
        let stored = self.constant(&swapped);
        let order = self.graph.add_tensor(Tensor::constant(DType::I32, &[4], &[0, 2, 1, 3]));
        let output = self.like(stored, &shape);
        let constant =
            self.graph.add_node(Opcode::TRANSPOSE, &[stored, order], Options::default(), output);
        self.add(input, constant)
    }

    /// The sum of `input` and this sum in the run before, which a variable holds.
    pub fn accumulate(&mut self, input: TensorId) -> TensorId {
        let shape = self.shape(input);
        let variable = Tensor { is_variable: true, ..self.image(&shape) };
        let variable = self.graph.add_tensor(variable);
        let sum = self.add(input, variable);
        self.graph.nodes.push(Node::new(Opcode::QUANTIZE, &[sum], &[variable]));
        sum
    }

    /// The last `slots` values of an input of shape `[1, 1, 1, channels]`. They are the state of
    /// the operator itself.
    pub fn remember(&mut self, input: TensorId, slots: u32) -> TensorId {
        let output = self.like(input, &[1, slots, 1, self.shape(input)[3]]);
        let output = self.graph.add_node(Opcode::CUSTOM, &[input], Options::default(), output);
        self.graph.nodes.last_mut().expect("just added").custom_name = "CIRCULAR_BUFFER".into();
        output
    }

    /// The last `rows` rows of all the runs so far, as a streaming model keeps them: in a resource
    /// variable. `input` has the newest rows, and fewer than that.
    pub fn stream(&mut self, input: TensorId, rows: u32) -> TensorId {
        let shape = self.shape(input);
        let [kept, all] = [rows - shape[1], rows].map(|n| [shape[0], n, shape[2], shape[3]]);
        let (handle, none) = (Tensor::new(DType::Resource, &[]), Options::default);
        let name = format!("stream {}", input.index());
        let options = Options::new(OptionsKind::VarHandle)
            .with_ints(var_handle_options::SHARED_NAME, name.as_bytes());
        let handle = self.graph.add_node(Opcode::VAR_HANDLE, &[], options, handle);
        let [old, joined, newest] = [kept, all, kept].map(|shape| self.like(input, &shape));
        let old = self.graph.add_node(Opcode::READ_VARIABLE, &[handle], none(), old);
        let options = Options::new(OptionsKind::Concatenation).with(concatenation_options::AXIS, 1);
        let joined = self.graph.add_node(Opcode::CONCATENATION, &[old, input], options, joined);
        let [start, size] = [[0, shape[1], 0, 0], kept]
            .map(|values| self.graph.add_tensor(Tensor::constant(DType::I32, &[4], &values)));
        let newest = self.graph.add_node(Opcode::SLICE, &[joined, start, size], none(), newest);
        self.graph.nodes.push(Node::new(Opcode::ASSIGN_VARIABLE, &[handle, newest], &[]));
        joined
    }

    /// An int8 tensor with a random scale and zero point.
    pub(crate) fn image(&mut self, shape: &[u32]) -> Tensor {
        let zero_point = if self.rng.bool() { -128 } else { self.rng.i64(-128..128) };
        Tensor::new(DType::I8, shape).quantized(0.02 + 0.04 * self.rng.f32(), zero_point)
    }

    pub(crate) fn like(&self, other: TensorId, shape: &[u32]) -> Tensor {
        let quantization = self.graph[other].quantization.clone();
        Tensor { quantization, ..Tensor::new(DType::I8, shape) }
    }

    /// `weights` is their shape, and the axis of their output channels.
    fn weighted(
        &mut self,
        opcode: Opcode,
        input: TensorId,
        (shape, axis): (&[u32], usize),
        options: Options,
        output: &[u32],
    ) -> TensorId {
        let (channels, rng) = (shape[axis], &mut self.rng.noise);
        let depth = shape.iter().product::<u32>() / channels;
        let mut values = Vec::new();
        for _ in 0..channels {
            let is_zero = axis == 0 && rng.f32() < self.zero_filters;
            let sign = (self.weights == Weights::Extreme).then(|| rng.u8(..3));
            values.extend((0..depth).map(|_| match (self.weights, sign) {
                _ if is_zero => 0,
                (Weights::Noise, _) => rng.i8(-127..),
                (Weights::Small, _) => rng.i8(-15..=15),
                (_, Some(0)) => 127,
                (_, Some(1)) => -128,
                _ => [-128, 127][usize::from(rng.bool())],
            }));
        }
        // These scales spread the outputs over the range of int8, and saturate a few.
        let unit = match self.weights {
            Weights::Noise => 0.008 / (depth as f32).sqrt(),
            Weights::Small => 0.06 / (depth as f32).sqrt(),
            Weights::Extreme => 0.003 / (depth as f32).powf(0.5 + 0.5 * rng.f32()),
        };
        let scales: Vec<_> = (0..channels).map(|_| unit * (0.5 + rng.f32())).collect();
        let reach = (30.0 / unit).min(1e9) as i32;
        let bias: Vec<_> = (0..channels).map(|_| rng.i32(-reach..=reach)).collect();

        let input_scale = self.graph[input].quantization.scales[0];
        let bias_scales = scales.iter().map(|scale| scale * input_scale).collect();
        let constants = [
            Tensor::constant(DType::I8, shape, &values).quantized_per_channel(scales, axis as i32),
            Tensor::constant(DType::I32, &[channels], &bias).quantized_per_channel(bias_scales, 0),
        ];
        let [weights, bias] = constants.map(|constant| self.graph.add_tensor(constant));
        let output = self.image(output);
        self.graph.add_node(opcode, &[input, weights, bias], options, output)
    }
}
