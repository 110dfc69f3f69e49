//! The ways to run each layer, and what each costs.

use goldcrest_plan::plan::ALIGN;

use super::describe::{Part, Target};
use crate::Options;
use crate::codegen::{Backend, Candidate, Layer, Request, gru, lstm};
use crate::program::{Buffer, Entry, Lifetime, LiveBytes, Operand, Operation, Step};

/// A library kernel is taken to need this many times the cycles of the slowest generated one.
const LIBRARY_SLOWDOWN: u64 = 2;
/// It handles every shape, so it is taken to have this much more code than the largest.
const LIBRARY_EXTRA_CODE_BYTES: u64 = 2 << 10;

/// The ways to run the layers of one entry.
pub(super) struct EntryOptions<'a> {
    pub layers: Vec<LayerOptions<'a>>,
    /// The most bytes that are live in one step, with the library's kernels.
    pub peak: u64,
}

pub(super) struct LayerOptions<'a> {
    /// The first is the library's kernel.
    pub ways: Vec<Way<'a>>,
}

pub(super) struct Way<'a> {
    /// One for each part of the target; none for the library's kernel.
    pub candidates: Vec<Candidate<'a>>,
    /// Whether the step is the last to read its input, and the first to write its output.
    pub may_overlap: bool,
    pub cycles: u64,
    pub constant_bytes: u64,
    pub code_bytes: u64,
    /// The bytes of the scratch that are live during the step.
    pub live_bytes: u64,
}

pub(super) fn list<'a>(
    entry: &Entry,
    targets: &'a [Target],
    backend: &Backend,
    keeps_inputs: bool,
    options: &Options,
) -> EntryOptions<'a> {
    let lifetimes = entry.lifetimes(keeps_inputs);
    let (live, shared) = (LiveBytes::new(entry, &lifetimes), entry.shared_bytes(&lifetimes));
    let survey = Survey { entry, lifetimes, live, shared, backend, options };
    let layers = targets.iter().map(|target| LayerOptions { ways: survey.ways(target) });
    EntryOptions { layers: layers.collect(), peak: entry.live_bytes(keeps_inputs) }
}

struct Survey<'e> {
    entry: &'e Entry,
    lifetimes: Vec<Option<Lifetime>>,
    live: LiveBytes,
    shared: Vec<u32>,
    backend: &'e Backend,
    options: &'e Options<'e>,
}

/// What the address of an operand is a multiple of, in every round.
fn alignment(operand: &Operand) -> u32 {
    1 << (operand.offset | operand.stride | ALIGN as u32).trailing_zeros()
}

fn rounded(len: u32) -> u64 {
    Buffer::new(len).size.into()
}

impl Survey<'_> {
    fn lifetime(&self, operand: &Operand) -> Option<Lifetime> {
        self.lifetimes[operand.buffer()?.0]
    }

    fn may_overlap(&self, part: &Part) -> bool {
        let Step { inputs, outputs, .. } = part.position.step(&self.entry.steps);
        let now = Lifetime::time_of(part.position.step);
        part.position.band.is_none()
            && self.lifetime(&inputs[0]).is_some_and(|input| input.last == now)
            && self.lifetime(&outputs[0]).is_some_and(|output| output.first == now)
            && !inputs[1..].iter().any(|other| other.buffer() == inputs[0].buffer())
    }

    fn ways<'a>(&self, target: &'a Target) -> Vec<Way<'a>> {
        let mut ways = vec![self.library_way(target)];
        let mut offers: Vec<_> = target.parts.iter().map(|part| self.candidates(part)).collect();
        // Every band must use the same kernel, or each would need its own weights.
        for first in std::mem::take(&mut offers[0]) {
            let name = first.name;
            let others = offers[1..].iter_mut().map(|offered| {
                Some(offered.remove(offered.iter().position(|other| other.name == name)?))
            });
            if let Some(all) = [Some(first)].into_iter().chain(others).collect() {
                ways.push(self.generated_way(target, all));
            }
        }
        let slowest = ways.iter().max_by_key(|way| way.cycles).expect("there is one");
        (ways[0].cycles, ways[0].code_bytes) = (
            LIBRARY_SLOWDOWN * slowest.cycles,
            ways.iter().map(|way| way.code_bytes).max().unwrap_or(0) + LIBRARY_EXTRA_CODE_BYTES,
        );
        ways
    }

    fn candidates<'a>(&self, part: &'a Part) -> Vec<Candidate<'a>> {
        let step = part.position.step(&self.entry.steps);
        let request = Request {
            layer: &part.layer,
            input_align: step.inputs.iter().map(alignment).min().unwrap_or(1),
            output_align: alignment(&step.outputs[0]),
            optimize: self.options.optimize,
            max_part_cycles: self.options.max_step_cycles,
        };
        match part.layer {
            Layer::Lstm(_) => lstm::candidates(self.options.settings.isa, &request),
            Layer::Gru(_) => gru::candidates(self.options.settings.isa, &request),
            _ => self.backend.generators.iter().flat_map(|generator| generator(&request)).collect(),
        }
    }

    fn library_way<'a>(&self, target: &Target) -> Way<'a> {
        let part = &target.parts[0];
        let (step, time) =
            (part.position.step(&self.entry.steps), Lifetime::time_of(part.position.step));
        let constants = step.inputs[1..].iter().filter_map(Operand::bytes);
        Way {
            candidates: Vec::new(),
            may_overlap: self.may_overlap(part),
            cycles: 0,
            constant_bytes: constants.map(|bytes| bytes.len() as u64).sum(),
            code_bytes: 0,
            live_bytes: self.live.during(time, time) - u64::from(self.shared[part.position.step]),
        }
    }

    fn generated_way<'a>(&self, target: &Target, candidates: Vec<Candidate<'a>>) -> Way<'a> {
        let library = self.library_way(target);
        let index = target.parts[0].position.step;
        let scratch = candidates.iter().map(|c| c.scratch_bytes).max().unwrap_or(0);
        // What the way adds to the live bytes, and what it frees.
        let (added, freed) = match &self.entry.steps[index] {
            Step { operation: Operation::RowByRow { scratch: old, .. }, .. } => {
                (0, rounded(old.len))
            }
            step => {
                let lead = candidates[0].lead.filter(|_| library.may_overlap);
                let [input, output] = [&step.inputs[0], &step.outputs[0]].map(|o| rounded(o.len));
                let overlap = lead.map_or(0, |lead| input.min(output.saturating_sub(lead.into())));
                let old_scratch = step.outputs[1..].last().map_or(0, |scratch| scratch.len);
                (u64::from(self.shared[index]), rounded(old_scratch) + overlap)
            }
        };
        let parts = target.parts.iter().zip(&candidates);
        Way {
            cycles: parts.map(|(part, candidate)| u64::from(part.rounds) * candidate.cycles).sum(),
            constant_bytes: candidates[0].constant_bytes.into(),
            code_bytes: candidates[0].code_bytes.into(),
            live_bytes: (library.live_bytes + added + rounded(scratch)).saturating_sub(freed),
            candidates,
            ..library
        }
    }
}
