//! The tables of docs/sliding-windows.md: which operators reuse rows, and what a frame is.

use std::collections::HashSet;

use goldcrest_compiler::graph::fields::{concatenation_options, softmax_options};
use goldcrest_compiler::graph::{
    DType, Graph, Opcode, Options, OptionsKind, Signature, Tensor, TensorId,
};
use goldcrest_compiler::passes::{Context, PROGRAM_PASSES};
use goldcrest_compiler::program::{Operation, Port, Program, Stop};
use goldcrest_compiler::{compile, load};
use goldcrest_plan::lower::Padding;
use goldcrest_plan::prepare::Frames;
use goldcrest_robustness::builder::{Builder, Window};

use crate::sliding::{expected, run_each, with_hop};
use crate::{run_pass, with_compiled};
use Opcode::*;

const HOP: u32 = 2;
const SEQUENCE: &[u32] = &[1, 12, 4];
const SQUARE_SEQUENCE: &[u32] = &[1, 12, 12];
const IMAGE: &[u32] = &[1, 12, 3, 4];

/// Compiles a model, and checks that it gives the bits of whole windows.
#[track_caller]
fn slide_file(file: &[u8], hop: u32) -> Program {
    let (program, mut rng) = (compile(file, &with_hop(hop)).unwrap(), fastrand::Rng::with_seed(0));
    let mut noise = |Port { info, data, .. }: &Port| match info.dtype() {
        DType::F32 => (0..data.len / 4).flat_map(|_| (0.5 + rng.f32()).to_le_bytes()).collect(),
        _ => (0..data.len).map(|_| rng.u8(..)).collect(),
    };
    let push = |_| program.entries[0].inputs.iter().map(&mut noise).collect();
    let pushes: Vec<_> = (0..8).map(push).collect();
    let found = with_compiled(&program, |net| run_each(net, &pushes));
    assert!(found == expected(file, &pushes), "{program}");
    program
}

#[track_caller]
fn slide(input: Tensor, build: impl FnOnce(&mut Builder, TensorId) -> TensorId) -> Program {
    let mut net = Builder::new(0);
    let input = net.graph.add_input(input);
    let output = build(&mut net, input);
    slide_file(&net.finish(&[output]).write(), HOP)
}

/// The rows that the last operator computes in a run, or why an operator needs the whole window.
#[track_caller]
fn rows(
    input: Tensor,
    build: impl FnOnce(&mut Builder, TensorId) -> TensorId,
) -> Result<u32, Stop> {
    let window = slide(input, build).window.unwrap();
    match window.stops[..] {
        [] => Ok(window.operators.last().unwrap().computed_rows),
        [(_, stop), ..] => Err(stop),
    }
}

fn floats(shape: &[u32]) -> Tensor {
    Tensor::new(DType::F32, shape)
}

fn bytes(shape: &[u32]) -> Tensor {
    Tensor::new(DType::I8, shape).quantized(0.05, -7)
}

fn ramp(net: &mut Builder, shape: &[u32]) -> TensorId {
    let values: Vec<_> = (1..=shape.iter().product()).map(|n: u32| n as f32 / 8.0).collect();
    net.graph.add_tensor(Tensor::constant(DType::F32, shape, &values))
}

/// An operator whose output has this shape, and is otherwise like its first input.
fn apply(net: &mut Builder, opcode: Opcode, inputs: &[TensorId], shape: &[u32]) -> TensorId {
    let options = match opcode {
        SOFTMAX => Options::new(OptionsKind::Softmax).with(softmax_options::BETA, 1.0),
        CONCATENATION => {
            Options::new(OptionsKind::Concatenation).with(concatenation_options::AXIS, 2)
        }
        _ => Options::default(),
    };
    let output = net.graph[inputs[0]].with_shape(shape);
    net.graph.add_node(opcode, inputs, options, output)
}

fn slice(net: &mut Builder, input: TensorId, start: &[u32], shape: &[u32]) -> TensorId {
    let [start, size] = [start, shape].map(|ints| net.graph.add_ints(bytemuck::cast_slice(ints)));
    apply(net, SLICE, &[input, start, size], shape)
}

/// `inputs` are the tensor and, if it is not zero, the value.
fn pad(net: &mut Builder, opcode: Opcode, inputs: &[TensorId], amounts: [[u32; 2]; 4]) -> TensorId {
    let lens = net.shape(inputs[0]).into_iter().zip(amounts);
    let shape: Vec<_> = lens.map(|(len, [before, after])| before + len + after).collect();
    let amounts = net.graph.add_tensor(Tensor::constant(DType::I32, &[4, 2], &amounts));
    apply(net, opcode, &[&[inputs[0], amounts], &inputs[1..]].concat(), &shape)
}

