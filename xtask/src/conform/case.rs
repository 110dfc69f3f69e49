//! Finding and reading conformance cases.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use goldcrest_arrays::{Array, npy};
use serde::Deserialize;

use super::compare::Tolerance;
use crate::jobs::{Job, Session};

/// The ending of an archive of cases.
pub const PACK: &str = ".tar.gz";

/// A model, its inputs, and the expected result.
pub struct Case {
    pub path: PathBuf,
    pub job: Job,
    pub expected: Expected,
}

pub enum Expected {
    /// Loading must fail, for this fault.
    Refusal(String),
    /// Every output of every run, in order, each with a label for messages.
    Outputs(Vec<(String, Array)>, Tolerance),
}

#[derive(Deserialize)]
struct Description {
    refuse: Option<String>,
    #[serde(default)]
    atol: f64,
    #[serde(default)]
    rtol: f64,
}

/// The files of cases, by path. An archive stands for the folder of the same name.
#[derive(Default)]
pub struct Files(pub BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    /// Reads every file under `root` that can belong to a case.
    pub fn read(root: &Path) -> Result<Self> {
        let mut files = Self::default();
        for entry in walkdir::WalkDir::new(root).follow_links(true) {
            let path = entry?.into_path();
            let name = path.to_string_lossy();
            let context = || format!("cannot read {name}");
            if let Some(folder) = name.strip_suffix(PACK) {
                files.unpack(&path, folder.as_ref()).with_context(context)?;
            } else if [".json", ".npy", ".tflite"].iter().any(|end| name.ends_with(end)) {
                files.0.insert(path.clone(), fs::read(&path).with_context(context)?);
            }
        }
        Ok(files)
    }

    fn unpack(&mut self, archive: &Path, folder: &Path) -> Result<()> {
        let stream = flate2::read::GzDecoder::new(fs::File::open(archive)?);
        for entry in tar::Archive::new(stream).entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            entry.read_to_end(&mut bytes)?;
            self.0.insert(folder.join(entry.path()?), bytes);
        }
        Ok(())
    }

    /// The folders that hold a case.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().filter(|path| path.ends_with("case.json")).filter_map(|path| path.parent())
    }

    /// The files in `folder` and in the folders below it.
    pub fn under(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Vec<u8>)> {
        self.0.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The case in `folder`.
    pub fn case(&self, folder: &Path) -> Result<Case> {
        let file = |name| self.0.get(&folder.join(name)).with_context(|| format!("no {name}"));
        let Description { refuse, atol, rtol } =
            serde_json::from_slice(file("case.json")?).context("case.json")?;
        let mut job = Job { model: file("model.tflite")?.clone(), sessions: Vec::new() };
        if let Some(fault) = refuse {
            return Ok(Case { path: folder.into(), job, expected: Expected::Refusal(fault) });
        }

        let mut expected = Vec::new();
        for (signature, folder) in self.signatures(folder) {
            let (inputs, outputs) = (self.arrays(folder, "input")?, self.arrays(folder, "output")?);
            let count = outputs.first().context("no output_0.npy")?.len();
            let is_even = inputs.iter().chain(&outputs).all(|runs| runs.len() == count);
            ensure!(
                is_even && count > 0,
                "the arrays must hold the same number of runs, at least 1"
            );
            let place = signature.map(|key| format!("signature {key}, ")).unwrap_or_default();
            for run in 0..count {
                expected.extend(outputs.iter().enumerate().map(|(index, runs)| {
                    (format!("{place}run {run}, output {index}"), runs[run].clone())
                }));
            }
            let inputs_of = |run: usize| inputs.iter().map(|r| r[run].bytes.clone()).collect();
            let runs = (0..count).map(inputs_of).collect();
            job.sessions.push(Session { signature: signature.map(Into::into), runs });
        }
        let expected = Expected::Outputs(expected, Tolerance { atol, rtol });
        Ok(Case { path: folder.into(), job, expected })
    }

    /// Each signature's key and the folder of its arrays, the model's default one first.
    fn signatures<'a>(&'a self, case: &'a Path) -> Vec<(Option<&'a str>, &'a Path)> {
        let keyed = self.under(case).filter_map(|(path, _)| {
            let folder = path.parent()?;
            let key = folder.file_name()?.to_str()?.strip_prefix("signature_")?;
            (folder.parent() == Some(case)).then_some((Some(key), folder))
        });
        let mut all: Vec<_> = [(None, case)].into_iter().chain(keyed).collect();
        all.dedup();
        all
    }

    /// `<role>_0.npy`, `<role>_1.npy` and so on, each split into runs.
    fn arrays(&self, folder: &Path, role: &str) -> Result<Vec<Vec<Array>>> {
        (0..)
            .map(|index| format!("{role}_{index}.npy"))
            .map_while(|name| Some((self.0.get(&folder.join(&name))?, name)))
            .map(|(bytes, name)| {
                npy::read(bytes.clone()).and_then(|runs| runs.unstack()).context(name)
            })
            .collect()
    }
}
