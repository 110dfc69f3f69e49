//! Which operators of constants are folded.

use goldcrest_compiler::Optimize;
use goldcrest_compiler::graph::fields::{call_options, if_options};
use goldcrest_compiler::graph::{
    DType, Graph, Node, Opcode, Options, OptionsKind, Signature, Subgraph, Tensor, TensorId,
};
use goldcrest_compiler::passes::{Context, GRAPH_PASSES};
use goldcrest_robustness::builder::Builder;

use crate::{assert_same_outputs, options, run_pass};

const LARGE_FILE: usize = 1 << 20;

/// The graph after `fold_constants`, if that changes it.
fn fold(graph: &Graph, optimize: Optimize, file_len: usize) -> Option<Graph> {
    let (mut folded, options) = (graph.clone(), options(optimize));
    run_pass(GRAPH_PASSES, "fold_constants", &mut folded, &mut Context::new(&options, file_len))
        .then_some(folded)
        .inspect(|folded| assert_same_outputs(graph, folded))
}

/// Whether each goal folds the subgraph that returns what `build` does.
fn folds(file_len: usize, build: impl FnOnce(&mut Subgraph) -> Vec<TensorId>) -> [bool; 4] {
    let mut graph = Subgraph::default();
    graph.outputs = build(&mut graph);
    let graph = graph.into();
    Optimize::ALL.map(|optimize| fold(&graph, optimize, file_len).is_some())
}

fn ramp(graph: &mut Subgraph, len: i32) -> TensorId {
    graph.add_ints(&(1..=len).collect::<Vec<_>>())
}

/// An operator whose output is like its first input.
fn apply(graph: &mut Subgraph, opcode: Opcode, inputs: &[TensorId]) -> TensorId {
    let output = graph[inputs[0]].with_shape(&graph[inputs[0]].shape);
    graph.add_node(opcode, inputs, Options::default(), output)
}

#[test]
fn a_result_may_be_small_or_as_large_as_the_goal_allows() {
    let fill = |len: u32| {
        folds(LARGE_FILE, |graph| {
            let inputs = [
                graph.add_ints(&[len as i32]),
                graph.add_tensor(Tensor::constant(DType::I32, &[], &[7])),
            ];
            let output = Tensor::new(DType::I32, &[len]);
            vec![graph.add_node(Opcode::FILL, &inputs, Options::default(), output)]
        })
    };
    assert_eq!([fill(0), fill(32), fill(33)], [[false; 4], [true; 4], [false; 4]]);

    let cast = |dtype| {
        folds(LARGE_FILE, |graph| {
            let bytes = graph.add_tensor(Tensor::constant(DType::U8, &[200], &[9u8; 200]));
            vec![graph.add_node(
                Opcode::CAST,
                &[bytes],
                Options::default(),
                Tensor::new(dtype, &[200]),
            )]
        })
    };
    let speed_and_ram = [false, true, true, false];
    assert_eq!(
        [DType::I8, DType::I16, DType::I32, DType::I64].map(cast),
        [[true; 4], speed_and_ram, speed_and_ram, [false; 4]]
    );
}

#[test]
fn balanced_lets_the_constants_grow_by_a_tenth_of_the_file() {
    // The constant is still needed beside its result.
    let both = |len, file_len| {
        folds(file_len, |graph| {
            let constant = ramp(graph, len);
            vec![constant, apply(graph, Opcode::NEG, &[constant])]
        })
    };
    assert_eq!(both(100, 4000), [true, true, true, false]);
    assert_eq!(both(100, 3990), [false, true, true, false]);
    assert_eq!([both(32, 0), both(33, 0)], [[true; 4], [false, true, true, false]]);
}

#[test]
fn equal_constants_count_once() {
    let twice = folds(0, |graph| {
        let constant = ramp(graph, 100);
        (0..2).map(|_| apply(graph, Opcode::NEG, &[constant])).collect()
    });
    let unchanged = folds(0, |graph| {
        let constant = ramp(graph, 100);
        vec![constant, apply(graph, Opcode::MAXIMUM, &[constant; 2])]
    });
    assert_eq!([twice, unchanged], [[true; 4]; 2]);
}

