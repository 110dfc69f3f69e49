//! The fuzzer's generators and its comparison, on a few seeded inputs and on what it has found.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use goldcrest::DType;
use goldcrest_compiler::passes::GRAPH_PASSES;
use goldcrest_robustness::compare::{Output, Subject};
use goldcrest_robustness::fuzzed::{self, random_bytes};

fn findings() -> Vec<Subject> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../findings");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let models = paths.filter(|path| path.extension().is_some_and(|end| end == "tflite"));
    models
        .inspect(|path| println!("{}", path.display()))
        .map(|path| Subject {
            is_damaged: !path.file_name().unwrap().to_str().unwrap().starts_with("valid_"),
            ..Subject::new(&fs::read(path).unwrap())
        })
        .collect()
}

#[test]
fn graphs_give_the_same_results_in_every_way() {
    let (mut valid, mut loaded, mut passes) = (0, 0, BTreeSet::new());
    for subject in (0..400).filter_map(|seed| fuzzed::graph(&random_bytes(seed))) {
        let compared = subject.compare();
        valid += u32::from(!subject.is_damaged);
        loaded += u32::from(!subject.is_damaged && compared.loaded);
        passes.extend(compared.passes);
    }
    assert!(valid > 100 && loaded > valid * 9 / 10, "{loaded} of {valid} load");
    assert!(GRAPH_PASSES.iter().all(|pass| passes.contains(pass.name)), "{passes:?}");
}

#[test]
fn encoded_constants_give_the_results_of_dense_ones() {
    let subjects = (0..200).filter_map(|seed| fuzzed::encoded(&random_bytes(seed)));
    let twins = subjects.filter(|subject| subject.compare().loaded && subject.twin.is_some());
    assert!(twins.count() > 30);
}

#[test]
fn a_comparison_can_fail() {
    let output =
        |dtype, bytes: [u8; 4]| [Ok(vec![Output { dtype, shape: vec![], bytes: bytes.into() }])];
    let file = (0..).find_map(|seed| fuzzed::float(&random_bytes(seed))).unwrap();
    let subject = Subject { file, twin: None, is_damaged: false };
    let float = |value: f32| output(DType::F32, value.to_le_bytes());
    assert!(subject.check(&float(1.0), &float(1.0001), false).is_ok());
    assert!(subject.check(&float(1.0), &float(1.0001), true).is_err());
    assert!(subject.check(&float(1.0), &float(1.01), false).is_err());
    assert!(
        subject
            .check(&output(DType::I32, [0; 4]), &output(DType::I32, [1, 0, 0, 0]), false)
            .is_err()
    );
}

#[test]
fn the_findings_give_the_same_results_in_every_way() {
    for subject in findings() {
        subject.compare();
        subject.generate();
    }
}
