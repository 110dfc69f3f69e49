//! Generators for the Cortex-M4, M7 and M33 with the DSP extension. docs/codegen.md has the maths.
//!
//! | File | Job |
//! |---|---|
//! | `gemm`, `winograd` | convolutions |
//! | `depthwise`, `depthwise_x4` | depthwise layers, by channel or by pixel |
//! | `dense`, `pool`, `add` | those layers |
//! | `copy` | copies between buffers |
//! | `im2col` | copies the window of an output pixel |
//! | `requantize` | turns a sum into an output |
//! | `packed` | four sums in three accumulators |
//! | `jobs` | the frame of a function, and the records in flash that fill it |
//! | `weighted` | makes a candidate of a layer with weights |
//! | `thumb` | writes instructions, and counts their cycles and bytes |

mod add;
pub(super) mod copy;
mod dense;
mod depthwise;
mod depthwise_x4;
mod gemm;
mod im2col;
mod jobs;
mod packed;
mod pool;
mod requantize;
mod thumb;
mod weighted;
mod winograd;

use super::Backend;

pub(super) static BACKEND: Backend = Backend {
    generators: &[
        gemm::candidates,
        winograd::candidates,
        depthwise::candidates,
        depthwise_x4::candidates,
        dense::candidates,
        pool::candidates,
        add::candidates,
    ],
};

/// The largest divisor of every one of `counts` that is at most `limit`.
fn common_divisor(counts: impl Iterator<Item = u32> + Clone, limit: u32) -> u32 {
    let divides = |divisor: &u32| counts.clone().all(|count| count % divisor == 0);
    (2..=limit).rev().find(divides).unwrap_or(1)
}
