//! Makes random, damaged and oversized models. docs/robustness.md says how they are used.

pub mod builder;
pub mod calibration;
mod choices;
pub mod compare;
mod convert;
mod dsp_bounds;
mod edges;
mod encode;
pub mod float_cell;
pub mod fuzzed;
mod integer_cell;
mod layer;
mod lstm;
mod mixed;
mod mutate;
mod network;
mod scalar_bounds;
pub mod sized;
pub mod sliding;
pub mod variant;
mod vector_bounds;

pub use choices::Choices;
pub use dsp_bounds::DspBound;
pub use integer_cell::integer_cell;
pub use layer::layer;
pub use lstm::lstm;
pub use mutate::mutant;
pub use network::network;
pub use scalar_bounds::ScalarBound;
pub use vector_bounds::VectorBound;
