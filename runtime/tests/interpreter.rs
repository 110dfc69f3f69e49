//! The interpreter, as a firmware uses it.

mod common;

use common::{arena, infer, load, load_with};
use goldcrest::{
    DType, Element, Fault, Interpreter, Layer, Observer, Options, Problem, Quantization, Site,
    Tensor, TensorError, ops,
};
use goldcrest_models::DIGITS;

fn shortfall(len: usize) -> Option<(usize, bool)> {
    match Interpreter::new(DIGITS.bytes(), arena(len), ops::ALL).err()?.problem {
        Problem::ArenaTooSmall { needed, found, exact } if found as usize == len => {
            Some((needed as usize, exact))
        }
        other => panic!("{other}"),
    }
}

#[test]
fn every_small_arena_gets_the_exact_size_or_a_bound_that_says_so() {
    let least = load(DIGITS.bytes()).arena_used();
    assert_eq!(shortfall(least), None);
    assert!(matches!(shortfall(0), Some((_, false))));
    for len in (0..least).step_by(7).chain([least - 1]) {
        let (needed, exact) = shortfall(len).unwrap();
        assert!(len < needed && needed <= least, "{len} bytes: needs {needed}");
        assert!(!exact || needed == least, "{len} bytes: needs exactly {needed}");
    }
}

#[test]
fn an_arena_may_be_misaligned_and_dirty() {
    let least = load(DIGITS.bytes()).arena_used();
    let memory = &mut arena(least + 8)[3..];
    memory.fill(0xa5);
    let mut net = Interpreter::new(DIGITS.bytes(), memory, ops::ALL).unwrap();
    assert_eq!(net.arena_used(), least + 5);
    let sample = DIGITS.samples().next().unwrap();
    assert_eq!(infer(&mut net, sample.input), sample.expected);
}

#[test]
fn a_misaligned_model_is_refused() {
    let model = &mut arena(DIGITS.bytes().len() + 2)[2..];
    model.copy_from_slice(DIGITS.bytes());
    let error = Interpreter::new(model, arena(1 << 16), ops::ALL).unwrap_err();
    assert_eq!(error.problem, Problem::MisalignedModel);
}

#[test]
fn an_operator_that_is_not_listed_is_named() {
    let error = Interpreter::new(fixture!("gather"), arena(4096), &[ops::RESHAPE]).unwrap_err();
    let site = error.site.unwrap();
    assert_eq!((site.index(), site.name()), (0, "GATHER"));
    assert_eq!(error.problem, Problem::UnsupportedOperator);
}

#[test]
fn outputs_exist_only_between_a_run_and_the_next_input() {
    let mut net = load(DIGITS.bytes());
    assert_eq!(net.output(0).unwrap_err(), TensorError::NoResult);
    let sample = DIGITS.samples().next().unwrap();
    infer(&mut net, sample.input);
    assert_eq!(net.output(0).unwrap().argmax().unwrap().0, sample.label);
    net.input(0).unwrap();
    assert_eq!(net.output(0).unwrap_err(), TensorError::NoResult);
}

#[test]
fn kept_inputs_survive_a_run() {
    let mut net = load_with(DIGITS.bytes(), Options::new().keep_inputs(true));
    let sample = DIGITS.samples().next().unwrap();
    infer(&mut net, sample.input);
    assert_eq!(net.input(0).unwrap().as_mut_slice::<i8>().unwrap(), sample.input);
    assert_eq!(net.output(0).unwrap().as_slice::<i8>().unwrap(), sample.expected);
}

#[test]
fn a_wrong_type_length_or_index_is_an_error() {
    let mut net = load(DIGITS.bytes());
    let wrong_type = TensorError::Type { expected: DType::I8, found: DType::F32 };
    assert_eq!(net.input(0).unwrap().copy_from(&[0f32; 784]), Err(wrong_type));
    let wrong_length = TensorError::Length { expected: 784, found: 3 };
    assert_eq!(net.input(0).unwrap().quantize_from(&[0.0; 3]), Err(wrong_length));
    assert_eq!(net.input(1).unwrap_err(), TensorError::Index { found: 1, count: 1 });
}

#[test]
fn quantising_rounds_outwards_and_saturates() {
    let q = Quantization { scale: 0.5, zero_point: 10 };
    let stored = [0.25, -0.25, 1e30, -1e30, f32::NAN].map(|real| i8::quantize(real, q));
    assert_eq!(stored, [11, 9, 127, -128, 10]);
    assert_eq!((-128i8).dequantize(q), -69.0);
}

