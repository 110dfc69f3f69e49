//! `goldcrest check`.

use std::fs;

use goldcrest::{Arena, Interpreter, ops};
use serde_json::json;

use crate::Folder;

#[goldcrest::model("../models/digits/model.tflite")]
struct Digits;

#[test]
fn the_bytes_are_those_that_the_runtime_and_the_macro_take() {
    let report = &Folder::with("models/digits").json("check m.tflite --core portable")[0];
    let (model, mut arena) =
        (goldcrest::include_model!("../../../models/digits/model.tflite"), Arena::<16384>::new());
    let net = Interpreter::new(model, &mut arena, ops::ALL).unwrap();
    assert_eq!(report["on_device"]["arena_bytes"], net.arena_used());
    assert_eq!(report["build_time"]["arena_bytes"], Digits::ARENA_BYTES);
    assert_eq!(report["build_time"]["model_bytes"], Digits::MODEL_BYTES);
}

#[test]
fn layers_have_their_shapes_and_macs_and_one_sets_the_peak() {
    let folder = Folder::with("models/digits");
    let report = &folder.json("check m.tflite")[0];
    let lstm = &report["signatures"][0]["layers"][0];
    assert_eq!(lstm["output"]["shape"], json!([1, 28, 32]));
    assert_eq!(lstm["macs"], 28 * 4 * 32 * (28 + 32));
    assert_eq!(report["signatures"][0]["layers"][2]["macs"], 32 * 10);
    assert_eq!(report["on_device"]["peak_layer"], *lstm);
    let words = folder.succeeds("check m.tflite").stdout;
    assert!(words.contains(&format!("an arena of {} bytes", report["on_device"]["arena_bytes"])));
    assert!(words.contains("ops::UNIDIRECTIONAL_SEQUENCE_LSTM_I8"));
}

#[test]
fn every_problem_is_listed_at_once() {
    let folder = Folder::with("two_problems");
    let outcome = folder.fails("check m.tflite", &["operator 0 (CUSTOM) \"First\"", "operator 2"]);
    assert!(!outcome.stderr.contains('\x1b'));
    folder
        .write("m.tflite", b"\x89HDF\r\n\x1a\n")
        .fails("check m.tflite", &["not a .tflite model"]);
}

#[test]
fn each_input_can_be_given_its_shape() {
    let folder = Folder::with("dynamic");
    for (shapes, expected) in [
        ("1x3", [[1, 3], [1, 1]]),
        ("1,3 --input-shape [1,2]", [[1, 3], [1, 2]]),
        ("1,3;1,2", [[1, 3], [1, 2]]),
        ("- --input-shape 1x2", [[1, 1], [1, 2]]),
    ] {
        let report = &folder.json(&format!("check m.tflite --input-shape {shapes}"))[0];
        let shapes = [0, 1].map(|input| &report["signatures"][0]["inputs"][input]["shape"]);
        assert_eq!(json!(shapes), json!(expected));
    }
    folder.write("a.csv", "1,2,3").write("b.csv", "4");
    assert_eq!(folder.values("a.csv b.csv --input-shape 1x3"), [[1.0, 2.0, 3.0]]);
    folder.fails("check m.tflite --input-shape 2x3", &["axis 0"]);
    assert_eq!(folder.goldcrest("check m.tflite --input-shape 1x0").code, Some(2));
}

#[test]
fn names_stay_text() {
    let stdout = Folder::with("int8").succeeds("check m.tflite").stdout;
    assert!(stdout.contains(r"</text><script>\u{1b}[2J&"), "{stdout}");

    let folder = Folder::with("three_layers");
    fs::rename(folder.path("m.tflite"), folder.path("a&b.tflite")).unwrap();
    folder.succeeds("check a&b.tflite --svg a.svg");
    let svg = fs::read_to_string(folder.path("a.svg")).unwrap();
    assert!(
        svg.contains(">a&amp;b.tflite</text>") && svg.contains("written by operator 2 (FLOOR)")
    );
}

#[test]
fn a_hop_shortens_the_input_and_says_what_it_saves() {
    let folder = Folder::with("models/bench/odd_conv_int8");
    let report = folder.json("check m.tflite --hop 2 --core portable").remove(0);
    assert_eq!(report["signatures"][0]["inputs"][0]["shape"], json!([1, 2, 29, 3]));
    assert_eq!(
        report["window"]["layers"][0],
        json!({ "index": 0, "computed_rows": 2, "rows": 35 })
    );
    assert_eq!(report["window"]["state_bytes"], report["build_time"]["state_bytes"]);
    let text = folder.succeeds("check m.tflite --hop 1 --core portable").stdout;
    assert!(
        text.contains(
            "operator 2 (DEPTHWISE_CONV_2D) on, which needs a hop that is a multiple of 2"
        )
    );
    folder.fails("check m.tflite --hop 38", &["the hop is longer than the time axis"]);
}

