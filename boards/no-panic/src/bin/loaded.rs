//! Loads any bytes with the operators of the benchmark models.
#![no_std]
#![no_main]

macro_rules! models {
    ($($path:tt),*) => {
        #[goldcrest::requirements($($path),*)]
        struct Needs;
    };
}
include!(env!("GOLDCREST_MODELS"));

goldcrest_no_panic::entry!(goldcrest_no_panic::load_and_use(Needs::OPERATORS));
