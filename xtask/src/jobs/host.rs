//! The worker on the host.

use std::fs::File;
use std::io::{BufReader, Read, Write};

use anyhow::Result;
use goldcrest_jobs::wire::{REPLIES, REQUESTS};

use super::file_name;

const BANK_BYTES: usize = 256 << 20;

struct Files {
    requests: BufReader<File>,
    replies: File,
}

impl goldcrest_jobs::Streams for Files {
    fn read(&mut self, buffer: &mut [u8]) -> bool {
        self.requests.read_exact(buffer).is_ok()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.replies.write_all(bytes).expect("the replies can be written");
    }
}

/// Carries out the requests in the current directory.
pub fn serve() -> Result<()> {
    let requests = BufReader::new(File::open(file_name(REQUESTS))?);
    let mut files = Files { requests, replies: File::create(file_name(REPLIES))? };
    let mut banks = [(); 2].map(|()| vec![0u64; BANK_BYTES / 8]);
    goldcrest_jobs::serve(&mut files, banks.each_mut().map(|bank| bytemuck::cast_slice_mut(bank)));
    Ok(())
}
