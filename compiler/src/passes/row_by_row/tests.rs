//! Holds what the pass predicts of a chain to the step that it then writes.

use goldcrest_robustness::builder::{Builder, Window};
use goldcrest_robustness::network;

use super::*;
use crate::program::{Operand, Operation, Step};
use crate::{Options, load};

const ISA: Isa = Isa::Dsp;

fn lower(file: &[u8]) -> Entry {
    load(file, &Options::new(ISA)).unwrap().program.entries.remove(0)
}

/// The steps of every round, with their operands where they then are.
fn unroll(step: &Step) -> Vec<Step> {
    let Operation::RowByRow { bands, .. } = &step.operation else { panic!("{step}") };
    let rounds = bands.iter().flat_map(|band| (0..band.rounds).map(move |round| (band, round)));
    let steps = rounds.flat_map(|(band, round)| band.steps.iter().map(move |step| (step, round)));
    let moved = |(step, round): (&Step, u32)| {
        let mut step = step.clone();
        step.inputs.iter_mut().chain(&mut step.outputs).for_each(|o| o.offset += round * o.stride);
        step
    };
    steps.map(moved).collect()
}

/// The least lead with which no step writes over input that it or a later step reads.
fn least_lead(chain: &Step, steps: &[Step]) -> u32 {
    let (mut written, mut lead) = (0u32, 0);
    for step in steps {
        if step.outputs[0].place == chain.outputs[0].place {
            written = step.outputs[0].offset + step.outputs[0].len;
        }
        for read in step.inputs.iter().filter(|read| read.place == chain.inputs[0].place) {
            lead = lead.max(written.saturating_sub(read.offset));
        }
    }
    lead
}

#[test]
fn a_chain_takes_the_ram_that_was_predicted_and_no_more_than_it_needs() {
    let mut leads = 0;
    for seed in 0..30 {
        let before = lower(&network(seed).write());
        for Candidate { steps, chain, live_bytes } in candidates(&before, ISA, false) {
            let (mut entry, index) = (before.clone(), steps.start);
            if let Some(chain) = &chain {
                let step = chain.rewrite(&before.steps[steps.clone()], &mut entry);
                entry.steps.splice(steps.clone(), [step]);
            }
            let (lifetimes, now) = (entry.lifetimes(false), Lifetime::time_of(index));
            let live = LiveBytes::new(&entry, &lifetimes).during(now, now);
            let shared = entry.shared_bytes(&lifetimes)[index];
            assert_eq!(live - u64::from(shared), live_bytes, "seed {seed}: {steps:?}");
            if chain.is_none() {
                continue;
            }

            let (chain, rounds) = (&entry.steps[index], unroll(&entry.steps[index]));
            let input_ends =
                chain.inputs[0].buffer().and_then(|id| lifetimes[id.0]).map(|l| l.last);
            let lead =
                (input_ends == Some(now)).then(|| least_lead(chain, &rounds).next_multiple_of(8));
            assert_eq!(chain.lead, lead, "seed {seed}:\n{entry}");
            leads += u32::from(lead.is_some());
            for own in &chain.outputs {
                let uses = rounds.iter().flat_map(Step::operands).filter(|o| o.place == own.place);
                let end = uses.map(|used| used.offset + used.len).max();
                assert_eq!(end.unwrap_or(0), own.len, "seed {seed}: {own}\n{entry}");
            }
            // No row is computed twice.
            for Step { site, outputs, .. } in &before.steps[steps] {
                let own = rounds.iter().filter(|s| s.site == *site && !s.operation.is_copy());
                assert!(own.map(|step| step.outputs[0].len).sum::<u32>() <= outputs[0].len);
            }
        }
    }
    assert!(leads >= 100, "only {leads} chains overlap their inputs");
}

/// The peak and the steps in chains, for every way to cover the first `steps`.
fn every_cover(candidates: &[Candidate], steps: usize) -> Vec<(u64, usize)> {
    let extend = |last: &Candidate| {
        let (own_peak, own_count) = cost(&[last]);
        let earlier = every_cover(candidates, last.steps.start).into_iter();
        earlier.map(move |(peak, count)| (peak.max(own_peak), count + own_count))
    };
    match steps {
        0 => vec![(0, 0)],
        _ => candidates.iter().filter(|last| last.steps.end == steps).flat_map(extend).collect(),
    }
}

fn cost(cover: &[&Candidate]) -> (u64, usize) {
    let chained = cover.iter().filter(|part| part.chain.is_some()).map(|part| part.steps.len());
    (cover.iter().map(|part| part.live_bytes).max().unwrap(), chained.sum())
}

#[test]
fn no_cover_is_cheaper_than_the_chosen_one() {
    for seed in 0..30 {
        let entry = lower(&network(seed).write());
        let (candidates, steps) = (candidates(&entry, ISA, false), entry.steps.len());
        let least = every_cover(&candidates, steps).into_iter().min();
        assert_eq!(Some(cost(&cheapest_cover(&candidates, steps))), least, "seed {seed}");
    }
}

fn chains(entry: &Entry) -> Vec<usize> {
    let chains = candidates(entry, ISA, false).into_iter().filter(|c| c.chain.is_some());
    chains.map(|chain| chain.steps.len()).collect()
}

/// Convolutions of a `[1, 40, 8, 4]` image. Each reads its input in one of these shapes.
fn convolutions(shapes: &[[u32; 4]]) -> Entry {
    let mut net = Builder::new(0);
    let mut image = net.input(&shapes[0]);
    for shape in shapes {
        image = net.graph.reshaped(image, shape, None);
        image = net.conv(image, shape[3], Window::same(3));
    }
    lower(&net.finish(&[image]).write())
}

#[test]
fn any_few_layers_in_a_row_are_a_chain_if_they_agree_on_the_rows() {
    let shape = [1, 40, 8, 4];
    let lens = chains(&convolutions(&[shape; 8]));
    let counts = [2, 3, 4, 5, 6, 7].map(|len| lens.iter().filter(|&&other| other == len).count());
    assert_eq!(counts, [7, 6, 5, 4, 3, 0]);
    assert_eq!(chains(&convolutions(&[shape, [1, 40, 4, 8]])), [2]);
    assert_eq!(chains(&convolutions(&[shape, [1, 20, 16, 4]])), []);
}

#[test]
fn an_image_that_is_also_read_as_weights_is_neither_split_nor_overlapped() {
    let with_weights = |change: fn(&mut Vec<Operand>, Operand)| {
        let mut entry = convolutions(&[[1, 40, 8, 4]; 2]);
        let input = entry.inputs[0].data.clone();
        change(&mut entry.steps[1].inputs, input);
        let chain = Chain::new(&entry, 0..2, &entry.lifetimes(false), ISA)?;
        Some(chain.rewrite(&entry.steps.clone(), &mut entry).lead.is_some())
    };
    assert_eq!(with_weights(|_, _| ()), Some(true));
    assert_eq!(with_weights(|inputs, first| inputs[1] = first), Some(false));
    assert_eq!(with_weights(|inputs, _| inputs[1] = inputs[0].clone()), None);
    assert_eq!(with_weights(|inputs, _| inputs.swap(0, 1)), None);
}

#[test]
fn an_add_follows_a_layer_that_changes_the_shape() {
    let mut net = Builder::new(0);
    let [input, other] = [[1, 40, 8, 4], [1, 20, 4, 6]].map(|shape| net.input(&shape));
    let smaller = net.conv(input, 6, Window { strides: [2; 2], ..Window::same(3) });
    let output = net.add(smaller, other);
    assert_eq!(chains(&lower(&net.finish(&[output]).write())), [2]);
}
