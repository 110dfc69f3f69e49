//! `cargo xtask c`: the static library for C, and the test of its example firmware.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use goldcrest::__private::Isa;
use goldcrest::ops;
use goldcrest_plan::host;
use goldcrest_plan::prepare::Settings;

use crate::boards::{Board, System};
use crate::firmware::target_cargo;
use crate::process::CommandExt;
use crate::{paths, setup, watchdog};

#[derive(clap::Args)]
pub struct Args {
    /// A board with the core to build for
    #[arg(long, value_parser = Board::named)]
    board: &'static Board,
    /// Link only this model's operators, and write goldcrest_model.h with its bytes and arena size
    #[arg(long)]
    model: Option<PathBuf>,
    /// Build for firmware whose -mfloat-abi is soft or softfp
    #[arg(long)]
    soft_float: bool,
    /// The folder for libgoldcrest.a and the headers [default: target/c/BOARD]
    #[arg(long)]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let Args { board, soft_float, .. } = *args;
    let (mut target, mut cpu) = (board.target, board.cpu);
    if let Some(soft) = target.strip_suffix("hf").filter(|_| soft_float) {
        // Naming the core would bring its FPU back. Only Helium cannot do without the name.
        (target, cpu) = (soft, cpu.filter(|_| board.isa == Isa::Helium));
    }
    let mut build = target_cargo("rustc", target, cpu)?;
    build.args(["--package=goldcrest-c", "--profile=firmware", "--crate-type=staticlib"]);
    build.args(["--features", board.runtime_feature().unwrap_or_default()]);
    build.env_remove("GOLDCREST_MODEL");

    let mut files =
        vec![("goldcrest.h", fs::read(paths::root().join("runtime/c/include/goldcrest.h"))?)];
    if let Some(path) = &args.model {
        let header = model_header(path, board.isa);
        files.push((
            "goldcrest_model.h",
            header.with_context(|| format!("cannot load {}", path.display()))?.into(),
        ));
        build.env("GOLDCREST_MODEL", path.canonicalize()?);
    }
    // Cargo writes every model's library to one path, so nobody may build before we have our copy.
    let built = paths::root().join("target/boards");
    fs::create_dir_all(&built)?;
    let lock = fs::File::create(built.join("c.lock"))?;
    lock.lock()?;
    eprintln!("Building the C library for {target}");
    build.run()?;
    files.push(("libgoldcrest.a", fs::read(built.join(target).join("firmware/libgoldcrest_c.a"))?));

    let out = args.out.clone().unwrap_or_else(|| paths::root().join("target/c").join(board.name));
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    for (name, contents) in files {
        let path = out.join(name);
        // A file that keeps its time makes nothing rebuild.
        if fs::read(&path).ok().is_none_or(|old| old != contents) {
            fs::write(&path, contents)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        println!("{}", path.display());
    }
    Ok(())
}

fn model_header(path: &Path, isa: Isa) -> Result<String> {
    let model = fs::read(path)?;
    let prepared = host::prepare(&model, ops::ALL, &Settings { isa, ..Settings::DEFAULT });
    let prepared = prepared.map_err(|problems| {
        anyhow!("{}", problems.iter().map(|problem| format!("\n- {problem}")).collect::<String>())
    })?;
    let line =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte},")).collect::<String>() + "\n";
    Ok(format!(
        "// Written by `cargo xtask c`. Use goldcrest_model in one source file only.

#ifndef GOLDCREST_MODEL_H
#define GOLDCREST_MODEL_H

#include <stdalign.h>
#include <stdint.h>

// The smallest arena that starts at a multiple of eight, with the default options.
#define GOLDCREST_ARENA_BYTES {}

alignas(8) static const uint8_t goldcrest_model[] = {{
{}}};

#endif
",
        prepared.layout.arena(),
        model.chunks(24).map(line).collect::<String>()
    ))
}

/// Builds runtime/c/example as a user would, with CMake and GCC, and runs it.
pub fn test() -> Result<()> {
    setup::programs(&[
        ("arm-none-eabi-gcc", "gcc-arm-none-eabi"),
        ("cmake", "cmake"),
        ("make", "make"),
    ])?;
    let (source, build) =
        (paths::root().join("runtime/c/example"), paths::root().join("target/c/example"));
    let xtask = format!("-DGOLDCREST_XTASK={}", paths::xtask().display());
    Command::new("cmake").arg(xtask).arg("-S").arg(source).arg("-B").arg(&build).read()?;
    Command::new("cmake").arg("--build").arg(&build).run()?;

    let mut qemu = Command::new(setup::qemu(System::Arm)?);
    qemu.args(["-M", "mps2-an386", "-display", "none", "-monitor", "none", "-serial", "none"]);
    qemu.args(["-semihosting", "-kernel"]).arg(build.join("digits.elf"));
    let ending = watchdog::run(&mut qemu, tempfile::tempdir()?.path(), Duration::from_secs(60))?;
    ensure!(ending.success(), "{}", ending.complaint(&[]));
    // QEMU's semihosting console is its standard error.
    let read: String =
        ending.stderr.lines().filter_map(|line| line.strip_prefix("read a ")).collect();
    ensure!(read == "0123456789", "the firmware read the digits as {read:?}");
    eprint!("{}", ending.stderr);
    Ok(())
}
