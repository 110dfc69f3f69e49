//! `goldcrest.cmake` keeps the arguments of release 0.1.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::c::check::gcc::source;
use crate::process::CommandExt;

/// Calls `goldcrest_add_library` with each of them. `echo` takes the place of xtask, so nothing is
/// compiled.
pub fn check() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let project = "cmake_minimum_required(VERSION 3.18)
project(released NONE)
include(${GOLDCREST})
goldcrest_add_library(net BOARD qemu-m4 MODEL /m.tflite SOFT_FLOAT)
";
    fs::write(dir.path().join("CMakeLists.txt"), project)?;
    let cmake = |args: &[&str]| Command::new("cmake").current_dir(&dir).args(args).read();
    let module = format!("-DGOLDCREST={}", source("goldcrest.cmake").display());
    cmake(&[&module, "-DGOLDCREST_XTASK=echo", "."])?;
    let printed = cmake(&["--build", ".", "--target", "net_build"])?;
    for flag in ["c --board qemu-m4", "--model /m.tflite", "--soft-float"] {
        ensure!(printed.contains(flag), "xtask did not get `{flag}`: {printed}");
    }
    Ok(())
}
