//! Operators with one input that treat each element alike.

crate::operator::gather_rows!();
