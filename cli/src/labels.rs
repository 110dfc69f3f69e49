//! Files that name a classifier's classes.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::tensor::TensorSpec;
use crate::{files, text};

/// Reads the labels, which must be as many as the `classes` of one of the `outputs`.
pub fn read(
    path: &Path,
    outputs: &[TensorSpec],
    classes: fn(&TensorSpec) -> usize,
) -> Result<Vec<String>> {
    let read = || {
        let text = files::read_text(path)?;
        ensure!(
            !text.contains(char::REPLACEMENT_CHARACTER),
            "it is not UTF-8 text; save it as that"
        );
        let fits = |labels: &[&str]| outputs.iter().any(|output| classes(output) == labels.len());
        let mut labels: Vec<_> = text.lines().map(trim).filter(|line| !line.is_empty()).collect();
        if let ([line], false) = (&labels[..], fits(&labels)) {
            labels = line.split_terminator([',', ';', '\t']).map(str::trim).collect();
        }
        if !fits(&labels) {
            let outputs = outputs.iter().enumerate().map(|(index, output)| {
                format!(
                    "{} has {}",
                    output.describe("output", index),
                    text::plural(output.classes(), "score")
                )
            });
            bail!(
                "it has {}, but {}; give one on each line, with no header",
                text::plural(labels.len(), "label"),
                text::list(outputs)
            );
        }
        Ok(without_numbers(&labels).unwrap_or(labels).into_iter().map(unquoted).collect())
    };
    read().with_context(|| format!("cannot use the labels in {}", text::path(path)))
}

/// A line without the spaces around it, or the empty cells that a spreadsheet saves after it.
pub fn trim(line: &str) -> &str {
    line.trim_start().trim_end_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ';'))
}

/// The names alone, if each line is its class's number and then a name.
fn without_numbers<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let names = lines.iter().enumerate().map(|(class, line)| {
        let (number, name) = line.split_once([' ', '\t', ',', ';', ':'])?;
        (number.parse() == Ok(class) && !name.trim().is_empty()).then_some(name.trim())
    });
    names.collect()
}

/// The class with this label. If none has it exactly, case and underscores do not matter: data sets
/// write `_silence_` or `hey_jarvis`.
pub fn find(labels: &[String], name: &str) -> Option<usize> {
    let plain = |name: &str| name.replace('_', " ").trim().to_lowercase();
    let exact = labels.iter().position(|label| label == name);
    exact.or_else(|| labels.iter().position(|label| plain(label) == plain(name)))
}

/// A spreadsheet quotes a name that holds a comma or a quote.
pub fn unquoted(label: &str) -> String {
    let inner = label.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(label.into(), |inner| inner.replace("\"\"", "\""))
}
