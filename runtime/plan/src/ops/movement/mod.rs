//! Operators that move elements without computing on them.

mod reshape;

crate::operator::gather_rows!(reshape);
