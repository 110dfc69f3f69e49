//! The audio front end.

crate::operator::gather_rows!();
