//! Four patches, packed two to a word, and their products with rows of weights.
//!
//! A word is `low + high * 2^16`, so one multiply by a weight gives both products. A *step* adds
//! the products of two positions, which is the most that a half can hold. It also adds [`LIFT`],
//! which keeps both halves non-negative. The whole result is added to one sum, and its top half to
//! another. From those two sums, both pixels' sums follow exactly. That is seven instructions for
//! four products, and half the loads.

use crate::arch::cpu::tile::{self, ROWS};
use crate::arch::tiling::PACKED;
use crate::int8::operands::Runs;

/// The number of patches that are multiplied together.
pub const PIXELS: usize = PACKED.conv.pixels;

/// The sum of two int8 products is at least minus this value, and at most 2^15.
const HALF_LIFT: u32 = 2 * 128 * 127;
/// The offset that each step adds to both halves.
pub const LIFT: u32 = HALF_LIFT * 0x1_0001;

/// The values of the four patches at one position, in two words.
pub type Position = [u32; 2];

/// The wrapping sums of one row of weights over some steps.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    /// The sum of the steps' results, for each of the two words.
    pub whole: [u32; 2],
    /// The sum of the top halves of those results.
    pub high: [u32; 2],
    /// The sum of the weights, if `TOTALS` was set.
    pub total: i32,
}

impl Sums {
    /// Adds a step that has only one position.
    #[inline(always)]
    fn add_single(&mut self, weight: i8, position: Position) {
        unroll!(WORD in [0, 1] => {
            let result = position[WORD].wrapping_mul(weight as u32).wrapping_add(LIFT);
            self.whole[WORD] = self.whole[WORD].wrapping_add(result);
            self.high[WORD] = self.high[WORD].wrapping_add(result >> 16);
        });
        self.total = self.total.wrapping_add(weight.into());
    }

    /// Returns the dot product with each patch, plus `addend`, plus the [`excess`] for the depth.
    #[inline(always)]
    pub fn unpack(&self, addend: i32) -> [i32; PIXELS] {
        let low = |word: usize| self.whole[word].wrapping_sub(self.high[word] << 16);
        let sum = |half: u32| addend.wrapping_add(half as i32);
        [sum(low(0)), sum(self.high[0]), sum(low(1)), sum(self.high[1])]
    }
}

/// The total that [`LIFT`] adds to a dot product of this depth.
#[inline(always)]
pub fn excess(depth: usize) -> i32 {
    (depth.div_ceil(2) as u32).wrapping_mul(HALF_LIFT) as i32
}

/// Packs patches that are each `count` runs of `len` values.
///
/// # Safety
/// The runs must be readable, and `count * len` positions writable at `to`.
#[inline(always)]
pub unsafe fn pack(patches: &[Runs; PIXELS], count: usize, len: usize, mut to: *mut Position) {
    for run in 0..count {
        let [a, b, c, d] = patches;
        let mut from = [a.run(run), b.run(run), c.run(run), d.run(run)];
        // SAFETY: the two loops take `len` values from each run, and write as many positions.
        unsafe {
            let (quads_end, end) = (to.add(len / 4 * 4), to.add(len));
            while to != quads_end {
                pack_next::<4>(&mut from, &mut to);
            }
            while to != end {
                pack_next::<1>(&mut from, &mut to);
            }
        }
    }
}

/// # Safety
/// `N` values must be readable at each of `from`, and `N` positions writable at `to`.
#[inline(always)]
unsafe fn pack_next<const N: usize>(from: &mut [*const i8; PIXELS], to: &mut *mut Position) {
    // SAFETY: the caller guarantees `N` values and positions.
    unsafe {
        for word in 0..2 {
            let (low, high) = (from[2 * word], from[2 * word + 1]);
            for at in 0..N {
                let packed = (*low.add(at) as u32).wrapping_add((*high.add(at) as u32) << 16);
                (*to.add(at))[word] = packed;
            }
            (from[2 * word], from[2 * word + 1]) = (low.add(N), high.add(N));
        }
        *to = to.add(N);
    }
}

/// The sums of each row with `patches`.
///
/// # Safety
/// A weight for each position must be readable at each row.
#[inline(always)]
pub unsafe fn multiply<const TOTALS: bool>(
    rows: [*const i8; ROWS],
    patches: &[Position],
) -> [Sums; ROWS] {
    let (steps, rest) = patches.as_chunks::<2>();
    // SAFETY: the steps and the rest are the positions.
    unsafe {
        let mut sums = tile::multiply::<TOTALS>(rows, steps);
        if let [last] = rest {
            for row in 0..ROWS {
                sums[row].add_single(*rows[row].add(patches.len() - 1), *last);
            }
        }
        sums
    }
}
