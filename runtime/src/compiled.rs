//! Runs the steps of a compiled model.
//!
//! The compiler has checked every operand, so generated kernels and copies are called directly,
//! with plain pointers. Only a library kernel goes through the checks of [`Io`].

use crate::instance::{Instance, State};
use crate::run::{Cursor, Dispatch, Kernels, Position, Shown, run_split};
use crate::{Fault, Interpreter, Progress, RunError};
use core::mem::MaybeUninit;
use goldcrest_plan::operator::Kernel;
use goldcrest_plan::plan::compiled::{BandStep, GeneratedStep, MAX_BAND_OPERANDS, StepForm};
use goldcrest_plan::plan::{END, Flow, Io, Memory, Operand, Step};

/// The most operands of a generated kernel.
const MAX_POINTERS: usize = 8;

/// The address of each operand of a step. The rest are not set, which would take a call of `memset`.
type Pointers = [MaybeUninit<*mut u8>; MAX_POINTERS];

/// All the generated functions of a model. The last argument is the index of the one to run.
pub type GeneratedCode = unsafe extern "C" fn(operands: *const *mut u8, part: u32, function: u32);

/// The code that goes with a compiled model's plan.
///
/// # Safety
/// It may be used only with a plan that came from the same run of the compiler, for this core.
pub unsafe trait CompiledModel {
    /// All the forms that its steps have. The code for the others is not linked.
    const FORMS: StepForm;

    /// The library kernel that a step names.
    fn kernel(index: u16) -> Option<&'static Kernel>;

    /// What profiles call the generated kernel that a step names.
    fn generated_name(index: u16) -> &'static str;

    /// Its generated code, if it has any.
    fn code(plan: &[u8], step: &GeneratedStep) -> Option<GeneratedCode>;
}

impl<'a> Interpreter<'a> {
    /// Runs a compiled model, carrying on from what is in `state`. `None` if the memory is too small
    /// or misaligned.
    ///
    /// # Safety
    /// `image` must be the plan that the compiler has made together with `M`.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn compiled<M: CompiledModel>(
        image: &'a [u8],
        state: &'a mut [u8],
        scratch: &'a mut [u8],
    ) -> Option<Self> {
        let dispatch = &Dispatch { advance: advance::<M>, show: show::<M> };
        Self::from_image(image, Kernels { operators: &[], dispatch }, state, scratch)
    }
}

impl<'a, const IN_ARENA: usize, const OWNED: usize, const SCRATCH: usize>
    Instance<'a, IN_ARENA, OWNED, SCRATCH>
{
    /// Runs a compiled model, carrying on from what is in `state`. With `HAS_POSITION` it also carries
    /// on a run that is under way. The state then ends with that run's position, and for a
    /// restartable model with room for a copy of the state.
    ///
    /// # Safety
    /// `image` must be the plan that the compiler has made together with `M`, and the memory must have
    /// the plan's sizes. A position must be zeros, or as a run of this plan has left it.
    #[inline]
    pub unsafe fn new<M: CompiledModel, const HAS_POSITION: bool>(
        image: &'a [u8],
        state: State<'a, IN_ARENA, OWNED>,
        scratch: &'a mut [u64; SCRATCH],
    ) -> Self {
        let dispatch = match HAS_POSITION {
            true => &Dispatch {
                advance: |net, stepping| net.advance_resumably(stepping, advance::<M>),
                show: show::<M>,
            },
            false => &Dispatch { advance: advance::<M>, show: show::<M> },
        };
        let mut instance = Self { image, dispatch, cursor: Cursor::Idle, state, scratch };
        if HAS_POSITION {
            instance.with(|net| net.load_cursor());
        }
        instance
    }
}

fn advance<M: CompiledModel>(
    net: &mut Interpreter<'_>,
    stepping: bool,
) -> Result<Progress, RunError> {
    net.advance_with(stepping, execute::<M>)
}

#[inline(always)]
fn is<M: CompiledModel>(step: &Step<'_>, form: StepForm) -> bool {
    M::FORMS.has(form) && step.header.form.has(form)
}

