//! The *panel*: the patches of a convolution tile, widened to the 16-bit operands of `smlad`.

use super::groups::Group;
use crate::arch::conv::PIXELS;
use crate::int8::operands::Runs;
use core::arch::naked_asm;
use core::mem::offset_of;

/// The operands of the three accumulators, for four positions in the patches.
pub type Slot = [Group; 3];

/// XOR with this adds 128 to each signed byte of a word, and so makes it unsigned.
pub const SIGNS: u32 = 0x8080_8080;

/// How many pixels a panel holds. [`super::conv`] explains both forms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The operands are `x + 128` of the second, third and first pixel.
    Three = 3,
    /// Each operand is `x + 128` of one pixel, plus `256 * x` of the next.
    Four = 4,
}

/// Fills the panel from patches that are each `count` runs of `len` values.
///
/// If `len` is not a multiple of four, the last slot comes from the last four values. It has zeros
/// for the values that the slot before it already holds, so no load passes the end of a row.
///
/// # Safety
/// There must be a run, each must be readable, and `len` must be at least four. `count` must be 1
/// unless `len` is a multiple of four. The panel must have a slot for every four values, rounded
/// up. One patch may lie in the last sixth of the panel, because each of its words is read before
/// that word is overwritten.
#[inline(always)]
pub unsafe fn fill(
    panel: *mut Slot,
    mode: Mode,
    patches: &[Runs; PIXELS],
    count: usize,
    len: usize,
) {
    debug_assert!(len >= 4 && (count == 1 || count > 1 && len.is_multiple_of(4)));
    // SAFETY: the caller guarantees the runs and the slots.
    unsafe { widen(panel, patches, count << 1 | usize::from(mode == Mode::Three), len) }
}

/// Stores the group whose low bytes come from the word `$low`, which it clobbers, and whose high
/// bytes come from `$high`. `r11`: 0xff00ff00. Clobbers `r8`.
#[rustfmt::skip]
macro_rules! combine {
    ($low:literal, $high:literal) => {
        concat!(
            "eor ", $low, ", ", $low, ", #{signs}
            and r8, r11, ", $high, ", lsl #8
            uxtab16 r8, r8, ", $low, "
            str r8, [r0, #4]
            and r8, r11, ", $high, "
            uxtab16 r8, r8, ", $low, ", ror #8
            str r8, [r0], #8"
        )
    };
}

/// [`fill`] in assembly. `runs` is twice the number of runs, plus one for [`Mode::Three`].
///
/// `r0`: the slot. `r1`: the patches. `r2`: `runs`, counting down. `r4`-`r7`: the end of each patch's
/// run. `r3`: the offset from those ends, which rises to zero. `r9`, `r10`, `r12`, `lr`: a word of each
/// patch. The top of the stack holds `len`.
///
/// # Safety
/// As for [`fill`].
#[unsafe(naked)]
unsafe extern "C" fn widen(panel: *mut Slot, patches: &[Runs; PIXELS], runs: usize, len: usize) {
    naked_asm!(
        enable_dsp!(),
        "push {{r3-r11, lr}}
        ldr r4, [r1, #{start}]
        ldr r5, [r1, #{start} + {patch}]
        ldr r6, [r1, #{start} + 2 * {patch}]
        ldr r7, [r1, #{start} + 3 * {patch}]
        bic r3, r3, #3
        mov r11, #0xff00ff00
        .irp end, r4, r5, r6, r7
        add \\end, r3
        .endr
        b 2f",
        // The next run.
        "1:
        ldr r3, [sp]
        ldr r9, [r1, #{step}]
        ldr r10, [r1, #{step} + {patch}]
        ldr r12, [r1, #{step} + 2 * {patch}]
        ldr lr, [r1, #{step} + 3 * {patch}]
        add r4, r9
        add r5, r10
        add r6, r12
        add r7, lr
        2:
        negs r3, r3
        tst r2, #1
        bne 6f
        3:
        ldr r9, [r4, r3]
        ldr r10, [r5, r3]
        ldr r12, [r6, r3]
        ldr lr, [r7, r3]",
        combine!("r9", "r10"),
        combine!("r10", "r12"),
        combine!("r12", "lr"),
        "adds r3, #4
        bne 3b
        4:
        subs r2, #2
        cmp r2, #1
        bgt 1b
        ldr r3, [sp]
        ands r3, #3
        bne 7f
        5:
        pop {{r3-r11, pc}}",
        // The loop for three pixels.
        "6:
        ldr r9, [r4, r3]
        ldr r10, [r5, r3]
        ldr r12, [r6, r3]
        .irp word, r10, r12, r9
        eor \\word, \\word, #{signs}
        uxtb16 r8, \\word, ror #8
        uxtb16 \\word, \\word
        str \\word, [r0, #4]
        str r8, [r0], #8
        .endr
        adds r3, #4
        bne 6b
        b 4b",
        // `r3` values are left. Widen the last word as one more run, and come back with `r2` negative.
        "7:
        cmp r2, #0
        blt 8f
        .irp end, r4, r5, r6, r7
        add \\end, r3
        .endr
        movs r3, #4
        b 2b",
        // Clear the values that the slot before holds. A group is the values 1 and 3, then 0 and 2.
        "8:
        movs r4, #0
        cmp r3, #2
        .irp group, 8, 16, 24
        strh r4, [r0, #4 - \\group]
        it ls
        strhls r4, [r0, #-\\group]
        it lo
        strhlo r4, [r0, #6 - \\group]
        .endr
        b 5b",
        signs = const SIGNS,
        patch = const size_of::<Runs>(),
        start = const offset_of!(Runs, start),
        step = const offset_of!(Runs, step),
    )
}
