//! Operators that treat each element alike, and reductions.
