//! The inner loops for RV32IM, under the generators in [`scalar`](super::scalar).
//!
//! An instruction waits a cycle if it uses what the one before it loads, so the loops load early.

mod dense;
mod depthwise;
mod emitter;
mod gemm;
mod requantize;

use super::scalar::emitter::Reg;
use super::{Assembly, Backend, scalar};

pub(super) static BACKEND: Backend = Backend {
    generators: &[
        scalar::conv::candidates::<Rv32>,
        scalar::winograd::candidates::<Rv32>,
        scalar::dense::candidates::<Rv32>,
        scalar::depthwise::candidates::<Rv32>,
        scalar::pool::candidates::<Rv32>,
        scalar::add::candidates::<Rv32>,
    ],
};

/// Writes RV32IM code.
#[derive(Default)]
pub(super) struct Rv32(Assembly);

macro_rules! registers {
    ($($name:ident)+) => { [$(Reg(stringify!($name))),+] };
}

/// The registers that compressed instructions take.
const COMMON: [Reg; 8] = registers!(a0 a1 a2 a3 a4 a5 s0 s1);
/// The registers for the inner loops alone.
const EXTRA: [Reg; 18] = registers!(t0 t1 t2 t3 t4 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 ra);
/// The least output and the greatest, for the whole function.
const BOUNDS: [Reg; 2] = registers!(t5 t6);
/// What a function must keep.
const SAVED: [Reg; 13] = registers!(ra s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11);
