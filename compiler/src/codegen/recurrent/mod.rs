//! What the generators of [LSTMs](super::lstm) and [GRUs](super::gru) share.
//!
//! | File | Job |
//! |---|---|
//! | `schedule` | the function around the phases of a time step, and its parts |
//! | `code` | assembly with loops, addresses and variables |
//! | `cost` | the cycles and the bytes of that assembly |
//! | `tables` | the activation table, in the form that suits each core |
//! | `dsp_activation` | look-ups in that table with the Arm DSP extension |

pub mod code;
mod cost;
pub mod dsp_activation;
pub mod schedule;
pub mod tables;

use super::Request;

/// Whether the elements of the input and the output are aligned.
pub fn has_aligned_operands(request: &Request, element_bytes: u32) -> bool {
    request.input_align.min(request.output_align) >= element_bytes
}
