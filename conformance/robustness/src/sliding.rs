//! Random networks along a time axis, for sliding windows, in the forms that exporters write.

use goldcrest_compiler::graph::fields::{concatenation_options, strided_slice_options};
use goldcrest_compiler::graph::{DType, Graph, Opcode, Options, OptionsKind, Tensor, TensorId};
use goldcrest_compiler::program::Port;
use goldcrest_plan::lower::{Activation, Padding};

use crate::Choices;
use crate::builder::{Builder, Window};
use crate::convert::make_float;

/// The bytes of each input of a run.
pub type Inputs = Vec<Vec<u8>>;

/// A model, and frames to feed it.
pub struct SlidingCase {
    /// It takes a whole window.
    pub graph: Graph,
    /// The frames of each run.
    pub hop: u32,
    /// The new frames of enough runs to fill the window, and of a few more.
    pub pushes: Vec<Inputs>,
}

/// The inputs on which the whole model must give what these pushes give after a reset. `ports` are
/// the whole model's inputs.
pub fn whole_windows(ports: &[Port], pushes: &[Inputs]) -> Vec<Inputs> {
    let zeros = ports.iter().map(|Port { info, .. }| {
        let is_quantized = matches!(info.dtype(), DType::I8 | DType::U8 | DType::I16);
        let zero = if is_quantized { i128::from(info.zero_point) } else { 0 }.to_le_bytes();
        zero[..info.dtype().size() as usize].repeat(info.shape.count() as usize)
    });
    let mut windows: Inputs = zeros.collect();
    let push = |push: &Inputs| {
        for (window, frames) in windows.iter_mut().zip(push) {
            window.extend(frames);
            window.drain(..frames.len());
        }
        windows.clone()
    };
    pushes.iter().map(push).collect()
}

/// A case with one sequence as its first input. The same seed gives the same one.
pub fn sliding_case(choices: impl Into<Choices>) -> SlidingCase {
    let mut net = Builder::new(choices);
    let is_1d = net.rng.bool();
    let (hop, frames) = ([1, 2, 2, 3, 4, 4, 6][net.rng.usize(..7)], net.rng.size(16..56));
    let (width, channels) = (if is_1d { 1 } else { net.rng.size(1..6) }, net.rng.u32(2..7));
    let mut stack = Stack { net, is_1d, hop };
    let mut sequences = vec![stack.input([1, frames, width, channels])];
    for _ in 0..stack.net.rng.u8(1..8) {
        stack.net.activation = Activation::ALL[stack.net.rng.usize(..4)];
        sequences.push(stack.layer(&sequences));
    }
    let outputs = stack.outputs(&sequences);

    let mut rng = stack.net.rng.noise.fork();
    let mut graph = stack.net.finish(&outputs);
    let main = &mut graph.subgraphs[0];
    if rng.u8(..4) == 0 && main[main.inputs[0]].dtype == DType::I8 {
        make_float(main);
    }
    let mut noise = |position: usize| {
        let input = &main[main.inputs[position]];
        let count = if position == 0 { input.count() / frames * hop } else { input.count() };
        match input.dtype {
            DType::F32 => (0..count).flat_map(|_| (6.0 * rng.f32() - 3.0).to_le_bytes()).collect(),
            _ => (0..count).map(|_| rng.u8(..)).collect(),
        }
    };
    let pushes = (0..frames / hop + 3).map(|_| (0..main.inputs.len()).map(&mut noise).collect());
    SlidingCase { pushes: pushes.collect(), graph, hop }
}

/// Its sequences are `[1, time, channels]` if `is_1d`, and otherwise `[1, time, width, channels]`.
struct Stack {
    net: Builder,
    is_1d: bool,
    /// How many rows the latest sequence moves in a run, if that is a whole number.
    hop: u32,
}

impl Stack {
    fn input(&mut self, image: [u32; 4]) -> TensorId {
        let shape = if self.is_1d { vec![1, image[1], image[3]] } else { image.into() };
        let flat = vec![1, shape.iter().product()];
        let stored = if self.net.rng.u8(..4) == 0 { &flat } else { &shape };
        let mut input = self.net.input(stored);
        if self.net.rng.u8(..5) == 0 {
            let quantized =
                std::mem::replace(&mut self.net.graph[input], Tensor::new(DType::F32, stored));
            input =
                self.net.graph.add_node(Opcode::QUANTIZE, &[input], Options::default(), quantized);
        }
        self.net.graph.reshaped(input, &shape, None)
    }

