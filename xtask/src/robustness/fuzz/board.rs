//! `cargo xtask fuzz --board NAME`: runs the fuzzer's graphs on an emulated board, loaded and
//! compiled, where the core's own assembly runs between guards.

use std::fs;

use anyhow::Result;
use goldcrest_robustness::compare::{Output, Reference, Run, Subject};
use goldcrest_robustness::sliding::Inputs;
use goldcrest_robustness::variant::Variant;

use super::target::{Target, files};
use crate::boards::Board;
use crate::jobs::{Job, Outcome, Session, Worker, compile_each};
use crate::robustness::models;

/// A model that the reference kernels run without an error.
struct Case {
    name: String,
    subject: Subject,
    reference: Reference,
}

/// `count` limits the inputs of each target. The corpus comes first, in the order of its hashes.
pub fn run(board: &'static Board, count: Option<u32>, keep_firmware: bool) -> Result<()> {
    let findings = models("conformance/findings")?.into_iter();
    let findings = findings.map(|(path, file)| (path.display().to_string(), Subject::new(&file)));
    let mut cases: Vec<_> =
        findings.filter_map(|(name, subject)| Case::new(name, subject)).collect();
    for target in [Target::Graphs, Target::Weights] {
        let paths = [files(&target.corpus()?)?, files(&target.write_seeds()?)?].concat();
        let all = paths.into_iter().filter_map(|path| {
            Case::new(path.display().to_string(), target.subject(&fs::read(&path).ok()?)?)
        });
        cases.extend(all.take(count.map_or(usize::MAX, |count| count as usize)));
    }

    let loaded: Vec<_> = cases.iter().map(|case| case.job(|run| &run.inputs)).collect();
    let jobs: Vec<_> = cases.iter().map(|case| case.job(|run| &run.frames)).collect();
    let options: Vec<_> =
        cases.iter().map(|case| case.reference.variant.options_for(board.isa)).collect();
    let compiled = compile_each(&jobs.iter().zip(&options).collect::<Vec<_>>(), Some(board))?;
    let mut passes = Vec::new();
    for worker in Worker::all_for(Some(board), keep_firmware)? {
        let loaded = worker.run(&loaded.iter().collect::<Vec<_>>())?;
        for (way, outcomes) in [("loaded", loaded), ("compiled", worker.run_compiled(&compiled)?)] {
            for (case, outcome) in cases.iter().zip(outcomes) {
                let verdict = case.judge(outcome);
                if let Err(why) = &verdict {
                    println!("FAIL {}, {way} on {worker}: {why:.300}", case.name);
                }
                passes.push(verdict.is_ok());
            }
        }
    }
    println!("{} models, each loaded and compiled", cases.len());
    crate::tally(passes.into_iter())
}

impl Case {
    fn new(name: String, subject: Subject) -> Option<Self> {
        let reference = Reference::new(&subject, Variant::of(&subject.file))?;
        // A job's session starts with a reset, so it cannot take turns with signatures.
        let has_one_signature =
            reference.runs.iter().all(|run| run.signature == reference.runs[0].signature);
        // The reference may have loaded only the twin.
        let loads = goldcrest_compiler::load(&subject.file, &Default::default()).is_ok();
        let is_usable = loads && has_one_signature && reference.outcomes.iter().all(Result::is_ok);
        is_usable.then_some(Self { name, subject, reference })
    }

    fn job(&self, inputs: fn(&Run) -> &Inputs) -> Job {
        let runs = &self.reference.runs;
        let signature = runs[0].signature.clone();
        let session = Session { signature, runs: runs.iter().map(inputs).cloned().collect() };
        Job { model: self.subject.file.clone(), sessions: vec![session] }
    }

    fn judge(&self, outcome: Outcome) -> Result<(), String> {
        let Outcome::Outputs(arrays) = outcome else { return Err(format!("{outcome:?}")) };
        let found = arrays.into_iter().map(|array| Output {
            dtype: array.dtype,
            shape: array.shape.iter().map(|&len| len as u32).collect(),
            bytes: array.bytes,
        });
        let expected = self.reference.outcomes.iter().flatten().flatten().cloned();
        self.subject.check(&[Ok(expected.collect())], &[Ok(found.collect())], false)
    }
}
