//! Tests that no stored case expects an output that a wrong kernel would match too easily.
//!
//! conformance/oracle/goldcrest_oracle/strength.py holds the generators to the same rules.

use std::path::Path;

use goldcrest::DType;
use goldcrest_arrays::{Array, Number, integer_range, npy, numbers};

use super::case::{Expected, Files};
use super::compare::Tolerance;

/// The largest share of an output that one value may match, or that may be saturated.
const MOST: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Weakness {
    Constant,
    Saturated,
}
use Weakness::{Constant, Saturated};

/// The cases that are meant to be weak in these ways, by a part of their paths.
const EXEMPT: [(&str, &[Weakness]); 7] = [
    // The operator's result is the same for every input.
    ("/zeros_like/", &[Constant]),
    ("/rank/", &[Constant]),
    ("/softmax/int8_classes1/", &[Constant, Saturated]),
    ("/zero_scale_fully_connected_per_tensor_", &[Constant]),
    // These test saturation. They must still expect more than one value.
    ("/tiny_scale_", &[Saturated]),
    ("/tinier_scale_", &[Saturated]),
    ("/add_tiny_output_scale/", &[Saturated]),
];

/// `output` holds every run.
fn weaknesses(output: &Array, Tolerance { atol, rtol }: Tolerance) -> Vec<Weakness> {
    let dtype = output.dtype;
    let wanted = numbers(dtype, &output.bytes).map(Number::to_f64);
    let passing_range = |want: f64| {
        let slack = atol + rtol * want.abs();
        if want.is_finite() { (want - slack, want + slack) } else { (want, want) }
    };
    let (mut starts, mut ends): (Vec<_>, Vec<_>) = wanted.map(passing_range).unzip();
    let most = (MOST * starts.len() as f64) as usize;

    let limits =
        integer_range(dtype).filter(|_| matches!(dtype, DType::I8 | DType::U8 | DType::I16));
    let saturated = limits.map_or(0, |(least, greatest)| {
        let ranges = starts.iter().zip(&ends);
        ranges.filter(|&(&start, &end)| start <= least as f64 || end >= greatest as f64).count()
    });

    // The best constant is the start of a range. Count those that have started and not yet ended.
    starts.sort_unstable_by(f64::total_cmp);
    ends.sort_unstable_by(f64::total_cmp);
    let ended = |at: &f64| ends.partition_point(|end| end.total_cmp(at).is_lt());
    let matched = starts.iter().enumerate().map(|(index, start)| index + 1 - ended(start)).max();

    let found = [(Constant, matched.unwrap_or(0)), (Saturated, saturated)].into_iter();
    found.filter(|&(_, count)| count > most).map(|(weakness, _)| weakness).collect()
}

/// Each weakness of each expected output under `dir`, with the path of its file from `dir`.
fn weak_outputs(dir: &Path) -> Vec<(String, Weakness)> {
    let (files, mut found) = (Files::read(dir).unwrap(), Vec::new());
    for folder in files.folders() {
        let Expected::Outputs(_, tolerance) = files.case(folder).unwrap().expected else {
            continue;
        };
        for (path, bytes) in files.under(folder) {
            let names = path.strip_prefix(dir).unwrap().iter();
            let path: String = names.map(|name| format!("/{}", name.display())).collect();
            if path.rsplit('/').next().is_some_and(|name| name.starts_with("output_")) {
                let output = npy::read(bytes.clone()).unwrap();
                found.extend(weaknesses(&output, tolerance).into_iter().map(|w| (path.clone(), w)));
            }
        }
    }
    found
}

#[test]
fn no_stored_case_is_weak_unless_that_is_its_meaning() {
    let dirs = ["conformance", "models"].map(|dir| crate::paths::root().join(dir));
    let (mut weak, mut unused) = (Vec::new(), EXEMPT.to_vec());
    for (path, weakness) in dirs.iter().flat_map(|dir| weak_outputs(dir)) {
        let applies = |(part, allowed): &(&str, &[Weakness])| {
            path.contains(part) && allowed.contains(&weakness)
        };
        unused.retain(|exemption| !applies(exemption));
        if !EXEMPT.iter().any(applies) {
            weak.push(format!("{path}: {weakness:?}"));
        }
    }
    assert!(weak.is_empty(), "these cases are weak:\n{}", weak.join("\n"));
    assert!(unused.is_empty(), "no case needs these exemptions: {unused:?}");
}

#[test]
fn a_case_is_found_once_its_tolerance_makes_it_weak() {
    let dir = tempfile::tempdir().unwrap();
    let case = crate::paths::root().join("conformance/cases/rank_6/softmax_int8");
    for name in ["model.tflite", "input_0.npy", "output_0.npy", "case.json"] {
        std::fs::copy(case.join(name), dir.path().join(name)).unwrap();
    }
    assert_eq!(weak_outputs(dir.path()), []);
    std::fs::write(dir.path().join("case.json"), r#"{"atol": 128}"#).unwrap();
    let both = [Constant, Saturated].map(|weakness| ("/output_0.npy".to_owned(), weakness));
    assert_eq!(weak_outputs(dir.path()), both);
}

#[test]
fn weak_outputs_are_found() {
    let int8 = |values: &[i8], atol| {
        let bytes = bytemuck::cast_slice(values).into();
        let array = Array { dtype: DType::I8, shape: vec![values.len()], bytes };
        weaknesses(&array, Tolerance { atol, rtol: 0.0 })
    };
    assert_eq!(int8(&[0, 0, 0], 0.0), [Constant]);
    assert_eq!(int8(&[3, 4, 5], 0.0), []);
    assert_eq!(int8(&[3, 4, 5], 1.0), [Constant]);
    assert_eq!(int8(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 7], 0.0), []);
    assert_eq!(int8(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7], 0.0), [Constant]);
    assert_eq!(int8(&[-128, 127, 126], 0.0), []);
    assert_eq!(int8(&[-128, 127, 126], 1.0), [Saturated]);

    let float = |values: [f32; 2], rtol| {
        let bytes = bytemuck::cast_slice(&values).into();
        let array = Array { dtype: DType::F32, shape: vec![2], bytes };
        weaknesses(&array, Tolerance { atol: 0.0, rtol })
    };
    assert_eq!(float([100.0, 101.0], 1e-3), []);
    assert_eq!(float([100.0, 101.0], 1e-2), [Constant]);
    assert_eq!(float([0.0, -0.0], 0.0), [Constant]);
    assert_eq!(float([f32::NAN, f32::NAN], 0.0), [Constant]);
    assert_eq!(float([f32::INFINITY, 1.0], 1e-2), []);
}
