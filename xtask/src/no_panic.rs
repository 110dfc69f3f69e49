//! `cargo xtask no-panic`: links the programs of boards/no-panic, which link only if they cannot
//! panic.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSection};

use crate::bench::peer;
use crate::boards::Board;
use crate::process::{CommandExt, cargo};
use crate::{lint, paths, setup};

/// The function that the programs' panic handler calls. It does not exist.
const MISSING_SYMBOL: &str = "this_program_can_panic";
const PROGRAMS: [&str; 3] = ["compiled", "loaded", "every_operator"];
/// A program with one panic, which shows that the check can fail.
const CONTROL: &str = "control";
pub const OPT_LEVELS: [&str; 2] = ["s", "3"];

#[derive(clap::Args)]
pub struct Args {
    /// Link for this board's core, instead of the host
    #[arg(long, value_name = "NAME", value_parser = Board::named)]
    pub board: Option<&'static Board>,
    /// Only this `opt-level`
    #[arg(long, value_name = "LEVEL", value_parser = OPT_LEVELS)]
    pub opt_level: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut passes = Vec::new();
    for opt_level in OPT_LEVELS {
        if args.opt_level.as_ref().is_some_and(|only| only != opt_level) {
            continue;
        }
        let build = Build { board: args.board, opt_level, models: models_file()? };
        build.check_control()?;
        for program in PROGRAMS {
            let places = build.panics(program)?;
            if let Some(places) = &places {
                println!("FAIL {program} can panic at opt-level {opt_level}:");
                places.iter().for_each(|place| println!("  {place}"));
            }
            passes.push(places.is_none());
        }
    }
    crate::tally(passes.into_iter())
}

/// A source file that lists the project's trained models, and the benchmark models if they are
/// beside the project.
fn models_file() -> Result<PathBuf> {
    let own = ["digits", "motion_int8", "motion_16x8"];
    let mut folders = own.map(|name| paths::root().join("models").join(name)).to_vec();
    if let Some(public) = paths::public_models() {
        folders.extend(peer::model_names()?.iter().map(|name| public.join(name)));
    }
    let files: Vec<_> =
        folders.iter().map(|folder| format!("{:?}", folder.join("model.tflite"))).collect();
    paths::build_input("rs", format!("models!({});\n", files.join(", ")).as_bytes())
}

struct Build {
    board: Option<&'static Board>,
    opt_level: &'static str,
    models: PathBuf,
}

impl Build {
    fn check_control(&self) -> Result<()> {
        let places = self.panics(CONTROL)?.context("the control linked, although it can panic")?;
        let (own, others): (Vec<_>, Vec<_>) =
            places.iter().partition(|place| place.contains("control.rs:"));
        ensure!(own.len() == 1, "the control's panic was not found");
        ensure!(others.is_empty(), "a custom operator can panic at {others:?}");
        Ok(())
    }

    /// `None` if `program` links. Otherwise, the source lines at which it can panic.
    fn panics(&self, program: &str) -> Result<Option<BTreeSet<String>>> {
        eprintln!("Linking {program} at opt-level {}", self.opt_level);
        let output = self.cargo(program)?.output().context("cannot run cargo")?;
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            return Ok(None);
        } else if !errors.contains(MISSING_SYMBOL) {
            bail!("{program} does not build:\n{errors}");
        }
        let mut build = self.cargo(program)?;
        build.args(["--features=locations", "--message-format=json-render-diagnostics"]);
        let image = crate::firmware::executable(&build.read()?)?;
        panic_locations(&fs::read(image)?).map(Some)
    }

    fn cargo(&self, program: &str) -> Result<Command> {
        let mut flags = match self.board {
            Some(board) => setup::rustc_flags(board.target, board.cpu)?,
            // With fixed addresses, the image holds the pointers that `panic_locations` follows.
            None => vec!["-Cpanic=abort".into(), "-Crelocation-model=static".into()],
        };
        // As a flag, the level reaches every crate of the firmware and none of the macros, so the
        // other release firmware shares its build of those.
        flags.push(format!("-Copt-level={}", self.opt_level));
        let mut build = cargo();
        lint::while_building(&mut build);
        build
            .current_dir(paths::root().join("boards/no-panic"))
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("GOLDCREST_MODELS", &self.models)
            .args(["build", "--quiet", "--release", "--bin", program])
            .args(["--target", self.board.map_or("host-tuple", |board| board.target)])
            .arg("--target-dir")
            .arg(paths::root().join("target/boards"));
        let feature = self.board.and_then(Board::runtime_feature);
        build.args(feature.map(|name| format!("--features=goldcrest/{name}")));
        Ok(build)
    }
}

/// Finds each `core::panic::Location` in an image: the address and the length of a file's name, and
/// then a line.
fn panic_locations(image: &[u8]) -> Result<BTreeSet<String>> {
    let elf = object::File::parse(image)?;
    let word_bytes = if elf.is_64() { 8 } else { 4 };
    let sections: Vec<_> = elf.sections().filter(|section| section.address() != 0).collect();
    let mut places = BTreeSet::new();
    for section in &sections {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte));
        let words: Vec<_> = section.data()?.chunks(word_bytes).map(number).collect();
        for &[address, len, line] in words.array_windows() {
            let name = sections.iter().find_map(|other| other.data_range(address, len).ok()?);
            let name = name.and_then(|name| str::from_utf8(name).ok());
            if let Some(name) = name.filter(|name| name.ends_with(".rs")) {
                places.insert(format!("{name}:{}", line as u32));
            }
        }
    }
    Ok(places)
}
