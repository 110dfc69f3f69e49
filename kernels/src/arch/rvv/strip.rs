//! Up to sixteen patches against up to seven filters at a time.
//!
//! The lanes are pixels, so the weights are scalars, read in place, and any number of filters fills
//! the vectors. The patches are first transposed, as `x + 128`.

use super::vtype;
use crate::arch::vector::needs_nudge;
use crate::int8::operands::{Filters, Runs};
use core::mem::offset_of;

const LANES: usize = 16;

/// See [`crate::arch::portable::strip::gather`]. It goes down one column at a time.
#[inline(always)]
pub unsafe fn gather(from: Runs, to: Runs, count: usize, len: usize) {
    // SAFETY: a column is no wider than what is left of the runs.
    unsafe {
        rvv!(
            "2: sltiu {source}, {len}, 49
                beqz {source}, 3f
                vsetvli {width}, {len}, e8, m1, ta, ma
                j 4f
            3:  vsetvli {width}, {len}, e8, m4, ta, ma
            4:  mv {source}, {from}
                mv {target}, {to}
                5:  vle8.v v0, ({source})
                    add {source}, {source}, {from_step}
                    vse8.v v0, ({target})
                    add {target}, {target}, {to_step}
                    bne {target}, {end}, 5b
                add {from}, {from}, {width}
                add {to}, {to}, {width}
                add {end}, {end}, {width}
                sub {len}, {len}, {width}
                bnez {len}, 2b";
            from = inout(reg) from.start => _,
            to = inout(reg) to.start => _,
            end = inout(reg) to.run(count) => _,
            len = inout(reg) len => _,
            from_step = in(reg) from.step,
            to_step = in(reg) to.step,
            source = out(reg) _,
            target = out(reg) _,
            width = out(reg) _,
        );
    }
}

/// See [`crate::arch::portable::strip::fill`].
#[inline(always)]
pub unsafe fn fill(to: *mut i8, value: i8, len: usize) {
    // SAFETY: no store is longer than what is left.
    unsafe {
        rvv!(
            "vsetvli {done}, zero, e8, m2, ta, ma
            vmv.v.x v0, {value}
            2:  vsetvli {done}, {len}, e8, m2, ta, ma
                vse8.v v0, ({to})
                add {to}, {to}, {done}
                sub {len}, {len}, {done}
                bnez {len}, 2b";
            to = inout(reg) to => _,
            len = inout(reg) len => _,
            value = in(reg) i32::from(value),
            done = out(reg) _,
        );
    }
}

/// One filter, in the order in which they are multiplied.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Record {
    /// The address of its weights.
    weights: u32,
    bias: i32,
    mantissa: i32,
    /// Its index, above eight bits of shift.
    place: u32,
}

/// See [`crate::arch::portable::strip::Product`].
pub struct Product<'a> {
    filters: Filters<'a>,
    /// The filters that need multiplying, and those that are constant.
    records: [&'a [Record]; 2],
    columns: &'a mut [[u8; LANES]],
}

impl<'a> Product<'a> {
    pub fn new(filters: &Filters<'a>, scratch: &'a mut [u32]) -> Option<Self> {
        let scales = filters.scales();
        let (columns, records) = scratch.split_at_mut_checked(filters.depth().checked_mul(4)?)?;
        let records: &mut [Record] =
            bytemuck::cast_slice_mut(records.as_chunks_mut::<4>().0.get_mut(..scales.len())?);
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
        let columns = bytemuck::cast_slice_mut(columns.as_chunks_mut::<4>().0);
        (filters.depth() > 0 && scales.len() <= 1 << 24)
            .then_some(Self { filters: *filters, records, columns })
    }

    #[inline(never)]
    pub unsafe fn multiply(&mut self, patches: *const i8, pixels: usize, output: *mut i8) {
        for first in (0..pixels).step_by(LANES) {
            let count = (pixels - first).min(LANES);
            // SAFETY: these are some of the caller's pixels.
            unsafe {
                let patches = patches.add(first * self.filters.depth());
                let output = output.add(first * self.filters.pixel_step());
                if count > LANES / 2 {
                    self.tile::<LANES>(patches, count, output);
                } else {
                    self.tile::<{ LANES / 2 }>(patches, count, output);
                }
            }
        }
    }

    /// [`Self::multiply`] for up to `WIDTH` pixels.
    #[inline(always)]
    unsafe fn tile<const WIDTH: usize>(&mut self, patches: *const i8, pixels: usize, output: *mut i8) {
        // SAFETY: this reads each value of the patches, and writes a column for each position.
        unsafe {
            rvv!(
                "vsetvli zero, {pixels}, {E8}
                2:  vlse8.v v0, ({from}), {depth}
                    vxor.vx v0, v0, {sign}
                    addi {from}, {from}, 1
                    vse8.v v0, ({to})
                    addi {to}, {to}, 16
                    bne {to}, {end}, 2b";
                E8 = const vtype(8, WIDTH),
                pixels = in(reg) pixels,
                depth = in(reg) self.columns.len(),
                sign = in(reg) 0x80,
                from = inout(reg) patches => _,
                to = inout(reg) self.columns.as_mut_ptr() => _,
                end = in(reg) self.columns.as_ptr_range().end,
            );
        }
        for (mut records, depth) in self.records.into_iter().zip([self.columns.len(), 0]) {
            // SAFETY: the caller's promises, and the columns hold the pixels.
            unsafe {
                while !records.is_empty() {
                    records = match records.len() {
                        1 => self.group::<WIDTH, 1>(records, depth, pixels, output),
                        2 | 3 => self.group::<WIDTH, 2>(records, depth, pixels, output),
                        4..7 => self.group::<WIDTH, 4>(records, depth, pixels, output),
                        _ => self.group::<WIDTH, 7>(records, depth, pixels, output),
                    };
                }
            }
        }
    }

    /// Writes the first `N` of `records` from the first `depth` columns, and gives the others.
    ///
    /// `v0`: a column, from its bytes in `v2`. For each filter, `\p` is at its weights and `\t`
    /// holds one.
    #[inline(always)]
    unsafe fn group<'r, const WIDTH: usize, const N: usize>(
        &self,
        records: &'r [Record],
        depth: usize,
        pixels: usize,
        output: *mut i8,
    ) -> &'r [Record] {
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
        let columns = self.columns.as_ptr();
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
