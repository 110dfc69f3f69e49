//! Tests of each part of the pass. `cargo xtask networks` runs the code that it generates.

mod describe;
mod options;
mod select;

use goldcrest_plan::ops::compiled::ALL_AND_CELL;

use super::describe::{Target, convolutions, targets};
use crate::graph::Graph;
use crate::passes::{Context, PROGRAM_PASSES};
use crate::program::{Entry, Program};
use crate::{Isa, Optimize, Options, Settings, load};

/// For the Cortex-M4, row by row. A `hop` of zero is none.
fn options(hop: u32) -> Options<'static> {
    Options { optimize: Optimize::Ram, hop: hop.try_into().ok(), ..Options::new(Isa::Dsp) }
}

fn lower(file: &[u8], plain_kernels: bool) -> Program {
    let settings = Settings { build_time: true, plain_kernels, ..options(0).settings };
    load(file, &Options { settings, operators: ALL_AND_CELL, ..options(0) }).unwrap().program
}

/// A model as the pass gets it, and its layers.
fn survey(file: &[u8], hop: u32) -> (Entry, Vec<Target>) {
    let (mut program, graph, options) =
        (lower(file, false), Graph::read(file).unwrap(), options(hop));
    let context = &mut Context { graph: Some(&graph), ..Context::new(&options, file.len()) };
    for pass in PROGRAM_PASSES.iter().take_while(|pass| pass.name != "generate_kernels") {
        (pass.run)(&mut program, context);
    }
    let targets = targets(&program.entries[0], &convolutions(&lower(file, true)));
    (program.entries.remove(0), targets)
}
