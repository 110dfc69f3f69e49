//! The int8 layers that decide how fast a network runs.

crate::operator::gather_rows!();
