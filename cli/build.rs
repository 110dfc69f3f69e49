//! Lists the files that the command carries, so that `export` and `new` need no checkout.
//! src/source.rs includes the list.

use std::path::Path;
use std::{env, fs};

/// From the project's root: every crate that `goldcrest-c` depends on.
const SOURCE: &[&str] = &["Cargo.toml", "Cargo.lock", "compiler", "kernels", "runtime"];
const SKIPPED: &[&str] = &["accuracy", "differential", "target", "tests"];

fn main() {
    let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it")).join("..");
    let (mut source, mut boards) = (Vec::new(), Vec::new());
    // A package from a registry has no other crates beside it.
    if root.join("runtime/c").exists() {
        SOURCE.iter().for_each(|name| walk(&root, name, &mut source));
        walk(&root, "boards", &mut boards);
        boards.retain(|name| name.ends_with("/memory.x") || name.ends_with("/Cargo.lock"));
        SOURCE.iter().for_each(|name| println!("cargo::rerun-if-changed=../{name}"));
        boards.iter().for_each(|name| println!("cargo::rerun-if-changed=../{name}"));
    }
    println!("cargo::rerun-if-changed=build.rs");
    for (list, names) in [("source.rs", source), ("boards.rs", boards)] {
        let entry = |name: &String| format!("({name:?}, include_bytes!({:?})),\n", root.join(name));
        let text = format!("&[\n{}]", names.iter().map(entry).collect::<String>());
        let out = env::var_os("OUT_DIR").expect("cargo sets it");
        fs::write(Path::new(&out).join(list), text).expect("OUT_DIR is writable");
    }
}

/// Adds the file `name`, or the files under that folder, to `found`.
fn walk(root: &Path, name: &str, found: &mut Vec<String>) {
    let Ok(entries) = fs::read_dir(root.join(name)) else { return found.push(name.into()) };
    let mut children: Vec<_> =
        entries.flat_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    children.sort();
    for child in children {
        let is_skipped = SKIPPED.contains(&&*child) && !name.contains("/src");
        if !is_skipped && !child.starts_with('.') {
            walk(root, &format!("{name}/{child}"), found);
        }
    }
}
