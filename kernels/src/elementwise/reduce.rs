//! Loops that apply a [`Fold`] to tensors. All visit the elements in memory order, which fixes the
//! rounding of floats.

use super::Fold;
use super::walk::{Axis, split_run, walk};
use crate::in_out::InOut;
use bytemuck::{Pod, Zeroable};

/// Reduces along the `reduced` axes, once for each position of the `kept` axes. It finishes each
/// output before it starts the next. So it needs no scratch, and the lead is zero if `O` is no
/// wider than `T`.
pub fn reduce<T: Pod, O: Pod, F: Fold<T, O>>(
    mut data: InOut<T, O>,
    kept: &[Axis],
    reduced: &[Axis],
    fold: &F,
) {
    let (run, outer) = split_run(reduced, Axis::dense(1));
    let stride = run.strides[0].max(1) as usize;
    // The distance from a run's first element to just past its last.
    let span = (run.len as usize).wrapping_mul(stride).saturating_sub(stride - 1);
    let mut written = 0;
    walk(kept, [0; 3], &mut |&first| {
        let (input, mut state) = (data.input(), fold.start());
        walk(outer, first, &mut |at| {
            let elements = input.get(at[0]..at[0].wrapping_add(span)).unwrap_or_default();
            let (mut running, mut index) = (state, 0);
            // Four at a time, so that the loads pipeline and share the cost of the loop.
            let fours_end = elements.len().saturating_sub(stride.saturating_mul(3));
            while index < fours_end {
                // SAFETY: `index + 3 * stride` is below the length.
                let at = |step: usize| unsafe { *elements.get_unchecked(index + step * stride) };
                let (a, b, c, d) = (at(0), at(1), at(2), at(3));
                running = fold.step(fold.step(fold.step(fold.step(running, a), b), c), d);
                index += 4 * stride;
            }
            while let Some(&x) = elements.get(index) {
                (running, index) = (fold.step(running, x), index + stride);
            }
            state = running;
        });
        if let Some(output) = data.output().get_mut(written) {
            *output = fold.finish(state);
        }
        written += 1;
    });
}

/// Reduces across several tensors, element by element: the input in `data`, and `others`. The lead
/// is zero.
pub fn reduce_across<'a, T: Pod, F: Fold<T>>(
    mut data: InOut<T>,
    others: impl Iterator<Item = &'a [T]> + Clone,
    fold: &F,
) {
    /// Looking up an input costs far more than one element does, so each look-up serves this many.
    const BLOCK: usize = 32;
    for start in (0..data.output().len()).step_by(BLOCK) {
        let mut states = [fold.start(); BLOCK];
        let mut add = |input: &[T]| {
            for (state, &x) in states.iter_mut().zip(input.iter().skip(start)) {
                *state = fold.step(*state, x);
            }
        };
        add(data.input());
        others.clone().for_each(add);
        for (output, state) in data.output().iter_mut().skip(start).zip(states) {
            *output = fold.finish(state);
        }
    }
}

/// Reduces each row of `input` into the row of `output` that its segment id names. A row whose id
/// is out of range is dropped.
pub fn reduce_segments<T: Pod, F: Fold<T, State = T>>(
    input: &[T],
    ids: &[i32],
    output: &mut [T],
    fold: &F,
) {
    output.fill(fold.start());
    let width = input.len().checked_div(ids.len()).unwrap_or(0).max(1);
    for (row, &id) in input.chunks_exact(width).zip(ids) {
        let segment = output.chunks_exact_mut(width).nth(id as usize).unwrap_or_default();
        segment.iter_mut().zip(row).for_each(|(state, &x)| *state = fold.step(*state, x));
    }
}

/// A cumulative reduction along one axis, as in CUMSUM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scan {
    /// The length of the axis.
    pub len: u32,
    /// The product of the lengths of the axes after it.
    pub stride: u32,
    /// Non-zero to leave each element out of its own result.
    pub exclusive: u16,
    /// Non-zero to go from last to first.
    pub reverse: u16,
}

impl Scan {
    /// Replaces each element with the reduction of the elements up to it.
    pub fn apply<T: Pod, F: Fold<T>>(&self, data: &mut [T], fold: &F) -> Option<()> {
        let (len, stride) = (self.len as usize, self.stride as usize);
        for block in data.chunks_exact_mut(len.saturating_mul(stride).max(1)) {
            for lane in 0..stride {
                let mut before = fold.start();
                for step in 0..len {
                    let position = if self.reverse != 0 { len - 1 - step } else { step };
                    let element = block.get_mut(position * stride + lane)?;
                    let after = fold.step(before, *element);
                    *element = fold.finish(if self.exclusive != 0 { before } else { after });
                    before = after;
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elementwise::Axes;
    use crate::elementwise::fold::{Product, Sum};
    use std::vec::Vec;

    #[test]
    fn any_set_of_axes_is_reduced_in_place() {
        let shape = [2, 3, 1, 2, 4, 3];
        let input = Vec::from_iter((0..144u32).map(|i| i.wrapping_mul(0x9e37_79b9)));
        for chosen in 0..1 << shape.len() {
            let mut expected = Vec::new();
            for (index, &x) in input.iter().enumerate() {
                let (mut rest, mut at, mut span) = (index, 0, 1);
                for (axis, len) in shape.map(|len| len as usize).into_iter().enumerate().rev() {
                    if chosen >> axis & 1 == 0 {
                        (at, span) = (at + rest % len * span, span * len);
                    }
                    rest /= len;
                }
                expected.resize(span, 0u32);
                expected[at] = expected[at].wrapping_add(x);
            }
            let mut found = input.clone();
            let bytes = bytemuck::cast_slice_mut(&mut found);
            let data = InOut::<u32>::within(bytes, 0..4 * input.len(), 0..4 * expected.len());
            let [kept, reduced] = [!chosen, chosen].map(|axes| Axes::along(&shape, axes));
            reduce(data.unwrap(), &kept, &reduced, &Sum);
            assert_eq!(found[..expected.len()], expected, "axes {chosen:b}");
        }
    }

    #[test]
    fn an_empty_axis_gives_the_start() {
        let (mut output, shape) = ([0i32; 3], [0, 3]);
        let [kept, reduced] = [0b10, 0b01].map(|axes| Axes::along(&shape, axes));
        reduce(InOut::<i32>::apart(&[], &mut output), &kept, &reduced, &Product);
        assert_eq!(output, [1; 3]);
    }
}
