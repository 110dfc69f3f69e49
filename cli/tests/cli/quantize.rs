//! `goldcrest quantize`. conformance/quantize checks its accuracy on trained models.

use std::fs::{self, File};
use std::io::Read;

use goldcrest_compiler::graph::fields::conv_2d_options as conv;
use goldcrest_compiler::graph::{
    DType, Graph, Opcode, Options, OptionsKind, Subgraph, Tensor, TensorId,
};
use goldcrest_robustness::float_cell::unrolled;
use serde_json::{Value, json};

use crate::{Folder, in_project};

const QUANTIZE: &str = "quantize m.tflite --calibration x.npy --out q.tflite";
/// Each type, and the most error that it may have, as a share of the output's RMS.
const TYPES: [(&str, f64); 2] = [("int8", 0.06), ("16x8", 0.012)];

fn export(name: &str) -> Vec<u8> {
    let file = File::open(in_project("conformance/exports.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    let path = format!("{name}/model.tflite");
    let mut entries = archive.entries().unwrap().map(Result::unwrap);
    let mut model = Vec::new();
    entries
        .find(|entry| *entry.path_bytes() == *path.as_bytes())
        .unwrap()
        .read_to_end(&mut model)
        .unwrap();
    model
}

/// A folder with `model`, and with noise for its input: `x.npy` to calibrate on, and `test.npy`.
fn with_noise(model: &[u8]) -> Folder {
    let (folder, mut rng) = (Folder::with("float32"), fastrand::Rng::with_seed(0));
    let main = &Graph::read(model).unwrap().subgraphs[0];
    let len = main[main.inputs[0]].count();
    for (name, samples) in [("x.npy", 24), ("test.npy", 6)] {
        let values: Vec<_> = (0..samples * len).map(|_| 2.0 * rng.f32() - 1.0).collect();
        folder.array(name, "<f4", &format!("{samples},{len}"), &values);
    }
    folder.write("m.tflite", model);
    folder
}

fn read_result(folder: &Folder) -> Graph {
    Graph::read(&fs::read(folder.path("q.tflite")).unwrap()).unwrap()
}

/// Quantises the model, holds the result to the float model on new data, and returns the report.
#[track_caller]
fn quantize(folder: &Folder, (to, most_error): (&str, f64), name: &str) -> Value {
    let report = folder.json(&format!("{QUANTIZE} --to {to}")).remove(0);
    let result = read_result(folder);
    let mut tensors = result.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
    assert!(tensors.all(|t| t.dtype != DType::F32 || t.count() == 0), "{name} in {to}: {result}");
    assert_eq!(report["bytes"], fs::metadata(folder.path("q.tflite")).unwrap().len());

    let found = &folder.json("validate q.tflite --input test.npy --against m.tflite")[0];
    let error = found["rms_error"].as_f64().unwrap() / found["against_rms"].as_f64().unwrap();
    assert!(error < most_error, "{name} in {to}: the error is {error}");
    report
}

fn cells(report: &Value) -> Vec<&str> {
    let layers = report["recurrent_layers"].as_array().unwrap();
    layers.iter().map(|layer| layer["cell"].as_str().unwrap()).collect()
}

#[test]
fn exports_become_integer_models() {
    let exports: [(&str, &[&str], bool); 9] = [
        ("keras3_lstm_sequences_float", &["LSTM"], true),
        ("keras3_lstm_dynamic_batch_float", &["LSTM"], true),
        ("keras3_lstm_bidirectional_float", &["LSTM", "LSTM"], false),
        ("keras3_lstm_stateful_float", &["LSTM"], true),
        ("keras3_gru_float", &["GRU"], true),
        ("keras3_simple_rnn_float", &["RNN"], true),
        ("tfkeras_lstm_f16", &["LSTM"], true),
        ("keras3_accelerometer_float", &[], false),
        ("keras3_transformer_float", &[], false),
    ];
    for (name, expected, streams) in exports {
        let folder = with_noise(&export(name));
        for to in TYPES {
            let report = quantize(&folder, to, name);
            assert_eq!(
                (&cells(&report)[..], &report["streams"]),
                (expected, &json!(streams)),
                "{name}"
            );
            assert_eq!(report["carries_state"], !expected.is_empty(), "{name}");
        }
    }
}

#[test]
fn random_unrolled_cells_become_integer_and_stream_with_the_same_bits() {
    for seed in 0..10 {
        let model = unrolled(seed, false);
        let folder = with_noise(&model.graph.write());
        let report = quantize(&folder, TYPES[seed as usize % 2], &format!("seed {seed}"));
        assert_eq!(cells(&report).len(), model.kinds.len(), "seed {seed}");
        assert_eq!(report["streams"], model.is_forward, "seed {seed}");
        if model.is_forward {
            let [whole, streamed] = ["", "--frames 1"].map(|frames| {
                let (_, _, noise) = folder.read_array("test.npy");
                let noise: Vec<f32> = bytemuck::pod_collect_to_vec(&noise);
                folder.array("flat.npy", "<f4", &format!("{},", noise.len()), &noise);
                folder.succeeds(&format!("run q.tflite --input flat.npy --out . {frames}"));
                folder.read_array("output_0.npy").2
            });
            assert!(streamed.ends_with(&whole[whole.len() / 6 * 5..]), "seed {seed}");
        }
    }
}

fn add(main: &mut Subgraph, opcode: Opcode, inputs: &[TensorId], shape: &[u32]) -> TensorId {
    main.add_node(opcode, inputs, Options::default(), Tensor::new(DType::F32, shape))
}

fn count(graph: &Graph, opcode: Opcode) -> usize {
    graph.subgraphs[0].nodes.iter().filter(|node| node.opcode == opcode).count()
}

#[test]
fn copies_of_a_layer_are_joined_only_if_they_take_the_frames_in_order() {
    for (order, layers) in [([0, 1, 2], 1), ([0, 2, 1], 3)] {
        let mut main = Subgraph::default();
        let input = main.add_input(Tensor::new(DType::F32, &[3, 2]));
        let weights = main.add_tensor(Tensor::constant(DType::F32, &[2, 2], &[1f32, 2., -3., 1.]));
        let frames = order.map(|frame| {
            let bounds = [[frame, 0], [1, 2]].map(|values| main.add_ints(&values));
            let frame = add(&mut main, Opcode::SLICE, &[input, bounds[0], bounds[1]], &[1, 2]);
            let sums = add(&mut main, Opcode::FULLY_CONNECTED, &[frame, weights], &[1, 2]);
            add(&mut main, Opcode::TANH, &[sums], &[1, 2])
        });
        main.outputs = vec![add(&mut main, Opcode::CONCATENATION, &frames, &[3, 2])];
        let folder = with_noise(&Graph::from(main).write());
        quantize(&folder, TYPES[1], &format!("{order:?}"));
        assert_eq!(count(&read_result(&folder), Opcode::FULLY_CONNECTED), layers);
    }
}

#[test]
fn arithmetic_with_no_integer_form_is_rewritten() {
    let (mut main, shape) = (Subgraph::default(), [1, 5, 4]);
    let input = main.add_input(Tensor::new(DType::F32, &shape));
    let two = main.add_tensor(Tensor::constant(DType::F32, &[], &[2f32]));
    let mut step = |opcode, inputs: &[TensorId]| add(&mut main, opcode, inputs, &shape);
    let square = step(Opcode::POW, &[input, two]);
    let positive = step(Opcode::ADD, &[square, two]);
    let root = step(Opcode::SQRT, &[positive]);
    let ratio = step(Opcode::DIV, &[input, root]);
    let negated = step(Opcode::NEG, &[ratio]);
    let distance = step(Opcode::SQUARED_DIFFERENCE, &[negated, input]);
    let half = step(Opcode::DIV, &[distance, two]);
    let (swish, time) = (step(Opcode::HARD_SWISH, &[half]), main.add_ints(&[1]));
    main.outputs = vec![add(&mut main, Opcode::REDUCE_MAX, &[swish, time], &[1, 4])];
    let folder = with_noise(&Graph::from(main).write());
    TYPES.into_iter().for_each(|to| _ = quantize(&folder, to, "arithmetic"));
    assert_eq!(count(&read_result(&folder), Opcode::MAX_POOL_2D), 1);
}

#[test]
fn layers_whose_tensors_have_no_elements_and_no_stored_shapes_are_quantised() {
    let mut main = Subgraph::default();
    let input = main.add_input(Tensor::new(DType::F32, &[1, 2, 2, 1]));
    let [weights, bias] = [&[1, 3, 1, 1][..], &[1]].map(|shape| {
        let ones = vec![1f32; shape.iter().product::<u32>() as usize];
        main.add_tensor(Tensor::constant(DType::F32, shape, &ones))
    });
    // The window has three rows, and the image has two.
    let options = Options::new(OptionsKind::Conv2d)
        .with(conv::PADDING, 1)
        .with(conv::STRIDE_H, 1)
        .with(conv::STRIDE_W, 1);
    let mut convolve = |image| {
        let no_shape = Tensor::unshaped(DType::F32);
        main.add_node(Opcode::CONV_2D, &[image, weights, bias], options.clone(), no_shape)
    };
    let empty = convolve(input);
    let empty = convolve(empty);
    main.outputs = vec![add(&mut main, Opcode::TANH, &[input], &[1, 2, 2, 1]), empty];
    let folder = with_noise(&Graph::from(main).write());
    for (to, _) in TYPES {
        folder.succeeds(&format!("{QUANTIZE} --to {to}"));
        let main = &read_result(&folder).subgraphs[0];
        assert_eq!(main[main.outputs[1]].shape, [1, 0, 2, 1]);
    }
}

#[test]
fn the_report_gives_sizes_and_error_and_warns_about_state() {
    let folder = with_noise(&export("keras3_gru_float"));
    let printed = folder.succeeds(&format!("{QUANTIZE} --float-io")).stdout;
    for words in
        ["Wrote q.tflite: int8", "has 12400", "RMS error", "lose most", "Reset it", "It streams"]
    {
        assert!(printed.contains(words), "{words:?} is not in {printed}");
    }
    let main = &read_result(&folder).subgraphs[0];
    assert_eq!([main.inputs[0], main.outputs[0]].map(|id| main[id].dtype), [DType::F32; 2]);
}

#[test]
fn a_layer_with_no_integer_form_stays_float_and_is_named_with_its_cost() {
    let folder = Folder::with("float32");
    folder.write("m.tflite", export("keras3_text_masked_lstm_float"));
    let main = &Graph::read(&fs::read(folder.path("m.tflite")).unwrap()).unwrap().subgraphs[0];
    let tokens = (0..8 * main[main.inputs[0]].count()).map(|index| (index % 7).to_string() + "\n");
    folder.write("x.csv", tokens.collect::<String>());
    let report = &folder.json("quantize m.tflite --calibration x.csv --out q.tflite")[0];
    let layer = &report["float_layers"][0];
    assert_eq!(layer["operator"], "WHILE");
    assert!(
        layer["operations"].as_u64() > Some(1000) && layer["weight_bytes"].as_u64() > Some(1000)
    );
}

#[test]
fn bad_data_is_named_and_harms_no_file() {
    let folder = with_noise(&unrolled(0, false).graph.write());
    let len = folder.read_array("x.npy").1[1];
    let rising: Vec<_> = (0..2 * len).map(|index| index as f32).collect();
    let with = |value: f32| [&rising[1..], &[value]].concat();
    folder.write("q.tflite", "the old model");
    let files = || fs::read_dir(folder.path("")).unwrap().count();
    let before = files();
    for (shape, values, words) in [
        (format!("0,{len}"), vec![], "x.npy"),
        (format!("2,{len}"), vec![0.5; 2 * len], "constant"),
        (format!("2,{len}"), with(f32::NAN), "of sample 1 is NaN"),
        (format!("2,{len}"), with(f32::INFINITY), "finite"),
        (format!("1,{}", len + 1), rising[..len + 1].to_vec(), "x.npy"),
    ] {
        folder.array("x.npy", "<f4", &shape, &values).fails(QUANTIZE, &[words]);
    }
    assert_eq!(fs::read(folder.path("q.tflite")).unwrap(), b"the old model");
    assert_eq!(files(), before);
}

#[test]
fn a_bad_destination_or_model_is_refused() {
    let folder = with_noise(&unrolled(0, false).graph.write());
    for (out, words) in [
        ("m.tflite", "inputs"),
        ("x.npy", "inputs"),
        (".", "regular file"),
        ("no/q.tflite", "no/q.tflite"),
    ] {
        folder.fails(&format!("quantize m.tflite --calibration x.npy --out {out}"), &[words]);
    }
    folder.fails(&format!("{QUANTIZE} --frames 1"), &["whole sequences"]);
    assert_eq!(folder.goldcrest(&format!("{QUANTIZE} --to int4")).code, Some(2));
    folder.succeeds(QUANTIZE);
    folder.fails("quantize q.tflite --calibration x.npy --out r.tflite", &["quantised already"]);
}

#[test]
fn validate_pairs_a_fused_lstm_with_the_loop_that_it_came_from() {
    let folder = with_noise(&export("keras3_lstm_sequences_float"));
    folder.succeeds(QUANTIZE);
    let printed = folder.succeeds("validate q.tflite --input test.npy --against m.tflite").stdout;
    let has =
        |ours| printed.lines().any(|line| line.starts_with("  operator") && line.contains(ours));
    assert!(has("UNIDIRECTIONAL_SEQUENCE_LSTM") && has("FULLY_CONNECTED"), "{printed}");
}

#[test]
fn validate_does_not_blame_a_gru_for_the_biases_that_the_quantiser_joins() {
    let folder = with_noise(&export("keras3_gru_float"));
    folder.succeeds(QUANTIZE);
    let report = &folder.json("validate q.tflite --input test.npy --against m.tflite")[0];
    let layers = report["layers"].as_array().unwrap();
    assert!(layers.iter().any(|layer| layer["operator"] == "TANH"), "{report}");
    assert!(
        layers.iter().all(|layer| layer["relative_error"].as_f64().unwrap() < 0.05),
        "{report}"
    );
}
