//! Constants that are stored compressed or sparse.
//!
//! They stay encoded in flash. A step expands one into scratch just before each operator that reads
//! it, so it takes RAM only while that operator runs. The decoders belong to rows of the operator
//! table, and a firmware without those rows links only [`Lowering::look_up_encoded`].

use super::graph::FOLDED_BYTES;
use super::{Graph, Lowering, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result};
use crate::kernel::basic::Basic;
use crate::kernel::{Kernel, KernelId};
use crate::plan::{END, Operand, Step, StepHeader};
use crate::shape::MAX_RANK;
use crate::tflite::Opcode;
use bytemuck::Pod;
use heapless::Vec;

/// The most inputs of a decoding step: those of a sparse tensor with two levels for each axis.
pub(crate) const MAX_DECODER_INPUTS: usize = 2 + 4 * MAX_RANK;

/// The most bytes of parameters of a decoding step.
const MAX_DECODER_PARAMS: usize = 24;

/// Gives a tensor its value if it is stored in this decoder's format, and says whether it is.
pub type Decoder = fn(&mut Lowering<'_>, &Graph<'_>, &mut Tensor<'_>) -> Result<bool>;

impl Lowering<'_> {
    /// Calls the decoder for a tensor that is sparse, or whose model has compression metadata.
    /// Returns whether the tensor was encoded.
    #[inline(never)]
    pub(super) fn look_up_encoded(
        &mut self,
        graph: &Graph<'_>,
        tensor: &mut Tensor<'_>,
        is_sparse: bool,
    ) -> Result<bool> {
        let opcode = if is_sparse { Opcode::DENSIFY } else { Opcode::CUSTOM };
        for (index, row) in self.operators.iter().enumerate() {
            if let Some(decoder) = row.decoder
                && row.opcode == opcode
            {
                #[cfg(feature = "host")]
                self.notify(|listener| listener.row_chosen(index));
                let reader = core::mem::replace(&mut self.current.row, index as u16 + 1);
                let outcome = decoder(self, graph, tensor);
                self.current.row = reader;
                return outcome;
            }
        }
        Err(Problem::DecoderLeftOut { is_sparse })
    }

    /// Checks encoded data, and returns the operand into which `kernel` expands it. When `kernel`
    /// is run with no output, it must check its inputs and do nothing else.
    #[inline(always)]
    pub(crate) fn decode<P: Pod>(
        &mut self,
        tensor: &Tensor<'_>,
        kernel: Kernel,
        params: &P,
        inputs: &[Operand],
    ) -> Result<Operand> {
        const { assert!(size_of::<P>() <= MAX_DECODER_PARAMS) };
        self.decode_named(tensor, kernel.name, bytemuck::bytes_of(params), inputs)
    }

    fn decode_named(
        &mut self,
        tensor: &Tensor<'_>,
        kernel: &str,
        params: &[u8],
        inputs: &[Operand],
    ) -> Result<Operand> {
        // Lowerings need the values of shapes, axes and integer biases, so those are expanded now.
        let is_index_or_bias =
            matches!(tensor.dtype, DType::I32 | DType::I64) && tensor.shape.len() <= 1;
        let is_folded = self.folding || is_index_or_bias || tensor.byte_len() <= FOLDED_BYTES;
        // An empty tensor has no data to check, and may still have a very long axis to walk.
        if tensor.count() > 0 {
            self.run_at_load(kernel, params, inputs, &[])?;
        }
        if is_folded {
            let output = self.table::<u8>(tensor.byte_len() as usize)?.0;
            return self.run_at_load(kernel, params, inputs, &[output]).map(|()| output);
        }
        let output = self.scratch(tensor.byte_len())?;
        let at = self.emit_named(kernel, params, inputs, &[output])?;
        if self.latest_decoding_steps().last().is_none_or(|(last, _)| last != at) {
            self.decoding_steps = at;
        }
        Ok(output)
    }

    fn run_at_load(
        &mut self,
        kernel: &str,
        params: &[u8],
        inputs: &[Operand],
        outputs: &[Operand],
    ) -> Result<()> {
        let was_folding = core::mem::replace(&mut self.folding, true);
        let outcome = self.emit_named(kernel, params, inputs, outputs);
        self.folding = was_folding;
        outcome.map(|_| ())
    }

    /// The latest consecutive steps that decode constants, with their offsets.
    fn latest_decoding_steps(&self) -> impl Iterator<Item = (u32, Step<'_>)> {
        let read = |at| {
            let step = Step::read(self.workspace.plan(), at).filter(|_| at != END)?;
            let row = self.operators.get(KernelId(step.header.kernel).row()?)?;
            row.has_decoding_kernels.then_some((at, step))
        };
        core::iter::successors(read(self.decoding_steps), move |(_, step)| read(step.header.next))
    }

    /// The offset of the step that decodes a constant into `data`, if one has just done so.
    pub(crate) fn decoding_step(&self, data: Operand) -> Option<u32> {
        self.latest_decoding_steps().find(|(_, step)| step.outputs == [data]).map(|(at, _)| at)
    }

    /// Lets `lower` emit the kernels of the row that the decoding step at `at` came from.
    pub(crate) fn as_decoder<T>(
        &mut self,
        at: u32,
        lower: &mut dyn FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let kernel = KernelId(self.workspace.record::<StepHeader>(at)?.kernel);
        let row = kernel.row().map_or(0, |row| row as u16 + 1);
        let reader = core::mem::replace(&mut self.current.row, row);
        let outcome = lower(self);
        self.current.row = reader;
        outcome
    }

    /// Runs the decoding step at `at` now, into a new table. Call it within
    /// [`as_decoder`](Self::as_decoder).
    pub(crate) fn decode_now(&mut self, at: u32) -> Result<Operand> {
        const BROKEN: Problem = Problem::BrokenPlan;
        let step = Step::read(self.workspace.plan(), at).ok_or(BROKEN)?;
        let kernel = KernelId(step.header.kernel).find(self.operators).ok_or(BROKEN)?;
        let inputs = Vec::<_, MAX_DECODER_INPUTS>::from_slice(step.inputs).map_err(|_| BROKEN)?;
        let params = Vec::<_, MAX_DECODER_PARAMS>::from_slice(step.params).map_err(|_| BROKEN)?;
        let len = step.outputs.first().ok_or(BROKEN)?.len;
        let output = self.table::<u8>(len as usize)?.0;
        self.run_at_load(kernel.name, &params, &inputs, &[output]).map(|()| output)
    }

    /// Gives an encoded constant the bytes that `decode` returns, unless the current operator has
    /// decoded it already. Lowerings read an input more than once.
    pub(crate) fn decode_once(
        &mut self,
        graph: &Graph<'_>,
        tensor: &mut Tensor<'_>,
        decode: &mut dyn FnMut(&mut Self, &Tensor<'_>) -> Result<Operand>,
    ) -> Result<()> {
        if graph.is_variable(tensor.index) {
            return Err(Problem::Unsupported("a variable that is compressed or sparse"));
        }
        let step = self.record_of(graph, tensor)?.shape;
        if step != END && self.is_of_current_operator(step)? {
            let inputs = self.workspace.record::<StepHeader>(step)?.inputs;
            tensor.data = *self.workspace.record(StepHeader::operand_at(step, inputs.into()))?;
            return Ok(());
        }
        tensor.data = decode(self, tensor)?;
        if tensor.is_constant() {
            return self.store(graph, tensor, false);
        }
        self.record_of(graph, tensor)?.shape = self.link;
        Ok(())
    }

    /// Whether the steps from `at` on all belong to the current operator, and always run together.
    fn is_of_current_operator(&mut self, mut at: u32) -> Result<bool> {
        let site = self.current.site;
        while at != END {
            let header = *self.workspace.record::<StepHeader>(at)?;
            if (header.subgraph, header.operator) != (site.subgraph, site.index)
                || [Basic::Jump.id(), Basic::Label.id()].contains(&KernelId(header.kernel))
            {
                return Ok(false);
            }
            at = header.next;
        }
        Ok(true)
    }
}
