//! A refusal names the fault, and for a common mistake says what to do.

use std::collections::BTreeMap;
use std::io::Read;

use goldcrest::{DType, Interpreter, ops};
use goldcrest_compiler::AlignedBytes;
use goldcrest_compiler::graph::fields::conv_2d_options::{STRIDE_H, STRIDE_W};
use goldcrest_compiler::graph::fields::fully_connected_options::QUANT_SPEC;
use goldcrest_compiler::graph::{Graph, Opcode, Options, OptionsKind, Tensor, TensorId};
use goldcrest_robustness::sized::{INPUT, apply, identity};

/// Each case of refuse.tar.gz, and the part of the message that names its fault.
const FAULTS: &[(&str, &str)] = &[
    ("absent_required_input", "input 1 is required and is missing"),
    ("axis_outside", "axis -6 is out of range: there are 3"),
    ("buffer_index_outside", "buffer 5 is out of range: there are 5"),
    ("buffer_offset_outside", "corrupt: what is stored at byte 180"),
    ("channel_mismatch", "axis 3 of input 1 has length 7, expected 10"),
    ("empty", "the file is empty"),
    ("empty_window", "the window's size is 0"),
    ("flex_operator", "\"FlexErf\": this Flex operator needs the whole TensorFlow runtime"),
    ("infinite_scale", "input 1 cannot have the scale inf"),
    ("inner_size_mismatch", "axis 1 of input 1 has length 11, expected 13"),
    ("input_index_negative", "tensor -33 is out of range: there are 4"),
    ("input_index_outside", "tensor 4 is out of range: there are 4"),
    ("missing_input", "input 1 is required and is missing"),
    ("missing_options", "(MAX_POOL_2D): the options are missing"),
    ("missing_quantisation", "input 1 has no quantisation parameters"),
    ("mixed_operand_types", "input 1 is int32, expected float32"),
    ("nan_scale", "input 0 cannot have the scale NaN"),
    ("negative_dilation", "the dilation is -3"),
    ("negative_dimension", "a dimension is -2"),
    ("negative_scale", "output 0 cannot have the scale -3.215e-2"),
    ("no_broadcast", "axis 1 of input 1 has length 3, expected 2"),
    ("no_header", "the file is shorter than a header"),
    ("no_subgraph", "the model has no subgraph"),
    ("opcode_index_outside", "operator code 1 is out of range: there are 1"),
    ("output_index_outside", "tensor 1004 is out of range: there are 4"),
    ("output_into_constant", "output 0 is a constant, or has already been written"),
    ("output_never_written", "output 0 is read before any operator writes it"),
    ("output_too_large", "axis 3 of output 0 has length 8, expected 4"),
    ("output_too_small", "axis 2 of output 0 has length 2, expected 3"),
    ("overflowing_dimensions", "past the limit of 134217727 elements in a tensor"),
    ("quantised_dimension_outside", "quantized_dimension is 7"),
    ("read_before_written", "input 0 is read before any operator writes it"),
    ("read_never_written", "input 1 is read before any operator writes it"),
    ("reduction_axis_outside", "axis -5 is out of range: there are 4"),
    ("repeated_permutation_axis", "an axis is named twice"),
    ("reshape_count_mismatch", "output 0 has 150 elements, expected 135"),
    ("root_offset_outside", "corrupt: what is stored at byte 4304"),
    ("short_bias", "the buffer of input 2 has 60 bytes and its shape needs 64"),
    ("short_weights", "the buffer of input 1 has 137 bytes and its shape needs 144"),
    ("slice_outside", "the slice reaches outside its input"),
    ("subgraph_calls_itself", "a subgraph calls itself"),
    ("subgraph_index_outside", "subgraph 1073741825 is out of range: there are 1"),
    ("subgraph_input_outside", "tensor 1073741828 is out of range: there are 4"),
    ("subgraph_output_outside", "tensor 1073741828 is out of range: there are 4"),
    ("truncated", "the file is truncated"),
    ("truncated_tail", "the file is truncated"),
    ("unknown_activation", "fused_activation_function is 81"),
    ("unknown_builtin_operator", "built-in operator code 9440 is not one that this release knows"),
    ("unknown_custom_operator", "\"NoSuchOperator81\": this custom operator is unknown"),
    ("unknown_padding", "padding is 8"),
    ("unknown_tensor_type", "a tensor's type is 95"),
    ("vector_length_outside", "corrupt: what is stored at byte 180"),
    ("wrapping_weights_size", "past the limit of 134217727 elements in a tensor"),
    ("wrong_bias_length", "input 2 has 20 elements, expected 21"),
    ("wrong_identifier", "the file identifier is not TFL3"),
    ("wrong_output_type", "output 0 is bool, expected float32"),
    ("wrong_rank", "input 0 has rank 2, expected 4"),
    ("wrong_scale_count", "input 1 has 15 scales, expected 16"),
    ("wrong_schema_version", "the schema version is 1, not 3"),
    ("zero_point_outside", "output 0 cannot have the zero point -67188"),
    ("zero_scale", "output 0 cannot have the scale 0"),
    ("zero_slice_stride", "a stride of the slice is 0"),
    ("zero_stride", "the stride is 0"),
];

