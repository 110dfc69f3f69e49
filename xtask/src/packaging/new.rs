//! Tests the projects that `goldcrest new` makes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{code_blocks, user_cargo};
use crate::boards::BOARDS;
use crate::process::CommandExt;
use crate::{lint, paths};

/// The command at the start of docs/getting-started.md, and what the page says that its project prints.
fn from_the_page() -> Result<(String, String)> {
    let page = fs::read_to_string(paths::root().join("docs/getting-started.md"))?;
    let command = page.lines().find_map(|line| line.strip_prefix("goldcrest new digits"));
    let printed = code_blocks(&page).find(|&(language, _)| language == "console");
    let (options, (_, printed)) = command.zip(printed).context("the page has no example")?;
    Ok((format!("new digits{options}"), printed.into()))
}

/// Follows the page in `dir`. `edit` checks the project's Cargo.toml, and may change it.
pub fn getting_started(
    goldcrest: &Path,
    dir: &Path,
    edit: impl FnOnce(String) -> Result<String>,
) -> Result<()> {
    let (command, expected) = from_the_page()?;
    Command::new(goldcrest).current_dir(dir).args(command.split(' ')).run()?;
    let project = dir.join("digits");
    let manifest = project.join("Cargo.toml");
    fs::write(&manifest, edit(fs::read_to_string(&manifest)?)?)?;
    let mut run = user_cargo(&project);
    let printed = run.args(["run", "--quiet"]).read()?;
    ensure!(printed == expected, "the firmware printed {printed:?}");

    // Editing the model alone must build the firmware again.
    let model = project.join("model.tflite");
    let good = fs::read(&model)?;
    fs::write(&model, &good[..good.len() / 2])?;
    let message = String::from_utf8(run.stderr(Stdio::piped()).output()?.stderr)?;
    ensure!(message.contains("truncated"), "a broken model gave {message:?}");
    Ok(())
}

/// A project that takes its sample in several runs prints what one that takes it whole does.
pub fn in_several_runs(goldcrest: &Path, dir: &Path) -> Result<()> {
    let printed = |name: &str, options: &[&str]| {
        let mut new = Command::new(goldcrest);
        new.current_dir(paths::root()).arg("new").arg(dir.join(name)).args(options).run()?;
        user_cargo(&dir.join(name)).args(["run", "--quiet"]).read()
    };
    let streamed = printed("frames", &["--frames", "1"])?;
    ensure!(streamed == from_the_page()?.1, "with --frames, the firmware printed {streamed:?}");

    // Its 37 rows are not a whole number of hops.
    let [model, input] =
        ["model.tflite", "input_0.npy"].map(|file| format!("models/bench/odd_conv_int8/{file}"));
    let options = ["--model", &model, "--input", &input, "--hop", "4"];
    let (whole, slid) = (printed("window", &options[..4])?, printed("hop", &options)?);
    ensure!(slid == whole, "with --hop, the firmware printed {slid:?}, not {whole:?}");
    Ok(())
}

/// Each board's project is formatted, has no lints and links. If QEMU has the board, it also runs.
pub fn every_board(goldcrest: &Path, dir: &Path) -> Result<()> {
    let (_, expected) = from_the_page()?;
    for board in BOARDS {
        let mut new = Command::new(goldcrest);
        new.current_dir(dir).args(["new", board.name, "--board", board.name]);
        new.args(board.qemu.as_ref().map(|_| "--emulate")).run()?;
        let project = dir.join(board.name);
        user_cargo(&project).args(["fmt", "--check"]).run()?;
        let mut cargo = user_cargo(&project);
        lint::while_building(&mut cargo);
        let action = if board.qemu.is_some() { "run" } else { "build" };
        let printed = cargo.args([action, "--quiet"]).read().context(board.name)?;
        ensure!(action == "build" || printed == expected, "{} printed {printed:?}", board.name);
    }
    Ok(())
}
