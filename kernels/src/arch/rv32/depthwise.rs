//! The taps of a few channels of a depthwise window.

use crate::int8::operands::Tap;

/// The most sums that the registers hold.
pub const LANES: usize = 8;

/// Adds `(x - zero_point) * weight` at each tap to the sums of `N` adjacent channels.
///
/// # Safety
/// `N` bytes must be readable at each tap of `input` and of `weights`.
#[inline(always)]
pub unsafe fn accumulate<const N: usize>(
    taps: &[Tap],
    input: *const i8,
    weights: *const i8,
    zero_point: i8,
    sums: &mut [i32; N],
) {
    for tap in taps {
        // SAFETY: the caller's promise.
        unsafe {
            let (input, weights) =
                (input.add(tap.input as usize), weights.add(tap.weight as usize));
            unroll!(LANE in [0, 1, 2, 3, 4, 5, 6, 7] if LANE < N => {
                let value = i32::from(*input.add(LANE)) - i32::from(zero_point);
                sums[LANE % N] = sums[LANE % N].wrapping_add(value * i32::from(*weights.add(LANE)));
            });
        }
    }
}
