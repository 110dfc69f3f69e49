//! Which copies are removed, and which are joined, in programs that are written step by step.

use std::ops::Range;

use goldcrest_compiler::passes::{Context, PROGRAM_PASSES};
use goldcrest_compiler::program::{
    Buffer, BufferId, Call, Label, Operand, Operation, Place, Program, Step,
};
use goldcrest_compiler::{Isa, Optimize, Options, load};
use goldcrest_kernels::movement::strided::{Axis, Line};
use goldcrest_plan::error::Site;
use goldcrest_plan::operator::KernelId;
use goldcrest_plan::ops::compiled::STRIDED_COPY;
use goldcrest_robustness::builder::Builder;

use crate::run_pass;

const INPUT: usize = 0;
const LARGE: usize = 1;
const SMALL: usize = 2;
const OUTPUT: usize = 3;

fn buffer(id: usize, bytes: Range<u32>) -> Operand {
    Operand::new(Place::Scratch(BufferId(id)), bytes.start, bytes.len() as u32)
}

fn state(bytes: Range<u32>) -> Operand {
    Operand { place: Place::State, ..buffer(0, bytes) }
}

fn copy(from: Operand, to: Operand) -> Step {
    Step::copy(Site::UNKNOWN, from, to)
}

fn kernel(from: Operand, to: Operand) -> Step {
    let call = Call { kernel: KernelId(0), name: "kernel", params: Vec::new() };
    Step { operation: Operation::Library(call), ..copy(from, to) }
}

/// A step that touches nothing.
fn idle() -> Step {
    kernel(Operand::constant([]), Operand::constant([]))
}

/// A program for the Cortex-M4. Its buffers have 16 bytes, except that `SMALL` has 8.
fn program(steps: &[Step]) -> Program {
    let mut net = Builder::new(0);
    let input = net.input(&[16]);
    let mut program = load(&net.finish(&[input]).write(), &Options::new(Isa::Dsp)).unwrap().program;
    let entry = &mut program.entries[0];
    (entry.steps, entry.buffers) = (steps.into(), [16, 16, 8, 16].map(Buffer::new).into());
    (entry.inputs[0].data, entry.outputs[0].data) = (buffer(INPUT, 0..16), buffer(OUTPUT, 0..16));
    program
}

/// The steps after `remove_copies`, if that changes them.
fn without_copies(steps: &[Step]) -> Option<Vec<Step>> {
    let (mut program, options) = (program(steps), Options::default());
    run_pass(PROGRAM_PASSES, "remove_copies", &mut program, &mut Context::new(&options, 0))
        .then(|| program.entries.swap_remove(0).steps)
}

#[test]
fn a_copy_that_only_feeds_a_copy_is_removed() {
    // What the last step reads, with these steps between the two copies.
    let source = |between: &[Step], read: Range<u32>| {
        let first = copy(state(20..28), buffer(LARGE, 4..12));
        let last = copy(buffer(LARGE, read.clone()), buffer(OUTPUT, read));
        let steps = without_copies(&[&[idle(), idle(), first], between, &[last]].concat())?;
        assert_eq!(steps.len(), between.len() + 3);
        Some(steps.last()?.inputs[0].clone())
    };
    assert_eq!(source(&[], 4..12), Some(state(20..28)));
    assert_eq!(source(&[], 7..10), Some(state(23..26)));
    assert_eq!([source(&[], 3..11), source(&[], 5..13)], [None, None]);

    let write = |to| kernel(buffer(INPUT, 0..4), to);
    let allows = |between: &[Step]| source(between, 4..12).is_some();
    let overwrites = [16..20, 17..21, 27..31, 28..32].map(|bytes| !allows(&[write(state(bytes))]));
    assert_eq!(overwrites, [false, true, true, false]);
    assert!(allows(&[write(buffer(SMALL, 0..4))]) && !allows(&[write(buffer(LARGE, 4..8))]));
    assert!(!allows(&[kernel(buffer(LARGE, 4..8), state(0..4))]));
    assert!(!allows(&[Step { operation: Operation::Label(Label(0)), ..idle() }]));
    assert!(allows(&vec![idle(); 511]) && !allows(&vec![idle(); 512]));
}

