//! `cargo xtask flash`: one model on one board.

pub mod check;
mod fit;
mod loader;
mod uf2;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::bench::subject::Subject;
use crate::boards::Board;
use crate::emulator::Emulator;
use crate::firmware::{Firmware, Program};
use crate::{paths, renode};

#[derive(clap::Args)]
pub struct Args {
    /// One of those that `cargo xtask boards` lists
    #[arg(long, value_name = "NAME", value_parser = Board::named)]
    board: &'static Board,
    /// The model, which is given fixed noise [default: the digit LSTM, given a zero]
    #[arg(long, value_name = "MODEL.tflite")]
    model: Option<PathBuf>,
    /// Build, check the fit and print the command, without running it
    #[arg(long)]
    dry_run: bool,
    /// Run a real board's image in its emulator
    #[arg(long)]
    emulate: bool,
    /// Copy the image to the drive of a board that was plugged in with BOOTSEL held
    #[arg(long, value_name = "DRIVE", conflicts_with = "emulate")]
    uf2: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { board, dry_run, .. } = *args;
    let hardware = board.hardware.as_ref().filter(|_| !args.emulate);
    if hardware.is_none() && board.emulator().is_none() {
        bail!("no emulator runs {}: `cargo xtask boards` shows those that have one", board.name);
    }
    let family = hardware.and_then(|hardware| hardware.uf2_family);
    ensure!(args.uf2.is_none() || family.is_some(), "{} does not take UF2 files", board.name);

    let subject = Subject::read(&args.model.clone().unwrap_or_else(default_model))?;
    let firmware = build(board, &subject, |_| {})?;
    match (hardware, family.zip(args.uf2.as_deref())) {
        (_, Some((family, drive))) => uf2::flash(&firmware, family, drive, dry_run),
        (Some(hardware), None) if dry_run => print_command(&hardware.loader.command(&firmware.elf)),
        (Some(hardware), None) => hardware.loader.flash(&firmware),
        (None, None) if !dry_run => emulate(&firmware).map(drop),
        (None, None) => match board.renode() {
            Some(machine) => {
                print!("{}", renode::script(machine));
                Ok(())
            }
            None => print_command(&Emulator::repeatable(&firmware)?.command),
        },
    }
}

fn default_model() -> PathBuf {
    paths::root().join("models/digits")
}

/// Builds the image that runs `subject`, if it fits. `adjust` may change cargo's command.
fn build(board: &'static Board, subject: &Subject, adjust: fn(&mut Command)) -> Result<Firmware> {
    if let Some(hardware) = &board.hardware {
        fit::check(
            &format!("{} alone", subject.name),
            fit::model(board, subject)?,
            board,
            hardware,
        )?;
    }
    let inputs = subject.job.sessions[0].runs[0].concat();
    // Named by its contents and written once, so that an image that is up to date stays so.
    let file = Firmware::folder(board)?.join(format!("{:08x}.inputs", crc32fast::hash(&inputs)));
    if !fs::read(&file).is_ok_and(|old| old == inputs) {
        fs::write(&file, inputs)?;
    }
    let program = Program {
        env: vec![
            ("GOLDCREST_MODEL", subject.path.clone().into()),
            ("GOLDCREST_INPUTS", file.into()),
        ],
        ..Program::release("infer")
    };
    let mut cargo = program.cargo("build", board)?;
    adjust(&mut cargo);
    let firmware =
        Firmware::link(board, &program.name, program.profile, cargo).with_context(|| {
            format!("no image was built. If a section will not fit its region, {}", fit::ADVICE)
        })?;
    if let Some(hardware) = &board.hardware {
        let needs = fit::image(&firmware)?;
        fit::check("the image", needs, board, hardware)?;
        eprintln!("The image takes {}", fit::describe(needs, hardware));
    }
    Ok(firmware)
}

/// Shows the image's log, and returns its lines if the program reached its end.
fn emulate(firmware: &Firmware) -> Result<Vec<String>> {
    let renode = firmware.board.renode();
    let transcript = match renode {
        Some(machine) => renode::run(firmware, machine)?,
        None => Emulator::repeatable(firmware)?.run_alone()?,
    };
    transcript.lines.iter().for_each(|line| println!("{line}"));
    let done = transcript.lines.last().is_some_and(|line| line == "done");
    if renode.is_some() && transcript.ending.success() {
        let (seconds, said) = (renode::SECONDS, transcript.errors.join(" "));
        ensure!(done, "the program did not end well in {seconds} emulated seconds. {said}");
    }
    ensure!(done && transcript.ending.success(), "{}", transcript.complaint());
    eprintln!("An emulator's counter does not show the cycles that silicon would take.");
    Ok(transcript.lines)
}

/// Prints `words` so that a shell reads them back.
fn print_command(words: &[String]) -> Result<()> {
    println!("{}", shlex::try_join(words.iter().map(String::as_str))?);
    Ok(())
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
