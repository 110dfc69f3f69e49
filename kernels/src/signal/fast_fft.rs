//! The forward FFT of real integer samples, with a table of twiddle factors in the order of use.
//!
//! The 16-bit transform has the passes of [`Fft`](super::fft::Fft), its reference, and gives the
//! same bits. The 32-bit one is for features that need more range than 16 bits have. Both divide
//! the spectrum by the transform's length.

use super::Sample;
use super::butterfly::{self, Arithmetic, Narrow, Twiddle, Wide};
use super::fft::Complex;
use crate::arch;
use bytemuck::Pod;

/// The distance between the inputs of a butterfly, in each radix-4 pass over `pairs` of samples.
fn spans(pairs: usize) -> impl Iterator<Item = usize> {
    (pairs.trailing_zeros() % 2..pairs.trailing_zeros()).step_by(2).map(|bits| 1 << bits)
}

/// The twiddle factors of one pass. At a span of one they are all 1, and are left out.
fn pass_len(span: usize) -> usize {
    if span == 1 { 0 } else { 3 * span }
}

/// The length of the table for `len` samples, which is a power of two from 4.
pub fn table_len(len: usize) -> usize {
    len / 4 + spans(len / 2).map(pass_len).sum::<usize>()
}

/// Fills the table for `len` samples: first for the final split, then for each pass. Returns `None`
/// if it is shorter than [`table_len`].
pub fn fill_table(table: &mut [Twiddle], len: usize) -> Option<()> {
    let quarter = len / 4;
    let (split, mut rest) = table.split_at_mut_checked(quarter)?;
    // The split's factors are the second quarter of the circle. A cosine is slow to compute on the
    // device, so each is computed once, and the other factors come from them by symmetry.
    let step = core::f64::consts::FRAC_PI_2 / quarter as f64;
    let split: &mut [Complex<i16>] = bytemuck::cast_slice_mut(split);
    for index in 0..quarter {
        let value = -i16::from_unit(libm::cos(step * index as f64));
        split.get_mut(quarter - 1 - index)?[0] = value;
        let before = index.checked_sub(1).unwrap_or(quarter - 1);
        split.get_mut(before)?[1] = if index == 0 { 0 } else { value };
    }
    let twiddle = |angle: usize| {
        let Some(before) = angle.checked_sub(1) else { return Some([i16::MAX, 0]) };
        let [re, im] = *split.get(before.checked_rem(quarter)?)?;
        [[-im, re], [re, im], [im, -re]].get(before / quarter).copied()
    };
    for span in spans(len / 2) {
        for (index, entry) in rest.split_off_mut(..pass_len(span))?.iter_mut().enumerate() {
            let angle = (index / span + 1) * (index % span) * (quarter / span);
            *entry = bytemuck::must_cast(twiddle(angle)?);
        }
    }
    Some(())
}

/// Writes the spectrum of `samples`, padded with zeros, to the `len / 2 + 1` `bins` of a transform
/// of length `len`. Each bin has its real part in the low half. Returns `None` if `table` is not for
/// that length.
pub fn forward(table: &[Twiddle], samples: &[i16], bins: &mut [u32]) -> Option<()> {
    let (last, pairs) = bins.split_last_mut()?;
    let (split, passes) = split_table(table, pairs.len())?;
    reorder(pairs, [samples], |[eight]| bytemuck::pod_read_unaligned(bytemuck::bytes_of(eight)));
    if pairs.len().trailing_zeros() % 2 == 1 {
        butterfly::radix_2::<Narrow>(bytemuck::cast_slice_mut(pairs));
    }
    radix_4_passes(pairs, passes, arch::signal::radix_4)?;
    let (first, others) = pairs.split_first_mut()?;
    let [even, odd] = Narrow::load(bytemuck::must_cast(*first)).half().store();
    [*first, *last] = [even.plus(odd), even.minus(odd)].map(|re| u32::from(re as u16));
    arch::signal::split(others, split);
    Some(())
}

/// As [`forward`], in 32 bits, for the products of `samples` and `weights`.
pub fn forward_wide(
    table: &[Twiddle],
    samples_and_weights: [&[i16]; 2],
    bins: &mut [Complex<i32>],
) -> Option<()> {
    wide(table, samples_and_weights, bins, arch::signal::radix_4_wide)
}

/// The reference for [`forward_wide`].
pub fn forward_wide_plain(
    table: &[Twiddle],
    samples_and_weights: [&[i16]; 2],
    bins: &mut [Complex<i32>],
) -> Option<()> {
    wide(table, samples_and_weights, bins, butterfly::radix_4::<Wide>)
}

