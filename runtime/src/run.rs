//! The run loop.

use crate::{Fault, Interpreter, Layer, Observer, Operator, RunError, Site, Tensor, TensorInfo};
use bytemuck::{Pod, Zeroable};
use core::future::poll_fn;
use core::task::Poll;
use goldcrest_plan::operator::{Kernel, KernelId};
use goldcrest_plan::ops::basic::Tap;
use goldcrest_plan::plan::{END, Flow, Io, Memory, Operand, Step, parts};

/// Whether a run has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub enum Progress {
    /// There is more to do.
    Pending,
    /// The outputs are ready. The next step starts another run.
    Done,
}

impl Progress {
    /// Whether there is more to do.
    pub fn is_pending(self) -> bool {
        self == Self::Pending
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cursor {
    /// No run is under way, and the outputs hold nothing.
    Idle,
    Running(Position),
    Finished,
    /// As `Idle`, and the next run fails with [`Fault::Interrupted`].
    Interrupted,
}

/// The step to run next, and how far it has got.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Position {
    pub step: u32,
    pub progress: u32,
}

impl Position {
    /// Where the run goes after `step`, which is at this position.
    #[inline(always)]
    pub fn after(self, flow: Flow, step: &Step<'_>) -> Self {
        let (step, progress) = match flow {
            Flow::Next => (step.header.next, 0),
            Flow::Again(progress) => (self.step, progress),
            Flow::Jump(target) => (target, 0),
            Flow::Stop => (END, 0),
        };
        Self { step, progress }
    }
}

/// Where steps find their kernels.
#[derive(Clone, Copy)]
pub(crate) struct Kernels<'a> {
    /// The table that a loaded model's plan was made with.
    pub operators: &'a [Operator],
    pub dispatch: &'static Dispatch,
}

/// What loaded and compiled models do differently. These are functions, so that a firmware links
/// only the kind that it has.
pub(crate) struct Dispatch {
    /// Runs one step. The flag is [`Io::stepping`].
    pub advance: fn(&mut Interpreter<'_>, bool) -> Result<Progress, RunError>,
    /// Takes the step's progress.
    pub show: fn(&Kernels<'_>, &Step<'_>, u32) -> Shown,
}

/// What an observer is told of a step.
pub(crate) struct Shown {
    pub kernel: &'static str,
    pub output: Option<Operand>,
}

impl<'a> Kernels<'a> {
    #[inline(always)]
    pub fn loaded(operators: &'a [Operator]) -> Self {
        let dispatch = &Dispatch {
            advance: |net, stepping| {
                net.advance_with(stepping, |net, step, at, _| {
                    execute(net, step, at, stepping, None)
                })
            },
            show,
        };
        Self { operators, dispatch }
    }
}

fn show(kernels: &Kernels<'_>, step: &Step<'_>, _: u32) -> Shown {
    Shown {
        kernel: KernelId(step.header.kernel).find(kernels.operators).map_or("", |k| k.name),
        output: step.outputs.first().copied(),
    }
}

/// Runs a step of a loaded model, in parts if it has more than `max_macs`.
#[inline(always)]
fn execute(
    net: &mut Interpreter<'_>,
    step: &Step<'_>,
    at: Position,
    stepping: bool,
    max_macs: Option<u32>,
) -> Result<Position, Fault> {
    let kernel =
        KernelId(step.header.kernel).find(net.kernels.operators).ok_or(Fault::BrokenPlan)?;
    let flow = match max_macs {
        Some(max_macs) => run_split(kernel, step, &mut net.memory, at.progress, stepping, max_macs),
        None => Io::run(kernel.run, step, &mut net.memory, at.progress, stepping),
    };
    flow.map(|flow| at.after(flow, step))
}

/// The least bound on a step of a loaded model is two to this power.
const LEAST_BOUND_LOG2: u32 = 8;

/// A dispatch for each bound that is a power of two. The bound is not a field of the interpreter,
/// because that would cost every firmware stack and code.
static BOUNDED: [Dispatch; 16] = {
    #[inline(never)]
    fn advance(net: &mut Interpreter<'_>, stepping: bool, max: u32) -> Result<Progress, RunError> {
        net.advance_with(stepping, |net, step, at, _| execute(net, step, at, stepping, Some(max)))
    }
    macro_rules! bounds {
        ($($index:literal)*) => {[$(Dispatch {
            advance: |net, stepping| advance(net, stepping, 1 << (LEAST_BOUND_LOG2 + $index)),
            show,
        }),*]};
    }
    bounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
};

/// Runs the next part of a step if the caller is stepping, and otherwise all that is left of it.
pub(crate) fn run_split(
    kernel: &Kernel,
    step: &Step<'_>,
    memory: &mut Memory<'_>,
    progress: u32,
    stepping: bool,
    max_macs: u32,
) -> Result<Flow, Fault> {
    let max_macs = if stepping { max_macs } else { u32::MAX };
    parts::run_part((kernel.name, kernel.run), step, memory, progress, max_macs)
        .unwrap_or_else(|| Io::run(kernel.run, step, memory, progress, stepping))
}

/// Calls `step` until the run is done, and yields to the executor after each call.
pub(crate) fn poll_steps(
    mut step: impl FnMut() -> Result<Progress, RunError>,
) -> impl Future<Output = Result<(), RunError>> {
    poll_fn(move |context| match step() {
        Ok(Progress::Pending) => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        outcome => Poll::Ready(outcome.map(drop)),
    })
}

impl<'a> Interpreter<'a> {
    /// Runs the model, or finishes the run that [`step`](Self::step) began. Recurrent state carries
    /// on from the run before.
    ///
    /// # Errors
    /// The data made an operator fail: an index was out of range, for example. Write the inputs and
    /// run again; state that earlier operators of the failed run changed stays changed, unless
    /// the model was compiled as `restartable`.
    pub fn run(&mut self) -> Result<(), RunError> {
        while self.advance(false)?.is_pending() {}
        Ok(())
    }

