//! The int8 LSTMs that only LiteRT runs, with its arithmetic.

use super::table::is_usual;
use super::{Gates, Lstm, OPERANDS_WITH_OPTIONAL, OptionalTensors, SCRATCH, expect_tanh};
use crate::ops::prelude::*;
use crate::ops::recurrent::{Scaled, multiplier};
use goldcrest_kernels::fixed::Clamp;
use goldcrest_kernels::recurrent::Loops;
use goldcrest_kernels::recurrent::lstm::narrow::{self, Part};
use goldcrest_kernels::recurrent::lstm::norm::Norm;
use goldcrest_kernels::recurrent::lstm::series::{self, Shared, Tensors};
use goldcrest_kernels::recurrent::lstm::{FORGET, OUTPUT};

operators! {
    /// With 20 inputs, a coupled gate, a peephole, a projection or layer normalisation.
    UNIDIRECTIONAL_SEQUENCE_LSTM_I8_VARIANTS: UNIDIRECTIONAL_SEQUENCE_LSTM(Input(0): I8, Input(2): I8)
        if |op| !is_usual(op) => lower_wide, [WIDE], LiteRt;
    /// With int16 gates.
    LSTM_I8: LSTM(Input(0): I8, Input(2): I8) if |op| !is_narrow(op) => lower_wide, [WIDE], LiteRt;
    /// With each matrix product rounded to int8.
    LSTM_I8_NARROW: LSTM(Input(0): I8, Input(2): I8) if is_narrow => lower_narrow, [NARROW], LiteRt;
}

/// Such an operator has three intermediates for each gate: its sum, and the two parts of that.
fn is_narrow(op: &Node) -> bool {
    op.stored.intermediates().len() == 12
}

/// The quantisation of a value of this type inside the operator, whatever type the file gives it.
fn intermediate(op: &Node, index: usize, dtype: DType) -> Result<Affine> {
    Tensor { dtype, ..op.declared(Slot::Intermediate(index as u16))? }.affine()
}

/// `2^power`, for a power that a normal `f32` has.
fn power_of_two(power: i32) -> f32 {
    f32::from_bits(((power + 127) as u32) << 23)
}

/// The bounds that `clip` sets on a value of this type and scale. A `clip` below one quantisation
/// step sets no bounds.
fn bounds(clip: f32, scale: f32, dtype: DType) -> Clamp {
    let (min, max) = dtype.range();
    match ((clip / scale) as i32).min(max) {
        max @ 1.. => Clamp { min: -max, max },
        _ => Clamp { min, max },
    }
}

/// An operator, checked.
struct Int8<'g> {
    lstm: Lstm<'g>,
    common: [Gates; 3],
    optional: OptionalTensors,
    cell_power: i32,
}

impl<'g> Int8<'g> {
    fn read(cx: &mut Lowering, op: &'g Node<'g>) -> Result<Self> {
        let (lstm, mut common) = (Lstm::forward(cx, op, DType::I8)?, [[Scaled::NONE; 4]; 3]);
        lstm.common(cx, DType::I32, &mut common)?;
        expect_tanh(&lstm.options)?;
        Ok(Self {
            common,
            optional: lstm.optional(cx, [DType::I16, DType::I16, DType::I8, DType::I32])?,
            cell_power: lstm.cell_power(-15..=-9)?,
            lstm,
        })
    }

    fn is_normalized(&self) -> bool {
        self.optional.gain[FORGET].data != Operand::NONE
    }

    fn is_projected(&self) -> bool {
        self.optional.projection[0].data != Operand::NONE
    }

    /// The constants, given the scales that each gate's two products and the gated cell state take.
    fn shared(&self, isa: Isa, product_scales: [[f32; 2]; 4], gated_scale: f32) -> Result<Shared> {
        let (lstm, [cell_clip, projection_clip]) = (&self.lstm, super::clips(&self.lstm.options));
        let (input, hidden) = (lstm.input.affine, lstm.hidden.affine);
        let (mut from_input, mut from_hidden) = (<[_; 4]>::zeroed(), <[_; 4]>::zeroed());
        for (gate, [input_product, hidden_product]) in product_scales.into_iter().enumerate() {
            *from_input.at_mut(gate)? =
                multiplier(self.common[0].at(gate)?.scale * input.scale / input_product);
            *from_hidden.at_mut(gate)? =
                multiplier(self.common[1].at(gate)?.scale * hidden.scale / hidden_product);
        }
        let output_scale = lstm.op.declared(Slot::Output(0))?.affine()?.scale;
        Ok(Shared {
            dims: lstm.dims,
            loops: Loops::of(isa),
            input: from_input,
            recurrent: from_hidden,
            input_zero_point: input.zero_point,
            hidden_zero_point: hidden.zero_point,
            cell_integer_bits: (15 + self.cell_power) as u32,
            cell_clip: bounds(cell_clip, lstm.cell.affine.scale, DType::I16),
            projection: multiplier(self.optional.projection[0].scale * gated_scale / hidden.scale),
            // As in LiteRT, this limits the stored byte, not its distance from the zero point.
            projection_clip: bounds(projection_clip, output_scale, DType::I8),
        })
    }

