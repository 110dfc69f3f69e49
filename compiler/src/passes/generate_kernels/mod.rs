//! Replaces the library kernels of the layers that take the time with generated ones.
//!
//! | File | Job |
//! |---|---|
//! | `copies` | replaces the copies, which need no choice |
//! | `describe` | finds the layers of a program |
//! | `options` | the ways to run each, from the core's generators |
//! | `select` | chooses one for each, by a cost of cycles, flash and RAM |

mod copies;
mod describe;
mod options;
mod select;
#[cfg(test)]
mod tests;

use goldcrest_plan::plan::ALIGN;

use super::Context;
use crate::codegen::{self, Candidate, Kernel};
use crate::emit::{self, KernelIds};
use crate::program::{Buffer, Entry, GeneratedCall, Operand, Operation, Program, Step};
use describe::{Position, Target};
use options::Way;

pub(super) fn run(program: &mut Program, context: &mut Context) -> bool {
    let (Some(backend), Some(reference)) = (codegen::backend(program.isa), &context.reference)
    else {
        return false;
    };
    let mut is_changed = false;
    for entry in &mut program.entries {
        is_changed |= copies::generate(entry, program.isa, context.options);
    }
    let convolutions = describe::convolutions(reference);
    let targets: Vec<_> =
        program.entries.iter().map(|entry| describe::targets(entry, &convolutions)).collect();
    let options = program.entries.iter().zip(&targets).map(|(entry, targets)| {
        options::list(entry, targets, backend, program.keeps_inputs, context.options)
    });
    let options: Vec<_> = options.collect();
    let flash_bytes = emit::image(program, KernelIds::Listed).bytes.len();
    let chosen = select::select(&options, flash_bytes, context);

    for ((entry, targets), ways) in program.entries.iter_mut().zip(&targets).zip(chosen) {
        for (target, way) in targets.iter().zip(ways).filter(|(_, way)| !way.candidates.is_empty())
        {
            rewrite(entry, target, way);
            is_changed = true;
        }
        share_scratch_of_bands(entry);
    }
    is_changed
}

fn rewrite(entry: &mut Entry, target: &Target, way: &Way) {
    for (part, candidate) in target.parts.iter().zip(&way.candidates) {
        let scratch = match candidate.scratch_bytes {
            0 => Operand::constant([]),
            len => entry.add_buffer(len),
        };
        let step = part.position.step_mut(&mut entry.steps);
        replace_kernel(step, candidate, scratch);
        if let Position { band: None, .. } = part.position {
            // A buffer is placed by its lead, and must stay aligned.
            let lead = candidate.lead.map(|lead| lead.next_multiple_of(ALIGN as u32));
            step.lead = lead.filter(|_| way.may_overlap);
        }
    }
}

/// Gives the step the operands that [`Slot`](codegen::Slot) lists.
fn replace_kernel(step: &mut Step, candidate: &Candidate, scratch: Operand) {
    let Kernel { code, weights, params, parts, longest_part } = (candidate.generate)();
    let addend = match step.operation {
        Operation::Int8Add(_) => step.inputs[1].clone(),
        _ => Operand::constant([]),
    };
    step.inputs =
        vec![step.inputs[0].clone(), addend, Operand::constant(weights), Operand::constant(params)];
    let states = match step.operation {
        Operation::IntegerLstm(_) => &step.outputs[1..3],
        Operation::IntegerCell(_) => &step.outputs[1..2],
        _ => &[],
    };
    step.outputs = [&[step.outputs[0].clone(), scratch], states].concat();
    let (name, cycles) = (candidate.name, candidate.cycles);
    let longest_part = longest_part.unwrap_or(0).max(cycles / u64::from(parts.max(1)));
    let call = GeneratedCall { name, code: code.into(), parts, cycles, longest_part };
    step.operation = Operation::Generated(call);
}

/// Makes the kernels of each row-by-row step take turns with one scratch, of the size they now need.
fn share_scratch_of_bands(entry: &mut Entry) {
    for Step { operation, outputs, .. } in &mut entry.steps {
        let Operation::RowByRow { bands, scratch, .. } = operation else { continue };
        let steps = bands.iter_mut().flat_map(|band| &mut band.steps);
        let layers = steps.filter(|step| !matches!(step.operation, Operation::Library(_)));
        let uses = layers.filter_map(|step| step.outputs.get_mut(1)).filter(|own| own.len > 0);
        let mut largest = 0;
        for own in uses {
            (own.place, largest) = (scratch.place.clone(), own.len.max(largest));
        }
        let id = scratch.buffer().expect("it is in the scratch");
        (entry.buffers[id.0], scratch.len) = (Buffer::new(largest), largest);
        outputs.iter_mut().filter(|o| o.buffer() == Some(id)).for_each(|o| o.len = largest);
    }
}
