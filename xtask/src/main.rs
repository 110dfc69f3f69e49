//! The project's own commands. docs/testing.md describes them.

mod bench;
mod boards;
mod c;
mod compatibility;
mod compiler_args;
mod conform;
mod costs;
mod demo;
mod differential;
mod emulator;
mod examples;
mod firmware;
mod flash;
mod generated;
mod guards;
mod jobs;
mod lint;
mod minimax;
mod no_panic;
mod oracle;
mod packaging;
mod parallel;
mod paths;
mod process;
mod python;
mod renode;
mod robustness;
mod speech;
mod support;
mod table;
mod test;
mod watchdog;
mod windows;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use goldcrest_host::setup;

/// Sets up, tests and measures goldcrest.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Classify handwritten digits on an emulated Cortex-M4
    Demo,
    /// List the boards
    Boards,
    /// Put a model on a board, or on its emulator, and show its results and cycles by layer
    Flash(flash::Args),
    /// Run a firmware example on an emulated Cortex-M4
    Example(examples::Args),
    /// Run every check that CI runs
    Test(test::Args),
    /// Check formatting and lints, in Rust for every core and in Python
    Lint,
    /// Check that the stable Rust interface still has all of release 0.1's
    Semver,
    /// Run conformance cases on the host or on an emulated board
    Conform(conform::Args),
    /// Measure cycles, RAM and flash on an emulated board
    Bench(bench::Args),
    /// Measure each generated kernel of a compiled model, beside the compiler's estimate
    Generated(bench::generated::Args),
    /// Hold the estimates of `goldcrest check` to the meter, or measure their coefficients
    Costs(costs::Args),
    /// Hold the benchmarks to their committed counts, or renew those and docs/performance.md
    Counts(bench::counts::Args),
    /// Write the table of operators in docs/operators.md
    Support(support::Args),
    /// Write the fields of the .tflite schema as Rust, from the reader that LiteRT ships
    Schema(oracle::SchemaArgs),
    /// Pack a folder of conformance cases into an archive
    Pack(conform::pack::Args),
    /// Compare each fast kernel with its reference kernel on an emulated board
    #[command(visible_alias = "twins")]
    Differential(differential::Args),
    /// Show that an emulated board catches unaligned and out-of-bounds accesses
    Guards(guards::Args),
    /// Show that a firmware links no panic, and list the lines that can panic if it does
    NoPanic(no_panic::Args),
    /// Check the stored cases, and random models, against TFLM and LiteRT
    Oracle(oracle::Args),
    /// Build the Python package, and test it in a fresh environment
    Python(python::Args),
    /// Load and run damaged copies of the conformance cases
    Mutate(robustness::mutate::Args),
    /// Compile random networks, and compare them with the reference kernels
    Networks(robustness::networks::Args),
    /// Fuzz models, weights, saved states and the quantiser, with AddressSanitizer
    Fuzz(robustness::fuzz::Args),
    /// Measure how the time and the stack of loading grow with the model
    Scaling(robustness::scaling::Args),
    /// Turn the sample recordings into keywords on an emulated board, and measure the front ends
    Speech(speech::Args),
    /// Derive the coefficients of the minimax functions, or measure the functions
    Minimax(minimax::Args),
    /// Build the static library for C
    C(c::Args),
    /// Be the host's worker for `conform`
    #[command(hide = true)]
    Serve,
}

fn main() -> ExitCode {
    paths::xtask();
    let result = match Task::parse() {
        Task::Demo => demo::run(),
        Task::Boards => boards::list(),
        Task::Flash(args) => flash::run(&args),
        Task::Example(args) => examples::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Lint => lint::run(),
        Task::Semver => compatibility::semver::run(),
        Task::Conform(args) => conform::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Generated(args) => bench::generated::run(&args),
        Task::Costs(args) => costs::run(&args),
        Task::Counts(args) => bench::counts::run(&args),
        Task::Support(args) => support::run(&args),
        Task::Schema(args) => oracle::write_schema(&args),
        Task::Pack(args) => conform::pack::run(&args),
        Task::Differential(args) => differential::run(&args),
        Task::Guards(args) => guards::run(&args),
        Task::NoPanic(args) => no_panic::run(&args),
        Task::Oracle(args) => oracle::run(&args),
        Task::Python(args) => python::run(&args),
        Task::Mutate(args) => robustness::mutate::run(&args),
        Task::Networks(args) => robustness::networks::run(&args),
        Task::Fuzz(args) => robustness::fuzz::run(&args),
        Task::Scaling(args) => robustness::scaling::run(&args),
        Task::Speech(args) => speech::run(&args),
        Task::Minimax(args) => minimax::run(&args),
        Task::C(args) => c::run(&args),
        Task::Serve => jobs::host::serve(),
    };
    match result {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if error.is::<SomeFailed>() => {}
        Err(error) => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

/// Checks failed, and the tally has said so.
#[derive(Debug)]
struct SomeFailed;

impl std::fmt::Display for SomeFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("some checks failed")
    }
}

/// Prints how many checks passed, and fails unless all did.
fn tally(passes: impl Iterator<Item = bool>) -> Result<()> {
    let (passed, failed): (Vec<_>, Vec<_>) = passes.partition(|&passed| passed);
    println!("{} passed, {} failed", passed.len(), failed.len());
    anyhow::ensure!(failed.is_empty(), SomeFailed);
    Ok(())
}