#[track_caller]
fn assert_refusal_says(file: &[u8], parts: &[&str]) {
    let (file, mut arena) = (AlignedBytes::new(file), vec![0; 1 << 16]);
    let message = Interpreter::new(&file, &mut arena, ops::ALL).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[test]
fn each_case_is_refused_for_its_own_fault() {
    let mut faults = BTreeMap::from_iter(FAULTS.iter().copied());
    let archive = flate2::read::GzDecoder::new(&include_bytes!("../../refuse.tar.gz")[..]);
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let (mut entry, mut file) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut file).unwrap();
        if let Some(case) = entry.path().unwrap().to_str().unwrap().strip_suffix("/model.tflite") {
            assert_refusal_says(&file, &[faults.remove(case).expect(case)]);
        }
    }
    assert_eq!(faults, BTreeMap::new());
}

#[test]
fn another_kind_of_file_is_named() {
    let files: [(&[u8], [&str; 2]); 7] = [
        (b"PK\x03\x04\x14\0\0\0\0\0\0\0!\0", ["Keras (.keras)", "TFLiteConverter"]),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0\0\x08\x08\0", ["HDF5 (.h5)", "TFLiteConverter"]),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0:", ["ONNX", "onnx2tf"]),
        (b"\x08\x01\x12\xb5\x8b\x03\n\xd8\x0b", ["SavedModel", "TFLiteConverter"]),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:", ["Git LFS", "git lfs pull"]),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", ["gzip", "unpack"]),
        (b"unsigned char model[] = {\n  0x1c, 0x00,", ["C array", "the binary .tflite"]),
    ];
    files.iter().for_each(|(file, parts)| assert_refusal_says(file, parts));
}

#[test]
fn a_model_for_another_runtime_is_named() {
    for (name, parts) in [
        ("ethos-u", ["Ethos-U", "the .tflite that went into Vela"]),
        ("edgetpu-custom-op", ["Edge TPU", "the .tflite that went into edgetpu_compiler"]),
        ("FlexErf", ["Flex operator", "without SELECT_TF_OPS"]),
    ] {
        let mut graph = identity();
        apply(&mut graph, Opcode::CUSTOM, &[INPUT], DType::F32).custom_name = name.into();
        assert_refusal_says(&Graph::from(graph).write(), &parts);
    }
}

#[test]
fn an_operator_cannot_read_its_own_output() {
    for position in [0, 2] {
        let mut graph = identity();
        let clamp = apply(&mut graph, Opcode::STABLEHLO_CLAMP, &[INPUT; 3], DType::F32);
        clamp.inputs[position] = Some(clamp.outputs[0]);
        let fault = format!("input {position} is read before any operator writes it");
        assert_refusal_says(&Graph::from(graph).write(), &[&fault]);
    }
}

/// `opcodes` in a chain, on quantised tensors. The last operator has `version`.
fn int8_chain(opcodes: &[Opcode], version: i32) -> Vec<u8> {
    let mut graph = identity();
    for &opcode in opcodes {
        let last = graph.outputs[0];
        apply(&mut graph, opcode, &[last], DType::I8);
    }
    graph.nodes.last_mut().unwrap().version = version;
    for tensor in &mut graph.tensors {
        (tensor.dtype, tensor.quantization.scales) = (DType::I8, vec![0.5]);
    }
    Graph::from(graph).write()
}

fn loads(file: &[u8]) -> bool {
    Interpreter::new(&AlignedBytes::new(file), &mut [0; 1 << 12], ops::ALL).is_ok()
}

