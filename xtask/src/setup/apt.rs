//! Debian's packages.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::lock;
use crate::process::CommandExt;

/// Installs those of these programs that are missing. Each comes with the name of its package.
pub fn programs(wanted: &[(&str, &str)]) -> Result<()> {
    let _lock = lock("apt")?;
    for &(program, package) in wanted {
        if !Command::new(program).arg("--version").succeeds() {
            begin(program, package, "install it, and put it on the PATH")?;
            install([package]).read().with_context(|| format!("cannot install {package}"))?;
        }
    }
    Ok(())
}

/// Gets ready to install `package`, or fails with what the user should do. `otherwise` is the
/// advice for a system that has no apt-get.
pub(super) fn begin(program: &str, package: &str, otherwise: &str) -> Result<()> {
    ensure!(
        Command::new("apt-get").arg("--version").succeeds(),
        "{program} is missing: {otherwise}"
    );
    let is_root = Command::new("id").arg("-u").read()?.trim() == "0";
    ensure!(is_root, "{program} is missing: run `sudo apt-get install {package}`");
    eprintln!("Installing {package} with apt-get");
    // One unreachable source fails the update, and may not be a source that we need.
    apt_get("update").succeeds();
    Ok(())
}

pub(super) fn apt_get(action: &str) -> Command {
    let mut command = Command::new("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive");
    command.args([action, "-qq", "-oDPkg::Lock::Timeout=300"]);
    command
}

/// Never removes a package to make room.
pub(super) fn install<'a>(packages: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = apt_get("install");
    command.args(["--no-remove", "--no-upgrade", "--no-install-recommends"]).args(packages);
    command
}
