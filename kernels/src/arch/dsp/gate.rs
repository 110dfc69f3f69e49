//! The recurrent half of an LSTM gate, four cells at a time. The matrix product, the rescale and the
//! activation all happen in registers.
//!
//! The activation reads one segment of the table, and interpolates with one `smlad`: the segment's
//! start and rise are multiplied by 512 and by the position in the segment.

use super::groups::{self, Group};
use super::lstm::scale_shift;
use crate::arch::matvec;
use crate::fixed::Multiplier;
use crate::int8::operands::{Matrix, RecurrentGate};
use crate::recurrent::activation::table::{CENTRE, SEGMENTS, Segment};
use crate::recurrent::lstm::gates::{self, GATE_TO_TABLE, GateActivation};
use core::arch::naked_asm;

/// The steps in the loop's body. With more, the loop over rows outgrows a 1 KB instruction cache.
const UNROLL: usize = 7;

/// Implements [`crate::arch::lstm::finish_gate`]. This back end's tiling never has biases here.
#[inline(always)]
pub unsafe fn finish_gate(
    gate: &RecurrentGate<'_>,
    hidden: &[u32],
    sums: &mut [i32],
    values: &mut [i16],
) {
    let by = gate.multiplier;
    // SAFETY: the caller guarantees the sizes, and `run` gets at least four rows and columns.
    unsafe {
        if values.len() >= 4 && gate.weights.depth() >= 4 {
            run::<false>(gate, hidden, values, by.mantissa << 1, scale_shift(by));
        } else {
            multiply(gate.weights, hidden, sums);
            gates::finish::<Multiplier>(sums, by, gate.activation, values);
        }
    }
}

/// Implements [`crate::arch::lstm::finish_gate_i16`].
#[inline(always)]
pub unsafe fn finish_gate_i16(
    gate: &RecurrentGate<'_>,
    hidden: &[u32],
    sums: &mut [i32],
    values: &mut [i16],
) {
    let by = gate.multiplier;
    // SAFETY: the caller guarantees the sizes, and `run` gets at least four rows and columns.
    unsafe {
        if values.len() >= 4 && gate.weights.depth() >= 4 && by.shift <= 0 {
            // From a multiplier of 1/4 up, the sums are first multiplied by four.
            let shift = if by.shift > -2 { i32::MIN | -by.shift } else { -2 - by.shift };
            run::<true>(gate, hidden, values, by.shortened().0 << 16, shift);
        } else {
            multiply(gate.weights, hidden, sums);
            sums.iter_mut().for_each(|sum| *sum = gates::rescale_i64(by, (*sum).into()).into());
            gates::finish::<Multiplier>(sums, gates::ONE, gate.activation, values);
        }
    }
}

/// The matrix product alone, for the rare gates that [`run`] cannot do.
///
/// # Safety
/// As for [`matvec::accumulate`].
#[inline(never)]
unsafe fn multiply(weights: Matrix<'_>, hidden: &[u32], sums: &mut [i32]) {
    sums.fill(0);
    // SAFETY: the caller guarantees the sizes.
    unsafe { matvec::accumulate(weights, hidden, sums) }
}

/// `factor` and `shift` are the fields of [`Job`].
///
/// # Safety
/// The weights must be contiguous, with a row for each value and the depth of `hidden`. There must
/// be at least four rows and four columns.
#[inline(always)]
unsafe fn run<const INT16: bool>(
    gate: &RecurrentGate<'_>,
    hidden: &[u32],
    values: &mut [i16],
    factor: i32,
    shift: i32,
) {
    let (depth, rows, values) = (gate.weights.depth(), values.len(), values.as_mut_ptr());
    debug_assert!(rows >= 4 && depth >= 4);
    let vector = hidden.as_ptr().cast::<Group>();
    let is_tanh = gate.activation == GateActivation::Tanh;
    let mut blocks = 0..rows & !3;
    // SAFETY: each call gets whole blocks of four rows, and there are at least four values.
    unsafe {
        let last_four = values.add(rows - 4).cast::<[u32; 2]>();
        let unfinished = last_four.read_unaligned();
        loop {
            finish_gate_4::<INT16>(Job {
                weights: gate.weights.as_ptr().add(blocks.start * depth),
                depth,
                vector,
                entry: (depth - 1) / 4 % UNROLL,
                vector_end: vector.add(depth.div_ceil(4)),
                overshoot: 4 - groups::head(depth),
                values: values.add(blocks.start),
                values_end: values.add(blocks.end),
                factor,
                shift: shift | i32::from(is_tanh) << 30,
                centre: SEGMENTS.as_ptr().add(CENTRE),
            });
            if blocks.end == rows {
                return;
            }
            // The last block overlaps rows that are finished. They start again from their old values.
            last_four.write_unaligned(unfinished);
            blocks = rows - 4..rows;
        }
    }
}