#[test]
fn a_version_past_the_newest_is_refused_even_where_operators_fuse() {
    for opcodes in [&[Opcode::RELU][..], &[Opcode::ABS, Opcode::RELU]] {
        assert!(loads(&int8_chain(opcodes, 3)));
        for version in [4, 259, i32::MAX] {
            let parts = ["(RELU)", "a version of this operator after 3"];
            assert_refusal_says(&int8_chain(opcodes, version), &parts);
        }
    }
    // The LSTM before this slice does its work.
    let file = AlignedBytes::new(include_bytes!("../../../models/digits/model.tflite"));
    let mut model = Graph::read(&file).unwrap();
    let mut nodes = model.subgraphs[0].nodes.iter_mut();
    nodes.find(|node| node.opcode == Opcode::STRIDED_SLICE).unwrap().version = 9;
    assert_refusal_says(&model.write(), &["(STRIDED_SLICE)", "a version of this operator after 8"]);
}

#[test]
fn a_16x8_lstm_with_a_huge_multiplier_is_refused() {
    let mut graphs = (0..).map(|seed: u64| goldcrest_robustness::lstm(seed));
    let model = graphs.find(|graph| graph.subgraphs[0].tensors[0].dtype == DType::I16).unwrap();
    // The input and its first weights, then the hidden state and its last.
    for positions in [[0, 1], [18, 8]] {
        let with_product = |product: f32| {
            let mut model = model.clone();
            let graph = &mut model.subgraphs[0];
            let [vector, weights] = positions.map(|at| graph.nodes[0].inputs[at].unwrap());
            let scale = product / graph[vector].quantization.scales[0];
            graph[weights].quantization.scales[0] = scale;
            model.write()
        };
        assert!(loads(&with_product(3.99)));
        assert_refusal_says(&with_product(4.01), &["a 16x8 LSTM", "multiply to 4 or more"]);
    }
}

/// A layer with one weight, whose scale times the input's is 0.25. The output's scale is 1.
fn layer_with_bias(opcode: Opcode, [activations, weights]: [DType; 2], bias: &[f32]) -> Vec<u8> {
    let rank = if opcode == Opcode::FULLY_CONNECTED { 2 } else { 4 };
    let tensor = |dtype, rank, scales: &[f32], bytes| {
        Tensor::constant(dtype, &vec![1; rank], &vec![1u8; bytes])
            .quantized_per_channel(scales.into(), 0)
    };
    let mut graph = identity();
    graph.tensors = vec![
        tensor(activations, rank, &[0.5], 0),
        tensor(weights, rank, &[0.5], 1),
        tensor(DType::I32, 1, bias, 4),
    ];
    let operator = apply(&mut graph, opcode, &[0, 1, 2].map(TensorId), activations);
    if opcode == Opcode::CONV_2D {
        operator.options = Options::new(OptionsKind::Conv2d).with(STRIDE_W, 1).with(STRIDE_H, 1);
    }
    graph.tensors[3].quantization.scales = vec![1.0];
    Graph::from(graph).write()
}

#[test]
fn a_quant_spec_is_refused_by_name() {
    let with_spec = |spec: &[u8]| {
        let file = layer_with_bias(Opcode::FULLY_CONNECTED, [DType::I8; 2], &[0.25]);
        let mut graph = Graph::read(&file).unwrap();
        graph.subgraphs[0].nodes[0].options =
            Options::new(OptionsKind::FullyConnected).with_ints(QUANT_SPEC, spec);
        graph.write()
    };
    assert!(loads(&with_spec(&[])));
    assert_refusal_says(&with_spec(&[1]), &["(FULLY_CONNECTED)", "not supported: quant_spec"]);
}

#[test]
fn a_bias_scale_is_refused_where_the_peers_refuse_it() {
    use DType::{I8, I16, U8};
    for (opcode, types) in [
        (Opcode::FULLY_CONNECTED, [I8, I8]),
        (Opcode::FULLY_CONNECTED, [I16, I8]),
        (Opcode::FULLY_CONNECTED, [U8, U8]),
        (Opcode::CONV_2D, [U8, U8]),
    ] {
        for scale in [0.231, 0.25, 0.269] {
            assert!(loads(&layer_with_bias(opcode, types, &[scale])), "{opcode:?} {types:?}");
        }
        for scales in [&[0.229][..], &[0.271], &[-0.25], &[f32::NAN], &[]] {
            let parts = ["the bias, input 2", "the input's scale times the weights'"];
            assert_refusal_says(&layer_with_bias(opcode, types, scales), &parts);
        }
    }
    assert!(loads(&layer_with_bias(Opcode::CONV_2D, [I8, I8], &[9.0])));
}
