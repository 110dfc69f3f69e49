//! Any file and any calibration data give an error, or an integer model that loads and runs.
#![no_main]

use goldcrest_fuzz::{mutate_model, tally};
use goldcrest_quantize::{Options, Precision, quantize};
use goldcrest_robustness::calibration::{Request, request};
use goldcrest_robustness::compare::Subject;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|file: &[u8]| {
    let Some(Request { is_16x8, float_io, samples }) = request(file) else { return };
    if !samples.is_empty() {
        tally::add("loaded");
    }
    let precision = if is_16x8 { Precision::Int16 } else { Precision::Int8 };
    match quantize(file, &samples, &Options { precision, float_io, ..Options::default() }) {
        Ok(quantized) => {
            tally::add("quantised");
            // Zeros choose the variant that only loads it.
            Subject::new(&[&quantized.file[..], &[0; 16]].concat()).compare();
        }
        Err(error) => _ = format!("{error:#}"),
    }
});

fuzz_mutator!(|room: &mut [u8], len: usize, most: usize, seed: u32| {
    mutate_model(room, len, most, seed, 2)
});
