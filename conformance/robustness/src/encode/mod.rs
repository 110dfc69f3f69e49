//! Stores a graph's constants compressed or sparse, in each format that the loader reads.

mod codes;
mod sparse;

use goldcrest_compiler::graph::{
    Bytes, DType, Encoding, Graph, IndexVector, Node, Opcode, Subgraph, Tensor, TensorId,
};

use crate::Choices;
use crate::convert::weights_and_bias;
use crate::edges::{self, any, vary};

/// Makes the weights compressible, as clustering and pruning do: each becomes zero or one of a few
/// values.
pub fn cluster_weights(rng: &mut Choices, graph: &mut Subgraph) {
    let layers: Vec<_> = graph.nodes.iter().filter_map(weights_and_bias).collect();
    for [weights, _] in layers {
        let (tensor, clusters, zeros) = (&mut graph[weights], rng.size(1..=128), rng.f32());
        let (size, mut clustered) = (tensor.dtype.size().max(1) as usize, Vec::new());
        let values: Vec<_> = tensor.data.chunks(size).take(clusters as usize).collect();
        while clustered.len() < tensor.data.len() {
            let value = values[rng.noise.usize(..values.len())];
            clustered.extend(if rng.noise.f32() < zeros { &[0; 8][..size] } else { value });
        }
        tensor.data = clustered.into();
    }
}

/// Encodes some constants, which keep their values.
pub fn encode_constants(rng: &mut Choices, graph: &mut Subgraph) {
    // The loader refuses a model that has both sparse tensors and compression metadata.
    let has_metadata = rng.bool();
    for id in (0..graph.tensors.len() as u32).map(TensorId) {
        let tensor = &graph[id];
        if tensor.is_dense_constant() && tensor.dtype.size() > 0 && !rng.one_in(3) {
            encode(rng, graph, id, has_metadata);
        }
    }
}

fn encode(rng: &mut Choices, graph: &mut Subgraph, id: TensorId, has_metadata: bool) -> Option<()> {
    let tensor = &mut graph[id];
    let (data, header_and_tables) = match rng.u8(..5) {
        0 | 1 if has_metadata => {
            let lut = codes::look_up(rng, tensor)?;
            tensor.encoding = Encoding::LookUp { values: lut.tables.into(), index_bits: lut.bits };
            tensor.data = lut.indices.into();
            return Some(());
        }
        0 | 1 => {
            *tensor = sparse::encode(rng, tensor)?;
            if rng.bool() {
                let sparse = tensor.clone();
                let sparse = graph.add_tensor(sparse);
                compute(graph, Node::new(Opcode::DENSIFY, &[sparse], &[id]));
            }
            return Some(());
        }
        2 => codes::look_up(rng, tensor)?.for_decode(rng),
        3 => codes::huffman(rng, tensor)?,
        _ => codes::pruned(tensor),
    };
    let inputs = [data, header_and_tables]
        .map(|bytes| graph.add_tensor(Tensor::constant(DType::U8, &[bytes.len() as u32], &bytes)));
    let decode = Node::new(Opcode::CUSTOM, &inputs, &[id]);
    compute(graph, Node { custom_name: "TFLM_DECODE".into(), ..decode });
    Some(())
}

/// Makes `node` compute its output, which was a constant, just before that is first read.
fn compute(graph: &mut Subgraph, node: Node) {
    let id = node.outputs[0];
    graph[id] = graph[id].with_shape(&graph[id].shape);
    let reader = graph.nodes.iter().position(|reader| reader.inputs.contains(&Some(id)));
    graph.nodes.insert(reader.unwrap_or(0), node);
}

/// Changes a byte, a length or a field of an encoded constant.
pub fn damage_encoding(rng: &mut Choices, graph: &mut Graph) -> Option<()> {
    let tensors = graph.subgraphs[0].tensors.iter_mut();
    let encoded = tensors.filter(|t| t.encoding != Encoding::Dense || t.dtype == DType::U8);
    let tensor = rng.choice(encoded.collect::<Vec<_>>())?;
    match (rng.u8(..8), &mut tensor.encoding) {
        (_, Encoding::Dense) => {
            damage_bytes(rng, &mut tensor.data);
            tensor.shape = vec![tensor.data.len() as u32];
        }
        (0, _) => damage_bytes(rng, &mut tensor.data),
        (1, _) => vary(rng, &mut tensor.shape, |rng, old| edges::length(rng, old as i32) as u32),
        (2, Encoding::LookUp { index_bits, .. }) => *index_bits = rng.u8(..),
        (_, Encoding::LookUp { values, .. }) => damage_bytes(rng, values),
        (2, Encoding::Sparse(sparsity)) => vary(rng, &mut sparsity.traversal_order, edges::int),
        (3, Encoding::Sparse(sparsity)) => vary(rng, &mut sparsity.block_map, edges::int),
        (field, Encoding::Sparse(sparsity)) => {
            let axis = any(rng, &mut sparsity.axes)?;
            match field {
                4 => axis.format = rng.i32(-1..3) as i8,
                5 => axis.dense_size = edges::int(rng, axis.dense_size),
                6 => damage_indices(rng, axis.segments.as_mut()?),
                _ => damage_indices(rng, axis.indices.as_mut()?),
            }
        }
    }
    Some(())
}

fn damage_bytes(rng: &mut Choices, bytes: &mut Bytes) {
    let mut changed = bytes.to_vec();
    vary(rng, &mut changed, |rng, _| rng.u8(..));
    *bytes = changed.into();
}

fn damage_indices(rng: &mut Choices, indices: &mut IndexVector) {
    match indices {
        IndexVector::I32(items) => vary(rng, items, edges::int),
        IndexVector::U16(items) => vary(rng, items, |rng, old| edges::int(rng, old.into()) as u16),
        IndexVector::U8(items) => vary(rng, items, |rng, old| edges::int(rng, old.into()) as u8),
    }
}
