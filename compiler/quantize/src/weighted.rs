//! A convolution or a fully connected layer, seen as a matrix with a row for each output channel.

use goldcrest_compiler::graph::fields::{
    conv_2d_options as conv, depthwise_conv_2d_options as depthwise,
};
use goldcrest_compiler::graph::{DType, Node, Opcode, OptionsKind, Subgraph, TensorId};
use goldcrest_plan::lower::Padding;

pub(crate) struct WeightedLayer {
    /// The positions of the activations and of the bias among the operator's inputs.
    pub input_slot: usize,
    pub bias_slot: usize,
    pub input: TensorId,
    pub weights: TensorId,
    pub bias: Option<TensorId>,
    pub channels: usize,
    /// The weights of one channel.
    pub depth: usize,
    /// The output channels are cut into this many groups, each with its own input channels.
    pub groups: usize,
    /// The axis of the weights that counts output channels: the first, or else the last.
    pub channel_axis: usize,
    operands: Operands,
}

/// What the rows multiply.
enum Operands {
    /// Consecutive vectors of the input.
    Rows,
    /// Windows of an image, whose rows and then columns are given.
    Patches { axes: [Axis; 2], input_channels: usize },
    /// A transposed convolution uses other weights for each pixel, so its inputs are not gathered.
    Unknown,
}

struct Axis {
    input: usize,
    output: usize,
    taps: usize,
    stride: usize,
    dilation: usize,
    padding: usize,
}

impl Axis {
    /// The input position that a tap reads, unless it is padding.
    fn position(&self, output: usize, tap: usize) -> Option<usize> {
        let position = (output * self.stride + tap * self.dilation).checked_sub(self.padding);
        position.filter(|&position| position < self.input)
    }
}

impl WeightedLayer {
    /// `None` unless `node` is such a layer with constant float weights.
    pub fn read(main: &Subgraph, node: &Node) -> Option<Self> {
        let (input_slot, bias_slot, channel_axis) = match node.opcode {
            Opcode::FULLY_CONNECTED | Opcode::CONV_2D => (0, 2, 0),
            Opcode::DEPTHWISE_CONV_2D => (0, 2, 3),
            Opcode::TRANSPOSE_CONV => (2, 3, 0),
            _ => return None,
        };
        let (input, weights, bias) =
            (node.input(input_slot)?, node.input(1)?, node.input(bias_slot));
        let is_constant =
            |id: TensorId| main[id].dtype == DType::F32 && main[id].is_dense_constant();
        (is_constant(weights) && bias.is_none_or(is_constant)).then_some(())?;
        let channels = *main[weights].shape.get(channel_axis)? as usize;
        let depth = main[weights].count() as usize / channels;

        let options = &node.options;
        let window = match options.kind {
            Some(OptionsKind::Conv2d) => Some((
                conv::PADDING,
                [conv::STRIDE_H, conv::STRIDE_W],
                [conv::DILATION_H_FACTOR, conv::DILATION_W_FACTOR],
            )),
            Some(OptionsKind::DepthwiseConv2d) => Some((
                depthwise::PADDING,
                [depthwise::STRIDE_H, depthwise::STRIDE_W],
                [depthwise::DILATION_H_FACTOR, depthwise::DILATION_W_FACTOR],
            )),
            _ => None,
        };
        let (operands, groups) = match window {
            Some((padding, strides, dilations)) => {
                let is_padded = options.get(padding) == Padding::Same as i8;
                let axes = [0, 1].map(|axis| {
                    let [input, output, taps] = [input, node.outputs[0], weights]
                        .map(|id| main[id].shape[axis + 1] as usize);
                    let [stride, dilation] =
                        [strides[axis], dilations[axis]].map(|f| options.get(f) as usize);
                    let covered = output.saturating_sub(1) * stride + (taps - 1) * dilation + 1;
                    let padding = if is_padded { covered.saturating_sub(input) / 2 } else { 0 };
                    Axis { input, output, taps, stride, dilation, padding }
                });
                let input_channels = main[input].shape[3] as usize;
                let groups = input_channels * axes[0].taps * axes[1].taps / depth;
                (Operands::Patches { axes, input_channels }, groups)
            }
            None if node.opcode == Opcode::FULLY_CONNECTED => (Operands::Rows, 1),
            None => (Operands::Unknown, 1),
        };
        Some(Self {
            input_slot,
            bias_slot,
            input,
            weights,
            bias,
            channels,
            depth,
            groups,
            channel_axis,
            operands,
        })
    }

    /// Where the stored tensor has a weight of a channel.
    pub fn weight_index(&self, channel: usize, column: usize) -> usize {
        if self.channel_axis == 0 {
            channel * self.depth + column
        } else {
            column * self.channels + channel
        }
    }

    /// The number of vectors that each row multiplies, for this input.
    pub fn positions(&self, input: &[f32]) -> usize {
        match &self.operands {
            _ if input.is_empty() => 0,
            Operands::Rows => input.len() / self.depth,
            Operands::Patches { axes: [rows, columns], input_channels } => {
                input.len() / (rows.input * columns.input * input_channels)
                    * rows.output
                    * columns.output
            }
            Operands::Unknown => 0,
        }
    }

    /// The vector that the rows of `group` multiply at one position: im2col for a convolution.
    pub fn operand(&self, input: &[f32], position: usize, group: usize) -> Vec<f32> {
        let Operands::Patches { axes: [rows, columns], input_channels } = &self.operands else {
            return input[position * self.depth..][..self.depth].into();
        };
        let (image, pixel) =
            (position / (rows.output * columns.output), position % (rows.output * columns.output));
        let mut patch = vec![0.0; self.depth];
        let group_channels = input_channels / self.groups;
        for (tap, values) in patch.chunks_mut(group_channels).enumerate() {
            let row = rows.position(pixel / columns.output, tap / columns.taps);
            let column = columns.position(pixel % columns.output, tap % columns.taps);
            if let Some((row, column)) = row.zip(column) {
                let start = ((image * rows.input + row) * columns.input + column) * input_channels;
                values.copy_from_slice(&input[start + group * group_channels..][..group_channels]);
            }
        }
        patch
    }
}
