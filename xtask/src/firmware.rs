//! Building firmware.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use defmt_decoder::Table;
use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, SectionKind};

use crate::boards::Board;
use crate::process::{CommandExt, cargo};
use crate::{paths, setup};

/// One of the programs in boards/programs, and how to build it.
pub struct Program {
    /// The name of the image.
    pub name: String,
    /// Features of `goldcrest-programs`, which choose the program.
    pub features: Vec<&'static str>,
    /// The cargo profile.
    pub profile: &'static str,
    /// Environment variables that the program reads at compile time.
    pub env: Vec<(&'static str, OsString)>,
}

impl Program {
    /// A test build: it has overflow checks and debug assertions, and rebuilds quickly.
    pub fn test(feature: &'static str) -> Self {
        Self { profile: "dev", ..Self::release(feature) }
    }

    /// A release build, optimised like a user's firmware.
    pub fn release(feature: &'static str) -> Self {
        Self { name: feature.into(), features: vec![feature], profile: "release", env: Vec::new() }
    }

    /// `cargo <action>` for this program on `board`.
    pub fn cargo(&self, action: &str, board: &Board) -> Result<Command> {
        let features = self.features.iter().map(|name| format!("goldcrest-programs/{name}"));
        let features: Vec<_> = features.chain(board.features.iter().map(|&f| f.into())).collect();
        let mut command = cross_cargo(action, board)?;
        command.current_dir(paths::root().join(board.folder)).envs(self.env.iter().cloned());
        command.args(["--profile", self.profile, "--features", &features.join(",")]);
        Ok(command)
    }
}

/// `cargo <action>` for `board`'s core.
pub fn cross_cargo(action: &str, board: &Board) -> Result<Command> {
    target_cargo(action, board.target, board.cpu)
}

/// Like [`cross_cargo`], for any target. Installs the target's `core` if it is missing.
pub fn target_cargo(action: &str, target: &str, cpu: Option<&str>) -> Result<Command> {
    let mut flags = setup::rustc_flags(target, cpu)?;
    // Panic messages contain source paths. Firmware size must not depend on where the checkout is.
    flags.push(format!("--remap-path-prefix={}=", paths::root().display()));
    let mut command = cargo();
    command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("DEFMT_LOG", "info");
    command.args([action, "--quiet", "--target", target]);
    command.arg("--target-dir").arg(paths::root().join("target/boards"));
    Ok(command)
}

/// The program that cargo has linked, given its JSON messages.
pub fn executable(messages: &str) -> Result<PathBuf> {
    let linked = messages.lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(message["executable"].as_str()?.into())
    });
    linked.context("cargo linked no firmware")
}

/// A linked image.
#[derive(Clone)]
pub struct Firmware {
    pub board: &'static Board,
    pub elf: PathBuf,
}

/// The static memory use of an image, without the stack.
pub struct Sizes {
    /// Code, constants and the initial values of variables.
    pub flash: u64,
    /// Static variables.
    pub ram: u64,
}

impl Firmware {
    /// The folder of `board`'s images and of the files that go into them.
    pub fn folder(board: &Board) -> Result<PathBuf> {
        let dir = paths::root().join("target/firmware").join(board.name);
        fs::create_dir_all(&dir)?;
        Ok(dir)
    }

    pub fn build(board: &'static Board, program: &Program) -> Result<Self> {
        Self::link(board, &program.name, program.profile, program.cargo("build", board)?)
    }

    /// With `keep`, the image that an earlier command has left, if there is one.
    pub fn keep_or_build(board: &'static Board, program: &Program, keep: bool) -> Result<Self> {
        let elf = Self::folder(board)?.join(format!("{}.elf", program.name));
        if keep && elf.exists() { Ok(Self { board, elf }) } else { Self::build(board, program) }
    }

    /// Runs `build`, a `cargo build` of one binary in `profile`, and keeps the image as `name`.
    pub fn link(
        board: &'static Board,
        name: &str,
        profile: &str,
        mut build: Command,
    ) -> Result<Self> {
        let elf = Self::folder(board)?.join(format!("{name}.elf"));
        // Cargo links every program to the same path. Hold a lock until we have copied ours.
        let lock = File::create(paths::root().join(format!("target/firmware/{profile}.lock")))?;
        lock.lock()?;
        eprintln!("Building {name} for {}", board.name);
        let messages = build.arg("--message-format=json-render-diagnostics").read()?;
        fs::copy(executable(&messages)?, &elf)?;
        Ok(Self { board, elf })
    }

    /// The defmt string table, which decodes the image's log.
    pub fn log_strings(&self) -> Result<Table> {
        Table::parse(&fs::read(&self.elf)?)?.context("no defmt data")
    }

    pub fn sizes(&self) -> Result<Sizes> {
        let bytes = fs::read(&self.elf)?;
        let elf = ElfFile32::<LittleEndian>::parse(&*bytes)?;
        let loaded = elf.segments().flat_map(|segment| segment.data());
        let variables = elf.sections().filter(|section| {
            matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData)
                // `.rotext_dummy` is a gap in the ESP32-C3's flash map, not RAM.
                && !matches!(section.name(), Ok(".stack" | ".rotext_dummy"))
        });
        Ok(Sizes {
            flash: loaded.map(|data| data.len() as u64).sum(),
            ram: variables.map(|section| section.size()).sum(),
        })
    }
}
