//! The strided copy. All offsets, strides and sizes are in bytes.

use super::Failure;
use crate::slices;
use bytemuck::{Pod, Zeroable};

/// One loop of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// The number of iterations.
    pub len: u32,
    /// The source's stride. Zero repeats the same source.
    pub from: i32,
    /// The target's stride.
    pub to: i32,
}

/// The innermost loop of a copy, and where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Line {
    /// The offset in the source.
    pub from: u32,
    /// The offset in the target.
    pub to: u32,
    /// The number of bytes that are contiguous in both.
    pub run: u32,
    /// The loop over runs.
    pub axis: Axis,
}

impl Line {
    /// Calls `visit` with the source and target offsets of each run. It stops at the first failure.
    #[inline(always)]
    fn each_run(&self, mut visit: impl FnMut(usize, usize) -> Option<()>) -> Option<()> {
        let (mut from, mut to) = (self.from, self.to);
        for _ in 0..self.axis.len {
            visit(from as usize, to as usize)?;
            from = from.wrapping_add_signed(self.axis.from);
            to = to.wrapping_add_signed(self.axis.to);
        }
        Some(())
    }

    /// Inlined, so that a constant `run` becomes a load and a store.
    #[inline(always)]
    fn copy_runs(&self, run: usize, source: &[u8], target: &mut [u8]) -> Option<()> {
        self.each_run(|from, to| {
            target.get_mut(to..)?.get_mut(..run)?.copy_from_slice(source.get(from..)?.get(..run)?);
            Some(())
        })
    }

    fn copy(&self, source: &[u8], target: &mut [u8]) -> Option<()> {
        match self.run {
            1 if (self.axis.from, self.axis.to) == (0, 1) => {
                let target = target.get_mut(self.to as usize..)?;
                target.get_mut(..self.axis.len as usize)?.fill(*source.get(self.from as usize)?);
                Some(())
            }
            1 => self.copy_runs(1, source, target),
            2 => self.copy_runs(2, source, target),
            4 => self.copy_runs(4, source, target),
            run => self.copy_runs(run as usize, source, target),
        }
    }
}

/// Visits `line` at each position of the `outer` loops, of which the last is the outermost.
fn walk(line: &Line, outer: &[Axis], visit: &mut dyn FnMut(&Line) -> Option<()>) -> Option<()> {
    let Some((&axis, inner)) = outer.split_last() else { return visit(line) };
    Line { axis, ..*line }.each_run(|from, to| {
        walk(&Line { from: from as u32, to: to as u32, ..*line }, inner, visit)
    })
}

/// Copies `line` at each position of the `outer` loops, of which the last is the outermost.
pub fn copy(line: &Line, outer: &[Axis], source: &[u8], target: &mut [u8]) -> Result<(), Failure> {
    walk(line, outer, &mut |line| line.copy(source, target)).ok_or(Failure::Layout)
}

/// As [`copy`], from one part of `bytes` to another.
pub fn copy_within(line: &Line, outer: &[Axis], bytes: &mut [u8]) -> Result<(), Failure> {
    let run = line.run as usize;
    let mut copy_run =
        |from: usize, to| slices::copy_within(bytes, from..from.checked_add(run)?, to);
    walk(line, outer, &mut |line| line.each_run(&mut copy_run)).ok_or(Failure::Layout)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: [u8; 6] = [0, 1, 2, 3, 4, 5];

    fn line(from: u32, run: u32, len: u32, step: i32) -> Line {
        Line { from, to: 0, run, axis: Axis { len, from: step, to: run as i32 } }
    }

    #[test]
    fn strides_transpose_reverse_and_repeat() {
        let copied = |line: Line, outer: &[Axis]| {
            let mut target = [9; 6];
            copy(&line, outer, &SOURCE, &mut target).map(|()| target)
        };
        let columns = Axis { len: 3, from: 1, to: 2 };
        assert_eq!(copied(line(0, 1, 2, 3), &[columns]), Ok([0, 3, 1, 4, 2, 5]));
        assert_eq!(copied(line(4, 2, 3, -2), &[]), Ok([4, 5, 2, 3, 0, 1]));
        assert_eq!(copied(line(1, 3, 2, 0), &[]), Ok([1, 2, 3, 1, 2, 3]));
        assert_eq!(copied(line(2, 1, 5, 0), &[]), Ok([2, 2, 2, 2, 2, 9]));
    }

    #[test]
    fn a_copy_that_leaves_either_slice_fails() {
        for line in [line(2, 2, 3, -2), line(5, 2, 1, 0), line(0, 1, 7, 0), line(0, 4, 2, 0)] {
            assert_eq!(copy(&line, &[], &SOURCE, &mut [0; 6]), Err(Failure::Layout));
            assert_eq!(copy_within(&line, &[], &mut [0; 6]), Err(Failure::Layout));
        }
    }
}
