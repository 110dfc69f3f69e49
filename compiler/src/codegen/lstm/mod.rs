//! The int8 and 16x8 LSTMs, for every core.
//!
//! A time step has three phases. The first multiplies the input, and stores each gate's term as an
//! int16 in the scratch. It may take several frames at once. The second multiplies the hidden state,
//! and adds its terms. The third applies the activations, and updates both states.
//!
//! | File | Job |
//! |---|---|
//! | `layer` | what the layer computes, and the bounds of its sums |
//! | `rescale` | from a sum to a gate's term |
//! | `time_step` | the phases, and the addresses that each works on |
//! | a folder for each core | the loops of the phases, and the layout of the weights |

mod armv6m;
mod dsp;
mod helium;
mod layer;
mod rescale;
mod rv32;
mod rvv;
mod time_step;

use goldcrest_kernels::isa::Isa;

pub use layer::{Lstm, Projection};

use super::recurrent::{self, code::Code, schedule::Function};
use super::scalar::emitter::Emitter;
use super::{Candidate, Kernel, Layer, Request};
use time_step::{Pass, TimeStep, Update};

/// The bytes that the four gates of one cell take in the scratch.
const CELL_GATES_BYTES: u32 = 8;

/// How the matrix products are divided.
#[derive(Clone, Copy, Debug)]
struct Tiling {
    /// The frames that share one pass over the input weights.
    frames: u32,
    /// The cells in a tile of one frame. A part starts at a multiple of this.
    cells: u32,
    /// The cells that the weights and the gates have room for. The extra ones have zero weights.
    padded_cells: u32,
    /// Whether sums share accumulators, which needs [`Lstm::has_24_bit_sums`].
    is_packed: bool,
}

/// The loops of one core.
trait Core {
    /// Writes the scalar code around the loops.
    type Emitter: Emitter;
    const ISA: Isa;
    /// Whether the gates are in the order cell, frame. Otherwise it is frame, cell.
    const INTERLEAVES_FRAMES: bool = true;
    /// How far the loops read past the last weight.
    const OVERREAD_BYTES: u32 = 0;

    fn tilings(lstm: &Lstm) -> Vec<Tiling>;
    /// The scratch that a pass needs besides the gates.
    fn workspace_bytes(pass: &Pass) -> u32;
    fn weight_bytes_per_cell(pass: &Pass) -> u32;
    fn append_weights(pass: &Pass, bytes: &mut Vec<u8>);

    /// Fills the workspace from the vectors, once for all the parts of a pass.
    fn prepare(_: &mut Code<Self::Emitter>, _: &Pass) {}
    /// The first or the second phase.
    fn project(code: &mut Code<Self::Emitter>, pass: &Pass);
    /// The third phase.
    fn update(code: &mut Code<Self::Emitter>, update: &Update);
}

/// The ways to run a layer on a core; none unless it is an LSTM.
pub fn candidates<'a>(isa: Isa, request: &Request<'a>) -> Vec<Candidate<'a>> {
    match isa {
        Isa::Armv6m => candidates_of::<armv6m::Armv6m>(request),
        Isa::Dsp => candidates_of::<dsp::Dsp>(request),
        Isa::Helium => candidates_of::<helium::Helium>(request),
        Isa::Rv32 => candidates_of::<rv32::Rv32>(request),
        Isa::Rvv => candidates_of::<rvv::Rvv>(request),
        _ => Vec::new(),
    }
}

fn candidates_of<'a, C: Core>(request: &Request<'a>) -> Vec<Candidate<'a>> {
    let Layer::Lstm(lstm) = request.layer else { return Vec::new() };
    if !recurrent::has_aligned_operands(request, lstm.element_bytes) || !lstm.has_usual_cell_scale()
    {
        return Vec::new();
    }
    let tilings = C::tilings(lstm).into_iter().filter(|tiling| tiling.frames <= lstm.frames());
    let ways = tilings.filter_map(|tiling| {
        let step = TimeStep::new::<C>(lstm, tiling, request.optimize)?;
        let function = step.schedule::<C>().function(request.max_part_cycles)?;
        Some((step, function))
    });
    let mut ways: Vec<_> = ways.collect();
    // A large tile may pass the limit where a smaller one keeps it.
    if let Some(limit) = request.max_part_cycles {
        let shortest = ways.iter().map(|(_, function)| function.longest_part_cycles).min();
        ways.retain(|(_, function)| {
            function.longest_part_cycles <= limit.max(shortest.unwrap_or(0))
        });
    }
    ways.into_iter().map(|(step, function)| candidate::<C>(step, function)).collect()
}

fn candidate<C: Core>(step: TimeStep<'_>, function: Function) -> Candidate<'_> {
    let TimeStep { lstm, tiling, .. } = step;
    Candidate {
        name: match (lstm.element_bytes, tiling.is_packed, tiling.frames) {
            (1, true, 1) => "lstm_packed_i8",
            (1, true, _) => "lstm_packed_batch_i8",
            (1, false, 1) => "lstm_wide_i8",
            (1, false, _) => "lstm_wide_batch_i8",
            (_, _, 1) => "lstm_wide_i16",
            _ => "lstm_wide_batch_i16",
        },
        cycles: function.cycles,
        constant_bytes: step.weight_bytes,
        code_bytes: function.code_bytes,
        scratch_bytes: step.scratch_bytes,
        lead: lstm.sequence.lead().map(|lead| lead as u32 * lstm.element_bytes),
        generate: Box::new(move || {
            let mut weights = Vec::new();
            step.passes.iter().for_each(|pass| C::append_weights(pass, &mut weights));
            weights.extend(vec![0; C::OVERREAD_BYTES as usize]);
            assert_eq!(weights.len(), step.weight_bytes as usize);
            let (code, parts) = (function.code.clone(), function.parts);
            Kernel { code, weights, params: Vec::new(), parts, longest_part: None }
        }),
    }
}

/// Appends the low `size` bytes of a value.
fn append(bytes: &mut Vec<u8>, value: i32, size: usize) {
    bytes.extend_from_slice(&value.to_le_bytes()[..size]);
}

/// The factor of each gate's sum in one accumulator.
type Form = [i32; 4];

/// What an accumulator of this form holds for the four sums. It wraps, as the accumulator does.
fn combine(form: Form, sums: [i32; 4]) -> i32 {
    form.iter()
        .zip(sums)
        .fold(0, |total, (factor, sum)| total.wrapping_add(factor.wrapping_mul(sum)))
}
