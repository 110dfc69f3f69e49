//! The int8 kernels.

mod cases;
pub mod layers;
pub mod products;
pub mod scalars;
