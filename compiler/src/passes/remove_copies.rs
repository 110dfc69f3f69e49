//! Removes copies that only feed other copies.
//!
//! A streaming layer reads a variable, joins it with new data, slices the result and assigns that to
//! the variable. As it is lowered, that moves the state four times. After this pass it moves twice.

use goldcrest_kernels::movement::strided::Line;
use goldcrest_plan::ops::compiled::STRIDED_COPY;

use super::Context;
use crate::program::{Entry, Lifetime, Operand, Operation, Program, Step};

/// A copy stays if its last reader is more steps away. This keeps the pass's time linear.
const MAX_DISTANCE: usize = 512;

pub(super) fn run(program: &mut Program, _: &mut Context) -> bool {
    let mut is_changed = false;
    for entry in &mut program.entries {
        for step in &mut entry.steps {
            if let Some(copy) = as_plain_copy(step) {
                (*step, is_changed) = (copy, true);
            }
        }
        is_changed |= forward_copies(entry, program.keeps_inputs);
    }
    is_changed
}

/// `None` unless it is a strided copy of one run of bytes.
fn as_plain_copy(step: &Step) -> Option<Step> {
    let Operation::Library(call) = &step.operation else { return None };
    let ([source, outer_loops], [target]) = (&step.inputs[..], &step.outputs[..]) else {
        return None;
    };
    (call.name == STRIDED_COPY && outer_loops.len == 0).then_some(())?;
    let Line { from, to, run, axis } = bytemuck::pod_read_unaligned(&call.params);
    let is_inside = |whole: &Operand, start: u32| start.saturating_add(run) <= whole.len;
    (axis.len == 1 && is_inside(source, from) && is_inside(target, to))
        .then(|| Step::copy(step.site, part(source, from, run), part(target, to, run)))
}

fn part(whole: &Operand, start: u32, len: u32) -> Operand {
    Operand::new(whole.place.clone(), whole.offset + start, len)
}

/// Where only copies read the result of a copy, makes them read its source instead.
fn forward_copies(entry: &mut Entry, keeps_inputs: bool) -> bool {
    let (lifetimes, count) = (entry.lifetimes(keeps_inputs), entry.steps.len());
    let mut is_kept = vec![true; count];
    for (index, is_kept) in is_kept.iter_mut().enumerate() {
        let Some(last) = last_reader(entry, index, &lifetimes) else { continue };
        let (copy, later) = entry.steps[index..=last].split_first_mut().expect("it has the copy");
        let (source, target) = (&copy.inputs[0], &copy.outputs[0]);
        let inputs = later.iter_mut().flat_map(|step| &mut step.inputs);
        for input in inputs.filter(|input| input.place == target.place) {
            *input = part(source, input.offset - target.offset, input.len);
        }
        *is_kept = false;
    }
    let mut is_kept = is_kept.into_iter();
    entry.steps.retain(|_| is_kept.next() == Some(true));
    entry.steps.len() < count
}

/// If step `index` is a copy that can be removed: the last step that reads its result.
fn last_reader(entry: &Entry, index: usize, lifetimes: &[Option<Lifetime>]) -> Option<usize> {
    let copy = &entry.steps[index];
    matches!(copy.operation, Operation::Copy).then_some(())?;
    let (source, target) = (&copy.inputs[0], &copy.outputs[0]);
    let (buffer, now) = (target.buffer()?, Lifetime::time_of(index));
    let Lifetime { first, last } = lifetimes[buffer.0]?;
    (first == now && last - now <= MAX_DISTANCE).then_some(())?;
    // The user reads an output after the last step.
    let later = entry.steps.get(index + 1..=index + last - now)?;

    // The source now lives until the last reader. That must not take more RAM than it saves.
    let saves_ram = source.buffer().is_none_or(|id| {
        entry.buffers[id.0].size <= entry.buffers[buffer.0].size
            || lifetimes[id.0].is_some_and(|source| source.last >= last)
    });
    let allows = |step: &Step| {
        let mut reads = step.inputs.iter().filter(|input| input.place == target.place);
        let is_copy = matches!(step.operation, Operation::Copy);
        !matches!(step.operation, Operation::Label(_) | Operation::Jump { .. })
            && reads.all(|read| is_copy && contains(target, read))
            && step.outputs.iter().all(|out| out.place != target.place && !overlap(out, source))
    };
    (saves_ram && later.iter().all(allows)).then_some(index + last - now)
}

fn contains(whole: &Operand, part: &Operand) -> bool {
    whole.offset <= part.offset && part.offset + part.len <= whole.offset + whole.len
}

fn overlap(a: &Operand, b: &Operand) -> bool {
    a.place == b.place && a.offset < b.offset + b.len && b.offset < a.offset + a.len
}
