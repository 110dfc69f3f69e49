//! Holds the cost of each way to the steps that it gives, with a generator that takes any layer.

use goldcrest_robustness::builder::Builder;
use goldcrest_robustness::{integer_cell, lstm, network};

use super::super::describe::Target;
use super::super::options::{EntryOptions, list};
use super::super::{rewrite, share_scratch_of_bands};
use super::{options, survey};
use crate::codegen::{Assembly, Backend, Candidate, Kernel, Layer, Request};
use crate::graph::Graph;
use crate::passes::{Context, run_on_graph};
use crate::program::{Entry, Lifetime, LiveBytes, Operand, Place};

/// Its kernels take a cycle or three for each output. The third needs aligned operands.
fn generator<'a>(request: &Request<'a>) -> Vec<Candidate<'a>> {
    let outputs = match request.layer {
        Layer::Convolution(layer) => layer.shape.output_len() as u64,
        Layer::Pool(layer) => layer.shape.output_len() as u64,
        Layer::Add(add) => add.len.into(),
        other => panic!("{other:?}"),
    };
    let kernel = || Kernel {
        code: Assembly::default(),
        weights: vec![1],
        params: vec![2],
        parts: 1,
        longest_part: None,
    };
    let candidate = |(name, cycles, scratch_bytes, lead): (_, u64, _, _)| Candidate {
        name,
        cycles: cycles * outputs,
        constant_bytes: 100,
        code_bytes: 300 * cycles as u32,
        scratch_bytes,
        lead,
        generate: Box::new(kernel),
    };
    let all = [("apart", 1, 0, None), ("in_place", 3, 50, Some(13)), ("aligned", 1, 0, None)];
    let is_aligned = request.input_align.min(request.output_align) == 8;
    all.into_iter().take(2 + usize::from(is_aligned)).map(candidate).collect()
}

fn ways<'a>(entry: &Entry, targets: &'a [Target]) -> EntryOptions<'a> {
    list(entry, targets, &Backend { generators: &[generator] }, false, &options(0))
}

/// The entry with way number `way` for each layer that has so many.
fn with_way(before: &Entry, targets: &[Target], way: usize) -> Entry {
    let (mut entry, layers) = (before.clone(), ways(before, targets).layers);
    let chosen = || targets.iter().zip(&layers).filter_map(|(t, l)| Some((t, l.ways.get(way)?)));
    chosen().filter(|_| way > 0).for_each(|(target, way)| rewrite(&mut entry, target, way));
    share_scratch_of_bands(&mut entry);

    let lifetimes = entry.lifetimes(false);
    let (live, shared) = (LiveBytes::new(&entry, &lifetimes), entry.shared_bytes(&lifetimes));
    for (target, way) in chosen() {
        let index = target.parts[0].position.step;
        let now = Lifetime::time_of(index);
        let found = live.during(now, now) - u64::from(shared[index]);
        // The prediction does not align the lead.
        assert_eq!(found, way.live_bytes.next_multiple_of(8), "step {index}:\n{entry}");
    }
    entry
}

#[test]
fn a_way_takes_the_ram_that_was_predicted() {
    for seed in 0..12 {
        let (before, targets) = survey(&network(seed).write(), 0);
        let [.., entry] = [0, 1, 2].map(|way| with_way(&before, &targets, way));
        let lifetimes = entry.lifetimes(false);
        for part in targets.iter().flat_map(|target| &target.parts) {
            let [old, new] = [&before, &entry].map(|entry| part.position.step(&entry.steps));
            let addend = match part.layer {
                Layer::Add(_) => old.inputs[1].clone(),
                _ => Operand::constant([]),
            };
            let [weights, params] = [[1], [2]].map(Operand::constant);
            assert_eq!(new.inputs, [old.inputs[0].clone(), addend, weights, params]);
            assert_eq!((&new.outputs[0], new.outputs[1].len), (&old.outputs[0], 50));

            let input = new.inputs[0].buffer().and_then(|id| lifetimes[id.0]);
            let is_last = input.is_some_and(|l| l.last == Lifetime::time_of(part.position.step));
            assert_eq!(new.lead, (is_last && part.position.band.is_none()).then_some(16), "{new}");
        }
    }
}

#[test]
fn a_kernel_does_not_overwrite_an_input_that_is_also_its_addend() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 8, 8, 4]);
    let output = net.add(input, input);
    let (entry, targets) = survey(&net.finish(&[output]).write(), 0);
    assert_eq!(with_way(&entry, &targets, 2).steps[0].lead, None);
}

#[test]
fn a_recurrent_kernel_gets_the_states_of_its_layer() {
    let mut generated = 0;
    for file in (0..4).flat_map(|seed| [lstm(seed).write(), integer_cell(seed).write()]) {
        let (mut graph, options) = (Graph::read(&file).unwrap(), options(0));
        run_on_graph(&mut graph, &mut Context::new(&options, file.len()), &mut |_, _| {});
        let (before, targets) = survey(&graph.write(), 0);
        let entry = with_way(&before, &targets, 1);
        for (old, new) in before.steps.iter().zip(&entry.steps) {
            if old.operation.name() != new.operation.name() {
                assert_eq!(new.outputs[2..], old.outputs[1..old.outputs.len() - 1], "{old}");
                generated += u32::from(new.outputs[2].place == Place::State);
            }
        }
    }
    assert!(generated > 0);
}

#[test]
fn a_way_costs_all_its_bands_and_suits_each_of_them() {
    let mut unaligned = 0;
    for seed in 0..12 {
        let (entry, targets) = survey(&network(seed).write(), 0);
        for (target, layer) in targets.iter().zip(ways(&entry, &targets).layers) {
            let steps = target.parts.iter().map(|p| (p.position.step(&entry.steps), p.rounds));
            let outputs: u32 =
                steps.clone().map(|(step, rounds)| rounds * step.outputs[0].len).sum();
            let mut operands = steps.clone().flat_map(|(step, _)| step.operands());
            let is_aligned = operands.all(|o| o.offset % 8 == 0 && o.stride % 8 == 0);
            unaligned += u32::from(!is_aligned);

            let constants = steps.clone().next().unwrap().0.inputs[1..].iter();
            let constants = constants.filter(|o| o.bytes().is_some()).map(|o| o.len).sum();
            let library = [2 * 3 * outputs, constants, 900 + 2048];
            let [fast, slow] = [1, 3].map(|cycles| [cycles * outputs, 100, cycles * 300]);
            let costs = layer.ways.iter().map(|w| [w.cycles, w.constant_bytes, w.code_bytes]);
            let costs: Vec<_> = costs.map(|cost| cost.map(|n| n as u32)).collect();
            assert_eq!(costs, [library, fast, slow, fast][..3 + usize::from(is_aligned)]);
            for way in &layer.ways[1..] {
                assert!(way.candidates.iter().all(|band| band.name == way.candidates[0].name));
            }
        }
    }
    assert!(unaligned >= 3, "only {unaligned} layers have an unaligned band");
}

#[test]
fn an_operand_is_aligned_only_if_it_is_so_in_every_round() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 8, 8, 4]);
    let output = net.add(input, input);
    let (mut entry, targets) = survey(&net.finish(&[output]).write(), 0);
    let is_aligned = |[offset, stride]: [u32; 2]| {
        let addend = &mut entry.steps[0].inputs[1];
        (addend.offset, addend.stride) = (offset, stride);
        ways(&entry, &targets).layers[0].ways.len() == 4
    };
    let found = [[8, 16], [0, 8], [4, 4], [4, 0], [0, 4]].map(is_aligned);
    assert_eq!(found, [true, true, false, false, false]);
}
