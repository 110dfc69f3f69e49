//! `cargo xtask oracle`: holds the stored cases, and then us, to TFLM and LiteRT.
//!
//! The Python package in conformance/oracle runs the peers and makes the models.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::boards::Board;
use crate::compiler_args::CompilerArgs;
use crate::process::CommandExt;
use crate::{conform, paths, setup};

/// Models made and run at a time, which bounds the memory and disk that a long run takes.
const BATCH: u32 = 5000;
/// Models made, unless another number is asked for.
const COUNT: u32 = 500;

#[derive(clap::Args)]
pub struct Args {
    /// Settles which models are made
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many random models to make
    #[arg(long, default_value_t = COUNT)]
    count: u32,
    /// Only models whose name, such as conv_2d_int8, matches this regular expression; skips the stored cases
    #[arg(long, value_name = "PATTERN")]
    only: Option<String>,
    /// An emulated board to run on, instead of the host
    #[arg(long, value_name = "NAME", value_parser = Board::named)]
    board: Option<&'static Board>,
    #[command(flatten)]
    compiler: CompilerArgs,
    /// How many processes run the peers; by default one for each core
    #[arg(long)]
    jobs: Option<NonZero<u32>>,
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(args.compiler.hop.is_none(), "--hop does not apply to these models");
    let oracle = Oracle::install()?;
    if args.only.is_none() {
        eprintln!("Checking the stored cases against their oracles");
        let own = ["conformance", "models"].map(|folder| paths::root().join(folder));
        let checked =
            oracle.command("check", args.jobs).args(own).args(paths::public_models()).run();
        checked.context("the stored cases were not confirmed")?;
    }

    let kept = paths::root().join(format!("target/oracle/seed-{}", args.seed));
    if kept.exists() {
        fs::remove_dir_all(&kept)?;
    }
    let (mut passes, mut totals) = (Vec::new(), BTreeMap::<String, u32>::new());
    for first in (0..args.count).step_by(BATCH as usize) {
        let count = BATCH.min(args.count - first);
        eprintln!("Making models {first} to {} of seed {}", first + (count - 1), args.seed);
        let batch = kept.join(first.to_string());
        oracle
            .command("generate", args.jobs)
            .arg(&batch)
            .arg(format!("--seed={}", args.seed))
            .arg(format!("--first={first}"))
            .arg(format!("--count={count}"))
            .args(args.only.iter().map(|pattern| format!("--only={pattern}")))
            .run()?;
        let tally = fs::read(batch.join("tally.json"))?;
        for (outcome, count) in serde_json::from_slice::<BTreeMap<String, u32>>(&tally)? {
            *totals.entry(outcome).or_default() += count;
        }
        passes.extend(keep_failures(&batch, args)?);
    }
    if args.count > BATCH {
        let totals = totals.iter().map(|(outcome, count)| format!("{count} {outcome}"));
        println!("In all: {}", totals.collect::<Vec<_>>().join(", "));
    }
    if passes.contains(&false) {
        println!("The failing cases are in {}", kept.display());
    }
    crate::tally(passes.into_iter())
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Fail if the file is out of date, instead of writing it
    #[arg(long)]
    pub check: bool,
}

pub fn write_schema(args: &SchemaArgs) -> Result<()> {
    let source = Oracle::install()?.command("fields", None).read()?;
    let source = format!("{}\n", source.trim_end());
    crate::generated::update("runtime/plan/src/tflite/fields.rs", &source, "schema", args.check)
}

/// Runs the package's own tests, and then the command with its defaults.
pub fn self_test() -> Result<()> {
    let oracle = Oracle::install()?;
    oracle.python().args(["-m", "unittest", "discover"]).arg(oracle.package.join("tests")).run()?;
    write_schema(&SchemaArgs { check: true })?;
    let compiler = CompilerArgs::default();
    run(&Args { seed: 0, count: COUNT, only: None, board: None, compiler, jobs: None })
}

/// Holds `goldcrest quantize` to its targets on the trained models in `corpus`, and checks that the
/// peers run its results.
pub fn quantized_accuracy(corpus: &Path) -> Result<()> {
    let script = paths::root().join("conformance/quantize/accuracy.py");
    Oracle::install()?.python().arg(script).arg(install_cli()?).arg(corpus).run()
}

/// Builds the `goldcrest` command for a script to run, and returns its path.
pub fn install_cli() -> Result<PathBuf> {
    let install = paths::root().join("target/cli");
    let mut build = crate::process::cargo();
    build.args(["install", "--quiet", "--debug", "--locked", "--force", "--path", "cli", "--root"]);
    build.arg(&install).run()?;
    Ok(install.join("bin/goldcrest"))
}

/// Runs the cases in `batch`, deletes those that pass, and says which did.
fn keep_failures(batch: &Path, args: &Args) -> Result<Vec<bool>> {
    let cases = conform::load(&[batch.to_owned()], &[])?;
    let passes = conform::passes(
        &cases.iter().collect::<Vec<_>>(),
        &conform::Args { board: args.board, compiler: args.compiler, ..Default::default() },
    )?;
    for (case, _) in cases.iter().zip(&passes).filter(|(_, passed)| **passed) {
        fs::remove_dir_all(&case.path)?;
    }
    Ok(passes)
}

/// The package, and a private Python that has the peers.
struct Oracle {
    package: PathBuf,
    python: PathBuf,
}

impl Oracle {
    fn install() -> Result<Self> {
        let package = paths::root().join("conformance/oracle");
        let requirements = fs::read_to_string(package.join("requirements.txt"))?;
        let programs = setup::python_environment(&requirements.lines().collect::<Vec<_>>())?;
        Ok(Self { package, python: programs.join("python") })
    }

    fn python(&self) -> Command {
        let mut command = Command::new(&self.python);
        // The package forks for each model, and already has a process for each core.
        command.env("PYTHONPATH", &self.package).env("OPENBLAS_NUM_THREADS", "1");
        command
    }

    fn command(&self, subcommand: &str, jobs: Option<NonZero<u32>>) -> Command {
        let mut command = self.python();
        command.args(["-m", "goldcrest_oracle"]);
        command.args(jobs.map(|jobs| format!("--jobs={jobs}"))).arg(subcommand);
        command
    }
}
