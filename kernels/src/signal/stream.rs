//! Operators that keep part of a stream from one run to the next. Their state starts as zeros.

use super::Sample;
use crate::slices::{copy, copy_within, rows, rows_mut, shift_down};
use bytemuck::{Pod, Zeroable};

/// A queue that takes one hop of samples at a time, and outputs a frame whenever it holds enough.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Framing {
    /// The number of samples that arrive together.
    pub hop: u32,
    /// The number of samples in a frame.
    pub frame: u32,
    /// The number of samples that leave the queue with each frame.
    pub advance: u32,
    /// The number of zeros before the stream.
    pub leading_zeros: u32,
    /// The number of extra copies of the first hop.
    pub leading_copies: u32,
}

impl Framing {
    /// Writes a frame for each hop of `stream`, or zeros if no frame is ready. Returns whether
    /// every frame was ready, or `None` if the queue overflows.
    ///
    /// `mark` is the number of samples in `queue` plus one, or zero before the first hop.
    pub fn feed(
        &self,
        stream: &[i16],
        queue: &mut [i16],
        mark: &mut u32,
        frames: &mut [i16],
    ) -> Option<bool> {
        let hops = rows(stream, self.hop as usize);
        let mut all_real = true;
        for (hop, frame) in hops.zip(rows_mut(frames, self.frame as usize)) {
            let (mut held, copies) = match mark.checked_sub(1) {
                Some(held) => (held as usize, 0),
                None => (self.leading_zeros as usize, self.leading_copies),
            };
            for _ in 0..=copies {
                copy(hop, queue.get_mut(held..)?.get_mut(..hop.len())?)?;
                held += hop.len();
            }
            if held >= frame.len() {
                copy(queue.get(..frame.len())?, frame)?;
                let kept = held.checked_sub(self.advance as usize)?;
                copy_within(queue, held - kept..held, 0)?;
                held = kept;
            } else {
                frame.fill(0);
                all_real = false;
            }
            *mark = held as u32 + 1;
        }
        Some(all_real)
    }
}

/// Overlap-add. Each of `frames` is as long as `sums`, and starts `hop` after the one before. It
/// writes the samples that no later frame overlaps. Returns `None` if the hop is longer than a
/// frame.
pub fn overlap_add<T: Sample>(
    frames: &[T],
    hop: usize,
    sums: &mut [T],
    stream: &mut [T],
) -> Option<()> {
    (1..=sums.len()).contains(&hop).then_some(())?;
    for (frame, done) in rows(frames, sums.len()).zip(rows_mut(stream, hop)) {
        sums.iter_mut().zip(frame).for_each(|(sum, &sample)| *sum = sum.plus_saturating(sample));
        copy(sums.get(..hop)?, done)?;
        shift_down(sums, hop)?.fill(T::zeroed());
    }
    Some(())
}
