//! What each pass does, as snapshots. `INSTA_UPDATE=always cargo test` writes them again.

use goldcrest_compiler::graph::fields::while_options;
use goldcrest_compiler::graph::{self, DType, Graph, Node, Opcode, OptionsKind, Subgraph, Tensor};
use goldcrest_compiler::passes::{Context, GRAPH_PASSES, PROGRAM_PASSES};
use goldcrest_compiler::{Isa, Optimize, Options, compile, compile_traced, load};
use goldcrest_plan::lower::Padding;
use goldcrest_plan::prepare::Taps;
use goldcrest_robustness::builder::{Builder, Window};

use crate::{flash_bytes, options, run_pass};

/// The model before and after `pass`, which must be the first that changes it.
fn effect(pass: &str, graph: &Graph, options: &Options) -> String {
    let (file, mut changes) = (graph.write(), Vec::new());
    compile_traced(&file, options, &mut |name, after| changes.push((name, after.to_string())))
        .unwrap();
    let (name, after) = changes.first().expect("a pass changes it");
    assert_eq!(*name, pass);
    let before = match GRAPH_PASSES.iter().any(|other| other.name == pass) {
        true => graph.to_string(),
        false => load(&file, options).unwrap().program.to_string(),
    };
    format!("before:\n{before}\nafter:\n{after}")
}

fn changes(graph: &Graph, options: &Options) -> Vec<&'static str> {
    let mut names = Vec::new();
    compile_traced(&graph.write(), options, &mut |name, _| names.push(name)).unwrap();
    names
}

#[test]
fn every_pass_has_a_snapshot() {
    let names = GRAPH_PASSES.iter().map(|p| p.name).chain(PROGRAM_PASSES.iter().map(|p| p.name));
    for name in names {
        let path = format!("tests/compiler/snapshots/compiler__passes__{name}.snap");
        assert!(std::path::Path::new(&path).exists(), "{path} is missing");
    }
}

#[test]
fn fuse_float_cells() {
    let graph = goldcrest_robustness::float_cell::unrolled(3, false).graph;
    insta::assert_snapshot!(effect("fuse_float_cells", &graph, &Options::default()));
}

#[test]
fn fuse_integer_cells() {
    let graph = goldcrest_robustness::integer_cell(2);
    insta::assert_snapshot!(effect("fuse_integer_cells", &graph, &Options::default()));
}

#[test]
fn fold_constants() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 8, 6, 4]);
    let output = net.add_computed_constant(input);
    insta::assert_snapshot!(effect("fold_constants", &net.finish(&[output]), &Options::default()));
}

#[test]
fn fold_constants_in_a_loop() {
    let vector = || Tensor::new(DType::F32, &[40]);
    let no_options = graph::Options::default;
    let with_inputs = || {
        let mut graph = Subgraph::default();
        let inputs = [(); 2].map(|()| graph.add_input(vector()));
        (graph, inputs)
    };
    let (mut condition, _) = with_inputs();
    condition.outputs = vec![condition.add_tensor(Tensor::constant(DType::Bool, &[], &[0u8]))];
    // Both values start as constants, but only the second stays one.
    let (mut body, [sum, step]) = with_inputs();
    let [sum_negated, step_negated] =
        [sum, step].map(|id| body.add_node(Opcode::NEG, &[id], no_options(), vector()));
    let sum = body.add_node(Opcode::ADD, &[sum_negated, step_negated], no_options(), vector());
    body.outputs = vec![sum, step];

    let mut main = Subgraph::default();
    let ones = main.add_tensor(Tensor::constant(DType::F32, &[40], &[1f32; 40]));
    main.outputs = [(); 2].map(|()| main.add_tensor(vector())).into();
    let options = graph::Options::new(OptionsKind::While)
        .with(while_options::COND_SUBGRAPH_INDEX, 1)
        .with(while_options::BODY_SUBGRAPH_INDEX, 2);
    main.nodes.push(Node { options, ..Node::new(Opcode::WHILE, &[ones; 2], &main.outputs) });
    let graph = Graph { subgraphs: vec![main, condition, body], ..Graph::default() };
    insta::assert_snapshot!(effect("fold_constants", &graph, &crate::options(Optimize::Speed)));
}

#[test]
fn weights_grow_only_for_speed_or_ram() {
    let mut graph = Subgraph::default();
    let vector = || Tensor::new(DType::F32, &[256]);
    let input = graph.add_input(vector());
    let stored = graph.add_tensor(Tensor::constant(DType::F16, &[256], &[0x3c00u16; 256]));
    let weights = graph.add_node(Opcode::DEQUANTIZE, &[stored], Default::default(), vector());
    graph.outputs =
        vec![graph.add_node(Opcode::MUL, &[input, weights], Default::default(), vector())];
    let graph = graph.into();
    let folds = Optimize::ALL.map(|optimize| !changes(&graph, &options(optimize)).is_empty());
    assert_eq!(folds, [false, true, true, false]);
}

