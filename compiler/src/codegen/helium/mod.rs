//! Generators for Helium: Cortex-M55 and M85. [`vector`] explains jobs, strips and bodies.
//!
//! | File | Job |
//! |---|---|
//! | `driver` | runs the jobs, and stages input rows |
//! | `gemm`, `im2col` | convolutions |
//! | `matvec` | dense layers, one pixel at a time |
//! | `blocks` | a window as vectors of 16 bytes, for those three |
//! | `depthwise`, `pool` | the layers whose lanes are channels |
//! | `channel_loops` | the loops of those two |
//! | `add` | ADD |
//! | `requantize` | from sums to bytes |
//! | `schedule` | the cost of instructions, and their order |
//! | `thumb` | constants and pointers |

mod add;
mod blocks;
mod channel_loops;
mod depthwise;
mod driver;
mod gemm;
mod im2col;
mod matvec;
mod pool;
mod requantize;
mod schedule;
mod thumb;

use super::vector::{self, Body, FilterBank, Image};
use super::{Backend, Candidate, Convolution, Layer, Request};
use requantize::Requantize;

type Code = vector::Code<schedule::Pipeline>;

/// The bytes of a vector.
const VECTOR: u32 = 16;

pub const BACKEND: Backend = Backend { generators: &[candidates] };

fn candidates<'a>(request: &Request<'a>) -> Vec<Candidate<'a>> {
    let bodies = match request.layer {
        Layer::Convolution(layer) => convolution_bodies(request, layer),
        Layer::Pool(layer) => vector::pool_image(layer).map(|image| {
            image.sources(request).filter_map(|source| pool::body(layer, source)).collect()
        }),
        Layer::Add(layer) => return vector::add::candidates(request, layer, add::function),
        #[allow(unreachable_patterns)]
        _ => None,
    };
    vector::candidates(request, &driver::DRIVER, bodies.unwrap_or_default())
}

fn convolution_bodies(request: &Request, layer: &Convolution) -> Option<Vec<Body>> {
    let bank = FilterBank::new(layer)?;
    let requantize = Requantize::new(&bank)?;
    let mut bodies = Vec::new();
    for source in Image::new(&layer.shape, layer.shape.quantization.input_zero).sources(request) {
        if bank.is_depthwise {
            bodies.extend(depthwise::body(&bank, requantize, source));
        } else {
            bodies.extend(gemm::bodies(&bank, requantize, source, request.optimize));
            bodies.extend(matvec::body(&bank, requantize, source));
        }
    }
    Some(bodies)
}
