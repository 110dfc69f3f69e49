//! Generates the inner loops of a layer for one core, with its sizes and constants built in.
//!
//! A [`Generator`] looks at a [`Request`] and offers any number of [`Candidate`]s, each with its
//! cost. The pass `generate_kernels` chooses among them for the whole model, and only then are the
//! chosen ones generated. A layer that no generator takes keeps its library kernel.
//!
//! | File | Job |
//! |---|---|
//! | `layer` | what a layer computes, whatever the kernel |
//! | `requantize_search`, `add_formula` | constants with which a cheaper formula gives the same bits |
//! | `assembly` | assembly text with labels and shared routines |
//! | `link` | all the functions of a model as one block of code |
//! | `vector` | what the Helium and RISC-V vector generators share |
//! | `size` | the flash and the stack that assembly takes |
//! | a folder for each core | its generators |
//! | `lstm`, `gru` | the generators of LSTMs, for every core, and of GRUs and simple RNNs |
//! | `recurrent` | what those two share |
//!
//! # Calling convention
//! A generated function follows the core's C ABI, as `void f(uint8_t *const *operands, uint32_t part)`.
//! [`Slot`] gives the order of the pointers. It must:
//! - be position-independent, and refer to no symbol;
//! - touch no byte outside its operands and its stack, and keep nothing below the stack pointer;
//! - assume no alignment of the input and the output beyond what the request states. The other
//!   operands start at multiples of eight;
//! - leave no address or count in RAM for its next part, since the user may move or overwrite it;
//! - give exactly the reference's output for every input.

mod add_formula;
mod armv6m;
mod armv7m;
mod assembly;
mod dsp;
pub mod gru;
mod helium;
mod layer;
mod link;
pub mod lstm;
mod recurrent;
mod requantize_search;
mod rv32;
mod rvv;
mod scalar;
mod size;
mod vector;
mod winograd;

pub use add_formula::AddFormula;
pub use assembly::{Assembly, Label};
pub use layer::{Add, Convolution, Filters, Layer, Pool, PoolKind};
pub use link::link;
pub use requantize_search::{LinearRequantize, RequantizeScales};
pub use size::code_bytes;

use goldcrest_kernels::isa::Isa;

use crate::Optimize;

/// The generators of one core.
pub struct Backend {
    /// Each is asked about every layer.
    pub generators: &'static [Generator],
}

/// Offers the ways that it has to run a layer; none if it cannot.
pub type Generator = for<'a> fn(&Request<'a>) -> Vec<Candidate<'a>>;

/// The back end for a core, if it has one.
pub fn backend(isa: Isa) -> Option<&'static Backend> {
    match isa {
        Isa::Portable => None,

        Isa::Armv6m => Some(&armv6m::BACKEND),
        Isa::Armv7m => Some(&armv7m::BACKEND),

        Isa::Dsp => Some(&dsp::BACKEND),

        Isa::Helium => Some(&helium::BACKEND),

        Isa::Rv32 => Some(&rv32::BACKEND),

        Isa::Rvv => Some(&rvv::BACKEND),
    }
}

/// A function that does copies of these lengths in turn, and its cycles, if the core has one that
/// beats `memcpy`. Its operands are all the sources, and then all the targets.
pub fn copies(isa: Isa, lens: &[u32]) -> Option<(Assembly, u64)> {
    (isa == Isa::Dsp).then(|| dsp::copy::function(lens))
}

/// A layer to generate code for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// What it computes. In a model that runs row by row, this is one band of the layer. The bands
    /// share their weights and their code wherever those come out as the same bytes.
    pub layer: &'a Layer,
    /// The address of each input is a multiple of this: 1, 2, 4 or 8.
    pub input_align: u32,
    /// The address of the output is a multiple of this.
    pub output_align: u32,
    /// What the user favours. A generator may use it to set how far it unrolls.
    pub optimize: Optimize,
    /// If set, the kernel should have so many [`parts`](Kernel::parts) that none takes more cycles
    /// than this. Where one tile takes longer, a part is one tile.
    pub max_part_cycles: Option<u64>,
}

/// One way to run a layer.
pub struct Candidate<'a> {
    /// What profiles call it: the operation, the tile or algorithm, and the type.
    pub name: &'static str,
    /// The cycles that the meter would count. `cargo xtask generated` compares the two.
    pub cycles: u64,
    /// About how long its [`Kernel::weights`] and [`Kernel::params`] are.
    pub constant_bytes: u32,
    /// About how long its code is.
    pub code_bytes: u32,
    /// The scratch that it needs.
    pub scratch_bytes: u32,
    /// If the output may overlap the first input: how many bytes before it it must start. It may
    /// also start earlier than that, or not overlap at all.
    pub lead: Option<u32>,
    /// Does the slow work. It runs only if this candidate is chosen.
    pub generate: Box<dyn Fn() -> Kernel + 'a>,
}

/// A generated function and its constants.
pub struct Kernel {
    /// The function. Layers whose text is equal share one copy.
    pub code: Assembly,
    /// For [`Slot::Weights`]. Layers and bands whose bytes are equal share one copy.
    pub weights: Vec<u8>,
    /// For [`Slot::Params`]: sizes and counts that would keep layers from sharing their code.
    pub params: Vec<u8>,
    /// How often it is called, with `part` counting from zero. `step()` returns between the calls.
    pub parts: u32,
    /// The cycles of its longest part, if the parts are not all alike.
    pub longest_part: Option<u64>,
}

/// The pointers that a generated function gets. One that the layer has no use for is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The input.
    Input,
    /// The second input of an add.
    Addend,
    /// [`Kernel::weights`].
    Weights,
    /// [`Kernel::params`].
    Params,
    /// The output.
    Output,
    /// [`Candidate::scratch_bytes`] bytes, which hold nothing at the first part.
    Scratch,
    /// The hidden state of a recurrent layer.
    Hidden,
    /// The cell state of an LSTM.
    Cell,
}

impl Slot {
    /// Where the pointer is, in bytes from `operands`.
    pub const fn offset(self) -> u32 {
        4 * self as u32
    }
}