/// A window along the rows, with no padding.
fn along_time(taps: u32, stride: u32) -> Window {
    Window { taps: [taps, 1], strides: [stride, 1], padding: Padding::Valid, ..Window::same(1) }
}

#[test]
fn an_operator_on_each_frame_computes_one_hop() {
    for opcode in [RELU, EXP, LOG, RSQRT, SOFTMAX, LOG_SOFTMAX, L2_NORMALIZATION] {
        let found = rows(floats(SEQUENCE), |net, x| apply(net, opcode, &[x], SEQUENCE));
        assert_eq!(found, Ok(HOP), "{opcode:?}");
    }
    // A softmax of a plain vector works along time.
    let vector = rows(floats(&[1, 12]), |net, x| apply(net, SOFTMAX, &[x], &[1, 12]));
    assert_eq!(vector, Err(Stop::NotByRows));
}

#[test]
fn the_other_input_must_be_a_constant_that_is_the_same_for_each_frame() {
    let divide = |other: fn(&mut Builder) -> TensorId| {
        rows(floats(SEQUENCE), |net, x| {
            let other = other(net);
            apply(net, DIV, &[x, other], SEQUENCE)
        })
    };
    assert_eq!(divide(|net| ramp(net, &[1, 1, 4])), Ok(HOP));
    assert_eq!(divide(|net| ramp(net, &[12, 1])), Err(Stop::OtherInput));
    assert_eq!(divide(|net| net.graph.add_input(floats(&[4]))), Err(Stop::OtherInput));

    let joined = rows(floats(SEQUENCE), |net, x| {
        let other = ramp(net, SEQUENCE);
        apply(net, CONCATENATION, &[x, other], &[1, 12, 8])
    });
    assert_eq!(joined, Err(Stop::OtherInput));
    // It could fail, and leave the kept rows half updated.
    let integer_division = rows(Tensor::new(DType::I32, SEQUENCE), |net, x| {
        let other = net.graph.add_ints(&[3]);
        apply(net, DIV, &[x, other], SEQUENCE)
    });
    assert_eq!(integer_division, Err(Stop::NotByRows));
}

#[test]
fn two_inputs_must_slide_along_one_axis_at_one_rate() {
    let outer_product = rows(floats(&[1, 12, 1]), |net, x| {
        let across = net.graph.reshaped(x, &[1, 1, 12], None);
        apply(net, MUL, &[x, across], SQUARE_SEQUENCE)
    });
    assert_eq!(outer_product, Err(Stop::NotByRows));
    let two_rates = rows(bytes(IMAGE), |net, x| {
        let slow = net.pool(MAX_POOL_2D, x, along_time(2, 2));
        let fast = slice(net, x, &[0, 6, 0, 0], &[1, 6, 3, 4]);
        apply(net, ADD, &[slow, fast], &[1, 6, 3, 4])
    });
    assert_eq!(two_rates, Err(Stop::OtherInput));
}

/// The two axes have one length, so the shapes alone do not tell them apart.
#[test]
fn a_reduction_or_a_transpose_must_leave_time_alone() {
    let with_axes = |opcode, input, axes: &[i32], output| {
        rows(floats(input), |net, x| {
            let axes = net.graph.add_ints(axes);
            apply(net, opcode, &[x, axes], output)
        })
    };
    let sums = [2, -1, 1, -2].map(|axis| with_axes(SUM, SQUARE_SEQUENCE, &[axis], &[1, 12]));
    assert_eq!(sums, [Ok(HOP), Ok(HOP), Err(Stop::NotByRows), Err(Stop::NotByRows)]);
    assert_eq!(with_axes(TRANSPOSE, IMAGE, &[1, 0, 3, 2], &[12, 1, 4, 3]), Ok(HOP));
    let swapped = with_axes(TRANSPOSE, SQUARE_SEQUENCE, &[0, 2, 1], SQUARE_SEQUENCE);
    assert_eq!(swapped, Err(Stop::NotByRows));
}

