//! Any bytes give a model or an error, and any model runs or gives an error.
#![no_main]

use std::cell::RefCell;

use goldcrest_compiler::AlignedBytes;
use goldcrest_fuzz::{examine, is_one_in, mutate_model, tally};
use goldcrest_jobs::trial::{ARENA_BYTES, trial};
use goldcrest_robustness::compare::Subject;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

thread_local! {
    static ARENA: RefCell<AlignedBytes> = RefCell::new(AlignedBytes::zeroed(ARENA_BYTES));
}

// libFuzzer gives each input an allocation of its own, which is aligned and has its exact size.
fuzz_target!(|file: &[u8]| {
    if ARENA.with_borrow_mut(|arena| trial(file, arena)).is_ok() {
        tally::add("loaded");
        if is_one_in(8, file) {
            examine(&Subject::new(file));
        }
    }
});

fuzz_mutator!(|room: &mut [u8], len: usize, most: usize, seed: u32| {
    mutate_model(room, len, most, seed, 4)
});
