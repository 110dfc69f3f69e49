//! The operands of each core's programs. The host cannot run those, but it can check them.

use std::num::NonZeroU32;

use goldcrest_compiler::passes::{Context, PROGRAM_PASSES};
use goldcrest_compiler::program::{Entry, Operand, Operation, Step};
use goldcrest_compiler::{Isa, Optimize, Options, compile, load};
use goldcrest_robustness::builder::{Builder, Window};
use goldcrest_robustness::network;
use goldcrest_robustness::sliding::sliding_case;

use crate::run_pass;

fn check_bounds(entry: &Entry, step: &Step, rounds: u32) {
    for operand in step.operands() {
        let Some(id) = operand.buffer() else { continue };
        let end = operand.offset + (rounds - 1) * operand.stride + operand.len;
        let buffer = entry.buffers[id.0];
        assert!(end <= buffer.size && buffer.offset.is_multiple_of(8), "{step}\n{entry}");
    }
}

/// A step with bands names all their buffers, and its scratch is the largest that they need.
fn check_bands(entry: &Entry, step: &Step, scratch: &Operand) {
    let names = |own: &[Operand], used: &[Operand]| {
        used.iter().filter_map(Operand::buffer).all(|id| own.iter().any(|o| o.buffer() == Some(id)))
    };
    let (all, mut largest) = (step.operands().cloned().collect::<Vec<_>>(), 0);
    for leaf in step.leaves() {
        assert!(
            names(&all, &leaf.inputs) && names(&step.outputs, &leaf.outputs),
            "{leaf}\n{entry}"
        );
        let is_layer = !matches!(leaf.operation, Operation::Library(_));
        if let Some(own) = leaf.outputs.get(1).filter(|own| is_layer && own.len > 0) {
            assert_eq!(own.place, scratch.place, "{leaf}\n{entry}");
            largest = own.len.max(largest);
        }
    }
    let size = entry.buffers[scratch.buffer().unwrap().0].size;
    assert_eq!([scratch.len, size], [largest, largest.next_multiple_of(8)], "{entry}");
    assert_eq!(
        step.outputs.iter().filter(|o| o.place == scratch.place).collect::<Vec<_>>(),
        [scratch]
    );
}

#[test]
fn every_operand_is_inside_its_buffer_in_every_round() {
    let mut with_bands = 0;
    for seed in 0..4 * Isa::ALL.len() {
        let (graph, hop) = match seed % 2 {
            0 => (network(seed as u64), 0),
            _ => (sliding_case(seed as u64).graph, 2),
        };
        let mut options = Options::new(Isa::ALL[seed / 4]);
        (options.optimize, options.hop) = (Optimize::Ram, NonZeroU32::new(hop));
        let entry = &compile(&graph.write(), &options).unwrap().entries[0];
        for step in &entry.steps {
            check_bounds(entry, step, 1);
            let Operation::RowByRow { bands, scratch } = &step.operation else { continue };
            for band in bands {
                band.steps.iter().for_each(|step| check_bounds(entry, step, band.rounds));
            }
            check_bands(entry, step, scratch);
            with_bands += 1;
        }
    }
    assert!(with_bands >= 20, "only {with_bands} steps have bands");
}

#[test]
fn the_bands_of_a_sliding_layer_have_its_library_kernel_and_one_scratch() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 24, 6, 4]);
    let output = net.conv(input, 8, Window::same(3));
    let graph = net.finish(&[output]);
    for plain_kernels in [false, true] {
        let mut options = Options { hop: NonZeroU32::new(2), ..Options::new(Isa::Dsp) };
        options.settings.plain_kernels = plain_kernels;
        let mut program = load(&graph.write(), &options).unwrap().program;
        let kernel = program.entries[0].steps[0].operation.name();
        let context = &mut Context { graph: Some(&graph), ..Context::new(&options, 0) };
        run_pass(PROGRAM_PASSES, "slide_window", &mut program, context);
        let (entry, mut kernels) = (&program.entries[0], Vec::new());
        for step in &entry.steps {
            let Operation::RowByRow { scratch, .. } = &step.operation else { continue };
            check_bands(entry, step, scratch);
            kernels.extend(step.leaves().iter().map(|band| band.operation.name()));
        }
        assert_eq!(kernels, [kernel; 2]);
    }
}
