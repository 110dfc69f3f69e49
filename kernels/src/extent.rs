//! The address ranges that debug assertions compare, to show that a raw pointer stays inside its
//! operand.

/// One loop of a strided access: its count, and its step in elements.
pub(crate) type Loop = (usize, usize);

/// The bytes of an operand, or those from the first to the last that an access touches.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    start: usize,
    len: usize,
}

impl Extent {
    /// The bytes of a slice.
    pub fn of<T>(operand: *const [T]) -> Self {
        Self { start: operand.addr(), len: operand.len() * size_of::<T>() }
    }

    /// The bytes that nested `loops` touch from `start`. A length that overflows saturates, so that
    /// it fits no operand.
    pub fn of_access<T>(start: *const T, loops: &[Loop]) -> Self {
        let elements = loops.iter().try_fold(1usize, |len, &(count, step)| {
            Some(len.saturating_add(count.checked_sub(1)?.saturating_mul(step)))
        });
        Self { start: start.addr(), len: elements.unwrap_or(0).saturating_mul(size_of::<T>()) }
    }

    /// Whether all that `loops` touch from `start` is inside. An empty access may start anywhere.
    pub fn contains<T>(self, start: *const T, loops: &[Loop]) -> bool {
        let access = Self::of_access(start, loops);
        let offset = access.start.wrapping_sub(self.start);
        access.len == 0 || offset.saturating_add(access.len) <= self.len
    }

    /// Whether the two share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        let starts_in = |a: Self, b: Self| a.len > 0 && a.start.wrapping_sub(b.start) < b.len;
        starts_in(self, other) || starts_in(other, self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_must_start_and_end_inside() {
        let values = [0i16; 12];
        let (operand, at) = (Extent::of(&values[1..11]), |index| &raw const values[index]);
        assert!(operand.contains(at(1), &[(3, 4), (2, 1)]));
        assert!(!operand.contains(at(2), &[(3, 4), (2, 1)]));
        assert!(!operand.contains(at(0), &[(2, 1)]));
        assert!(!operand.contains(at(1), &[(3, usize::MAX / 2 + 1)]));
        assert!(operand.contains(at(0), &[(0, 4), (2, 1)]));
    }

    #[test]
    fn neighbours_and_empty_extents_do_not_overlap() {
        let values = [0i8; 8];
        let [left, middle, right, empty] =
            [0..4, 3..5, 4..8, 2..2].map(|at| Extent::of(&values[at]));
        assert!(left.overlaps(middle) && right.overlaps(middle));
        assert!(!left.overlaps(right) && !left.overlaps(empty));
    }
}
