//! The command, run as a user would run it.

mod arrays;
mod audio;
mod check;
mod compare;
mod files;
mod firmware;
mod media;
mod quantize;
mod release_0_1;
mod results;
mod tables;
mod validate;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A folder to work in.
struct Folder(tempfile::TempDir);

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

impl Folder {
    /// A folder that holds `model` as `m.tflite`. It is the name of one in tests/models, most of
    /// which return their input, or the path of a case, whose other files are copied too.
    fn with(model: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        if model.contains('/') {
            let files = fs::read_dir(in_project(model)).unwrap().map(|file| file.unwrap());
            for file in files.filter(|file| file.path().is_file()) {
                fs::copy(file.path(), folder.0.path().join(file.file_name())).unwrap();
            }
            fs::rename(folder.path("model.tflite"), folder.path("m.tflite")).unwrap();
        } else {
            fs::copy(
                in_project(&format!("cli/tests/models/{model}.tflite")),
                folder.path("m.tflite"),
            )
            .unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes a .npy file as NumPy's documentation lays it out.
    fn array<T: bytemuck::Pod>(&self, name: &str, descr: &str, shape: &str, data: &[T]) -> &Self {
        let (descr, fortran) = descr.strip_suffix(" F").map_or((descr, "False"), |d| (d, "True"));
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
        let len = (header.len() as u16).to_le_bytes();
        self.write(
            name,
            [b"\x93NUMPY\x01\x00", &len[..], header.as_bytes(), bytemuck::cast_slice(data)]
                .concat(),
        )
    }

    /// The type, shape and bytes of a .npy file.
    fn read_array(&self, name: &str) -> (goldcrest::DType, Vec<usize>, Vec<u8>) {
        let array = goldcrest_arrays::npy::read(fs::read(self.path(name)).unwrap()).unwrap();
        (array.dtype, array.shape, array.bytes)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_goldcrest"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn goldcrest(&self, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> Outcome {
        let outcome = self.goldcrest(line);
        assert_eq!(outcome.code, Some(0), "{line}: {}", outcome.stderr);
        outcome
    }

    /// Exits with 1, and says each of `words`.
    #[track_caller]
    fn fails(&self, line: &str, words: &[&str]) -> Outcome {
        let outcome = self.goldcrest(line);
        assert_eq!(outcome.code, Some(1), "{line}: {}", outcome.stderr);
        for word in words {
            assert!(outcome.stderr.contains(word), "{word:?} is not in {:?}", outcome.stderr);
        }
        outcome
    }

    #[track_caller]
    fn json(&self, line: &str) -> Vec<Value> {
        let stdout = self.succeeds(&format!("{line} --json")).stdout;
        stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The real values of the first output, in each run on `--input {input}`.
    #[track_caller]
    fn values(&self, input: &str) -> Vec<Vec<f64>> {
        let runs = self.json(&format!("run m.tflite --input {input}"));
        runs.iter()
            .map(|run| serde_json::from_value(run["outputs"][0]["values"].clone()).unwrap())
            .collect()
    }

    #[track_caller]
    fn refuses(&self, input: &str, words: &[&str]) {
        self.fails(&format!("run m.tflite --input {input}"), words);
    }
}

const ONE_TO_SIX: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
