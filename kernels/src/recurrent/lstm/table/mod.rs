//! The int8 and 16x8 LSTMs, as TFLM computes them: the activations come from a table. They have no
//! CIFG, peepholes, layer normalisation or projection.
//!
//! The input weights take most of the time, and their products do not depend on the state. So the
//! int8 LSTM multiplies a batch of frames in one pass over them, and keeps the partial gates.
//!
//! An int8 gate may have a second set of biases after its own. They hold the hidden state's zero
//! point, folded into the recurrent sums.

mod fast;
mod reference;

pub(crate) use fast::start;

use super::gates::{self, CellUpdate, HiddenUpdate};
use super::{Arithmetic, Cell, LstmDims, Weights, each_gate};
use crate::fixed::Multiplier;
use crate::int8::Tiling;
use crate::isa::Isa;
use crate::recurrent::matvec::{Loops, Matvec};
use crate::recurrent::scratch::Scratch;
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The most inputs that [`Method::FewInputs`] takes. Back ends load four weights at a time.
const FEW_INPUTS: usize = 3;

/// The constants of the LSTM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// Its sizes. It always runs forward in time.
    pub dims: LstmDims,
    /// For each gate, the multiplier from the input's sums to Q3.12.
    pub input: [Multiplier; 4],
    /// For each gate, the multiplier from the hidden state's sums to Q3.12.
    pub recurrent: [Multiplier; 4],
    /// The input's zero point. For int16 it is zero, and so is the hidden state's.
    pub input_zero_point: i32,
    /// The constants for the new cell state.
    pub update_cell: CellUpdate,
    /// The constants for the new hidden state.
    pub update_hidden: HiddenUpdate,
}

/// How a fast LSTM multiplies its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Several frames in one pass over the weights. Only for int8.
    Batched,
    /// One frame at a time.
    Single,
    /// One frame at a time, in a scalar loop for at most three inputs.
    FewInputs,
}

impl Method {
    /// The fastest method on `isa`. A batch that is not full is no faster than single frames.
    #[inline]
    pub fn choose<T: Width>(isa: Isa, dims: &LstmDims) -> Self {
        let tiling = &Tiling::of(isa).matvec;
        let can_batch = size_of::<T>() == 1 && tiling.batch > 1 && dims.cells > 1;
        match dims.sequence.input_size as usize {
            ..=FEW_INPUTS if tiling.has_few_inputs_lstm => Self::FewInputs,
            _ if can_batch && dims.sequence.frames() >= tiling.batch => Self::Batched,
            _ => Self::Single,
        }
    }
}

/// The [`Arithmetic`] of these LSTMs.
pub struct Table<'a, T: Width> {
    params: &'a Params,
    weights: &'a Weights<'a, i8, T::Bias>,
    matvec: Matvec<'a>,
    variant: &'a Variant<T>,
}

