//! The peer's figures, from bench/baselines.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::boards::Board;
use crate::paths;

#[derive(Deserialize)]
struct Identity {
    model: String,
    crc32: String,
}

/// One build of the peer, running one model.
#[derive(Clone, Deserialize)]
pub struct Build {
    core: String,
    peer: String,
    model: String,
    fastest: bool,
    pub macs: u64,
    pub setup_instructions: u64,
    pub instructions: u64,
    pub cycles: u64,
    arena_bytes: u64,
    interpreter_and_resolver_bytes: u64,
    stack_bytes: u64,
    pub flash_bytes: u64,
}

/// An operator in the fastest build.
#[derive(Clone, Deserialize)]
pub struct Layer {
    core: String,
    model: String,
    pub index: usize,
    pub operator: String,
    pub shape: String,
    pub macs: u64,
    pub instructions: u64,
    pub cycles: u64,
}

/// What the peer does with one model on one core.
pub struct Peer {
    pub fastest: Build,
    /// The code of its `-Os` build, where there is one.
    pub smallest_code: Option<u64>,
    pub layers: Vec<Layer>,
}

impl Build {
    pub fn ram_bytes(&self) -> u64 {
        self.arena_bytes + self.interpreter_and_resolver_bytes + self.stack_bytes
    }
}

/// The rows of a CSV file, whose path is from the project's root.
pub fn read_csv<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<Vec<T>> {
    let path = paths::root().join(path);
    let rows = csv::Reader::from_path(&path).and_then(|mut file| file.deserialize().collect());
    rows.with_context(|| format!("cannot read {}", path.display()))
}

fn identities() -> Result<Vec<Identity>> {
    read_csv("bench/baselines/files.csv")
}

/// The models that have a baseline.
pub fn model_names() -> Result<Vec<String>> {
    Ok(identities()?.into_iter().map(|identity| identity.model).collect())
}

impl Peer {
    /// The baseline for the file that holds `model`, whatever its name.
    pub fn of_file(board: &Board, model: &[u8]) -> Result<Option<Self>> {
        let crc32 = format!("{:08x}", crc32fast::hash(model));
        let identity = identities()?.into_iter().find(|identity| identity.crc32 == crc32);
        identity.map_or(Ok(None), |identity| Self::named(board, &identity.model))
    }

    pub fn named(board: &Board, model: &str) -> Result<Option<Self>> {
        let Some(core) = board.meter.as_ref().map(|meter| meter.peer) else { return Ok(None) };
        let mut builds: Vec<Build> = read_csv("bench/baselines/models.csv")?;
        builds.retain(|build| build.core == core && build.model == model);
        let mut layers: Vec<Layer> = read_csv("bench/baselines/layers.csv")?;
        layers.retain(|layer| layer.core == core && layer.model == model);
        let small = builds.iter().find(|build| build.peer.ends_with("-small"));
        let smallest_code = small.map(|build| build.flash_bytes);
        let fastest = builds.into_iter().find(|build| build.fastest);
        Ok(fastest.map(|fastest| Self { fastest, smallest_code, layers }))
    }
}
