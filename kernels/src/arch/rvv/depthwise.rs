//! The depthwise loop: up to sixteen channels of up to four pixels, which share their weights.

use super::vtype;
use crate::arch::vector::needs_nudge;
use crate::int8::operands::{DepthwiseFilters, Runs, Tap};
use core::mem::offset_of;

/// Implements [`crate::arch::depthwise::pixels`].
#[inline(always)]
pub unsafe fn pixels(
    filters: &DepthwiseFilters<'_>,
    taps: &[Tap],
    mut input: Runs,
    mut left: usize,
    mut output: *mut i8,
) {
    // SAFETY: these are the caller's pixels, in order.
    unsafe {
        while left > 0 {
            match left {
                1 => channels::<1>(filters, taps, input, output),
                2 => channels::<2>(filters, taps, input, output),
                3 => channels::<3>(filters, taps, input, output),
                _ => channels::<4>(filters, taps, input, output),
            }
            (input.start, output) = (input.run(4), output.wrapping_add(4 * filters.scales.len()));
            left = left.saturating_sub(4);
        }
    }
}

/// [`pixels`] for `N` pixels.
#[inline(always)]
unsafe fn channels<const N: usize>(
    filters: &DepthwiseFilters<'_>,
    taps: &[Tap],
    input: Runs,
    output: *mut i8,
) {
    let (mut first, len) = (0, filters.scales.len());
    // SAFETY: each block has the channels that it is given.
    unsafe {
        while first + 8 < len {
            block::<16, N>(filters, taps, input, output, first, (len - first).min(16));
            first += 16;
        }
        if first < len {
            block::<8, N>(filters, taps, input, output, first, len - first);
        }
    }
}

/// Writes `lanes` channels from `first` on, which are at most `WIDTH`.
///
/// `v0`: weights, from their bytes in `v2`; later, the shifts. `v20`-`v27`: each pixel's values, less
/// the zero point; later, the mantissas.
#[inline(always)]
unsafe fn block<const WIDTH: usize, const N: usize>(
    filters: &DepthwiseFilters<'_>,
    taps: &[Tap],
    input: Runs,
    output: *mut i8,
    first: usize,
    lanes: usize,
) {
    macro_rules! each_pixel {
        ($text:literal) => {
            each_sum!($text: 0 v4 v20, 1 v8 v22, 2 v12 v24, 3 v16 v26)
        };
    }
    let (scales, taps) = (&filters.scales, taps.as_ptr_range());
    debug_assert!(lanes <= WIDTH && first + lanes <= scales.len());
    // SAFETY: the caller meets the contract. Only those channels are touched.
    unsafe {
        rvv!(
            "csrwi vxrm, 0
            vsetvli zero, {lanes}, {E32}",
            each_pixel!("vle32.v \\v, ({biases})"),
            "beq {tap}, {end}, 3f
            2:  lw {at}, {INPUT}({tap})
                lw {lanes}, {WEIGHT}({tap})
                add {at}, {at}, {input}
                add {lanes}, {lanes}, {weights}
                vsetvli zero, zero, {E8}",
                each_pixel!(".if \\i
                        add {at}, {at}, {step}
                    .endif
                    vle8.v v2, ({at})
                    vwsub.vx \\t, v2, {input_zero}"),
                "vle8.v v2, ({lanes})
                vsetvli zero, zero, {E16}
                vsext.vf2 v0, v2",
                each_pixel!("vwmacc.vv \\v, \\t, v0"),
                "addi {tap}, {tap}, {TAP}
                bne {tap}, {end}, 2b
            3:  vsetvli zero, zero, {E32}
                vle32.v v20, ({mantissas})",
                each_pixel!("vsmul.vv \\v, \\v, v20"),
                "beqz {nudges}, 4f",
                each_pixel!("vsra.vi v0, \\v, 31
                    vadd.vv \\v, \\v, v0"),
            "4: vsetvli zero, zero, {E16}
                vle8.v v2, ({shifts})
                vzext.vf2 v0, v2",
                each_pixel!("vnclip.wv \\v, \\v, v0
                    vsadd.vx \\v, \\v, {zero_point}"),
                "vsetvli zero, zero, {E8}",
                each_pixel!("vnclip.wi \\v, \\v, 0
                    vse8.v \\v, ({output})
                    add {output}, {output}, {channels}");
            N = const N,
            E8 = const vtype(8, WIDTH),
            E16 = const vtype(16, WIDTH),
            E32 = const vtype(32, WIDTH),
            TAP = const size_of::<Tap>(),
            INPUT = const offset_of!(Tap, input),
            WEIGHT = const offset_of!(Tap, weight),
            lanes = inout(reg) lanes => _,
            tap = inout(reg) taps.start => _,
            end = in(reg) taps.end,
            input = in(reg) input.start.wrapping_add(first),
            step = in(reg) input.step,
            input_zero = in(reg) i32::from(filters.input_zero),
            weights = in(reg) filters.weights.as_ptr().add(first),
            biases = in(reg) scales.biases().as_ptr().add(first),
            mantissas = in(reg) scales.mantissas().as_ptr().add(first),
            shifts = in(reg) scales.shifts().as_ptr().add(first),
            nudges = in(reg) u32::from(needs_nudge(scales)),
            zero_point = in(reg) i32::from(scales.zero_point()),
            channels = in(reg) scales.len(),
            output = inout(reg) output.add(first) => _,
            at = out(reg) _,
        );
    }
}
