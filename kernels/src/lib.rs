//! The arithmetic kernels of the goldcrest runtime. They work on slices.
//!
//! Only [`math`] is public. The hidden modules serve the runtime, and change with it. Nothing here
//! depends on a file format, an arena or a board.
//!
//! No kernel panics. One that returns an `Option` returns `None` if its slices do not match its shapes.
#![no_std]

#[cfg(test)]
extern crate std;

pub mod math;

mod arch;
#[doc(hidden)]
pub mod decode;
#[doc(hidden)]
pub mod elementwise;
mod extent;
#[doc(hidden)]
pub mod fixed;
#[doc(hidden)]
pub mod in_out;
#[doc(hidden)]
pub mod int8;
#[doc(hidden)]
pub mod isa;
#[doc(hidden)]
pub mod movement;
#[doc(hidden)]
pub mod nn;
#[doc(hidden)]
pub mod recurrent;
#[doc(hidden)]
pub mod signal;
#[doc(hidden)]
pub mod slices;
#[doc(hidden)]
pub mod unary;
#[doc(hidden)]
pub mod window;
