//! Row-by-row execution: a run of int8 image layers works on a few rows at a time, so the tensors
//! between them are never whole. That fuses a pool or a residual add with the convolution before it.
//!
//! It rewrites the steps after lowering and before placement. Each band is an ordinary step on a
//! part of a buffer, so the device needs no code for it. It costs a step's overhead for each band,
//! and so is used only on request or where pruning has saved more, and only for the runs that lower the peak.

mod schedule;

use crate::error::Result;
use crate::lower::Lowering;
use crate::operator::kernel_at;
use crate::ops::{basic, int8_bands};
use crate::placement::Buffer;
use crate::plan::{END, Entry, Operand, Space, Step, StepHeader};
use core::ops::Range;
use schedule::{Action, Schedule, Stage};
use std::{vec, vec::Vec};

/// Longer runs save little more, and each layer adds rows that must be held.
const LONGEST_RUN: usize = 6;

/// A step, copied out of the plan.
struct Whole {
    at: u32,
    header: StepHeader,
    kernel: &'static str,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
    params: Vec<u8>,
}

impl Whole {
    fn buffers(&self) -> impl Iterator<Item = u32> {
        let operands = self.inputs.iter().chain(&self.outputs);
        operands.filter(|operand| operand.space() == Space::Scratch).map(|operand| operand.offset())
    }
}

/// Some steps, and a way to run them.
struct Run {
    steps: Range<usize>,
    /// None for one step as it is.
    schedule: Option<Schedule>,
    /// The bytes that are live meanwhile.
    cost: u32,
}

