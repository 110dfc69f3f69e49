//! What the fuzz targets in `bin/` share. The generators and the comparison are in
//! `goldcrest-robustness`, where the tests use them too.

mod poison;
pub mod tally;

use std::hash::{DefaultHasher, Hasher};

use goldcrest_robustness::compare::Subject;

/// The generators take much longer than everything else, so only one model in this many gets them.
const GENERATED_SHARE: u64 = 64;

/// Compares the ways to run a model, and checks that each kernel keeps to its operands.
pub fn examine(subject: &Subject) {
    let compared = subject.compare();
    if !compared.loaded {
        return;
    }
    tally::add("compared loaded");
    poison::run_each_step_alone(&subject.file);
    if compared.compiled {
        tally::add("compared compiled");
        compared.passes.into_iter().for_each(tally::add);
        if is_one_in(GENERATED_SHARE, &subject.file) {
            tally::add("compiled for a core");
            subject
                .generate()
                .into_iter()
                .filter(|&pass| pass == "generate_kernels")
                .for_each(tally::add);
        }
    }
}

/// True for one input in `count`. Any change to the input decides it anew, so the fuzzer cannot
/// favour the slow case.
pub fn is_one_in(count: u64, input: &[u8]) -> bool {
    let mut hasher = DefaultHasher::new();
    hasher.write(input);
    hasher.finish().is_multiple_of(count)
}

/// Mutates the .tflite file at the start of `room`, and returns its new length. One mutation in
/// `share` knows the format, and the others are libFuzzer's own.
pub fn mutate_model(room: &mut [u8], len: usize, most: usize, seed: u32, share: u32) -> usize {
    if seed.is_multiple_of(share) {
        let mutant = goldcrest_robustness::mutant(&room[..len], seed.into());
        if mutant.len() <= most {
            room[..mutant.len()].copy_from_slice(&mutant);
            return mutant.len();
        }
    }
    libfuzzer_sys::fuzzer_mutate(room, len, most)
}
