//! Non-maximum suppression, hard and soft (Bodla et al., 2017).

use super::detection::{Corners, overlap};
use bytemuck::{Pod, Zeroable};

/// A box that has been neither selected nor suppressed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    score: f32,
    index: u32,
}

/// The thresholds.
#[derive(Clone, Copy, Debug)]
pub struct Suppression {
    /// A box is dropped if its intersection over union (IoU) with a selected one reaches this.
    pub iou_threshold: f32,
    /// A box is dropped unless its score is above this.
    pub score_threshold: f32,
    /// If positive, each selected box multiplies the others' scores by `exp(-IoU² / (2 sigma))`.
    pub sigma: f32,
}

impl Suppression {
    /// Selects boxes, best first and the lower index first among equals, and returns how many.
    ///
    /// A box is any two opposite corners.
    /// `candidates` is scratch, with one for each box. `selected_scores` may be empty. The unused
    /// ends of both outputs are set to zero.
    pub fn run(
        &self,
        boxes: &[Corners],
        scores: &[f32],
        candidates: &mut [Candidate],
        selected: &mut [i32],
        selected_scores: &mut [f32],
    ) -> Option<usize> {
        selected.fill(0);
        selected_scores.fill(0.0);
        let mut len = 0;
        for (index, &score) in scores.iter().enumerate() {
            *candidates.get_mut(len)? = Candidate { score, index: index as u32 };
            len += usize::from(score > self.score_threshold);
        }
        for (count, slot) in selected.iter_mut().enumerate() {
            let better = |a: Candidate, b: Candidate| if b.score > a.score { b } else { a };
            let candidates = candidates.get_mut(..len)?;
            let Some(best) = candidates.iter().copied().reduce(better) else { return Some(count) };
            *slot = best.index as i32;
            if let Some(score) = selected_scores.get_mut(count) {
                *score = best.score;
            }
            len = self.suppress(boxes, best.index, candidates)?;
        }
        Some(selected.len())
    }

    /// Moves the candidates that survive box `best` to the front, in order, and returns how many.
    fn suppress(
        &self,
        boxes: &[Corners],
        best: u32,
        candidates: &mut [Candidate],
    ) -> Option<usize> {
        let decay = if self.sigma > 0.0 { -0.5 / self.sigma } else { 0.0 };
        let (best_box, mut len) = (ordered(*boxes.get(best as usize)?), 0);
        for position in 0..candidates.len() {
            let Candidate { mut score, index } = *candidates.get(position)?;
            let iou = overlap(&best_box, &ordered(*boxes.get(index as usize)?));
            if index == best || iou >= self.iou_threshold {
                continue;
            }
            if decay != 0.0 && iou > 0.0 {
                score *= libm::expf(decay * iou * iou);
            }
            *candidates.get_mut(len)? = Candidate { score, index };
            len += usize::from(score > self.score_threshold);
        }
        Some(len)
    }
}

/// Top, left, bottom and right.
fn ordered([y0, x0, y1, x1]: Corners) -> Corners {
    [y0.min(y1), x0.min(x1), y0.max(y1), x0.max(x1)]
}
