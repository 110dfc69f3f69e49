//! Every primitive in plain Rust: the definition of each, and the default for any core.

pub mod add;
pub mod batch;
pub mod bytes;
pub mod conv;
pub mod depthwise;
pub mod float;
pub mod lstm;
pub mod matvec;
pub mod pool;
pub mod product;
pub mod scalar;
pub mod sliding;
pub mod strip;
pub mod sums;
