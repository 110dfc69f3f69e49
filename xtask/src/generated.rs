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

/// As [`update`], for a page of prose with generated blocks. Each lies between the lines
/// `<!-- NAME: written by cargo xtask COMMAND -->` and `<!-- end -->`.
pub fn update_blocks(
    path: &str,
    blocks: &[(&str, String)],
    command: &str,
    check: bool,
) -> Result<()> {
    let mut page = fs::read_to_string(crate::paths::root().join(path))?;
    for (name, block) in blocks {
        let opening = format!("<!-- {name}: written by cargo xtask {command} -->\n");
        let missing = || format!("{path} lacks the block that starts with {opening}");
        let start = page.find(&opening).with_context(missing)? + opening.len();
        let len = page[start..].find("<!-- end -->").with_context(missing)?;
        page.replace_range(start..start + len, &format!("\n{block}\n"));
    }
    update(path, &page, command, check)
}
