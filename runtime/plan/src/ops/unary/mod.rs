//! Element-wise operators with one input.
//!
//! | File | Job |
//! |---|---|
//! | `float` | every function on floats |
//! | `integer` | unquantised integers and booleans |
//! | `ramp` | quantised operators made of straight lines, and requantisation |
//! | `sigmoid` | quantised LOGISTIC and TANH |
//! | `curved` | the other quantised functions |
//! | `quantize`, `fake_quant`, `cast` | between types |
//! | `table` | the byte table that serves any 8-bit operator, and fuses chains of them |

mod cast;
mod curved;
mod fake_quant;
pub(crate) mod float;
mod integer;
mod quantize;
mod ramp;
pub(crate) mod sigmoid;
pub(crate) mod table;

use crate::ops::prelude::*;
use goldcrest_kernels::unary::{Curve, Integer, map_curve};

gather_rows!(cast, curved, fake_quant, float, integer, quantize, ramp, sigmoid);

/// Gives the output the input's shape and this type, and emits a step that works from the first
/// element to the last. The output may overwrite the input. A wider output starts earlier, so that
/// both end at the same address.
#[inline(always)]
fn emit_map<P: Pod>(
    cx: &mut Lowering,
    op: &Node,
    dtype: DType,
    kernel: Kernel,
    params: &P,
    tables: &[Operand],
) -> Result<()> {
    emit_named_map(cx, op, dtype, kernel.name, bytemuck::bytes_of(params), tables)
}

fn emit_named_map(
    cx: &mut Lowering,
    op: &Node,
    dtype: DType,
    kernel: &str,
    params: &[u8],
    tables: &[Operand],
) -> Result<()> {
    let input = cx.input(op, 0)?;
    let output = cx.output(op, 0, dtype, &input.shape)?;
    let inputs: heapless::Vec<_, 3> = [input.data].iter().chain(tables).copied().take(3).collect();
    // The last byte of a packed input may be part empty, which the extra byte allows for.
    let lead = output.data.len.saturating_sub(input.data.len) + u32::from(input.dtype.size() == 0);
    let at = cx.emit_named(kernel, params, &inputs, &[output.data])?;
    cx.allow_overlap(at, &inputs, &[output.data], lead)?;
    Ok(())
}

/// Lowers an operator that keeps its input's type to a kernel without parameters.
#[inline(always)]
fn plain(cx: &mut Lowering, op: &Node, kernel: Kernel) -> Result<()> {
    emit_map(cx, op, input_type(op)?, kernel, &(), &[])
}

fn input_type(op: &Node) -> Result<DType> {
    Ok(op.declared(Slot::Input(0))?.dtype)
}

fn output_type(op: &Node) -> Result<DType> {
    Ok(op.declared(Slot::Output(0))?.dtype)
}

/// The quantisations of the input and the output.
fn affines(op: &Node) -> Result<(Affine, Affine)> {
    Ok((op.declared(Slot::Input(0))?.affine()?, op.declared(Slot::Output(0))?.affine()?))
}

/// The one scale of a tensor whose zero point must be zero.
fn symmetric_scale(op: &Node, slot: Slot) -> Result<f32> {
    match op.declared(slot)?.affine()? {
        Affine { scale, zero_point: 0 } => Ok(scale),
        Affine { zero_point: found, .. } => Err(Problem::ZeroPoint { slot, found }),
    }
}

/// Runs a step that applies `function` to each element.
#[inline]
fn map<I: Pod, O: Pod>(io: &mut Io, function: impl Fn(I) -> O) -> Result<Flow, Fault> {
    io.in_out()?.map(|_, x| function(x));
    Ok(Flow::Next)
}

/// Runs a step whose parameters are a curve.
fn run_curve<C: Curve + Pod, I: Integer, O: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    let curve: &C = io.params()?;
    map_curve::<I, O>(io.in_out()?, curve);
    Ok(Flow::Next)
}
