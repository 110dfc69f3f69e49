//! GEMM of up to sixteen patches by up to seven filters at a time.
//!
//! The lanes are pixels. So the weights are scalars, read in place, and the vectors are full for
//! any number of filters. The strip is therefore transposed: it has one *column* for each position
//! in a patch. A column holds `x + 128`.

use super::vtype;
use crate::arch::strip::StripGemm;
use crate::arch::vector::needs_nudge;
use crate::int8::operands::{Filters, Runs};
use core::mem::offset_of;

/// Implements [`crate::arch::strip::SPREAD`].
pub const SPREAD: usize = 16;

/// Sets `width` to the number of bytes, out of `lanes`, that fit in one register. It selects the
/// narrowest register group that holds them.
macro_rules! narrowest {
    () => {
        "li {width}, 8
        bgeu {width}, {lanes}, 6f
        vsetvli {width}, {lanes}, e8, m1, ta, ma
        j 8f
        6:  li {width}, 4
            bgeu {width}, {lanes}, 7f
            vsetvli {width}, {lanes}, e8, mf2, ta, ma
            j 8f
        7:  vsetvli {width}, {lanes}, e8, mf4, ta, ma
        8:"
    };
}

/// Implements [`crate::arch::strip::gather`]. The lanes go across the pixels or along the runs,
/// whichever are more.
#[inline(always)]
pub unsafe fn gather(from: Runs, to: Runs, count: usize, len: usize) {
    if to.step == 1 && len < count {
        // SAFETY: there are no more pixels than a column has, and a column for each value of a run.
        unsafe {
            rvv!(
                narrowest!(),
                "2: vlse8.v v0, ({from}), {from_step}
                    vxor.vx v0, v0, {sign}
                    addi {from}, {from}, 1
                    vse8.v v0, ({to})
                    addi {to}, {to}, {SPREAD}
                    bne {from}, {end}, 2b";
                SPREAD = const SPREAD,
                from = inout(reg) from.start => _,
                to = inout(reg) to.start => _,
                end = in(reg) from.start.add(len),
                lanes = in(reg) count,
                from_step = in(reg) from.step,
                sign = in(reg) 0x80,
                width = out(reg) _,
            );
        }
        return;
    }
    // SAFETY: no part is wider than what is left of the runs.
    unsafe {
        rvv!(
            "2:", narrowest!(),
                "mv {source}, {from}
                mv {target}, {to}
                add {end}, {to}, {reach}
                3:  vle8.v v0, ({source})
                    vxor.vx v0, v0, {sign}
                    add {source}, {source}, {from_step}
                    vsse8.v v0, ({target}), {spread}
                    add {target}, {target}, {to_step}
                    bne {target}, {end}, 3b
                add {from}, {from}, {width}
                sub {lanes}, {lanes}, {width}
                mul {width}, {width}, {spread}
                add {to}, {to}, {width}
                bnez {lanes}, 2b";
            from = inout(reg) from.start => _,
            to = inout(reg) to.start => _,
            lanes = inout(reg) len => _,
            reach = in(reg) count * to.step,
            from_step = in(reg) from.step,
            to_step = in(reg) to.step,
            spread = in(reg) SPREAD,
            sign = in(reg) 0x80,
            source = out(reg) _,
            target = out(reg) _,
            end = out(reg) _,
            width = out(reg) _,
        );
    }
}

/// Implements [`crate::arch::strip::fill`].
#[inline(always)]
pub unsafe fn fill(to: *mut i8, value: i8, len: usize) {
    // SAFETY: no store is longer than what is left.
    unsafe {
        rvv!(
            "vsetvli {done}, zero, e8, m8, ta, ma
            vmv.v.x v0, {value}
            2:  vsetvli {done}, {len}, e8, m8, ta, ma
                vse8.v v0, ({to})
                add {to}, {to}, {done}
                sub {len}, {len}, {done}
                bnez {len}, 2b";
            to = inout(reg) to => _,
            len = inout(reg) len => _,
            value = in(reg) i32::from(value) + 128,
            done = out(reg) _,
        );
    }
}

type Column = [u8; SPREAD];

/// The constants of one filter. The records are in the order of multiplication.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Record {
    /// The address of its weights.
    weights: u32,
    bias: i32,
    mantissa: i32,
    /// The shift in the low byte, and the filter's index above it.
    place: u32,
}

/// Implements [`crate::arch::strip::StripGemm`].
pub struct Gemm<'a> {
    filters: Filters<'a>,
    /// The filters whose outputs vary, then the constant filters.
    records: [&'a [Record]; 2],
}

impl<'a> StripGemm<'a> for Gemm<'a> {
    fn new(filters: &Filters<'a>, scratch: &'a mut [u32]) -> Option<Self> {
        let scales = filters.scales();
        let records: &mut [Record] =
            bytemuck::cast_slice_mut(scratch.as_chunks_mut::<4>().0.get_mut(..scales.len())?);
        let (mut live, mut constant) = (0, records.len());
        let channels = scales.biases().iter().zip(scales.mantissas()).zip(scales.shifts());
        for (index, ((&bias, &mantissa), &shift)) in channels.enumerate() {
            let at = if filters.is_constant(index) {
                constant -= 1;
                constant
            } else {
                live += 1;
                live - 1
            };
            let weights = filters.weights(index).as_ptr().expose_provenance() as u32;
            let place = (index as u32) << 8 | u32::from(shift as u8);
            *records.get_mut(at)? = Record { weights, bias, mantissa, place };
        }
        let records = records.split_at_checked(live)?.into();
        (scales.len() <= 1 << 24).then_some(Self { filters: *filters, records })
    }

    #[inline(never)]
    unsafe fn multiply(&mut self, patches: *const i8, pixels: usize, output: *mut i8) {
        debug_assert!((1..=SPREAD).contains(&pixels));
        // SAFETY: the caller meets the contract; a strip has no more than `SPREAD` pixels.
        unsafe {
            if pixels > SPREAD / 2 {
                self.groups::<SPREAD>(patches.cast(), pixels, output);
            } else {
                self.groups::<{ SPREAD / 2 }>(patches.cast(), pixels, output);
            }
        }
    }
}

