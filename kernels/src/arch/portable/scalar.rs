//! The arithmetic for requantisation.

use crate::unary::Integer;

/// Implements [`crate::arch::scalar::add_high_product`].
#[inline(always)]
pub fn add_high_product(a: i32, b: i32, addend: i32) -> i32 {
    addend.wrapping_add(((i64::from(a) * i64::from(b) + (1 << 31)) >> 32) as i32)
}

/// Returns `a * b / 2^32`, rounded down.
#[inline(always)]
pub fn high_product(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b)) >> 32) as i32
}

pub use high_product as positive_high_product;

/// Implements [`crate::arch::scalar::saturate_i16`].
#[inline(always)]
pub fn saturate_i16(value: i32) -> i16 {
    i16::saturate(value)
}
