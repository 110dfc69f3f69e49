//! QEMU: the user's own, or Debian's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::{cached, find_cached, lock};
use crate::boards::System;
use crate::process::CommandExt;

/// The program that emulates `system`.
pub fn qemu(system: System) -> Result<PathBuf> {
    let (program, package) = match system {
        System::Arm => ("qemu-system-arm", "qemu-system-arm"),
        System::Riscv32 => ("qemu-system-riscv32", "qemu-system-misc"),
    };
    let works = |path: &Path| Command::new(path).arg("--version").succeeds();
    let inside = |dir: PathBuf| dir.join("usr/bin").join(program);
    let _lock = lock("apt")?;
    if works(program.as_ref()) {
        return Ok(program.into());
    }
    if let Some(private) = find_cached(package)?.map(inside).filter(|path| works(path)) {
        return Ok(private);
    }

    if !Command::new("apt-get").arg("--version").succeeds() {
        bail!("{program} is missing: install QEMU, for example with `brew install qemu`");
    }
    if Command::new("id").arg("-u").read()?.trim() != "0" {
        bail!("{program} is missing: run `sudo apt-get install {package}`");
    }
    eprintln!("Installing {package} with apt-get");
    // One unreachable source fails the update, and may not be a source that we need.
    apt_get("update").succeeds();
    if install([package]).succeeds() && works(program.as_ref()) {
        return Ok(program.into());
    }

    // Debian's QEMU conflicts with any part of a backported one, such as qemu-utils.
    let dir = cached(package, |dir| {
        eprintln!("It conflicts with what is installed, so unpacking it into {}", dir.display());
        unpack(package, dir)
    })?;
    eprintln!("Installing the libraries that {package} needs with apt-get");
    let depends = Command::new("apt-cache").env("LC_ALL", "C").args(["depends", package]).read()?;
    let needed = depends.lines().filter_map(|line| line.trim().strip_prefix("Depends: "));
    install(needed.filter(|name| !name.starts_with("qemu"))).read()?;
    let private = inside(dir);
    Command::new(&private).arg("--version").read()?;
    Ok(private)
}

fn apt_get(action: &str) -> Command {
    let mut command = Command::new("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive");
    command.args([action, "-qq", "-oDPkg::Lock::Timeout=300"]);
    command
}

/// Never removes a package to make room.
fn install<'a>(packages: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = apt_get("install");
    command.args(["--no-remove", "--no-upgrade", "--no-install-recommends"]).args(packages);
    command
}

fn unpack(package: &str, dir: &Path) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    apt_get("download").arg(package).current_dir(downloads.path()).run()?;
    for archive in fs::read_dir(downloads.path())? {
        Command::new("dpkg-deb").arg("--extract").arg(archive?.path()).arg(dir).run()?;
    }
    Ok(())
}
