//! GEMM of two patches by all filters, in passes.
//!
//! A pass keeps up to three blocks of sixteen values of each patch in `q0`-`q5`. For each filter,
//! it loads the weights once and multiplies them twice. That leaves free issue slots to move the
//! two sums from and to the scratch. The first pass is the partial one, and only writes the sums.

use crate::arch::strip::StripGemm;
use crate::arch::tiling::HELIUM;
use crate::arch::vector::needs_nudge;
use crate::int8::operands::{Filters, Runs};

pub use crate::arch::portable::strip::SPREAD;

/// The number of values of a patch in a full pass.
const PASS: usize = 48;

/// Implements [`crate::arch::strip::gather`]. It goes down one column of 16 bytes at a time.
#[inline(always)]
pub unsafe fn gather(from: Runs, to: Runs, count: usize, len: usize) {
    // SAFETY: whole columns lie within the runs, and the last is predicated to their end.
    unsafe {
        helium!(
            "cmp {len}, #16
            blo 4f
            2:  mov {source}, {from}
                mov {target}, {to}
                dls lr, {count}
                3:  vldrb.u8 q0, [{source}]
                    add {source}, {from_step}
                    vstrb.8 q0, [{target}]
                    add {target}, {to_step}
                    le lr, 3b
                add {from}, #16
                add {to}, #16
                subs {len}, #16
                beq 6f
                cmp {len}, #16
                bhs 2b
            4:  vmrs {source}, p0
                vctp.8 {len}
                dls lr, {count}
                5:  vpst
                    vldrbt.u8 q0, [{from}]
                    add {from}, {from_step}
                    vpst
                    vstrbt.8 q0, [{to}]
                    add {to}, {to_step}
                    le lr, 5b
                vmsr p0, {source}
            6:",
            from = inout(reg) from.start => _,
            to = inout(reg) to.start => _,
            len = inout(reg) len => _,
            from_step = in(reg) from.step,
            to_step = in(reg) to.step,
            count = in(reg) count,
            source = out(reg) _,
            target = out(reg) _,
        );
    }
}

/// Implements [`crate::arch::strip::fill`].
#[inline(always)]
pub unsafe fn fill(to: *mut i8, value: i8, len: usize) {
    // SAFETY: the loop is predicated to `len` bytes.
    unsafe {
        helium!(
            "vdup.8 q0, {value}
            dlstp.8 lr, {len}
            2:  vstrb.8 q0, [{to}], #16
                letp lr, 2b",
            to = inout(reg) to => _,
            value = in(reg) i32::from(value),
            len = in(reg) len,
        );
    }
}

/// Implements [`crate::arch::strip::StripGemm`].
pub struct Gemm<'a> {
    filters: Filters<'a>,
    /// One spare pair of sums, one pair for each filter, and spare pairs for loads that run ahead.
    sums: &'a mut [u32],
}

impl<'a> StripGemm<'a> for Gemm<'a> {
    #[inline]
    fn new(filters: &Filters<'a>, scratch: &'a mut [u32]) -> Option<Self> {
        let (depth, count) = (filters.depth(), filters.scales().len());
        let sums = scratch.get_mut(..(HELIUM.conv.scratch_words)(depth, count))?;
        (depth > 0 && count > 0).then_some(Self { filters: *filters, sums })
    }

    #[inline(always)]
    unsafe fn multiply(&mut self, patches: *const i8, pixels: usize, output: *mut i8) {
        // SAFETY: the caller meets this function's contract, which covers these accesses.
        unsafe {
            match (self.filters.depth() - 1) % PASS / 16 {
                0 => self.pairs::<1>(patches, pixels, output),
                1 => self.pairs::<2>(patches, pixels, output),
                _ => self.pairs::<3>(patches, pixels, output),
            }
        }
    }
}

