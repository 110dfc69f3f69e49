//! Lets AddressSanitizer see an overrun inside the arena or the model.
//!
//! To the sanitiser each of those is one allocation. So this run loop poisons them, and opens only
//! the operands of the step that runs. A kernel that touches any other byte is then reported. The
//! sanitiser marks memory in groups of eight bytes, so an operand's end is exact, but up to seven
//! bytes before its start may be open.

use std::sync::LazyLock;

use goldcrest::RunError;
use goldcrest_jobs::OPERATORS;
use goldcrest_plan::operator::KernelId;
use goldcrest_plan::plan::{self, END, Entry, Flow, Io, Memory, Step, parts};
use goldcrest_plan::prepare::{Layout, prepare};
use goldcrest_robustness::compare::{check_fault, with_loaded};
use goldcrest_robustness::variant::Variant;

/// The run is given up after this many steps.
const STEP_BUDGET: usize = 200;

/// The bytes at the end of each operand that stay poisoned. There is one in the control, which shows
/// that the sanitiser reports an overrun of that size.
static WITHHELD_BYTES: LazyLock<usize> =
    LazyLock::new(|| std::env::var_os("GOLDCREST_FUZZ_CONTROL").is_some().into());

unsafe extern "C" {
    // They write only the sanitiser's own memory. At worst it then reports a good access.
    safe fn __asan_poison_memory_region(start: *const u8, len: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, len: usize);
}

fn poison(bytes: &[u8]) {
    __asan_poison_memory_region(bytes.as_ptr(), bytes.len());
}

fn open<T: ?Sized>(value: &T) {
    __asan_unpoison_memory_region(std::ptr::from_ref(value).cast(), size_of_val(value));
}

/// Loads a model and runs it once. Its inputs are whatever the arena holds, because the addresses
/// that a fast kernel uses do not depend on them.
pub fn run_each_step_alone(file: &[u8]) {
    let variant = Variant::of(file);
    let (model, settings) = (Box::<[u8]>::from(file), variant.options.settings);
    let options = goldcrest::Options::new().keep_inputs(settings.keep_inputs);
    let Ok(needed) = with_loaded(&model, options, |net| net.arena_used()) else { return };
    let mut arena = vec![0; needed];
    let layout = prepare(&model, &mut arena, OPERATORS, &settings).expect("it has just loaded");
    let Layout { plan, state, scratch, .. } = layout;
    let (plan, rest) = arena.split_at_mut(plan);
    let (state, rest) = rest.split_at_mut(state);
    state.fill(0);
    let memory = &mut Memory { model: &model, plan, state, scratch: &mut rest[..scratch] };

    let entry: &Entry = plan::record(memory.plan, Entry::offset(0)).expect("a plan has an entry");
    let (mut at, mut progress) = (entry.start, 0);
    for _ in 0..STEP_BUDGET {
        let Some(step) = Step::read(memory.plan, at).filter(|_| at != END) else { break };
        (at, progress) = match run_alone(&step, memory, progress, variant.max_step_macs) {
            Some(Flow::Next) => (step.header.next, 0),
            Some(Flow::Again(progress)) => (at, progress),
            Some(Flow::Jump(target)) => (target, 0),
            Some(Flow::Stop) | None => break,
        };
    }
}

/// `None` if the data makes the step fail.
fn run_alone(
    step: &Step,
    memory: &mut Memory,
    progress: u32,
    max_macs: Option<u32>,
) -> Option<Flow> {
    let kernel = KernelId(step.header.kernel).find(OPERATORS).expect("the plan names a kernel");
    let operands = step.inputs.iter().chain(step.outputs);
    let operands: Vec<_> = operands.filter_map(|&operand| memory.bytes(operand)).collect();
    [memory.model, memory.plan, memory.state, memory.scratch].into_iter().for_each(poison);
    for bytes in operands {
        open(&bytes[..bytes.len().saturating_sub(*WITHHELD_BYTES)]);
    }
    open(step.header);
    open(step.inputs);
    open(step.outputs);
    open(step.params);

    let named = (kernel.name, kernel.run);
    let part = max_macs.and_then(|macs| parts::run_part(named, step, memory, progress, macs));
    let flow = part.unwrap_or_else(|| Io::run(kernel.run, step, memory, progress, false));
    [memory.model, memory.plan, memory.state, memory.scratch].into_iter().for_each(open);
    flow.map_err(|fault| check_fault(RunError::new(step.header.site(), fault))).ok()
}
