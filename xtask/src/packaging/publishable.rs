//! Only the crates of [`PUBLISHED`] can be published.

use serde_json::Value;

use super::PUBLISHED;
use crate::process::{CommandExt, cargo};

/// Cargo's view of each package in the project, in whichever workspace.
fn packages() -> Vec<Value> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || name != "target" && !name.starts_with('.')
    };
    let mut packages = Vec::<Value>::new();
    for entry in walkdir::WalkDir::new(crate::paths::root()).into_iter().filter_entry(is_source) {
        let path = entry.unwrap().into_path();
        let is_known = |package: &Value| package["manifest_path"].as_str() == path.to_str();
        if path.ends_with("Cargo.toml") && !packages.iter().any(is_known) {
            let metadata = ["metadata", "--no-deps", "--format-version=1", "--manifest-path"];
            let json = cargo().args(metadata).arg(&path).read().unwrap();
            let workspace: Value = serde_json::from_str(&json).unwrap();
            packages.extend(workspace["packages"].as_array().unwrap().iter().cloned());
        }
    }
    packages
}

#[test]
fn no_other_crate_can_be_published() {
    let packages = packages();
    for name in ["goldcrest-qemu", "goldcrest-pico2", "goldcrest-fuzz"] {
        assert!(packages.iter().any(|package| package["name"] == name), "{name} was not found");
    }
    // `publish = false` is an empty list of registries.
    let publishable = packages.iter().filter(|package| package["publish"] != Value::Array(vec![]));
    let mut names: Vec<_> = publishable.map(|package| package["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names, PUBLISHED, "an internal crate needs `publish = false`");
}
