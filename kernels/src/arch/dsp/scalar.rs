//! Single instructions that the compiler does not generate by itself.

pub use crate::arch::portable::scalar::saturate_i16;

/// Defines a function that runs one instruction on registers.
macro_rules! instruction {
    ($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $text:literal) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($argument: $type),*) -> $result {
            let result;
            // SAFETY: the instruction touches only its registers.
            unsafe {
                core::arch::asm!(
                    enable_dsp!(),
                    $text,
                    result = lateout(reg) result,
                    $($argument = in(reg) $argument,)*
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            result
        }
    };
}

instruction! {
    /// `addend + a * b / 2^32`, with halves rounded up, wrapping.
    add_high_product(a: i32, b: i32, addend: i32) -> i32 = "smmlar {result}, {a}, {b}, {addend}"
}

instruction! {
    /// `a * b / 2^32`, rounded down.
    high_product(a: i32, b: i32) -> i32 = "smmul {result}, {a}, {b}"
}

instruction! {
    /// Adds the signed bytes 0 and 2 of `bytes` to the two halves of `halves`.
    add_even_bytes(halves: u32, bytes: u32) -> u32 = "sxtab16 {result}, {halves}, {bytes}"
}

instruction! {
    /// Adds the signed bytes 1 and 3 of `bytes` to the two halves of `halves`.
    add_odd_bytes(halves: u32, bytes: u32) -> u32 = "sxtab16 {result}, {halves}, {bytes}, ror #8"
}

/// For each byte position, returns `if a >= b { x } else { y }`. The bytes are signed.
#[inline(always)]
fn select_bytes([a, b]: [u32; 2], [x, y]: [u32; 2]) -> u32 {
    let result;
    // SAFETY: this touches only its registers and the flags.
    unsafe {
        core::arch::asm!(
            enable_dsp!(),
            "ssub8 {unused}, {a}, {b}",
            "sel {result}, {x}, {y}",
            result = lateout(reg) result,
            unused = out(reg) _,
            a = in(reg) a,
            b = in(reg) b,
            x = in(reg) x,
            y = in(reg) y,
            options(pure, nomem, nostack),
        );
    }
    result
}

/// The maximum of each pair of signed bytes.
#[inline(always)]
pub fn max_bytes(a: u32, b: u32) -> u32 {
    select_bytes([a, b], [a, b])
}

/// The minimum of each pair of signed bytes.
#[inline(always)]
pub fn min_bytes(a: u32, b: u32) -> u32 {
    select_bytes([a, b], [b, a])
}

/// Returns `-zero_point` in both halves of a word.
#[inline(always)]
pub fn offsets(zero_point: i8) -> u32 {
    u32::from(-i16::from(zero_point) as u16) * 0x1_0001
}
