//! Finding and fusing recurrent layers.

use goldcrest::Interpreter;
use goldcrest_compiler::graph::{DType, Graph, Opcode, Tensor};
use goldcrest_compiler::passes::{Context, GRAPH_PASSES};
use goldcrest_compiler::program::Program;
use goldcrest_compiler::recurrent::{self, CellKind, FusedCell};
use goldcrest_compiler::{Isa, Optimize, Options, Settings, compile};
use goldcrest_plan::prepare::Frames;
use goldcrest_robustness::float_cell::{KINDS, Unrolled, unrolled};
use goldcrest_robustness::{integer_cell, lstm};

use crate::{options, run, run_pass, with_compiled, with_loaded};

const SEEDS: u64 = 60;

fn run_floats(net: &mut Interpreter, input: &[f32]) -> Vec<f32> {
    net.input(0).unwrap().copy_from(input).unwrap();
    net.run().unwrap();
    bytemuck::pod_collect_to_vec(net.output(0).unwrap().bytes())
}

fn noise(graph: &Graph, seed: u64) -> Vec<f32> {
    let (main, mut rng) = (&graph.subgraphs[0], fastrand::Rng::with_seed(seed));
    (0..main[main.inputs[0]].count()).map(|_| 4.0 * rng.f32() - 2.0).collect()
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32], seed: u64) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near && found.len() == expected.len(), "seed {seed}: {found:?}, {expected:?}");
}

fn one_frame() -> Options<'static> {
    let settings = Settings { frames: Frames::new(1), ..Options::default().settings };
    Options { settings, ..Options::default() }
}

fn is_fused(program: &Program) -> bool {
    let mut names = program.entries[0].steps.iter().map(|step| step.operation.name());
    names.any(|name| matches!(name, "gru_i16" | "rnn_i16"))
}

#[test]
fn float_cells_are_found_however_they_are_written() {
    for seed in 0..SEEDS {
        let Unrolled { graph, kinds, .. } = unrolled(seed, false);
        let mut fused = graph.clone();
        recurrent::fuse(&mut fused, &Settings::DEFAULT);
        let main = &fused.subgraphs[0];
        let cells = main.nodes.iter().filter_map(|node| FusedCell::read(main, node));
        assert_eq!(cells.map(|fused| fused.cell.kind).collect::<Vec<_>>(), kinds, "seed {seed}");
        assert!(main.nodes.iter().all(|n| n.opcode != Opcode::FULLY_CONNECTED), "seed {seed}");

        let (file, input) = (graph.write(), noise(&graph, seed));
        let expected = with_loaded(&file, |net| run_floats(net, &input));
        with_compiled(&compile(&file, &Options::default()).unwrap(), |net| {
            // The second run starts from zero too, as the export's does.
            (0..2).for_each(|_| assert_near(&run_floats(net, &input), &expected, seed));
        });
    }
}

#[test]
fn steps_that_are_nearly_a_cell_keep_their_results() {
    for seed in 0..SEEDS {
        let graph = unrolled(seed, true).graph;
        let (file, input) = (graph.write(), noise(&graph, seed));
        let expected = with_loaded(&file, |net| run_floats(net, &input));
        let program = compile(&file, &Options::default()).unwrap();
        assert_near(&with_compiled(&program, |net| run_floats(net, &input)), &expected, seed);
    }
}

/// A ReLU that gives zero for the compiler's random values must not hide the odd step.
#[test]
fn a_relu_layer_with_an_odd_step_is_not_fused_whole() {
    for seed in (4..1000).step_by(KINDS.len()) {
        let Unrolled { mut graph, kinds, .. } = unrolled(seed, true);
        assert_eq!(kinds[0], CellKind::RnnRelu);
        let steps = graph.subgraphs[0].tensors[0].shape[1];
        recurrent::fuse(&mut graph, &Settings::DEFAULT);
        let main = &graph.subgraphs[0];
        let mut cells = main.nodes.iter().filter_map(|node| FusedCell::read(main, node));
        assert!(cells.all(|fused| main[fused.input].shape[1] < steps), "seed {seed}");
    }
}

#[test]
fn a_fused_float_cell_streams() {
    let models = (0..SEEDS).map(|seed| (seed, unrolled(seed, false)));
    for (seed, Unrolled { graph, .. }) in models.filter(|(_, model)| model.is_forward) {
        let (file, input, main) = (graph.write(), noise(&graph, seed), &graph.subgraphs[0]);
        let whole = with_loaded(&file, |net| run_floats(net, &input));
        let frames = input.chunks(main[main.inputs[0]].shape[2] as usize);
        let streamed: Vec<_> = with_compiled(&compile(&file, &one_frame()).unwrap(), |net| {
            frames.flat_map(|frame| run_floats(net, frame)).collect()
        });
        assert_near(&streamed[streamed.len() - whole.len()..], &whole, seed);
    }
}

