//! Gathers and scatters: copies whose positions come from a tensor of indices. A *run* is the block
//! of bytes that one index selects.

use super::indices::Indices;
use super::{Failure, row, row_mut};
use bytemuck::{Pod, Zeroable};

/// The loops of a gather, outermost first.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Gather {
    /// The number of batches. Each has its own indices.
    pub batches: u32,
    /// The number of tables in a batch. They share the batch's indices.
    pub tables: u32,
    /// The number of runs that are taken from each table.
    pub picks: u32,
    /// The size of a run, in bytes.
    pub run: u32,
}

impl Gather {
    /// Each table is an array of runs with the shape `dims`. Each pick has one index for each of
    /// `dims`.
    pub fn run(
        &self,
        source: &[u8],
        dims: &[u32],
        indices: Indices,
        target: &mut [u8],
    ) -> Result<(), Failure> {
        let (run, picks) = (self.run as usize, self.picks as usize);
        let table_len = dims.iter().fold(run, |len, &dim| len.wrapping_mul(dim as usize));
        for table in 0..self.batches.wrapping_mul(self.tables) {
            let first_pick = ((table / self.tables.max(1)) as usize).wrapping_mul(picks);
            let from = row(source, table as usize, table_len)?;
            let to = row_mut(target, table as usize, picks.wrapping_mul(run))?;
            for pick in 0..picks {
                let first = first_pick.wrapping_add(pick).wrapping_mul(dims.len());
                let picked = row(from, indices.flatten(first, dims)?, run)?;
                row_mut(to, pick, run)?.copy_from_slice(picked);
            }
        }
        Ok(())
    }
}

/// The sizes of a scatter.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scatter {
    /// The number of runs that are written.
    pub picks: u32,
    /// The size of a run, in bytes.
    pub run: u32,
    /// The size of an element, in bytes.
    pub size: u32,
}

impl Scatter {
    /// Merges each element of `updates` into `target`, an array of runs with the shape `dims`. If
    /// `updates` has only one run, every pick uses it.
    pub fn run(
        &self,
        updates: &[u8],
        dims: &[u32],
        indices: Indices,
        merge: Merge,
        target: &mut [u8],
    ) -> Result<(), Failure> {
        let (run, size) = (self.run as usize, self.size.max(1) as usize);
        for pick in 0..self.picks as usize {
            let from = row(updates, if updates.len() == run { 0 } else { pick }, run)?;
            let to = row_mut(target, indices.flatten(pick.wrapping_mul(dims.len()), dims)?, run)?;
            to.chunks_exact_mut(size).zip(from.chunks_exact(size)).for_each(|(a, b)| merge(a, b));
        }
        Ok(())
    }
}

/// Combines an update with an element of the target. Both are given as bytes.
pub type Merge = fn(&mut [u8], &[u8]);

/// A [`Merge`] that overwrites the element.
pub fn replace(element: &mut [u8], update: &[u8]) {
    element.iter_mut().zip(update).for_each(|(byte, update)| *byte = *update);
}

/// A [`Merge`] that is the logical OR of booleans.
pub fn either(element: &mut [u8], update: &[u8]) {
    element.iter_mut().zip(update).for_each(|(byte, update)| *byte |= *update);
}

/// A [`Merge`] that adds integers of any width, wrapping.
pub fn add_integer(element: &mut [u8], update: &[u8]) {
    let mut sum = 0u16;
    for (byte, &update) in element.iter_mut().zip(update) {
        sum = (sum >> 8) + u16::from(*byte) + u16::from(update);
        *byte = sum as u8;
    }
}

/// A [`Merge`] that adds `f32`s.
pub fn add_float(element: &mut [u8], update: &[u8]) {
    if let (Some(element), Some(&update)) = (element.first_chunk_mut(), update.first_chunk()) {
        *element = (f32::from_le_bytes(*element) + f32::from_le_bytes(update)).to_le_bytes();
    }
}

/// The shape of a ONE_HOT output, split at the new axis.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct OneHot {
    /// The product of the axes before it.
    pub outer: u32,
    /// The length of the new axis.
    pub depth: u32,
    /// The product of the axes after it.
    pub inner: u32,
}

impl OneHot {
    /// Writes the element `on` at each index. An index that is out of range is ignored.
    pub fn mark(&self, indices: Indices, on: &[u8], target: &mut [u8]) -> Result<(), Failure> {
        let inner = self.inner.max(1);
        for position in 0..self.outer.wrapping_mul(self.inner) {
            let index = indices.get(position as usize)? as u32;
            if index < self.depth {
                let line = (position / inner).wrapping_mul(self.depth).wrapping_add(index);
                let at = line.wrapping_mul(inner).wrapping_add(position % inner);
                row_mut(target, at as usize, on.len())?.copy_from_slice(on);
            }
        }
        Ok(())
    }
}

/// REVERSE_SEQUENCE: reverses the start of each sequence in a batch. Each pair holds an axis's
/// length, and its stride in runs.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ReverseSequence {
    /// The axis that is reversed.
    pub time: [u32; 2],
    /// The batch axis, which indexes `lengths`.
    pub batch: [u32; 2],
    /// The size in bytes of the axes after both.
    pub run: u32,
}

impl ReverseSequence {
    /// Elements past a sequence's length keep their positions.
    pub fn run(&self, source: &[u8], lengths: Indices, target: &mut [u8]) -> Result<(), Failure> {
        let run = self.run.max(1) as usize;
        for (at, to) in target.chunks_exact_mut(run).enumerate() {
            let along = |[len, stride]: [u32; 2]| at / stride.max(1) as usize % len.max(1) as usize;
            let length = lengths.below(along(self.batch), self.time[0].wrapping_add(1))?;
            let time = along(self.time);
            let mirrored = if time < length { length - 1 - time } else { time };
            let shift = mirrored.wrapping_sub(time).wrapping_mul(self.time[1] as usize);
            to.copy_from_slice(row(source, at.wrapping_add(shift), run)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(values: &[i32]) -> Indices<'_> {
        Indices { bytes: bytemuck::cast_slice(values), size: 4 }
    }

    #[test]
    fn a_coordinate_is_checked_against_its_own_axis() {
        // Flattened, [0, 3] would be within two rows of three.
        let (outside, mut table) = (Err(Failure::Index { found: 3, count: 3 }), [0; 6]);
        let gather = Gather { batches: 1, tables: 1, picks: 1, run: 1 };
        assert_eq!(gather.run(&table, &[2, 3], indices(&[0, 3]), &mut [0]), outside);
        let scatter = Scatter { picks: 1, run: 1, size: 1 };
        assert_eq!(scatter.run(&[1], &[2, 3], indices(&[0, 3]), replace, &mut table), outside);
    }

    #[test]
    fn a_sequence_may_be_as_long_as_its_axis_and_no_longer() {
        let reversed = |length| {
            let (reverse, mut target) =
                (ReverseSequence { time: [3, 1], batch: [1, 3], run: 1 }, [0; 3]);
            reverse.run(&[1, 2, 3], indices(&[length]), &mut target).map(|()| target)
        };
        assert_eq!(
            [reversed(0), reversed(2), reversed(3)],
            [Ok([1, 2, 3]), Ok([2, 1, 3]), Ok([3, 2, 1])]
        );
        assert_eq!(reversed(4), Err(Failure::Index { found: 4, count: 4 }));
    }
}
