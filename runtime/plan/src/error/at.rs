//! Indexing that returns an error, so that a firmware links no panic.

use super::{Problem, Result};
use core::slice::SliceIndex;

/// For an index that earlier checks have put in range. The error is [`Problem::BrokenPlan`], which
/// the tests treat as a fault in goldcrest.
pub(crate) trait At<T> {
    /// As `&self[index]`.
    fn at<I: SliceIndex<[T]>>(&self, index: I) -> Result<&I::Output>;

    /// As `&mut self[index]`.
    fn at_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Result<&mut I::Output>;
}

impl<T> At<T> for [T] {
    #[inline(always)]
    fn at<I: SliceIndex<[T]>>(&self, index: I) -> Result<&I::Output> {
        self.get(index).ok_or(Problem::BrokenPlan)
    }

    #[inline(always)]
    fn at_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Result<&mut I::Output> {
        self.get_mut(index).ok_or(Problem::BrokenPlan)
    }
}
