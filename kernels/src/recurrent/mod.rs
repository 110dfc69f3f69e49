//! Recurrent cells: LSTM, the plain RNN and SVDF.

pub mod hybrid;
pub mod lstm;
pub mod rnn;
pub mod squash;
pub mod svdf;

mod products;
mod real;
mod room;
mod sequence;

pub use real::{Activation, Weight};
pub use sequence::Sequence;