#[test]
fn steps_give_what_a_run_gives_and_pause_between_time_steps() {
    let (mut net, sample) = (load(DIGITS.bytes()), DIGITS.samples().next().unwrap());
    net.input(0).unwrap().copy_from(sample.input).unwrap();
    let pauses = std::iter::repeat_with(|| net.step().unwrap()).take_while(|p| p.is_pending());
    assert!(pauses.count() >= 28);
    assert_eq!(net.output(0).unwrap().as_slice::<i8>().unwrap(), sample.expected);
}

#[test]
fn a_loop_that_does_not_end_can_be_abandoned() {
    let mut net = load(fixture!("counted_loop"));
    net.input(0).unwrap().copy_from(&[i32::MAX]).unwrap();
    assert!((0..1000).all(|_| net.step().unwrap().is_pending()));
    net.abandon();
    net.input(0).unwrap().copy_from(&[0]).unwrap();
    net.input(1).unwrap().copy_from(&[2.5f32; 12]).unwrap();
    net.run().unwrap();
    assert_eq!(net.output(0).unwrap().as_slice::<f32>().unwrap(), [2.5; 12]);
}

#[test]
fn bad_data_is_an_error_and_the_next_run_works() {
    let mut net = load(fixture!("gather"));
    let mut gather = |index: i32| {
        net.input(0).unwrap().as_mut_slice().unwrap().fill(1.5f32);
        net.input(1).unwrap().as_mut_slice().unwrap().fill(index);
        net.run().map(|()| net.output(0).unwrap().as_slice::<f32>().unwrap()[0])
    };
    let error = gather(99).unwrap_err();
    assert!(matches!(error.fault, Fault::Index { found: 99, .. }), "{error}");
    assert_eq!(gather(0), Ok(1.5));
}

#[test]
fn integer_division_fails_on_zero_and_wraps_on_overflow() {
    let mut net = load(fixture!("divide"));
    let mut divide_by = |last: i32| {
        net.input(0).unwrap().as_mut_slice().unwrap().fill(i32::MIN);
        net.input(1).unwrap().as_mut_slice().unwrap().fill(1i32);
        *net.input(1).unwrap().as_mut_slice().unwrap().last_mut().unwrap() = last;
        net.run().map(|()| *net.output(0).unwrap().as_slice::<i32>().unwrap().last().unwrap())
    };
    assert_eq!(divide_by(0).unwrap_err().fault, Fault::DivisionByZero);
    assert_eq!(divide_by(-1), Ok(i32::MIN));
}

#[test]
fn signatures_are_selected_by_key() {
    let mut net = load(fixture!("two_signatures"));
    assert_eq!(net.signatures().collect::<Vec<_>>(), ["decode", "encode"]);
    assert_eq!(net.input_info(0).unwrap().shape(), [1, 5]);
    net.select_signature("encode").unwrap();
    assert_eq!(net.input_info(0).unwrap().shape(), [1, 12]);
    assert_eq!(net.select_signature("train"), Err(TensorError::UnknownName));

    let alone = load_with(fixture!("two_signatures"), Options::new().signature("encode"));
    assert_eq!(alone.signatures().collect::<Vec<_>>(), ["encode"]);
    assert!(alone.arena_used() < net.arena_used());
}

#[test]
fn tensors_are_found_by_their_names_in_the_signature() {
    let net = load(fixture!("named"));
    let names: Vec<_> = (0..4).map(|i| net.input_info(i).unwrap().name()).collect();
    assert_eq!(names, ["x", "c", "a", "b"]);
    assert_eq!(net.input_index("a"), Ok(2));
    assert_eq!(net.output_index("joined"), Ok(1));
    assert_eq!(net.output_index("a"), Err(TensorError::UnknownName));
}

#[derive(Default)]
struct Log {
    steps: usize,
    tensors: Vec<(&'static str, Vec<u8>)>,
}

impl Observer for Log {
    fn after(&mut self, _: &Layer, _: &[u8]) {
        self.steps += 1;
    }

    fn tensor(&mut self, site: Site, _: usize, tensor: Tensor) {
        self.tensors.push((site.name(), tensor.bytes().to_vec()));
    }
}

#[test]
fn an_observer_sees_every_layer_when_asked() {
    let sample = DIGITS.samples().next().unwrap();
    let observe = |layer_by_layer| {
        let mut net = load_with(DIGITS.bytes(), Options::new().layer_by_layer(layer_by_layer));
        let mut log = Log::default();
        net.input(0).unwrap().copy_from(sample.input).unwrap();
        net.run_observed(&mut log).unwrap();
        log
    };
    let (fused, unfused) = (observe(false), observe(true));
    assert!(fused.steps > 0 && fused.tensors.is_empty());
    assert_eq!(unfused.tensors[0].0, "UNIDIRECTIONAL_SEQUENCE_LSTM");
    assert_eq!(unfused.tensors.last().unwrap().1, bytemuck::cast_slice::<i8, u8>(sample.expected));
}