    #[inline(always)]
    fn emit<P: Pod>(&self, cx: &mut Lowering, kernel: Kernel, params: &P) -> Result<()> {
        let OptionalTensors { peephole, gain, projection } = &self.optional;
        let tensors = [self.common.as_flattened(), peephole, gain, projection];
        let scratch = series::scratch_bytes(cx.isa(), &self.lstm.dims);
        self.lstm.emit::<OPERANDS_WITH_OPTIONAL, P>(cx, kernel.name, params, &tensors, scratch)
    }
}

fn lower_wide(cx: &mut Lowering, op: &Node) -> Result<()> {
    let int8 = Int8::read(cx, op)?;
    // Layer normalisation makes Q3.12 of any scale. Without it the sums must be Q3.12 already.
    let mut gate_scales = [power_of_two(-12); 4];
    if int8.is_normalized() {
        for (gate, scale) in gate_scales.iter_mut().enumerate().skip(int8.lstm.first_gate()) {
            *scale = intermediate(op, gate, DType::I16)?.scale;
        }
    }
    let gated = intermediate(op, 4, DType::I8)?;
    // At a finer scale than that of the Q0.30 product, rescaling the product would wrap.
    if gated.scale.to_bits() <= power_of_two(-30).to_bits() {
        return Err(Problem::Scale { slot: Slot::Intermediate(4), found: gated.scale });
    }
    let cell_scale = power_of_two(int8.cell_power);
    let peephole = |gate: usize| {
        multiplier(cell_scale * int8.optional.peephole[gate].scale / gate_scales[gate])
    };
    let params = series::Params {
        shared: int8.shared(cx.isa(), gate_scales.map(|scale| [scale; 2]), gated.scale)?,
        peephole: [peephole(0), peephole(1), peephole(2), peephole(3)],
        norm: int8.optional.gain.map(|gain| Norm::new(gain.scale)),
        gated: multiplier(power_of_two(-30) / gated.scale),
        // LiteRT negates it before a projection, which moves only the point of saturation.
        gated_zero_point: if int8.is_projected() { -gated.zero_point } else { gated.zero_point },
    };
    int8.emit(cx, WIDE, &params)
}

fn lower_narrow(cx: &mut Lowering, op: &Node) -> Result<()> {
    let int8 = Int8::read(cx, op)?;
    if !int8.is_normalized()
        || !int8.is_projected()
        || int8.optional.peephole[FORGET].data != Operand::NONE
    {
        return Err(Problem::Unsupported(
            "an 8x8 to 8 LSTM with a peephole, or without layer norm and projection",
        ));
    }
    let (mut parts, mut part_scales) = ([[Part::default(); 2]; 4], [[1.0; 2]; 4]);
    for gate in int8.lstm.first_gate()..=OUTPUT {
        let sum = intermediate(op, 3 * gate, DType::I16)?;
        for side in 0..2 {
            let Affine { scale, zero_point } = intermediate(op, 3 * gate + 1 + side, DType::I8)?;
            parts[gate][side] = Part { zero_point, to_gate: multiplier(scale / sum.scale) };
            part_scales[gate][side] = scale;
        }
    }
    let shared = int8.shared(cx.isa(), part_scales, power_of_two(-15))?;
    let gain_scale = int8.optional.gain.map(|gain| gain.scale);
    int8.emit(cx, NARROW, &narrow::Params { shared, parts, gain_scale })
}

fn tensors<'a>(io: &Io<'a>) -> Result<Tensors<'a>, Fault> {
    Ok(Tensors { weights: super::weights(io)?, variations: super::variations(io)? })
}

const WIDE: Kernel = Kernel::new("lstm_i8_variants", |io| {
    let tensors = tensors(io)?;
    let cell = series::cell(io.params()?, &tensors, io.output(SCRATCH)?);
    super::run(io, cell)
});

const NARROW: Kernel = Kernel::new("lstm_i8_narrow", |io| {
    let tensors = tensors(io)?;
    let cell = narrow::cell(io.params()?, &tensors, io.output(SCRATCH)?);
    super::run(io, cell)
});
