//! A model with a `hop` gives the bits of its whole window. `cargo xtask networks --windows` does
//! the same on boards.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use goldcrest::Interpreter;
use goldcrest_compiler::graph::{DType, Graph, Opcode};
use goldcrest_compiler::program::{Operation, Program, Stop};
use goldcrest_compiler::{Isa, Optimize, Options, compile, load};
use goldcrest_plan::lower::Padding;
use goldcrest_robustness::builder::{Builder, Window};
use goldcrest_robustness::sliding::{Inputs, SlidingCase, sliding_case, whole_windows};

use crate::{options, with_compiled, with_loaded};

const SEEDS: u64 = 150;

pub fn with_hop(hop: u32) -> Options<'static> {
    Options { hop: NonZeroU32::new(hop), ..Options::default() }
}

pub fn run_each(net: &mut Interpreter, runs: &[Inputs]) -> Vec<Vec<Vec<u8>>> {
    let run = |inputs: &Inputs| {
        for (index, bytes) in inputs.iter().enumerate() {
            net.input(index).unwrap().bytes_mut().copy_from_slice(bytes);
        }
        net.run().unwrap();
        (0..net.output_count()).map(|index| net.output(index).unwrap().bytes().to_vec()).collect()
    };
    runs.iter().map(run).collect()
}

fn save(net: &mut Interpreter) -> Vec<u8> {
    net.save_state(&mut vec![0; net.saved_state_len()]).unwrap().into()
}

pub fn expected(file: &[u8], pushes: &[Inputs]) -> Vec<Vec<Vec<u8>>> {
    let whole = load(file, &Options::default()).unwrap().program;
    with_loaded(file, |net| run_each(net, &whole_windows(&whole.entries[0].inputs, pushes)))
}

#[test]
fn random_stacks_give_the_bits_of_whole_windows() {
    let mut seen = BTreeMap::<String, u32>::new();
    for seed in 0..SEEDS {
        let SlidingCase { graph, hop, pushes } = sliding_case(seed);
        let (file, half) = (graph.write(), pushes.len() / 2);
        let expected = expected(&file, &pushes);
        let mut options =
            Options { hop: NonZeroU32::new(hop), ..options(Optimize::ALL[seed as usize % 4]) };
        options.settings.keep_inputs = seed % 3 == 0;
        let program = compile(&file, &options).unwrap_or_else(|e| panic!("seed {seed}: {e}"));

        let saved = with_compiled(&program, |net| {
            let first = run_each(net, &pushes[..half]);
            assert!(first == expected[..half], "seed {seed}:\n{graph}\n{program}");
            let saved = save(net);
            net.reset();
            assert!(run_each(net, &pushes[..2]) == expected[..2], "seed {seed}: after a reset");
            saved
        });
        with_compiled(&program, |net| {
            net.restore_state(&saved).unwrap();
            assert!(run_each(net, &pushes[half..]) == expected[half..], "seed {seed}: restored");
        });

        let window = program.window.unwrap();
        let mut count = |what: &str| *seen.entry(what.into()).or_default() += 1;
        window.operators.iter().for_each(|operator| count(operator.site.name()));
        count(if window.saves_work { "reuse" } else { "no reuse" });
        if window.saves_work && program.entries[0].outputs[0].info.dtype() == DType::F32 {
            count("float");
        }
    }
    let layers =
        ["CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D", "FULLY_CONNECTED"];
    let others = ["ADD", "MUL", "PAD", "QUANTIZE", "CONCATENATION", "STRIDED_SLICE", "HARD_SWISH"];
    for what in layers.iter().chain(&others).chain(&["float", "no reuse"]) {
        assert!(seen.get(*what) >= Some(&5), "too few networks have {what}: {seen:?}");
    }
    assert!(u64::from(seen["reuse"]) > SEEDS * 3 / 4, "{seen:?}");
}

/// A strided convolution, a depthwise and a pointwise one, and a pool over all of time.
fn keyword_spotter() -> Graph {
    let mut net = Builder::new(0);
    let input = net.input(&[1, 24, 6, 1]);
    let first = net.conv(input, 8, Window { strides: [2, 2], ..Window::same(3) });
    let filtered = net.depthwise(first, 1, Window::same(3));
    let mixed = net.conv(filtered, 8, Window::same(1));
    let whole = Window { taps: [12, 3], padding: Padding::Valid, ..Window::same(1) };
    let output = net.pool(Opcode::AVERAGE_POOL_2D, mixed, whole);
    net.finish(&[output])
}

