//! Random integer GRUs and simple RNNs, in the form that the quantiser writes.

use fastrand::Rng;
use goldcrest_compiler::graph::{DType, Graph, Subgraph, Tensor};
use goldcrest_compiler::recurrent::{CellKind, GATE_SCALE, IntegerCell, Projection, SUM_SCALE};

use crate::Choices;
use crate::builder::Weights;
use crate::float_cell::KINDS;

/// One loop with a state that carries on from run to run. The same seed gives the same one.
pub fn integer_cell(choices: impl Into<Choices>) -> Graph {
    let rng = &mut choices.into();
    let kind = KINDS[1 + rng.turn(4)];
    let is_usual = rng.bool();
    let mut size =
        |most: u32| if is_usual { 4 * rng.size(1..=most / 4) } else { rng.size(1..=most) };
    let (inputs, units) = (size(24), size(48));
    let (batches, frames) = (1 + u32::from(rng.u8(..8) == 0), rng.u32(1..6));
    let weights = [Weights::Noise, Weights::Small, Weights::Extreme][rng.usize(..3)];

    let input_scale = (1.0 + 7.0 * rng.f32()) / 32768.0;
    let state_scale = if kind == CellKind::RnnRelu { input_scale * 1.7 } else { GATE_SCALE };
    let sum_scale = if kind == CellKind::RnnRelu { state_scale } else { SUM_SCALE };
    let mut gate = || {
        [(inputs, input_scale), (units, state_scale)].map(|(depth, operand_scale)| {
            projection(&mut rng.noise, weights, [units, depth], sum_scale / operand_scale)
        })
    };
    let gates = (0..kind.gates()).map(|_| gate()).collect();
    let cell = IntegerCell { kind, units, state_scale, gates };

    let (mut main, mut subgraphs) = (Subgraph::default(), vec![Subgraph::default()]);
    let int16 = |shape: &[u32], scale| Tensor::new(DType::I16, shape).quantized(scale, 0);
    let input = main.add_input(int16(&[batches, frames, inputs], input_scale));
    let state = int16(&[batches, units], state_scale);
    let state = main.add_tensor(Tensor { is_variable: true, ..state });
    let (last, sequence) = cell.add_loop(&mut main, &mut subgraphs, [input, state], rng.bool());
    main.copy_into(last, state);
    main.outputs = vec![sequence.unwrap_or(last)];
    subgraphs[0] = main;
    Graph { subgraphs, ..Subgraph::default().into() }
}

/// Weights of the scale `unit_scale` would have a multiplier of one.
fn projection(
    rng: &mut Rng,
    kind: Weights,
    [rows, depth]: [u32; 2],
    unit_scale: f32,
) -> Projection {
    let mut row = || -> Vec<_> {
        let (sign, is_mixed) = (rng.bool(), rng.bool());
        let weight = |_| match kind {
            Weights::Noise => rng.i8(..),
            Weights::Small => rng.i8(-12..=12),
            Weights::Extreme if sign ^ (is_mixed && rng.bool()) => i8::MAX,
            Weights::Extreme => i8::MIN,
        };
        (0..depth).map(weight).collect()
    };
    let weights: Vec<_> = (0..rows).flat_map(|_| row()).collect();
    // Most multipliers leave the sums unsaturated, as a trained cell's do.
    let exponent = if rng.u8(..8) == 0 { -rng.i32(0..20) } else { -rng.i32(8..14) };
    let multiplier = (0.5 + 0.499 * rng.f32()) * 2f32.powi(exponent);
    let reach = 1 << rng.u32(8..29);
    let biases = if rng.bool() { rows } else { 0 };
    let mut bias: Vec<_> = (0..biases).map(|_| rng.i32(-reach..reach)).collect();
    // A generated kernel needs room above its sums for the half that rounds them. Some first rows
    // leave just that, and some leave one less.
    if let Some(first) = bias.first_mut().filter(|_| exponent < 0 && rng.u8(..8) == 0) {
        let products = weights[..depth as usize].iter().map(|&w| i32::from(w).abs() << 15);
        let room = (1 << (-exponent - 1)) - rng.i32(0..2);
        *first = (i32::MAX - room - products.sum::<i32>()) * [1, -1][rng.usize(..2)];
    }
    Projection { weights, scale: multiplier * unit_scale, bias }
}
