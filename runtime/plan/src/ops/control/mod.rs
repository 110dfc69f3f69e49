//! Branches, loops, calls and variables.

crate::operator::gather_rows!();
