//! Finds the tools that the commands need, and installs those that are missing.
//!
//! What is not installed for the whole system goes into a cache that all of a user's checkouts
//! share, in a folder whose name holds its version.

mod apt;
mod core_library;
mod qemu;
mod renode;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::CommandExt;
pub use apt::programs;
pub use core_library::sysroot;
pub use qemu::qemu;
pub use renode::renode;

/// The cache's folder `name`, which `make` fills the first time. Concurrent callers wait for it.
pub fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let _lock = lock(name)?;
    let dir = cache()?.join(name);
    let stamp = dir.join(".complete");
    if !stamp.exists() {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;
        make(&dir)?;
        File::create(stamp)?;
    }
    Ok(dir)
}

/// The cache's folder `name`, if it has been made.
fn find_cached(name: &str) -> Result<Option<PathBuf>> {
    Ok(Some(cache()?.join(name)).filter(|dir| dir.join(".complete").exists()))
}

/// Keeps everyone else from working on `name` until the file is dropped.
fn lock(name: &str) -> Result<File> {
    let file = File::create(cache()?.join(format!("{name}.lock")))?;
    file.lock()?;
    Ok(file)
}

/// The command that makes an environment at `prefix`, lacking only its conda-forge packages.
fn conda_create(prefix: &Path) -> Command {
    let mut command = Command::new("micromamba");
    command
        .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    command
}

fn cache() -> Result<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    let base = base.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let dir = base.context("there is no home folder: set XDG_CACHE_HOME")?.join("goldcrest");
    fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
    Ok(dir)
}

/// The QEMU plugin `name` of xtask/plugins.
pub fn plugin(name: &str) -> Result<PathBuf> {
    let source = crate::paths::root().join(format!("xtask/plugins/{name}.c"));
    let text = [fs::read(&source)?, fs::read(source.with_file_name("plugin.h"))?].concat();
    let dir = cached(&format!("{name}-{:08x}", crc32fast::hash(&text)), |dir| {
        eprintln!("Building QEMU's {name} plugin into {}", dir.display());
        let mut cc = Command::new("cc");
        if cfg!(target_os = "macos") {
            cc.args(["-undefined", "dynamic_lookup"]);
        }
        cc.args(["-O2", "-shared", "-fPIC", "-o"]).arg(dir.join("plugin.so")).arg(&source).run()
    })?;
    Ok(dir.join("plugin.so"))
}

/// The folder of programs of a private Python environment that holds these pinned `packages`.
pub fn python_environment(packages: &[&str]) -> Result<PathBuf> {
    let list = packages.join(" ");
    let dir = cached(&format!("python-{:08x}", crc32fast::hash(list.as_bytes())), |dir| {
        eprintln!("Installing {list} from PyPI into {}", dir.display());
        let venv = Command::new("python3").args(["-m", "venv"]).arg(dir).run();
        venv.context("Python 3 with its venv module is needed")?;
        let install = ["install", "--quiet", "--disable-pip-version-check"];
        Command::new(dir.join("bin/pip")).args(install).args(packages).run()
    })?;
    Ok(dir.join("bin"))
}
