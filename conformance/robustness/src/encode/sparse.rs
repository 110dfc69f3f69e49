//! The encoder of the sparse tensors of the .tflite format.

use goldcrest_compiler::graph::{Encoding, IndexVector, SparseAxis, Sparsity, Tensor};

use crate::Choices;

/// The same constant, with any blocks, order of axes and compressed levels. `None` for a scalar.
pub fn encode(rng: &mut Choices, tensor: &Tensor) -> Option<Tensor> {
    let (rank, size) = (tensor.shape.len(), tensor.dtype.size() as usize);
    (rank > 0).then_some(())?;
    // The length and the stride of each axis of the tensor, and then of each axis of a block.
    let axis = |axis: usize| (tensor.shape[axis], tensor.shape[axis + 1..].iter().product::<u32>());
    let (mut axes, mut block_map): (Vec<_>, _) = ((0..rank).map(axis).collect(), Vec::new());
    for index in 0..rank {
        let ((len, stride), block) = (axes[index], rng.u32(..5));
        if block > 0 && len.is_multiple_of(block) {
            axes[index] = (len / block, stride * block);
            axes.push((block, stride));
            block_map.push(index as i32);
        }
    }
    let mut order: Vec<_> = (0..axes.len()).collect();
    if rng.bool() {
        rng.noise.shuffle(&mut order[..rank]);
    }

    // The offset of each node of the level above.
    let (mut nodes, mut levels) = (vec![0], Vec::new());
    let walk: Vec<_> = order.iter().map(|&index| axes[index]).collect();
    for (position, &(len, stride)) in walk.iter().enumerate() {
        let is_compressed = position < rank && rng.bool();
        let (mut segments, mut indices) = (vec![0], Vec::new());
        for parent in std::mem::take(&mut nodes) {
            for index in 0..len {
                let child = parent + index * stride;
                if !is_compressed || has_value(tensor, &walk[position + 1..], child) {
                    nodes.push(child);
                    indices.push(index);
                }
            }
            segments.push(indices.len() as u32);
        }
        let [segments, indices] =
            [segments, indices].map(|items| is_compressed.then(|| index_vector(rng, &items)));
        levels.push(SparseAxis {
            format: is_compressed.into(),
            dense_size: len as i32,
            segments,
            indices,
        });
    }
    let values = nodes.iter().flat_map(|&offset| &tensor.data[offset as usize * size..][..size]);
    let traversal_order = order.iter().map(|&index| index as i32).collect();
    let sparsity = Sparsity { traversal_order, block_map, axes: levels };
    let (data, encoding) = (values.copied().collect(), Encoding::Sparse(sparsity.into()));
    Some(Tensor { data, encoding, ..tensor.clone() })
}

/// Whether any element under the node at `offset` is not zero.
fn has_value(tensor: &Tensor, below: &[(u32, u32)], offset: u32) -> bool {
    let size = tensor.dtype.size() as usize;
    match below {
        [] => tensor.data[offset as usize * size..][..size].iter().any(|&byte| byte != 0),
        [(len, stride), below @ ..] => {
            (0..*len).any(|index| has_value(tensor, below, offset + index * stride))
        }
    }
}

/// `items` in any type that holds them.
fn index_vector(rng: &mut Choices, items: &[u32]) -> IndexVector {
    let (largest, items) = (items.iter().copied().max().unwrap_or(0), items.iter());
    match rng.u8(..3) {
        0 if largest < 1 << 8 => IndexVector::U8(items.map(|&item| item as u8).collect()),
        1 if largest < 1 << 16 => IndexVector::U16(items.map(|&item| item as u16).collect()),
        _ => IndexVector::I32(items.map(|&item| item as i32).collect()),
    }
}
