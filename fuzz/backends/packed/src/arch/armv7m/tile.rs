//! The Cortex-M3's tile, without its two lines of assembly.

use crate::arch::packed::im2col::{LIFT, Position, Sums};

pub const ROWS: usize = 1;

/// # Safety
/// The row must have two readable weights for each step.
pub unsafe fn multiply<const TOTALS: bool>(
    [row]: [*const i8; ROWS],
    steps: &[[Position; 2]],
) -> [Sums; ROWS] {
    let mut sums = Sums::default();
    for (step, [first, second]) in steps.iter().enumerate() {
        // SAFETY: these are the step's two weights.
        let [a, b] = unsafe { row.add(2 * step).cast::<[i8; 2]>().read() }.map(i32::from);
        for word in 0..2 {
            let products = [first[word].wrapping_mul(a as u32), second[word].wrapping_mul(b as u32)];
            let result = products.into_iter().fold(LIFT, u32::wrapping_add);
            sums.whole[word] = sums.whole[word].wrapping_add(result);
            sums.high[word] = sums.high[word].wrapping_add(result >> 16);
        }
        if TOTALS {
            sums.total = sums.total.wrapping_add(a + b);
        }
    }
    [sums]
}

pub(super) fn keep_order<T>(_: &mut [T; 4]) {}
