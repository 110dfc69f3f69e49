//! The inner loops for ARMv6-M, under the generators in [`scalar`](super::scalar).
//!
//! Most instructions take only `r0` to `r7`, and a multiply overwrites one of its operands. `add`
//! takes any register, so the accumulators are the high ones.

mod dense;
mod depthwise;
mod emitter;
mod gemm;
mod requantize;

use super::scalar::emitter::Reg;
use super::{Assembly, Backend, scalar};

pub(super) static BACKEND: Backend = Backend {
    generators: &[
        scalar::conv::candidates::<Armv6m>,
        scalar::winograd::candidates::<Armv6m>,
        scalar::dense::candidates::<Armv6m>,
        scalar::depthwise::candidates::<Armv6m>,
        scalar::pool::candidates::<Armv6m>,
        scalar::add::candidates::<Armv6m>,
    ],
};

/// Writes Thumb code, with or without the 32-bit instructions of Thumb-2.
#[derive(Default)]
pub(super) struct Thumb<const HAS_THUMB2: bool>(Assembly);

/// Writes ARMv6-M code.
pub(super) type Armv6m = Thumb<false>;

pub(super) const LOW: [Reg; 8] =
    [Reg("r0"), Reg("r1"), Reg("r2"), Reg("r3"), Reg("r4"), Reg("r5"), Reg("r6"), Reg("r7")];
/// On ARMv6-M, a record of the requantisation changes the first.
pub(super) const HIGH: [Reg; 6] =
    [Reg("lr"), Reg("r8"), Reg("r9"), Reg("r10"), Reg("r11"), Reg("r12")];
