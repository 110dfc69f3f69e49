//! A valid or nearly valid graph gives the same results loaded, compiled and on the reference kernels.
#![no_main]

use goldcrest_robustness::fuzzed;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fuzzed::graph(bytes).iter().for_each(goldcrest_fuzz::examine);
});
