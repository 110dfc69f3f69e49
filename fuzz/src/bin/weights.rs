//! Compressed and sparse constants give the results of dense ones, or an error if they are damaged.
#![no_main]

use goldcrest_robustness::fuzzed;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fuzzed::encoded(bytes).iter().for_each(goldcrest_fuzz::examine);
});
