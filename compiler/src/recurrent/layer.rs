//! Finds whole recurrent layers among traced expressions, and checks them on random numbers.

use std::collections::HashSet;

use super::expression::{Element, Evaluation, Expressions, Function, Vector, View};
use super::step::{self, LstmStep, Reading};
use super::{Cell, CellKind, State};

/// The difference that rounding can explain, as a share of the largest value or of one.
const TOLERANCE: f32 = 1e-4;
/// Each step is compared on at least this many values. A few could all be near zero, or saturated,
/// by chance, and would then hide a difference.
const LEAST_VALUES: usize = 64;
/// A ReLU cell is checked on at least this many sets of random values.
const RELU_TRIALS: usize = 16;

pub(super) struct Layer {
    pub cell: Cell,
    /// The input of each time step.
    pub frames: Vec<Vector>,
    /// The hidden state after each time step.
    pub hidden: Vec<Vector>,
    /// The hidden state before the first step, and an LSTM's cell state.
    pub first: Vec<Vector>,
    /// An LSTM's cell state after the last step.
    pub last_cell: Option<Vector>,
    /// The positions of the operators that weigh the state, or of the loop around them.
    pub nodes: Vec<usize>,
}

/// The layers, in the order in which they end.
pub(super) fn find(expressions: &Expressions) -> Vec<Layer> {
    let mut is_inside = vec![false; expressions.term_count()];
    // The steps of a layer that has failed its check would fail it again.
    let mut followed = HashSet::<Element>::new();
    let mut layers = Vec::new();
    for term in (0..is_inside.len()).rev().filter(|&term| expressions.is_elementwise(term)) {
        if is_inside[term] {
            continue;
        }
        let last = expressions.result(term);
        if followed.contains(&last[0]) {
            continue;
        }
        let readings = step::readings(expressions, &last).into_iter();
        for layer in readings.filter_map(|reading| follow(expressions, &last, reading)) {
            followed.extend(layer.hidden.iter().map(|hidden| hidden[0]));
            if let Some(is_computed) = check(expressions, &layer) {
                is_inside.iter_mut().zip(is_computed).for_each(|(inside, new)| *inside |= new);
                layers.push(layer);
                break;
            }
        }
    }
    layers.reverse();
    layers
}

/// Goes back from the `last` hidden state to the first step that has the same matrices.
fn follow(expressions: &Expressions, last: &Vector, reading: Reading) -> Option<Layer> {
    let zeros: Vector = vec![Element::constant(0.0); last.len()].into();
    let (mut frames, mut hidden, mut nodes) = (Vec::new(), Vec::new(), Vec::new());
    let mut state = last.clone();
    while let Some((frame, _)) = reading.frame.operand(expressions, &state) {
        frames.push(frame);
        hidden.push(state.clone());
        // The product of a state of zeros has become a constant.
        let (before, node) = reading.state.operand(expressions, &state).unzip();
        nodes.extend(node);
        state = before.unwrap_or_else(|| zeros.clone());
    }
    // A single step is a recurrent layer only if a variable carries its state.
    let is_carried = matches!(expressions.view(&state), View::Variable);
    (!nodes.is_empty() && (frames.len() > 1 || is_carried)).then_some(())?;
    frames.reverse();
    hidden.reverse();

    let (mut first, mut last_cell) = (vec![state], None);
    if reading.cell.kind == CellKind::Lstm {
        first.push(LstmStep::read(expressions, &hidden[0])?.kept.map_or(zeros, |(_, cell)| cell));
        last_cell = Some(LstmStep::read(expressions, last)?.cell);
    }
    Some(Layer { cell: reading.cell, frames, hidden, first, last_cell, nodes })
}

/// Checks that every step is the layer's cell. Returns for each term whether the layer computes it.
fn check(expressions: &Expressions, layer: &Layer) -> Option<Vec<bool>> {
    let mut trials = LEAST_VALUES.div_ceil(layer.cell.units);
    // Where a ReLU gives zero, the values hide any difference before or after it. So each step must
    // end with its ReLU, and more values are tried.
    if layer.cell.kind == CellKind::RnnRelu {
        let ends_with_relu =
            |hidden: &Vector| expressions.argument(Function::Relu, hidden).is_some();
        layer.hidden.iter().all(ends_with_relu).then_some(())?;
        trials = trials.max(RELU_TRIALS);
    }
    (1..trials as u64).try_for_each(|seed| check_values(expressions, layer, seed).map(drop))?;
    check_values(expressions, layer, 0)
}

/// Gives the frames and the first states random values, and compares the graph's result with the
/// cell's in every step. That also shows that the steps read nothing else.
fn check_values(expressions: &Expressions, layer: &Layer, seed: u64) -> Option<Vec<bool>> {
    let mut evaluation = Evaluation::new(expressions, seed);
    let mut randomize = |vectors: &[Vector]| -> Option<Vec<_>> {
        vectors.iter().map(|vector| evaluation.randomize(vector)).collect()
    };
    let (frames, mut first) = (randomize(&layer.frames)?, randomize(&layer.first)?.into_iter());
    let mut state = State { hidden: first.next()?, cell: first.next().unwrap_or_default() };
    for (frame, hidden) in frames.iter().zip(&layer.hidden) {
        layer.cell.step(frame, &mut state);
        let expected = evaluation.values(hidden)?;
        is_near(&state.hidden, &expected).then_some(())?;
        // Rounding errors could otherwise grow from step to step.
        state.hidden = expected;
    }
    if let Some(cell) = &layer.last_cell {
        is_near(&state.cell, &evaluation.values(cell)?).then_some(())?;
    }
    Some(evaluation.is_computed)
}

fn is_near(found: &[f32], expected: &[f32]) -> bool {
    let largest = expected.iter().fold(1f32, |largest, value| largest.max(value.abs()));
    largest.is_finite()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= TOLERANCE * largest)
}
