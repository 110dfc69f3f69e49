//! Operations on slices that return `None` where those of `core` would panic.
//!
//! A firmware must link no panic: `cargo xtask no-panic` checks that.

use core::ops::Range;

/// Row `index` of a matrix whose rows hold `len` values.
#[inline]
pub(crate) fn row<T>(matrix: &[T], index: usize, len: usize) -> Option<&[T]> {
    matrix.get(index * len..)?.get(..len)
}

/// The mutable form of [`row`].
#[inline]
pub(crate) fn row_mut<T>(matrix: &mut [T], index: usize, len: usize) -> Option<&mut [T]> {
    matrix.get_mut(index * len..)?.get_mut(..len)
}

/// As `chunks_exact`, with no division. It yields nothing if `len` is zero.
#[inline]
pub fn rows<T>(mut matrix: &[T], len: usize) -> impl Iterator<Item = &[T]> {
    core::iter::from_fn(move || matrix.split_off(..len).filter(|_| len > 0))
}

/// The mutable form of [`rows`].
#[inline]
pub fn rows_mut<T>(mut matrix: &mut [T], len: usize) -> impl Iterator<Item = &mut [T]> {
    core::iter::from_fn(move || matrix.split_off_mut(..len).filter(|_| len > 0))
}

/// As `to.copy_from_slice(from)`.
#[inline(always)]
#[must_use]
pub fn copy<T: Copy>(from: &[T], to: &mut [T]) -> Option<()> {
    if from.len() != to.len() {
        return None;
    }
    to.copy_from_slice(from);
    Some(())
}

/// As `values.copy_within(from, to)`.
#[inline]
#[must_use]
pub fn copy_within<T: Copy>(values: &mut [T], from: Range<usize>, to: usize) -> Option<()> {
    let len = values.get(from.clone())?.len();
    values.get(to..)?.get(..len)?;
    let base = values.as_mut_ptr();
    // SAFETY: both ranges are checked above. A safe loop would be several times slower than `memmove`.
    unsafe { base.add(from.start).copy_to(base.add(to), len) };
    Some(())
}

/// Drops the first `by` values and moves the rest to the start. Returns the `by` places at the end.
#[inline]
pub fn shift_down<T: Copy>(values: &mut [T], by: usize) -> Option<&mut [T]> {
    let len = values.len();
    copy_within(values, by..len, 0)?;
    values.get_mut(len - by..)
}

/// Shell sort. The sort in `core` can panic, and costs kilobytes of flash and much stack.
#[inline]
pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let mut gap = items.len();
    while gap > 1 {
        gap = (gap / 3) | 1;
        for mut at in gap..items.len() {
            while let Some([earlier, .., later]) = items.get_mut(at.wrapping_sub(gap)..at + 1)
                && key(earlier) > key(later)
            {
                core::mem::swap(earlier, later);
                at -= gap;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::vec::Vec;

    #[test]
    fn rows_are_whole_and_never_empty() {
        assert!(rows(&[1, 2, 3, 4, 5], 2).eq([&[1, 2], &[3, 4]]));
        assert!(rows_mut(&mut [1, 2, 3], 3).eq([&mut [1, 2, 3]]));
        assert_eq!((rows(&[1], 0).count(), rows_mut(&mut [1], 0).count()), (0, 0));
    }

    #[test]
    fn copy_within_is_that_of_core_or_changes_nothing() {
        const VALUES: [u8; 4] = [1, 2, 3, 4];
        for (start, end, to) in (0..216).map(|n| (n / 36, n / 6 % 6, n % 6)) {
            let (mut found, mut expected) = (VALUES, VALUES);
            let fits = start <= end && end <= 4 && to + end - start <= 4;
            if fits {
                expected.copy_within(start..end, to);
            }
            assert_eq!(copy_within(&mut found, start..end, to).is_some(), fits);
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn shift_down_frees_the_end() {
        let mut values = [1, 2, 3, 4, 5];
        shift_down(&mut values, 2).unwrap().fill(0);
        assert_eq!(values, [3, 4, 5, 0, 0]);
        assert_eq!(shift_down(&mut values, 6), None);
        assert_eq!(copy(&[1], &mut values), None);
    }

    #[test]
    fn any_length_is_sorted() {
        for len in 0..100 {
            let mut found: Vec<u32> = (0..len).map(|n| n * 7919 % 61).collect();
            let mut expected = found.clone();
            expected.sort_by_key(|&n| !n);
            sort_by_key(&mut found, |&n| !n);
            assert_eq!(found, expected);
        }
    }
}
