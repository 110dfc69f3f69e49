//! The order in which a recurrent operator visits its input, and where each result goes.

use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The layout of a batch of sequences. Frames are visited in memory order, or in reverse, so that
/// the output can overwrite frames that have been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Sequence {
    /// The number of independent sequences.
    pub batches: u32,
    /// The number of frames in each sequence.
    pub steps: u32,
    /// The values in an input frame.
    pub input_size: u32,
    /// The values in a hidden state, which is also a frame's result.
    pub output_size: u32,
    /// The distance from one result to the next. It is more than `output_size` when two directions
    /// interleave their results.
    pub output_stride: u32,
    /// Any of [`TIME_MAJOR`](Self::TIME_MAJOR), [`BACKWARD`](Self::BACKWARD) and
    /// [`LAST_ONLY`](Self::LAST_ONLY).
    pub flags: u32,
}

/// Where one time step of one sequence reads and writes.
pub(crate) struct Position {
    /// The frame's index in memory.
    pub frame: usize,
    /// The sequence that it belongs to.
    pub batch: usize,
    /// The range of the output that receives its result.
    pub output: Range<usize>,
}

impl Sequence {
    /// The time axis comes before the batch axis.
    pub const TIME_MAJOR: u32 = 1;
    /// Time runs from the last frame to the first. If results are interleaved, these come second.
    pub const BACKWARD: u32 = 2;
    /// The output holds only the last result of each sequence.
    pub const LAST_ONLY: u32 = 4;

    /// The total number of frames in all sequences.
    #[inline]
    pub fn frames(&self) -> usize {
        self.batches as usize * self.steps as usize
    }

    /// The number of elements by which the output must start before the input, if the two overlap.
    /// Returns `None` if they must not overlap. A frame is read completely before its result is
    /// written.
    pub fn lead(&self) -> Option<usize> {
        let growth = self.output_size.saturating_sub(self.input_size) as usize;
        let in_order =
            self.flags & !Self::TIME_MAJOR == 0 && self.output_stride == self.output_size;
        in_order.then(|| self.frames() * growth)
    }

    /// Returns the position after `done` frames. `done` must be below [`frames`](Self::frames).
    #[inline]
    pub(crate) fn position(&self, done: usize) -> Option<Position> {
        let has = |flag| self.flags & flag != 0;
        let (size, stride) = (self.output_size as usize, self.output_stride as usize);
        let (frame, offset) =
            if has(Self::BACKWARD) { (self.frames() - 1 - done, stride - size) } else { (done, 0) };
        let batch = if has(Self::TIME_MAJOR) {
            frame.checked_rem(self.batches as usize)?
        } else {
            frame.checked_div(self.steps as usize)?
        };
        let start = if has(Self::LAST_ONLY) { batch } else { frame } * stride + offset;
        Some(Position { frame, batch, output: start..start + size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    fn sequence(flags: u32, output_stride: u32) -> Sequence {
        Sequence { batches: 2, steps: 2, input_size: 1, output_size: 3, output_stride, flags }
    }

    fn walk(sequence: Sequence) -> Vec<(usize, usize, usize)> {
        let positions = (0..sequence.frames()).map(|done| sequence.position(done).unwrap());
        positions.map(|at| (at.frame, at.batch, at.output.start)).collect()
    }

    #[test]
    fn each_order_visits_its_frames() {
        assert_eq!(walk(sequence(0, 3)), [(0, 0, 0), (1, 0, 3), (2, 1, 6), (3, 1, 9)]);
        let last = sequence(Sequence::TIME_MAJOR | Sequence::LAST_ONLY, 3);
        assert_eq!(walk(last), [(0, 0, 0), (1, 1, 3), (2, 0, 0), (3, 1, 3)]);
        let merged = sequence(Sequence::BACKWARD, 5);
        assert_eq!(walk(merged), [(3, 1, 17), (2, 1, 12), (1, 0, 7), (0, 0, 2)]);
    }

    #[test]
    fn only_a_forward_walk_may_overlap_its_input() {
        assert_eq!(sequence(Sequence::TIME_MAJOR, 3).lead(), Some(8));
        assert_eq!(sequence(Sequence::BACKWARD, 3).lead(), None);
        assert_eq!(sequence(0, 5).lead(), None);
    }
}
