//! Operators that keep part of a stream from one run to the next. Their state starts as zeros.

use super::Sample;
use bytemuck::{Pod, Zeroable};

/// A queue that takes a hop of samples at a time, and gives a frame whenever it holds one.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Framing {
    /// The samples that arrive together.
    pub hop: u32,
    /// The samples of a frame.
    pub frame: u32,
    /// The samples that leave the queue with each frame.
    pub advance: u32,
    /// The zeros that come before the stream.
    pub leading_zeros: u32,
    /// The extra copies of the first hop.
    pub leading_copies: u32,
}

impl Framing {
    /// Writes a frame for each hop of `stream`; zeros while there is none. Says whether all were
    /// real, or gives `None` if the queue overflows.
    ///
    /// `mark` is one more than the samples in `queue`, or zero before the first hop.
    pub fn feed(
        &self,
        stream: &[i16],
        queue: &mut [i16],
        mark: &mut u32,
        frames: &mut [i16],
    ) -> Option<bool> {
        let hops = stream.chunks_exact(self.hop.max(1) as usize);
        let mut all_real = true;
        for (hop, frame) in hops.zip(frames.chunks_exact_mut(self.frame.max(1) as usize)) {
            let (mut held, copies) = match mark.checked_sub(1) {
                Some(held) => (held as usize, 0),
                None => (self.leading_zeros as usize, self.leading_copies),
            };
            for _ in 0..=copies {
                queue.get_mut(held..)?.get_mut(..hop.len())?.copy_from_slice(hop);
                held += hop.len();
            }
            if held >= frame.len() {
                frame.copy_from_slice(&queue[..frame.len()]);
                let kept = held.checked_sub(self.advance as usize)?;
                queue.copy_within(held - kept..held, 0);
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

/// Adds `frames`, each as long as `sums` and `hop` later than the last, and writes the samples that
/// no later frame reaches. Gives `None` unless the hop is within a frame.
pub fn overlap_add<T: Sample>(
    frames: &[T],
    hop: usize,
    sums: &mut [T],
    stream: &mut [T],
) -> Option<()> {
    let overlap = sums.len().checked_sub(hop).filter(|_| hop > 0)?;
    for (frame, done) in frames.chunks_exact(sums.len()).zip(stream.chunks_exact_mut(hop)) {
        sums.iter_mut().zip(frame).for_each(|(sum, &sample)| *sum = sum.plus_saturating(sample));
        done.copy_from_slice(&sums[..hop]);
        sums.copy_within(hop.., 0);
        sums[overlap..].fill(T::zeroed());
    }
    Some(())
}
