//! Makes damaged and oversized models. docs/robustness.md says how they are used.

mod edges;
pub mod model;
mod mutate;
mod read;
pub mod sized;
mod write;

pub use mutate::mutant;