#[test]
fn a_dense_layer_needs_constant_weights_and_no_dynamic_scale() {
    let dense = |weights: fn(&mut Builder, TensorId) -> TensorId| {
        rows(floats(&[12, 4]), |net, x| {
            let inputs = [x, weights(net, x)];
            let options = Options::new(OptionsKind::FullyConnected);
            net.graph.add_node(FULLY_CONNECTED, &inputs, options, floats(&[12, 12]))
        })
    };
    // These are too large to fold, so each band has the operator that makes them.
    let from_halves = dense(|net, _| {
        let halves = net.graph.add_tensor(Tensor::constant(DType::F16, &[12, 4], &[0x3e00u16; 48]));
        net.graph.add_node(DEQUANTIZE, &[halves], Options::default(), floats(&[12, 4]))
    });
    assert_eq!(from_halves, Ok(HOP));
    assert_eq!(dense(|_, x| x), Err(Stop::NotByRows));
    let hybrid = dense(|net, _| {
        net.graph.add_tensor(Tensor::constant(DType::I8, &[12, 4], &[3i8; 48]).quantized(0.1, 0))
    });
    assert_eq!(hybrid, Err(Stop::DynamicScale));
}

#[test]
fn a_window_slides_along_any_axis_but_the_channels() {
    let pool = |shape, window| rows(bytes(shape), |net, x| net.pool(MAX_POOL_2D, x, window));
    assert_eq!(pool(&[12, 3, 3, 2], Window::same(2)), Ok(HOP));
    // The first row reads padding, and so does the last.
    assert_eq!(pool(IMAGE, Window::same(3)), Ok(HOP + 2));
    assert_eq!(pool(&[1, 1, 12, 2], Window::same(3)), Ok(HOP + 2));
    assert_eq!(pool(&[1, 1, 1, 12], Window::same(2)), Err(Stop::NotByRows));
    assert_eq!(pool(IMAGE, along_time(10, 1)), Ok(HOP));
    assert_eq!(pool(IMAGE, along_time(11, 1)), Err(Stop::AllRowsChange));
    assert_eq!(pool(IMAGE, along_time(1, 4)), Err(Stop::NeedsHop(4)));
    let wide = |taps| Window { taps: [1, taps], ..Window::same(1) };
    assert_eq!([511, 512].map(|taps| pool(IMAGE, wide(taps))), [Ok(HOP), Err(Stop::LongPadding)]);
}

#[test]
fn a_slice_or_a_pad_must_keep_time_first_and_the_rows_whole() {
    let crop = |start, shape| rows(floats(SEQUENCE), |net, x| slice(net, x, start, shape));
    assert_eq!(crop(&[0, 3, 0], &[1, 8, 4]), Ok(HOP * 4));
    assert_eq!(crop(&[0, 0, 1], &[1, 12, 2]), Err(Stop::NotByRows));
    let padded = |amounts| rows(floats(IMAGE), |net, x| pad(net, PAD, &[x], amounts));
    assert_eq!(padded([[0, 0], [3, 1], [1, 0], [0, 2]]), Ok(HOP + 4));
    assert_eq!(padded([[1, 0], [0, 0], [0, 0], [0, 0]]), Err(Stop::NotByRows));
    let amounts = [[0, 0], [0, 0], [3, 0], [0, 0]];
    assert_eq!(rows(floats(&[1, 1, 12, 2]), |net, x| pad(net, PAD, &[x], amounts)), Ok(HOP + 3));
}

#[test]
fn a_slice_whose_start_is_an_input_needs_the_whole_window() {
    let mut net = Builder::new(0);
    let [x, start] =
        [floats(SEQUENCE), Tensor::new(DType::I32, &[3])].map(|t| net.graph.add_input(t));
    let size = net.graph.add_ints(&[1, 8, 4]);
    let output = apply(&mut net, SLICE, &[x, start, size], &[1, 8, 4]);
    let program = compile(&net.finish(&[output]).write(), &with_hop(HOP)).unwrap();
    assert_eq!(program.window.unwrap().stops[0].1, Stop::NotByRows);
}

#[test]
fn only_a_pad_that_a_convolution_could_do_itself_computes_nothing() {
    type Layer = fn(&mut Builder, TensorId) -> TensorId;
    let is_absorbed = |opcode, value: Option<i8>, amounts, layer: Layer| {
        let program = slide(bytes(IMAGE), |net, x| {
            let value = value.map(|value| Tensor { data: [value as u8].into(), ..bytes(&[1]) });
            let inputs = [Some(x), value.map(|value| net.graph.add_tensor(value))];
            let padded =
                pad(net, opcode, &inputs.into_iter().flatten().collect::<Vec<_>>(), amounts);
            layer(net, padded)
        });
        let first = program.window.unwrap().operators[0];
        assert_eq!(first.site.index(), 0);
        first.computed_rows == 0
    };
    const VALID: Window =
        Window { taps: [3; 2], strides: [1; 2], dilations: [1; 2], padding: Padding::Valid };
    let conv: Layer = |net, x| net.conv(x, 2, VALID);
    let usual = [[0, 0], [2, 1], [1, 2], [0, 0]];
    assert!(is_absorbed(PAD, None, usual, conv));
    assert!(!is_absorbed(PADV2, Some(9), usual, conv));
    assert!(!is_absorbed(PAD, None, usual, |net, x| net.conv(x, 2, Window::same(3))));
    assert!(!is_absorbed(PAD, None, usual, |net, x| net.pool(MAX_POOL_2D, x, VALID)));
    for axis in 1..4 {
        let mut amounts = usual;
        amounts[axis][0] = 3;
        assert!(!is_absorbed(PAD, None, amounts, conv), "axis {axis}");
    }
}