impl Gemm<'_> {
    /// [`Self::multiply`] where the first pass has `BLOCKS` blocks.
    #[inline(never)]
    unsafe fn pairs<const BLOCKS: usize>(
        &mut self,
        mut patch: *const i8,
        mut left: usize,
        mut output: *mut i8,
    ) {
        let (filters, sums) = (self.filters, self.sums.as_mut_ptr());
        let (depth, step) = (filters.depth(), filters.pixel_step());
        let first = (depth - 1) % PASS + 1;
        // SAFETY: both patches and both outputs are among the caller's. An odd pixel is its own
        // partner.
        unsafe {
            loop {
                let (across, beside) = if left > 1 { (depth, step) } else { (0, 0) };
                let patches = [patch, patch.add(across)];
                pass::<BLOCKS, true>(&filters, 0, first - 16 * (BLOCKS - 1), patches, sums);
                let mut at = first;
                while at != depth {
                    pass::<3, false>(&filters, at, 16, patches.map(|patch| patch.add(at)), sums);
                    at += PASS;
                }
                let outputs = [output, output.add(beside)];
                if needs_nudge(&filters.scales()) {
                    requantize::<true>(&filters, sums, outputs);
                } else {
                    requantize::<false>(&filters, sums, outputs);
                }
                if left <= 2 {
                    break;
                }
                (patch, output, left) = (patch.add(2 * depth), output.add(2 * step), left - 2);
            }
        }
    }
}