/// The graph after `fuse_float_cells`, if that changes it.
fn fuse_floats(graph: &Graph, options: &Options, file_len: usize) -> Option<Graph> {
    let (mut graph, context) = (graph.clone(), &mut Context::new(options, file_len));
    run_pass(GRAPH_PASSES, "fuse_float_cells", &mut graph, context).then_some(graph)
}

#[test]
fn fused_weights_outgrow_the_file_only_for_speed_ram_or_a_stream() {
    let graph = unrolled(3, false).graph;
    let main = &fuse_floats(&graph, &options(Optimize::Speed), 0).unwrap().subgraphs[0];
    let cells = main.nodes.iter().filter(|node| node.is_fused_cell());
    let bytes = cells.flat_map(|cell| cell.present_inputs()).map(|id| main[id].data.len()).sum();
    let fuses = |len| Optimize::ALL.map(|goal| fuse_floats(&graph, &options(goal), len).is_some());
    assert_eq!([fuses(bytes), fuses(bytes - 1)], [[true; 4], [false, true, true, false]]);
    assert!(fuse_floats(&graph, &one_frame(), 0).is_some());
}

#[test]
fn frames_of_the_exported_length_are_a_stream_only_if_that_length_is_dynamic() {
    let mut graph = unrolled(3, false).graph;
    let main = &mut graph.subgraphs[0];
    let (input, mut options) = (main.inputs[0], Options::default());
    options.settings.frames = Frames::new(main[input].shape[1]);
    // An input that is no sequence has no say.
    main.add_input(Tensor::new(DType::F32, &[1, 50]));
    let keeps_state = |graph: &Graph| {
        let fused = fuse_floats(graph, &options, 1 << 20).unwrap();
        fused.subgraphs[0].tensors.iter().any(|tensor| tensor.is_variable)
    };
    assert!(!keeps_state(&graph));
    let input = &mut graph.subgraphs[0][input];
    input.shape_signature = vec![1, -1, input.shape[2] as i32];
    assert!(keeps_state(&graph));
}

#[test]
fn a_fused_integer_cell_has_the_bits_and_the_state_of_its_loop() {
    let mut fused = 0;
    for seed in 0..SEEDS {
        let file = integer_cell(seed).write();
        let (first, saved, second) = with_loaded(&file, |net| {
            let first = run(net, seed);
            let saved = net.save_state(&mut vec![0; net.saved_state_len()]).unwrap().to_vec();
            (first, saved, run(net, seed + 1))
        });
        let program = compile(&file, &Options::default()).unwrap();
        fused += u64::from(is_fused(&program));
        with_compiled(&program, |net| {
            assert!([run(net, seed), run(net, seed + 1)] == [first, second.clone()], "seed {seed}");
            net.reset();
            net.restore_state(&saved).unwrap();
            assert!(run(net, seed + 1) == second, "seed {seed}: restored");
        });
    }
    assert_eq!(fused, SEEDS);
}

/// Checks that the Cortex-M4 gets each of these kernels for some of the random models.
#[track_caller]
fn assert_kernels_occur(model: fn(u64) -> Graph, kernels: &[&str]) {
    let mut missing = kernels.to_vec();
    for seed in 0..SEEDS {
        let program = compile(&model(seed).write(), &Options::new(Isa::Dsp)).unwrap();
        let steps = &program.entries[0].steps;
        missing.retain(|&name| steps.iter().all(|step| step.operation.name() != name));
        if missing.is_empty() {
            return;
        }
    }
    panic!("no model has {missing:?}");
}

/// The first kernel of each list is the library's.
#[test]
fn the_random_layers_lie_on_both_sides_of_the_generators_bounds() {
    assert_kernels_occur(integer_cell, &["gru_i16", "gru_pairs_i16", "rnn_pairs_i16"]);
    assert_kernels_occur(lstm, &["lstm_i16", "lstm_wide_i16", "lstm_wide_i8", "lstm_packed_i8"]);
}

#[test]
fn a_compact_file_is_smaller_and_reads_as_the_same_graph() {
    let graph = integer_cell(0);
    let [plain, compact] = [graph.write(), graph.write_compactly()];
    assert!(compact.len() + 1000 < plain.len(), "{} and {}", compact.len(), plain.len());
    assert!(Graph::read(&compact).unwrap() == Graph::read(&plain).unwrap());
}

#[test]
fn a_loop_that_differs_from_the_quantisers_is_not_fused() {
    let mut graph = integer_cell(0);
    let body = graph.subgraphs.last_mut().unwrap();
    let gate = body.nodes.iter_mut().find(|node| node.opcode == Opcode::LOGISTIC).unwrap();
    gate.opcode = Opcode::TANH;
    assert!(!is_fused(&compile(&graph.write(), &Options::default()).unwrap()));
}
