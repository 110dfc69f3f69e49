//! The steps before and after the FFT: windowing, scaling and energy.

use super::fft::Complex;
use crate::arch;
use crate::in_out::InOut;
use core::ops::Range;

/// Multiplies each frame by `weights`, shifts right and saturates. The lead is zero.
pub fn apply_window(mut frames: InOut<i16>, weights: &[i16], shift: u32) {
    let (input, output) = frames.pointers();
    for frame in 0..input.len().min(output.len()).checked_div(weights.len()).unwrap_or(0) {
        let start = frame * weights.len();
        debug_assert!(start + weights.len() <= input.len().min(output.len()));
        // SAFETY: both have a whole frame from `start`.
        unsafe {
            let (input, output) = (input.cast::<i16>().add(start), output.cast::<i16>().add(start));
            arch::signal::window(input, weights, shift % 32, output);
        }
    }
}

/// Shifts a frame left as far as it can go without overflow, and returns the shift. The lead is
/// zero.
pub fn fill_range(frame: InOut<i16>) -> u32 {
    let bits = magnitude_bits(frame.input());
    let shift = if bits == 0 { 0 } else { headroom(bits) };
    shift_left(frame, shift);
    shift
}

/// The bitwise OR of the samples' magnitudes.
pub(super) fn magnitude_bits(frame: &[i16]) -> u16 {
    arch::signal::magnitude_bits(frame)
}

/// How far a sample with these bits in its magnitude can be shifted left.
pub(super) fn headroom(magnitude_bits: u16) -> u32 {
    magnitude_bits.leading_zeros().saturating_sub(1)
}

/// Shifts each sample left by less than 16. The lead is zero.
pub(super) fn shift_left(mut frame: InOut<i16>, shift: u32) {
    let (input, output) = frame.pointers();
    let len = input.len().min(output.len());
    // SAFETY: both have `len` samples.
    unsafe { arch::signal::shift_left(input.cast(), shift, output.cast(), len) }
}

/// Writes the squared magnitude of each bin in `band`, and zero for the rest. The lead is zero.
pub fn energy(mut bins: InOut<Complex<i16>, u32>, band: Range<usize>) {
    let end = band.end.min(bins.input().len()).min(bins.output().len());
    let start = band.start.min(end);
    bins.output()[..start].fill(0);
    let (input, output) = bins.pointers();
    debug_assert!(start <= end && end <= input.len().min(output.len()));
    // SAFETY: both have at least `end` elements.
    unsafe {
        let input = input.cast::<Complex<i16>>().add(start);
        arch::signal::energy(input, output.cast::<u32>().add(start), end - start);
    }
    bins.output()[end..].fill(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_never_overflows() {
        let scaled = |frame: [i16; 2]| {
            let mut output = [0; 2];
            (fill_range(InOut::apart(&frame, &mut output)), output)
        };
        assert_eq!(scaled([3, -5]), (12, [3 << 12, -5 << 12]));
        assert_eq!(scaled([0, 0]), (0, [0, 0]));
        assert_eq!(scaled([i16::MIN, 1]), (0, [i16::MIN, 1]));
    }
}