/// Accumulates one filter into `$a` and `$b`. Meanwhile it stores `$other` for the previous filter,
/// and loads it for the next. `q6` holds the weights.
#[rustfmt::skip]
macro_rules! filter {
    ($a:literal, $b:literal, $other:literal) => {
        concat!(
            ".if {FIRST} && {BLOCKS} == 1
                vpst
                vldrbt.u8 q6, [r1]
            .else
                vldrb.u8 q6, [r1]
            .endif
            .if {FIRST}
                vmlav.s8 ", $a, ", q6, q0
                strd ", $other, ", [r3], #8
                vmlav.s8 ", $b, ", q6, q1
            .else
                vmlava.s8 ", $a, ", q6, q0
                strd ", $other, ", [r3], #8
                vmlava.s8 ", $b, ", q6, q1
            .endif
            .if {BLOCKS} == 3
                vldrb.u8 q6, [r1, #16]
                vmlava.s8 ", $a, ", q6, q2
                .if {FIRST} == 0
                    ldrd ", $other, ", [r3, #8]
                .endif
                vmlava.s8 ", $b, ", q6, q3
            .endif
            .if {BLOCKS} == 1
                add r1, {depth}
            .else
                .if {FIRST}
                    vpst
                    vldrbt.u8 q6, [r1, #{LAST}]
                .else
                    vldrb.u8 q6, [r1, #{LAST}]
                .endif
                vmlava.s8 ", $a, ", q6, q4
                add r1, {depth}
                vmlava.s8 ", $b, ", q6, q5
            .endif"
        )
    };
}

/// Multiplies `BLOCKS` blocks at `patches` by each filter's weights from `at` on. In the `FIRST`
/// pass the last block has only `tail` values.
///
/// `r1`: the weights. `r3`: the sums of the filter before. `r0`, `r2` and `r4`, `r8`: the sums of
/// alternate filters; an odd number of filters enters the loop half way.
///
/// # Safety
/// The patches and the filters must have those values, and `sums` be the scratch of a [`Gemm`].
/// `tail` must be from 1 to 16.
#[inline(always)]
unsafe fn pass<const BLOCKS: usize, const FIRST: bool>(
    filters: &Filters<'_>,
    at: usize,
    tail: usize,
    patches: [*const i8; 2],
    sums: *mut u32,
) {
    debug_assert!((1..=16).contains(&tail) && at + 16 * (BLOCKS - 1) + tail <= filters.depth());
    // SAFETY: the caller meets the contract. The sums before the first and after the last are spare
    // ones.
    unsafe {
        helium!(all:
            ".if {BLOCKS} > 1
                vldrb.u8 q0, [r0]
                lsrs lr, {count}, #1
                vldrb.u8 q1, [r2]
            .else
                lsrs lr, {count}, #1
            .endif
            .if {BLOCKS} == 3
                vldrb.u8 q2, [r0, #16]
                vldrb.u8 q3, [r2, #16]
            .endif
            .if {FIRST} == 0
                vldrb.u8 q4, [r0, #{LAST}]
                vldrb.u8 q5, [r2, #{LAST}]
                ldrd r0, r2, [r3, #8]
                ldrd r4, r8, [r3, #8]
            .elseif {BLOCKS} == 1
                vmrs {predicate}, p0
                vctp.8 r4
                vpstt
                vldrbt.u8 q0, [r0]
                vldrbt.u8 q1, [r2]
            .else
                vmrs {predicate}, p0
                vctp.8 r4
                vpstt
                vldrbt.u8 q4, [r0, #{LAST}]
                vldrbt.u8 q5, [r2, #{LAST}]
            .endif
            bcc 3f",
            "2:", filter!("r0", "r2", "r4, r8"),
            "3:", filter!("r4", "r8", "r0, r2"),
            "le lr, 2b
            strd r4, r8, [r3]
            .if {FIRST}
                vmsr p0, {predicate}
            .endif",
            predicate = out(reg) _,
            BLOCKS = const BLOCKS,
            FIRST = const FIRST as u8,
            LAST = const 16 * (BLOCKS - 1),
            count = in(reg) filters.scales().len() + 1,
            depth = in(reg) filters.depth(),
            inout("r0") patches[0] => _,
            inout("r1") filters.matrix().as_ptr().add(at) => _,
            inout("r2") patches[1] => _,
            inout("r3") sums => _,
            inout("r4") tail => _,
            out("r8") _,
        );
    }
}

/// Adds the biases to the sums of two pixels, rescales them and stores them, four filters at a time.
///
/// `q0`, `q1`: the pixels, loaded one turn early. `q2`: the bias, then the mantissa. `q3`: the
/// shift. `q4`: both pixels, as alternate halfwords.
///
/// # Safety
/// A byte for each filter must be writable at each output, and `sums` be the scratch of a
/// [`Gemm`].
#[inline(always)]
unsafe fn requantize<const NUDGE: bool>(
    filters: &Filters<'_>,
    sums: *const u32,
    outputs: [*mut i8; 2],
) {
    let scales = filters.scales();
    // SAFETY: the loop is predicated to the filters, except for `vld2`, which reads spare sums.
    unsafe {
        helium!(all:
            "vld20.32 {{q0, q1}}, [{sums}]
            vld21.32 {{q0, q1}}, [{sums}]!
            dlstp.32 lr, {count}
            2:  vldrw.u32 q2, [{biases}], #16
                vadd.i32 q0, q0, q2
                vldrb.s32 q3, [r2], #4
                vadd.i32 q1, q1, q2
                vldrw.u32 q2, [{mantissas}], #16
                vqrdmulh.s32 q0, q0, q2
                vneg.s32 q3, q3
                vqrdmulh.s32 q1, q1, q2
                .if {NUDGE}
                    mov {count}, #1
                    vshr.s32 q2, q0, #31
                    vmla.i32 q0, q2, {count}
                    vshr.s32 q2, q1, #31
                    vmla.i32 q1, q2, {count}
                .endif
                vrshl.s32 q0, q0, q3
                vrshl.s32 q1, q1, q3
                vqmovnb.s32 q4, q0
                vqmovnt.s32 q4, q1
                vld20.32 {{q0, q1}}, [{sums}]
                vqadd.s16 q4, q4, {zero_point}
                vld21.32 {{q0, q1}}, [{sums}]!
                vqmovnb.s16 q4, q4
                vstrb.32 q4, [r0], #4
                vrev32.16 q4, q4
                vstrb.32 q4, [r1], #4
                letp lr, 2b",
            NUDGE = const NUDGE as u8,
            sums = inout(reg) sums.add(2) => _,
            count = inout(reg) scales.len() => _,
            biases = inout(reg) scales.biases().as_ptr() => _,
            mantissas = inout(reg) scales.mantissas().as_ptr() => _,
            zero_point = in(reg) i32::from(scales.zero_point()),
            inout("r0") outputs[0] => _,
            inout("r1") outputs[1] => _,
            inout("r2") scales.shifts().as_ptr() => _,
        );
    }
}
