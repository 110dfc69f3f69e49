//! `cargo xtask pack`: many small cases as one file.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::case::{Files, PACK};

#[derive(clap::Args)]
pub struct Args {
    /// The folder of cases
    dir: PathBuf,
    /// The .tar.gz file to write
    archive: PathBuf,
}

/// The same cases always give the same bytes: files are in order, with no times or owners.
pub fn run(Args { dir, archive }: &Args) -> Result<()> {
    ensure!(archive.to_string_lossy().ends_with(PACK), "the archive's name must end in {PACK}");
    let files = Files::read(dir)?;
    ensure!(files.folders().next().is_some(), "{} holds no case.json", dir.display());
    let mut tar = tar::Builder::new(GzEncoder::new(File::create(archive)?, Compression::default()));
    for (path, bytes) in &files.0 {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, path.strip_prefix(dir)?, &bytes[..])?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}
