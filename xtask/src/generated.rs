//! Committed files that a command writes.

use std::fs;

use anyhow::{Context, Result, ensure};

/// Makes the file at `path`, from the project's root, hold `contents`. With `check` it only
/// fails if the file differs, naming the `command` of xtask that writes it.
pub fn update(path: &str, contents: &str, command: &str, check: bool) -> Result<()> {
    let file = crate::paths::root().join(path);
    if fs::read_to_string(&file).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    ensure!(!check, "{path} is out of date: run `cargo xtask {command}`");
    eprintln!("Writing {path}");
    fs::write(file, contents).with_context(|| format!("cannot write {path}"))
}
