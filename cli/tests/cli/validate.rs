//! `goldcrest validate`.

use std::fs;

use goldcrest::DType;
use goldcrest_cli::input::Source;
use goldcrest_cli::model::Model;
use goldcrest_cli::{Array, check, validate};
use serde_json::json;

use crate::{Folder, in_project};

/// The model predicts classes 1, 0, 2 and 0 (a tie) for the rows of `x.csv`.
fn three_classes() -> Folder {
    let folder = Folder::with("scores_float");
    folder.write("x.csv", "1,3,2\n5,4,3\n0,0,1\n2,2,0\n");
    folder.array("y.npy", "<i8", "4,", &[1i64, 0, 1, 0]);
    folder
}

#[test]
fn accuracy_and_the_confusion_matrix_count_each_prediction() {
    let folder = three_classes();
    let line = "validate m.tflite --input x.csv --truth y.npy";
    let report = &folder.json(line)[0];
    assert_eq!(report["accuracy"], 0.75);
    assert_eq!(report["confusion_matrix"], json!([[2, 0, 0], [0, 1, 1], [0, 0, 0]]));
    assert!(report.get("agreement").is_none());
    folder.succeeds(&format!("{line} --min-accuracy 0.75"));
    let below = folder.fails(&format!("{line} --min-accuracy 0.76"), &["0.7500", "0.76"]);
    assert!(below.stdout.contains("Accuracy: 75.00% (3 of 4)"));
    for wrong in [&format!("{line} --min-accuracy 90"), "validate m.tflite --input x.csv"] {
        assert_eq!(folder.goldcrest(wrong).code, Some(2));
    }
}

#[test]
fn the_truth_reads_the_same_however_it_was_saved() {
    let folder = three_classes();
    folder.write("labels.txt", "cat\nwild dog\nfox");
    folder.array("hot.npy", "<f4", "4,3", &[0f32, 1., 0., 1., 0., 0., 0., 1., 0., 1., 0., 0.]);
    folder.array("column.npy", "<f8", "4,1", &[1.0, 0.0, 1.0, 0.0]);
    folder.write("a.csv", "\u{feff}label\r\n1\r\n0\r\n\r\n1.0e+00\r\n\"0\"\r\n");
    folder.write("b.txt", "1 0 1 0").write("c.txt", "wild dog\ncat\n\"wild dog\"\ncat");
    folder.write("d.csv", "0,1,0\n1,0,0\n0,1,0\n1,0,0");
    folder.write("e.csv", ",file,Label\n0,\"a,1\",1\n1,b,cat\n2,c,wild dog\n3,d,0");
    let rows = "False;False;True\nTrue;False;False\n".repeat(2);
    folder.write("f.csv", format!("cat;fox;wild dog\n{rows}"));
    for truth in ["hot.npy", "column.npy", "a.csv", "b.txt", "c.txt", "d.csv", "e.csv", "f.csv"] {
        let line = format!("validate m.tflite --input x.csv --labels labels.txt --truth {truth}");
        assert_eq!(folder.json(&line)[0]["confusion_matrix"][1], json!([0, 1, 1]), "{truth}");
    }
    for (truth, words) in [
        ("1\n0\n1", &["3 answers", "4 samples"][..]),
        ("label\n1\n0", &["2 answers", "4 samples"]),
        ("id,label\n1,1\n2,\n3,1\n4,0", &["line 3", "is not a class"]),
        ("1\n2\n3\n1", &["line 3", "0 to 2"]),
        ("1\n0.5\n1\n1", &["line 2", "0.5"]),
        ("#N/A\n0\n1\n1", &["line 1", "#N/A"]),
        ("0,1,0\n1,1,0\n0,1,0\n1,0,0", &["line 2", "one-hot"]),
    ] {
        folder.write("y.csv", truth).fails("validate m.tflite --input x.csv --truth y.csv", words);
    }
}

#[test]
fn a_single_score_is_compared_with_a_threshold() {
    let folder = Folder::with("float32");
    folder.write("m.tflite", fs::read(in_project("cli/tests/files/identity_1x1.tflite")).unwrap());
    folder.write("x.csv", "0.9\n0.2\n-1").write("y.txt", "1\n1\n0");
    let line = "validate m.tflite --input x.csv --truth y.txt";
    assert_eq!(folder.json(line)[0]["confusion_matrix"], json!([[1, 0], [1, 1]]));
    assert_eq!(folder.json(&format!("{line} --threshold -0.5"))[0]["accuracy"], 1.0);
}

