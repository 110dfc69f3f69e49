//! Tests of the compiler as a whole.

mod copies;
mod cost;
mod equivalence;
mod folding;
mod graph;
mod growth;
mod operands;
mod passes;
mod pruning;
mod recurrent;
mod sliding;
mod sliding_operators;

use goldcrest::{Interpreter, ops};
use goldcrest_compiler::emit::{self, KernelIds};
use goldcrest_compiler::graph::Graph;
use goldcrest_compiler::passes::{Context, Pass};
use goldcrest_compiler::program::Program;
use goldcrest_compiler::{AlignedBytes, Isa, Optimize, Options, compile};
use goldcrest_jobs::AnyModel;

fn options(optimize: Optimize) -> Options<'static> {
    Options { optimize, ..Options::default() }
}

/// For the Cortex-M4, whose kernels take scratch and overlap their inputs.
fn for_m4(graph: &Graph, optimize: Optimize) -> Program {
    compile(&graph.write(), &Options { optimize, ..Options::new(Isa::Dsp) }).unwrap()
}

/// Runs one of `passes` alone, and returns whether it has changed the model.
fn run_pass<T>(passes: &[Pass<T>], name: &str, model: &mut T, context: &mut Context) -> bool {
    (passes.iter().find(|pass| pass.name == name).unwrap().run)(model, context)
}

/// Checks that two integer models give the same outputs when they are loaded.
#[track_caller]
fn assert_same_outputs(before: &Graph, after: &Graph) {
    let runs = |net: &mut Interpreter| [0, 1, 2, 3].map(|seed| run(net, seed));
    assert!(with_loaded(&before.write(), runs) == with_loaded(&after.write(), runs), "{after}");
}

fn flash_bytes(program: &Program) -> usize {
    emit::image(program, KernelIds::Listed).bytes.len()
}

/// Calls `work` with the model as the device loads it.
fn with_loaded<T>(file: &[u8], work: impl FnOnce(&mut Interpreter) -> T) -> T {
    let (file, mut arena) = (AlignedBytes::new(file), AlignedBytes::zeroed(4 << 20));
    work(&mut Interpreter::new(&file, &mut arena, ops::ALL).unwrap())
}

/// Calls `work` with a compiled model, in memory of exactly its sizes that does not start as zeros.
fn with_compiled<T>(program: &Program, work: impl FnOnce(&mut Interpreter) -> T) -> T {
    let image = emit::image(program, KernelIds::ByRow).bytes;
    let [mut state, mut scratch] = [program.state_bytes, program.scratch_bytes()]
        .map(|len| AlignedBytes::new(&vec![0xA5; len as usize]));
    state.fill(0);
    assert!(program.isa == Isa::NATIVE);
    // SAFETY: the image is for this core, and names its kernels by row.
    work(
        &mut unsafe { Interpreter::compiled::<AnyModel>(&image, &mut state, &mut scratch) }
            .unwrap(),
    )
}

/// The bytes of every output, for inputs that are noise from `seed`.
fn run(net: &mut Interpreter, seed: u64) -> Vec<Vec<u8>> {
    fill_inputs(net, seed);
    net.run().unwrap();
    outputs(net)
}

fn fill_inputs(net: &mut Interpreter, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for index in 0..net.input_count() {
        rng.fill(net.input(index).unwrap().bytes_mut());
    }
}

fn outputs(net: &Interpreter) -> Vec<Vec<u8>> {
    (0..net.output_count()).map(|index| net.output(index).unwrap().bytes().to_vec()).collect()
}