#[test]
fn an_operator_that_fails_or_has_state_is_not_folded() {
    let division = folds(LARGE_FILE, |graph| {
        let inputs = [graph.add_ints(&[1]), graph.add_ints(&[0])];
        vec![apply(graph, Opcode::DIV, &inputs)]
    });
    let write = folds(LARGE_FILE, |graph| {
        let constant = ramp(graph, 4);
        let variable = apply(graph, Opcode::NEG, &[constant]);
        graph[variable].is_variable = true;
        vec![variable]
    });
    assert_eq!([division, write], [[false; 4]; 2]);

    let mut net = Builder::new(0);
    let constant = net.constant(&[1, 1, 1, 4]);
    let history = net.remember(constant, 3);
    assert!(fold(&net.finish(&[history]), Optimize::Speed, LARGE_FILE).is_none());
}

/// Returns `first ^ -second`, so it has an operator to fold if its second input is constant.
fn callee() -> Subgraph {
    let mut graph = Subgraph::default();
    let [first, second] = [(); 2].map(|()| graph.add_input(Tensor::new(DType::I32, &[4])));
    let negated = apply(&mut graph, Opcode::NEG, &[second]);
    graph.outputs = vec![apply(&mut graph, Opcode::BITWISE_XOR, &[first, negated])];
    graph
}

/// Each operator calls a copy of [`callee`], with the input and a constant of its own.
fn caller(operators: &[(Opcode, Options)]) -> Graph {
    let mut main = Subgraph::default();
    let input = main.add_input(Tensor::new(DType::I32, &[4]));
    for (index, (opcode, options)) in operators.iter().cloned().enumerate() {
        let mut inputs = vec![input, main.add_ints(&[index as i32 + 1; 4])];
        if opcode == Opcode::IF {
            inputs.insert(0, main.add_tensor(Tensor::constant(DType::Bool, &[], &[1u8])));
        }
        let output = main.add_tensor(Tensor::new(DType::I32, &[4]));
        main.nodes.push(Node { options, ..Node::new(opcode, &inputs, &[output]) });
        main.outputs.push(output);
    }
    Graph { subgraphs: vec![main, callee(), callee()], ..Graph::default() }
}

#[test]
fn a_constant_argument_is_folded_in_a_subgraph_that_has_one_caller() {
    let call =
        |to| (Opcode::CALL, Options::new(OptionsKind::Call).with(call_options::SUBGRAPH, to));
    let branch = Options::new(OptionsKind::If)
        .with(if_options::THEN_SUBGRAPH_INDEX, 1)
        .with(if_options::ELSE_SUBGRAPH_INDEX, 2);
    let operators_left = |graph: Graph| {
        let folded = fold(&graph, Optimize::Speed, LARGE_FILE).unwrap_or(graph);
        [1, 2].map(|index| folded.subgraphs[index].nodes.len())
    };
    assert_eq!(operators_left(caller(&[(Opcode::IF, branch)])), [1, 1]);
    assert_eq!(operators_left(caller(&[call(1), call(1), call(2)])), [2, 1]);

    // The user can call a subgraph that has a signature.
    let signatures = vec![Signature { subgraph: 1, ..Signature::default() }];
    assert_eq!(operators_left(Graph { signatures, ..caller(&[call(1)]) }), [2, 2]);
}

#[test]
fn a_result_has_its_true_shape_in_place_of_the_files_placeholder() {
    let call = Options::new(OptionsKind::Call).with(call_options::SUBGRAPH, 1);
    let mut graph = caller(&[(Opcode::CALL, call)]);
    let callee = &mut graph.subgraphs[1];
    let [argument, negated] = [callee.inputs[1], callee.nodes[0].outputs[0]];
    for id in [argument, negated] {
        (callee[id].shape, callee[id].shape_signature) = (vec![1], vec![-1]);
    }
    callee[negated].has_rank = false;
    let folded = fold(&graph, Optimize::Speed, LARGE_FILE).unwrap();
    assert_eq!(folded.subgraphs[1][negated], Tensor::constant(DType::I32, &[4], &[-1; 4]));
}
