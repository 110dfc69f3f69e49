//! Runs `.tflite` models on Cortex-M and RISC-V microcontrollers, with no heap.
//!
//! ```
//! use goldcrest::{Arena, Interpreter, ops};
//! # fn classify(model: &[u8], pixels: &[f32]) -> Result<usize, Box<dyn core::error::Error>> {
//!
//! let mut arena = Arena::<4096>::new();
//! let mut net = Interpreter::new(model, &mut arena, ops::ALL)?;
//! net.input(0)?.quantize_from(pixels)?;
//! net.run()?;
//! let (class, _score) = net.output(0)?.argmax()?;
//! # Ok(class) }
//! ```
//!
//! # Features
//! - `defmt`: errors implement `defmt::Format`.
//! - `dsp`, `helium`, `rvv`: the kernels for a Cortex-M33 with DSP, a Cortex-M55 or M85, and RISC-V
//!   vectors. The names of these targets do not say what the core has; on other targets the right
//!   kernels are the default and the features do nothing.
#![no_std]
#![deny(unsafe_code)]

mod arena;
pub mod audio;
#[allow(unsafe_code)]
mod compiled;
pub mod custom;
mod error;
mod instance;
mod interpreter;
mod observer;
mod options;
mod resume;
mod run;
mod state;
#[allow(unsafe_code)]
mod take_once;
mod tensor;
mod typed;

pub use arena::Arena;
pub use error::TensorError;
pub use goldcrest_kernels::math;
pub use goldcrest_macros::{front_end, model, requirements};
pub use goldcrest_plan::dtype::{DType, TypeSet};
pub use goldcrest_plan::error::{Fault, FileKind, LoadError, Problem, RunError, Site, Slot};
pub use goldcrest_plan::limits::Limit;
pub use goldcrest_plan::operator::Operator;
pub use half::{bf16, f16};
pub use interpreter::Interpreter;
pub use observer::{Layer, Observer};
pub use options::Options;
pub use run::Progress;
pub use state::StateError;
pub use tensor::{Element, Quantization, Tensor, TensorInfo, TensorMut};
pub use typed::{Input, Output};

pub mod ops {
    //! The operators that an [`Interpreter`](crate::Interpreter) can be given.
    //!
    //! `goldcrest check` lists those that a model needs, and
    //! [`requirements`](crate::requirements) derives the list at compile time.
    pub use goldcrest_plan::ops::public::*;
}

/// For the macros and the project's own tools. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::arena::Aligned;
    pub use crate::compiled::{CompiledModel, GeneratedCode};
    pub use crate::instance::{Instance, State, finished};
    pub use crate::take_once::{TakeOnce, TakeOnceFrom, UninitArena};
    pub use goldcrest_kernels::isa::Isa;
    pub use goldcrest_kernels::{assembler_directive, with_native_isa};
    pub use goldcrest_macros::{expand_model, expand_requirements};
    pub use goldcrest_plan::operator::{Kernel, kernel_of, with_kernels};
    pub use goldcrest_plan::ops::compiled::CELL;
    pub use goldcrest_plan::plan::compiled::{GeneratedStep, StepForm};
}
