//! Loading a model, and reaching its inputs and outputs.

use crate::run::{Cursor, Kernels};
use crate::{LoadError, Operator, Options, Problem, Tensor, TensorError, TensorInfo, TensorMut};
use goldcrest_plan::plan::{self, ALIGN, Entry, Header, Memory, Operand, Port, Space};
use goldcrest_plan::prepare::prepare;

/// A model that is ready to run.
///
/// Inputs and outputs are numbered in the order of the model's subgraph. They share memory with
/// each other and with the layers between them, so **a run may overwrite its inputs**, and taking
/// an input ends the life of the outputs; [`Options::keep_inputs`] prevents both.
pub struct Interpreter<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) kernels: Kernels<'a>,
    pub(crate) entry: &'a Entry,
    pub(crate) cursor: Cursor,
    /// Identifies the model in a saved state; zero until it is first needed.
    pub(crate) fingerprint: u64,
    pub(crate) arena_used: usize,
}

impl<'a> Interpreter<'a> {
    /// Checks a .tflite model and plans its run in `arena`.
    ///
    /// The weights are read in place, so `model` must start at a multiple of four:
    /// [`include_model!`](crate::include_model) sees to that. Only `operators` are linked.
    ///
    /// # Errors
    /// Any bytes give an interpreter or an error. If the arena is too small,
    /// [`Problem::ArenaTooSmall`] says how much is needed.
    pub fn new(
        model: &'a [u8],
        arena: &'a mut [u8],
        operators: &'a [Operator],
    ) -> Result<Self, LoadError> {
        Self::with_options(model, arena, operators, Options::new())
    }

