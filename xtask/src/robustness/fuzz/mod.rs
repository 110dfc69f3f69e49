//! `cargo xtask fuzz`: builds the targets in `fuzz/`, seeds them and runs them.
//!
//! | File | Job |
//! |---|---|
//! | `build` | the sanitised build, with a core's fast kernels on the host |
//! | `target` | each target's seeds and limits |
//! | `coverage` | checks what the corpus reaches |
//! | `board` | runs the fuzzer's graphs on an emulated board |

mod board;
mod build;
mod coverage;
mod target;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::boards::Board;
use crate::paths;
use crate::process::CommandExt;
use build::{Backend, Profile};
use target::Target;

#[derive(clap::Args)]
pub struct Args {
    /// Only this target; may be repeated [default: each in turn]
    #[arg(long, value_name = "NAME")]
    target: Vec<Target>,
    /// Stop after this long in all, if nothing has been found
    #[arg(long, default_value_t = 30)]
    minutes: u32,
    /// Stop each target after this many inputs, instead
    #[arg(long, value_name = "N", conflicts_with = "minutes")]
    runs: Option<u32>,
    /// The fast kernels to run on the host
    #[arg(long, value_name = "NAME", default_value = "packed")]
    backend: Backend,
    /// Do not fuzz. Fail unless the graphs reach every int8 driver and change under every pass
    #[arg(long, conflicts_with_all = ["target", "minutes", "backend"])]
    coverage: bool,
    /// Do not fuzz. Run the graphs and the weights, or --runs of each, on this emulated board
    #[arg(long, value_name = "NAME", value_parser = Board::named)]
    #[arg(conflicts_with_all = ["target", "minutes", "backend", "coverage"])]
    board: Option<&'static Board>,
    /// Use the firmware of the last run. That is right unless the runtime has changed
    #[arg(long, requires = "board")]
    keep_firmware: bool,
    /// More options for libFuzzer, or files to try in place of the corpus
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(board) = args.board {
        return board::run(board, args.runs, args.keep_firmware);
    }
    if args.coverage {
        return coverage::check(args.runs);
    }
    let targets = if args.target.is_empty() { Target::value_variants() } else { &args.target };
    let programs = build::build(args.backend, Profile::Release, targets)?;
    if targets.contains(&Target::Graphs) {
        check_poisoning(&programs)?;
    }
    let all_shares: u64 = targets.iter().map(|target| target.share()).sum();
    for &target in targets {
        let seconds = u64::from(args.minutes) * 60 * target.share() / all_shares;
        let mut command = fuzzer(&programs, target)?;
        command.arg(match args.runs {
            Some(runs) => format!("-runs={runs}"),
            None => format!("-max_total_time={}", seconds.max(1)),
        });
        if !args.options.iter().any(|option| Path::new(option).is_file()) {
            command.args([target.corpus()?, target.write_seeds()?]);
        }
        eprintln!("Fuzzing {target}");
        if let Err(error) = command.args(&args.options).run() {
            target.write_models_of_failures()?;
            return Err(error)
                .context("fix what the fuzzer found: see conformance/findings/README.md");
        }
    }
    Ok(())
}

/// The control: if each operand is one byte too short, the sanitiser must report a kernel.
fn check_poisoning(programs: &Path) -> Result<()> {
    let mut command = fuzzer(programs, Target::Graphs)?;
    command.env("GOLDCREST_FUZZ_CONTROL", "1");
    command.arg(format!("-exact_artifact_path={}", folder("control")?.join("input").display()));
    let output = command.arg("-runs=0").arg(Target::Graphs.write_seeds()?).output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(report.contains("use-after-poison"), "the sanitiser misses an overrun:\n{report}");
    Ok(())
}

/// A folder in `target/fuzz`, which is made if it is missing.
fn folder(name: &str) -> Result<PathBuf> {
    let folder = paths::root().join("target/fuzz").join(name);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The command that runs a target from the folder `programs`.
fn fuzzer(programs: &Path, target: Target) -> Result<Command> {
    let mut command = Command::new(programs.join(target.to_string()));
    // Recording where each allocation came from would take most of the time.
    const SANITIZER: &str =
        "malloc_context_size=0:quarantine_size_mb=4:detect_leaks=0:detect_stack_use_after_return=0";
    command.env("ASAN_OPTIONS", SANITIZER);
    if target == Target::State {
        command.env("GOLDCREST_FUZZ_MODELS", target::write_models_with_state()?);
    }
    command.args(["-timeout=60", "-print_final_stats=1", "-print_funcs=0", "-detect_leaks=0"]);
    command.args(["-entropic_scale_per_exec_time=1", "-len_control=0"]);
    command.arg(format!("-max_len={}", target.longest_input()));
    command.arg(format!("-artifact_prefix={}/", target.failures()?.display()));
    Ok(command)
}
