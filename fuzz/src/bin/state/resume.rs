//! Interrupts a compiled model's runs, with a new instance for each call, as `with_state` allows.

use goldcrest::__private::{Instance, State};
use goldcrest::Interpreter;
use goldcrest_fuzz::tally;
use goldcrest_jobs::AnyModel;
use goldcrest_plan::plan::compiled::POSITION_BYTES;
use goldcrest_robustness::Choices;
use goldcrest_robustness::compare::{check_fault, outcome};

use crate::model::{Model, STEP_BUDGET, fill, save};

/// The words of scratch that every instance gets. A model that needs more is left out.
const SCRATCH_WORDS: usize = 128;

/// Makes an instance of an image. `None` if the state does not have the function's size.
type NewInstance =
    for<'a> fn(&'a [u8], &'a mut [u64], &'a mut [u64; SCRATCH_WORDS]) -> Option<Interpreter<'a>>;

fn new_instance<'a, const WORDS: usize>(
    image: &'a [u8],
    state: &'a mut [u64],
    scratch: &'a mut [u64; SCRATCH_WORDS],
) -> Option<Interpreter<'a>> {
    let state = State::<0, WORDS>::Owned(state.try_into().ok()?);
    // SAFETY: the image is for this back end, has no generated code, and names its kernels by row.
    // `interrupt_runs` has sized the memory for it, and only its own runs write the position.
    Some(unsafe { Instance::new::<AnyModel, true>(image, state, scratch) }.into_interpreter())
}

/// The size of an instance's state is part of its type. This has a function for each number of words.
const BY_STATE_WORDS: &[NewInstance] = {
    macro_rules! sizes {
        ($($words:literal)*) => { &[$(new_instance::<$words>),*] };
    }
    sizes!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
};

/// What outlives an instance.
struct Memory {
    image: &'static [u8],
    state: Vec<u64>,
    scratch: [u64; SCRATCH_WORDS],
}

impl Memory {
    fn instance(&mut self) -> Interpreter<'_> {
        let new = BY_STATE_WORDS[self.state.len()];
        new(self.image, &mut self.state, &mut self.scratch).expect("it is for this size")
    }

    fn write_inputs(&mut self) {
        for index in 0..self.instance().input_count() {
            _ = self.instance().resumable_input(index).map(|input| fill(input.bytes_mut()));
        }
    }
}

/// Makes any calls in any order. After those, a restored state must still give its known result.
pub fn interrupt_runs(rng: &mut Choices, model: &Model) {
    let is_restartable = rng.bool();
    let words = ((1 + usize::from(is_restartable)) * model.state_bytes + POSITION_BYTES) / 8;
    if words >= BY_STATE_WORDS.len() || model.scratch_bytes > 8 * SCRATCH_WORDS {
        return;
    }
    tally::add("interrupted and resumed");
    let (state, scratch) = (vec![0; words], [0xA5A5_A5A5_A5A5_A5A5; SCRATCH_WORDS]);
    let memory = &mut Memory { image: model.image, state, scratch };

    // The saved state from before the run that is under way.
    let mut before_run = Vec::new();
    for _ in 0..rng.u8(..16) {
        if !memory.instance().is_running() {
            before_run = save(&mut memory.instance());
        }
        match rng.u8(..12) {
            0..=5 => _ = memory.instance().step().map_err(check_fault),
            6 => memory.write_inputs(),
            7 => memory.instance().reset(),
            8 => memory.instance().restore_state(&model.saved).expect("it is the model's own"),
            9 => memory.scratch.fill_with(|| rng.noise.u64(..)),
            _ => {
                memory.instance().abandon();
                let after = save(&mut memory.instance());
                assert!(!is_restartable || after == before_run, "the run was not undone");
            }
        }
    }

    memory.instance().restore_state(&model.saved).expect("it is the model's own");
    memory.write_inputs();
    let ending = (0..STEP_BUDGET).find_map(|_| match memory.instance().step() {
        Ok(progress) if progress.is_pending() => None,
        ending => Some(ending.map(drop)),
    });
    let found = outcome(&memory.instance(), ending.expect("this run ends"));
    assert_eq!(found, model.next_outcome, "a run that is resumed after each step");
}