impl Lowering<'_> {
    /// Rewrites an entry. Returns, for the operands that are parts of buffers, where each is in the
    /// plan and how far into its buffer it starts.
    pub(crate) fn split_into_bands(&mut self, entry: u32) -> Result<Vec<(u32, u32)>> {
        let start = entry + core::mem::offset_of!(Entry, start) as u32;
        let steps = self.whole_steps(start);
        let buffers: Vec<_> =
            (0..self.workspace.buffer_count()).map(|id| *self.workspace.buffer(id)).collect();
        let mut runs = Vec::new();
        for end in 1..=steps.len() {
            let starts = (end.saturating_sub(LONGEST_RUN)..end).rev();
            runs.extend(starts.filter_map(|start| self.run(&steps, start..end, &buffers)));
        }

        let mut parts = Vec::new();
        self.link = start;
        for run in cheapest_cover(&runs, steps.len()) {
            let steps = &steps[run.steps.clone()];
            match &run.schedule {
                Some(schedule) => {
                    self.emit_bands(steps, schedule, &mut parts)?;
                    self.shrink_buffers(steps, schedule);
                }
                None => self.link_to(steps[0].at),
            }
        }
        *self.workspace.record(self.link) = END;
        Ok(parts)
    }

    fn whole_steps(&mut self, link: u32) -> Vec<Whole> {
        let (mut at, mut steps) = (*self.workspace.record::<u32>(link), Vec::new());
        while let Some(step) = Step::read(self.workspace.plan(), at).filter(|_| at != END) {
            let kernel = kernel_at(self.operators, step.header.kernel).map_or("", |k| k.name);
            let (inputs, outputs, params) =
                (step.inputs.into(), step.outputs.into(), step.params.into());
            steps.push(Whole { at, header: *step.header, kernel, inputs, outputs, params });
            at = step.header.next;
        }
        steps
    }

    /// The steps in `range` as one run, if they can be.
    fn run(&self, steps: &[Whole], range: Range<usize>, buffers: &[Buffer]) -> Option<Run> {
        let run = &steps[range.clone()];
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let is_live = |buffer: &&Buffer| buffer.first <= last.at && first.at <= buffer.last;
        let live = buffers.iter().filter(is_live).fold(0u32, |sum, b| sum.saturating_add(b.size));
        let buffer = |operand: &Operand| {
            (operand.space() == Space::Scratch).then(|| &buffers[operand.offset() as usize])
        };
        if run.len() == 1 {
            let ends = first.inputs.first().and_then(buffer).zip(first.outputs.first());
            let shared = ends.map_or(0, |(input, output)| {
                buffer(output).map_or(0, |heir| heir.overlap(output.offset() as usize, input))
            });
            return Some(Run { steps: range, schedule: None, cost: live - shared });
        }

        let mut stages = vec![Stage::window(int8_bands::window(first.kernel, &first.params)?)];
        for (writer, reader) in run.iter().zip(&run[1..]) {
            let between = writer.outputs[0];
            buffer(&between).filter(|b| b.first == writer.at && b.last == reader.at)?;
            let is_between = |operand: &&Operand| **operand == between;
            let position = reader.inputs.iter().position(|operand| is_between(&operand))?;
            (reader.inputs.iter().filter(is_between).count() == 1).then_some(())?;
            stages.push(if int8_bands::is_sum(reader.kernel) {
                let other = reader.inputs[1 - position];
                Stage::sum(&stages[stages.len() - 1], position, other == first.inputs[0])
            } else {
                Stage::window(
                    int8_bands::window(reader.kernel, &reader.params).filter(|_| position == 0)?,
                )
            });
        }
        let mut schedule = Schedule::of(stages)?;
        for action in &schedule.actions {
            if let Action::Compute { stage, layer: Some(layer), .. } = action {
                let needed = int8_bands::scratch_bytes(self.isa(), run[*stage].kernel, layer)?;
                (needed <= run[*stage].outputs.get(1).map_or(0, |scratch| scratch.len as usize))
                    .then_some(())?;
            }
        }

        let output = buffer(&last.outputs[0]).filter(|output| output.first == last.at)?;
        let whole: u32 = run[..run.len() - 1].iter().map(|step| step.outputs[0].len).sum();
        let input = buffer(&first.inputs[0]).filter(|input| input.last <= last.at);
        schedule.lead = schedule.lead.filter(|_| input.is_some());
        let shared = input
            .zip(schedule.lead)
            .map_or(0, |(i, lead)| i.size.min(output.size.saturating_sub(lead)));
        let cost = live.checked_sub(whole + shared)? + schedule.held.iter().sum::<u32>();
        Some(Run { steps: range, schedule: Some(schedule), cost })
    }

    fn emit_bands(
        &mut self,
        steps: &[Whole],
        schedule: &Schedule,
        parts: &mut Vec<(u32, u32)>,
    ) -> Result<()> {
        for action in &schedule.actions {
            let (header, params, operands) = match action {
                Action::Move { stage, from, to } => {
                    let (step, kernel) = (&steps[*stage], basic::COPY_ID);
                    let header =
                        StepHeader { kernel, inputs: 1, outputs: 1, params_len: 0, ..step.header };
                    let held = step.outputs[0];
                    (header, Vec::new(), vec![(held, from.clone()), (held, to.clone())])
                }
                Action::Compute { stage, layer, input, other, output } => {
                    let (step, position) = (&steps[*stage], schedule.stages[*stage].position);
                    let mut params = step.params.clone();
                    let mut operands: Vec<_> =
                        step.inputs.iter().chain(&step.outputs).map(|&o| (o, 0..o.len)).collect();
                    (operands[position].1, operands[step.inputs.len()].1) =
                        (input.clone(), output.clone());
                    match layer {
                        Some(layer) => {
                            params[..size_of_val(layer)].copy_from_slice(bytemuck::bytes_of(layer))
                        }
                        None => operands[1 - position].1 = other.clone(),
                    }
                    (step.header, params, operands)
                }
            };
            let at = self.append_step(StepHeader { next: END, ..header }, &params)?;
            for (index, (operand, part)) in operands.into_iter().enumerate() {
                let place = StepHeader::operand_at(at, index);
                *self.workspace.record(place) = Operand { len: part.end - part.start, ..operand };
                parts.push((place, part.start));
            }
            self.link_to(at);
            if let Some(journal) = &mut self.journal {
                journal.band_times.insert(at, steps[0].at);
            }
        }
        Ok(())
    }

    /// For the planner the run is one step, whose output may overlap its input.
    fn shrink_buffers(&mut self, steps: &[Whole], schedule: &Schedule) {
        let (first, last) = (&steps[0], &steps[steps.len() - 1]);
        let horizon = steps.iter().flat_map(Whole::buffers).max().unwrap_or(0) + 1;
        for id in steps.iter().flat_map(Whole::buffers) {
            self.workspace.buffer(id).merge_times(first.at..=last.at, horizon as u16);
        }
        for (step, &held) in steps.iter().zip(&schedule.held) {
            self.workspace.buffer(step.outputs[0].offset()).resize(held);
        }
        if let Some(lead) = schedule.lead {
            self.workspace
                .buffer(first.inputs[0].offset())
                .bequeath(last.outputs[0].offset(), lead);
        }
    }
}

/// Runs that cover all the steps with the lowest peak, and then with the fewest steps in bands.
/// `runs` are in the order of their ends, and include each step alone.
fn cheapest_cover(runs: &[Run], steps: usize) -> Vec<&Run> {
    let best = |extend: &dyn Fn(u32, &Run) -> u32| {
        let mut best: Vec<(u32, Option<&Run>)> = vec![(u32::MAX, None); steps + 1];
        best[0].0 = 0;
        for run in runs {
            let total = extend(best[run.steps.start].0, run);
            if total < best[run.steps.end].0 || best[run.steps.end].1.is_none() {
                best[run.steps.end] = (total, Some(run));
            }
        }
        best
    };
    let peak = best(&|peak, run| peak.max(run.cost))[steps].0;
    let fewest = best(&|count, run| match run.schedule {
        _ if run.cost > peak => u32::MAX,
        Some(_) => count.saturating_add(run.steps.len() as u32),
        None => count,
    });
    let mut cover: Vec<_> =
        core::iter::successors(fewest[steps].1, |run| fewest[run.steps.start].1).collect();
    cover.reverse();
    cover
}
