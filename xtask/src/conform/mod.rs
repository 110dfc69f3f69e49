//! `cargo xtask conform`: runs conformance cases on the host or on an emulated board.

pub mod case;
pub mod compare;
pub mod pack;
#[cfg(test)]
mod strength;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use goldcrest::__private::Isa;

use crate::boards::Board;
use crate::compiler_args::CompilerArgs;
use crate::jobs::{Outcome, Worker, compile_jobs};
use case::{Case, Expected, Files};

#[derive(clap::Args, Default)]
pub struct Args {
    /// An emulated board to run on, instead of the host
    #[arg(long, value_name = "NAME", value_parser = Board::named)]
    pub board: Option<&'static Board>,
    #[command(flatten)]
    pub compiler: CompilerArgs,
    /// Use the firmware of the last run. That is right unless the runtime has changed
    #[arg(long)]
    pub keep_firmware: bool,
    /// Only the cases whose path holds this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    pub only: Vec<String>,
    /// List the cases that pass too, with the message of each refusal
    #[arg(long, short)]
    pub verbose: bool,
    /// Folders to search for cases and for archives of cases
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let cases = load(&args.dirs, &args.only)?;
    match args.compiler.hop {
        Some(_) => crate::windows::conform(&cases, args),
        None => check(&cases.iter().collect::<Vec<_>>(), args),
    }
}

/// The cases under `dirs`. If `only` has any texts, a case's path must hold one of them.
pub fn load(dirs: &[PathBuf], only: &[String]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for dir in dirs {
        let files = Files::read(dir)?;
        ensure!(files.folders().next().is_some(), "{} holds no case.json", dir.display());
        for folder in files.folders() {
            let name = folder.to_string_lossy();
            if only.is_empty() || only.iter().any(|text| name.contains(text)) {
                cases.push(files.case(folder).with_context(|| format!("cannot read {name}"))?);
            }
        }
    }
    ensure!(!cases.is_empty(), "no case matches {only:?}");
    Ok(cases)
}

/// Runs `cases` as `args` say, lists the failures, and fails if there are any.
pub fn check(cases: &[&Case], args: &Args) -> Result<()> {
    crate::tally(passes(cases, args)?.into_iter())
}

/// Runs `cases` as `args` say, lists the failures, and says which passed.
pub fn passes(cases: &[&Case], args: &Args) -> Result<Vec<bool>> {
    let jobs: Vec<_> = cases.iter().map(|case| &case.job).collect();
    let workers = Worker::all_for(args.board, args.keep_firmware)?;
    let options = args.compiler.options(args.board.map_or(Isa::NATIVE, |board| board.isa));
    let compiled = args.compiler.is_compiled().then(|| compile_jobs(&jobs, &options, args.board));
    let compiled = compiled.transpose()?;
    let mut verdicts: Vec<Result<String>> = cases.iter().map(|_| Ok(String::new())).collect();
    for worker in &workers {
        let outcomes = match &compiled {
            Some(compiled) => worker.run_compiled(compiled)?,
            None => worker.run(&jobs)?,
        };
        for ((case, outcome), verdict) in cases.iter().zip(outcomes).zip(&mut verdicts) {
            if verdict.is_ok() {
                *verdict = judge(&case.expected, outcome);
                if let (Err(error), [_, _, ..]) = (&verdict, &workers[..]) {
                    *verdict = Err(anyhow::anyhow!("on {worker}: {error:#}"));
                }
            }
        }
    }
    for (case, verdict) in cases.iter().zip(&verdicts) {
        match verdict {
            Err(error) => println!("FAIL {}: {error:#}", case.path.display()),
            Ok(note) if args.verbose => println!("ok   {}{note}", case.path.display()),
            Ok(_) => {}
        }
    }
    Ok(verdicts.iter().map(Result::is_ok).collect())
}

/// Returns a note on a case that passes.
fn judge(expected: &Expected, outcome: Outcome) -> Result<String> {
    match (expected, outcome) {
        (_, Outcome::Failed(reason)) => bail!(reason),
        (Expected::Refusal(_), Outcome::Refused(reason)) => Ok(format!(": {reason}")),
        (Expected::Refusal(fault), Outcome::Outputs(_)) => bail!("it loads, although {fault}"),
        (Expected::Outputs(..), Outcome::Refused(reason)) => bail!("refused: {reason}"),
        (Expected::Outputs(want, tolerance), Outcome::Outputs(got)) => {
            ensure!(got.len() == want.len(), "{} outputs in all, not {}", got.len(), want.len());
            for (got, (label, want)) in got.iter().zip(want) {
                compare::compare(got, want, *tolerance).with_context(|| label.clone())?;
            }
            Ok(String::new())
        }
    }
}

#[test]
fn the_compiler_writes_every_case_back_with_the_same_meaning() {
    use goldcrest_compiler::emit::{KernelIds, image};
    use goldcrest_compiler::graph::Graph;
    let plan = |file: &[u8]| {
        let loaded = goldcrest_compiler::load(file, &Default::default()).unwrap();
        image(&loaded.program, KernelIds::ByRow).bytes
    };
    for case in load(&[crate::paths::root().join("conformance")], &[]).unwrap() {
        if matches!(case.expected, Expected::Outputs(..)) {
            let (name, graph) = (case.path.display(), Graph::read(&case.job.model).unwrap());
            assert_eq!(graph.verify(), Ok(()), "{name}");
            assert!(plan(&graph.write()) == plan(&case.job.model), "{name}");
        }
    }
}
