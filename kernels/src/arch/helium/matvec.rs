//! A matrix times a vector, in passes. Each pass keeps seven *blocks* of the vector in `q0`-`q6`.
//!
//! A vector with no zero point stays as bytes, sixteen in a block. Any other is widened, eight in a
//! block, and takes twice as long. The first word of a prepared int8 vector says which form it has.

use crate::arch::vector::needs_nudge;
use crate::int8::operands::{Matrix, Runs, Scales};

const BLOCKS: usize = 7;

/// Implements [`crate::arch::matvec::prepare`].
pub fn prepare(values: &[i8], zero_point: i8, vector: &mut [u32]) {
    let Some((is_wide, vector)) = vector.split_first_mut() else { return };
    *is_wide = u32::from(zero_point != 0);
    // SAFETY: both loops are predicated to a length that the values and the vector have.
    unsafe {
        helium!(
            "cmp {zero_point}, #0
            bne 3f
            wlstp.8 lr, {len}, 5f
            2:  vldrb.u8 q0, [r0], #16
                vstrb.8 q0, [{to}], #16
                letp lr, 2b
            b 5f
            3:  wlstp.16 lr, {len}, 5f
            4:  vldrb.s16 q0, [r0], #8
                vsub.i16 q0, q0, {zero_point}
                vstrh.16 q0, [{to}], #16
                letp lr, 4b
            5:",
            len = in(reg) values.len().min(2 * vector.len()),
            zero_point = in(reg) i32::from(zero_point),
            to = inout(reg) vector.as_mut_ptr() => _,
            inout("r0") values.as_ptr() => _,
        );
    }
}

/// Implements [`crate::arch::matvec::prepare_i16`].
pub fn prepare_i16(values: &[i16], vector: &mut [u32]) {
    let len = size_of_val(values).min(size_of_val(vector));
    let [from, to] = [values.as_ptr().cast(), vector.as_mut_ptr().cast_const().cast()]
        .map(|start| Runs { start, step: 0 });
    if len > 0 {
        // SAFETY: both slices have `len` bytes.
        unsafe { super::strip::gather(from, to, 1, len) };
    }
}

/// The sums of a product. The first pass reads their initial values from `from`; all passes write
/// `to`.
#[derive(Clone, Copy)]
struct Sums {
    from: *const i32,
    to: *mut i32,
    len: usize,
}

impl Sums {
    #[inline(always)]
    fn in_place(sums: &mut [i32]) -> Self {
        let to = sums.as_mut_ptr();
        Self { from: to, to, len: sums.len() }
    }
}

/// Implements [`crate::arch::matvec::accumulate`].
#[inline]
pub unsafe fn accumulate(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32]) {
    // SAFETY: the caller meets this function's contract, which covers these accesses.
    unsafe { either_width(matrix, vector, Sums::in_place(sums)) }
}

/// Implements [`crate::arch::sums::biased_products`].
#[inline(always)]
pub unsafe fn biased_products(
    biases: &[i32],
    matrix: Matrix<'_>,
    vector: &[u32],
    sums: &mut [i32],
) {
    if matrix.depth() == 0 {
        return super::sums::start(biases, sums);
    }
    // SAFETY: the caller meets this function's contract, which covers these accesses.
    unsafe { either_width(matrix, vector, Sums { from: biases.as_ptr(), ..Sums::in_place(sums) }) }
}

/// Implements [`crate::arch::matvec::accumulate_i16`].
#[inline]
pub unsafe fn accumulate_i16(matrix: Matrix<'_>, vector: &[u32], sums: &mut [i32]) {
    // SAFETY: the caller meets this function's contract, which covers these accesses.
    unsafe { rows::<8>(matrix, vector, Sums::in_place(sums)) }
}

#[inline(always)]
unsafe fn either_width(matrix: Matrix<'_>, vector: &[u32], sums: Sums) {
    // SAFETY: the caller meets the contract; a widened vector is the larger.
    unsafe {
        match vector.split_first() {
            Some((0, vector)) => rows::<16>(matrix, vector, sums),
            Some((_, vector)) => rows::<8>(matrix, vector, sums),
            None => {}
        }
    }
}

