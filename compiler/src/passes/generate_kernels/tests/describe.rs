//! Holds the layers that generators are given to the tensors of the file.

use goldcrest_kernels::fixed::Multiplier;
use goldcrest_robustness::builder::{Builder, Window};
use goldcrest_robustness::network;

use super::{convolutions, lower, survey};
use crate::codegen::{Filters, Layer, PoolKind};
use crate::graph::{Graph, Node, Opcode, Subgraph};
use crate::program::{Operand, Operation, Step};

fn filters(graph: &Subgraph, node: &Node) -> Filters {
    let [input, weights, bias] = [0, 1, 2].map(|position| &graph[node.input(position).unwrap()]);
    let [from, to] = [input, &graph[node.outputs[0]]].map(|image| image.quantization.scales[0]);
    let scales = &weights.quantization.scales;
    let mut stored: Vec<_> = weights.elements::<i8>().unwrap().into_iter().enumerate().collect();
    if node.opcode == Opcode::DEPTHWISE_CONV_2D {
        stored.sort_by_key(|(at, _)| at % scales.len());
    }
    Filters {
        weights: stored.into_iter().map(|(_, weight)| weight).collect(),
        biases: bias.elements().unwrap(),
        multipliers: scales.iter().map(|&scale| Multiplier::from_scales(from, scale, to)).collect(),
    }
}

/// A dense layer on each of twelve frames.
fn dense_on_frames() -> Vec<u8> {
    let mut net = Builder::new(0);
    let input = net.input(&[12, 4]);
    let output = net.dense(input, 5);
    net.finish(&[output]).write()
}

#[test]
fn each_band_has_the_sizes_of_its_step_and_the_constants_of_the_file() {
    let networks = (0..12).map(|seed| (network(seed).write(), 0));
    for (file, hop) in networks.chain([(dense_on_frames(), 1), (dense_on_frames(), 3)]) {
        let (graph, (entry, targets)) = (Graph::read(&file).unwrap(), survey(&file, hop));
        let (main, parts) = (&graph.subgraphs[0], targets.iter().flat_map(|target| &target.parts));
        let leaves = entry.steps.iter().flat_map(Step::leaves);
        let layers = leaves.filter(|step| {
            use Operation::*;
            matches!(step.operation, Int8Window(_) | Int8Dense(_) | Int8Add(_))
        });
        assert_eq!(parts.clone().count(), layers.count(), "{entry}");

        for part in parts {
            let step = part.position.step(&entry.steps);
            let node = &main.nodes[step.site.index()];
            let len = match &part.layer {
                Layer::Convolution(layer) => {
                    assert_eq!(*layer.filters, filters(main, node));
                    layer.shape.output_len()
                }
                Layer::Pool(pool) => {
                    assert_eq!(pool.kind == PoolKind::Max, node.opcode == Opcode::MAX_POOL_2D);
                    pool.shape.output_len()
                }
                Layer::Add(add) => add.len as usize,
                other => panic!("{other:?}"),
            };
            assert_eq!(len, step.outputs[0].len as usize, "{step}");
        }
    }
}

#[test]
fn a_convolution_is_left_to_the_library_if_it_could_overflow_or_has_two_forms() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 4, 4, 8]);
    net.graph[input].quantization.zero_points = vec![0];
    let output = net.conv(input, 1, Window::same(1));
    let plain = lower(&net.finish(&[output]).write(), true);
    let with_bias = |bias: i32| {
        let mut step = plain.entries[0].steps[0].clone();
        step.inputs[1] = Operand::constant([1; 8]);
        step.inputs[2] = Operand::constant(bias.to_le_bytes());
        step
    };
    let is_described = |steps: &[Step]| {
        let mut program = plain.clone();
        program.entries[0].steps = steps.into();
        convolutions(&program)[&(0, 0)].is_some()
    };
    let (least, greatest) = (i32::MIN + 8 * 128, i32::MAX - 8 * 127);
    let fits =
        [least - 1, least, greatest, greatest + 1].map(|bias| is_described(&[with_bias(bias)]));
    assert_eq!(fits, [false, true, true, false]);

    assert!(is_described(&[with_bias(1), with_bias(1)]));
    assert!(!is_described(&[with_bias(1), with_bias(2)]));
    let mut taller = with_bias(1);
    let Operation::Int8Window(window) = &mut taller.operation else { panic!("{taller}") };
    let mut layer = window.layer();
    layer.window.batches = 2;
    *window = window.with_layer(&layer);
    assert!(!is_described(&[with_bias(1), taller]));
}

#[test]
fn a_dense_layer_whose_weights_have_a_zero_point_is_left_to_the_library() {
    let mut graph = Graph::read(&dense_on_frames()).unwrap();
    let main = &mut graph.subgraphs[0];
    for (position, zero_point) in [(1, 3), (2, 0)] {
        let id = main.nodes[0].input(position).unwrap();
        main[id] = main[id].clone().quantized(main[id].quantization.scales[0], zero_point);
    }
    assert_eq!(survey(&graph.write(), 0).1.len(), 0);
}
