//! The programs in `fuzz/src/bin`, and their folders in `target/fuzz`.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::Result;
use goldcrest_compiler::graph::{DType, Graph};
use goldcrest_robustness::compare::Subject;
use goldcrest_robustness::fuzzed::{self, random_bytes};

use super::folder;
use crate::robustness::seeds;

/// A larger model only makes the fuzzer slower. All but a few conformance cases are smaller.
const LARGEST_MODEL: usize = 8 << 10;
/// How many seeds are made from random bytes.
const RANDOM_SEEDS: u64 = 400;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Target {
    /// Valid and nearly valid graphs: loaded, compiled and on the reference kernels
    Graphs,
    /// Damaged .tflite files
    LoadAndRun,
    /// Compressed and sparse constants
    Weights,
    /// The quantiser's float models and calibration data
    Quantize,
    /// Saved states, and interrupted runs
    State,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(clap::ValueEnum::to_possible_value(self).ok_or(fmt::Error)?.get_name())
    }
}

impl Target {
    /// Its share of the time.
    pub fn share(self) -> u64 {
        match self {
            Self::Graphs | Self::LoadAndRun => 3,
            Self::Weights | Self::Quantize | Self::State => 1,
        }
    }

    pub fn longest_input(self) -> usize {
        match self {
            Self::LoadAndRun | Self::Quantize => LARGEST_MODEL,
            Self::Graphs | Self::Weights => 400,
            Self::State => 48,
        }
    }

    /// The model that it makes of an input, if that is not itself the model.
    pub fn subject(self, input: &[u8]) -> Option<Subject> {
        match self {
            Self::Graphs => fuzzed::graph(input),
            Self::Weights => fuzzed::encoded(input),
            Self::LoadAndRun | Self::Quantize | Self::State => None,
        }
    }

    /// The inputs that the fuzzer has found. They stay for the next run.
    pub fn corpus(self) -> Result<PathBuf> {
        folder(&format!("corpus/{self}"))
    }

    /// The inputs that have made it fail.
    pub fn failures(self) -> Result<PathBuf> {
        folder(&format!("failures/{self}"))
    }

    /// Writes the inputs to start from, and returns their folder.
    pub fn write_seeds(self) -> Result<PathBuf> {
        let random = (0..RANDOM_SEEDS).map(random_bytes);
        let inputs = match self {
            Self::Graphs | Self::Weights | Self::State => random.collect(),
            Self::LoadAndRun => small_models()?,
            Self::Quantize => {
                let cases = small_models()?.into_iter().filter(|file| has_float_input(file));
                let networks = random.filter_map(|bytes| fuzzed::float(&bytes));
                cases.chain(networks.filter(|file| file.len() <= LARGEST_MODEL)).collect()
            }
        };
        write_all(&format!("seeds/{self}"), inputs)
    }

    /// Writes the model that each failing input stands for, beside it.
    pub fn write_models_of_failures(self) -> Result<()> {
        for path in files(&self.failures()?)?.iter().filter(|path| path.extension().is_none()) {
            if let Some(subject) = self.subject(&fs::read(path)?) {
                fs::write(path.with_extension("tflite"), subject.file)?;
            }
        }
        Ok(())
    }
}

/// Writes models among which the target `state` finds those that it needs, and returns their folder.
pub fn write_models_with_state() -> Result<PathBuf> {
    let has_state = |file: &Vec<u8>| {
        goldcrest_compiler::load(file, &Default::default()).is_ok_and(|l| l.layout.state > 0)
    };
    let graphs = (0..RANDOM_SEEDS).filter_map(|seed| fuzzed::graph(&random_bytes(seed)));
    let graphs = graphs.filter(|subject| !subject.is_damaged).map(|subject| subject.file);
    write_all("models", small_models()?.into_iter().filter(has_state).chain(graphs).collect())
}

/// The files in a folder, by name.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn small_models() -> Result<Vec<Vec<u8>>> {
    let files = seeds()?.into_iter().map(|(_, file)| file);
    Ok(files.filter(|file| file.len() <= LARGEST_MODEL).collect())
}

fn has_float_input(file: &[u8]) -> bool {
    let Some(graph) = Graph::read(file).ok().filter(|graph| graph.verify().is_ok()) else {
        return false;
    };
    let main = &graph.subgraphs[0];
    main.inputs.iter().any(|&id| main[id].dtype == DType::F32)
}

/// Makes a folder hold these files and no others.
fn write_all(name: &str, files: Vec<Vec<u8>>) -> Result<PathBuf> {
    fs::remove_dir_all(folder(name)?)?;
    let folder = folder(name)?;
    for file in files {
        fs::write(folder.join(format!("{:08x}", crc32fast::hash(&file))), file)?;
    }
    Ok(folder)
}
