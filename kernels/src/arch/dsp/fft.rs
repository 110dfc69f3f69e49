//! The passes of the 16-bit FFT, with both parts of a complex number in one register.

use super::signal::word;
use crate::signal::butterfly::{self, Arithmetic, HALF, QUARTER, Twiddle};

/// The real part in the low half, and the imaginary part in the high one.
#[derive(Clone, Copy)]
struct Packed(u32);

impl Packed {
    /// Doubling the factor leaves each rounded product in a high half.
    #[inline(always)]
    fn scaled(self, factor: i16) -> Self {
        Self(word!(
            "smlabb {re}, {z}, {factor}, {round}
            smlatb {result}, {z}, {factor}, {round}
            pkhtb {result}, {result}, {re}, asr #16",
            z = self.0, factor = 2 * i32::from(factor), round = 1 << 15; re
        ))
    }

    #[inline(always)]
    fn rotated(self, twiddle: Twiddle) -> Self {
        Self(word!(
            "smlsd {re}, {z}, {twiddle}, {round}
            smladx {result}, {z}, {twiddle}, {round}
            lsl {result}, {result}, #1
            pkhtb {result}, {result}, {re}, asr #15",
            z = self.0, twiddle = twiddle, round = 1 << 14; re
        ))
    }
}

impl Arithmetic for Packed {
    type Stored = u32;

    #[inline(always)]
    fn load(stored: u32) -> Self {
        Self(stored)
    }

    #[inline(always)]
    fn store(self) -> u32 {
        self.0
    }

    #[inline(always)]
    fn half(self) -> Self {
        self.scaled(HALF)
    }

    #[inline(always)]
    fn quarter(self) -> Self {
        self.scaled(QUARTER)
    }

    #[inline(always)]
    fn quarter_rotated(self, twiddle: Twiddle) -> Self {
        self.quarter().rotated(twiddle)
    }

    #[inline(always)]
    fn sum_and_difference(self, other: Self) -> [Self; 2] {
        [
            Self(word!("sadd16 {result}, {a}, {b}", a = self.0, b = other.0)),
            Self(word!("ssub16 {result}, {a}, {b}", a = self.0, b = other.0)),
        ]
    }

    #[inline(always)]
    fn rotated_sum_and_difference(self, other: Self) -> [Self; 2] {
        [
            Self(word!("ssax {result}, {a}, {b}", a = self.0, b = other.0)),
            Self(word!("sasx {result}, {a}, {b}", a = self.0, b = other.0)),
        ]
    }

    #[inline(always)]
    fn split(self, mirror: Self, twiddle: Twiddle) -> [Self; 2] {
        let conjugate = Self((mirror.0 & 0xffff).wrapping_sub(mirror.0 >> 16 << 16));
        let [even, odd] = self.half().sum_and_difference(conjugate.half());
        let (even, odd) = (even.0, odd.rotated(twiddle).0);
        let mirror = word!(
            "shsub16 {re}, {even}, {odd}
            shsub16 {result}, {odd}, {even}
            pkhbt {result}, {re}, {result}",
            even = even, odd = odd; re
        );
        [Self(word!("shadd16 {result}, {even}, {odd}", even = even, odd = odd)), Self(mirror)]
    }
}

/// Implements [`crate::arch::signal::radix_4`].
pub fn radix_4(bins: &mut [u32], twiddles: &[Twiddle]) {
    let span = twiddles.len() / 3;
    if span == 0 {
        return butterfly::first_radix_4::<Packed>(bins);
    }
    let groups = bins.len() / (4 * span);
    if groups > 0 {
        // SAFETY: the slices have that many groups, and three runs of twiddles.
        unsafe { twiddled_pass(bins.as_mut_ptr(), twiddles.as_ptr(), 4 * span, groups) }
    }
}

/// [`Packed::rotated`] in place, by the twiddle factor in `lr`.
#[rustfmt::skip]
macro_rules! rotate {
    ($z:literal) => {
        concat!(
            "smlsd r12, ", $z, ", lr, r6
            smladx lr, ", $z, ", lr, r6
            lsl lr, lr, #1
            pkhtb ", $z, ", lr, r12, asr #15"
        )
    };
}

/// A radix-4 pass, in 50 cycles a butterfly.
///
/// `r2`, `r3`: one and three spans. `r4`: twice a quarter. `r5`, `r6`: the roundings. `r7`: the end
/// of the first run of twiddles. `r8`-`r11`: the butterfly. `[sp]`: the groups that remain.
///
/// # Safety
/// `span_bytes` and `groups` must not be zero. There must be four spans of bins for each group, and
/// three of twiddles.
#[unsafe(naked)]
unsafe extern "C" fn twiddled_pass(
    bins: *mut u32,
    twiddles: *const u32,
    span_bytes: usize,
    groups: usize,
) {
    core::arch::naked_asm!(
        enable_dsp!(),
        "push {{r3-r11, lr}}
        add r3, r2, r2, lsl #1
        movw r4, #{factor}
        mov r5, #1 << 15
        mov r6, #1 << 14
        add r7, r1, r2
        2:  ldr r8, [r0]
            ldr r9, [r0, r2]
            ldr r10, [r0, r2, lsl #1]
            ldr r11, [r0, r3]
            ldr lr, [r1, r2]
            .irp z, r8, r9, r10, r11
                smlabb r12, \\z, r4, r5
                smlatb \\z, \\z, r4, r5
                pkhtb \\z, \\z, r12, asr #16
            .endr",
            rotate!("r10"),
            "ldr lr, [r1, r2, lsl #1]",
            rotate!("r11"),
            "ldr lr, [r1], #4",
            rotate!("r9"),
            "sadd16 r12, r8, r10
            ssub16 r8, r8, r10
            sadd16 r10, r9, r11
            ssub16 r9, r9, r11
            ssax lr, r8, r9
            str lr, [r0, r2]
            sasx lr, r8, r9
            str lr, [r0, r3]
            ssub16 lr, r12, r10
            str lr, [r0, r2, lsl #1]
            sadd16 lr, r12, r10
            str lr, [r0], #4
            cmp r1, r7
            bne 2b
        add r0, r0, r3
        sub r1, r1, r2
        ldr lr, [sp]
        subs lr, #1
        str lr, [sp]
        bne 2b
        pop {{r3-r11, pc}}",
        factor = const 2 * QUARTER,
    )
}

/// Implements [`crate::arch::signal::split`].
pub fn split(bins: &mut [u32], twiddles: &[Twiddle]) {
    butterfly::split::<Packed>(bins, twiddles);
}
