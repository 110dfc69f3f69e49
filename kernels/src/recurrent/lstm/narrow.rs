//! LiteRT's "8x8 to 8" LSTM, whose matrix products are rounded to int8. It always has layer
//! normalisation and a projection. The normalisation and the activations use floats.

use super::norm::moments;
use super::series::{Shared, Tensors};
use super::{Arithmetic, Cell, INPUT, each_gate};
use crate::fixed::{Multiplier, rounding_shift_right};
use crate::math;
use crate::recurrent::matvec::Matvec;
use crate::slices::{row, row_mut};
use crate::unary::{Integer, round_to_i32};
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The quantisation of one matrix's product, which is int8.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Part {
    /// Its zero point.
    pub zero_point: i32,
    /// Rescales the product to the gate's scale.
    pub to_gate: Multiplier,
}

impl Part {
    /// Rounds a sum to int8, and subtracts the zero point.
    fn round(&self, sum: i32, multiplier: Multiplier) -> i32 {
        i32::from(i8::saturate(multiplier.apply_saturating(sum).saturating_add(self.zero_point)))
            - self.zero_point
    }
}

/// The constants of the LSTM.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// The constants shared with the LSTM with int16 gates. Here their multipliers give the int8
    /// products.
    pub shared: Shared,
    /// For each gate, the quantisation of the input's product and of the hidden state's.
    pub parts: [[Part; 2]; 4],
    /// For each gate, the scale of its gains.
    pub gain_scale: [f32; 4],
}

/// The [`Arithmetic`] of 8-bit products.
pub struct Narrow<'a> {
    params: &'a Params,
    tensors: &'a Tensors<'a>,
    matvec: Matvec<'a>,
}

/// Makes an LSTM that is ready to run. It needs the scratch of [`super::series::scratch_bytes`].
pub fn cell<'a>(
    params: &'a Params,
    tensors: &'a Tensors<'a>,
    scratch: &'a mut [u8],
) -> Option<Cell<'a, Narrow<'a>>> {
    params.shared.cell(scratch, |matvec| Narrow { params, tensors, matvec })
}

/// Applies `function` to a number with `fraction_bits`. The result is Q0.15, rounded towards zero.
fn activate(function: fn(f32) -> f32, x: i16, fraction_bits: u32) -> i32 {
    ((function(f32::from(x) / (1 << fraction_bits) as f32) * 32768.0) as i16).into()
}

impl Arithmetic for Narrow<'_> {
    type Activation = i8;
    type Value = i16;

    fn input_matmul(
        &mut self,
        input: &[i8],
        frames: Range<usize>,
        gates: &mut [i16],
    ) -> Option<()> {
        let Params { shared, parts, .. } = self.params;
        let [inputs, _, cells] = shared.dims.sizes();
        let mut vector =
            self.matvec.prepare_i8(row(input, frames.start, inputs)?, shared.input_zero_point);
        each_gate(|gate| {
            let values = row_mut(gates, gate, cells)?;
            for (value, sum) in
                values.iter_mut().zip(vector.sums(self.tensors.weights.input[gate], &[])?)
            {
                *value = parts[gate][0].round(*sum, shared.input[gate]) as i16;
            }
            Some(())
        })
    }

    fn recurrent_matmul(&mut self, hidden: &[i8], gates: &mut [i16]) -> Option<()> {
        let Params { shared, parts, .. } = self.params;
        let mut vector = self.matvec.prepare_i8(hidden, shared.hidden_zero_point);
        each_gate(|gate| {
            let values = row_mut(gates, gate, shared.dims.cells as usize)?;
            let [first, second] = &parts[gate];
            for (value, sum) in
                values.iter_mut().zip(vector.sums(self.tensors.weights.recurrent[gate], &[])?)
            {
                let recurrent = second.to_gate.apply(second.round(*sum, shared.recurrent[gate]));
                *value =
                    i16::saturate(first.to_gate.apply((*value).into()).saturating_add(recurrent));
            }
            Some(())
        })
    }

    fn peephole_and_norm(&self, gate: usize, _: &[i16], sums: &mut [i16]) {
        let (gain, bias) = (self.tensors.variations.gain[gate], self.tensors.weights.bias[gate]);
        let (mean, inverse_deviation) = moments(sums.iter().map(|&x| x.into()));
        let to_q12 = self.params.gain_scale[gate] * 4096.0;
        for ((x, &gain), &bias) in sums.iter_mut().zip(gain).zip(bias) {
            let normal = (f32::from(*x) - mean) * inverse_deviation;
            *x = i16::saturate(round_to_i32(
                (normal * f32::from(gain) + bias as f32 / 1024.0) * to_q12,
            ));
        }
    }

    fn update_cell(&self, gates: [&mut [i16]; 3], cell: &mut [i16]) {
        let coupled = self.tensors.weights.input[INPUT].is_empty();
        let (logistic, tanh) =
            (|x| activate(math::logistic, x, 12), |x| activate(math::tanh, x, 12));
        self.params.shared.update_cell(coupled, logistic, tanh, gates, cell);
    }

    fn update_hidden(&mut self, gate: &mut [i16], cell: &[i16], hidden: &mut [i8]) -> Option<()> {
        let shared = &self.params.shared;
        for (gate, &cell) in gate.iter_mut().zip(cell) {
            let cell_tanh = activate(math::tanh, cell, 15 - shared.cell_integer_bits);
            *gate =
                rounding_shift_right(activate(math::logistic, *gate, 12) * cell_tanh, 15) as i16;
        }
        shared.project(&mut self.matvec, &self.tensors.variations, gate, hidden)
    }
}