#[test]
fn a_copy_stays_if_its_target_is_an_output_or_has_other_bytes() {
    let through = |id| [copy(state(0..8), buffer(id, 0..8)), copy(buffer(id, 0..8), state(8..16))];
    assert!(without_copies(&through(SMALL)).is_some());
    assert!(without_copies(&through(OUTPUT)).is_none());
    assert!(without_copies(&through(INPUT)).is_none());
}

#[test]
fn a_copy_stays_if_a_larger_buffer_would_live_longer() {
    let is_removed = |id, after: &[Step]| {
        let steps =
            [copy(buffer(INPUT, 0..8), buffer(id, 0..8)), copy(buffer(id, 0..8), state(0..8))];
        without_copies(&[&steps, after].concat()).is_some()
    };
    assert!(is_removed(LARGE, &[]) && !is_removed(SMALL, &[]));
    assert!(is_removed(SMALL, &[kernel(buffer(INPUT, 0..8), state(8..16))]));
}

#[test]
fn only_a_strided_copy_of_one_run_inside_its_operands_becomes_plain() {
    let plain = |name, [from, to, runs]: [u32; 3], outer_loops: &[u8]| {
        let line = Line { from, to, run: 4, axis: Axis { len: runs, from: 4, to: 4 } };
        let call = Call { kernel: KernelId(0), name, params: bytemuck::bytes_of(&line).into() };
        let mut step = copy(state(8..24), buffer(OUTPUT, 2..14));
        step.operation = Operation::Library(call);
        step.inputs.push(Operand::constant(outer_loops));
        Some(without_copies(&[step])?[0].operands().cloned().collect::<Vec<_>>())
    };
    let expected = vec![state(20..24), buffer(OUTPUT, 10..14)];
    assert_eq!(plain(STRIDED_COPY, [12, 8, 1], &[]), Some(expected));
    for line in [[13, 8, 1], [12, 9, 1], [0, 0, 2]] {
        assert_eq!(plain(STRIDED_COPY, line, &[]), None);
    }
    assert_eq!(plain(STRIDED_COPY, [0, 0, 1], &[0; size_of::<Axis>()]), None);
    assert_eq!(plain("another_kernel", [0, 0, 1], &[]), None);
}

#[test]
fn generated_copies_are_joined_unless_they_write_a_new_buffer() {
    // The number of copies in each generated step.
    let joined = |steps: &[Step], options: Options| {
        let (mut program, context) = (program(steps), &mut Context::new(&options, 0));
        context.reference = Some(program.clone());
        let is_changed = run_pass(PROGRAM_PASSES, "generate_kernels", &mut program, context);
        let steps = program.entries[0].steps.iter();
        let generated = steps.filter(|step| matches!(step.operation, Operation::Generated(_)));
        let counts: Vec<_> = generated.map(|step| step.inputs.len()).collect();
        assert_eq!(is_changed, !counts.is_empty());
        counts
    };
    let [large, small, kept] = [buffer(LARGE, 0..8), buffer(SMALL, 0..8), state(0..8)]
        .map(|target| copy(buffer(INPUT, 0..8), target));
    let (usual, six) = (Options::new(Isa::Dsp), vec![large.clone(); 6]);
    assert_eq!(joined(&six, usual), [4, 2]);
    assert_eq!(joined(&six, Options { max_step_cycles: Some(9999), ..usual }), [1; 6]);
    assert_eq!(joined(&six, Options { optimize: Optimize::Size, ..usual }), []);
    assert_eq!(joined(&[large, small, kept.clone()], usual), [1, 2]);
    let other = kernel(buffer(INPUT, 0..8), state(8..16));
    assert_eq!(joined(&[kept.clone(), other.clone(), kept, other], usual), [1, 1]);
}
