//! Compiles a .tflite model on the host. Internal to `goldcrest`: nothing here is a stable interface.
//!
//! ```text
//! .tflite ──read──▶ Graph ──passes──▶ Graph ──lower──▶ Program ──passes──▶ place ──emit──▶ Image
//! ```
//!
//! [`compile`] does all of that. [`load`] reports what the loader on a device would do instead.
//!
//! | Module | Job |
//! |---|---|
//! | [`model_file`] | the .tflite bytes in a file, which may be C source |
//! | [`graph`] | tensors and operators: read, written, printed and verified |
//! | [`passes`] | the rewrites, in one list |
//! | [`recurrent`] | finds LSTM, GRU and RNN layers, for the passes and the quantiser |
//! | [`program`] | the kernel calls that the loader's lowerings make of a graph |
//! | [`codegen`] | the inner loops of a layer, for one core |
//! | `place` | an offset in the scratch for each buffer |
//! | [`emit`] | the bytes that go into flash |
//! | [`cost`] | estimates of a program's cycles, code and RAM |
//! | [`evaluate`] | runs a graph with the reference kernels |
//! | [`front_end`] | the tables of an audio front end |
#![forbid(unsafe_code)]

mod aligned;
pub mod codegen;
pub mod cost;
pub mod emit;
pub mod evaluate;
pub mod front_end;
pub mod graph;
mod loader;
pub mod model_file;
mod options;
pub mod passes;
mod place;
pub mod program;
pub mod recurrent;

pub use aligned::AlignedBytes;
pub use goldcrest_kernels::isa::Isa;
pub use goldcrest_plan::prepare::Settings;
pub use loader::{Loaded, Problems};
pub use options::{Optimize, Options};

use goldcrest_plan::error::Problem;
use goldcrest_plan::hash::fnv1a;
use goldcrest_plan::ops::compiled::CELL;
use graph::Graph;
use passes::Context;
use program::Program;

/// Compiles a model, or lists every problem with it.
pub fn compile(file: &[u8], options: &Options) -> Result<Program, Problems> {
    compile_traced(file, options, &mut |_, _| {})
}

/// As [`compile`]. After each pass that changes the model, `trace` gets the pass's name and result.
pub fn compile_traced(
    file: &[u8],
    options: &Options,
    trace: passes::Trace,
) -> Result<Program, Problems> {
    compile_with(file, options, !options.settings.plain_kernels, trace)
}

/// As [`compile_traced`], but every step keeps its library kernel. The fuzzer runs such a program on
/// the host, which cannot run a core's assembly.
pub fn compile_without_generators(
    file: &[u8],
    options: &Options,
    trace: passes::Trace,
) -> Result<Program, Problems> {
    compile_with(file, options, false, trace)
}

fn compile_with(
    file: &[u8],
    options: &Options,
    may_generate: bool,
    trace: passes::Trace,
) -> Result<Program, Problems> {
    let settings = Settings { build_time: true, ..options.settings };
    let lower = |file: &[u8], settings| loader::load(file, options.operators, &settings);
    // The loader decides which models are valid, so it sees the user's own file first.
    let loaded = match lower(file, settings) {
        // A loop has its length built in. It takes other frames only after a pass has fused it.
        Err(problems)
            if settings.frames.is_none()
                || lower(file, Settings { frames: None, ..settings }).is_err() =>
        {
            return Err(problems);
        }
        loaded => loaded,
    };

    let mut context = Context::new(options, file.len());
    // A part of the file that never runs may be unreadable. Such a model is not rewritten.
    let mut graph = Graph::read(file).ok().filter(|graph| graph.verify().is_ok());
    let is_changed = graph.as_mut().is_some_and(|g| passes::run_on_graph(g, &mut context, trace));
    context.graph = graph.as_ref();
    let rewritten = context.graph.filter(|_| is_changed).map(|graph| (graph.write(), graph));
    let lower_latest = |settings| match &rewritten {
        None => lower(file, settings).map(|loaded| loaded.program),
        Some((file, graph)) => {
            let loaded = loader::load(file, &[options.operators, &[CELL]].concat(), &settings);
            let mut program = loaded.map_err(|problems| problems.renumbered(graph))?.program;
            program.renumber_operators(graph);
            Ok(program)
        }
    };
    let mut program = if rewritten.is_some() { lower_latest(settings)? } else { loaded?.program };
    if codegen::backend(settings.isa).is_some() && may_generate {
        context.reference = Some(lower_latest(Settings { plain_kernels: true, ..settings })?);
    }
    passes::run_on_program(&mut program, &mut context, trace);
    if options.hop.is_some() && program.window.is_none() {
        let is_skipped = Problem::Unsupported("a hop, in a run that goes layer by layer");
        return Err(context.problems.unwrap_or(is_skipped.into()));
    }
    place::place(&mut program);
    program.fingerprint = fnv1a(&[file]);
    Ok(program)
}

/// Plans a model as the loader on a device would, or lists every problem with it.
pub fn load(file: &[u8], options: &Options) -> Result<Loaded, Problems> {
    loader::load(file, options.operators, &options.settings)
}
