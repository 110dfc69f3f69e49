//! Writes the results as .npy files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use goldcrest::{Tensor, TensorInfo};
use tempfile::SpooledTempFile;

use crate::{npy, text};

/// An output is kept in memory up to this many bytes.
const SPOOL_BYTES: usize = 1 << 20;

/// Holds the results aside until the last run has ended, so that a failure leaves no partial file.
pub struct Saver {
    dir: PathBuf,
    drafts: Vec<BufWriter<SpooledTempFile>>,
}

impl Saver {
    pub fn new(dir: &Path, outputs: &[TensorInfo], runs: Option<usize>) -> Result<Self> {
        fs::create_dir_all(dir)
            .with_context(|| format!("cannot make the folder {}", text::path(dir)))?;
        let drafts = outputs.iter().map(|info| {
            let axes = info.shape().iter().map(|&axis| u64::from(axis));
            let shape: Vec<_> = runs.map(|runs| runs as u64).into_iter().chain(axes).collect();
            let mut draft = BufWriter::new(tempfile::spooled_tempfile_in(SPOOL_BYTES, dir));
            npy::write_header(&mut draft, info.dtype(), &shape)?;
            Ok(draft)
        });
        Ok(Self { dir: dir.into(), drafts: drafts.collect::<Result<_>>()? })
    }

    pub fn append(&mut self, results: &[Tensor]) -> Result<()> {
        let mut pairs = self.drafts.iter_mut().zip(results);
        let written = pairs.try_for_each(|(draft, result)| draft.write_all(result.bytes()));
        written.with_context(|| format!("cannot write in {}", text::path(&self.dir)))
    }

    pub fn finish(self) -> Result<()> {
        for (index, mut draft) in self.drafts.into_iter().enumerate() {
            let path = self.dir.join(format!("output_{index}.npy"));
            let copied =
                draft.rewind().and_then(|()| io::copy(draft.get_mut(), &mut File::create(&path)?));
            copied.with_context(|| format!("cannot write {}", text::path(&path)))?;
            text::tell(format_args!("Wrote {}", text::path(&path)));
        }
        Ok(())
    }
}