fn wide(
    table: &[Twiddle],
    [samples, weights]: [&[i16]; 2],
    bins: &mut [Complex<i32>],
    pass: fn(&mut [Complex<i32>], &[Twiddle]),
) -> Option<()> {
    let (last, pairs) = bins.split_last_mut()?;
    let (split, passes) = split_table(table, pairs.len())?;
    reorder(pairs, [samples, weights], |[samples, weights]| {
        let product = |at: usize| i32::from(samples[at]) * i32::from(weights[at]);
        let pair = |at: usize| [product(at), product(at + 1)];
        [pair(0), pair(2), pair(4), pair(6)]
    });
    if pairs.len().trailing_zeros() % 2 == 1 {
        butterfly::radix_2::<Wide>(pairs);
    }
    radix_4_passes(pairs, passes, pass)?;
    let (first, others) = pairs.split_first_mut()?;
    let [even, odd] = Wide::load(*first).half().store();
    (*first, *last) = ([even.plus(odd), 0], [even.minus(odd), 0]);
    butterfly::split::<Wide>(others, split);
    Some(())
}

/// The factors of the split, and those of the passes.
fn split_table(table: &[Twiddle], pairs: usize) -> Option<(&[Twiddle], &[Twiddle])> {
    table.split_at_checked(pairs / 2).filter(|_| pairs >= 2 && pairs.is_power_of_two())
}

#[inline(always)]
fn radix_4_passes<T>(
    pairs: &mut [T],
    mut table: &[Twiddle],
    pass: fn(&mut [T], &[Twiddle]),
) -> Option<()> {
    for span in spans(pairs.len()) {
        pass(pairs, table.split_off(..pass_len(span))?);
    }
    table.is_empty().then_some(())
}

/// Puts the pairs in digit-reversed order. `four` makes four of them from eight values of each of
/// `inputs`, which are padded with zeros.
#[inline(always)]
fn reorder<T: Pod, const N: usize>(
    pairs: &mut [T],
    inputs: [&[i16]; N],
    four: impl Fn([&[i16; 8]; N]) -> [T; 4],
) {
    let quarter = pairs.len() / 4;
    let whole = inputs.iter().fold(quarter, |whole, input| whole.min(input.len() / 8));
    let mut padded = [[0; 8]; N];
    for (padded, input) in padded.iter_mut().zip(inputs) {
        padded.iter_mut().zip(input.iter().skip(8 * whole)).for_each(|(to, &from)| *to = from);
    }
    let last = four(padded.each_ref());
    if let [first, second] = pairs {
        (*first, *second) = (last[0], last[1]);
        return;
    }

    debug_assert!(quarter.is_power_of_two());
    let bits = quarter.trailing_zeros();
    let mut put = |index: usize, [a, b, c, d]: [T; 4]| {
        let position = reverse_digits(index as u32, bits) as usize & (quarter - 1);
        // SAFETY: the position is in the first of four quarters.
        unsafe {
            let at = pairs.as_mut_ptr().add(position);
            [*at, *at.add(quarter), *at.add(2 * quarter), *at.add(3 * quarter)] = [a, b, c, d];
        }
    };
    let groups = inputs.map(|input| input.as_chunks::<8>().0);
    for index in 0..whole {
        put(index, four(groups.map(|eights| eights.get(index).unwrap_or(&[0; 8]))));
    }
    for index in whole..quarter {
        put(index, if index == whole { last } else { [T::zeroed(); 4] });
    }
}

/// Reverses the base-4 digits of a number of `bits` bits. If those are odd, the top bit is a digit.
#[inline(always)]
fn reverse_digits(number: u32, bits: u32) -> u32 {
    let (reversed, odd) = (number.reverse_bits(), bits % 2);
    let digits =
        (reversed >> 1 & 0x5555_5555 | reversed << 1 & 0xaaaa_aaaa).rotate_left(bits + odd);
    digits >> odd | digits & odd
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{f64::consts::TAU, vec, vec::Vec};

    #[test]
    fn the_wide_transform_follows_the_definition() {
        for len in [4, 8, 16, 64, 256, 512] {
            let (mut table, mut bins) = (vec![0; table_len(len)], vec![[0; 2]; len / 2 + 1]);
            fill_table(&mut table, len).unwrap();
            let samples: Vec<i16> = (1..len).map(|i| (i * i * 7919) as i16).collect();
            forward_wide(&table, [&samples, &vec![1 << 14; len]], &mut bins).unwrap();
            for (k, bin) in bins.iter().enumerate() {
                for (&got, wave) in bin.iter().zip([f64::cos, f64::sin]) {
                    let term = |i| f64::from(samples[i]) * wave(-TAU * (i * k) as f64 / len as f64);
                    let want = (0..len - 1).map(term).sum::<f64>() / len as f64;
                    assert!((f64::from(got) / 16_384.0 - want).abs() < 1.0, "bin {k} of {len}");
                }
            }
        }
    }
}
