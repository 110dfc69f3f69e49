//! Replaces copies with generated ones. Neighbours that use one buffer become one step.

use goldcrest_kernels::isa::Isa;

use crate::program::{Entry, GeneratedCall, Operation, Place, Step};
use crate::{Optimize, Options, codegen};

/// A generated function gets at most eight pointers.
const MAX_JOINED: usize = 4;

/// Returns whether it has replaced any.
pub(super) fn generate(entry: &mut Entry, isa: Isa, options: &Options) -> bool {
    if options.optimize == Optimize::Size {
        return false;
    }
    let mut is_changed = false;
    let mut replace = |copies: &[Step]| {
        let step = as_generated(copies, isa);
        is_changed |= step.is_some();
        step
    };
    let mut steps = Vec::new();
    // A joined step could be longer than the user's bound.
    let most = if options.max_step_cycles.is_some() { 1 } else { MAX_JOINED };
    for joined in entry.steps.chunk_by(may_join).flat_map(|all| all.chunks(most)) {
        steps.extend(replace(joined).map_or_else(|| joined.to_vec(), |step| vec![step]));
    }
    for step in &mut steps {
        let Operation::RowByRow { bands, .. } = &mut step.operation else { continue };
        // A band's steps are not joined, because the second output of each is its scratch.
        for step in bands.iter_mut().flat_map(|band| &mut band.steps) {
            if let Some(generated) = replace(std::slice::from_ref(step)) {
                *step = generated;
            }
        }
    }
    entry.steps = steps;
    is_changed
}

fn is_copy(step: &Step) -> bool {
    matches!(step.operation, Operation::Copy)
}

/// The second copy must write no new buffer, so that joining them needs no more RAM.
fn may_join(first: &Step, second: &Step) -> bool {
    is_copy(first)
        && is_copy(second)
        && [&first.outputs[0].place, &Place::State].contains(&&second.outputs[0].place)
}

/// `None` unless they are copies, and the core has a generator for those.
fn as_generated(copies: &[Step], isa: Isa) -> Option<Step> {
    copies.iter().all(is_copy).then_some(())?;
    let (inputs, outputs): (Vec<_>, Vec<_>) =
        copies.iter().map(|copy| (copy.inputs[0].clone(), copy.outputs[0].clone())).unzip();
    let lens: Vec<_> = outputs.iter().map(|output| output.len).collect();
    let (code, cycles) = codegen::copies(isa, &lens)?;
    let call = GeneratedCall {
        name: GeneratedCall::COPIES,
        code: code.into(),
        parts: 1,
        cycles,
        longest_part: cycles,
    };
    let (site, operation) = (copies[0].site, Operation::Generated(call));
    Some(Step { site, operation, inputs, outputs, lead: None })
}
