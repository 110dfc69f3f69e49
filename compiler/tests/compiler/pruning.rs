//! Which channels are pruned.

use goldcrest_compiler::Options;
use goldcrest_compiler::graph::{DType, Graph, Subgraph, Tensor};
use goldcrest_compiler::passes::{Context, GRAPH_PASSES};
use goldcrest_plan::lower::Padding;
use goldcrest_robustness::builder::{Builder, Window};

use crate::{assert_same_outputs, run_pass};

const WEIGHTS: usize = 1;
const BIAS: usize = 2;

fn valid(taps: u32) -> Window {
    Window { padding: Padding::Valid, ..Window::same(taps) }
}

/// A constant of the layer at `index`.
fn constant(graph: &mut Subgraph, index: usize, position: usize) -> &mut Tensor {
    let id = graph.nodes[index].input(position).unwrap();
    &mut graph[id]
}

fn fill<T: bytemuck::Pod>(tensor: &mut Tensor, value: T, is_changed: impl Fn(usize) -> bool) {
    let old = tensor.elements::<T>().unwrap().into_iter().enumerate();
    let new: Vec<_> = old.map(|(at, old)| if is_changed(at) { value } else { old }).collect();
    tensor.data = bytemuck::cast_slice(&new).into();
}

/// A convolution of 24 filters, of which the last `zeros` are all zero, and one that reads it.
fn pair(zeros: usize, reader: Window) -> Subgraph {
    let mut net = Builder::new(4);
    let input = net.input(&[1, 6, 6, 3]);
    let wide = net.conv(input, 24, Window::same(1));
    let output = net.conv(wide, 5, reader);
    let mut graph = net.finish(&[output]).subgraphs.remove(0);
    graph[wide].quantization.zero_points = vec![-9];
    fill(constant(&mut graph, 0, WEIGHTS), 0i8, |at| at / 3 >= 24 - zeros);
    fill(constant(&mut graph, 0, BIAS), 6000i32, |_| true);
    graph
}

/// The first layer's output after `prune_channels`, and the share of the work that is saved.
#[track_caller]
fn prune(graph: Subgraph) -> (Tensor, f32) {
    let (before, options) = (Graph::from(graph), Options::default());
    let (mut after, context) = (before.clone(), &mut Context::new(&options, 0));
    match run_pass(GRAPH_PASSES, "prune_channels", &mut after, context) {
        true => assert_same_outputs(&before, &after),
        false => assert!(after == before),
    }
    assert_eq!(after.verify(), before.verify());
    let main = &after.subgraphs[0];
    (main[main.nodes[0].outputs[0]].clone(), context.pruned_share)
}

#[track_caller]
fn channels_left(graph: Subgraph) -> u32 {
    prune(graph).0.shape[3]
}

#[test]
fn the_channels_that_are_left_are_a_multiple_of_eight() {
    let left = [0, 7, 8, 15, 16, 24].map(|zeros| channels_left(pair(zeros, valid(3))));
    assert_eq!(left, [24, 24, 16, 16, 8, 8]);
}

#[test]
fn the_pruned_share_counts_multiplications() {
    let mut net = Builder { graph: pair(8, valid(3)), ..Builder::new(0) };
    let last = net.conv(net.graph.outputs[0], 7, valid(2));
    net.graph.outputs = vec![last];
    let pruned = 6 * 6 * 3 * 24 + 4 * 4 * (9 * 24) * 5;
    let expected = (pruned / 3) as f32 / (pruned + 3 * 3 * (4 * 5) * 7) as f32;
    assert!((prune(net.graph).1 - expected).abs() < 1e-6);
}

#[test]
fn a_padded_reader_loses_only_the_channels_that_equal_its_padding() {
    assert_eq!(channels_left(pair(16, Window::same(1))), 8);
    let mut graph = pair(16, Window::same(3));
    assert_eq!(channels_left(graph.clone()), 24);
    fill(constant(&mut graph, 0, BIAS), 0i32, |channel| channel >= 16);
    assert_eq!(channels_left(graph), 16);
}

#[test]
fn a_channel_that_no_filter_reads_is_pruned() {
    let mut graph = pair(0, Window::same(3));
    fill(constant(&mut graph, 1, WEIGHTS), 0i8, |at| at % 24 % 3 == 1);
    assert_eq!(channels_left(graph), 16);
}

#[test]
fn one_scale_for_all_filters_and_a_dynamic_batch_are_kept() {
    let mut graph = pair(16, valid(3));
    for position in [WEIGHTS, BIAS] {
        let quantization = &mut constant(&mut graph, 0, position).quantization;
        quantization.scales.truncate(1);
        quantization.zero_points.truncate(1);
    }
    let wide = graph.nodes[0].outputs[0];
    graph[wide].shape_signature = vec![-1, 6, 6, 24];
    assert_eq!(prune(graph).0.shape_signature, [-1, 6, 6, 8]);
}

#[test]
fn nothing_is_pruned_that_something_else_depends_on() {
    let changes: [fn(&mut Subgraph); 9] = [
        |graph| graph.outputs.push(graph.nodes[0].outputs[0]),
        |graph| graph.outputs.extend(graph.nodes[0].input(WEIGHTS)),
        |graph| graph.outputs.extend(graph.nodes[1].input(BIAS)),
        |graph| constant(graph, 1, 0).is_variable = true,
        |graph| constant(graph, 1, 0).shape_signature = vec![1, 6, 6, -1],
        |graph| constant(graph, 1, 0).dtype = DType::I16,
        // The reader has two groups.
        |graph| constant(graph, 1, WEIGHTS).shape = vec![5, 6, 3, 12],
        // A bias would overflow.
        |graph| fill(constant(graph, 1, BIAS), i32::MAX, |_| true),
        |graph| fill(constant(graph, 1, BIAS), i32::MIN, |_| true),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut graph = pair(16, valid(3));
        change(&mut graph);
        assert_eq!(channels_left(graph), 24, "change {index}");
    }
}
