//! ARMv6-M, under the loops of [`super::packed`].
//!
//! Only eight registers can load or multiply, but any can be added to. The compiler leaves the high
//! ones idle, so the hot loops are assembly and keep their sums there. An unrolled body is entered
//! part of the way through, so that any depth runs at the unrolled speed.
//!
//! `asm!` cannot name `r6` and `r7`, so the loops save them on the stack. It also takes a block's
//! size from its lines when it places branches and constants, so bodies are repeated by macro and
//! not by `.rept`.

pub mod depthwise;
pub mod matvec;
pub mod scalar;
pub mod tile;
