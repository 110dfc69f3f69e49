//! Reading files, within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

const MAX_MIB: u64 = 1024;
/// A table of text takes many times its size once it is parsed.
const MAX_TEXT_MIB: usize = 64;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, limit) = (File::open(path)?, MAX_MIB << 20);
    let mut bytes = Vec::new();
    // A pipe does not know its length.
    let fits = file.metadata()?.len() <= limit
        && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
    ensure!(fits, "it is larger than the limit of {MAX_MIB} MiB");
    Ok(bytes)
}

/// UTF-8, or UTF-16 with a byte-order mark, with `\n` at the end of each line. Bytes that are
/// neither become U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<String> {
    ensure!(
        bytes.len() <= MAX_TEXT_MIB << 20,
        "it is larger than the limit of {MAX_TEXT_MIB} MiB for text"
    );
    let text = encoding_rs::UTF_8.decode(bytes).0;
    ensure!(!text.contains('\0'), "it is not UTF-8 text; save it as that");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
