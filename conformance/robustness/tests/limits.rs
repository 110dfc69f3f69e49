//! Each limit of docs/runtime.md is accepted, and one more is refused.

use goldcrest::{DType, Interpreter, Limit, Problem, ops};
use goldcrest_plan::host::AlignedBytes;
use goldcrest_plan::tflite::{Opcode, OptionsKind};
use goldcrest_robustness::model::{Model, Subgraph, Tensor};
use goldcrest_robustness::sized::{chain, long_lived, nested, stateful};

const ARENA_BYTES: usize = 8 << 20;

/// The first float of the first output, when every input is 3.
fn run(model: impl Into<Model>) -> Result<f32, Problem> {
    let file = AlignedBytes::new(&model.into().write());
    let mut arena = AlignedBytes::zeroed(ARENA_BYTES);
    let mut net = Interpreter::new(&file, &mut arena, ops::ALL).map_err(|error| error.problem)?;
    for index in 0..net.input_count() {
        net.input(index).unwrap().as_mut_slice().unwrap().fill(3f32);
    }
    net.run().unwrap();
    Ok(net.output(0).unwrap().as_slice().unwrap()[0])
}

/// `model` gives `result` at the limit, which is `most`, and is refused just past it.
#[track_caller]
fn check<M: Into<Model>>(limit: Limit, most: usize, result: f32, model: impl Fn(usize) -> M) {
    assert_eq!(limit.max() as usize, most);
    assert_eq!(run(model(most)), Ok(result));
    assert_eq!(run(model(most + 1)), Err(Problem::Limit(limit)));
}

fn negation_of(shape: &[i32]) -> Subgraph {
    let mut graph = chain(1);
    graph.tensors[0].shape = shape.into();
    graph
}

#[test]
fn axes() {
    check(Limit::Rank, 8, -3.0, |axes| negation_of(&vec![2; axes]));
}

#[test]
fn elements() {
    let Err(Problem::ArenaTooSmall { needed, exact: true, .. }) = run(negation_of(&[134_217_727]))
    else {
        panic!("all that it lacks is memory")
    };
    assert_eq!(needed >> 20, 512);
    assert_eq!(run(negation_of(&[134_217_728])), Err(Problem::Limit(Limit::Elements)));
    assert_eq!(run(negation_of(&[1 << 16, 0, 1 << 16])), Err(Problem::Limit(Limit::Elements)));
}

#[test]
fn tensors() {
    check(Limit::Tensors, 65_535, -3.0, |count| {
        let mut other = Subgraph::default();
        other.tensors.resize(count - chain(1).tensors.len(), Tensor::default());
        Model { subgraphs: vec![chain(1), other], ..Model::default() }
    });
}

#[test]
fn operators() {
    check(Limit::Operators, 16_384, 3.0, chain);
    // The terms of the sum alternate, and are odd in number.
    assert_eq!(run(long_lived(16_384)), Ok(3.0));
}

#[test]
fn operators_count_at_each_call() {
    check(Limit::Operators, 16_384, 3.0, |count| {
        let mut caller = chain(count - 2 * 8001);
        for _ in 0..2 {
            let call = caller.apply(Opcode::CALL, &caller.outputs.clone(), DType::F32);
            call.set_options(OptionsKind::Call, &[1]);
        }
        Model { subgraphs: vec![caller, chain(8000)], ..Model::default() }
    });
}

#[test]
fn inputs_of_an_operator() {
    check(Limit::Operands, 4096, 3.0, |count| {
        let mut graph = Subgraph::identity();
        graph
            .apply(Opcode::PACK, &vec![0; count], DType::F32)
            .set_options(OptionsKind::Pack, &[count]);
        graph
    });
}

#[test]
fn terms_of_a_sum() {
    let sum = |count| {
        let mut graph = Subgraph::identity();
        graph.apply(Opcode::ADD_N, &vec![0; count], DType::F32);
        run(graph)
    };
    assert_eq!(sum(64), Ok(192.0));
    assert_eq!(sum(65), Err(Problem::Unsupported("a sum of more than 64 tensors")));
}

