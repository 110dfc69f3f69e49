//! Tests the C library as firmware uses it: linked by GCC, and run in QEMU.

pub mod apis;
mod audio;
mod float_abi;
pub mod gcc;
mod linking;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use goldcrest_host::c::{Api, Model, array_header};
use goldcrest_host::{InputShape, ModelOptions};

use super::target::FloatAbi;
use super::{LIBRARY, NO_LIBC_SCRIPT, read_model};
use crate::process::CommandExt;
use crate::{paths, setup};
use gcc::{Gcc, source};

const INT8_CASE: &str = "models/digits";
const FLOAT_CASE: &str = "models/bench/fully_connected_float";

/// The other boards and float ABIs, which are checked under `--full`.
pub const MATRIX: &[(&str, &[FloatAbi])] = {
    use FloatAbi::{Hard, Ilp32, Ilp32f, Soft, Softfp};
    &[
        ("qemu-m0", &[Soft]),
        ("qemu-m3", &[Soft]),
        ("qemu-m4", &[Softfp, Soft]),
        ("qemu-m33", &[Hard, Softfp, Soft]),
        ("qemu-m55", &[Soft, Softfp, Hard]),
        ("qemu-rv32", &[Ilp32, Ilp32f]),
        ("qemu-rv32v", &[Ilp32, Ilp32f]),
    ]
};

/// Every check, on the Cortex-M4 with the hard ABI.
pub fn default_board() -> Result<()> {
    let gcc = Gcc::new("qemu-m4", FloatAbi::Hard)?;
    example_with_cmake(&gcc).context("the example")?;
    // CMake has just built this library, so it costs nothing.
    let library = gcc.library("int8", Some(&model_of(INT8_CASE)?))?;
    example_as_cpp(&gcc, &library).context("the example as C++")?;
    manual(&gcc, &library, Api::Interpreter).context("docs/c.md")?;
    first_release(&gcc, &library).context("the program for the header of 0.1")?;
    crate::compatibility::cmake::check().context("the CMake arguments of 0.1")?;
    apis::compiled(&gcc).context("compiled models")?;
    board("qemu-m4", FloatAbi::Hard)
}

/// The checks that depend on the core and the float ABI.
pub fn board(name: &str, abi: FloatAbi) -> Result<()> {
    let gcc = Gcc::new(name, abi)?;
    let int8 = gcc.library("int8", Some(&model_of(INT8_CASE)?))?;
    let float = gcc.library("float", Some(&model_of(FLOAT_CASE)?))?;
    for (case, library) in [(INT8_CASE, &int8), (FLOAT_CASE, &float)] {
        linking::exports(&gcc, library)?;
        linking::without_c_library(&gcc, library, case).context(case)?;
    }
    float_abi::check(&gcc, &int8, &float)?;
    linking::with_c_library(&gcc, &int8).context("the C++ firmware")?;
    linking::two_libraries(&gcc, &int8, &float)
}

/// The library with every operator needs no FPU when it is built `soft`, even for the Cortex-M55.
pub fn every_operator() -> Result<()> {
    let gcc = Gcc::new("qemu-m55", FloatAbi::Soft)?;
    let library = gcc.library("all", None)?;
    linking::exports(&gcc, &library)?;
    for case in [INT8_CASE, FLOAT_CASE] {
        let Model { bytes, options, .. } = model_of(case)?;
        let loaded = options.load(&bytes, gcc.target.isa, goldcrest::ops::ALL, false)?;
        let header = array_header("goldcrest", &bytes, loaded.layout.arena());
        fs::write(library.join("goldcrest_model.h"), header)?;
        linking::without_c_library(&gcc, &library, case).context(case)?;
    }
    float_abi::check(&gcc, &library, &library)
}

/// A library that is built with `--input-shape` loads its model with those shapes, in its arena.
pub fn dynamic_axis() -> Result<()> {
    let gcc = Gcc::new("qemu-m4", FloatAbi::Hard)?;
    let path = paths::root().join("cli/tests/models/dynamic.tflite");
    let input_shapes = vec![InputShape(vec![1, 300]); 2];
    let model = read_model("dynamic", &path, ModelOptions { input_shapes, ..Default::default() })?;
    let library = gcc.library("dynamic", Some(&model))?;
    let elf = library.join("dynamic_axis.elf");
    let mut link = gcc.compiler(&library);
    link.args(gcc.firmware("dynamic_axis.c")).args([
        "-ffreestanding",
        "-nostdlib",
        "-Wl,--gc-sections",
    ]);
    link.arg(library.join(LIBRARY)).arg("-o").arg(&elf).run()?;
    gcc.run(&elf).map(drop)
}

