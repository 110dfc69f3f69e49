//! What `run` prints, and how it ends.

use std::process::Stdio;

use serde_json::json;

use crate::Folder;

#[test]
fn labels_read_the_same_however_they_were_saved() {
    let folder = Folder::with("int8");
    folder.write("a.csv", "1,3,2\n5,4,5");
    for file in [
        "cat\ndog\nwild fox",
        "\u{feff}cat \r\ndog\r\n\r\nwild fox\r\n\r\n",
        "0 cat\n1 dog\n2 wild fox\n",
        "\"cat\"\n\"dog\"\n\"wild fox\"\n",
        "cat, dog, wild fox\n",
        "cat,,\ndog,,\nwild fox,,\n,,\n",
    ] {
        let stdout = folder
            .write("l.txt", file)
            .succeeds("run m.tflite --input a.csv --labels l.txt --top 2")
            .stdout;
        assert!(
            stdout.ends_with("\n  dog: 3.0, wild fox: 2.0\n  cat: 5.0, wild fox: 5.0\n"),
            "{stdout}"
        );
        assert!(!stdout.contains('\x1b'));
    }
    let runs = folder.json("run m.tflite --input a.csv --labels l.txt");
    assert_eq!(
        runs[0]["outputs"][0]["top"][0],
        json!({"row": 0, "class": 1, "label": "dog", "score": 3.0})
    );
    assert_eq!(runs[0]["outputs"][0]["stored"], json!([1, 5, 3, 9, 7, 9]));
    folder.write("l.txt", "cat\ndog").refuses("a.csv --labels l.txt", &["2 labels", "3 scores"]);
    folder.write("l.txt", b"caf\xe9\ndog\nfox").refuses("a.csv --labels l.txt", &["not UTF-8"]);
}

#[test]
fn json_escapes_whatever_could_control_a_terminal() {
    let (folder, label) = (Folder::with("int8"), "a\u{9b}\u{7f}\u{202e}\u{2066}\u{2028}\u{1b}猫");
    folder.write("a.csv", "3,2,1\n0,0,0").write("l.txt", format!("{label}\nb\nc"));
    let line = "run m.tflite --input a.csv --labels l.txt";
    let stdout = folder.succeeds(&format!("{line} --json")).stdout;
    assert!(stdout.contains(r"a\u009b\u007f\u202e\u2066\u2028\u001b猫"), "{stdout}");
    assert_eq!(folder.json(line)[0]["outputs"][0]["top"][0]["label"], label);
}

#[test]
fn nan_ranks_last_and_stays_valid_json() {
    let runs = Folder::with("float32")
        .write("a.csv", "nan,-1,inf\n0,0,0")
        .json("run m.tflite --input a.csv --top 3");
    let scores: Vec<_> = (0..3).map(|rank| &runs[0]["outputs"][0]["top"][rank]["score"]).collect();
    assert_eq!(json!(scores), json!(["inf", -1.0, "NaN"]));
}

#[test]
fn steps_serve_a_model_with_no_inputs() {
    let folder = Folder::with("no_inputs");
    folder.succeeds("run m.tflite --steps 3 --out o");
    assert_eq!(
        folder.read_array("o/output_0.npy"),
        (goldcrest::DType::Bool, vec![3, 1], vec![1; 3])
    );
}

#[test]
fn a_signature_is_chosen_by_its_key() {
    let folder = Folder::with("runtime/tests/models/two_signatures");
    folder.array("a.npy", "<f4", "1,12", &[0f32; 12]);
    assert_eq!(folder.values("a.npy --signature encode")[0].len(), 5);
    folder.refuses("a.npy --signature other", &["\"decode\"", "\"encode\""]);
}

#[test]
fn an_endless_loop_and_an_absurd_arena_are_stopped() {
    Folder::with("endless")
        .write("a.csv", "1,2,3")
        .refuses("a.csv --timeout 1", &["run 0 did not end within 1 s"]);
    Folder::with("huge").refuses("a.csv", &["257 MiB", "--max-arena"]);
}

#[test]
fn a_reader_that_leaves_ends_the_work_quietly() {
    let folder = Folder::with("no_inputs");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("run m.tflite --steps 4000000000");
    let output =
        command.stdout(writer.try_clone().unwrap()).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    assert_eq!(folder.command("run absent").stderr(writer).status().unwrap().code(), Some(1));
}

#[test]
fn wrong_usage_exits_with_two() {
    let folder = Folder::with("no_inputs");
    for line in ["", "run", "run m.tflite --steps 0", "check m.tflite --core z80"] {
        assert_eq!(folder.goldcrest(line).code, Some(2), "{line}");
    }
}