/// The loop that a step is in, if it is in one. It follows the kernel's own parameters.
#[inline(always)]
fn split_band<'p, M: CompiledModel>(step: &Step<'p>) -> (&'p [u8], Option<&'p BandStep>) {
    let split = || {
        let own_len = step.params.len().checked_sub(size_of::<BandStep>())?;
        let band: &BandStep = bytemuck::try_from_bytes(step.params.get(own_len..)?).ok()?;
        Some((step.params.get(..band.params_len.into())?, Some(band)))
    };
    is::<M>(step, StepForm::IN_BAND).then(split).flatten().unwrap_or((step.params, None))
}

/// The round of the loop and the kernel's own progress. In a band, a step's progress is
/// `round + part * rounds`.
#[inline(always)]
fn split_progress<M: CompiledModel>(
    step: &Step<'_>,
    band: Option<&BandStep>,
    progress: u32,
) -> (u32, u32) {
    match band {
        None => (0, progress),
        Some(band) if is::<M>(step, StepForm::PARTS_IN_BAND) => {
            (progress % band.rounds.max(1), progress / band.rounds.max(1))
        }
        Some(_) => (progress, 0),
    }
}

#[inline(always)]
fn execute<M: CompiledModel>(
    net: &mut Interpreter<'_>,
    step: &Step<'_>,
    at: Position,
    stepping: bool,
) -> Result<Position, Fault> {
    let (params, band) = split_band::<M>(step);
    let (round, progress) = split_progress::<M>(step, band, at.progress);
    let strides = band.map_or(&[][..], |band| &band.strides);
    let is = |form| is::<M>(step, form);
    let may_pause = band.is_none() || is(StepForm::PARTS_IN_BAND);
    let (memory, stepping) = (&mut net.memory, stepping && may_pause);

    let flow = if is(StepForm::GENERATED) || is(StepForm::COPY) {
        let mut pointers = [MaybeUninit::uninit(); MAX_POINTERS];
        set_pointers(&mut pointers, memory, step, strides, round);
        if is(StepForm::GENERATED) {
            run_generated::<M>(memory.plan, params, &pointers, progress, stepping)?
        } else {
            let len = step.outputs.first().map_or(0, |output| output.len as usize);
            debug_assert!(is_sound_copy(step, strides, round));
            // SAFETY: the compiler gives a copy an input and an output of one length, in their
            // memory and apart from each other. So both pointers are set.
            unsafe {
                pointers[0].assume_init().copy_to_nonoverlapping(pointers[1].assume_init(), len)
            };
            Flow::Next
        }
    } else if M::FORMS.has(StepForm::LIBRARY) {
        let kernel = M::kernel(step.header.kernel).ok_or(Fault::BrokenPlan)?;
        match band {
            Some(band) => run_in_band(kernel, &Step { params, ..*step }, memory, band, round)?,
            None if is(StepForm::SPLIT) => {
                let (params, max_macs) = params.split_last_chunk().ok_or(Fault::BrokenPlan)?;
                let (step, max_macs) = (&Step { params, ..*step }, u32::from_le_bytes(*max_macs));
                run_split(kernel, step, memory, progress, stepping, max_macs)?
            }
            None => Io::run(kernel.run, step, memory, progress, stepping)?,
        }
    } else {
        return Err(Fault::BrokenPlan);
    };

    Ok(match band {
        None => at.after(flow, step),
        Some(band)
            if is(StepForm::PARTS_IN_BAND)
                && let Flow::Again(part) = flow =>
        {
            Position { step: at.step, progress: round + part * band.rounds }
        }
        Some(band) if band.loop_start == END => {
            Position { step: step.header.next, progress: round }
        }
        Some(band) if round + 1 < band.rounds => {
            Position { step: band.loop_start, progress: round + 1 }
        }
        Some(_) => at.after(Flow::Next, step),
    })
}

