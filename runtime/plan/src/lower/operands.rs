//! An operator's inputs and outputs.
//!
//! rustc copies a returned [`Tensor`] twice, at a cost of about 150 bytes of code and as much
//! stack. So the lowerings that most firmwares link fill a [`Tensor::blank`] in place, with
//! `read_input` and `make_output`.

use super::{Lowering, Node, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Slot};
use crate::plan::Space;
use crate::shape::MAX_RANK;
use crate::workspace::TensorRecord;

/// The values of a small constant: axes, a shape, or two paddings for each axis.
pub type Ints = heapless::Vec<i32, { 2 * MAX_RANK }>;

/// As `collect`, for values that are known to fit.
pub(crate) fn collect_ints(mut values: impl Iterator<Item = i32>) -> Result<Ints> {
    let mut ints = Ints::new();
    values.try_for_each(|value| ints.push(value)).or(Err(Problem::BrokenPlan))?;
    Ok(ints)
}

impl Lowering<'_> {
    /// An input that must be there.
    #[inline(never)]
    pub fn input<'g>(&mut self, op: &Node<'g>, index: usize) -> Result<Tensor<'g>> {
        Tensor::build(|input| self.read_input(input, op, index))
    }

    /// [`input`](Self::input), in place.
    #[inline(never)]
    pub fn read_input<'g>(
        &mut self,
        input: &mut Tensor<'g>,
        op: &Node<'g>,
        index: usize,
    ) -> Result<()> {
        op.read_declared(input, Slot::Input(index as u16))?;
        self.look_up(op.graph, input)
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
    #[inline(never)]
    pub fn output<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
    ) -> Result<Tensor<'g>> {
        Tensor::build(|output| self.make_output(output, op, index, (dtype, shape), None))
    }

    /// Makes an output the same bytes as `source`, with no step where it can.
    #[inline(never)]
    pub fn alias<'g>(
        &mut self,
        op: &Node<'g>,
        index: usize,
        dtype: DType,
        shape: &[u32],
        source: &Tensor<'_>,
    ) -> Result<Tensor<'g>> {
        Tensor::build(|output| self.make_output(output, op, index, (dtype, shape), Some(source)))
    }

    /// [`output`](Self::output), or with a `source` [`alias`](Self::alias), in place.
    #[inline(never)]
    pub fn make_output<'g>(
        &mut self,
        output: &mut Tensor<'g>,
        op: &Node<'g>,
        index: usize,
        (dtype, shape): (DType, &[u32]),
        source: Option<&Tensor<'_>>,
    ) -> Result<()> {
        op.read_declared(output, Slot::Output(index as u16))?;
        self.set_type_and_shape(op.graph, output, dtype, shape)?;
        let is_variable = op.graph.is_variable(output.index);
        // Refuse an operator that reads its own output. Its lowering could otherwise read the new
        // memory as if it held a value.
        if !is_variable
            && let Some(input) = op.stored.inputs.iter().position(|&input| input == output.index)
        {
            return Err(Problem::NotWritten(Slot::Input(input as u16)));
        }
        if let Some(source) = source {
            // Only a handle may be aliased as a handle, because a handle's offset is used without a
            // check.
            if dtype.bits() == 0 || source.dtype.bits() == 0 {
                source.expect_type(dtype)?;
            }
            if output.byte_len() != source.data.len {
                return Err(Problem::Count {
                    slot: output.slot,
                    expected: source.count(),
                    found: output.count(),
                });
            }
            // Copy instead of aliasing in two cases: state may change before the alias is read, and
            // a constant is aligned only for its own type.
            let is_widened = source.is_constant() && dtype.size() > source.dtype.size();
            if !(is_variable || source.is_variable() || is_widened) {
                self.share(op.graph, source);
                output.data = source.data;
                return self.define(op.graph, output, false);
            }
        }
        if is_variable {
            self.make_variable(op.graph, output)?;
        } else {
            self.allocate(op.graph, output, true)?;
        }
        source.map_or(Ok(()), |source| self.copy(source.data, output.data))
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

    /// Whether only this operator, which reads `source` `reads` times, still uses the bytes of
    /// `source`.
    pub(crate) fn is_sole_owner(&mut self, op: &Node<'_>, source: &Tensor<'_>, reads: u16) -> bool {
        self.record(op.graph, source.index)
            .is_some_and(|record| record.value == TensorRecord::OWNED && record.reads_left == reads)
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
        if output.data == source.data
            && let Some(record) = self.record(op.graph, output.index)
        {
            record.value = TensorRecord::OWNED;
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
        let mut output = op.declared(Slot::Output(index as u16))?;
        self.set_type_and_shape(op.graph, &mut output, dtype, shape)?;
        output.expect_sized()?;
        output.data = self.table::<u8>(output.byte_len() as usize)?.0;
        self.define(op.graph, &output, false)?;
        self.table_mut(output.data)
    }

    /// Whether this operator is the last to read an input, and so may overlap it. Only a hint: the
    /// planner decides.
    pub fn is_last_read(&mut self, op: &Node<'_>, input: &Tensor<'_>) -> bool {
        input.data.space() == Space::Scratch
            && self.record(op.graph, input.index).is_some_and(|record| record.reads_left == 1)
    }

    /// The values of a small int32 or int64 tensor that must be constant. Wider values saturate.
    #[inline(never)]
    pub fn ints(&self, tensor: &Tensor<'_>) -> Result<Ints> {
        let mut values = Ints::new();
        self.read_ints(&mut values, tensor)?;
        Ok(values)
    }

    #[inline(never)]
    /// [`ints`](Self::ints), added to `values`.
    pub fn read_ints(&self, values: &mut Ints, tensor: &Tensor<'_>) -> Result<()> {
        tensor.expect_type(DType::I32 | DType::I64)?;
        let bytes = self.constant(tensor.data).ok_or(Problem::NotConstant(tensor.slot))?;
        let mut words = bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
        while let Some(low) = words.next() {
            let high = if tensor.dtype == DType::I64 { words.next() } else { None };
            let value =
                high.filter(|&high| high != low >> 31).map_or(low, |high| (high >> 31) ^ i32::MAX);
            let (expected, found) = (values.capacity() as u32, tensor.count());
            values.push(value).map_err(|_| Problem::Count {
                slot: tensor.slot,
                expected,
                found,
            })?;
        }
        Ok(())
    }

    /// The one value of an int32 or int64 tensor that must be constant.
    pub fn int(&self, tensor: &Tensor<'_>) -> Result<i32> {
        tensor.expect_count(1)?;
        Ok(self.ints(tensor)?.first().copied().unwrap_or_default())
    }
}
