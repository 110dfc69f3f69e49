//! Classifies the sample digits.

use goldcrest::{Arena, Interpreter};
use goldcrest_board::Board;
use goldcrest_models::DIGITS;

use super::Meter;

#[goldcrest::requirements("../../models/digits/model.tflite")]
struct Needs;

/// Prints the class of each digit. It fails unless every score is the expected one.
pub fn measure(meter: &mut Meter<impl Board>) -> Option<()> {
    let mut arena = Arena::<{ Needs::ARENA_BYTES }>::new();
    let mut net = Interpreter::new(DIGITS.bytes(), &mut arena, Needs::OPERATORS).ok()?;
    for sample in DIGITS.samples() {
        net.reset();
        net.input(0).ok()?.copy_from(sample.input).ok()?;
        meter.region(|| net.run()).ok()?;
        let scores = net.output(0).ok()?.as_slice::<i8>().ok()?;
        if scores != sample.expected {
            defmt::error!("the scores are {=[?]}, not {=[?]}", scores, sample.expected);
            return None;
        }
        let (class, _) = scores.iter().enumerate().max_by_key(|&(_, score)| score)?;
        defmt::println!(r#"{{"class":{=usize}}}"#, class);
    }
    Some(())
}
