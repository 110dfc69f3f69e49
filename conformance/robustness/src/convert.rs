//! Turns an int8 graph from the [builder](crate::builder) into one of another type.

use goldcrest_compiler::graph::{
    DType, Node, Opcode, Options, OptionsKind, Quantization, Subgraph, TensorId,
};

/// The weights and the bias of a convolution or a dense layer.
pub fn weights_and_bias(node: &Node) -> Option<[TensorId; 2]> {
    use Opcode::*;
    matches!(node.opcode, CONV_2D | DEPTHWISE_CONV_2D | FULLY_CONNECTED).then_some(())?;
    Some([node.input(1)?, node.input(2)?])
}

fn layers(graph: &Subgraph) -> Vec<[TensorId; 2]> {
    graph.nodes.iter().filter_map(weights_and_bias).collect()
}

/// Gives every quantised tensor the type float32, and every constant its real values.
pub fn make_float(graph: &mut Subgraph) {
    for tensor in graph.tensors.iter_mut().filter(|t| !t.quantization.scales.is_empty()) {
        let Quantization { scales, zero_points, .. } = std::mem::take(&mut tensor.quantization);
        let bytes = tensor.elements::<i8>().map(|all| all.into_iter().map(i32::from).collect());
        let stored: Vec<i32> = bytes.or(tensor.elements()).unwrap_or_default();
        let real = stored.iter().map(|&value| (value - zero_points[0] as i32) as f32 * scales[0]);
        (tensor.dtype, tensor.data) = (DType::F32, real.flat_map(f32::to_le_bytes).collect());
    }
    // Between floats, a change of scale is a copy.
    for node in graph.nodes.iter_mut().filter(|node| node.opcode == Opcode::QUANTIZE) {
        (node.opcode, node.options) =
            (Opcode::CONCATENATION, Options::new(OptionsKind::Concatenation));
    }
}

/// Makes the activations int16 and the biases int64. The weights stay int8.
pub fn make_16x8(graph: &mut Subgraph) {
    const FINER: i16 = 128;
    let layers = layers(graph);
    for (tensor, id) in graph.tensors.iter_mut().zip((0..).map(TensorId)) {
        if tensor.quantization.scales.is_empty() || layers.iter().any(|layer| layer[0] == id) {
            continue;
        }
        (tensor.dtype, tensor.data) = match tensor.dtype {
            DType::I8 => {
                let wide = tensor.data.iter().map(|&byte| i16::from(byte as i8) * FINER);
                (DType::I16, wide.flat_map(i16::to_le_bytes).collect())
            }
            _ => {
                let biases = tensor.elements::<i32>().unwrap_or_default().into_iter();
                let wide = biases.map(|bias| i64::from(bias) * i64::from(FINER));
                (DType::I64, wide.flat_map(i64::to_le_bytes).collect())
            }
        };
        tensor.quantization.scales.iter_mut().for_each(|scale| *scale /= f32::from(FINER));
        tensor.quantization.zero_points.fill(0);
    }
    for index in 0..graph.nodes.len() {
        if let Node { opcode: Opcode::TANH, ref outputs, .. } = graph.nodes[index] {
            let output = outputs[0];
            graph[output].quantization.scales = vec![1.0 / 32768.0];
        }
    }
}

/// Keeps the high four bits of each weight.
pub fn make_int4(graph: &mut Subgraph) {
    for [id, _] in layers(graph) {
        let weights = &mut graph[id];
        let pack = |pair: &[u8]| pair[0] >> 4 | pair.get(1).map_or(0, |second| second & 0xf0);
        (weights.dtype, weights.data) = (DType::I4, weights.data.chunks(2).map(pack).collect());
    }
}

/// Gives all the channels of each layer the scale of its first.
pub fn share_scales(graph: &mut Subgraph) {
    for id in layers(graph).into_iter().flatten() {
        graph[id].quantization.scales.truncate(1);
        graph[id].quantization.zero_points.truncate(1);
    }
}