fn slide(graph: &Graph, hop: u32) -> Program {
    compile(&graph.write(), &with_hop(hop)).unwrap()
}

#[test]
fn only_new_rows_and_those_near_padding_are_computed() {
    let program = slide(&keyword_spotter(), 2);
    assert_eq!(*program.entries[0].inputs[0].info.shape, [1, 2, 6, 1]);
    let window = program.window.unwrap();
    let rows: Vec<_> = window.operators.iter().map(|o| (o.computed_rows, o.rows)).collect();
    assert_eq!(rows, [(2, 12), (4, 12), (4, 12)]);
    assert_eq!((window.stops[0].1, window.warning()), (Stop::AllRowsChange, None));
}

#[test]
fn every_band_gets_a_generated_kernel() {
    for isa in Isa::ALL.into_iter().filter(|&isa| isa != Isa::Portable) {
        let options =
            Options { hop: NonZeroU32::new(2), optimize: Optimize::Speed, ..Options::new(isa) };
        let program = compile(&keyword_spotter().write(), &options).unwrap();
        let steps = program.entries[0].steps.iter().flat_map(|step| step.leaves());
        let layers = steps.filter(|step| !step.operation.name().starts_with("copy"));
        let generated = layers.filter(|step| matches!(step.operation, Operation::Generated(_)));
        let operators: Vec<_> =
            generated.map(|step| step.site.index()).filter(|&i| i < 3).collect();
        assert_eq!(operators, [0, 1, 1, 2, 2], "{isa:?}:\n{program}");
    }
}

#[test]
fn a_hop_that_saves_nothing_is_explained() {
    let warning = |hop| slide(&keyword_spotter(), hop).window.unwrap().warning().unwrap();
    let again = "each run computes all 24 frames again";
    assert_eq!(
        warning(3),
        format!("{again}: operator 0 (CONV_2D) needs a hop that is a multiple of 6")
    );
    assert_eq!(warning(24), format!("{again}: the hop is the whole window"));
    let refusal = compile(&keyword_spotter().write(), &with_hop(25)).unwrap_err().to_string();
    assert!(refusal.contains("the hop is longer than the time axis"), "{refusal}");
}

#[test]
fn the_models_own_state_carries_on_and_moves_between_hops() {
    let mut net = Builder::new(3);
    let input = net.input(&[1, 12, 1, 4]);
    let filtered = net.conv(input, 4, Window::same(3));
    let output = net.accumulate(filtered);
    let file = net.finish(&[output]).write();
    let mut rng = fastrand::Rng::with_seed(0);
    let pushes: Vec<_> = (0..8).map(|_| vec![(0..8).map(|_| rng.u8(..)).collect()]).collect();
    let sliding = |hop| compile(&file, &with_hop(hop)).unwrap();
    let saved = with_compiled(&sliding(2), |net| {
        assert!(run_each(net, &pushes) == expected(&file, &pushes));
        save(net)
    });

    // With another hop, or none, the variable is restored and the window starts from zeros.
    let frame = [vec![vec![7; 4]]];
    let whole = load(&file, &Options::default()).unwrap().program;
    let [loaded, other_hop] = [
        with_loaded(&file, |net| {
            net.restore_state(&saved).unwrap();
            run_each(net, &whole_windows(&whole.entries[0].inputs, &frame))
        }),
        with_compiled(&sliding(1), |net| {
            net.restore_state(&saved).unwrap();
            run_each(net, &frame)
        }),
    ];
    assert!(loaded == other_hop && loaded != expected(&file, &frame));
}

/// If this changes, a window that an earlier release has saved restores as zeros.
#[test]
fn the_kept_rows_have_the_same_key_on_every_core() {
    for isa in Isa::ALL {
        let options = Options { hop: NonZeroU32::new(2), ..Options::new(isa) };
        let state = compile(&keyword_spotter().write(), &options).unwrap().state;
        assert_eq!((state[0].key, state[0].data.len), (0x75a6_d256_51a7_0e1e, 456), "{isa:?}");
    }
}
