//! The step of a user's operator. The step holds the type and shape of each of its tensors, so the
//! user's code only has to give output shapes and a scratch size at load.
//!
//! The step's inputs are the options, a table with an [`Info`] for every tensor, and then the
//! operator's inputs. Its outputs are the operator's outputs, and then the scratch.

use crate::operator::{Lower, Operator, Oracle};
use crate::ops::prelude::*;
use crate::plan::Run;
use crate::plan::{Info, MAX_OUTPUTS};
use heapless::Vec;

const MAX_INPUTS: usize = 16;
const EXTRA_INPUTS: usize = 2;
const KERNEL_NAME: &str = "custom";

/// The kernel that runs a user's code.
pub const fn kernel(run: Run) -> Kernel {
    Kernel::new(KERNEL_NAME, run)
}

/// The row of a user's operator.
pub const fn row(name: &'static str, lower: Lower, kernels: &'static [Kernel]) -> Operator {
    Operator::new((Opcode::CUSTOM, name), &[], &[], lower, kernels, (name, Oracle::Mathematics))
}

/// The options, tensors and scratch size of one custom operator in a model, before its step is
/// emitted.
pub struct Outline<'m> {
    /// Its options.
    pub options: &'m [u8],
    inputs: Vec<Option<Info>, MAX_INPUTS>,
    /// Its outputs.
    pub outputs: Vec<Info, { MAX_OUTPUTS - 1 }>,
    /// The bytes of scratch that it wants.
    pub scratch: u32,
}

impl<'m> Outline<'m> {
    /// Reads the operator, with the output shapes that the file stores.
    pub fn read(cx: &mut Lowering, op: &Node<'m>) -> Result<Self> {
        let too_many = Problem::Unsupported("a custom operator with over 16 inputs or 5 outputs");
        let options = op.custom_options();
        let mut this = Self { options, inputs: Vec::new(), outputs: Vec::new(), scratch: 0 };
        for index in 0..op.input_count() {
            let input = cx.optional_input(op, index)?.map(|input| input.info());
            this.inputs.push(input).map_err(|_| too_many)?;
        }
        for index in 0..op.output_count() {
            this.outputs
                .push(op.declared(Slot::Output(index as u16))?.info())
                .map_err(|_| too_many)?;
        }
        Ok(this)
    }

    /// An input that must be there.
    pub fn input(&self, index: usize) -> Result<&Info> {
        self.inputs
            .get(index)
            .and_then(Option::as_ref)
            .ok_or(Problem::Missing(Slot::Input(index as u16)))
    }

    /// Gives an output a shape.
    pub fn set_output_shape(&mut self, index: usize, shape: &[u32]) -> Result<()> {
        let output =
            self.outputs.get_mut(index).ok_or(Problem::Missing(Slot::Output(index as u16)))?;
        output.shape = Shape::new(shape)?;
        Ok(())
    }

    /// Gives an output the shape of an input.
    pub fn set_output_like(&mut self, index: usize, input: usize) -> Result<()> {
        let shape = self.input(input)?.shape;
        self.set_output_shape(index, &shape)
    }

    /// Emits the step.
    pub fn emit(&self, cx: &mut Lowering, op: &Node) -> Result<()> {
        let (table, infos) = cx.table::<Info>(self.inputs.len() + self.outputs.len())?;
        let described = self.inputs.iter().map(|info| info.unwrap_or(Zeroable::zeroed()));
        infos
            .iter_mut()
            .zip(described.chain(self.outputs.iter().copied()))
            .for_each(|(to, from)| *to = from);

        let mut inputs = [Operand::NONE; EXTRA_INPUTS + MAX_INPUTS];
        (inputs[0], inputs[1]) = (cx.model_operand(self.options), table);
        let inputs = inputs.at_mut(..EXTRA_INPUTS + self.inputs.len())?;
        for (index, data) in inputs.at_mut(EXTRA_INPUTS..)?.iter_mut().enumerate() {
            *data = cx.optional_input(op, index)?.map_or(Operand::NONE, |input| input.data);
        }
        let mut outputs = [Operand::NONE; MAX_OUTPUTS];
        for (index, info) in self.outputs.iter().enumerate() {
            *outputs.at_mut(index)? = cx.output(op, index, info.dtype(), &info.shape)?.data;
        }
        *outputs.at_mut(self.outputs.len())? = cx.scratch(self.scratch)?;
        cx.emit_named(KERNEL_NAME, &[], inputs, outputs.at(..=self.outputs.len())?).map(|_| ())
    }
}

/// The operands of a custom operator's step, during a run.
pub struct Operands<'a> {
    /// The operator's options.
    pub options: &'a [u8],
    inputs: &'a [Info],
    outputs: &'a [Info],
}

impl<'a> Operands<'a> {
    /// Reads the descriptions.
    pub fn read(io: &Io<'a>) -> Result<Self, Fault> {
        let infos = io.input::<Info>(1)?.split_at_checked(io.input_count() - EXTRA_INPUTS);
        let (inputs, outputs) = infos.ok_or(Fault::BrokenPlan)?;
        Ok(Self { options: io.input(0)?, inputs, outputs })
    }

    /// An input, with its bytes.
    pub fn input(&self, io: &Io<'a>, index: usize) -> Result<(&'a Info, &'a [u8]), Fault> {
        let info = info_at(self.inputs, index)?;
        let bytes = io.input(EXTRA_INPUTS + index)?;
        expect_present(info, bytes.len(), "the custom operator asks for an input that is absent")
            .map(|()| (info, bytes))
    }

    /// An output, with its bytes.
    pub fn output(&self, io: &mut Io<'a>, index: usize) -> Result<(&'a Info, &'a mut [u8]), Fault> {
        let info = info_at(self.outputs, index)?;
        let bytes = io.output(index)?;
        expect_present(info, bytes.len(), "the custom operator takes an output twice")
            .map(|()| (info, bytes))
    }

    /// The scratch.
    pub fn scratch(&self, io: &mut Io<'a>) -> Result<&'a mut [u8], Fault> {
        io.output(self.outputs.len())
    }
}

fn info_at(infos: &[Info], index: usize) -> Result<&Info, Fault> {
    infos.get(index).ok_or(Fault::Index { found: index as i32, count: infos.len() as u32 })
}

fn expect_present(info: &Info, len: usize, otherwise: &'static str) -> Result<(), Fault> {
    if info.dtype().bytes(info.shape.count()) as usize == len {
        Ok(())
    } else {
        Err(Fault::Invalid(otherwise))
    }
}
