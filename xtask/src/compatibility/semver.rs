//! `cargo xtask semver`: checks that the stable Rust interface still has all of release 0.1's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::rustdoc::stable_api;
use super::signatures::signatures;
use crate::process::{CommandExt, cargo};
use crate::{paths, setup};

/// The commit of release 0.1.
const RELEASE: &str = "aac1658";
/// The features that `goldcrest` had then. Cargo fails if one of them is gone.
const FEATURES: &[&str] = &["defmt", "dsp", "helium", "rvv"];
/// It must be a version that reads the toolchain's rustdoc JSON.
const CARGO_SEMVER_CHECKS: &str = "0.51.0";
/// Its exit code for a break. Other codes mean that it could not check.
const FOUND_A_BREAK: i32 = 100;

/// The control renames these. There is one for each way in which an item gets into the interface.
const CONTROL_NAMES: [&str; 6] =
    ["arena_used", "SubgraphDepth", "CONV_2D_I8", "tanh_i16", "MOTION_16X8", "into_interpreter"];

pub fn run() -> Result<()> {
    let work = paths::root().join("target/semver");
    let checker = Checker { tool: install()?, work: &work };
    let source = work.join("source");
    unpack_release(&source)?;
    let mut passes = Vec::new();
    for features in [&[], FEATURES] {
        eprintln!("Comparing the checkout with {RELEASE}, with the features {features:?}");
        let released = stable_api(&source, &work.join("released"), features)?;
        let current = stable_api(paths::root(), &work.join("current"), features)?;
        let (lints, changes) = (checker.lints(&released, &current)?, changes(&released, &current));
        print!("{lints}{changes}");
        println!("Compared {} signatures", signatures(&released).len());
        passes.push(lints.is_empty() && changes.is_empty());
        if features.is_empty() {
            checker.control(&released)?;
        }
    }
    crate::tally(passes.into_iter())
}

fn install() -> Result<PathBuf> {
    let dir = setup::cached(&format!("cargo-semver-checks-{CARGO_SEMVER_CHECKS}"), |dir| {
        eprintln!("Installing cargo-semver-checks {CARGO_SEMVER_CHECKS} into {}", dir.display());
        let mut install = cargo();
        install.args(["install", "--quiet", "--locked", "--debug", "--root"]).arg(dir);
        install.arg(format!("cargo-semver-checks@{CARGO_SEMVER_CHECKS}"));
        install.env("CARGO_PROFILE_DEV_DEBUG", "0").run()
    })?;
    Ok(dir.join("bin/cargo-semver-checks"))
}

fn unpack_release(folder: &Path) -> Result<()> {
    let archive = tempfile::NamedTempFile::new()?;
    let mut git = Command::new("git");
    git.current_dir(paths::root()).args(["archive", RELEASE, "--output"]).arg(archive.path());
    git.run().with_context(|| format!("this needs a clone whose history holds {RELEASE}"))?;
    Ok(tar::Archive::new(File::open(&archive)?).unpack(folder)?)
}

/// A line for each signature of `released` that `current` lacks.
fn changes(released: &Value, current: &Value) -> String {
    let line = |(path, old): &(String, String)| format!("{path} is no longer: {old}\n");
    signatures(released).difference(&signatures(current)).map(line).collect()
}

struct Checker<'a> {
    tool: PathBuf,
    work: &'a Path,
}

impl Checker<'_> {
    /// The breaks that cargo-semver-checks reports. It is empty if there is none.
    fn lints(&self, released: &Value, current: &Value) -> Result<String> {
        let mut check = Command::new(&self.tool);
        check.args(["semver-checks", "--release-type=minor", "--color=never"]);
        for (side, json) in [("baseline", released), ("current", current)] {
            let path = self.work.join(format!("{side}.json"));
            fs::write(&path, json.to_string())?;
            check.arg(format!("--{side}-rustdoc")).arg(path);
        }
        let output = check.output()?;
        let report = String::from_utf8([output.stdout, output.stderr].concat())?;
        if output.status.success() {
            return Ok(String::new());
        }
        ensure!(
            output.status.code() == Some(FOUND_A_BREAK),
            "cargo-semver-checks failed: {report}"
        );
        Ok(report)
    }

    /// Breaks a copy of the interface on purpose, and fails unless each break is reported.
    fn control(&self, released: &Value) -> Result<()> {
        let edited = |from: &[&str], to: fn(&str) -> String| {
            let replace = |json: String, old: &&str| {
                json.replace(&format!("{old:?}"), &format!("{:?}", to(old)))
            };
            serde_json::from_str::<Value>(&from.iter().fold(released.to_string(), replace))
        };
        let lints = self.lints(released, &edited(&CONTROL_NAMES, |name| format!("new_{name}"))?)?;
        for name in CONTROL_NAMES {
            ensure!(lints.contains(name), "the control renamed {name}, and the check missed it");
        }
        let changes = changes(released, &edited(&["f32", "Display"], |name| format!("Not{name}"))?);
        for path in ["::math::tanh ", "::Quantization::scale ", "::LoadError "] {
            ensure!(changes.contains(path), "the control changed {path}, and the check missed it");
        }
        println!("The control's breaks were all found");
        Ok(())
    }
}
