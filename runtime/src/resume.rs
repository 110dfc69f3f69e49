//! Runs that are interrupted: by a new input, or because the instance was dropped between steps.
//!
//! A compiled model may have more state memory than its plan asks for. The rest then holds a
//! [`Checkpoint`], and for a restartable model a copy of the state from before the run.

use crate::interpreter::port;
use crate::run::{Cursor, Position};
use crate::{Fault, Interpreter, Progress, RunError, Site, TensorError, TensorMut};
use bytemuck::{Pod, Zeroable};
use goldcrest_kernels::slices::copy;
use goldcrest_plan::plan::compiled::POSITION_BYTES;

/// How many groups of four words the checksum takes from the start of the scratch, and how many from
/// all of it. A group is twice as quick to read as four separate words.
const SAMPLES: usize = 8;
/// How many bytes it takes from the first output.
const OUTPUT_SAMPLES: usize = 8;

/// A run is under way, and cannot be finished. No step is at this offset.
const SCRATCH_CHANGED: Cursor = Cursor::Running(Position { step: u32::MAX, progress: 0 });

/// A [`Cursor`] as plain bytes. All zeros means that no run is under way.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Checkpoint {
    /// One of the constants below, or zero.
    phase: u32,
    position: Position,
    /// See [`Interpreter::scratch_checksum`].
    checksum: u32,
}

const RUNNING: u32 = 1;
const FINISHED: u32 = 2;
const INTERRUPTED: u32 = 3;

const _: () = assert!(size_of::<Checkpoint>() == POSITION_BYTES);

/// The parts of the state memory.
struct Kept<'m> {
    state: &'m mut [u8],
    checkpoint: &'m mut Checkpoint,
    /// Empty unless the model is restartable.
    copy: &'m mut [u8],
}

impl Interpreter<'_> {
    fn state_bytes(&self) -> usize {
        self.header().map_or(0, |header| header.state_bytes as usize)
    }

    fn kept(&mut self) -> Option<Kept<'_>> {
        let state_bytes = self.state_bytes();
        let (state, rest) = self.memory.state.split_at_mut_checked(state_bytes)?;
        let (checkpoint, copy) = rest.split_at_mut_checked(POSITION_BYTES)?;
        Some(Kept { state, checkpoint: bytemuck::try_from_bytes_mut(checkpoint).ok()?, copy })
    }

    /// Notices almost any other use of the scratch between two steps, or of the outputs after the
    /// last. It reads only a sample, because reading everything could take longer than the step.
    fn scratch_checksum(&self, phase: u32) -> u32 {
        let mix = |sum: u32, value: u32| sum.wrapping_mul(33).wrapping_add(value);
        match phase {
            RUNNING => {
                let words: &[u32] =
                    bytemuck::try_cast_slice(self.memory.scratch).unwrap_or_default();
                let (groups, rest) = words.as_chunks();
                let spread = groups.iter().step_by(groups.len() / SAMPLES + 1);
                let sum = rest.iter().copied().fold(self.entry.start, mix);
                let sample = groups.iter().take(SAMPLES).chain(spread);
                sample.fold(sum, |sum, &[a, b, c, d]| mix(mix(mix(mix(sum, a), b), c), d))
            }
            FINISHED => {
                let output = self.ports().1.first().and_then(|port| self.memory.bytes(port.data));
                let sample = output.unwrap_or_default().iter().take(OUTPUT_SAMPLES);
                sample.map(|&byte| byte.into()).fold(self.entry.start, mix)
            }
            _ => 0,
        }
    }

    /// Takes up the cursor that is stored with the state.
    pub(crate) fn load_cursor(&mut self) {
        let Some(Checkpoint { phase, position, checksum }) = self.kept().map(|k| *k.checkpoint)
        else {
            return;
        };
        self.cursor = match (phase, checksum == self.scratch_checksum(phase)) {
            (RUNNING, true) => Cursor::Running(position),
            (RUNNING, false) => SCRATCH_CHANGED,
            (FINISHED, true) => Cursor::Finished,
            (INTERRUPTED, _) => Cursor::Interrupted,
            _ => Cursor::Idle,
        };
    }

    /// Stores the cursor with the state, if that has room for it.
    pub(crate) fn store_cursor(&mut self) {
        let (phase, position) = match self.cursor {
            _ if self.memory.state.len() == self.state_bytes() => return,
            Cursor::Idle => (0, Position::zeroed()),
            Cursor::Running(position) => (RUNNING, position),
            Cursor::Finished => (FINISHED, Position::zeroed()),
            Cursor::Interrupted => (INTERRUPTED, Position::zeroed()),
        };
        let checksum = self.scratch_checksum(phase);
        if let Some(kept) = self.kept() {
            *kept.checkpoint = Checkpoint { phase, position, checksum };
        }
    }

    /// Returns the state to how it was before the run. `false` if it has state, but no copy.
    pub(crate) fn roll_back(&mut self) -> bool {
        match self.kept() {
            Some(kept) => copy(kept.copy, kept.state).is_some(),
            None => self.state_bytes() == 0,
        }
    }

    /// Has `advance` run a step, and keeps the checkpoint and the copy of the state up to date.
    #[inline(always)]
    pub(crate) fn advance_resumably(
        &mut self,
        stepping: bool,
        advance: fn(&mut Interpreter<'_>, bool) -> Result<Progress, RunError>,
    ) -> Result<Progress, RunError> {
        if self.cursor == SCRATCH_CHANGED {
            return Err(RunError::new(Site::UNKNOWN, Fault::ScratchChanged));
        }
        if !self.is_running() {
            self.report_interruption()?;
            if let Some(kept) = self.kept() {
                // Only a restartable model has room for the copy.
                _ = copy(kept.state, kept.copy);
            }
        }
        let outcome = advance(self, stepping);
        if outcome.is_err() {
            self.roll_back();
        }
        if stepping || !self.is_running() {
            self.store_cursor();
        }
        outcome
    }

    /// Makes it safe to write an input, for the typed interface, which cannot refuse one.
    pub(crate) fn make_way_for_input(&mut self) {
        let before = self.cursor;
        self.cursor = match before {
            Cursor::Idle | Cursor::Interrupted => return,
            Cursor::Finished if self.keeps_inputs() => Cursor::Finished,
            Cursor::Finished => Cursor::Idle,
            _ if self.roll_back() => Cursor::Idle,
            SCRATCH_CHANGED => SCRATCH_CHANGED,
            _ => {
                // The state is part old and part new. Only finishing the run makes it whole. The
                // next run reports that, in place of any error of this one.
                let _ = self.run();
                Cursor::Interrupted
            }
        };
        self.store_cursor();
    }

    /// As [`input`](Self::input), for an instance that is made anew for each call. It also updates
    /// the stored position, and gives up a run if that leaves the state whole.
    #[doc(hidden)]
    pub fn resumable_input(&mut self, index: usize) -> Result<TensorMut<'_>, TensorError> {
        let port = port(self.ports().0, index)?;
        if self.is_running() && !self.roll_back() {
            return Err(TensorError::RunUnderWay);
        }
        self.make_way_for_input();
        Ok(self.view_mut(port))
    }

    /// Fails once after a typed input has made a run finish.
    #[doc(hidden)]
    #[inline]
    pub fn report_interruption(&mut self) -> Result<(), RunError> {
        if self.cursor != Cursor::Interrupted {
            return Ok(());
        }
        self.abandon();
        Err(RunError::new(Site::UNKNOWN, Fault::Interrupted))
    }
}
