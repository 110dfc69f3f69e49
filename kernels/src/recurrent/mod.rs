//! Recurrent cells.

pub mod hybrid;
pub mod squash;
