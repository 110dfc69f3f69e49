//! Conformance shows that chains of byte tables give the right values; this shows that they fuse.

use goldcrest_plan::{host, ops, prepare::Settings};

fn kernels(model: &[u8]) -> Vec<&'static str> {
    let plan = host::prepare(model, ops::public::ALL, &Settings::DEFAULT).unwrap();
    plan.steps(&plan.entries()[0]).iter().map(|step| step.kernel).collect()
}

#[test]
fn a_chain_is_one_step() {
    let model = include_bytes!("../../cases/table_chain/straight/model.tflite");
    assert_eq!(kernels(model), ["look_up_8"]);
}

#[test]
fn a_chain_breaks_where_a_value_is_needed() {
    let model = include_bytes!("../../cases/table_chain/branched/model.tflite");
    assert_eq!(kernels(model), ["look_up_8", "look_up_8"]);
}