/// [`accumulate`] for blocks of `LANES` values. An odd last row is paired with itself.
#[inline(always)]
unsafe fn rows<const LANES: usize>(matrix: Matrix<'_>, vector: &[u32], sums: Sums) {
    let (depth, stride, vector) = (matrix.depth(), matrix.stride(), vector.as_ptr());
    // SAFETY: the matrix has a row for each sum.
    unsafe {
        passes::<LANES>(matrix.as_ptr(), stride, depth, vector, sums);
        if sums.len % 2 == 1 {
            let last = sums.len - 1;
            let (row, both) = (matrix.as_ptr().add(last * stride), &mut [*sums.from.add(last); 2]);
            passes::<LANES>(row, 0, depth, vector, Sums::in_place(both));
            *sums.to.add(last) = both[0];
        }
    }
}

/// Runs all passes over the whole pairs of `sums`.
#[inline(never)]
unsafe fn passes<const LANES: usize>(
    mut weights: *const i8,
    stride: usize,
    mut left: usize,
    mut vector: *const u32,
    mut sums: Sums,
) {
    if sums.len < 2 {
        return;
    }
    // SAFETY: each pass takes values that the rows and the vector have left.
    unsafe {
        while left >= BLOCKS * LANES {
            let blocks = if left.is_multiple_of((BLOCKS + 1) * LANES) {
                pass::<LANES, { BLOCKS + 1 }, false>(weights, stride, LANES, vector, sums)
            } else {
                pass::<LANES, BLOCKS, false>(weights, stride, LANES, vector, sums)
            };
            (weights, vector) = (weights.add(blocks * LANES), vector.add(blocks * 4));
            (left, sums.from) = (left - blocks * LANES, sums.to);
        }
        let tail = left.wrapping_sub(1) % LANES + 1;
        match left.div_ceil(LANES) {
            0 => 0,
            1 => pass::<LANES, 1, true>(weights, stride, tail, vector, sums),
            2 => pass::<LANES, 2, true>(weights, stride, tail, vector, sums),
            3 => pass::<LANES, 3, true>(weights, stride, tail, vector, sums),
            4 => pass::<LANES, 4, true>(weights, stride, tail, vector, sums),
            5 => pass::<LANES, 5, true>(weights, stride, tail, vector, sums),
            6 => pass::<LANES, 6, true>(weights, stride, tail, vector, sums),
            _ => pass::<LANES, 7, true>(weights, stride, tail, vector, sums),
        };
    }
}

/// The text of `$each!(block, "")` for each whole block, and of `$each!(block, "t")` after `$open`
/// for a short one.
macro_rules! blocks {
    ($each:ident, $open:literal) => {
        blocks!($each, $open, 0 1 2 3 4 5 6)
    };
    ($each:ident, $open:literal, $($block:literal)*) => {
        concat!($(
            ".if {SHORT} && ", $block, " == {COUNT} - 1\n", $open, "\n", $each!($block, "t"), "
            .elseif ", $block, " < {COUNT}\n", $each!($block, ""), "
            .endif\n",
        )*)
    };
}

macro_rules! load_block {
    ($block:literal, $t:literal) => {
        concat!("vldrb", $t, ".u8 q", $block, ", [r4, #16 * ", $block, "]")
    };
}

