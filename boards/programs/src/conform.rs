//! Runs any number of models that it reads through semihosting, with every operator linked.

use goldcrest_board::Testbed;
use goldcrest_jobs::wire::{REPLIES, REQUESTS};
use semihosting::fs::File;
use semihosting::io::{Read, Write};

struct Files {
    requests: File,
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

/// Carries out xtask's requests.
pub fn main(mut board: impl Testbed) -> ! {
    let requests = File::open(REQUESTS).expect("xtask wrote the requests");
    let replies = File::create(REPLIES).expect("the folder is writable");
    goldcrest_jobs::serve(&mut Files { requests, replies }, board.enter_test_mode());
    board.exit(true)
}
