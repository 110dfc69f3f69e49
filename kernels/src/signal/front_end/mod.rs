//! Whole front ends, from a stream of samples to frames of features. The compiler makes their
//! tables.

mod mfcc;
mod micro;

pub use mfcc::{DCT_BITS, MFCC_BITS, MFCC_FILTER_BITS};
pub use micro::{GAIN_BITS, MICRO_WEIGHT_BITS, estimate_bits};

use super::filter_bank::Filters;
use crate::slices::{copy, shift_down};
use bytemuck::{Pod, Zeroable};

/// A front end's sizes and tables. Its memory is separate, and all zeros is the reset state.
pub struct FrontEnd<'a> {
    /// How it turns a frame into features.
    pub method: Method,
    /// The samples from one frame to the next. It is at most the window's length.
    pub hop: usize,
    /// The number of features in a frame.
    pub features: usize,
    /// For MFCC: the sample that counts as 1, unless the memory holds another.
    pub full_scale: u16,
    /// A weight for each sample of a frame.
    pub window: &'a [i16],
    /// The FFT's table.
    pub twiddles: &'a [u32],
    /// The mel filters, whose bands follow each other with no gap.
    pub filters: Filters<'a>,
    /// The gain curve of a micro front end, or the DCT matrix of MFCC.
    pub table: &'a [i16],
}

/// A firmware links only the method that it names.
#[derive(Clone, Copy)]
pub struct Method {
    /// The words of memory that `compute` takes. They keep their values between frames.
    words: fn(&FrontEnd) -> usize,
    compute: fn(&FrontEnd, Frame) -> Option<()>,
}

/// The operands of [`Method::compute`].
struct Frame<'a> {
    samples: &'a [i16],
    full_scale: u32,
    memory: &'a mut [u64],
    features: &'a mut [i16],
}

/// The first word of the memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    /// The samples of the next frame that have arrived.
    held: u32,
    /// Replaces [`FrontEnd::full_scale`], unless it is zero.
    full_scale: u32,
}

const fn words<T>(len: usize) -> usize {
    (len * size_of::<T>()).div_ceil(size_of::<u64>())
}

/// Takes `len` values from the start of `memory`.
#[inline(always)]
fn take<'a, T: Pod>(memory: &mut &'a mut [u64], len: usize) -> Option<&'a mut [T]> {
    bytemuck::try_cast_slice_mut(memory.split_off_mut(..words::<T>(len))?).ok()?.get_mut(..len)
}

/// Sets the sample that MFCC counts as 1. Zero restores the default.
pub fn set_full_scale(mut memory: &mut [u64], full_scale: u16) {
    if let Some([header]) = take::<Header>(&mut memory, 1) {
        header.full_scale = full_scale.into();
    }
}

impl FrontEnd<'_> {
    /// The length of its memory.
    pub fn memory_words(&self) -> usize {
        1 + words::<i16>(self.window.len())
            + words::<i16>(self.features)
            + (self.method.words)(self)
    }

    /// Takes samples from the start of `pcm` until it has a frame, and returns that frame's
    /// features. Returns `None` if `pcm` runs out first, or if `memory` is too short.
    pub fn push<'m>(&self, mut memory: &'m mut [u64], pcm: &mut &[i16]) -> Option<&'m [i16]> {
        let header = take::<Header>(&mut memory, 1)?.first_mut()?;
        let samples = take::<i16>(&mut memory, self.window.len())?;
        let missing = samples.get_mut(header.held as usize..)?;
        let new = pcm.split_off(..missing.len().min(pcm.len()))?;
        copy(new, missing.get_mut(..new.len())?)?;
        if new.len() < missing.len() {
            header.held += new.len() as u32;
            return None;
        }

        let features = take(&mut memory, self.features)?;
        let full_scale =
            if header.full_scale == 0 { self.full_scale.into() } else { header.full_scale };
        (self.method.compute)(self, Frame { samples, full_scale, memory, features })?;
        header.held = samples.len().checked_sub(self.hop)? as u32;
        shift_down(samples, self.hop)?;
        Some(features)
    }

    fn fft_len(&self) -> usize {
        self.window.len().next_power_of_two()
    }

    fn bins(&self) -> usize {
        self.fft_len() / 2 + 1
    }

    fn channels(&self) -> usize {
        self.filters.widths.len().saturating_sub(1)
    }

    /// The bins that the filters read.
    fn band(&self) -> Option<core::ops::Range<usize>> {
        let Filters { first_bins, widths, .. } = self.filters;
        Some(*first_bins.first()? as usize..(first_bins.last()? + widths.last()?) as usize)
    }
}
