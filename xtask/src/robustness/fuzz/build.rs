//! Builds the fuzz targets, with the flags in `fuzz/instrument.toml`.
//!
//! On the host, goldcrest uses only its reference kernels. So the targets are built with a copy of
//! `kernels/`, over which a folder of `fuzz/backends/` is laid. That gives the host a core's tiling and
//! drivers, with plain Rust in place of its assembly.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{Target, folder};
use crate::paths;
use crate::process::{CommandExt, cargo};

/// A folder of `fuzz/backends/`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Backend {
    /// The tiled drivers, with the loops of the cores that have no SIMD
    Packed,
    /// The drivers of the vector cores, with the portable loops
    Strips,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Packed => "packed",
            Self::Strips => "strips",
        }
    }
}

/// A profile in `fuzz/Cargo.toml`.
#[derive(Clone, Copy)]
pub enum Profile {
    Release,
    Coverage,
}

/// Returns the folder that holds the programs.
pub fn build(backend: Backend, profile: Profile, targets: &[Target]) -> Result<PathBuf> {
    let (profile, flag) = match profile {
        Profile::Release => ("release", None),
        // The report has only the functions that are not inlined.
        Profile::Coverage => ("coverage", Some("--config=build.rustflags=['-Zinline-llvm=no']")),
    };
    // Stable Rust ships the sanitiser's runtime, and this variable lets it take the flag.
    cargo()
        .env("RUSTC_BOOTSTRAP", "1")
        .env_remove("RUSTFLAGS")
        .args(["build", "--manifest-path=fuzz/Cargo.toml", "--target-dir=target/fuzz"])
        .args(["--config=fuzz/instrument.toml", "--profile", profile])
        .args(flag)
        .arg(format!("--config=paths=[{:?}]", copy_kernels(backend)?))
        .args(targets.iter().map(|target| format!("--bin={target}")))
        .run()?;
    let host = goldcrest_host::process::rustc().arg("--print=host-tuple").read()?;
    Ok(folder(host.trim())?.join(profile))
}

/// Writes only the files that differ, so that cargo rebuilds nothing else.
fn copy_kernels(backend: Backend) -> Result<PathBuf> {
    let mut sources = BTreeMap::new();
    for layer in ["kernels".into(), format!("fuzz/backends/{}", backend.name())] {
        let root = paths::root().join(layer);
        let entries = walkdir::WalkDir::new(&root).into_iter();
        // That is a crate of its own.
        for entry in entries.filter_entry(|entry| entry.file_name() != "differential") {
            let path = entry?.into_path();
            sources.insert(path.strip_prefix(&root)?.to_owned(), path);
        }
    }
    let copy = folder(&format!("kernels/{}", backend.name()))?;
    for (name, source) in sources {
        let target = copy.join(name);
        if source.is_dir() {
            fs::create_dir_all(target)?;
        } else if fs::read(&target).ok() != Some(fs::read(&source)?) {
            fs::write(target, fs::read(source)?)?;
        }
    }
    Ok(copy)
}