/// The start of each input and then of each output, in this round.
#[inline(always)]
fn set_pointers(
    pointers: &mut Pointers,
    memory: &mut Memory<'_>,
    step: &Step<'_>,
    strides: &[u32],
    round: u32,
) {
    debug_assert!(step.inputs.len() + step.outputs.len() <= MAX_POINTERS);
    debug_assert!(step.outputs.iter().all(|output| output.len == 0 || !output.is_constant()));
    debug_assert!(in_round(step, strides, round).all(|operand| memory.bytes(operand).is_some()));
    let plan = memory.plan.as_ptr().cast_mut();
    // In the order of `Space`.
    let spaces = [plan, plan, memory.state.as_mut_ptr(), memory.scratch.as_mut_ptr()];
    let (mut pointers, mut strides) = (pointers.iter_mut(), strides.iter());
    // Nested loops are about twice as fast as one loop over a chain.
    for operands in [step.inputs, step.outputs] {
        for (operand, pointer) in operands.iter().zip(&mut pointers) {
            let moved = strides.next().map_or(0, |stride| round.wrapping_mul(*stride));
            let offset = operand.offset().wrapping_add(moved) as usize;
            pointer.write(spaces[operand.space() as usize].wrapping_add(offset));
        }
    }
}

/// Each input and then each output, where it is in this round. Only debug assertions call this.
fn in_round(step: &Step<'_>, strides: &[u32], round: u32) -> impl Iterator<Item = Operand> {
    let strides = strides.iter().copied().chain(core::iter::repeat(0));
    let operands = step.inputs.iter().chain(step.outputs).zip(strides);
    operands.map(move |(operand, stride)| operand.moved_by(round.wrapping_mul(stride)))
}

/// Whether a copy has one input and one output, of one length and apart from each other.
fn is_sound_copy(step: &Step<'_>, strides: &[u32], round: u32) -> bool {
    let mut operands = in_round(step, strides, round);
    let (Some(from), Some(to)) = (operands.next(), operands.next()) else { return false };
    let are_apart = from.space() != to.space() || from.offset().abs_diff(to.offset()) >= to.len;
    (step.inputs.len(), step.outputs.len()) == (1, 1) && from.len == to.len && are_apart
}

#[inline(always)]
fn run_generated<M: CompiledModel>(
    plan: &[u8],
    params: &[u8],
    pointers: &Pointers,
    first_part: u32,
    stepping: bool,
) -> Result<Flow, Fault> {
    let step: &GeneratedStep = bytemuck::try_from_bytes(params).map_err(|_| Fault::BrokenPlan)?;
    let code = M::code(plan, step).ok_or(Fault::BrokenPlan)?;
    for part in first_part..step.parts {
        // SAFETY: the function was generated for these operands, and touches nothing else. The
        // interpreter has the only borrow of the state and the scratch.
        unsafe { code(pointers.as_ptr().cast(), part, step.function) };
        if stepping && part + 1 < step.parts {
            return Ok(Flow::Again(part + 1));
        }
    }
    Ok(Flow::Next)
}

/// Runs a library kernel on this round's rows. Not inlined, so that other steps need no stack for it.
#[inline(never)]
fn run_in_band(
    kernel: &Kernel,
    step: &Step<'_>,
    memory: &mut Memory<'_>,
    band: &BandStep,
    round: u32,
) -> Result<Flow, Fault> {
    let mut operands = [Operand::NONE; MAX_BAND_OPERANDS];
    let own = step.inputs.iter().chain(step.outputs).zip(band.strides);
    for (moved, (operand, stride)) in operands.iter_mut().zip(own) {
        *moved = operand.moved_by(round.wrapping_mul(stride));
    }
    let (inputs, outputs) =
        operands.split_at_checked(step.inputs.len()).ok_or(Fault::BrokenPlan)?;
    Io::run(kernel.run, &Step { inputs, outputs, ..*step }, memory, 0, false)
}

fn show<M: CompiledModel>(_: &Kernels<'_>, step: &Step<'_>, progress: u32) -> Shown {
    let kernel = match step.header.form.has(StepForm::GENERATED) {
        true => M::generated_name(step.header.kernel),
        false => M::kernel(step.header.kernel).map_or("", |kernel| kernel.name),
    };
    let band = split_band::<M>(step).1;
    let stride = band.and_then(|band| band.strides.get(step.inputs.len()));
    let moved =
        split_progress::<M>(step, band, progress).0.wrapping_mul(stride.copied().unwrap_or(0));
    Shown { kernel, output: step.outputs.first().map(|output| output.moved_by(moved)) }
}
