//! Detection post-processing: turns a single-shot detector's raw outputs into a short list of
//! boxes.
//!
//! Candidates are taken best first, and compared only with the boxes kept so far. So a box is
//! decoded only when it is needed.

use crate::slices::{copy_within, sort_by_key};
use bytemuck::{Pod, Zeroable};
use core::cmp::Reverse;

/// Reads an element of a tensor as a real number.
pub type Reader<'a> = &'a dyn Fn(usize) -> f32;

/// Top, left, bottom and right.
pub type Corners = [f32; 4];

/// The shapes and options.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Detector {
    /// Number of anchors.
    pub anchors: u32,
    /// Elements in an anchor's encoding; the first four are the box.
    pub encoding_len: u32,
    /// Classes, of which there is at least one.
    pub classes: u32,
    /// The number of scores before an anchor's first class: 1 if there is a background class, else
    /// 0.
    pub backgrounds: u32,
    /// The maximum number of boxes in the result.
    pub max_detections: u32,
    /// The maximum number of boxes that one round of suppression keeps.
    pub max_kept: u32,
    /// The result slots for each box, when all classes are suppressed together. Zero suppresses
    /// each class separately.
    pub classes_per_box: u32,
    /// The score threshold.
    pub min_score: f32,
    /// The maximum intersection over union of two kept boxes.
    pub max_overlap: f32,
    /// The factors by which an encoding's y, x, height and width were multiplied.
    pub scales: [f32; 4],
}

/// The network's outputs and the anchors.
#[allow(missing_docs)]
pub struct Predictions<'a> {
    pub encodings: Reader<'a>,
    pub scores: Reader<'a>,
    pub anchors: Reader<'a>,
}

/// The result, best first. Slots that are not used hold zeros.
#[allow(missing_docs)]
pub struct Detections<'a> {
    pub boxes: &'a mut [Corners],
    pub classes: &'a mut [f32],
    pub scores: &'a mut [f32],
}

/// A score, and the index of its anchor or class.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    score: f32,
    index: u32,
}

/// Working memory.
pub struct Scratch<'a> {
    /// One for each anchor, then one for each class.
    pub candidates: &'a mut [Candidate],
    /// [`Detector::max_kept`] boxes.
    pub kept: &'a mut [Corners],
}

/// Fills `list` with the scores that pass the threshold, best first. Among equal scores the lower
/// index comes first.
fn rank<'a>(
    list: &'a mut [Candidate],
    score: Reader<'_>,
    passes: &dyn Fn(f32) -> bool,
) -> Option<&'a [Candidate]> {
    let mut len = 0;
    for index in 0..list.len() {
        let score = score(index);
        *list.get_mut(len)? = Candidate { score, index: index as u32 };
        len += usize::from(passes(score));
    }
    let list = list.get_mut(..len)?;
    sort_by_key(list, |candidate| {
        // An integer that sorts as the float does. Adding zero turns -0 into +0.
        let bits = (candidate.score + 0.0).to_bits() as i32;
        (Reverse(bits ^ (bits >> 31 & i32::MAX)), candidate.index)
    });
    Some(list)
}

/// The intersection over union of two boxes; zero if either has no area.
pub(super) fn overlap(a: &Corners, b: &Corners) -> f32 {
    let area = |[top, left, bottom, right]: &Corners| (bottom - top) * (right - left);
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared_len = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    let shared = shared_len(0) * shared_len(1);
    shared / (area(a) + area(b) - shared)
}

impl Detections<'_> {
    fn set(&mut self, slot: usize, corners: Corners, class: usize, score: f32) -> Option<()> {
        *self.boxes.get_mut(slot)? = corners;
        *self.classes.get_mut(slot)? = class as f32;
        *self.scores.get_mut(slot)? = score;
        Some(())
    }

    /// Shifts the slots from `slot` on by one place, so that they end at `last`.
    fn shift_slots(&mut self, slot: usize, last: usize) -> Option<()> {
        copy_within(self.boxes, slot..last, slot + 1)?;
        copy_within(self.classes, slot..last, slot + 1)?;
        copy_within(self.scores, slot..last, slot + 1)
    }
}

