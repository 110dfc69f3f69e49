//! Models that are prepared by the macros.
// The attribute writes `unsafe` code, which must not count as the user's.
#![forbid(unsafe_code)]

mod common;

use common::runs;
use goldcrest::{Arena, DType, Interpreter, ops};
use goldcrest_models::{DIGITS, MOTION_INT8};
use std::path::Path;

#[goldcrest::model("../models/digits/model.tflite")]
struct Digits;

#[goldcrest::model("../models/motion_int8/model.tflite", frames = 1)]
struct Motion;

#[goldcrest::requirements("../models/digits/model.tflite", "../models/motion_int8/model.tflite")]
struct Needs;

#[test]
fn the_static_instance_is_taken_once_and_classifies() {
    let mut net = Digits::take().unwrap();
    assert!(Digits::take().is_none());
    for sample in DIGITS.samples() {
        net.reset();
        net.input().copy_from_slice(sample.input);
        let scores = net.run().unwrap();
        assert_eq!(scores[..], *sample.expected);
        assert_eq!(scores.argmax(), (sample.label, scores.dequantize()[sample.label]));
    }
}

#[test]
fn two_models_take_turns_with_one_scratch() {
    let mut scratch = Arena::<{ Digits::SCRATCH_BYTES }>::new();
    let (mut motion_state, walk) = (MotionState::new(), MOTION_INT8.samples().next().unwrap());
    let (digit, mut last) = (DIGITS.samples().next().unwrap(), Vec::new());
    for frame in walk.input.chunks(3) {
        let mut motion = Motion::with_state(&mut motion_state, &mut scratch);
        motion.input().copy_from_slice(frame);
        last = motion.run().unwrap().to_vec();

        let mut digits_state = DigitsState::new();
        let mut digits = Digits::with_state(&mut digits_state, &mut scratch);
        digits.input().copy_from_slice(digit.input);
        assert_eq!(digits.run().unwrap()[..], *digit.expected);
    }
    assert_eq!(last, walk.expected);
}

#[test]
fn derived_requirements_are_enough_and_no_more() {
    let mut arena = Arena::<{ Needs::ARENA_BYTES }>::new();
    let used = [DIGITS.bytes(), MOTION_INT8.bytes()]
        .map(|model| Interpreter::new(model, &mut arena, Needs::OPERATORS).unwrap().arena_used());
    assert_eq!(used.into_iter().max(), Some(Needs::ARENA_BYTES));
    for left_out in 0..Needs::OPERATORS.len() {
        let mut fewer = Needs::OPERATORS.to_vec();
        fewer.remove(left_out);
        let mut fails = |model| Interpreter::new(model, &mut arena, &fewer).is_err();
        assert!(fails(DIGITS.bytes()) || fails(MOTION_INT8.bytes()));
    }
    assert!(Needs::OPERATORS.len() < ops::ALL.len());
}

#[test]
fn exact_kernels_run_their_own_model_and_refuse_one_that_needs_more() {
    #[goldcrest::requirements(
        "../conformance/cases/zero_filters/separable/model.tflite",
        exact_kernels
    )]
    struct Exact;
    let load = |model| Interpreter::new(model, common::arena(1 << 16), Exact::OPERATORS);
    let own =
        goldcrest::include_model!("../../conformance/cases/zero_filters/separable/model.tflite");
    conforms(load(own).unwrap(), "../conformance/cases/zero_filters/separable/model.tflite");
    let other =
        goldcrest::include_model!("../../conformance/cases/fused_tanh/conv_2d_int8/model.tflite");
    assert_eq!(load(other).unwrap_err().problem, goldcrest::Problem::KernelLeftOut);
}

#[test]
fn exact_kernels_refuse_a_model_that_needs_a_later_kernel_of_a_row() {
    #[goldcrest::requirements("tests/models/add/plain.tflite", exact_kernels)]
    struct Exact;
    let load = |model| Interpreter::new(model, common::arena(1 << 12), Exact::OPERATORS);
    load(goldcrest::include_model!("models/add/plain.tflite")).unwrap();
    let error = load(goldcrest::include_model!("models/add/relu.tflite")).unwrap_err();
    assert_eq!(error.problem, goldcrest::Problem::KernelLeftOut);
}

#[test]
fn row_by_row_gives_the_same_bits_in_less_ram() {
    #[goldcrest::model("../models/bench/odd_conv_int8/model.tflite")]
    struct Whole;
    #[goldcrest::model("../models/bench/odd_conv_int8/model.tflite", row_by_row)]
    struct Banded;
    const { assert!(Banded::ARENA_BYTES < Whole::ARENA_BYTES) };
    conforms(
        Banded::take().unwrap().into_interpreter(),
        "../models/bench/odd_conv_int8/model.tflite",
    );
}

