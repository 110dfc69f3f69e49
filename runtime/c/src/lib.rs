//! The C interface of goldcrest. Its comments become those of `include/goldcrest.h`, and
//! docs/c.md is the manual.
//!
//! # Safety
//! Every function has the one contract that heads the header: a pointer is null, or valid for its
//! type and length, and calls on one interpreter do not overlap.
#![no_std]
#![allow(clippy::missing_safety_doc)]

// On a PC the standard library supplies the panic handler.
#[cfg(not(target_os = "none"))]
extern crate std;

mod error;
mod interpreter;
mod state;
mod status;
mod tensor;

pub use error::*;
pub use interpreter::*;
pub use state::*;
pub use status::*;
pub use tensor::*;

#[cfg(one_model)]
#[goldcrest::requirements(env("GOLDCREST_MODEL"))]
struct Needs;

/// cbindgen:ignore
const OPERATORS: &[goldcrest::Operator] = cfg_select! {
    one_model => Needs::OPERATORS,
    _ => goldcrest::ops::ALL,
};

/// No model or data leads here. Memory that was overwritten may, and the firmware's fault handler
/// is the place to hear of it.
#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: an undefined instruction traps, and the loop holds a handler that returns.
    unsafe {
        cfg_select! {
            target_arch = "arm" => core::arch::asm!("2: udf #0", "b 2b", options(noreturn)),
            _ => core::arch::asm!("2: unimp", "j 2b", options(noreturn)),
        }
    }
}

/// The `len` elements at `start`.
unsafe fn slice<'a, T>(start: *const T, len: usize) -> Result<&'a [T], Status> {
    // SAFETY: the crate's contract.
    unsafe { core::ptr::slice_from_raw_parts(start, len).as_ref() }.ok_or(Status::BadArgument)
}

/// The `len` elements at `start`, to write.
unsafe fn slice_mut<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T], Status> {
    // SAFETY: the crate's contract.
    unsafe { core::ptr::slice_from_raw_parts_mut(start, len).as_mut() }.ok_or(Status::BadArgument)
}
