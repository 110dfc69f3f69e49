//! Makes valid and nearly valid models from a fuzzer's bytes.

use goldcrest_compiler::graph::{Graph, Node, Opcode, Subgraph};

use crate::compare::Subject;
use crate::variant::{HOP_BYTE, TRAILER_BYTES};
use crate::{
    Choices, convert, encode, float_cell, integer_cell, layer, lstm, mixed, mutate, network,
    sliding,
};

/// A model with more multiply-accumulates than this is left out. Small ones find the same faults
/// sooner.
const MOST_WORK: u64 = 40_000;
/// The bytes that decide the damage to a model.
const DAMAGE_BYTES: usize = 20;

/// A network from any of the generators, in any of their types. One in three is damaged. `None` if
/// it would be too slow.
pub fn graph(bytes: &[u8]) -> Option<Subject> {
    let mut rng = Choices::from_bytes(bytes);
    let mut trailer = [(); TRAILER_BYTES].map(|()| rng.u8(..));
    let (kind, form, is_damaged) = (rng.u8(..16), rng.u8(..), rng.one_in(3));
    let mut damage = rng.split_off(DAMAGE_BYTES);
    let mut graph = match kind {
        0..=5 => converted(mixed::mixed(rng), form),
        6..=8 => converted(layer::feed_forward(rng), form),
        9 | 10 => converted(network(rng), form),
        11 | 12 => {
            let case = sliding::sliding_case(rng);
            trailer[HOP_BYTE] = case.hop as u8;
            case.graph
        }
        13 => lstm(rng),
        14 => integer_cell(rng),
        _ => float_cell::unrolled(rng, form % 4 == 3).graph,
    };
    is_quick(&graph).then_some(())?;
    if is_damaged {
        mutate::damage(&mut damage, &mut graph);
    }
    Some(Subject { file: [graph.write(), trailer.into()].concat(), twin: None, is_damaged })
}

/// A network whose constants are compressed or sparse. Half are damaged. The others have a twin
/// with dense constants. `None` if it would be too slow.
pub fn encoded(bytes: &[u8]) -> Option<Subject> {
    const ENCODING_BYTES: usize = 40;
    let mut rng = Choices::from_bytes(bytes);
    let trailer = [(); TRAILER_BYTES].map(|()| rng.u8(..));
    let (kind, form, is_damaged) = (rng.u8(..8), rng.u8(..), rng.bool());
    let [damage, encoding] = &mut [DAMAGE_BYTES, ENCODING_BYTES].map(|len| rng.split_off(len));
    let mut graph = match kind {
        0..=3 => converted(mixed::mixed(rng), form),
        4..=6 => converted(layer::feed_forward(rng), form),
        _ => lstm(rng),
    };
    is_quick(&graph).then_some(())?;
    encode::cluster_weights(encoding, &mut graph.subgraphs[0]);
    let twin = (!is_damaged).then(|| graph.write());
    encode::encode_constants(encoding, &mut graph.subgraphs[0]);
    if is_damaged && damage.one_in(4) {
        mutate::damage(damage, &mut graph);
    } else if is_damaged {
        (0..damage.u8(1..4)).for_each(|_| _ = encode::damage_encoding(damage, &mut graph));
    }
    Some(Subject { file: [graph.write(), trailer.into()].concat(), twin, is_damaged })
}

/// A valid float network, for the quantiser. `None` if it would be too slow.
pub fn float(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut rng = Choices::from_bytes(bytes);
    let trailer = [(); TRAILER_BYTES].map(|()| rng.u8(..));
    let mut graph = match rng.u8(..4) {
        0 => float_cell::unrolled(rng, false).graph,
        1 => network(rng),
        _ => mixed::mixed(rng),
    };
    convert::make_float(&mut graph.subgraphs[0]);
    is_quick(&graph).then(|| [graph.write(), trailer.into()].concat())
}

/// Bytes for the functions above, in place of a fuzzer's. The same `seed` gives the same ones.
pub fn random_bytes(seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..rng.usize(40..300)).map(|_| rng.u8(..)).collect()
}

/// An int8 graph as it is, or in the type that `form` chooses.
fn converted(mut graph: Graph, form: u8) -> Graph {
    let main = &mut graph.subgraphs[0];
    match form % 12 {
        7 => convert::make_float(main),
        8 => convert::make_16x8(main),
        9 => convert::make_int4(main),
        10 | 11 => convert::share_scales(main),
        _ => {}
    }
    graph
}

fn is_quick(graph: &Graph) -> bool {
    let nodes = graph.subgraphs.iter().flat_map(|s| s.nodes.iter().map(move |node| work(s, node)));
    nodes.sum::<u64>() <= MOST_WORK
}

/// About how many multiply-accumulates an operator does.
fn work(graph: &Subgraph, node: &Node) -> u64 {
    let Some(output) = node.outputs.first().map(|&id| &graph[id]) else { return 0 };
    let constants = node.present_inputs().map(|id| &graph[id]).filter(|t| !t.data.is_empty());
    let weights: u32 = constants.map(|tensor| tensor.count()).sum();
    let for_each_output = match node.opcode {
        Opcode::MAX_POOL_2D | Opcode::AVERAGE_POOL_2D => 9,
        _ => weights / output.shape.last().copied().unwrap_or(1).max(1),
    };
    // Requantising an output takes about as long as four multiplies.
    u64::from(output.count()) * u64::from(for_each_output + 4)
}
