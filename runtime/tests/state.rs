//! Saving and restoring state.

mod common;

use common::{infer, load, runs};
use goldcrest::{Arena, Interpreter, StateError};
use goldcrest_models::{DIGITS, MOTION_INT8};
use std::path::Path;

#[goldcrest::model("../models/digits/model.tflite")]
struct Digits;

fn save(net: &mut Interpreter) -> Vec<u8> {
    net.save_state(&mut vec![0; net.saved_state_len()]).unwrap().to_vec()
}

/// The digit model after it has seen one digit, and the next digit.
fn warm() -> (Interpreter<'static>, &'static [i8]) {
    let (mut net, mut samples) = (load(DIGITS.bytes()), DIGITS.samples());
    infer(&mut net, samples.next().unwrap().input);
    (net, samples.next().unwrap().input)
}

/// The state after a run shows what the run started from, even where the output saturates.
fn state_after(net: &mut Interpreter, input: &[i8]) -> Vec<u8> {
    infer(net, input);
    save(net)
}

#[test]
fn a_restored_state_carries_on_where_it_was_saved() {
    let (mut net, next) = warm();
    let mut stored = save(&mut net);
    stored.extend([0xff; 100]);
    let expected = state_after(&mut net, next);

    let mut fresh = load(DIGITS.bytes());
    assert_ne!(state_after(&mut fresh, next), expected);
    fresh.restore_state(&stored).unwrap();
    assert_eq!(state_after(&mut fresh, next), expected);
}

#[test]
fn a_state_moves_between_loaded_and_build_time_models() {
    let (mut loaded, next) = warm();
    let mut arena = Arena::<{ Digits::ARENA_BYTES }>::new();
    let mut built = Digits::new(&mut arena).into_interpreter();
    built.restore_state(&save(&mut loaded)).unwrap();
    let expected = state_after(&mut loaded, next);
    let from_built = state_after(&mut built, next);
    loaded.reset();
    loaded.restore_state(&from_built).unwrap();
    assert_eq!(save(&mut loaded), expected);
}

#[test]
fn any_damage_is_refused_and_changes_nothing() {
    let (mut net, next) = warm();
    let saved = save(&mut net);
    let before = state_after(&mut net, next);
    for at in 0..saved.len() {
        let mut changed = saved.clone();
        changed[at] ^= 0x10;
        assert!(net.restore_state(&changed).is_err(), "byte {at} changed");
        assert!(net.restore_state(&saved[..at]).is_err(), "cut at {at}");
    }
    assert_eq!(save(&mut net), before);
}

#[test]
fn each_refusal_names_its_cause() {
    let (mut net, next) = warm();
    let mut saved = save(&mut net);
    assert_eq!(load(MOTION_INT8.bytes()).restore_state(&saved), Err(StateError::OtherModel));
    assert_eq!(net.restore_state(&[0xff; 64]), Err(StateError::NotAState));
    let too_small = StateError::BufferTooSmall { needed: saved.len(), found: 4 };
    assert_eq!(net.save_state(&mut [0; 4]), Err(too_small));
    saved[4] = 2;
    assert_eq!(net.restore_state(&saved), Err(StateError::Version { found: 2 }));
    net.input(0).unwrap().copy_from(next).unwrap();
    assert!(net.step().unwrap().is_pending());
    assert_eq!(net.save_state(&mut saved), Err(StateError::RunUnderWay));
}

/// These files are what users have stored. They must open in every release: never rewrite them.
#[test]
fn states_of_format_1_open() {
    let mut net = load(fixture!("accumulator"));
    net.restore_state(include_bytes!("states/accumulator.v1")).unwrap();
    net.input(0).unwrap().copy_from(&[0f32; 5]).unwrap();
    net.run().unwrap();
    let started_with = [1.342_211_5, 0.630_250_8, -0.270_701_2, 0.962_453_9, 1.279_263_9];
    assert_eq!(net.output(0).unwrap().as_slice::<f32>().unwrap(), started_with.map(|x| x + 100.0));

    // Saved after the first run of this case.
    let (mut net, case) = (load(fixture!("lstm_int8")), Path::new("tests/models/lstm_int8"));
    net.restore_state(include_bytes!("states/lstm_int8.v1")).unwrap();
    net.input(0).unwrap().bytes_mut().copy_from_slice(&runs(case, "input_0")[1]);
    net.run().unwrap();
    assert_eq!(net.output(0).unwrap().bytes(), runs(case, "output_0")[1]);
}
