//! Custom operators, loaded and at build time.

mod common;
#[path = "../examples/layer_norm/operator.rs"]
mod operator;

use goldcrest::custom::{self, Call, CustomOperator, Setup};
use goldcrest::{Arena, Fault, Interpreter, Operator, Problem, Slot, ops};
use operator::LayerNorm;

static MODEL: &[u8] = goldcrest::include_model!("../examples/layer_norm/model.tflite");

// The first row has mean 2 and variance 1, and epsilon is 3. The second is constant.
const ROWS: [f32; 8] = [1.0, 3.0, 1.0, 3.0, 5.0, 5.0, 5.0, 5.0];
const NORMAL: [f32; 8] = [-0.5, 1.0, 8.5, 12.0, 0.0, 0.0, 10.0, 10.0];

#[goldcrest::requirements("examples/layer_norm/model.tflite", custom("LayerNorm", LayerNorm))]
struct Needs;

#[goldcrest::model("examples/layer_norm/model.tflite", custom("LayerNorm", LayerNorm))]
struct Built;

#[goldcrest::model(
    "examples/layer_norm/model.tflite",
    custom("LayerNorm", Reverse, outputs = [[2, 4]], scratch = 33)
)]
struct Reversed;

#[test]
fn layer_norm_runs_loaded_and_at_build_time() {
    let mut arena = Arena::<{ Needs::ARENA_BYTES }>::new();
    let mut loaded = Interpreter::new(MODEL, &mut arena, Needs::OPERATORS).unwrap();
    loaded.input(0).unwrap().copy_from(&ROWS).unwrap();
    loaded.run().unwrap();
    assert_eq!(loaded.output(0).unwrap().as_slice::<f32>().unwrap(), NORMAL);

    let mut built = Built::take().unwrap();
    *built.input_rows() = ROWS;
    assert_eq!(*built.run().unwrap().normal, NORMAL);
}

#[test]
fn an_unknown_custom_operator_is_named() {
    let error = Interpreter::new(MODEL, common::arena(4096), ops::ALL).unwrap_err();
    assert_eq!(error.custom_name(), b"LayerNorm");
    assert!(error.to_string().contains("CustomOperator"), "{error}");
}

/// Goes through its scratch, and misuses its operands if the first element is negative.
struct Reverse;

impl CustomOperator for Reverse {
    const NAME: &'static str = "LayerNorm";

    fn prepare(setup: &mut Setup) -> Result<(), Problem> {
        setup.set_output_shape(0, &[4, 2])
    }

    fn run(call: &mut Call) -> Result<(), Fault> {
        let (input, scratch) = (call.input(0)?.as_slice::<f32>()?, call.scratch::<f32>()?);
        scratch.copy_from_slice(input);
        scratch.reverse();
        if input[0] < 0.0 {
            call.output(0)?;
        }
        Ok(call.output(0)?.copy_from(scratch)?)
    }
}

#[test]
fn scratch_is_given_and_misuse_is_an_error() {
    let mut net = Reversed::take().unwrap();
    *net.input() = ROWS;
    assert_eq!(*net.run().unwrap().normal, [5.0, 5.0, 5.0, 5.0, 3.0, 1.0, 3.0, 1.0]);
    *net.input() = [-1.0; 8];
    let twice = Fault::Invalid("the custom operator takes an output twice");
    assert_eq!(net.run().unwrap_err().fault, twice);
}

#[test]
fn a_shape_that_contradicts_the_file_is_refused() {
    const OPERATORS: &[Operator] = &[custom::operator::<Reverse>()];
    let error = Interpreter::new(MODEL, common::arena(4096), OPERATORS).unwrap_err();
    let slot = Slot::Output(0);
    assert_eq!(error.problem, Problem::Dimension { slot, axis: 0, expected: 4, found: 2 });
}