    /// Adds an operator whose output has this shape, and the quantisation of its first input.
    fn node(
        &mut self,
        opcode: Opcode,
        inputs: &[TensorId],
        options: Options,
        shape: &[u32],
    ) -> TensorId {
        let output = self.net.graph[inputs[0]].with_shape(shape);
        self.net.graph.add_node(opcode, inputs, options, output)
    }

    fn layer(&mut self, sequences: &[TensorId]) -> TensorId {
        let input = sequences[sequences.len() - 1];
        let shape = self.net.shape(input);
        let (rank, channels) = (shape.len(), shape[shape.len() - 1]);
        match self.net.rng.u8(..20) {
            0..=3 => self.residual(input),
            4 => {
                let other = self.net.constant(&[channels]);
                let opcode = [Opcode::MUL, Opcode::ADD][self.net.rng.usize(..2)];
                self.node(opcode, &[input, other], Options::default(), &shape)
            }
            5 => self.node(Opcode::HARD_SWISH, &[input], Options::default(), &shape),
            6 => {
                let rows = self.net.graph[input].count() / channels;
                let (rows, units) = (
                    self.net.graph.reshaped(input, &[rows, channels], None),
                    self.net.rng.u32(1..9),
                );
                let dense = self.net.dense(rows, units);
                self.net.graph.reshaped(dense, &[&shape[..rank - 1], &[units]].concat(), None)
            }
            7 if channels < 12 => {
                let other = self.on_image(input, |net, image| {
                    net.pool(Opcode::MAX_POOL_2D, image, Window::same(3))
                });
                let options =
                    Options::new(OptionsKind::Concatenation).with(concatenation_options::AXIS, -1);
                let joined = [&shape[..rank - 1], &[2 * channels]].concat();
                self.node(Opcode::CONCATENATION, &[input, other], options, &joined)
            }
            8..=10 => {
                let amounts = [self.net.rng.u32(..5), self.net.rng.u32(..3)];
                let padded = self.pad(input, amounts);
                self.windowed(padded, Padding::Valid)
            }
            _ => {
                let padding = if self.net.rng.bool() { Padding::Same } else { Padding::Valid };
                self.windowed(input, padding)
            }
        }
    }

    /// Has `layer` work on an image. That of a 1-D sequence is one row, as Keras writes it.
    fn on_image(
        &mut self,
        input: TensorId,
        layer: impl FnOnce(&mut Builder, TensorId) -> TensorId,
    ) -> TensorId {
        if !self.is_1d {
            return layer(&mut self.net, input);
        }
        let (shape, axis) = (self.net.shape(input), self.net.graph.add_ints(&[-3]));
        let image = self.node(
            Opcode::EXPAND_DIMS,
            &[input, axis],
            Options::default(),
            &[1, 1, shape[1], shape[2]],
        );
        let output = layer(&mut self.net, image);
        let shape = self.net.shape(output);
        self.net.graph.reshaped(output, &[1, shape[2], shape[3]], None)
    }

    /// A window with these sizes along time, and one tap or a few across.
    fn window(
        &mut self,
        [taps, stride, dilation]: [u32; 3],
        padding: Padding,
        across: u32,
    ) -> Window {
        let pair = |along, across| if self.is_1d { [1, along] } else { [along, across] };
        let (taps, strides, dilations) = (pair(taps, across), pair(stride, 1), pair(dilation, 1));
        Window { taps, strides, dilations, padding }
    }

