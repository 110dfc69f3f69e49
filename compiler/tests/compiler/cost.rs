//! Bounded steps and the counts of loops. `cargo xtask costs` holds the estimates to the meter.

use goldcrest::{Layer, Observer};
use goldcrest_compiler::passes::{Context, PROGRAM_PASSES};
use goldcrest_compiler::program::{Operation, Program};
use goldcrest_compiler::{Isa, Options, compile, cost};
use goldcrest_robustness::builder::{Builder, Window};
use goldcrest_robustness::network;

use crate::{run, with_compiled, with_loaded};

#[test]
fn random_networks_give_the_same_bits_in_short_steps() {
    let mut split_steps = 0;
    for seed in 0..60 {
        let file = network(seed).write();
        let options = Options { max_step_cycles: Some(2000 << (seed % 4)), ..Options::default() };
        let program = compile(&file, &options).unwrap();
        let steps = program.entries[0].steps.iter();
        split_steps += steps.filter(|s| matches!(s.operation, Operation::Split { .. })).count();
        let stepped = |net: &mut goldcrest::Interpreter| {
            net.set_max_step_macs(256 << (seed % 4));
            crate::fill_inputs(net, seed);
            while net.step().unwrap().is_pending() {}
            crate::outputs(net)
        };
        let expected = with_loaded(&file, |net| run(net, seed));
        assert!(with_compiled(&program, stepped) == expected, "seed {seed}:\n{program}");
        assert!(with_loaded(&file, stepped) == expected, "seed {seed}, loaded");
    }
    assert!(split_steps >= 30, "only {split_steps} steps were split");
}

#[test]
fn a_step_is_split_into_parts_a_little_under_the_bound() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 400, 4, 4]);
    let output = net.conv(input, 4, Window::same(3));
    let file = net.finish(&[output]).write();
    let step = |max_step_cycles| {
        let program = compile(&file, &Options { max_step_cycles, ..Options::default() }).unwrap();
        program.entries[0].steps[0].clone()
    };
    let table = cost::Table::of(Isa::NATIVE);
    let whole = table.time(&step(None)).cycles;
    assert!(matches!(step(Some(whole * 9 / 8)).operation, Operation::Int8Window(_)));
    for bound in [whole, whole / 5] {
        let longest = table.time(&step(Some(bound))).longest_step;
        assert!((75..=91).contains(&(100 * longest / bound)), "{longest} of {bound}");
    }
}

#[test]
fn a_loop_is_counted_as_it_runs() {
    struct Count(u64);
    impl Observer for Count {
        fn before(&mut self, _: &Layer) {
            self.0 += 1;
        }
    }
    let file = include_bytes!("../../../runtime/tests/models/lstm_loop/model.tflite");
    // As it is loaded, since the compiler would fuse the loop.
    let program = goldcrest_compiler::load(file, &Options::default()).unwrap().program;
    let (counts, mut observed) = (cost::counts(&program.entries[0]), Count(0));
    with_compiled(&program, |net| net.run_observed(&mut observed).unwrap());
    let steps =
        counts.steps.iter().filter(|(step, _)| !matches!(step.operation, Operation::Label(_)));
    assert_eq!(steps.map(|(_, count)| count).sum::<u64>(), observed.0);
    assert!(counts.has_jumps && observed.0 > 2 * counts.steps.len() as u64);
}

#[test]
fn a_loop_is_counted_through_generated_copies() {
    let file = include_bytes!("../../../runtime/tests/models/lstm_loop/model.tflite");
    let load = |isa| goldcrest_compiler::load(file, &Options::new(isa)).unwrap().program;
    let rounds = |program: &Program| {
        cost::counts(&program.entries[0]).steps.iter().map(|&(_, count)| count).max()
    };
    let (options, mut program) = (Options::new(Isa::Dsp), load(Isa::Dsp));
    let before = rounds(&program);
    let context = &mut Context::new(&options, file.len());
    context.reference = Some(load(Isa::Dsp));
    for pass in PROGRAM_PASSES {
        (pass.run)(&mut program, context);
    }
    assert!(program.to_string().contains("copy_blocks"));
    assert!(before > Some(2) && rounds(&program) == before, "{before:?}");
}

#[test]
fn a_first_part_that_also_gathers_its_tile_is_named_as_too_long() {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 8, 8, 64]);
    let output = net.conv(input, 64, Window::same(3));
    let file = net.finish(&[output]).write();
    let long_steps = |bound| {
        let options = Options { max_step_cycles: Some(bound), ..Options::new(Isa::Rv32) };
        cost::long_steps(&compile(&file, &options).unwrap(), bound)
    };
    // In such a layer the meter counts 23,725 cycles for the first part of a tile. The average part
    // is under 15,000. An estimate may be 15% off.
    let [long] = &long_steps(15_000)[..] else { panic!("it names one operator") };
    assert!(long.cycles.abs_diff(23_725) < 23_725 * 15 / 100, "{long}");
    assert!(long_steps(25_000).is_empty());
}
