//! `cargo xtask fuzz --coverage`: checks that the target `graphs` reaches the fast int8 kernels and
//! every pass, by libFuzzer's own report.

use std::collections::BTreeMap;
use std::process::Stdio;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use goldcrest_compiler::passes::{GRAPH_PASSES, PROGRAM_PASSES};

use super::build::{Backend, Profile, build};
use super::{Target, fuzzer};
use crate::paths;
use crate::table::Table;

/// Each file in these folders of `kernels/src` must be reached, if it has a function.
const FOLDERS: [&str; 3] = ["int8", "arch/packed", "arch/portable"];
/// Files there that no graph can reach, and why.
const EXEMPT: [(&str, &str); 3] = [
    ("arch/portable/conv.rs", "every core that names it uses strips instead"),
    ("arch/portable/depthwise_3x3.rs", "no core that names it has the 3x3 driver"),
    ("arch/portable/signal.rs", "it serves the signal operators, which load_and_run has"),
];
/// The inputs to try, unless another number is asked for. The seeds and the corpus always run.
const RUNS: u32 = 0;

/// Whether each function is reached, by its file and line. All forms of a generic one count as one.
type Functions = BTreeMap<String, BTreeMap<u32, bool>>;

pub fn check(runs: Option<u32>) -> Result<()> {
    crate::setup::programs(&[("llvm-symbolizer", "llvm")])?;
    let (mut functions, mut counts) = (Functions::new(), BTreeMap::<String, u64>::new());
    for &backend in Backend::value_variants() {
        let target = Target::Graphs;
        let mut command = fuzzer(&build(backend, Profile::Coverage, &[target])?, target)?;
        command.args(["-print_coverage=1", "-seed=1", &format!("-runs={}", runs.unwrap_or(RUNS))]);
        command.args([target.corpus()?, target.write_seeds()?]);
        let output = command.stdin(Stdio::null()).output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the fuzzer failed:\n{report}");
        for line in report.lines() {
            if let Some((is_reached, file, line)) = read_function(line, backend) {
                *functions.entry(file.into()).or_default().entry(line).or_default() |= is_reached;
            } else if let Some((name, count)) = read_count(line) {
                *counts.entry(name.into()).or_default() += count;
            }
        }
    }

    let mut passes = Vec::new();
    let mut table = Table::new(["In kernels/src", "Functions reached", "Lines of the others"]);
    for file in required_files()? {
        let known = functions.remove(&file).unwrap_or_default();
        let missed: Vec<_> = known.iter().filter(|f| !f.1).map(|f| f.0.to_string()).collect();
        let reached = known.len() - missed.len();
        let exemption = EXEMPT.iter().find(|(name, _)| *name == file);
        passes.extend(exemption.is_none().then_some(reached > 0));
        let note = match exemption {
            Some((_, why)) => format!("exempt: {why}"),
            None if reached == 0 => "FAIL".into(),
            None => missed.join(", "),
        };
        table.row([file, format!("{reached} of {}", known.len()), note]);
    }
    println!("{table}");

    let mut table = Table::new(["Pass", "Models that it changed"]);
    let names = GRAPH_PASSES.iter().map(|pass| pass.name);
    for name in names.chain(PROGRAM_PASSES.iter().map(|pass| pass.name)) {
        table.row([name.into(), counts.get(name).map_or("FAIL".into(), u64::to_string)]);
        passes.push(counts.contains_key(name));
    }
    println!("{table}");
    crate::tally(passes.into_iter())
}

/// The files come from the source, because one that is not even linked is not in the report.
fn required_files() -> Result<Vec<String>> {
    let (root, mut files) = (paths::root().join("kernels/src"), Vec::new());
    for folder in FOLDERS {
        for entry in walkdir::WalkDir::new(root.join(folder)).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() && std::fs::read_to_string(&path)?.contains("fn ") {
                files.push(path.strip_prefix(&root)?.display().to_string());
            }
        }
    }
    Ok(files)
}

/// Reads `COVERED_FUNC: hits: 3 edges: 5/7 NAME PATH:LINE`, if the path is in the kernels.
fn read_function(line: &str, backend: Backend) -> Option<(bool, &str, u32)> {
    let is_reached = match line.split_once(':')?.0 {
        "COVERED_FUNC" => true,
        "UNCOVERED_FUNC" => false,
        _ => return None,
    };
    let place = line.rsplit_once(&format!("kernels/{}/src/", backend.name()))?.1;
    let (file, line) = place.split_once(':')?;
    Some((is_reached, file, line.parse().ok()?))
}

/// Reads `stat::NAME: COUNT`.
fn read_count(line: &str) -> Option<(&str, u64)> {
    let (name, count) = line.strip_prefix("stat::")?.split_once(':')?;
    Some((name, count.trim().parse().ok()?))
}
