//! A test program's arguments, which xtask leaves in a file.

use semihosting::fs::File;
use semihosting::io::Read;

/// Reads the words of the file into `buffer`.
pub fn read(buffer: &mut [u8]) -> impl Iterator<Item = &str> {
    let mut file = File::open(c"orders").expect("xtask wrote the orders");
    let len = file.read(buffer).expect("the orders can be read");
    str::from_utf8(&buffer[..len]).expect("the orders are text").lines()
}
