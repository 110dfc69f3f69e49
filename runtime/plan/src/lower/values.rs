//! What each tensor holds while the graph is lowered.

use super::{Graph, Lowering, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Slot};
use crate::plan::{self, Operand, Space};
use crate::shape::Shape;
use crate::tflite::Opcode;
use crate::workspace::TensorRecord;
use bytemuck::Contiguous;

impl Lowering<'_> {
    /// The bytes of a constant or a table.
    pub fn constant(&self, data: Operand) -> Option<&[u8]> {
        match data.space() {
            Space::Model => self.model.file.get(data.range()),
            Space::Plan => self.workspace.plan().get(data.range()),
            Space::State | Space::Scratch => None,
        }
    }

    /// A part of the model file, as an operand.
    pub fn model_operand(&self, part: &[u8]) -> Operand {
        let start = part.as_ptr().addr().wrapping_sub(self.model.file.as_ptr().addr());
        if part.is_empty() {
            Operand::NONE
        } else {
            Operand::new(Space::Model, start as u32, part.len() as u32)
        }
    }

    /// The records of a subgraph's tensors.
    #[inline(never)]
    pub(super) fn records(&mut self, graph: &Graph<'_>) -> &mut [TensorRecord] {
        self.workspace.tensors(graph.base, graph.stored.tensor_count())
    }

    #[inline(never)]
    pub(crate) fn record(&mut self, graph: &Graph<'_>, index: i32) -> Option<&mut TensorRecord> {
        let exists = (index as usize) < graph.stored.tensor_count();
        exists.then(|| self.workspace.tensor(graph.base + index as usize))?.ok()
    }

    /// The record of a tensor that has been read from `graph`, and so has one.
    #[inline(always)]
    pub(crate) fn record_of(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
    ) -> Result<&mut TensorRecord> {
        self.workspace.tensor(graph.base + tensor.index as usize)
    }

    /// A tensor that has been written, or is a constant or a variable.
    #[inline(never)]
    pub fn value<'g>(&mut self, graph: &Graph<'g>, index: i32, slot: Slot) -> Result<Tensor<'g>> {
        Tensor::build(|tensor| self.read_value(tensor, graph, index, slot))
    }

    pub(super) fn read_value<'g>(
        &mut self,
        tensor: &mut Tensor<'g>,
        graph: &Graph<'g>,
        index: i32,
        slot: Slot,
    ) -> Result<()> {
        tensor.read(&graph.stored, index, slot)?;
        self.look_up(graph, tensor)
    }

    /// Fills in the data, type and shape of a tensor that has just been read from the file.
    #[inline(never)]
    pub(crate) fn look_up(&mut self, graph: &Graph<'_>, tensor: &mut Tensor<'_>) -> Result<()> {
        let record = *self.record_of(graph, tensor)?;
        match record.value {
            TensorRecord::DEFERRED => return Err(Problem::DynamicShape(tensor.slot)),
            TensorRecord::UNWRITTEN => return self.look_up_stored(graph, tensor),
            _ => tensor.dtype = DType::from_integer(record.dtype).unwrap_or(tensor.dtype),
        }
        if record.shape != plan::END {
            tensor.shape = *self.workspace.record(record.shape)?;
        }
        tensor.data = Operand { place: record.place, len: tensor.byte_len() };
        // Refuse a tensor that is empty because a dynamic axis was left too short. Every read of a
        // computed tensor passes here. CONCATENATION is exempt, because an empty part does not
        // change its result.
        if tensor.data.len == 0 && self.current.site.opcode != Some(Opcode::CONCATENATION) {
            let signature = graph.stored.known_tensor(tensor.index).shape_signature();
            if tensor.shape.iter().zip(signature).any(|(&len, &stored)| len == 0 && stored == -1) {
                return Err(Problem::EmptyDynamicAxis(tensor.slot));
            }
        }
        Ok(())
    }

    /// The value of a tensor that no operator has written.
    #[inline(always)]
    fn look_up_stored(&mut self, graph: &Graph<'_>, tensor: &mut Tensor<'_>) -> Result<()> {
        tensor.expect_sized()?;
        let (bytes, is_variable) = {
            let stored = graph.stored.known_tensor(tensor.index);
            let is_sparse = stored.is_sparse();
            if (is_sparse || graph.model.has_compression)
                && self.look_up_encoded(graph, tensor, is_sparse)?
            {
                return Ok(());
            }
            (graph.model.stored_bytes(&stored)?, stored.is_variable())
        };
        let (expected, found, size) = (tensor.byte_len(), bytes.len() as u32, tensor.dtype.size());
        if is_variable && (found == 0 || found == expected) {
            self.make_variable(graph, tensor)?;
            return self.initialise_variable(graph, tensor, bytes);
        } else if found == 0 && expected > 0 {
            return Err(Problem::NotWritten(tensor.slot));
        } else if found < expected || (found > expected && size > 0) {
            return Err(Problem::DataLength { slot: tensor.slot, expected, found });
        }

        let bytes = bytes.get(..expected as usize).unwrap_or_default();
        tensor.data = self.model_operand(bytes);
        // The file is only four-aligned, so wider elements are copied wherever they lie in it.
        if size <= 4 && tensor.data.offset().is_multiple_of(size.max(1)) {
            return Ok(());
        }
        let (data, copy) = self.table::<u8>(bytes.len())?;
        copy.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        tensor.data = data;
        self.store(graph, tensor, false)
    }

    /// The size of a tensor, if it is a constant.
    #[inline(never)]
    pub(super) fn constant_len(&mut self, graph: &Graph<'_>, index: i32) -> Option<u32> {
        let record = *self.record(graph, index)?;
        let known = match record.value {
            TensorRecord::UNWRITTEN => !graph.is_variable(index),
            TensorRecord::SHARED => Operand { place: record.place, len: 0 }.is_constant(),
            _ => false,
        };
        if !known {
            return None;
        }
        let mut tensor = Tensor::blank();
        self.read_value(&mut tensor, graph, index, Slot::Input(0)).ok()?;
        // A compressed constant is decoded at each run, so that it stays compressed in flash.
        (tensor.dtype != DType::Resource && tensor.is_constant()).then_some(tensor.data.len)
    }

    /// Sets the type and shape that a lowering has computed. They must agree with the file's,
    /// except on dynamic axes.
    #[inline(never)]
    pub(crate) fn set_type_and_shape(
        &self,
        graph: &Graph<'_>,
        tensor: &mut Tensor<'_>,
        dtype: DType,
        shape: &[u32],
    ) -> Result<()> {
        // A tensor list is held as one tensor of all its items.
        if tensor.dtype != DType::Variant {
            tensor.expect_type(dtype)?;
            let stored = graph.stored.known_tensor(tensor.index);
            if stored.has_rank() && self.settings.keeps_stored_shapes() && dtype != DType::Resource
            {
                tensor.expect_rank(shape.len())?;
                let signature = stored.shape_signature();
                for (axis, &dim) in shape.iter().enumerate() {
                    if signature.get(axis) != Some(&-1) {
                        tensor.expect_dim(axis, dim)?;
                    }
                }
            }
        }
        tensor.dtype = dtype;
        tensor.shape.set(shape)
    }

    /// Gives a tensor that has no value yet memory of its own.
    #[inline(never)]
    pub(crate) fn allocate(
        &mut self,
        graph: &Graph<'_>,
        tensor: &mut Tensor<'_>,
        owned: bool,
    ) -> Result<()> {
        tensor.expect_sized()?;
        tensor.data = self.scratch(tensor.byte_len())?;
        self.define(graph, tensor, owned && tensor.data.space() == Space::Scratch)
    }

    /// Records the value of a tensor. It is an error if the tensor already has one.
    #[inline(never)]
    pub(crate) fn define(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
        owned: bool,
    ) -> Result<()> {
        if self.record_of(graph, tensor)?.value != TensorRecord::UNWRITTEN
            || !graph.model.stored_bytes(&graph.stored.known_tensor(tensor.index))?.is_empty()
        {
            return Err(Problem::AlreadyWritten(tensor.slot));
        }
        self.store(graph, tensor, owned)
    }

    /// Notes that a tensor has no bytes, and that operator `writer` would have made them.
    pub(crate) fn defer(&mut self, graph: &Graph<'_>, index: i32, writer: usize) {
        if let Some(record) = self.record(graph, index) {
            (record.value, record.place) = (TensorRecord::DEFERRED, writer as u32);
        }
    }

    #[inline(never)]
    pub(crate) fn store(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
        owned: bool,
    ) -> Result<()> {
        let mut shape = plan::END;
        if *graph.stored.known_tensor(tensor.index).dims() != *tensor.shape {
            shape = self.workspace.append(size_of::<Shape>())?;
            *self.workspace.record(shape)? = tensor.shape;
        }
        let record = self.record_of(graph, tensor)?;
        let value = if owned { TensorRecord::OWNED } else { TensorRecord::SHARED };
        let (dtype, place) = (tensor.dtype as u8, tensor.data.place);
        *record = TensorRecord { value, dtype, place, shape, ..*record };
        Ok(())
    }

    /// Records that another tensor now shares the bytes of `tensor`.
    pub(crate) fn share(&mut self, graph: &Graph<'_>, tensor: &Tensor<'_>) {
        if let Some(record) = self.record(graph, tensor.index)
            && record.value == TensorRecord::OWNED
        {
            record.value = TensorRecord::SHARED;
        }
    }
}
