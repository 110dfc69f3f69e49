//! Scalar RV32IM, under the loops of [`super::packed`].
//!
//! Registers are plenty, so the compiler allocates them and writes the loops. The assembly only
//! fixes the order of a few instructions, so that no load is used by the very next one and no more
//! values are loaded ahead than there are registers for.

pub mod depthwise;
pub mod matvec;
pub mod tile;

/// The multiplies under every rescale.
pub mod scalar {
    pub use crate::arch::portable::scalar::add_high_product;

    /// `a * b / 2^32`, rounded down.
    #[inline(always)]
    pub fn high_product(a: i32, b: i32) -> i32 {
        ((i64::from(a) * i64::from(b)) >> 32) as i32
    }

    pub use high_product as positive_high_product;
}
