//! The flags and the JSON keys of release 0.1 stay.

use serde_json::Value;

use crate::Folder;

/// Each of `values` is accepted after `start`. The model is missing, and the command must get as far as
/// saying so: a line that does not parse exits with 2.
fn parses(start: &str, values: &str) {
    let folder = Folder::with("int8");
    for value in values.split(' ') {
        folder.fails(&format!("{start} {value}"), &["missing.tflite"]);
    }
}

#[test]
fn every_flag_is_still_accepted() {
    let model = "missing.tflite --signature key --frames 1";
    let inputs = "-i a b --input c --steps 1 --values real --pixels span --resize --columns a,b \
                  --decimal point --hop 1 --timeout 1 --max-arena 1";
    parses(&format!("check {model} --build-time --row-by-row --keep-inputs --svg a"), "--json");
    parses(&format!("run {model} {inputs} --reset --json"), "--out=a -oa --top=1 --top-k=1");
    parses(&format!("run {model} --labels"), "missing.tflite");
    parses(&format!("compare {model} tensors {inputs} --atol 1 --rtol"), "1");
    parses("run missing.tflite --values", "stored");
    parses("run missing.tflite --pixels", "unit symmetric levels bytes");
    parses("run missing.tflite --decimal", "comma");
    parses(
        "check missing.tflite --core",
        "cortex-m0 m0 m0plus cortex-m0plus cortex-m0+ cortex-m23 qemu-m0 cortex-m4 m4 m7 cortex-m7 \
         qemu-m4 qemu-m7 cortex-m33 m33 qemu-m33 cortex-m55 m55 cortex-m85 qemu-m55 rv32 rv32imc \
         rv32imac qemu-rv32 rv32v rv32-vector qemu-rv32v portable host m3 cortex-m3 Cortex-M4",
    );
}

/// `object` has each of these keys, and its value passes the test.
#[track_caller]
fn has(object: &Value, keys: &str, is_of_type: fn(&Value) -> bool) {
    for key in keys.split(' ') {
        assert!(object.get(key).is_some_and(is_of_type), "{key} in {object}");
    }
}

fn is_tensor(tensor: &Value) {
    has(tensor, "dtype", Value::is_string);
    has(tensor, "shape", Value::is_array);
    has(tensor, "scale zero_point", Value::is_number);
}

fn is_layer(layer: &Value) {
    has(layer, "subgraph index macs live_bytes", Value::is_u64);
    has(layer, "operator", Value::is_string);
    has(layer, "kernels", Value::is_array);
    is_tensor(&layer["output"]);
}

#[test]
fn check_keeps_its_json_keys() {
    let report = &Folder::with("models/digits").json("check m.tflite")[0];
    has(report, "core", Value::is_string);
    has(report, "operators", Value::is_array);
    for way in [&report["on_device"], &report["build_time"]] {
        let sizes = "arena_bytes plan_bytes state_bytes scratch_bytes loading_bytes model_bytes";
        has(way, sizes, Value::is_u64);
        is_layer(&way["peak_layer"]);
    }
    let signature = &report["signatures"][0];
    has(signature, "key", Value::is_string);
    has(signature, "macs", Value::is_u64);
    is_layer(&signature["layers"][0]);
    for port in [&signature["inputs"][0], &signature["outputs"][0]] {
        has(port, "name", Value::is_string);
        is_tensor(port);
    }
}

#[test]
fn run_keeps_its_json_keys() {
    let folder = Folder::with("models/digits");
    folder.write("labels.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n").write("zeros.bin", [0; 28 * 28]);
    let run = &folder.json("run m.tflite --input zeros.bin --labels labels.txt --top 1")[0];
    has(run, "run", Value::is_u64);
    has(run, "inputs", Value::is_array);
    let output = &run["outputs"][0];
    has(output, "name dtype", Value::is_string);
    has(output, "shape values stored", Value::is_array);
    has(&output["top"][0], "row class score", Value::is_number);
    has(&output["top"][0], "label", Value::is_string);
}