/// Multiplies input frames, or the hidden state, into the gates.
type Matmul<T> = fn(&mut Table<'_, T>, &[T], &mut [i16]) -> Option<()>;
type UpdateCell = fn(&CellUpdate, [&[i16]; 3], &mut [i16]);
type UpdateHidden<T> = fn(&HiddenUpdate, &[i16], &[i16], &mut [T]);

/// The functions of one kernel. Each kernel names its own, so that a firmware links only the loops
/// that its models use.
pub struct Variant<T: Width> {
    /// The number of frames that `input` takes at a time.
    frames: usize,
    input: Matmul<T>,
    recurrent: Matmul<T>,
    update_cell: UpdateCell,
    update_hidden: UpdateHidden<T>,
}

impl Variant<i8> {
    /// For [`Method::Single`].
    pub const SINGLE: Self = Self {
        frames: 1,
        input: fast::input_i8,
        recurrent: fast::recurrent_i8,
        update_cell: fast::update_cell,
        update_hidden: fast::update_hidden_i8,
    };
    /// For [`Method::Batched`].
    pub const BATCHED: Self = match Tiling::NATIVE.matvec.batch {
        1 => Self::SINGLE,
        frames => Self { frames, input: fast::batched_input, ..Self::SINGLE },
    };
    /// For [`Method::FewInputs`].
    pub const FEW_INPUTS: Self = Self { input: fast::few_inputs_i8, ..Self::SINGLE };
    /// The reference kernel.
    pub const REFERENCE: Self = Self::reference(reference::input_i8, reference::recurrent_i8);
}

impl Variant<i16> {
    /// For [`Method::Single`].
    pub const SINGLE: Self = Self {
        frames: 1,
        input: fast::input_i16,
        recurrent: fast::recurrent_i16,
        update_cell: fast::update_cell,
        update_hidden: fast::update_hidden_i16,
    };
    /// For [`Method::FewInputs`].
    pub const FEW_INPUTS: Self = Self { input: fast::few_inputs_i16, ..Self::SINGLE };
    /// The reference kernel.
    pub const REFERENCE: Self = Self::reference(reference::input_i16, reference::recurrent_i16);
}

impl<T: Width> Variant<T> {
    const fn reference(input: Matmul<T>, recurrent: Matmul<T>) -> Self {
        Self {
            frames: 1,
            input,
            recurrent,
            update_cell: gates::update_cell::<Multiplier>,
            update_hidden: gates::update_hidden::<Multiplier, T>,
        }
    }
}

/// The type of the input and the hidden state: `i8` or `i16`.
pub trait Width: Integer {
    /// The type of a bias.
    type Bias: Pod;
}

impl Width for i8 {
    type Bias = i32;
}

impl Width for i16 {
    type Bias = i64;
}

/// The scratch that [`cell`] needs on `isa`, for the method that [`Method::choose`] gives there. It
/// is also enough for the reference kernel.
#[inline(always)]
pub fn scratch_bytes<T: Width>(isa: Isa, dims: &LstmDims) -> usize {
    let ([inputs, _, cells], tiling) = (dims.sizes(), &Tiling::of(isa).matvec);
    let frames = if Method::choose::<T>(isa, dims) == Method::Batched { tiling.batch } else { 1 };
    let mut matvec = Matvec::bytes(isa, frames * cells, dims.longest());
    if frames > 1 {
        let words = (tiling.batch_words)(inputs).saturating_add(frames * cells);
        matvec = matvec.max(Scratch::bytes::<u32>(words));
    }
    Scratch::bytes::<[i16; 4]>(frames * cells).saturating_add(matvec)
}

/// Makes an LSTM that is ready to run. `variant` must be the reference kernel, or the one for
/// [`Method::choose`].
#[inline]
pub fn cell<'a, T: Width>(
    params: &'a Params,
    weights: &'a Weights<'a, i8, T::Bias>,
    variant: &'a Variant<T>,
    scratch: &'a mut [u8],
) -> Option<Cell<'a, Table<'a, T>>> {
    let (dims, mut scratch) = (&params.dims, Scratch(scratch));
    let rows = variant.frames * dims.cells as usize;
    let gates = scratch.take(4 * rows)?;
    // The variant chooses the loops, so `matvec` only provides memory.
    let matvec = Matvec::new(Loops::PLAIN, rows, scratch)?;
    let arithmetic = Table { params, weights, matvec, variant };
    Some(Cell { dims, arithmetic, gates, look_ahead: variant.frames })
}

impl<T: Width> Arithmetic for Table<'_, T> {
    type Activation = T;
    type Value = i16;

    #[inline]
    fn input_matmul(&mut self, input: &[T], frames: Range<usize>, gates: &mut [i16]) -> Option<()> {
        let size = self.params.dims.sequence.input_size as usize;
        (self.variant.input)(self, input.get(frames.start * size..frames.end * size)?, gates)
    }

    #[inline]
    fn recurrent_matmul(&mut self, hidden: &[T], gates: &mut [i16]) -> Option<()> {
        (self.variant.recurrent)(self, hidden, gates)
    }

    #[inline]
    fn update_cell(&self, [input, forget, candidate]: [&mut [i16]; 3], cell: &mut [i16]) {
        (self.variant.update_cell)(&self.params.update_cell, [input, forget, candidate], cell);
    }

    #[inline]
    fn update_hidden(&mut self, gate: &mut [i16], cell: &[i16], hidden: &mut [T]) -> Option<()> {
        (self.variant.update_hidden)(&self.params.update_hidden, gate, cell, hidden);
        Some(())
    }
}

impl<'a> Table<'a, i8> {
    /// The biases that hold the hidden state's zero point for `gate`, or none if it is not folded.
    #[inline(always)]
    fn folded_biases(&self, gate: usize) -> &'a [i32] {
        self.weights.bias[gate].get(self.params.dims.cells as usize..).unwrap_or_default()
    }
}