#[rustfmt::skip]
macro_rules! multiply_block {
    ($block:literal, $t:literal) => {
        concat!(
            "vldrb", $t, ".s{BITS} q7, [r1, #{LANES} * ", $block, "]
            vmlava", $t, ".s{BITS} r0, q7, q", $block, "
            vldrb", $t, ".s{BITS} q7, [r3, #{LANES} * ", $block, "]
            vmlava", $t, ".s{BITS} r2, q7, q", $block
        )
    };
}

/// Adds the products of `COUNT` blocks to the sums, and returns `COUNT`. If the last is `SHORT`, it
/// has `tail` values.
///
/// `r1`, `r3`: two rows. `r0`, `r2`: their sums. `r4`: the vector. `q7`: weights. An eighth block
/// borrows `q0`, which is quicker than a pass of its own.
///
/// # Safety
/// The vector and a row for each sum must have those values, and there must be a pair of sums.
#[inline(always)]
unsafe fn pass<const LANES: usize, const COUNT: usize, const SHORT: bool>(
    weights: *const i8,
    stride: usize,
    tail: usize,
    vector: *const u32,
    sums: Sums,
) -> usize {
    debug_assert!(sums.len >= 2 && (1..=LANES).contains(&tail));
    // SAFETY: the caller meets the contract; a short block is predicated.
    unsafe {
        helium!(all:
            ".if {SHORT}
                vmrs {predicate}, p0
                vctp.{BITS} r0
            .endif",
            blocks!(load_block, "vpst"),
            "dls lr, r2
            2:  ldrd r0, r2, [{from}], #8",
                blocks!(multiply_block, "vpstttt"),
                ".if {COUNT} == 8
                    vldrb.s{BITS} q7, [r1, #{LANES} * 7]
                    add r1, r1, {stride}, lsl #1
                    vldrb.u8 q0, [r4, #16 * 7]
                    vmlava.s{BITS} r0, q7, q0
                    vldrb.s{BITS} q7, [r3, #{LANES} * 7]
                    vmlava.s{BITS} r2, q7, q0
                    vldrb.u8 q0, [r4]
                .else
                    add r1, r1, {stride}, lsl #1
                .endif
                add r3, r3, {stride}, lsl #1
                strd r0, r2, [{to}], #8
                le lr, 2b
            .if {SHORT}
                vmsr p0, {predicate}
            .endif",
            predicate = out(reg) _,
            LANES = const LANES,
            BITS = const 128 / LANES,
            COUNT = const COUNT,
            SHORT = const SHORT as u8,
            stride = in(reg) stride,
            from = inout(reg) sums.from => _,
            to = inout(reg) sums.to => _,
            inout("r0") tail => _,
            inout("r1") weights => _,
            inout("r2") sums.len / 2 => _,
            inout("r3") weights.add(stride) => _,
            in("r4") vector,
        );
    }
    COUNT
}

/// Implements [`crate::arch::matvec::requantize`].
#[inline]
pub fn requantize(sums: &[i32], scales: &Scales<'_>, first: usize, output: &mut [i8]) {
    let (len, sums, output) = (sums.len().min(output.len()), sums.as_ptr(), output.as_mut_ptr());
    // SAFETY: all that is read or written has the length that is passed.
    unsafe {
        match (scales.len(), needs_nudge(scales)) {
            (1, true) => rescale::<true, true>(sums, scales, 0, output, len),
            (1, false) => rescale::<true, false>(sums, scales, 0, output, len),
            (count, _) if first < count => {
                rescale::<false, true>(sums, scales, first, output, len.min(count - first));
            }
            _ => {}
        }
    }
}

/// `q0`: sums. `q1`: mantissas. `q2`: shifts. `q3`: the zero point. A saturating shift to the top
/// byte clamps, and a multiply brings that byte down again.
///
/// # Safety
/// There must be `len` sums and outputs, and as many scales from `first` on unless one is `SHARED`.
#[inline(always)]
unsafe fn rescale<const SHARED: bool, const NUDGE: bool>(
    sums: *const i32,
    scales: &Scales<'_>,
    first: usize,
    output: *mut i8,
    len: usize,
) {
    debug_assert!(first + if SHARED { 1 } else { len } <= scales.len());
    // SAFETY: the loop is predicated to `len`.
    unsafe {
        helium!(
            "vdup.32 q3, {spare}
            mov {spare}, #128
            .if {SHARED}
                ldr {mantissas}, [{mantissas}]
                ldrsb r1, [r1]
                negs r1, r1
                vdup.32 q2, r1
            .endif
            wlstp.32 lr, {len}, 3f
            2:  vldrw.u32 q0, [{sums}], #16
                .if {SHARED}
                    vqrdmulh.s32 q0, q0, {mantissas}
                .else
                    vldrb.s32 q2, [r1], #4
                    vneg.s32 q2, q2
                    vldrw.u32 q1, [{mantissas}], #16
                    vqrdmulh.s32 q0, q0, q1
                .endif
                .if {NUDGE}",
                    nudge!("q0", "q1"),
                ".endif
                vrshl.s32 q0, q0, q2
                vmla.i32 q0, q3, {one}
                vqshl.s32 q0, q0, #24
                vqdmulh.s32 q0, q0, {spare}
                vstrb.32 q0, [r0], #4
                letp lr, 2b
            3:",
            SHARED = const SHARED as u8,
            NUDGE = const NUDGE as u8,
            len = in(reg) len,
            one = in(reg) 1,
            spare = inout(reg) i32::from(scales.zero_point()) => _,
            sums = inout(reg) sums => _,
            mantissas = inout(reg) scales.mantissas().as_ptr().add(first) => _,
            inout("r0") output => _,
            inout("r1") scales.shifts().as_ptr().add(first) => _,
        );
    }
}
