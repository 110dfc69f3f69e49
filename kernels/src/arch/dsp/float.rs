//! A float matrix times a vector, on a core with an FPU. The compiler puts single loads between the
//! arithmetic, where each costs two cycles. `vldm` loads four floats in five cycles.

use crate::arch::portable::float::{Quads, ROWS, accumulate_by};
use core::arch::asm;

/// Implements [`crate::arch::float::accumulate`].
#[inline]
pub fn accumulate(weights: &[f32], vector: &[f32], sums: &mut [f32]) {
    accumulate_by(products, weights, vector, sums);
}

/// Adds four products from each of the rows `$a` and `$b` to the sums `$s` and `$t`. The rows
/// alternate, so that no instruction waits for the one before. `s4`-`s7`: four values of the
/// vector. Clobbers `s8`-`s15`.
#[rustfmt::skip]
macro_rules! step_2x4 {
    ($a:literal, $b:literal, $s:literal, $t:literal) => {
        concat!(
            "vldmia ", $a, "!, {{s8-s11}}
            vldmia ", $b, "!, {{s12-s15}}
            vmul.f32 s8, s8, s4
            vmul.f32 s12, s12, s4
            vmul.f32 s9, s9, s5
            vmul.f32 s13, s13, s5
            vmul.f32 s10, s10, s6
            vmul.f32 s14, s14, s6
            vmul.f32 s11, s11, s7
            vmul.f32 s15, s15, s7
            vadd.f32 ", $s, ", ", $s, ", s8
            vadd.f32 ", $t, ", ", $t, ", s12
            vadd.f32 ", $s, ", ", $s, ", s9
            vadd.f32 ", $t, ", ", $t, ", s13
            vadd.f32 ", $s, ", ", $s, ", s10
            vadd.f32 ", $t, ", ", $t, ", s14
            vadd.f32 ", $s, ", ", $s, ", s11
            vadd.f32 ", $t, ", ", $t, ", s15"
        )
    };
}

#[inline(always)]
fn products([a, b, c, d]: [Quads<'_>; ROWS], vector: Quads<'_>) -> [f32; ROWS] {
    let count = vector.len().min(a.len()).min(b.len()).min(c.len()).min(d.len());
    let mut sums = [0.0; ROWS];
    if count > 0 {
        // SAFETY: the loop reads `count` quads of each slice, which are word-aligned as `vldm`
        // needs, and writes only the four sums and the registers that are declared.
        unsafe {
            asm!(
                "vldmia {sums}, {{s0-s3}}
                2: vldmia {x}!, {{s4-s7}}",
                step_2x4!("{a}", "{b}", "s0", "s1"),
                step_2x4!("{c}", "{d}", "s2", "s3"),
                "subs {count}, #1
                bne 2b
                vstmia {sums}, {{s0-s3}}",
                x = inout(reg) vector.as_ptr() => _,
                a = inout(reg) a.as_ptr() => _,
                b = inout(reg) b.as_ptr() => _,
                c = inout(reg) c.as_ptr() => _,
                d = inout(reg) d.as_ptr() => _,
                count = inout(reg) count => _,
                // The sums pass through memory, because `asm!` takes no float operands on these
                // targets.
                sums = in(reg) sums.as_mut_ptr(),
                out("d0") _, out("d1") _,
                out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _, out("d7") _,
                options(nostack),
            );
        }
    }
    sums
}
