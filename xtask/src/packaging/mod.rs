//! Tests the installed command and the published crates outside the checkout, as a user would.

mod export;
mod new;
#[cfg(test)]
mod publishable;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use goldcrest_host::files::toml_path;

use crate::paths;
use crate::process::{CommandExt, cargo};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The crates that go to crates.io. Every other one has `publish = false`.
pub const PUBLISHED: [&str; 10] = [
    "goldcrest",
    "goldcrest-arrays",
    "goldcrest-cli",
    "goldcrest-compiler",
    "goldcrest-host",
    "goldcrest-kernels",
    "goldcrest-macros",
    "goldcrest-models",
    "goldcrest-plan",
    "goldcrest-quantize",
];

/// Uses the archives that `cargo package` makes. That builds each crate alone, so it also catches a
/// crate that relies on a dependency's feature which only another crate enables.
pub fn from_packages() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    let built = paths::root().join("target/packaging");
    // `--workspace` would package the internal crates too, which fails for those that depend on another.
    let mut package = user_cargo(paths::root());
    package.args(["package", "--quiet", "--allow-dirty"]);
    package.args(PUBLISHED.map(|name| format!("--package={name}"))).run()?;

    // The unpacked archives replace the registry for every project under `dir`.
    let mut config = String::from("[patch.crates-io]\n");
    for name in PUBLISHED {
        let archive = File::open(built.join(format!("package/{name}-{VERSION}.crate")))?;
        tar::Archive::new(GzDecoder::new(archive)).unpack(dir)?;
        config += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
    }
    write(&dir.join(".cargo/config.toml"), &config)?;
    install(dir, &["--path", &format!("goldcrest-cli-{VERSION}")])?;

    // A packaged command has no source to make a project from, so the checkout's makes it.
    let checkout = paths::root().join("cli").display().to_string();
    let goldcrest = install(&dir.join("checkout"), &["--path", &checkout])?;
    new::getting_started(&goldcrest, dir, |manifest| {
        let runtime = toml_path(&paths::root().join("runtime"))?;
        ensure!(manifest.contains(&runtime), "the project does not depend on the checkout");
        Ok(manifest.replace(&format!("path = {runtime}"), &format!("version = {VERSION:?}")))
    })
}

/// Uses a git URL. The repository is a snapshot of the tracked files, with uncommitted changes.
pub fn from_git() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let repository = dir.path().join("goldcrest");
    let files = Command::new("git").current_dir(paths::root()).args(["ls-files", "-z"]).read()?;
    for name in files.split('\0').filter(|name| paths::root().join(name).is_file()) {
        write(&repository.join(name), fs::read(paths::root().join(name))?)?;
    }
    let git = |args: &[&str]| {
        let settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"];
        Command::new("git").current_dir(&repository).args(settings).args(args).run()
    };
    git(&["init", "--quiet"])?;
    git(&["add", "--all", "--force"])?;
    git(&["commit", "--quiet", "--message=Snapshot"])?;
    let url = format!("file://{}", repository.display());
    let goldcrest = install(dir.path(), &["--locked", "--git", &url, "goldcrest-cli"])?;
    new::getting_started(&goldcrest, dir.path(), |manifest| {
        ensure!(manifest.contains(&url), "the project does not depend on {url}");
        Ok(manifest)
    })?;
    new::in_several_runs(&goldcrest, dir.path())?;
    export::examples(&goldcrest, dir.path()).context("goldcrest export")?;
    export::ecosystems(&goldcrest, dir.path()).context("goldcrest export --for")?;
    new::every_board(&goldcrest, dir.path())
}

/// Installs the command from `source` under `root`, checks that it works, and returns its path.
fn install(root: &Path, source: &[&str]) -> Result<PathBuf> {
    fs::create_dir_all(root)?;
    let mut install = user_cargo(root);
    install.args(["install", "--quiet", "--debug", "--root"]).arg(root).args(source).run()?;
    let goldcrest = root.join("bin/goldcrest");
    let model = paths::root().join("models/digits/model.tflite");
    let report = Command::new(&goldcrest).arg("check").arg(model).read()?;
    ensure!(report.contains("UNIDIRECTIONAL_SEQUENCE_LSTM"), "goldcrest check printed {report:?}");
    Ok(goldcrest)
}

/// The language and the text of each code block in a Markdown page.
pub fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// Cargo in `dir`. All runs share a target folder, so dependencies are compiled once.
fn user_cargo(dir: &Path) -> Command {
    let mut command = cargo();
    command.current_dir(dir).env("CARGO_TARGET_DIR", paths::root().join("target/packaging"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "0").env("CARGO_INCREMENTAL", "0");
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    command
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(fs::write(path, contents)?)
}