#[test]
fn a_causal_layer_keeps_only_the_rows_under_its_window() {
    let program = slide(bytes(&[1, 12, 1, 8]), |net, x| {
        let filtered = net.conv(x, 16, along_time(5, 1));
        // Nothing reads this, so it needs no rows.
        net.pool(MAX_POOL_2D, x, along_time(12, 1));
        slice(net, filtered, &[0, 7, 0, 0], &[1, 1, 1, 16])
    });
    let window = program.window.unwrap();
    let computed: Vec<_> = window.operators.iter().map(|o| o.computed_rows).collect();
    assert_eq!((computed, window.stops.len()), (vec![1], 0));
    // One word says whether the state is primed.
    assert_eq!([window.state_bytes, program.state_bytes], [8 + (5 - HOP) * 8; 2]);
}

#[test]
fn the_window_is_counted_apart_from_the_models_own_state() {
    let program = slide(bytes(IMAGE), |net, x| {
        let constant = net.constant(&[8]);
        net.accumulate(constant);
        x
    });
    let window_alone = slide(bytes(IMAGE), |_, x| x).state_bytes;
    assert!(program.state_bytes > window_alone);
    assert_eq!(program.window.unwrap().state_bytes, window_alone);
}

#[test]
fn the_copies_of_an_input_are_charged_to_its_first_reader() {
    let program = slide(floats(SEQUENCE), |net, x| {
        let other = net.graph.add_input(floats(&[4]));
        let other = apply(net, NEG, &[other], &[4]);
        apply(net, ADD, &[x, other], SEQUENCE)
    });
    assert_eq!(program.entries[0].steps[1].site.index(), 1);
}

#[test]
fn frames_set_the_length_of_the_window() {
    let file = |frames: u32| {
        let mut net = Builder::new(0);
        let x = net.graph.add_input(floats(&[1, frames, 4]));
        let [start, size] = [[0, 2, 0], [-1; 3]].map(|ints| net.graph.add_ints(&ints));
        let cropped = apply(&mut net, SLICE, &[x, start, size], &[1, frames - 2, 4]);
        let output = net.graph.reversed_in_time(cropped);
        net.finish(&[output]).write()
    };
    let mut options = with_hop(HOP);
    options.settings.frames = Frames::new(12);
    let resized = compile(&file(5), &options).unwrap();
    assert_eq!(resized.to_string(), slide_file(&file(12), HOP).to_string());
}

#[test]
fn a_band_gets_the_table_that_a_compiled_activation_has() {
    let mut net = Builder::new(0);
    let x = net.graph.add_input(bytes(SEQUENCE));
    let output = bytes(SEQUENCE).quantized(1.0 / 128.0, 0);
    let output = net.graph.add_node(TANH, &[x], Options::default(), output);
    let file = net.finish(&[output]).write();
    let kernel = compile(&file, &with_hop(0)).unwrap().entries[0].steps[0].operation.name();
    let steps = &slide_file(&file, HOP).entries[0].steps;
    assert!(steps.iter().any(|step| step.operation.name() == kernel));
}

#[test]
fn an_empty_input_does_not_slide() {
    slide(floats(SEQUENCE), |net, x| {
        let empty = net.graph.add_input(floats(&[1, 12, 0]));
        let joined = apply(net, CONCATENATION, &[empty, x], SEQUENCE);
        apply(net, NEG, &[joined], SEQUENCE)
    });
}

#[test]
fn shape_arithmetic_does_not_stop_the_rows() {
    for dtype in [DType::I32, DType::I64] {
        let found = rows(floats(SEQUENCE), |net, x| {
            let shape =
                net.graph.add_node(SHAPE, &[x], Options::default(), Tensor::new(dtype, &[3]));
            // The first length is one, and so its negative names the last axis.
            let one = slice(net, shape, &[0], &[1]);
            let axis = apply(net, NEG, &[one], &[1]);
            apply(net, REDUCE_MAX, &[x, axis], &[1, 12])
        });
        assert_eq!(found, Ok(HOP), "{dtype:?}");
    }
}