#[test]
fn state_is_reset_between_samples_and_streaming_changes_nothing() {
    let folder = Folder::with("models/digits");
    let line = "validate m.tflite --input input_0.npy --truth labels.npy --against m.tflite";
    let (_, _, scores) = folder.read_array("after_reset.npy");
    let best = |row: &[u8]| (0..10).rev().max_by_key(|&class| row[class] as i8).unwrap() as u8;
    let classes: Vec<_> = scores.chunks(10).map(best).collect();
    folder.array("labels.npy", "|u1", &format!("{},", classes.len()), &classes);
    for options in ["", "--frames 7"] {
        let report = &folder.json(&format!("{line} {options}"))[0];
        assert_eq!([&report["accuracy"], &report["agreement"]], [1.0, 1.0]);
        assert_eq!(report["rms_error"], 0.0);
        assert_eq!(report["error_grows_at"], json!(null));
    }
    // With state carried over, the same sample would give other scores the second time.
    let (_, _, inputs) = folder.read_array("input_0.npy");
    folder.array("x.npy", "|i1", "2,28,28", &inputs[..784].repeat(2)).array(
        "one.npy",
        "|i1",
        "28,28",
        &inputs[..784],
    );
    fs::copy(in_project("cli/tests/models/digits_zeros.tflite"), folder.path("zeros.tflite"))
        .unwrap();
    let error = |x| {
        folder.json(&format!("validate m.tflite -i {x} --against zeros.tflite"))[0]["rms_error"]
            .as_f64()
            .unwrap()
    };
    assert!((error("x.npy") - error("one.npy")).abs() < 1e-12);
    folder.fails(&format!("{line} --frames 5"), &["equal consecutive pieces"]);
}

#[test]
fn the_layer_that_adds_the_error_is_named() {
    let folder = three_classes();
    fs::copy(in_project("cli/tests/models/scores_int8.tflite"), folder.path("q.tflite")).unwrap();
    // The int8 model's input has steps of 0.5, and its last layer has steps of 2.
    folder.write("x.csv", "1.2,4,2\n6,3.5,0\n").write("y.txt", "1\n1");
    let line = "validate q.tflite --input x.csv --against m.tflite --truth y.txt";
    let report = &folder.json(line)[0];
    let rms = |errors: &[f64]| (errors.iter().map(|e| e * e).sum::<f64>() / 6.0).sqrt();
    let is_near = |value: &serde_json::Value, to: f64| (value.as_f64().unwrap() - to).abs() < 1e-6;
    assert!(is_near(&report["rms_error"], rms(&[0.8, 0.5])), "{report}");
    assert!(is_near(&report["layers"][0]["rms_error"], rms(&[0.2])), "{report}");
    assert_eq!([&report["agreement"], &report["against_accuracy"]], [1.0, 0.5]);
    assert_eq!(report["error_grows_at"]["operator"], "QUANTIZE");
    assert!(folder.succeeds(line).stdout.contains("grows most at operator 1 (QUANTIZE)"));

    // Stored values reach the float model as the real numbers that they stand for.
    folder.array("stored.npy", "|i1", "2,3", &[4i8, 8, 0, 12, 4, 0]);
    assert_eq!(
        folder.json("validate q.tflite -i stored.npy --against m.tflite")[0]["rms_error"],
        0.0
    );
    fs::copy(in_project("cli/tests/models/int16.tflite"), folder.path("other.tflite")).unwrap();
    folder.fails("validate q.tflite -i x.csv --against other.tflite", &["[1, 4]", "[1, 3]"]);
}

#[test]
fn the_picture_shows_the_counts_and_keeps_labels_as_text() {
    let folder = three_classes();
    folder.write("labels.txt", "cat\n<script>&\nfox");
    folder.succeeds("validate m.tflite -i x.csv --truth y.npy --labels labels.txt --svg a.svg");
    let svg = fs::read_to_string(folder.path("a.svg")).unwrap();
    assert!(svg.contains("<title>&lt;script&gt;&amp; predicted as fox: 1 of 2</title>"));
    assert!(!svg.contains("<script>"));
}

#[test]
fn the_library_gives_the_commands_reports_from_memory() {
    let folder = three_classes();
    let model = Model::new("m", &fs::read(folder.path("m.tflite")).unwrap(), Default::default());
    let array = |shape: &[usize], bytes: &[u8]| Source::Array {
        name: "array".into(),
        array: Array { dtype: DType::U8, shape: shape.into(), bytes: bytes.into() },
    };
    let request = validate::Request {
        inputs: &[array(&[4, 3], &[1, 3, 2, 5, 4, 3, 0, 0, 1, 2, 2, 0])],
        truth: Some(&array(&[4], &[1, 0, 1, 0])),
        ..Default::default()
    };
    assert_eq!(
        json!(validate::report(&model, &request).unwrap()),
        folder.json("validate m.tflite --input x.csv --truth y.npy")[0]
    );
    assert_eq!(
        json!(check::report(&model, &Default::default()).unwrap()),
        folder.json("check m.tflite")[0]
    );
}