/// The model in the folder `case`.
fn model_of(case: &str) -> Result<Model> {
    read_model("model", &paths::root().join(case).join("model.tflite"), Default::default())
}

fn example_with_cmake(gcc: &Gcc) -> Result<()> {
    setup::programs(&[("cmake", "cmake"), ("make", "make")])?;
    let build = paths::root().join("target/c/example");
    let xtask = format!("-DGOLDCREST_XTASK={}", paths::xtask().display());
    Command::new("cmake")
        .arg(xtask)
        .arg("-S")
        .arg(source("example"))
        .arg("-B")
        .arg(&build)
        .read()?;
    Command::new("cmake").arg("--build").arg(&build).run()?;
    eprint!("{}", reads_the_digits(gcc, &build.join("digits.elf"))?);
    Ok(())
}

fn example_as_cpp(gcc: &Gcc, library: &Path) -> Result<()> {
    let elf = library.join("example_cpp.elf");
    let mut link = example_board(gcc, library);
    link.args(["-ffreestanding", "-nostdlib", "-xc++"]).arg(source("example/main.c")).arg("-xnone");
    link.args([LIBRARY, NO_LIBC_SCRIPT].map(|name| library.join(name)))
        .arg("-o")
        .arg(&elf)
        .run()?;
    reads_the_digits(gcc, &elf).map(drop)
}

/// The C blocks in the manual that are for `api` compile as C and as C++.
fn manual(gcc: &Gcc, library: &Path, api: Api) -> Result<()> {
    let page = fs::read_to_string(paths::root().join("docs/c.md"))?;
    let blocks = crate::packaging::code_blocks(&page).filter(|&(language, _)| language == "c");
    let is_for_api = |text: &&str| text.contains("&net") == (api == Api::Interpreter);
    let code: String = blocks.map(|(_, text)| text).filter(is_for_api).collect();
    ensure!(!code.is_empty(), "the page has no example");
    let file = library.join("manual.c");
    fs::write(&file, code)?;
    for language in [["-xc", "-std=c11"], ["-xc++", "-std=c++11"], ["-xc++", "-std=c++20"]] {
        let mut compile = gcc.compiler(library);
        compile.args(["-fsyntax-only", "-ffreestanding", "-pedantic"]).args(language);
        compile.arg(&file).run()?;
    }
    Ok(())
}

/// A program compiled against the first release's header works with today's library, and the two
/// headers give every struct the same layout.
fn first_release(gcc: &Gcc, library: &Path) -> Result<()> {
    let release = source("tests/release_0_1");
    let elf = library.join("release_0_1.elf");
    let mut link = example_board(gcc, library);
    link.args(gcc.c_library()?).arg("-nostartfiles").arg(release.join("main.c"));
    link.arg(library.join(LIBRARY)).arg("-o").arg(&elf).run()?;
    reads_the_digits(gcc, &elf)?;

    let layout = |headers: &Path| {
        gcc.compiler(headers).args(["-S", "-o-"]).arg(source("tests/firmware/layout.c")).read()
    };
    ensure!(layout(&release)? == layout(library)?, "a struct's layout has changed");
    Ok(())
}

/// The compiler, on the example's start-up code and linker script.
fn example_board(gcc: &Gcc, library: &Path) -> Command {
    let mut link = gcc.compiler(library);
    link.arg(format!("-DDIGITS={:?}", paths::root().join(INT8_CASE))).arg("-Wl,--gc-sections");
    link.arg("-T").arg(source("example/board.ld")).arg(source("example/board.c"));
    link
}

/// Returns what the firmware printed.
fn reads_the_digits(gcc: &Gcc, elf: &Path) -> Result<String> {
    let printed = gcc.run(elf)?.printed;
    let read: String = printed.lines().filter_map(|line| line.strip_prefix("read a ")).collect();
    ensure!(read == "0123456789", "the firmware read the digits as {read:?}");
    Ok(printed)
}