#[test]
fn the_inputs_with_the_most_frames_slide() {
    // Each input is reshaped as its pair says, and returned.
    let ports = |inputs: &[(&[u32], &[u32])]| {
        let mut net = Builder::new(0);
        let add = |&(stored, shape): &(&[u32], &[u32])| {
            let input = net.graph.add_input(floats(stored));
            let negated = apply(&mut net, NEG, &[input], stored);
            net.graph.reshaped(negated, shape, None)
        };
        let outputs: Vec<_> = inputs.iter().map(add).collect();
        let program = slide_file(&net.finish(&outputs).write(), HOP);
        program.entries[0].inputs.iter().map(|port| port.info.shape.count()).collect::<Vec<_>>()
    };
    let same = |shape: &'static [u32]| (shape, shape);
    assert_eq!(ports(&[(&[1, 48], SEQUENCE)]), [2 * 4]);
    assert_eq!(ports(&[same(&[1, 48])]), [2]);
    assert_eq!(ports(&[same(&[1, 6, 5]), same(SEQUENCE), same(IMAGE)]), [30, 2 * 4, 2 * 12]);
    assert_eq!(ports(&[same(&[1, 48]), same(&[1, 6, 1])]), [48, 2]);
    assert_eq!(ports(&[same(&[1, 48]), same(SEQUENCE)]), [48, 2 * 4]);
}

#[test]
fn the_window_starts_as_real_zeros_of_any_type() {
    for (dtype, zero_point) in [(DType::U8, 200), (DType::I16, -300)] {
        slide(Tensor::new(dtype, SEQUENCE).quantized(0.1, zero_point), |_, x| x);
    }
}

#[test]
fn a_loop_runs_on_the_whole_window() {
    let program = slide_file(&goldcrest_robustness::integer_cell(0).write(), 1);
    assert!(!program.window.unwrap().saves_work);
}

/// Each layer adds a label, and those of the loop are numbers of a few hundred.
#[test]
fn the_labels_of_many_layers_differ_from_those_of_a_loop() {
    let mut graph = goldcrest_robustness::integer_cell(0);
    let mut net = Builder { graph: graph.subgraphs[0].clone(), ..Builder::new(0) };
    let input = net.input(&[1, 800, 1, 1]);
    let output = (0..700).fold(input, |x, _| net.pool(MAX_POOL_2D, x, along_time(2, 1)));
    net.graph.outputs.push(output);
    graph.subgraphs[0] = net.graph;
    let (file, options) = (graph.write(), with_hop(1));
    let mut program = load(&file, &options).unwrap().program;
    let context = &mut Context { graph: Some(&graph), ..Context::new(&options, file.len()) };
    assert!(run_pass(PROGRAM_PASSES, "slide_window", &mut program, context));
    let mut labels = HashSet::new();
    for step in &program.entries[0].steps {
        if let Operation::Label(label) = step.operation {
            assert!(labels.insert(label), "{label:?}");
        }
    }
    assert!(labels.len() > 700);
}

#[test]
fn the_signature_chooses_the_subgraph_that_slides() {
    let mut graph = Graph::default();
    for (index, (key, input)) in [("first", IMAGE), ("second", &[1, 8, 1, 2])].iter().enumerate() {
        let mut net = Builder::new(0);
        let x = net.input(input);
        let output = net.conv(x, 3, along_time(2, 1));
        graph.subgraphs.extend(net.finish(&[output]).subgraphs);
        let [inputs, outputs] = [x, output].map(|id| vec![(b"x".to_vec(), id)]);
        graph.signatures.push(Signature {
            key: key.as_bytes().into(),
            subgraph: index,
            inputs,
            outputs,
        });
    }
    graph.signatures.push(Signature { key: b"alias".into(), ..graph.signatures[1].clone() });
    for (signature, frames) in [("first", 12), ("second", 8), ("alias", 8)] {
        let mut options = with_hop(HOP);
        options.settings.signature = Some(signature);
        let Program { entries, window, .. } = compile(&graph.write(), &options).unwrap();
        assert_eq!((entries.len(), &entries[0].key[..]), (1, signature.as_bytes()));
        assert_eq!(window.map(|window| (window.frames, window.saves_work)), Some((frames, true)));
    }
}
