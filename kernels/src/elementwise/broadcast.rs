//! Element-wise functions of two or three inputs, with broadcasting.
//!
//! The output is written from first to last. So it can overwrite the input that shares its
//! [`InOut`] with a lead of zero, if that input is not broadcast and its elements are at least as
//! wide.

use super::walk::{Axis, fits, split_run, walk};
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::in_out::InOut;
use bytemuck::Pod;
use core::marker::PhantomData;

/// Two inputs and an output, with loop axes that have been checked to stay inside all three.
pub struct Pair<'a, A, B, O> {
    left: *const A,
    right: *const B,
    output: *mut O,
    run: Axis,
    outer: &'a [Axis],
    /// The left input, the right input and the output.
    #[cfg(debug_assertions)]
    extents: [Extent; 3],
    borrow: PhantomData<InOut<'a, (A, B), O>>,
}

impl<'a, A: Pod, B: Pod, O: Pod> Pair<'a, A, B, O> {
    /// `data` holds the left input and the output. Empty `axes` means no broadcasting. Returns
    /// `None` if the axes leave a slice.
    #[inline]
    pub fn new(mut data: InOut<'a, A, O>, right: &'a [B], axes: &'a [Axis]) -> Option<Self> {
        let (left, output) = data.pointers();
        Self::checked(left, right, output, axes)
    }

    /// The same as [`new`](Self::new), when `data` holds the right input.
    #[inline]
    pub fn over_right(left: &'a [A], mut data: InOut<'a, B, O>, axes: &'a [Axis]) -> Option<Self> {
        let (right, output) = data.pointers();
        Self::checked(left, right, output, axes)
    }

    fn checked(
        left: *const [A],
        right: *const [B],
        output: *mut [O],
        axes: &'a [Axis],
    ) -> Option<Self> {
        let (run, outer) = split_run(axes, Axis::dense(output.len()));
        fits(&run, outer, output.len(), &[left.len(), right.len()]).then_some(Self {
            left: left.cast(),
            right: right.cast(),
            output: output.cast(),
            run,
            outer,
            #[cfg(debug_assertions)]
            extents: [Extent::of(left), Extent::of(right), Extent::of(output)],
            borrow: PhantomData,
        })
    }

    /// Whether a run lies inside all three, from offsets `at` of the inputs and from `output`.
    #[cfg(debug_assertions)]
    fn has_run(&self, at: &[usize; 3], output: *const O) -> bool {
        let ([left, right, whole], len) = (self.extents, self.run.len as usize);
        let along = |input: usize| [(len, self.run.strides[input] as usize)];
        left.contains(self.left.wrapping_add(at[0]), &along(0))
            && right.contains(self.right.wrapping_add(at[1]), &along(1))
            && whole.contains(output, &[(len, 1)])
    }

    /// The innermost axis.
    #[inline]
    pub(super) fn run(&self) -> &Axis {
        &self.run
    }

    /// Calls `visit` with pointers to the start of each run in the left input, the right input and
    /// the output. The whole run is valid in all three.
    #[inline]
    pub(super) fn each_run(&self, mut visit: impl FnMut(*const A, *const B, *mut O)) {
        let mut output = self.output;
        walk(self.outer, [0; 3], &mut |at| {
            #[cfg(debug_assertions)]
            debug_assert!(self.has_run(at, output));
            visit(self.left.wrapping_add(at[0]), self.right.wrapping_add(at[1]), output);
            output = output.wrapping_add(self.run.len as usize);
        });
    }

    /// Writes `f(left, right)` to each output.
    #[inline]
    pub fn combine(mut self, f: impl Fn(A, B) -> O + Copy) {
        walk(self.outer, [0; 3], &mut |at| {
            #[cfg(debug_assertions)]
            debug_assert!(self.has_run(at, self.output));
            // The writes below cannot alias a local copy, so the compiler keeps it in registers.
            let (f, Axis { len, strides: [left_stride, right_stride, _] }) = (f, self.run);
            let (mut left, mut right) =
                (self.left.wrapping_add(at[0]), self.right.wrapping_add(at[1]));
            let (mut output, end) = (self.output, self.output.wrapping_add(len as usize));
            while output != end {
                // SAFETY: `fits` has shown that the walk stays inside both inputs and has one position
                // for each output. No reference exists to the bytes that they may share.
                unsafe { output.write(f(left.read(), right.read())) };
                left = left.wrapping_add(left_stride as usize);
                right = right.wrapping_add(right_stride as usize);
                output = output.wrapping_add(1);
            }
            self.output = end;
        });
    }
}

/// SELECT. Takes the element from `data` where `(condition != 0) == when`, and from `other`
/// elsewhere. Each axis has its strides in the order `data`, `other`, `condition`. Returns `None`
/// if the axes leave a slice.
pub fn select<T: Pod>(
    mut data: InOut<T>,
    other: &[T],
    (condition, when): (&[u8], bool),
    axes: &[Axis],
) -> Option<()> {
    let (run, outer) = split_run(axes, Axis::dense(data.output().len()));
    let lens = [data.input().len(), other.len(), condition.len()];
    fits(&run, outer, data.output().len(), &lens).then_some(())?;
    let (mut written, mut outcome) = (0, Some(()));
    let mut select_run = |at: &[usize; 3]| {
        for step in 0..run.len as usize {
            let index = |input: usize| at[input] + step * run.strides[input] as usize;
            let is_first = (*condition.get(index(2))? != 0) == when;
            let chosen = *if is_first { data.input().get(index(0)) } else { other.get(index(1)) }?;
            *data.output().get_mut(written)? = chosen;
            written += 1;
        }
        Some(())
    };
    walk(outer, [0; 3], &mut |at| outcome = outcome.and(select_run(at)));
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elementwise::{Axes, MAX_AXES};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::vec::Vec;

    /// The element of `input` that goes with element `index` of `output`.
    fn source(mut index: u32, output: &[u32], input: &[u32]) -> u32 {
        let (mut found, mut span) = (0, 1);
        for (&len, &own) in output.iter().zip(input).rev() {
            found += index % len % own * span;
            (index, span) = (index / len, span * own);
        }
        found
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_output_meets_its_own_inputs(
            dims in prop::collection::vec((1u32..4, 0u32..3), 0..=MAX_AXES),
        ) {
            let shape = |stretched| -> Vec<u32> {
                dims.iter().map(|&(len, which)| if which == stretched { 1 } else { len }).collect()
            };
            let [left, right, output] = [0, 1, 3].map(shape);
            let [a, b, all] =
                [&left, &right, &output].map(|shape| Vec::from_iter(0..shape.iter().product()));
            let axes = Axes::broadcast(&output, &[&left, &right]);
            let mut found = std::vec![[0u32; 2]; all.len()];
            Pair::new(InOut::apart(&a, &mut found), &b, &axes).unwrap().combine(|a, b| [a, b]);
            for (index, found) in all.into_iter().zip(found) {
                prop_assert_eq!(found, [&left, &right].map(|input| source(index, &output, input)));
            }
        }
    }

    #[test]
    fn the_right_input_can_be_overwritten() {
        let (mut bytes, axes) = ([1, 2, 3, 4], Axes::broadcast(&[2, 2], &[&[2, 1], &[2, 2]]));
        let data = InOut::<u8>::within(&mut bytes, 0..4, 0..4).unwrap();
        Pair::over_right(&[10u8, 20], data, &axes).unwrap().combine(|a, b| a - b);
        assert_eq!(bytes, [9, 8, 17, 16]);
    }
}
