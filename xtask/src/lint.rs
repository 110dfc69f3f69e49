//! `cargo xtask lint`: formatting and lints, with warnings denied.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result};
use goldcrest::__private::Isa;

use crate::boards::{BOARDS, Board};
use crate::firmware::{Program, cross_cargo};
use crate::process::{CommandExt, cargo};
use crate::{paths, setup};

const DENY: [&str; 2] = ["--", "-Dwarnings"];
const PYTHON_TOOLS: &[&str] = &["ruff==0.17.8", "mypy==2.5.0", "numpy==2.3.5"];
/// The folders of Python source. Each is a root for imports.
const PYTHON_SOURCE: &[&str] = &[
    "conformance/oracle/goldcrest_oracle",
    "models/training",
    "models/bench",
    "cli/tests/models",
    "runtime/examples/layer_norm",
];

pub fn run() -> Result<()> {
    format()?;
    host()?;
    firmware()?;
    python()
}

/// Every workspace, and those that it depends on by path.
pub fn format() -> Result<()> {
    let folders: BTreeSet<_> =
        BOARDS.iter().map(|board| board.folder).chain([".", "fuzz"]).collect();
    for folder in folders {
        cargo().current_dir(paths::root().join(folder)).args(["fmt", "--all", "--check"]).run()?;
    }
    Ok(())
}

pub fn host() -> Result<()> {
    cargo().args(["clippy", "--quiet", "--workspace", "--all-targets"]).args(DENY).run()?;
    let fuzz = ["--manifest-path=fuzz/Cargo.toml", "--target-dir=target"];
    cargo().args(["clippy", "--quiet"]).args(fuzz).args(DENY).run()
}

/// Makes a `cargo build` lint the crates of its workspace, which spares their dependencies a second
/// compilation. So real boards and examples are linted as they are tested.
pub fn while_building(build: &mut Command) {
    build.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("CLIPPY_ARGS", DENY[1]);
}

/// Each back end of the kernels, each of QEMU's boards, and the programs on each architecture.
pub fn firmware() -> Result<()> {
    let mut seen = Vec::new();
    for board in BOARDS.iter().filter(|board| board.hardware.is_none()) {
        let context = || format!("on {}", board.name);
        if !seen.contains(&board.isa) {
            seen.push(board.isa);
            runtime(board).with_context(context)?;
            if matches!(board.isa, Isa::Dsp | Isa::Rv32) {
                programs(board).with_context(context)?;
            }
        }
        Program::test("bench").cargo("clippy", board)?.args(DENY).run().with_context(context)?;
    }
    Ok(())
}

fn runtime(board: &Board) -> Result<()> {
    let features = ["defmt"].into_iter().chain(board.runtime_feature());
    let features = features.map(|name| format!("goldcrest/{name}")).collect::<Vec<_>>().join(",");
    let packages = ["--package=goldcrest", "--package=goldcrest-c", "--package=goldcrest-twins"];
    cross_cargo("clippy", board)?.args(packages).args(["--features", &features]).args(DENY).run()
}

fn programs(board: &Board) -> Result<()> {
    let digits = paths::root().join("models/digits");
    cross_cargo("clippy", board)?
        .current_dir(paths::root().join("boards/programs"))
        .env("GOLDCREST_MODEL", digits.join("model.tflite"))
        .env("GOLDCREST_INPUTS", digits.join("input_0.npy"))
        .args(["--package=goldcrest-board", "--package=goldcrest-programs", "--all-features"])
        .args(DENY)
        .run()
}

pub fn python() -> Result<()> {
    let tools = setup::python_environment(PYTHON_TOOLS)?;
    let run = |tool: &str, args: &[&str]| {
        Command::new(tools.join(tool)).current_dir(paths::root()).args(args).run()
    };
    run("ruff", &["format", "--check", "--quiet"])?;
    run("ruff", &["check", "--quiet"])?;
    PYTHON_SOURCE.iter().try_for_each(|folder| run("mypy", &["--no-error-summary", folder]))
}
