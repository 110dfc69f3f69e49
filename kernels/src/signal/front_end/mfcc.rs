//! MFCC as `tf.signal` defines it: the DCT of `ln(mel filters of the magnitudes + 1e-6)`.
//!
//! It uses the 32-bit FFT. With 16 bits, the weak channels of a loud frame would be mostly
//! rounding noise, and the logarithm would magnify that.

use super::{Frame, FrontEnd, Method, take, words};
use crate::arch;
use crate::signal::fast_fft;
use crate::signal::fft::Complex;
use crate::signal::filter_bank::square_root;
use crate::signal::logarithm::precise_ln;

/// The fraction bits of the filters. The window's greatest weight is `i16::MAX`.
pub const MFCC_FILTER_BITS: u32 = 14;
/// The fraction bits of the DCT matrix.
pub const DCT_BITS: u32 = 15;
/// The fraction bits of a feature.
pub const MFCC_BITS: u32 = 7;

impl Method {
    /// Mel-frequency cepstral coefficients.
    pub const MFCC: Self = Self {
        words: |front_end| words::<Complex<i32>>(front_end.bins()) + front_end.channels(),
        compute,
    };
}

fn compute(front_end: &FrontEnd, mut frame: Frame) -> Option<()> {
    let bins = take::<Complex<i32>>(&mut frame.memory, front_end.bins())?;
    let sums = take::<u64>(&mut frame.memory, front_end.channels())?;
    fast_fft::forward_wide(front_end.twiddles, [frame.samples, front_end.window], bins)?;

    // Each stage writes over the start of the bins, behind what it reads.
    let (values, end) = (bins.as_flattened_mut(), front_end.band()?.end);
    for bin in 0..end.min(values.len() / 2) {
        let &[re, im] = values.as_chunks().0.get(bin)?;
        let square = |part: i32| i64::from(part).pow(2) as u64;
        *values.get_mut(bin)? = square_root(square(re) + square(im)) as i32;
    }
    front_end.filters.apply(bytemuck::cast_slice(values.get(..end)?), sums)?;

    // The sum that stands for 1.
    let unit = (u64::from(frame.full_scale) * i16::MAX as u64) << MFCC_FILTER_BITS
        >> front_end.fft_len().trailing_zeros();
    let (floor, ln_unit) = (unit.div_ceil(1_000_000), precise_ln(unit));
    let logs = values.get_mut(..sums.len())?;
    for (log, sum) in logs.iter_mut().zip(sums) {
        *log = precise_ln(*sum + floor) as i32 - ln_unit as i32;
    }

    const SHIFT: u32 = 16 + DCT_BITS - MFCC_BITS;
    let mut rows = front_end.table.chunks_exact(logs.len().max(1));
    for two in frame.features.chunks_mut(2) {
        let first = rows.next()?;
        let sums = arch::signal::weigh(logs, [first, rows.next().unwrap_or(first)]);
        for (feature, sum) in two.iter_mut().zip(sums) {
            let rounded = ((sum + (1 << (SHIFT - 1))) >> SHIFT) as i32;
            *feature = rounded.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        }
    }
    Some(())
}