impl Detector {
    /// Fills `result`, and returns the number of boxes.
    pub fn run(
        &self,
        from: &Predictions<'_>,
        scratch: Scratch<'_>,
        mut result: Detections<'_>,
    ) -> Option<usize> {
        (0..result.scores.len()).try_for_each(|slot| result.set(slot, [0.0; 4], 0, 0.0))?;
        let (anchors, classes) = scratch.candidates.split_at_mut_checked(self.anchors as usize)?;
        let (kept, mut count) = (scratch.kept, 0);
        let score = |anchor: usize, class: usize| {
            let first = anchor * (self.backgrounds + self.classes) as usize;
            (from.scores)(first + self.backgrounds as usize + class)
        };

        if self.classes_per_box > 0 {
            let slots = self.classes_per_box as usize;
            let all = 0..self.classes as usize;
            let best = |anchor| all.clone().map(|c| score(anchor, c)).fold(f32::NAN, f32::max);
            self.suppress(from, &best, (anchors, kept), &mut |anchor, corners| {
                let ranked = rank(classes, &|class| score(anchor, class), &|x| !x.is_nan())?;
                for (slot, class) in (count * slots..).zip(ranked.iter().take(slots)) {
                    result.set(slot, corners, class.index as usize, class.score)?;
                }
                count += 1;
                Some(true)
            })?;
            return Some(count);
        }
        let most = self.max_detections as usize;
        for class in 0..self.classes as usize {
            self.suppress(from, &|a| score(a, class), (anchors, kept), &mut |anchor, corners| {
                let score = score(anchor, class);
                let slot = result.scores.get(..count)?.partition_point(|&other| other >= score);
                if slot < most {
                    count = most.min(count + 1);
                    result.shift_slots(slot, count - 1)?;
                    result.set(slot, corners, class, score)?;
                }
                Some(slot < most)
            })?;
        }
        Some(count)
    }

    /// Non-maximum suppression. Calls `keep` with each box that overlaps no better one, best first,
    /// until it returns false.
    fn suppress(
        &self,
        from: &Predictions<'_>,
        score: Reader<'_>,
        (candidates, kept): (&mut [Candidate], &mut [Corners]),
        keep: &mut dyn FnMut(usize, Corners) -> Option<bool>,
    ) -> Option<()> {
        let mut count = 0;
        for candidate in rank(candidates, score, &|score| score >= self.min_score)? {
            let corners = self.decode(from, candidate.index as usize);
            if kept.get(..count)?.iter().any(|other| overlap(other, &corners) > self.max_overlap) {
                continue;
            }
            if count == kept.len() || !keep(candidate.index as usize, corners)? {
                break;
            }
            *kept.get_mut(count)? = corners;
            count += 1;
        }
        Some(())
    }

    /// Decodes a box in `f64`, as TFLM and LiteRT do. A corner near zero is the difference of two
    /// larger numbers, so `f32` would lose precision.
    fn decode(&self, from: &Predictions<'_>, index: usize) -> Corners {
        let anchor = |i: usize| f64::from((from.anchors)(index * 4 + i));
        let offset = |i: usize, scale: f32| {
            f64::from((from.encodings)(index * self.encoding_len as usize + i)) / f64::from(scale)
        };
        let edges = |axis: usize, centre_scale, size_scale| {
            let centre = (offset(axis, centre_scale) * anchor(axis + 2) + anchor(axis)) as f32;
            let half = (0.5 * libm::exp(offset(axis + 2, size_scale)) * anchor(axis + 2)) as f32;
            [centre - half, centre + half]
        };
        let [y, x, height, width] = self.scales;
        let ([top, bottom], [left, right]) = (edges(0, y, height), edges(1, x, width));
        [top, left, bottom, right]
    }
}
