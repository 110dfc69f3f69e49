//! A fused LSTM gives the same results whether its frames come all at once or a few at a time, and
//! whether it is run or stepped.

mod common;

use common::{load, load_with, runs};
use goldcrest::{Interpreter, Options, include_model};
use goldcrest_models::{DIGITS, MOTION_INT8};
use std::path::Path;

const STEPS: usize = 6;
const BATCHES: usize = 2;

struct Case {
    name: &'static str,
    model: &'static [u8],
}

macro_rules! cases {
    ($($name:literal),*) => {
        [$(Case {
            name: $name,
            model: include_model!(concat!("../../conformance/cases/streaming/", $name, "/model.tflite")),
        }),*]
    };
}

fn cases() -> [Case; 7] {
    cases!(
        "int8",
        "int8_last",
        "int8_time_major_last",
        "int8_time_major_varied",
        "int16_time_major",
        "float_varied_last",
        "hybrid_time_major"
    )
}

impl Case {
    /// The input of each run.
    fn inputs(&self) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../conformance/cases/streaming");
        runs(&folder.join(self.name), "input_0")
    }

    /// `count` time steps from `first` on, of a tensor that has all of them.
    fn window(&self, whole: &[u8], first: usize, count: usize) -> Vec<u8> {
        let sequences = if self.name.contains("time_major") { 1 } else { BATCHES };
        let step = whole.len() / sequences / STEPS;
        whole
            .chunks(STEPS * step)
            .flat_map(|steps| &steps[first * step..][..count * step])
            .copied()
            .collect()
    }
}

fn feed(net: &mut Interpreter, input: &[u8]) -> Vec<u8> {
    net.input(0).unwrap().bytes_mut().copy_from_slice(input);
    net.run().unwrap();
    net.output(0).unwrap().bytes().to_vec()
}

#[test]
fn a_few_frames_at_a_time_equal_one_run() {
    for (case, frames) in cases().iter().flat_map(|case| [1, 2, 3].map(|frames| (case, frames))) {
        let mut whole = load(case.model);
        let mut streamed = load_with(case.model, Options::new().frames(frames as u32));
        for input in case.inputs() {
            let expected = feed(&mut whole, &input);
            for first in (0..STEPS).step_by(frames) {
                let found = feed(&mut streamed, &case.window(&input, first, frames));
                if !case.name.ends_with("last") {
                    assert_eq!(
                        found,
                        case.window(&expected, first, frames),
                        "{} by {frames}",
                        case.name
                    );
                } else if first + frames == STEPS {
                    assert_eq!(found, expected, "{} by {frames}", case.name);
                }
            }
        }
    }
}

#[test]
fn a_step_is_one_time_step_and_gives_the_same_result() {
    for case in cases() {
        let (mut whole, mut stepped) = (load(case.model), load(case.model));
        let layers = if matches!(case.name, "int8" | "int8_time_major_last") { 2 } else { 1 };
        for input in case.inputs() {
            stepped.input(0).unwrap().bytes_mut().copy_from_slice(&input);
            let mut steps = 1;
            while stepped.step().unwrap().is_pending() {
                steps += 1;
            }
            assert!(steps >= layers * STEPS * BATCHES, "{} took {steps} steps", case.name);
            assert_eq!(
                stepped.output(0).unwrap().bytes(),
                feed(&mut whole, &input),
                "{}",
                case.name
            );
        }
    }
}

#[test]
fn the_trained_models_classify_a_frame_at_a_time() {
    for (model, frame_len) in [(&MOTION_INT8, 3), (&DIGITS, 28)] {
        let mut net = load_with(model.bytes(), Options::new().frames(1));
        for sample in model.samples() {
            net.reset();
            let scores =
                sample.input.chunks(frame_len).map(|frame| common::infer(&mut net, frame)).last();
            assert_eq!(scores.unwrap(), sample.expected);
        }
    }
}

#[test]
fn the_sequence_is_not_kept_when_only_its_last_step_is_read() {
    let arena_used = |options: Options| {
        let mut net = load_with(MOTION_INT8.bytes(), options);
        let sample = MOTION_INT8.samples().next().unwrap();
        assert_eq!(common::infer(&mut net, sample.input), sample.expected);
        net.arena_used()
    };
    // The sequence is 100 frames of 16 cells.
    assert!(arena_used(Options::new()) + 1000 < arena_used(Options::new().layer_by_layer(true)));
}
