//! The int8 and 16x8 LSTMs as TFLM computes them. They have none of the variations.

use super::gates::{self, Emit, Update};
use super::{Arithmetic, Cell, Layout, Weights};
use crate::fixed::Multiplier;
use crate::isa::Isa;
use crate::recurrent::products::Products;
use crate::recurrent::room::Room;
use crate::recurrent::sequence::row;
use crate::unary::Integer;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The constants of the LSTM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// Its sizes.
    pub layout: Layout,
    /// For each gate, from the input's sums to Q3.12.
    pub input: [Multiplier; 4],
    /// For each gate, from the hidden state's sums to Q3.12.
    pub recurrent: [Multiplier; 4],
    /// The input's zero point.
    pub input_zero_point: i32,
    /// How the cell state changes.
    pub update: Update,
    /// How the hidden state is made.
    pub emit: Emit,
}

/// The type of the activations, which decides how their sums are scaled.
pub trait Width: Integer {
    /// An element of a bias.
    type Bias: Pod;

    /// Starts a gate from the product of the loaded vector with `weights`.
    fn start(
        products: &mut Products<'_>,
        weights: &[i8],
        bias: &[Self::Bias],
        by: Multiplier,
        gate: &mut [i16],
    );

    /// Adds such a product to a gate.
    fn add(products: &mut Products<'_>, weights: &[i8], by: Multiplier, gate: &mut [i16]);
}

impl Width for i8 {
    type Bias = i32;

    #[inline]
    fn start(
        products: &mut Products<'_>,
        weights: &[i8],
        bias: &[i32],
        by: Multiplier,
        gate: &mut [i16],
    ) {
        gates::start(products.sums(weights), bias, by, gate);
    }

    #[inline]
    fn add(products: &mut Products<'_>, weights: &[i8], by: Multiplier, gate: &mut [i16]) {
        gates::add(products.sums(weights), by, gate);
    }
}

impl Width for i16 {
    /// An `i64`, as two words, because a file aligns it only to four.
    type Bias = [u32; 2];

    fn start(
        products: &mut Products<'_>,
        weights: &[i8],
        bias: &[[u32; 2]],
        by: Multiplier,
        gate: &mut [i16],
    ) {
        for ((value, &mut sum), &bias) in gate.iter_mut().zip(products.sums(weights)).zip(bias) {
            *value =
                i16::saturate(by.apply_wide(i64::from(sum).wrapping_add(bytemuck::cast(bias))));
        }
    }

    fn add(products: &mut Products<'_>, weights: &[i8], by: Multiplier, gate: &mut [i16]) {
        for (value, &mut sum) in gate.iter_mut().zip(products.sums(weights)) {
            *value = value.saturating_add(i16::saturate(by.apply_wide(sum.into())));
        }
    }
}

/// The [`Arithmetic`] whose activation functions come from a table.
pub struct Table<'a, T: Width> {
    params: &'a Params,
    weights: &'a Weights<'a, i8, T::Bias>,
    products: Products<'a>,
}

/// The scratch that [`cell`] needs.
pub fn scratch_bytes(isa: Isa, layout: &Layout) -> usize {
    super::series::scratch_bytes(isa, layout)
}

/// The LSTM that these describe.
#[inline]
pub fn cell<'a, T: Width>(
    params: &'a Params,
    weights: &'a Weights<'a, i8, T::Bias>,
    scratch: &'a mut [u8],
) -> Cell<'a, Table<'a, T>> {
    let (layout, mut room) = (&params.layout, Room(scratch));
    let gates = room.take(4 * layout.cells as usize);
    let products = Products::new(layout.longest(), &mut room);
    Cell { layout, arithmetic: Table { params, weights, products }, gates, look_ahead: 1 }
}

impl<T: Width> Arithmetic for Table<'_, T> {
    type Activation = T;
    type Value = i16;

    fn weigh_inputs(&mut self, input: &[T], frames: Range<usize>, gates: &mut [i16]) {
        let Self { params, weights, products } = self;
        let [inputs, _, cells] = params.layout.sizes();
        products.load(row(input, frames.start, inputs), params.input_zero_point);
        for (gate, values) in gates.chunks_exact_mut(cells).enumerate() {
            T::start(products, weights.input[gate], weights.bias[gate], params.input[gate], values);
        }
    }

    fn weigh_hidden(&mut self, hidden: &[T], gates: &mut [i16]) {
        let Self { params, weights, products } = self;
        products.load(hidden, params.emit.zero_point);
        for (gate, values) in gates.chunks_exact_mut(hidden.len()).enumerate() {
            T::add(products, weights.recurrent[gate], params.recurrent[gate], values);
        }
    }

    fn update(&self, [input, forget, candidate]: [&mut [i16]; 3], cell: &mut [i16]) {
        gates::update(&self.params.update, [input, forget, candidate], cell);
    }

    fn emit(&mut self, gate: &mut [i16], cell: &[i16], hidden: &mut [T]) {
        gates::emit(&self.params.emit, gate, cell, hidden);
    }
}