    /// Does a piece of a run: one operator, one time step of a recurrent one, or one part of a
    /// layer that is split by `max_step_cycles` or [`set_max_step_macs`](Self::set_max_step_macs).
    ///
    /// Between steps a firmware can feed a watchdog, `await`, or [`abandon`](Self::abandon) a loop
    /// that never ends.
    pub fn step(&mut self) -> Result<Progress, RunError> {
        self.report_interruption()?;
        self.advance(true)
    }

    /// As [`run`](Self::run), yielding to the executor after each [`step`](Self::step).
    ///
    /// If the future is dropped, the run stays under way, and the next call finishes it.
    pub async fn run_async(&mut self) -> Result<(), RunError> {
        poll_steps(|| self.step()).await
    }

    /// Makes [`step`](Self::step) split the convolutions, pools, dense layers and int8 adds of a
    /// loaded model into parts of at most this many multiply-accumulates, rounded down to a power
    /// of two. A part is never less than one row of an image.
    ///
    /// It does nothing for a compiled model, which takes `max_step_cycles` in its attribute.
    pub fn set_max_step_macs(&mut self, max_macs: u32) {
        if !self.kernels.operators.is_empty() {
            let index = max_macs.max(1).ilog2().saturating_sub(LEAST_BOUND_LOG2) as usize;
            self.kernels.dispatch = &BOUNDED[index.min(BOUNDED.len() - 1)];
        }
    }

    /// Whether a run has begun and not finished.
    pub fn is_running(&self) -> bool {
        matches!(self.cursor, Cursor::Running(_))
    }

    /// Gives up the run that is under way. State stays as that run has left it, unless the model
    /// was compiled as `restartable`.
    pub fn abandon(&mut self) {
        if self.is_running() {
            self.roll_back();
        }
        if !self.has_outputs() {
            self.cursor = Cursor::Idle;
            self.store_cursor();
        }
    }

    #[inline(always)]
    pub(crate) fn has_outputs(&self) -> bool {
        self.cursor == Cursor::Finished
    }

    /// As [`run`](Self::run), telling `observer` of each step.
    pub fn run_observed(&mut self, observer: &mut impl Observer) -> Result<(), RunError> {
        loop {
            let at = self.position();
            self.tell(observer, at, false);
            let is_pending = self.advance(false)?.is_pending();
            self.tell(observer, at, true);
            if !is_pending {
                return Ok(());
            }
        }
    }

    /// Not inlined, so that its variables are off the stack while the step runs.
    #[inline(never)]
    fn tell(&self, observer: &mut impl Observer, at: Position, has_run: bool) {
        let Some(step) = self.step_at(at.step) else { return };
        let Shown { kernel, output } =
            (self.kernels.dispatch.show)(&self.kernels, &step, at.progress);
        let layer = Layer { site: step.header.site(), kernel };
        let tap = Tap::of(kernel, step.params);
        let shown = if tap.is_some() { step.inputs.first().copied() } else { output };
        let bytes = shown.and_then(|data| self.memory.bytes(data)).unwrap_or_default();
        match (tap, has_run) {
            (None, false) => observer.before(&layer),
            (None, true) => observer.after(&layer, bytes),
            (Some(_), false) => {}
            (Some(tap), true) => {
                let tensor = Tensor::new(TensorInfo::new(&tap.info, &[]), bytes);
                observer.tensor(layer.site, tap.tensor as usize, tensor);
            }
        }
    }

    fn position(&self) -> Position {
        match self.cursor {
            Cursor::Running(position) => position,
            _ => Position { step: self.entry.start, progress: 0 },
        }
    }

    fn step_at(&self, at: u32) -> Option<Step<'a>> {
        if at == END { None } else { Step::read(self.memory.plan, at) }
    }

    #[inline(always)]
    fn advance(&mut self, stepping: bool) -> Result<Progress, RunError> {
        (self.kernels.dispatch.advance)(self, stepping)
    }

    /// Has `execute` run the next step, and moves on to the position that it returns.
    #[inline(always)]
    pub(crate) fn advance_with(
        &mut self,
        stepping: bool,
        execute: impl FnOnce(&mut Interpreter<'_>, &Step<'_>, Position, bool) -> Result<Position, Fault>,
    ) -> Result<Progress, RunError> {
        let mut at = self.position();
        self.cursor = Cursor::Idle;
        if at.step != END {
            let step =
                &self.step_at(at.step).ok_or(RunError::new(Site::UNKNOWN, Fault::BrokenPlan))?;
            let next = execute(self, step, at, stepping);
            at = next.map_err(|fault| RunError::new(step.header.site(), fault))?;
        }
        self.cursor = if at.step == END { Cursor::Finished } else { Cursor::Running(at) };
        Ok(if at.step == END { Progress::Done } else { Progress::Pending })
    }
}