    /// A convolution or a pool. Its stride usually divides the hop.
    fn windowed(&mut self, input: TensorId, padding: Padding) -> TensorId {
        let rng = &mut self.net.rng;
        let mut stride = [1, 1, 2, 2, 3][rng.usize(..5)];
        if !self.hop.is_multiple_of(stride) && rng.u8(..8) > 0 {
            stride = 1;
        }
        self.hop = (self.hop / stride).max(1);
        let (sizes, across) =
            ([rng.u32(1..6), stride, [1, 1, 2, 3][rng.usize(..4)]], rng.u32(1..4));
        let window = self.window(sizes, padding, across);
        self.on_image(input, |net, image| {
            let fits = window.output_shape(&net.shape(image), 1).is_some();
            let window = if fits { window } else { Window { padding: Padding::Same, ..window } };
            let (filters, multiplier) =
                (net.rng.size(1..13), if net.shape(image)[3] < 5 { 2 } else { 1 });
            match net.rng.u8(..10) {
                0..=2 => net.depthwise(image, multiplier, window),
                3 => net.pool(Opcode::MAX_POOL_2D, image, window),
                4 => net.pool(Opcode::AVERAGE_POOL_2D, image, window),
                _ => net.conv(image, filters, window),
            }
        })
    }

    /// The sum of `input` and a convolution of it that is centred, causal or cropped.
    fn residual(&mut self, input: TensorId) -> TensorId {
        let shape = self.net.shape(input);
        let (taps, dilation) = (self.net.rng.u32(2..4), self.net.rng.u32(1..5));
        let lost = (taps - 1) * dilation;
        let (branch, skip, padding) = match self.net.rng.u8(..3) {
            0 => (self.pad(input, [lost, 0]), input, Padding::Valid),
            1 if lost < shape[1] => (input, self.crop(input, lost, false), Padding::Valid),
            _ => (input, input, Padding::Same),
        };
        let window = self.window([taps, 1, dilation], padding, 1);
        let filtered =
            self.on_image(branch, |net, image| net.conv(image, shape[shape.len() - 1], window));
        self.net.add(skip, filtered)
    }

    /// Pads the time axis, and now and then the width.
    fn pad(&mut self, input: TensorId, amounts: [u32; 2]) -> TensorId {
        let mut shape = self.net.shape(input);
        let mut all = vec![[0; 2]; shape.len()];
        all[1] = amounts;
        if !self.is_1d && amounts[1] > 0 {
            all[2] = [1, 0];
        }
        shape.iter_mut().zip(&all).for_each(|(len, [before, after])| *len += before + after);
        let all =
            self.net.graph.add_tensor(Tensor::constant(DType::I32, &[all.len() as u32, 2], &all));
        self.node(Opcode::PAD, &[input, all], Options::default(), &shape)
    }

    /// The rows from `first` on, or that one row with no time axis.
    fn crop(&mut self, input: TensorId, first: u32, is_one_row: bool) -> TensorId {
        let mut shape = self.net.shape(input);
        let (mut begin, strides) = (vec![0; shape.len()], vec![1; shape.len()]);
        let end: Vec<_> = shape.iter().map(|&len| len as i32).collect();
        (begin[1], shape[1]) = (first as i32, shape[1] - first);
        if is_one_row {
            shape.remove(1);
        }
        let [begin, end, strides] =
            [begin, end, strides].map(|ints| self.net.graph.add_ints(&ints));
        let options = Options::new(OptionsKind::StridedSlice)
            .with(strided_slice_options::SHRINK_AXIS_MASK, 2 * i32::from(is_one_row));
        self.node(Opcode::STRIDED_SLICE, &[input, begin, end, strides], options, &shape)
    }

    fn outputs(&mut self, sequences: &[TensorId]) -> Vec<TensorId> {
        let last = sequences[sequences.len() - 1];
        let rows = self.net.shape(last)[1];
        self.net.activation = Activation::None;
        let mut outputs = match self.net.rng.u8(..6) {
            0 => vec![self.crop(last, rows - 1, true)],
            1 => {
                let row = self.net.rng.u32(..rows);
                vec![self.crop(last, row, true)]
            }
            2 => {
                // The second input does not slide.
                let (scores, other) = (self.net.dense(last, 4), self.net.input(&[1, 4]));
                vec![self.net.add(scores, other)]
            }
            _ => vec![last],
        };
        if self.net.rng.u8(..6) == 0 {
            outputs.push(sequences[self.net.rng.usize(..sequences.len() - 1)]);
        }
        outputs
    }
}