#[repr(C)]
struct Job {
    weights: *const i8,
    depth: usize,
    vector: *const Group,
    /// The number of steps in the first pass through the body, which follows the first group.
    entry: usize,
    vector_end: *const Group,
    /// The bytes by which the first group's load passes the end of that group.
    overshoot: usize,
    values: *mut i16,
    values_end: *mut i16,
    /// For int8, the `$deficit` of `scale_down`. For int16, the 16-bit mantissa in the top half.
    factor: i32,
    /// The low byte is the shift. Bit 31 selects the rescale for large multipliers, and bit 30 tanh.
    shift: i32,
    /// The table's segment that starts at zero.
    centre: *const Segment,
}

/// Applies the activation to the Q3.12 pairs in `r8` and `r10`. `$bits` is 10 for the logistic
/// function, and 9 for `tanh(x) = 2 logistic(2x) - 1`. Only `2x` can pass the ends of the table.
///
/// `r4`: the table's centre. `r5`: the rounding term. `r12`: the factor from Q3.12 to the table.
/// `lr`: 512 in the low half, and the position in a segment in the top half. Clobbers `r7`, `r9` and
/// `r11`.
#[rustfmt::skip]
macro_rules! activate {
    ($bits:literal) => {
        concat!(
            ".irp pair, r8, r10
            smultb r9, \\pair, r12
            smulbb \\pair, \\pair, r12
            .if ", $bits, " == 9
            ssat r9, #18, r9
            ssat \\pair, #18, \\pair
            .endif
            asr r7, \\pair, #9
            asr r11, r9, #9
            ldr r7, [r4, r7, lsl #2]
            ldr r11, [r4, r11, lsl #2]
            bfi lr, \\pair, #16, #9
            add \\pair, r5, \\pair, asr #31
            smlad r7, r7, lr, \\pair
            bfi lr, r9, #16, #9
            add r9, r5, r9, asr #31
            smlad r9, r11, lr, r9
            lsrs r7, #", $bits, "
            pkhbt \\pair, r7, r9, lsl #(16 - ", $bits, ")
            .endr"
        )
    };
}

/// Finishes blocks of four cells. The loop uses the registers of `step_4`.
///
/// # Safety
/// There must be a block, with a depth of at least four and a vector of that depth. The values must
/// be writable.
#[unsafe(naked)]
unsafe extern "C" fn finish_gate_4<const INT16: bool>(job: Job) {
    naked_asm!(
        enter!(),
        find_entry!(),
        "add r3, r1, r1, lsl #1
        b.w 4f
        2:
        .rept {unroll}",
        step_4!("smlad", ", r8", ", r9", ", r10", ", r11"),
        ".endr
        3:
        ldr r4, [sp, #{vector_end}]
        cmp r2, r4
        bne.w 2b
        ldr r6, [sp, #{values}]
        ldr r2, [sp, #{shift}]
        ldr r5, [sp, #{factor}]
        ldr r4, [sp, #{centre}]
        ldr r7, [r6]
        ldr r12, [r6, #4]",
        // The carry flag gets bit 31, and the sign flag bit 30.
        "lsls lr, r2, #1
        bcs.w 7f
        .if {int16}
        1:
        .irp sum, r8, r9, r10, r11
        smmul \\sum, \\sum, r5
        asr \\sum, \\sum, r2
        add \\sum, #1
        ssat \\sum, #16, \\sum, asr #1
        .endr
        .else",
        scale_down!("r8, r9, r10, r11", "r5", "r2"),
        "1:
        .endif
        pkhbt r8, r8, r9, lsl #16
        pkhbt r10, r10, r11, lsl #16
        qadd16 r8, r8, r7
        qadd16 r10, r10, r12
        mov lr, #512
        bmi.w 8f
        mov r12, #{to_table}
        add r5, lr, #1 << 24",
        activate!("10"),
        "5:
        str r10, [r6, #4]
        str r8, [r6], #8
        ldr r5, [sp, #{values_end}]
        ldr r2, [sp, #{vector}]
        cmp r6, r5
        beq 6f
        str r6, [sp, #{values}]
        add r0, r3
        4:",
        step_4!("smuad", "", "", "", ""),
        "ldr r4, [sp, #{overshoot}]
        ldr r5, [sp, #{entry}]
        subs r0, r4
        bx r5
        6:",
        leave!(),
        // A sum that `ssat` limits here would saturate the result anyway.
        "7:
        .if {int16}
        .irp sum, r8, r9, r10, r11
        ssat \\sum, #30, \\sum
        lsl \\sum, \\sum, #2
        .endr
        .else",
        scale_up!("r8, r9, r10, r11", "r5", "r2"),
        ".endif
        b.w 1b
        8:
        mov r12, #2 * {to_table}
        mov r5, #256",
        activate!("9"),
        "b.w 5b",
        int16 = const INT16 as u32,
        unroll = const UNROLL,
        to_table = const GATE_TO_TABLE,
        vector = const job!(vector),
        entry = const job!(entry),
        vector_end = const job!(vector_end),
        overshoot = const job!(overshoot),
        values = const job!(values),
        values_end = const job!(values_end),
        factor = const job!(factor),
        shift = const job!(shift),
        centre = const job!(centre),
    )
}