#[test]
fn size_and_stride_of_a_window() {
    let pool = |size, stride| {
        let mut graph = Subgraph::identity();
        graph.tensors[0].shape = vec![1; 4];
        let pool = graph.apply(Opcode::MAX_POOL_2D, &[0], DType::F32);
        pool.set_options(OptionsKind::Pool2d, &[0, stride, stride, size, size]);
        run(graph)
    };
    assert_eq!(pool(65_535, 65_535), Ok(3.0));
    assert_eq!(pool(65_536, 1), Err(Problem::Value { of: "the window's size", found: 65_536 }));
    assert_eq!(pool(1, 65_536), Err(Problem::Value { of: "the stride", found: 65_536 }));
}

/// Empty weights cost no memory however many taps they have, so nothing else bounds the time.
#[test]
fn a_window_of_empty_weights() {
    let shaped = |graph: &mut Subgraph, dtype, shape: &[i32]| {
        let index = graph.add_tensor(dtype);
        graph.tensors[index as usize].shape = shape.into();
        index
    };
    let mut planes = Subgraph::identity();
    planes.tensors[0].shape = vec![1, 1, 200, 200, 0];
    let weights = shaped(&mut planes, DType::F32, &[1, 400, 400, 0, 1]);
    let conv = planes.apply(Opcode::CONV_3D, &[0, weights], DType::F32);
    conv.set_options(OptionsKind::Conv3d, &[0, 1, 1, 1]);

    let mut transposed = Subgraph::identity();
    transposed.tensors[0].shape = vec![1, 200, 200, 0];
    let weights = shaped(&mut transposed, DType::F32, &[1, 400, 400, 0]);
    let shape = shaped(&mut transposed, DType::I32, &[4]);
    transposed.tensors[shape as usize].data = bytemuck::bytes_of(&[1, 200, 200, 1]).into();
    let conv = transposed.apply(Opcode::TRANSPOSE_CONV, &[shape, weights, 0], DType::F32);
    conv.set_options(OptionsKind::TransposeConv, &[0, 1, 1]);

    for graph in [planes, transposed] {
        assert_eq!(run(graph), Err(Problem::Invalid("the weights are empty")));
    }
}

#[test]
fn outputs_of_an_operator() {
    check(Limit::Operands, 4096, 3.0, |count| {
        let mut graph = Subgraph::identity();
        graph.tensors[0].shape = vec![count as i32];
        let more: Vec<_> = (1..count).map(|_| graph.add_tensor(DType::F32)).collect();
        let unpack = graph.apply(Opcode::UNPACK, &[0], DType::F32);
        unpack.set_options(OptionsKind::Unpack, &[count]);
        unpack.outputs.extend(more);
        graph
    });
}

#[test]
fn subgraphs() {
    check(Limit::Subgraphs, 1024, -3.0, |count| Model {
        subgraphs: vec![chain(1); count],
        ..Model::default()
    });
}

#[test]
fn signatures() {
    check(Limit::Subgraphs, 1024, -3.0, |count| Model {
        signatures: (0..count).map(|index| (index.to_string().into(), 0)).collect(),
        ..chain(1).into()
    });
}

#[test]
fn nested_subgraphs() {
    for caller in [Opcode::WHILE, Opcode::IF, Opcode::CALL] {
        check(Limit::SubgraphDepth, 8, -3.0, |depth| nested(caller, depth));
    }
}

#[test]
fn bytes_of_the_file() {
    // Pages that are never touched cost nothing.
    let (model, most) = (Model::from(chain(1)).write(), (1 << 30) - 8);
    let mut file = AlignedBytes::zeroed(most + 1);
    file[..model.len()].copy_from_slice(&model);
    let load = |file| Interpreter::new(file, &mut [0; 1024], ops::ALL).err().map(|e| e.problem);
    assert_eq!(load(&file[..most]), None);
    assert_eq!(load(&file), Some(Problem::Limit(Limit::Bytes)));
}

#[test]
fn bytes_of_the_arena() {
    // Three tensors of 400 MB are live at once.
    let mut graph = long_lived(4);
    graph.tensors[0].shape = vec![100_000_000];
    assert_eq!(run(graph), Err(Problem::Limit(Limit::Bytes)));
}

#[test]
fn many_variables_each_keep_their_own_state() {
    const VARIABLES: usize = 300;
    let mut graph = stateful(VARIABLES);
    for (index, tensor) in graph.tensors.iter_mut().filter(|t| t.is_variable).enumerate() {
        tensor.data = (index as f32).to_le_bytes().into();
    }
    assert_eq!(run(graph), Ok(3.0 + (0..VARIABLES).sum::<usize>() as f32));
}
