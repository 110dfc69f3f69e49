//! The inner loops, once for each instruction set.
//!
//! The drivers in [`crate::int8`], [`crate::nn`] and [`crate::recurrent`] check their arguments and
//! loop over the shapes. They reach a back end only through [`interface`], which declares every
//! function that a back end provides.
//!
//! To add a core:
//!
//! 1. Add a folder here. Its `mod.rs` names each module of [`interface`]: either its own
//!    (`pub mod add;`) or the default (`pub use super::portable::add;`).
//! 2. Select it below and in `build.rs`.
//! 3. Give it a [`tiling::Tiling`], so that the planner knows its tile and scratch sizes.
//! 4. Run `cargo xtask differential --board NAME`.

#[allow(dead_code, reason = "a core uses either `conv` or `strip`, and only some use the rest")]
mod interface;
#[allow(dead_code, unused_imports, reason = "each back end replaces some of it")]
mod portable;
mod preconditions;
pub(crate) mod tiling;

pub(crate) use interface::*;

// rustfmt does not follow a `mod` inside `cfg_select!`, so the back ends are declared here.
#[cfg(any(backend = "armv6m", backend = "armv7m", backend = "rv32"))]
#[macro_use]
mod packed;

#[cfg(backend = "armv6m")]
mod armv6m;
#[cfg(backend = "armv7m")]
mod armv7m;
#[cfg(backend = "dsp")]
mod dsp;
#[cfg(backend = "helium")]
mod helium;
#[cfg(backend = "rv32")]
mod rv32;
#[cfg(backend = "rvv")]
mod rvv;
#[cfg(any(backend = "helium", backend = "rvv"))]
mod vector;

// `native` is this build's back end. `packed` serves three cores, and calls into `cpu`.
cfg_select! {
    backend = "dsp" => { use dsp as native; }
    backend = "helium" => { use helium as native; }
    backend = "rvv" => { use rvv as native; }
    backend = "armv6m" => { use {armv6m as cpu, packed as native}; }
    backend = "armv7m" => { use {armv7m as cpu, packed as native}; }
    backend = "rv32" => { use {packed as native, rv32 as cpu}; }
    _ => { use portable as native; }
}
