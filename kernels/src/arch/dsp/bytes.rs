//! Copying and clamping, a word at a time at any alignment.

use super::scalar::word;
use crate::arch::portable;
use crate::int8::operands::Runs;

/// See [`portable::bytes::copy_runs`].
#[inline]
pub unsafe fn copy_runs(from: Runs, to: Runs, count: usize, len: usize) {
    let (mut source, mut target) = (from.start, to.start.cast_mut());
    for _ in 0..count {
        // SAFETY: every access is within the run. The last overlaps the one before, in place of a
        // tail, and is read first because the target may cover it.
        unsafe {
            if len >= 4 {
                let (last, mut at) = (word(source.add(len - 4)), 0);
                while at < len - 4 {
                    target.add(at).cast::<u32>().write_unaligned(word(source.add(at)));
                    at += 4;
                }
                target.add(len - 4).cast::<u32>().write_unaligned(last);
            } else if len > 0 {
                let bytes = [0, len / 2, len - 1].map(|at| (at, *source.add(at)));
                bytes.into_iter().for_each(|(at, byte)| *target.add(at) = byte);
            }
        }
        (source, target) = (source.wrapping_add(from.step), target.wrapping_add(to.step));
    }
}

/// See [`portable::bytes::clamp`].
pub fn clamp(values: &mut [i8], min: i8, max: i8) {
    let (quads, rest) = values.as_chunks_mut::<4>();
    let [mins, maxes] = [min, max].map(|bound| bytemuck::cast::<_, u32>([bound; 4]));
    for quad in quads {
        let mut bytes = bytemuck::cast::<_, u32>(*quad);
        // SAFETY: this touches only its registers and the flags.
        unsafe {
            core::arch::asm!(
                ".cpu cortex-m4",
                "ssub8 {unused}, {bytes}, {mins}",
                "sel {bytes}, {bytes}, {mins}",
                "ssub8 {unused}, {bytes}, {maxes}",
                "sel {bytes}, {maxes}, {bytes}",
                bytes = inout(reg) bytes,
                mins = in(reg) mins,
                maxes = in(reg) maxes,
                unused = out(reg) _,
                options(pure, nomem, nostack),
            );
        }
        *quad = bytemuck::cast(bytes);
    }
    portable::bytes::clamp(rest, min, max);
}
