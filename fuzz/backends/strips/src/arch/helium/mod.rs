//! The plain Rust loops, in place of Helium's assembly.

pub use super::portable::*;
