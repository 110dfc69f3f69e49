//! The arithmetic for requantisation. `muls` returns only the low 32 bits, so the multiplies work on
//! 16-bit halves.

/// `(a * b + rounding * 2^16) / 2^32`, rounded down. With `rounding` up to 2^15 no sum overflows.
#[inline(always)]
fn by_halves(a: i32, b: i32, rounding: i32) -> i32 {
    let (a_high, a_low, b_high, b_low) = (a >> 16, a & 0xffff, b >> 16, b & 0xffff);
    let lowest = (a_low as u32 * b_low as u32) >> 16;
    let first = a_high * b_low + lowest as i32 + rounding;
    let second = a_low * b_high + (first & 0xffff);
    a_high * b_high + (first >> 16) + (second >> 16)
}

/// `a * b / 2^32`, rounded down.
#[inline(always)]
pub fn high_product(a: i32, b: i32) -> i32 {
    by_halves(a, b, 0)
}

/// [`high_product`] for non-negative values. Their middle terms can be added without overflow.
#[inline(always)]
pub fn positive_high_product(a: i32, b: i32) -> i32 {
    let (a, b) = (a as u32, b as u32);
    let (a_high, a_low, b_high, b_low) = (a >> 16, a & 0xffff, b >> 16, b & 0xffff);
    let middle = (a_high * b_low + ((a_low * b_low) >> 16)).wrapping_add(a_low * b_high);
    (a_high * b_high + (middle >> 16)) as i32
}

/// `addend + a * b / 2^32`, with halves rounded up, wrapping.
#[inline(always)]
pub fn add_high_product(a: i32, b: i32, addend: i32) -> i32 {
    addend.wrapping_add(by_halves(a, b, 1 << 15))
}

/// Implements [`crate::arch::scalar::saturate_i16`]. A clamp would load both limits for each value.
#[inline(always)]
pub fn saturate_i16(value: i32) -> i16 {
    if i32::from(value as i16) == value {
        return value as i16;
    }
    core::hint::cold_path();
    (value >> 31) as i16 ^ i16::MAX
}