/// A pointwise, a depthwise and a pointwise layer, with mostly all-zero filters in the first.
fn separable(rows: u32) -> Graph {
    let mut net = Builder::new(1);
    let input = net.input(&[1, rows, 26, 2]);
    net.zero_filters = 0.8;
    let wide = net.conv(input, 24, Window::same(1));
    net.zero_filters = 0.0;
    let window = Window { padding: Padding::Valid, ..Window::same(3) };
    let filtered = net.depthwise(wide, 1, window);
    let output = net.conv(filtered, 2, Window::same(1));
    net.finish(&[output])
}

#[test]
fn prune_channels() {
    insta::assert_snapshot!(effect("prune_channels", &separable(4), &options(Optimize::Speed)));
}

/// The last frames are kept in a variable, and joined with the new one.
#[test]
fn remove_copies() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 1, 1, 40]);
    let frames = net.stream(input, 5);
    let window = Window { taps: [5, 1], padding: Padding::Valid, ..Window::same(1) };
    let output = net.depthwise(frames, 1, window);
    insta::assert_snapshot!(effect("remove_copies", &net.finish(&[output]), &Options::default()));
}

#[test]
fn row_by_row() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 40, 24, 4]);
    let wide = net.conv(input, 16, Window::same(3));
    let narrow = net.conv(wide, 4, Window::same(3));
    let output = net.add(input, narrow);
    let options = Options { optimize: Optimize::Ram, ..Options::new(Isa::Dsp) };
    insta::assert_snapshot!(effect("row_by_row", &net.finish(&[output]), &options));
}

#[test]
fn generate_kernels() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 12, 12, 3]);
    let first = net.conv(input, 16, Window::same(3));
    let filtered = net.depthwise(first, 1, Window::same(3));
    let mixed = net.conv(filtered, 16, Window::same(1));
    let sum = net.add(first, mixed);
    let pooled = net.pool(Opcode::MAX_POOL_2D, sum, Window { strides: [2; 2], ..Window::same(2) });
    let output = net.dense(pooled, 10);
    let graph = net.finish(&[output]);
    insta::assert_snapshot!(effect("generate_kernels", &graph, &Options::new(Isa::Dsp)));
}

#[test]
fn row_by_row_follows_optimize_unless_it_is_forced() {
    let graph = separable(200);
    let is_on = |optimize, row_by_row| {
        changes(&graph, &Options { row_by_row, ..options(optimize) }).contains(&"row_by_row")
    };
    assert_eq!(Optimize::ALL.map(|optimize| is_on(optimize, None)), [true, false, true, false]);
    for optimize in Optimize::ALL {
        assert_eq!([true, false].map(|forced| is_on(optimize, Some(forced))), [true, false]);
    }
    let scratch = |optimize| compile(&graph.write(), &options(optimize)).unwrap().scratch_bytes();
    assert!(2 * scratch(Optimize::Ram) < scratch(Optimize::Speed));
}

#[test]
fn balanced_goes_row_by_row_if_pruning_has_paid_and_the_flash_allows() {
    let file = separable(40).write();
    let is_on = |options: Options, file_len, pruned_share| {
        let mut program = load(&file, &options).unwrap().program;
        let context = &mut Context { pruned_share, ..Context::new(&options, file_len) };
        run_pass(PROGRAM_PASSES, "row_by_row", &mut program, context).then(|| flash_bytes(&program))
    };
    let flash = is_on(options(Optimize::Ram), 0, 0.0).unwrap();
    let least_file = (flash * 5).div_ceil(6);
    let cases = [(least_file, 0.25), (least_file - 1, 0.25), (least_file, 0.24)];
    let found = cases.map(|(len, share)| is_on(Options::default(), len, share));
    assert_eq!(found, [Some(flash), None, None]);
}

#[test]
fn no_pass_runs_for_an_observer_of_every_layer() {
    let mut options = options(Optimize::Ram);
    options.settings.layer_by_layer = Taps::new(true);
    assert_eq!(changes(&separable(40), &options), [""; 0]);
}

#[test]
fn a_pass_with_nothing_to_do_reports_no_change() {
    let mut graph = Subgraph::default();
    let vector = || Tensor::new(DType::F32, &[8]);
    let input = graph.add_input(vector());
    graph.outputs = vec![graph.add_node(Opcode::NEG, &[input], Default::default(), vector())];
    let options =
        Options { row_by_row: Some(true), max_step_cycles: Some(1), ..Options::new(Isa::Dsp) };
    assert_eq!(changes(&graph.into(), &options), [""; 0]);
}

#[test]
fn slide_window() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 10, 1, 4]);
    let filtered = net.depthwise(input, 1, Window::same(3));
    let mixed = net.conv(filtered, 8, Window::same(1));
    let output = net.dense(mixed, 2);
    let options = Options { hop: std::num::NonZeroU32::new(2), ..Options::default() };
    insta::assert_snapshot!(effect("slide_window", &net.finish(&[output]), &options));
}

#[test]
fn split_steps() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 16, 16, 8]);
    let long = net.conv(input, 16, Window::same(3));
    let short = net.pool(Opcode::MAX_POOL_2D, long, Window { strides: [16; 2], ..Window::same(2) });
    let options = Options { max_step_cycles: Some(400_000), ..Options::default() };
    insta::assert_snapshot!(effect("split_steps", &net.finish(&[short]), &options));
}
