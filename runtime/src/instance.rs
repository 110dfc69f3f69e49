//! What the struct of a [`model`](crate::model) holds: a compiled model, and its memory as arrays.
//!
//! Taking a typed input cannot return an error, and must not panic. So the compiler has to see that
//! the input is inside the memory. It cannot see that for the slices of an [`Interpreter`], so an
//! instance keeps arrays, and lends them to an interpreter for each call.

use crate::arena::of_constant_size;
use crate::run::{Cursor, Dispatch, Kernels, poll_steps};
use crate::state::saved_len;
use crate::{Element, Fault, Input, Interpreter, Output, Quantization, RunError, Site};
use crate::{Tensor, TensorInfo};
use bytemuck::{must_cast_slice, must_cast_slice_mut};
use goldcrest_plan::plan::{self, Entry, Memory, Operand, Port, Space};

/// The state of an instance. The sizes are in words.
pub enum State<'a, const IN_ARENA: usize, const OWNED: usize> {
    /// The start of an arena.
    InArena(&'a mut [u64; IN_ARENA]),
    /// A state that the user owns, which also holds the position of a run.
    Owned(&'a mut [u64; OWNED]),
}

/// A compiled model. The sizes are in words.
pub struct Instance<'a, const IN_ARENA: usize, const OWNED: usize, const SCRATCH: usize> {
    pub(crate) image: &'a [u8],
    pub(crate) dispatch: &'static Dispatch,
    pub(crate) cursor: Cursor,
    pub(crate) state: State<'a, IN_ARENA, OWNED>,
    pub(crate) scratch: &'a mut [u64; SCRATCH],
}

/// Stands for an entry that an image lacks. No step is at its start, so a run of it fails.
const NO_ENTRY: Entry =
    Entry { key: Operand::NONE, start: u32::MAX, ports: 0, inputs: 0, outputs: 0 };

impl<'a, const IN_ARENA: usize, const OWNED: usize, const SCRATCH: usize>
    Instance<'a, IN_ARENA, OWNED, SCRATCH>
{
    /// The same model behind the untyped interface.
    #[inline(always)]
    pub fn into_interpreter(self) -> Interpreter<'a> {
        let entry = self.entry();
        let state = match self.state {
            State::InArena(words) => must_cast_slice_mut(words),
            State::Owned(words) => must_cast_slice_mut(words),
        };
        let scratch = must_cast_slice_mut(self.scratch);
        Interpreter {
            arena_used: state.len() + scratch.len(),
            memory: Memory { model: self.image, plan: self.image, state, scratch },
            kernels: Kernels { operators: &[], dispatch: self.dispatch },
            entry,
            cursor: self.cursor,
            fingerprint: 0,
        }
    }

    /// Lends the model to `call` as an interpreter, and keeps the position of its run.
    #[inline]
    pub fn with<R>(&mut self, call: impl FnOnce(&mut Interpreter<'_>) -> R) -> R {
        let mut net = self.lend();
        let outcome = call(&mut net);
        self.cursor = net.cursor;
        outcome
    }

    fn lend(&mut self) -> Interpreter<'_> {
        let state: State<'_, IN_ARENA, OWNED> = match &mut self.state {
            State::InArena(words) => State::InArena(words),
            State::Owned(words) => State::Owned(words),
        };
        Instance { state, scratch: self.scratch, ..*self }.into_interpreter()
    }

    /// Input `index`, which is `OFFSET` bytes into the state if `IN_STATE`, and else into the scratch.
    #[inline]
    pub fn input<T: Element, const N: usize, const IN_STATE: bool, const OFFSET: usize>(
        &mut self,
        index: u32,
    ) -> Input<'_, T, N> {
        const {
            let words = if IN_STATE { IN_ARENA } else { SCRATCH };
            assert!(IN_ARENA <= OWNED && OFFSET + size_of::<[T; N]>() <= words * size_of::<u64>());
            assert!(OFFSET.is_multiple_of(size_of::<T>()));
        }
        self.with(|net| net.make_way_for_input());
        let info = self.port(index).map(|port| TensorInfo::new(&port.info, &[]));
        let elements = match &mut self.state {
            _ if !IN_STATE => elements_at(self.scratch, OFFSET),
            State::InArena(words) => elements_at(words, OFFSET),
            State::Owned(words) => elements_at(words, OFFSET),
        };
        Input::new(elements, info.map_or(Quantization::IDENTITY, |info| info.scaling()))
    }

    /// An output, if a run has finished since an input was last taken.
    #[inline]
    pub fn output<T: Element, const N: usize>(&self, index: u32) -> Option<Output<'_, T, N>> {
        let port = self.port(self.entry().inputs + index)?;
        let space: &[u8] = match (port.data.space(), &self.state) {
            _ if self.cursor != Cursor::Finished => return None,
            (Space::Model | Space::Plan, _) => self.image,
            (Space::State, State::InArena(words)) => must_cast_slice(&words[..]),
            (Space::State, State::Owned(words)) => must_cast_slice(&words[..]),
            (Space::Scratch, _) => must_cast_slice(self.scratch),
        };
        Output::of(Tensor::new(TensorInfo::new(&port.info, &[]), space.get(port.data.range())?))
    }

    /// As [`Interpreter::run_async`].
    pub async fn run_async(&mut self) -> Result<(), RunError> {
        poll_steps(|| self.with(|net| net.step())).await
    }

    /// As [`Interpreter::is_running`].
    pub fn is_running(&self) -> bool {
        matches!(self.cursor, Cursor::Running(_))
    }

    /// As [`Interpreter::saved_state_len`].
    pub fn saved_state_len(&self) -> usize {
        saved_len(self.image)
    }

    #[inline(always)]
    fn entry(&self) -> &'a Entry {
        plan::record(self.image, Entry::offset(0)).unwrap_or(&NO_ENTRY)
    }

    fn port(&self, index: u32) -> Option<&'a Port> {
        plan::record(self.image, self.entry().port(index))
    }
}

#[inline(always)]
fn elements_at<T: Element, const N: usize, const WORDS: usize>(
    words: &mut [u64; WORDS],
    offset: usize,
) -> &mut [T; N] {
    let elements = must_cast_slice_mut::<u64, T>(words).get_mut(offset / size_of::<T>()..);
    of_constant_size(elements.and_then(<[T]>::first_chunk_mut))
}

/// The outputs of a run that has just finished.
#[inline]
pub fn finished<T>(outputs: Option<T>) -> Result<T, RunError> {
    outputs.ok_or(RunError::new(Site::UNKNOWN, Fault::BrokenPlan))
}
