//! Operators that combine elements: arithmetic, comparisons and reductions.

crate::operator::gather_rows!();