#[test]
fn optimize_chooses_row_by_row_and_the_argument_overrides_it() {
    #[goldcrest::model("../models/bench/odd_conv_int8/model.tflite", optimize = "ram")]
    struct Small;
    #[goldcrest::model(
        "../models/bench/odd_conv_int8/model.tflite",
        optimize = "ram",
        row_by_row = false
    )]
    struct Whole;
    const { assert!(Small::ARENA_BYTES < Whole::ARENA_BYTES) };
}

/// The model is that of the case `divide`, with both inputs marked as variables.
#[test]
fn an_input_that_is_a_variable_is_in_the_state() {
    #[goldcrest::model("tests/models/divide/variable_inputs.tflite")]
    struct Net;
    let (mut arena, mut state) = (Arena::<{ Net::ARENA_BYTES }>::new(), NetState::new());
    let mut scratch = Arena::<{ Net::SCRATCH_BYTES }>::new();
    let dividends: [i32; 108] = std::array::from_fn(|index| 6 * index as i32);
    for mut net in [Net::new(&mut arena), Net::with_state(&mut state, &mut scratch)] {
        *net.input_in0() = dividends;
        for divisor in [2, 3] {
            net.input_in1().fill(divisor);
            assert_eq!(**net.run().unwrap(), dividends.map(|x| x / divisor));
        }
        net.reset();
        assert_eq!(*net.input_in0(), [0; 108]);
    }
}

#[test]
fn an_argument_that_does_nothing_is_a_warning() {
    #[expect(deprecated)]
    mod warned {
        #[goldcrest::model("tests/models/named/model.tflite", exact_kernels)]
        pub struct Net;
    }
    #[expect(deprecated)]
    mod also_warned {
        #[goldcrest::requirements("tests/models/named/model.tflite", row_by_row)]
        pub struct Needs;
    }
    const { assert!(warned::Net::ARENA_BYTES < also_warned::Needs::ARENA_BYTES) };
}

/// Holds a model to its case's expected outputs, within the case's tolerance.
fn conforms(mut net: Interpreter, model: &str) {
    let case = Path::new(env!("CARGO_MANIFEST_DIR")).join(model).with_file_name("");
    let about: serde_json::Value =
        serde_json::from_slice(&std::fs::read(case.join("case.json")).unwrap()).unwrap();
    let [atol, rtol] = ["atol", "rtol"].map(|key| about[key].as_f64().unwrap() as f32);
    for run in 0..runs(&case, "output_0").len() {
        for index in 0..net.input_count() {
            let input = &runs(&case, &format!("input_{index}"))[run];
            net.input(index).unwrap().bytes_mut().copy_from_slice(input);
        }
        net.run().unwrap();
        for index in 0..net.output_count() {
            let (got, want) =
                (net.output(index).unwrap(), &runs(&case, &format!("output_{index}"))[run]);
            if got.dtype() != DType::F32 {
                assert_eq!(got.bytes(), want, "run {run}, output {index}");
                continue;
            }
            assert_eq!(got.bytes().len(), want.len());
            for (got, want) in got.as_slice::<f32>().unwrap().iter().zip(want.chunks(4)) {
                let want: f32 = bytemuck::pod_read_unaligned(want);
                assert!(
                    (got - want).abs() <= atol + rtol * want.abs(),
                    "run {run}: {got} for {want}"
                );
            }
        }
    }
}

macro_rules! cases {
    ($($name:ident $path:tt)*) => {$(
        #[test]
        fn $name() {
            #[goldcrest::model($path)]
            struct Net;
            conforms(Net::take().unwrap().into_interpreter(), $path);
        }
    )*};
}

cases! {
    digits "../models/digits/model.tflite"
    motion_int8 "../models/motion_int8/model.tflite"
    motion_16x8 "../models/motion_16x8/model.tflite"
    odd_conv "../models/bench/odd_conv_int8/model.tflite"
    odd_lstm "../models/bench/odd_lstm_int8/model.tflite"
    conv_16x8 "../models/bench/conv_16x8/model.tflite"
    lstm_norm_projection "../models/bench/lstm_norm_projection_int8/model.tflite"
    lstm_float "../models/bench/lstm_float/model.tflite"
    zero_filters "../conformance/cases/zero_filters/separable/model.tflite"
    call "../conformance/cases/call/twice/model.tflite"
    composite "../conformance/cases/composite/rms_norm_twice/model.tflite"
    folded_weights "../conformance/cases/fake_quant_per_channel/weights/model.tflite"
    fused_tanh "../conformance/cases/fused_tanh/conv_2d_float32/model.tflite"
    unpack "../conformance/cases/rank_6/unpack_float32/model.tflite"
    bool_output "../conformance/cases/rank_6/less_float32/model.tflite"
    arg_max "../conformance/cases/rank_6/arg_max_float32/model.tflite"
    accumulator "tests/models/accumulator/model.tflite"
    counted_loop "tests/models/counted_loop/model.tflite"
    gather "tests/models/gather/model.tflite"
    lstm_loop "tests/models/lstm_loop/model.tflite"
    named "tests/models/named/model.tflite"
    two_signatures "tests/models/two_signatures/model.tflite"
}
