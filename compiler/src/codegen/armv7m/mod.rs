//! The inner loops for Thumb-2 without SIMD, under the generators in [`scalar`](super::scalar).
//!
//! These cores share the emitter, the registers and the dense loop of [`armv6m`](super::armv6m).
//! They add `mla`, `smull` and signed loads at an offset. The estimates count `mla` as one cycle, as
//! on the Cortex-M33; the M3 takes two.

mod depthwise;
mod gemm;
mod requantize;

use super::armv6m::Thumb;
use super::{Backend, scalar};

pub(super) static BACKEND: Backend = Backend {
    generators: &[
        scalar::conv::candidates::<Armv7m>,
        scalar::winograd::candidates::<Armv7m>,
        scalar::dense::candidates::<Armv7m>,
        scalar::depthwise::candidates::<Armv7m>,
        scalar::pool::candidates::<Armv7m>,
        scalar::add::candidates::<Armv7m>,
    ],
};

/// Writes ARMv7-M code.
pub(super) type Armv7m = Thumb<true>;