impl Gemm<'_> {
    /// [`Self::multiply`] for up to `WIDTH` pixels.
    #[inline(always)]
    unsafe fn groups<const WIDTH: usize>(
        &self,
        strip: *const Column,
        pixels: usize,
        output: *mut i8,
    ) {
        for (mut records, depth) in self.records.into_iter().zip([self.filters.depth(), 0]) {
            let columns = core::ptr::slice_from_raw_parts(strip, depth);
            // SAFETY: the caller meets this function's contract, which covers these accesses.
            unsafe {
                while !records.is_empty() {
                    records = match records.len() {
                        1 => self.group::<WIDTH, 1>(records, columns, pixels, output),
                        2 | 3 => self.group::<WIDTH, 2>(records, columns, pixels, output),
                        4..7 => self.group::<WIDTH, 4>(records, columns, pixels, output),
                        _ => self.group::<WIDTH, 7>(records, columns, pixels, output),
                    };
                }
            }
        }
    }

    /// Writes the first `N` of `records` from these columns, and returns the others.
    ///
    /// `v0`: a column, from its bytes in `v2`. For each filter, `\p` is at its weights and `\t`
    /// holds one.
    #[inline(always)]
    unsafe fn group<'r, const WIDTH: usize, const N: usize>(
        &self,
        records: &'r [Record],
        columns: *const [Column],
        pixels: usize,
        output: *mut i8,
    ) -> &'r [Record] {
        #[rustfmt::skip]
        macro_rules! step {
            ($at:literal) => {
                concat!(
                    ".irp at, ", $at, "
                    vle8.v v2, ({column})
                    addi {column}, {column}, 16
                    vzext.vf2 v0, v2\n",
                    each_sum!("lb \\t, \\at(\\p)"),
                    each_sum!("vwmacc.vx \\v, \\t, v0"),
                    ".endr"
                )
            };
        }
        let (depth, columns) = (columns.len(), columns.cast::<Column>());
        // SAFETY: there are `N` records, each with `depth` weights and a byte in each pixel.
        unsafe {
            rvv!(
                "csrwi vxrm, 0
                vsetvli zero, {pixels}, {E32}",
                each_sum!("lw \\t, {RECORD} * \\i + {BIAS}({records})
                    lw \\p, {RECORD} * \\i + {WEIGHTS}({records})
                    vmv.v.x \\v, \\t"),
                "vsetvli zero, zero, {E16}
                beq {column}, {fours}, 3f
                2:", step!("0, 1, 2, 3"), each_sum!("addi \\p, \\p, 4"), "bne {column}, {fours}, 2b
                3:  beq {column}, {end}, 5f
                4:", step!("0"), each_sum!("addi \\p, \\p, 1"), "bne {column}, {end}, 4b
                5:  vsetvli zero, zero, {E32}",
                each_sum!("lw \\p, {RECORD} * \\i + {MANTISSA}({records})
                    lw \\t, {RECORD} * \\i + {PLACE}({records})
                    vsmul.vx \\v, \\v, \\p"),
                "beqz {nudges}, 6f",
                each_sum!("vsra.vi v0, \\v, 31
                    vadd.vv \\v, \\v, v0"),
                "6: vsetvli zero, zero, {E16}",
                each_sum!("vnclip.wx \\v, \\v, \\t
                    vsadd.vx \\v, \\v, {zero_point}"),
                "vsetvli zero, zero, {E8}",
                each_sum!("vnclip.wi \\v, \\v, 0
                    srli \\t, \\t, 8
                    add \\t, \\t, {output}
                    vsse8.v \\v, (\\t), {step}");
                N = const N,
                E8 = const vtype(8, WIDTH),
                E16 = const vtype(16, WIDTH),
                E32 = const vtype(32, WIDTH),
                RECORD = const size_of::<Record>(),
                WEIGHTS = const offset_of!(Record, weights),
                BIAS = const offset_of!(Record, bias),
                MANTISSA = const offset_of!(Record, mantissa),
                PLACE = const offset_of!(Record, place),
                records = in(reg) records.as_ptr(),
                column = inout(reg) columns => _,
                fours = in(reg) columns.add(depth / 4 * 4),
                end = in(reg) columns.add(depth),
                pixels = in(reg) pixels,
                nudges = in(reg) u32::from(needs_nudge(&self.filters.scales())),
                zero_point = in(reg) i32::from(self.filters.scales().zero_point()),
                output = in(reg) output,
                step = in(reg) self.filters.pixel_step(),
                out("a0") _, out("a1") _, out("a2") _, out("a3") _, out("a4") _, out("a5") _, out("a6") _,
                out("s2") _, out("s3") _, out("s4") _, out("s5") _, out("s6") _, out("s7") _, out("s8") _,
            );
            records.get_unchecked(N..)
        }
    }
}
