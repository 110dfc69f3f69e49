//! Recurrent cells: LSTM, GRU, the simple RNN and SVDF.

pub mod activation;
pub mod gru;
pub mod hybrid;
pub mod lstm;
pub mod rnn;
pub mod svdf;

mod matvec;
mod real;
pub(crate) mod scratch;
mod sequence;

pub use matvec::Loops;
pub use real::{Activation, Mode, Weight};
pub use sequence::Sequence;

/// Copies `bias` to `sums`, or stores zeros if `bias` is empty.
#[inline]
fn start_from<T: bytemuck::Pod>(bias: &[T], sums: &mut [T]) -> Option<()> {
    if bias.is_empty() {
        bytemuck::fill_zeroes(sums);
        return Some(());
    }
    crate::slices::copy(bias, sums)
}
