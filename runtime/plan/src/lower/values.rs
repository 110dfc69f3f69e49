//! What each tensor holds while the graph is lowered.

use super::{Graph, Lowering, Node, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Slot};
use crate::plan::{self, Operand, Space};
use crate::shape::{MAX_RANK, Shape};
use crate::workspace::TensorRecord;
use bytemuck::Contiguous;
use core::ops::Range;

/// The values of a small constant: axes, a shape, or two paddings for each axis.
pub type Ints = heapless::Vec<i32, { 2 * MAX_RANK }>;

impl Lowering<'_> {
    /// An input that must be there.
    pub fn input<'g>(&mut self, op: &Node<'g>, index: usize) -> Result<Tensor<'g>> {
        let slot = Slot::Input(index as u16);
        self.value(op.graph, op.tensor_index(slot)?, slot)
    }

    /// An input that may be absent.
    pub fn optional_input<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
    ) -> Result<Option<Tensor<'g>>> {
        if op.has_input(index) { self.input(op, index).map(Some) } else { Ok(None) }
    }

    /// Gives an output its memory, having checked the type and shape that the lowering worked out
    /// against those in the file.
    pub fn output<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
    ) -> Result<Tensor<'g>> {
        let mut output = self.sized_output(op, index, dtype, shape)?;
        if op.graph.stored.tensor(output.index)?.is_variable() {
            output.data = self.variable(op.graph, &output)?;
        } else {
            output.data = self.scratch(dtype.bytes(output.count()))?;
            self.define(op.graph, &output, output.data.space() == Space::Scratch)?;
        }
        Ok(output)
    }

    /// Makes an output the same bytes as `data`, with no step where it can.
    pub fn alias<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
        source: &Tensor<'_>,
    ) -> Result<Tensor<'g>> {
        let mut output = self.checked_output(op, index, dtype, shape)?;
        // Only a handle may become a handle: its place is trusted.
        if dtype.bits() == 0 || source.dtype.bits() == 0 {
            source.expect_type(dtype)?;
        }
        if dtype.bytes(output.count()) != source.data.len {
            let (expected, found) = (source.count(), output.count());
            return Err(Problem::Count { slot: output.slot, expected, found });
        }
        // State may change before the alias is read, and a constant may be aligned only for its type.
        let must_copy = source.data.space() == Space::State
            || (source.is_constant() && dtype.size() > source.dtype.size())
            || op.graph.stored.tensor(output.index)?.is_variable();
        if must_copy {
            output = self.output(op, index, dtype, shape)?;
            self.copy(source.data, output.data)?;
        } else {
            self.share(op.graph, source);
            output.data = source.data;
            self.define(op.graph, &output, false)?;
        }
        Ok(output)
    }

    /// An output that starts as a copy of `source`, for steps that change a part of it. No copy is
    /// made if nothing else reads `source`, so a loop that fills a tensor takes linear time.
    pub fn output_from<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        source: &Tensor<'_>,
    ) -> Result<Tensor<'g>> {
        self.output_from_reads(op, index, source, 1)
    }

    /// As [`output_from`](Self::output_from), where `reads` of `source` belong to this operator.
    pub(crate) fn output_from_reads<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        source: &Tensor<'_>,
        reads: u16,
    ) -> Result<Tensor<'g>> {
        if self.is_sole_owner(op, source, reads) {
            return self.take_over(op, index, source.dtype, source);
        }
        let output = self.output(op, index, source.dtype, &source.shape)?;
        self.copy(source.data, output.data)?;
        Ok(output)
    }

    /// Whether nothing sees the bytes of `source` but this operator, which has `reads` of it.
    pub(crate) fn is_sole_owner(&mut self, op: &Node<'_>, source: &Tensor<'_>, reads: u16) -> bool {
        self.record(op.graph, source.index)
            .is_ok_and(|record| record.value == TensorRecord::OWNED && record.reads_left == reads)
    }

    /// Hands the bytes of `source`, of which this operator is the sole owner, to an output.
    pub(crate) fn take_over<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        source: &Tensor<'_>,
    ) -> Result<Tensor<'g>> {
        let output = self.alias(op, index, dtype, &source.shape, source)?;
        if output.data == source.data {
            self.record(op.graph, output.index)?.value = TensorRecord::OWNED;
        }
        Ok(output)
    }

    /// Makes an output a constant, and gives its zeroed bytes to fill.
    pub fn constant_output(
        &mut self,
        op: &Node<'_>,
        index: usize,
        dtype: DType,
        shape: &[u32],
    ) -> Result<&mut [u8]> {
        let mut output = self.sized_output(op, index, dtype, shape)?;
        output.data = self.table::<u8>(dtype.bytes(output.count()) as usize)?.0;
        self.define(op.graph, &output, false)?;
        Ok(self.table_mut(output.data))
    }

    /// Whether this operator is the last to read an input, and so may overlap it. Only a hint: the
    /// planner decides.
    pub fn is_last_read(&mut self, op: &Node<'_>, input: &Tensor<'_>) -> bool {
        input.data.space() == Space::Scratch
            && self.record(op.graph, input.index).is_ok_and(|record| record.reads_left == 1)
    }

    /// The bytes of a constant or a table.
    pub fn constant(&self, data: Operand) -> Option<&[u8]> {
        match data.space() {
            Space::Model => self.model.file.get(data.range()),
            Space::Plan => self.workspace.plan().get(data.range()),
            Space::State | Space::Scratch => None,
        }
    }

    /// The values of a small int32 or int64 tensor that must be constant. Wider values saturate.
    pub fn ints(&self, tensor: &Tensor<'_>) -> Result<Ints> {
        tensor.expect_type(DType::I32 | DType::I64)?;
        let bytes = self.constant(tensor.data).ok_or(Problem::NotConstant(tensor.slot))?;
        let mut values = Ints::new();
        for element in bytes.chunks_exact(tensor.dtype.size() as usize) {
            let value = match element.try_into() {
                Ok(wide) => i64::from_le_bytes(wide).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
                Err(_) => bytemuck::pod_read_unaligned(element),
            };
            let (expected, found) = (values.capacity() as u32, tensor.count());
            values.push(value).map_err(|_| Problem::Count {
                slot: tensor.slot,
                expected,
                found,
            })?;
        }
        Ok(values)
    }

    /// The one value of an int32 or int64 tensor that must be constant.
    pub fn int(&self, tensor: &Tensor<'_>) -> Result<i32> {
        tensor.expect_count(1)?;
        Ok(self.ints(tensor)?.first().copied().unwrap_or_default())
    }

    /// A part of the model file, as an operand.
    pub fn model_operand(&self, part: &[u8]) -> Operand {
        let range = self.model_range(part);
        Operand::new(Space::Model, range.start as u32, part.len() as u32)
    }

    pub(super) fn model_range(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr().wrapping_sub(self.model.file.as_ptr().addr());
        if part.is_empty() { 0..0 } else { start..start.wrapping_add(part.len()) }
    }

    pub(crate) fn record(&mut self, graph: &Graph<'_>, index: i32) -> Result<&mut TensorRecord> {
        let count = graph.stored.tensor_count();
        if index as usize >= count {
            return Err(Problem::index("tensor", index, count));
        }
        Ok(self.workspace.tensor(graph.base + index as usize))
    }

    /// A tensor that has been written, or is a constant or a variable.
    pub fn value<'g>(&mut self, graph: &Graph<'g>, index: i32, slot: Slot) -> Result<Tensor<'g>> {
        let mut tensor = Tensor::stored(&graph.stored, index, slot)?;
        let record = *self.record(graph, index)?;
        match record.value {
            TensorRecord::DEFERRED => return Err(Problem::DynamicShape(slot)),
            TensorRecord::UNWRITTEN => tensor.data = self.stored_value(graph, &tensor)?,
            _ => {
                tensor.dtype = DType::from_integer(record.dtype).unwrap_or(tensor.dtype);
                if record.shape != 0 {
                    tensor.shape = *self.workspace.record(record.shape);
                }
                tensor.data =
                    Operand { place: record.place, len: tensor.dtype.bytes(tensor.count()) };
            }
        }
        Ok(tensor)
    }

    /// The value of a tensor that no operator has written.
    fn stored_value(&mut self, graph: &Graph<'_>, tensor: &Tensor<'_>) -> Result<Operand> {
        let stored = graph.stored.tensor(tensor.index)?;
        let bytes = graph.model.data(&stored)?;
        let (expected, found) = (tensor.dtype.bytes(tensor.count()), bytes.len() as u32);
        if tensor.dtype.bits() == 0 {
            return Err(Problem::UnsupportedType { slot: tensor.slot, found: tensor.dtype });
        } else if stored.is_variable() && (found == 0 || found == expected) {
            return self.initialised_variable(graph, tensor, self.model_operand(bytes));
        } else if found == 0 && expected > 0 {
            return Err(Problem::NotWritten(tensor.slot));
        } else if found < expected || (found > expected && tensor.dtype.size() > 0) {
            return Err(Problem::DataLength { slot: tensor.slot, expected, found });
        }

        let bytes = &bytes[..expected as usize];
        let data = self.model_operand(bytes);
        // The file is only four-aligned, so wider elements are copied wherever they lie in it.
        let size = tensor.dtype.size();
        if size <= 4 && data.offset().is_multiple_of(size.max(1)) {
            return Ok(data);
        }
        let (data, copy) = self.table(bytes.len())?;
        copy.copy_from_slice(bytes);
        self.store(graph, &Tensor { data, ..*tensor }, false)?;
        Ok(data)
    }

    /// The size of a tensor, if it is a constant.
    pub(super) fn constant_len(&mut self, graph: &Graph<'_>, index: i32) -> Option<u32> {
        let record = *self.record(graph, index).ok()?;
        let known = match record.value {
            TensorRecord::UNWRITTEN => !graph.stored.tensor(index).ok()?.is_variable(),
            TensorRecord::SHARED => Operand { place: record.place, len: 0 }.is_constant(),
            _ => false,
        };
        let tensor = known.then(|| self.value(graph, index, Slot::Input(0)).ok())??;
        (tensor.dtype != DType::Resource).then_some(tensor.data.len)
    }

    /// An output whose elements have a fixed width, so that it can be given memory.
    fn sized_output<'g>(
        &self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
    ) -> Result<Tensor<'g>> {
        if dtype.bits() == 0 {
            return Err(Problem::UnsupportedType {
                slot: Slot::Output(index as u16),
                found: dtype,
            });
        }
        self.checked_output(op, index, dtype, shape)
    }

    fn checked_output<'g>(
        &self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
    ) -> Result<Tensor<'g>> {
        let slot = Slot::Output(index as u16);
        self.checked(op.graph, op.tensor_index(slot)?, slot, dtype, shape)
    }

    /// A tensor with the type and shape that were worked out, if the file's agree where static.
    pub(crate) fn checked<'g>(
        &self,
        graph: &Graph<'g>,
        index: i32,
        slot: Slot,
        dtype: DType,
        shape: &[u32],
    ) -> Result<Tensor<'g>> {
        let (declared, stored) =
            (Tensor::stored(&graph.stored, index, slot)?, graph.stored.tensor(index)?);
        // A tensor list is held as one tensor of all its items.
        if declared.dtype != DType::Variant {
            declared.expect_type(dtype)?;
            if stored.has_rank() && self.settings.frames.is_none() && dtype != DType::Resource {
                declared.expect_rank(shape.len())?;
                let signature = stored.shape_signature()?;
                for (axis, &dim) in shape.iter().enumerate() {
                    if signature.get(axis) != Some(&-1) {
                        declared.expect_dim(axis, dim)?;
                    }
                }
            }
        }
        Ok(Tensor { dtype, shape: Shape::new(shape)?, ..declared })
    }

    /// Writes a tensor that has no value yet.
    pub(crate) fn define(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
        owned: bool,
    ) -> Result<()> {
        let stored = graph.stored.tensor(tensor.index)?;
        if self.record(graph, tensor.index)?.value != TensorRecord::UNWRITTEN
            || !graph.model.data(&stored)?.is_empty()
        {
            return Err(Problem::AlreadyWritten(tensor.slot));
        }
        self.store(graph, tensor, owned)
    }

    pub(crate) fn store(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
        owned: bool,
    ) -> Result<()> {
        let mut shape = plan::END;
        if *graph.stored.tensor(tensor.index)?.shape()? != *tensor.shape {
            shape = self.workspace.append(size_of::<Shape>())?;
            *self.workspace.record(shape) = tensor.shape;
        }
        let record = self.record(graph, tensor.index)?;
        let value = if owned { TensorRecord::OWNED } else { TensorRecord::SHARED };
        let (dtype, place) = (tensor.dtype as u8, tensor.data.place);
        *record = TensorRecord { value, dtype, place, shape, ..*record };
        Ok(())
    }

    /// Notes that another tensor has the bytes of `tensor`.
    pub(crate) fn share(&mut self, graph: &Graph<'_>, tensor: &Tensor<'_>) {
        if let Ok(record) = self.record(graph, tensor.index)
            && record.value == TensorRecord::OWNED
        {
            record.value = TensorRecord::SHARED;
        }
    }
}
