//! Generators for RISC-V vectors (Zve32x). [`vector`] explains jobs, strips and bodies.
//!
//! The code is right at any vector length of 128 bits or more. A body never asks for more lanes
//! than its register groups have at 128 bits. Copies and ADD advance by what `vsetvli` grants.
//!
//! | File | Job |
//! |---|---|
//! | `driver` | runs the jobs, and stages input rows |
//! | `gemm`, `pack` | convolutions |
//! | `matvec` | dense layers, one pixel at a time |
//! | `depthwise`, `pool` | the layers whose lanes are channels |
//! | `channel_loops` | the loops of those two |
//! | `add` | ADD |
//! | `requantize` | from sums to bytes |
//! | `instructions` | their cost, and short sequences that every body needs |

mod add;
mod channel_loops;
mod depthwise;
mod driver;
mod gemm;
mod instructions;
mod matvec;
mod pack;
mod pool;
mod requantize;

use super::vector::{self, Body, FilterBank, Image};
use super::{Backend, Candidate, Convolution, Layer, Request};
use requantize::Requantize;

type Code = vector::Code<instructions::VectorType>;

pub const BACKEND: Backend = Backend { generators: &[candidates] };

fn candidates<'a>(request: &Request<'a>) -> Vec<Candidate<'a>> {
    let bodies = match request.layer {
        Layer::Convolution(layer) => convolution_bodies(request, layer),
        Layer::Pool(layer) => vector::pool_image(layer)
            .and_then(|image| image.sources(request).next())
            .map(|source| vec![pool::body(layer, source)]),
        Layer::Add(layer) => return vector::add::candidates(request, layer, add::function),
        #[allow(unreachable_patterns)]
        _ => None,
    };
    vector::candidates(request, &driver::DRIVER, bodies.unwrap_or_default())
}

fn convolution_bodies(request: &Request, layer: &Convolution) -> Option<Vec<Body>> {
    let bank = FilterBank::new(layer)?;
    let requantize = Requantize::new(&bank)?;
    // No body reads past a window, so only padding needs staging.
    let image = Image::new(&layer.shape, layer.shape.quantization.input_zero);
    let source = image.sources(request).next()?;
    if bank.is_depthwise {
        return Some(Vec::from_iter(depthwise::body(&bank, requantize, source)));
    }
    let mut bodies = gemm::bodies(&bank, requantize, source, request);
    bodies.extend(matvec::bodies(&bank, requantize, source));
    Some(bodies)
}
