//! Emits steps, tables and jumps.

use super::Lowering;
use crate::error::{Fault, Problem, Result};
use crate::kernel::basic::{self, Jump};
use crate::kernel::{Kernel, KernelId};
use crate::limits::Limit;
use crate::plan::{END, Flow, Io, MAX_OUTPUTS, Memory, Operand, Space, Step, StepHeader};
use bytemuck::Pod;
use goldcrest_kernels::slices::copy;

/// A step that a jump can lead to, or a jump that has no target yet.
#[derive(Clone, Copy)]
pub struct Label(u32);

impl Lowering<'_> {
    /// Temporary memory, which is live from the first step that uses it to the last. To write it, a
    /// step lists it among its outputs.
    pub fn scratch(&mut self, bytes: u32) -> Result<Operand> {
        if bytes == 0 {
            Ok(Operand::NONE)
        } else if self.folding {
            Ok(self.table::<u8>(bytes as usize)?.0)
        } else {
            Ok(Operand::new(Space::Scratch, self.workspace.add_buffer(bytes)?, bytes))
        }
    }

    /// A zeroed constant table to fill. On the device it costs RAM.
    #[inline]
    pub fn table<T: Pod>(&mut self, count: usize) -> Result<(Operand, &mut [T])> {
        let len = count.saturating_mul(size_of::<T>());
        let at = self.workspace.append(len)?;
        Ok((Operand::new(Space::Plan, at, len as u32), self.workspace.records(at, count)?))
    }

    /// A table that holds `items`; absent if there are none.
    #[inline(never)]
    pub(crate) fn table_of<T: Pod>(&mut self, items: &[T]) -> Result<Operand> {
        if items.is_empty() {
            return Ok(Operand::NONE);
        }
        let (operand, table) = self.table(items.len())?;
        copy(items, table).ok_or(Problem::BrokenPlan)?;
        Ok(operand)
    }

    /// A table that [`table`](Self::table) made.
    #[inline]
    pub fn table_mut<T: Pod>(&mut self, table: Operand) -> Result<&mut [T]> {
        self.workspace.records(table.offset(), table.len as usize / size_of::<T>())
    }

    /// Makes a table of `count` elements from the bytes of constants, which may be tables too.
    /// `fill` gets the bytes of each source; none for one that is absent or not constant.
    #[inline]
    pub fn table_from<T: Pod, const N: usize>(
        &mut self,
        count: usize,
        sources: [Operand; N],
        fill: impl FnOnce(&mut [T], [&[u8]; N]),
    ) -> Result<Operand> {
        let table = self.table::<T>(count)?.0;
        let (plan, new) = self.workspace.split_plan(table.offset()).ok_or(Problem::BrokenPlan)?;
        let sources = sources.map(|source| match source.space() {
            Space::Model => self.model.file.get(source.range()).unwrap_or_default(),
            Space::Plan => plan.get(source.range()).unwrap_or_default(),
            Space::State | Space::Scratch => &[],
        });
        let new = new.get_mut(..table.len as usize).unwrap_or_default();
        fill(bytemuck::try_cast_slice_mut(new).unwrap_or_default(), sources);
        Ok(table)
    }

    /// Adds a step. List an operand that is both read and written only among the outputs. A step
    /// whose first output is empty has nothing to do, and is left out.
    #[inline(always)]
    pub fn emit<P: Pod>(
        &mut self,
        kernel: Kernel,
        params: &P,
        inputs: &[Operand],
        outputs: &[Operand],
    ) -> Result<()> {
        // Pass on only the name. A reference to the code here would link the kernel even when its
        // row leaves it out.
        self.emit_named(kernel.name, bytemuck::bytes_of(params), inputs, outputs).map(|_| ())
    }

    /// Adds a step whose first output may overlap its first input, by starting at least `lead`
    /// bytes before it. The kernel takes the two with [`Io::in_out`].
    #[inline(always)]
    pub fn emit_overlapping<P: Pod>(
        &mut self,
        kernel: Kernel,
        params: &P,
        inputs: &[Operand],
        outputs: &[Operand],
        lead: u32,
    ) -> Result<()> {
        let at = self.emit_named(kernel.name, bytemuck::bytes_of(params), inputs, outputs)?;
        self.allow_overlap(at, inputs, outputs, lead)
    }

    pub(crate) fn allow_overlap(
        &mut self,
        at: u32,
        inputs: &[Operand],
        outputs: &[Operand],
        lead: u32,
    ) -> Result<()> {
        if let ([input, other_inputs @ ..], [output, other_outputs @ ..]) = (inputs, outputs)
            && at != END
            && input.space() == Space::Scratch
            && output.space() == Space::Scratch
            && !other_inputs.iter().chain(other_outputs).any(|other| other.place == input.place)
            && self.workspace.buffer(output.offset())?.first == at
        {
            self.workspace.buffer(input.offset())?.allow_overlap(output.offset(), lead);
        }
        Ok(())
    }

    /// Returns the offset of the step, or [`END`] if none was added.
    pub(crate) fn emit_named(
        &mut self,
        name: &str,
        params: &[u8],
        inputs: &[Operand],
        outputs: &[Operand],
    ) -> Result<u32> {
        if outputs.first().is_some_and(|output| output.len == 0) {
            return Ok(END);
        }
        self.check_operands(inputs, outputs)?;
        let site = self.current.site;
        let kernel = self.kernel_id(name).ok_or(Problem::KernelLeftOut)?;
        #[cfg(feature = "host")]
        self.notify(|listener| listener.kernel_used(KernelId(kernel)));
        let header = StepHeader::new(site, kernel, [inputs.len(), outputs.len(), params.len()]);
        let at = self.append_step(header, params)?;
        for (index, &operand) in inputs.iter().chain(outputs).enumerate() {
            *self.workspace.record(StepHeader::operand_at(at, index))? = match operand.space() {
                // When folding, the plan so far is used as the scratch space.
                Space::Plan if self.folding => {
                    Operand::new(Space::Scratch, operand.offset(), operand.len)
                }
                Space::Scratch => self.keep_live(operand, at).map(|()| operand)?,
                _ => operand,
            };
        }

        if self.folding {
            self.run_now(at).map_err(Problem::Constant)?;
            self.workspace.truncate(at);
            return Ok(END);
        }
        self.link_to(at)?;
        Ok(at)
    }

    /// Appends a step with space for its operands. It is not yet linked into the chain of steps.
    #[inline]
    fn append_step(&mut self, header: StepHeader, params: &[u8]) -> Result<u32> {
        let params_at = StepHeader::operand_at(0, header.operand_count());
        let at = self.workspace.append(params_at as usize + params.len())?;
        *self.workspace.record(at)? = header;
        copy(params, self.workspace.records(at + params_at, params.len())?)
            .ok_or(Problem::BrokenPlan)?;
        Ok(at)
    }

    /// Gives the step that was added last another input.
    pub(crate) fn replace_last_step_input(&mut self, index: usize, input: Operand) -> Result<()> {
        *self.workspace.record(StepHeader::operand_at(self.link, index))? = input;
        self.keep_live(input, self.link)
    }

    /// The step that was added last, if it runs `kernel`.
    #[inline(always)]
    pub(crate) fn last_step_of(&self, kernel: Kernel) -> Option<Step<'_>> {
        let step = Step::read(self.workspace.plan(), self.link)?;
        // Rows number their kernels differently, so the name is what identifies a kernel.
        (KernelId(step.header.kernel).find(self.operators)?.name == kernel.name).then_some(step)
    }

    /// Makes the step at `at` the last of the chain.
    fn link_to(&mut self, at: u32) -> Result<()> {
        *self.workspace.record(self.link)? = at;
        self.link = at;
        Ok(())
    }

    fn check_operands(&self, inputs: &[Operand], outputs: &[Operand]) -> Result<()> {
        if inputs.len() > u8::MAX.into() || outputs.len() > MAX_OUTPUTS {
            return Err(Problem::Limit(Limit::Operands));
        }
        for (i, output) in outputs.iter().enumerate().filter(|(_, output)| output.len > 0) {
            if output.is_constant() && !(self.folding && output.space() == Space::Plan) {
                return Err(Problem::Invalid("the operator's state is a constant"));
            }
            if inputs.iter().chain(outputs.iter().take(i)).any(|other| other == output) {
                return Err(Problem::Invalid("the operator uses a tensor that it writes twice"));
            }
        }
        Ok(())
    }

    /// Kernel `index` of the current row, so that one lowering can serve many rows. It fails if
    /// `exact_kernels` has removed the kernel from the end of the row's list.
    pub fn row_kernel(&self, index: usize) -> Result<Kernel> {
        let kernel = KernelId::new(self.current.row, index as u16).find(self.operators);
        kernel.copied().ok_or(Problem::KernelLeftOut)
    }

    fn kernel_id(&self, name: &str) -> Option<u16> {
        for row in [self.current.row, 0] {
            let KernelId(mut id) = KernelId::new(row, 0);
            while let Some(kernel) = KernelId(id).find(self.operators) {
                if kernel.name == name && !name.is_empty() {
                    return Some(id);
                }
                id += 1;
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn keep_live(&mut self, operand: Operand, time: u32) -> Result<()> {
        self.workspace.mark_live(operand, time).ok_or(Problem::BrokenPlan)
    }

    /// Runs the step at `at`, which is the last thing in the plan.
    #[inline(never)]
    fn run_now(&mut self, at: u32) -> Result<(), Fault> {
        let (constants, step) = self.workspace.split_plan(at).ok_or(Fault::BrokenPlan)?;
        let step = Step::read(step, 0).ok_or(Fault::BrokenPlan)?;
        let kernel = KernelId(step.header.kernel).find(self.operators).ok_or(Fault::BrokenPlan)?;
        let mut memory =
            Memory { model: self.model.file, plan: &[], state: &mut [], scratch: constants };
        let mut flow = Flow::Again(0);
        while let Flow::Again(progress) = flow {
            flow = Io::run(kernel.run, &step, &mut memory, progress, false)?;
        }
        Ok(())
    }

    /// Adds a step that copies `from` to `to`, which is as long.
    pub fn copy(&mut self, from: Operand, to: Operand) -> Result<()> {
        if from.len != to.len {
            return Err(Problem::Invalid("two tensors that must be the same size are not"));
        }
        if from == to { Ok(()) } else { self.copy_same_size(from, to) }
    }

    /// [`copy`](Self::copy) without its check and message, which every firmware would link.
    pub(super) fn copy_same_size(&mut self, from: Operand, to: Operand) -> Result<()> {
        self.emit(basic::COPY, &(), &[from], &[to])
    }

    /// Adds a step that repeats the little-endian `element`, of `size` bytes, all through `to`.
    pub fn fill(&mut self, to: Operand, element: i64, size: u32) -> Result<()> {
        let mut pattern = element.to_le_bytes();
        for i in size.max(1) as usize..pattern.len() {
            pattern[i] = pattern[i - size.max(1) as usize];
        }
        self.emit(basic::FILL, &pattern, &[], &[to])
    }

    /// Marks this place in the chain of steps.
    pub fn label(&mut self) -> Result<Label> {
        self.emit_named(basic::LABEL.name, &[], &[], &[]).map(Label)
    }

    /// Adds a forward jump, whose target [`jump_here`](Self::jump_here) sets later. The condition
    /// is true if the first byte of `condition` is not zero, and false if it is absent. The jump is
    /// taken if the condition equals `when`.
    pub fn jump(&mut self, condition: Operand, when: bool) -> Result<Label> {
        let jump = Jump { target: END, when: when.into() };
        self.emit_named(basic::JUMP.name, bytemuck::bytes_of(&jump), &[condition], &[]).map(Label)
    }

    /// Makes this place the target of an earlier jump.
    pub fn jump_here(&mut self, jump: Label) -> Result<()> {
        let here = self.label()?;
        self.set_jump_target(jump, here)
    }

    fn set_jump_target(&mut self, jump: Label, target: Label) -> Result<()> {
        self.workspace.record::<Jump>(jump.0 + Jump::OFFSET)?.target = target.0;
        Ok(())
    }

    /// Jumps back to `start`. A buffer that was written before the loop and is used inside it stays
    /// live for the whole loop.
    pub fn repeat_from(&mut self, start: Label) -> Result<()> {
        let end = self.jump(Operand::NONE, false)?;
        self.set_jump_target(end, start)?;
        self.each_scratch_operand(start.0, &mut |cx, at| {
            let operand = *cx.workspace.record::<Operand>(at).ok()?;
            let is_from_before = cx.workspace.buffer(operand.offset()).ok()?.first < start.0;
            if is_from_before { cx.workspace.mark_live(operand, end.0) } else { Some(()) }
        })
    }

    /// Calls `visit` with the offset of each scratch operand, from step `at` to the chain's end.
    #[inline(always)]
    pub(crate) fn each_scratch_operand(
        &mut self,
        mut at: u32,
        visit: &mut dyn FnMut(&mut Self, u32) -> Option<()>,
    ) -> Result<()> {
        while at != END {
            let header = *self.workspace.record::<StepHeader>(at)?;
            for index in 0..header.operand_count() {
                let operand = StepHeader::operand_at(at, index);
                if self.workspace.record::<Operand>(operand)?.space() == Space::Scratch {
                    visit(self, operand).ok_or(Problem::BrokenPlan)?;
                }
            }
            at = header.next;
        }
        Ok(())
    }
}
