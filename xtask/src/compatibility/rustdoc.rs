//! Describes the stable interface of a source tree, as rustdoc's JSON.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use goldcrest_host::files::{self, Files, toml_path};
use serde_json::Value;

use super::merge::merge;
use crate::process::{CommandExt, cargo};

/// The crate of `stable_api.rs.in`, and then those that define its items.
const PACKAGES: [&str; 5] =
    ["stable-api", "goldcrest", "goldcrest-kernels", "goldcrest-models", "goldcrest-plan"];

/// cargo-semver-checks needs the private items to know, for example, whether a trait is sealed.
const FLAGS: &str = "-Zunstable-options --output-format=json --document-private-items \
                     --document-hidden-items --cap-lints=allow";

/// Documents the stable interface of `source`, with these `features` of `goldcrest`. It builds in
/// `project`, which must lie beside the release's source.
pub fn stable_api(source: &Path, project: &Path, features: &[&str]) -> Result<Value> {
    let [runtime, kernels, models] =
        ["runtime", "kernels", "models"].map(|folder| toml_path(&source.join(folder)));
    let manifest = format!(
        r#"[workspace]

[package]
name = "stable-api"
version = "0.1.0"
edition = "2024"

[dependencies]
goldcrest = {{ path = {}, features = {features:?} }}
goldcrest-kernels = {{ path = {} }}
goldcrest-models = {{ path = {} }}

[profile.dev]
debug = false
incremental = false
"#,
        runtime?, kernels?, models?
    );
    let files = Files::from([
        ("Cargo.toml".into(), manifest.into()),
        ("Cargo.lock".into(), fs::read(source.join("Cargo.lock"))?),
        ("src/lib.rs".into(), include_str!("stable_api.rs.in").into()),
    ]);
    files::write_changed(project, &files)?;

    let mut doc = cargo();
    doc.current_dir(project).args(["doc", "--quiet", "--no-deps", "--target-dir=target"]);
    doc.args(PACKAGES.map(|name| format!("--package={name}")));
    // JSON is an unstable format of rustdoc.
    doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", FLAGS);
    doc.env("DIGITS", "../source/models/digits/model.tflite").run()?;

    let read = |package: &str| {
        let path = project.join(format!("target/doc/{}.json", package.replace('-', "_")));
        let json = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        // If it stayed, a later run could take it for that of other features.
        fs::remove_file(path)?;
        Ok(serde_json::from_slice(&json)?)
    };
    merge(PACKAGES.into_iter().map(read).collect::<Result<_>>()?)
}
