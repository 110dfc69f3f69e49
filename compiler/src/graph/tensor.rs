//! A tensor of a graph.

use bytemuck::Pod;
use goldcrest_kernels::unary::Affine;

use super::{Bytes, DType};

/// A tensor's type and shape, and for a constant its data.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Its name. An input or output goes by it unless a signature names it.
    pub name: Vec<u8>,
    /// Its element type.
    pub dtype: DType,
    /// Its shape, with placeholders where `shape_signature` has -1.
    pub shape: Vec<u32>,
    /// The shape with -1 for each dynamic axis; empty if there is none.
    pub shape_signature: Vec<i32>,
    /// Whether an empty `shape` means a scalar. Otherwise it means that the rank is unknown.
    pub has_rank: bool,
    /// Whether it keeps its value from one run to the next.
    pub is_variable: bool,
    /// The bytes of a constant, or a variable's first value; otherwise empty.
    pub data: Bytes,
    /// How `data` holds the elements.
    pub encoding: Encoding,
    /// Its scales and zero points.
    pub quantization: Quantization,
    /// The type of the items of a tensor list.
    pub item_dtype: Option<DType>,
}

/// No scale, one, or one for each index of an axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quantization {
    /// The real size of one step.
    pub scales: Vec<f32>,
    /// The stored value that means zero.
    pub zero_points: Vec<i64>,
    /// The axis of the channels.
    pub axis: i32,
}

/// How a constant's bytes hold its elements.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Encoding {
    /// One after the other.
    #[default]
    Dense,
    /// As indices into a table of values, which TFLM's `COMPRESSION_METADATA` declares.
    LookUp {
        /// The table.
        values: Bytes,
        /// The width of an index.
        index_bits: u8,
    },
    /// Only the elements, or blocks of elements, that are not zero.
    Sparse(Box<Sparsity>),
}

/// The schema's `SparsityParameters`.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub struct Sparsity {
    pub traversal_order: Vec<i32>,
    pub block_map: Vec<i32>,
    pub axes: Vec<SparseAxis>,
}

/// The schema's `DimensionMetadata`.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub struct SparseAxis {
    pub format: i8,
    pub dense_size: i32,
    pub segments: Option<IndexVector>,
    pub indices: Option<IndexVector>,
}

/// The schema's `SparseIndexVector`.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq)]
pub enum IndexVector {
    I32(Vec<i32>),
    U16(Vec<u16>),
    U8(Vec<u8>),
}

impl Tensor {
    /// A tensor with a static shape and no data.
    pub fn new(dtype: DType, shape: &[u32]) -> Self {
        Self { shape: shape.into(), has_rank: true, ..Self::unshaped(dtype) }
    }

    /// A tensor whose shape is left to the operator that writes it.
    pub fn unshaped(dtype: DType) -> Self {
        Self {
            name: Vec::new(),
            dtype,
            shape: Vec::new(),
            shape_signature: Vec::new(),
            has_rank: false,
            is_variable: false,
            data: Bytes::default(),
            encoding: Encoding::Dense,
            quantization: Quantization::default(),
            item_dtype: None,
        }
    }

    /// A constant.
    pub fn constant<T: Pod>(dtype: DType, shape: &[u32], elements: &[T]) -> Self {
        Self { data: bytemuck::cast_slice(elements).into(), ..Self::new(dtype, shape) }
    }

    /// The same tensor as a constant with these plain elements. A file may give a result an encoding,
    /// which the loader ignores only while an operator writes it.
    pub fn with_values(self, data: Bytes) -> Self {
        Self { data, encoding: Encoding::Dense, ..self }
    }

    /// The same tensor with one scale and zero point.
    pub fn quantized(self, scale: f32, zero_point: i64) -> Self {
        let (scales, zero_points) = (vec![scale], vec![zero_point]);
        Self { quantization: Quantization { scales, zero_points, axis: 0 }, ..self }
    }

    /// The same tensor with a scale for each index of `axis`, and zero points of zero.
    pub fn quantized_per_channel(self, scales: Vec<f32>, axis: i32) -> Self {
        let zero_points = vec![0; scales.len()];
        Self { quantization: Quantization { scales, zero_points, axis }, ..self }
    }

    /// The number of elements, saturating.
    pub fn count(&self) -> u32 {
        self.shape.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// Whether it is a constant whose elements a pass can read. Compressed and sparse constants
    /// are not, so they stay small in flash.
    pub fn is_dense_constant(&self) -> bool {
        !self.is_variable
            && self.encoding == Encoding::Dense
            && !self.data.is_empty()
            && self.data.len() == self.dtype.bytes(self.count()) as usize
    }

    /// The elements of a dense constant, if they have the size of a `T`.
    pub fn elements<T: Pod>(&self) -> Option<Vec<T>> {
        let fits = self.is_dense_constant() && self.dtype.size() as usize == size_of::<T>();
        fits.then(|| bytemuck::pod_collect_to_vec(&self.data))
    }

    /// Its scale and zero point, if it has exactly one.
    pub fn affine(&self) -> Option<Affine> {
        let Quantization { scales, zero_points, .. } = &self.quantization;
        let zero_point = zero_points.first().copied().unwrap_or(0).try_into().ok()?;
        matches!(scales[..], [_]).then(|| Affine { scale: scales[0], zero_point })
    }

    /// Whether an axis has a placeholder for its length.
    pub fn is_dynamic(&self, axis: usize) -> bool {
        self.shape_signature.get(axis) == Some(&-1)
    }
}
