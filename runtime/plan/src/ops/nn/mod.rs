//! Network layers in the other number formats, and the rarer layers.

crate::operator::gather_rows!();