#[test]
fn row_by_row_lowers_the_peak_and_every_band_has_its_live_bytes() {
    let folder = Folder::with("models/bench/odd_conv_int8");
    let [whole, banded] = ["--build-time", "--row-by-row"]
        .map(|way| folder.json(&format!("check m.tflite {way}")).remove(0));
    let bytes = |value: &serde_json::Value| value.as_u64().unwrap();
    let scratch = bytes(&banded["build_time"]["scratch_bytes"]);
    assert!(scratch < bytes(&whole["build_time"]["scratch_bytes"]));
    for layer in banded["signatures"][0]["layers"].as_array().unwrap() {
        if layer["kernels"] != json!([]) {
            assert!((1..=scratch).contains(&bytes(&layer["live_bytes"])), "{layer}");
        }
    }
}

#[test]
fn the_layers_cycles_add_up_and_a_clock_turns_them_into_time() {
    let report = &Folder::with("models/digits").json("check m.tflite --mhz 64")[0];
    let (way, layers) =
        (&report["build_time"], report["signatures"][0]["layers"].as_array().unwrap());
    let [cycles, ram, stack, arena] =
        ["cycles", "ram_bytes", "stack_bytes", "arena_bytes"].map(|key| way[key].as_u64().unwrap());
    assert_eq!(layers.iter().filter_map(|layer| layer["cycles"].as_u64()).sum::<u64>(), cycles);
    assert!((way["milliseconds"].as_f64().unwrap() * 64e3 - cycles as f64).abs() < 0.5);
    assert!(stack > 0 && ram == arena + stack && way["code_bytes"].as_u64() > Some(0));
}

#[test]
fn a_budget_that_is_exceeded_fails_and_names_the_layers() {
    let folder = Folder::with("models/digits");
    folder.succeeds("check m.tflite --mhz 64 --latency 20ms --ram 64K --flash 256K");
    let blamed = "operator 0 (UNIDIRECTIONAL_SEQUENCE_LSTM)";
    for (budget, flag) in
        [("--mhz 64 --latency 1ms", "--latency"), ("--ram 1K", "--ram"), ("--flash 4K", "--flash")]
    {
        folder.fails(&format!("check m.tflite {budget}"), &[flag, blamed, "No other --optimize"]);
    }
    folder.fails("check m.tflite --core portable --ram 1M", &["--core"]);
    assert_eq!(folder.goldcrest("check m.tflite --latency 20ms").code, Some(2));
    Folder::with("endless").fails("check m.tflite --mhz 64 --latency 1000s", &["may not end"]);
}

#[test]
fn another_optimize_is_suggested_if_it_fits() {
    let folder = Folder::with("models/bench/odd_conv_int8");
    let least = &folder.json("check m.tflite --optimize ram")[0]["build_time"]["ram_bytes"];
    folder.fails(&format!("check m.tflite --optimize speed --ram {least}"), &["--optimize ram"]);
}

#[test]
fn a_step_that_stays_too_long_is_named() {
    let folder = Folder::with("models/bench/conv_16x8");
    let way =
        |flags: &str| folder.json(&format!("check m.tflite {flags}"))[0]["build_time"].clone();
    let (whole, split) = (way("--build-time"), way("--max-step-cycles 200000"));
    assert!(whole["longest_step_cycles"].as_u64() > Some(400_000));
    assert!(
        split["longest_step_cycles"].as_u64() <= Some(200_000) && split["long_steps"] == json!([])
    );
    assert!(
        folder
            .succeeds("check m.tflite --max-step-cycles 500")
            .stdout
            .contains("(CONV_2D) has a step")
    );
}

#[test]
fn the_page_is_self_contained_and_names_stay_text_in_it() {
    let folder = Folder::with("int8");
    folder.succeeds("check m.tflite --html m.html --mhz 64");
    let page = fs::read_to_string(folder.path("m.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && page.contains("Memory map"));
    assert!(["<script", "src=", "href=", "\x1b"].iter().all(|banned| !page.contains(banned)));
}

#[test]
fn a_core_has_the_names_that_export_takes() {
    let folder = Folder::with("int8");
    for (name, core) in [
        ("M7", "cortex-m4"),
        ("cortex-m0+", "cortex-m0"),
        ("qemu-m3", "cortex-m3"),
        ("pico2", "cortex-m33"),
        ("esp32c3", "rv32"),
        ("rv32imac-zve32x", "rv32v"),
        ("qemu-rv32v", "rv32v"),
        ("host", "portable"),
    ] {
        assert_eq!(folder.json(&format!("check m.tflite --core {name}"))[0]["core"], core);
    }
    assert!(folder.goldcrest("check m.tflite --core esp32s3").stderr.contains("Xtensa"));
}
