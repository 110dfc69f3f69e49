//! Layers that carry state through time.

crate::operator::gather_rows!();
