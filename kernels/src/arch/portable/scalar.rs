//! The multiply under every rescale.

/// `addend + a * b / 2^32`, with halves rounded up, wrapping.
#[inline(always)]
pub fn add_high_product(a: i32, b: i32, addend: i32) -> i32 {
    addend.wrapping_add(((i64::from(a) * i64::from(b) + (1 << 31)) >> 32) as i32)
}
