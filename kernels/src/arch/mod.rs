//! The inner loops, once for each instruction set.
//!
//! The drivers in [`crate::int8`] check the arguments and walk the shapes. What is left for a back
//! end is these families of primitives:
//!
//! | Module | Its job |
//! |---|---|
//! | `scalar` | the rounding multiply under every rescale |
//! | `bytes` | copying and clamping |
//! | `conv` | a few pixels times all filters, rescaled and stored |
//! | `strip` | on vector cores, in place of `conv`: gathering many patches, and multiplying them |
//! | `depthwise` | a run of pixels that share one list of taps |
//! | `sliding` | a 3x3 depthwise window over a staged band, where the layout asks for it |
//! | `matvec` | a matrix times one prepared vector, into raw sums; rescaling such sums |
//! | `batch` | a matrix times a few prepared vectors, into raw sums |
//! | `sums` | starting sums from their biases, and folding a zero point into those |
//! | `product` | a small, dense matrix times one prepared vector, written and not added |
//! | `pool` | one pixel of a pool |
//! | `add` | the sum of two tensors |
//! | `lstm` | an integer LSTM's gate arithmetic, on runs of cells |
//! | `float` | a float matrix times a vector |
//!
//! [`portable`] defines and documents each. A back end replaces the families that it can do better
//! by naming them below, and states in its [`layout::Layout`] what prepare must know of them. The
//! twins then test it through the drivers.

pub(crate) mod layout;
#[allow(dead_code, unused_imports, reason = "each back end replaces some of it")]
mod portable;

cfg_select! {
    backend = "dsp" => { pub(crate) use dsp::sliding; }
    any(backend = "armv6m", backend = "rv32") => { pub(crate) use packed::sliding; }
    _ => { pub(crate) use portable::sliding; }
}

cfg_select! {
    backend = "dsp" => {
        mod dsp;
        pub(crate) use dsp::{add, batch, bytes, conv, depthwise, float, lstm, matvec, pool, scalar};
    }
    backend = "helium" => {
        mod helium;
        mod vector;
        pub(crate) use helium::{add, bytes, depthwise, lstm, matvec, pool};
        pub(crate) use portable::{batch, conv, float, scalar};
    }
    backend = "rvv" => {
        mod rvv;
        mod vector;
        pub(crate) use portable::{conv, float, scalar};
        pub(crate) use rvv::{add, batch, bytes, depthwise, lstm, matvec, pool};
    }
    any(backend = "armv6m", backend = "rv32") => {
        #[macro_use]
        mod packed;
        cfg_select! {
            backend = "armv6m" => {
                mod armv6m;
                use armv6m as cpu;
            }
            _ => {
                mod rv32;
                use rv32 as cpu;
            }
        }
        pub(crate) use cpu::scalar;
        pub(crate) use packed::{batch, bytes, conv, depthwise, matvec};
        pub(crate) use portable::{add, float, lstm, pool};
    }
    _ => {
        pub(crate) use portable::{add, batch, bytes, conv, depthwise, float, lstm, matvec, pool, scalar};
    }
}

cfg_select! {
    backend = "helium" => { pub(crate) use helium::{strip, sums}; }
    backend = "rvv" => { pub(crate) use rvv::{strip, sums}; }
    any(backend = "armv6m", backend = "rv32") => { pub(crate) use {packed::sums, portable::strip}; }
    _ => { pub(crate) use portable::{strip, sums}; }
}

cfg_select! {
    backend = "dsp" => { pub(crate) use dsp::product; }
    any(backend = "armv6m", backend = "rv32") => { pub(crate) use packed::product; }
    _ => { pub(crate) use portable::product; }
}