    /// As [`new`](Self::new), with options.
    pub fn with_options(
        model: &'a [u8],
        arena: &'a mut [u8],
        operators: &'a [Operator],
        options: Options<'_>,
    ) -> Result<Self, LoadError> {
        let (found, skipped) = (arena.len() as u32, arena.as_ptr().addr().wrapping_neg() % ALIGN);
        let too_small = |needed: usize, exact| {
            LoadError::from(Problem::ArenaTooSmall {
                needed: (needed + skipped) as u32,
                found,
                exact,
            })
        };
        let arena = arena.get_mut(skipped..).unwrap_or_default();
        let layout = prepare(model, arena, operators, &options.0).map_err(|e| match e.problem {
            Problem::ArenaTooSmall { needed, .. } => too_small(needed as usize, false),
            _ => e,
        })?;
        let cut = |arena: &'a mut [u8]| {
            let (plan, rest) = arena.split_at_mut_checked(layout.plan)?;
            let (state, scratch) = rest.split_at_mut_checked(layout.state)?;
            // As words, so that a firmware links no routine for clearing unaligned bytes.
            bytemuck::try_cast_slice_mut::<_, u32>(state).ok()?.fill(0);
            let memory = Memory { model, plan, state, scratch: scratch.get_mut(..layout.scratch)? };
            Self::from_memory(memory, Kernels::loaded(operators), layout.arena() + skipped)
        };
        cut(arena).ok_or_else(|| too_small(layout.arena(), true))
    }

    /// For a compiled model. `None` if the memory is too small or misaligned.
    #[inline]
    pub(crate) fn from_image(
        image: &'a [u8],
        kernels: Kernels<'a>,
        state: &'a mut [u8],
        scratch: &'a mut [u8],
    ) -> Option<Self> {
        let header: &Header = plan::record(image, 0)?;
        let fit = |memory: &'a mut [u8], len: u32| {
            let is_aligned = len == 0 || memory.as_ptr().addr().is_multiple_of(ALIGN);
            memory.get_mut(..len as usize).filter(|_| is_aligned)
        };
        let (state, scratch) =
            (fit(state, header.state_bytes)?, fit(scratch, header.scratch_bytes)?);
        let used = state.len() + scratch.len();
        Self::from_memory(Memory { model: image, plan: image, state, scratch }, kernels, used)
    }

    fn from_memory(memory: Memory<'a>, kernels: Kernels<'a>, arena_used: usize) -> Option<Self> {
        let entry = plan::record(memory.plan, Entry::offset(0))?;
        Some(Self { memory, kernels, entry, cursor: Cursor::Idle, fingerprint: 0, arena_used })
    }

    /// The smallest arena, at the same address, that this model loads and runs in.
    pub fn arena_used(&self) -> usize {
        self.arena_used
    }

    /// The number of inputs.
    pub fn input_count(&self) -> usize {
        self.entry.inputs as usize
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.entry.outputs as usize
    }

    /// An input, to fill. In a model with no state, a run that is under way is abandoned.
    ///
    /// # Errors
    /// [`TensorError::RunUnderWay`] in the middle of a run of a model that has state.
    pub fn input(&mut self, index: usize) -> Result<TensorMut<'_>, TensorError> {
        let port = port(self.ports().0, index)?;
        self.check_state_is_whole()?;
        if !self.has_outputs() || !self.keeps_inputs() {
            self.cursor = Cursor::Idle;
        }
        Ok(self.view_mut(port))
    }

    #[inline(always)]
    pub(crate) fn view_mut(&mut self, port: &'a Port) -> TensorMut<'_> {
        let info = self.describe(port);
        let Memory { state, scratch, .. } = &mut self.memory;
        let space = if port.data.space() == Space::State { state } else { scratch };
        TensorMut::new(info, space.get_mut(port.data.range()).unwrap_or_default())
    }

    /// An output of the run that has just finished.
    pub fn output(&self, index: usize) -> Result<Tensor<'_>, TensorError> {
        let port = port(self.ports().1, index)?;
        if !self.has_outputs() {
            return Err(TensorError::NoResult);
        }
        Ok(Tensor::new(self.describe(port), self.memory.bytes(port.data).unwrap_or_default()))
    }

    /// The name, type, shape and quantisation of an input.
    pub fn input_info(&self, index: usize) -> Result<TensorInfo<'a>, TensorError> {
        port(self.ports().0, index).map(|port| self.describe(port))
    }

    /// The name, type, shape and quantisation of an output.
    pub fn output_info(&self, index: usize) -> Result<TensorInfo<'a>, TensorError> {
        port(self.ports().1, index).map(|port| self.describe(port))
    }

    /// Where every run leaves an output. TFLM's API hands this out before the first run.
    #[doc(hidden)]
    pub fn output_address(&self, index: usize) -> Result<*const u8, TensorError> {
        let port = port(self.ports().1, index)?;
        Ok(self.memory.bytes(port.data).unwrap_or_default().as_ptr())
    }

    /// The index of the input with this name: the signature's, or else the tensor's own.
    pub fn input_index(&self, name: &str) -> Result<usize, TensorError> {
        self.find(self.ports().0, name)
    }

    /// The index of the output with this name: the signature's, or else the tensor's own.
    pub fn output_index(&self, name: &str) -> Result<usize, TensorError> {
        self.find(self.ports().1, name)
    }

    /// The keys of the model's signatures. The one for its first subgraph is selected at first.
    pub fn signatures(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let model = self.memory.model;
        let keys = self.entries().iter().filter_map(move |entry| model.get(entry.key.range()));
        keys.filter_map(|key| str::from_utf8(key).ok()).filter(|key| !key.is_empty())
    }

    /// Makes inputs, outputs and runs those of another signature. Signatures share their variables.
    pub fn select_signature(&mut self, key: &str) -> Result<(), TensorError> {
        let entry = self.entries().iter().find(|entry| self.name(entry.key) == key.as_bytes());
        let entry = entry.ok_or(TensorError::UnknownName)?;
        self.check_state_is_whole()?;
        (self.entry, self.cursor) = (entry, Cursor::Idle);
        Ok(())
    }

    /// Returns recurrent state and variables to how they were at load, and abandons any run.
    pub fn reset(&mut self) {
        self.memory.state.fill(0);
        self.cursor = Cursor::Idle;
    }

    /// A run that has changed some of the state must be finished, or given up on purpose.
    #[inline(always)]
    fn check_state_is_whole(&self) -> Result<(), TensorError> {
        let is_whole = !self.is_running() || self.memory.state.is_empty();
        if is_whole { Ok(()) } else { Err(TensorError::RunUnderWay) }
    }

    #[inline(always)]
    pub(crate) fn keeps_inputs(&self) -> bool {
        self.header().is_some_and(|header| header.keeps_inputs != 0)
    }

    pub(crate) fn header(&self) -> Option<&'a Header> {
        plan::record(self.memory.plan, 0)
    }

    fn entries(&self) -> &'a [Entry] {
        let count = self.header().map_or(0, |header| header.entries.into());
        plan::records(self.memory.plan, Entry::offset(0), count).unwrap_or_default()
    }

    pub(crate) fn ports(&self) -> (&'a [Port], &'a [Port]) {
        let count = self.input_count() + self.output_count();
        let ports = plan::records(self.memory.plan, self.entry.ports, count).unwrap_or_default();
        ports.split_at_checked(self.input_count()).unwrap_or_default()
    }

    fn name(&self, name: Operand) -> &'a [u8] {
        self.memory.model.get(name.range()).unwrap_or_default()
    }

    fn describe(&self, port: &'a Port) -> TensorInfo<'a> {
        TensorInfo::new(&port.info, self.name(port.name))
    }

    fn find(&self, ports: &[Port], name: &str) -> Result<usize, TensorError> {
        let index = ports.iter().position(|port| self.name(port.name) == name.as_bytes());
        index.ok_or(TensorError::UnknownName)
    }
}

pub(crate) fn port(ports: &[Port], index: usize) -> Result<&Port, TensorError> {
    ports.get(index).ok_or(TensorError::Index { found: index, count: ports.len() })
}

impl core::fmt::Debug for Interpreter<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Interpreter").field("arena_used", &self.arena_used).finish_non_exhaustive()
    }
}
