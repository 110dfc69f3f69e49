//! Emits a layer with weights in one of its arithmetics. `steps` has the other end of each.

use super::shapes::Weighted;
use super::steps::{HybridParams, TANH, TANH_TO_I8, TANH_TO_I16, UNPACK};
use crate::lower::prelude::*;
use goldcrest_kernels::fixed::{Clamp, FloatClamp, Multiplier};
use goldcrest_kernels::nn::{Rescaling, Rounding};

/// The scale of the sums on their way into a fused TANH: finer than any output can show.
pub(super) const TANH_INPUT_SCALE: f32 = 1.0 / (1 << 22) as f32;

/// A table of one record.
pub(super) fn store<T: Pod>(cx: &mut Lowering, record: T) -> Result<Operand> {
    let (table, records) = cx.table(1)?;
    records[0] = record;
    Ok(table)
}

impl Weighted<'_> {
    /// Floats throughout.
    pub fn float(&self, cx: &mut Lowering, kernel: Kernel) -> Result<()> {
        let inputs = [self.input.data, self.weights.data, self.bias(DType::F32.into())?, self.nest];
        cx.emit(kernel, &self.float_clamp()?, &inputs, &[self.output.data])?;
        self.float_tanh(cx)
    }

    /// Float activations with integer weights.
    pub fn hybrid(&self, cx: &mut Lowering, kernel: Kernel) -> Result<()> {
        self.weights.symmetric_scales(self.channel_axis)?;
        let scales = cx.model_operand(bytemuck::cast_slice(self.weights.quantization.scales));
        let params =
            HybridParams { clamp: self.float_clamp()?, asymmetric: self.traits.asymmetric.into() };
        let (weights, bias) = (self.unpacked_weights(cx)?, self.bias(DType::F32.into())?);
        let outputs = [self.output.data, cx.scratch(self.sample_inputs)?];
        cx.emit(kernel, &params, &[self.input.data, weights, bias, self.nest, scales], &outputs)?;
        self.float_tanh(cx)
    }

    /// Integers throughout.
    pub fn quantized(&self, cx: &mut Lowering, kernel: Kernel) -> Result<()> {
        let (rescaling, inputs) = self.integer_operands(cx)?;
        cx.emit(kernel, &rescaling, &inputs, &[self.output.data])
    }

    /// Integers with a fused TANH. The `kernels` are for int8 and int16, and each writes int32.
    pub fn quantized_tanh(&self, cx: &mut Lowering, kernels: [Kernel; 2]) -> Result<()> {
        let is_wide = usize::from(self.input.dtype == DType::I16);
        let fine = Affine { scale: TANH_INPUT_SCALE, zero_point: 0 };
        let clamp = Clamp { min: i32::MIN, max: i32::MAX };
        let (rescaling, inputs) = self.rescaled_to(cx, fine, clamp, Rounding::Nearest)?;
        let sums = cx.scratch(DType::I32.bytes(self.output.count()))?;
        cx.emit(kernels[is_wide], &rescaling, &inputs, &[sums])?;
        let Affine { scale, zero_point } = self.output.affine()?;
        let affine = goldcrest_kernels::unary::Affine { scale, zero_point };
        let tanh = [TANH_TO_I8, TANH_TO_I16][is_wide];
        cx.emit_overlapping(tanh, &affine, &[sums], &[self.output.data], 0)
    }

    /// The parameters and inputs of an integer step, with the rounding that the peers use.
    pub fn integer_operands(&self, cx: &mut Lowering) -> Result<(Rescaling, [Operand; 5])> {
        let has_narrow_sums = self.bias.map_or(self.traits.narrow_sums, |b| b.dtype == DType::I32);
        let rounding = match (self.input.dtype, self.weights.dtype) {
            (DType::U8, _) | (DType::I16, DType::I4) if self.traits.is_matrix => Rounding::Nearest,
            (DType::I16, _) if !has_narrow_sums => Rounding::Wide,
            _ => Rounding::Double,
        };
        let clamp = self.traits.activation.clamp(&self.output)?;
        self.rescaled_to(cx, self.output.affine()?, clamp, rounding)
    }

    fn rescaled_to(
        &self,
        cx: &mut Lowering,
        output: Affine,
        clamp: Clamp,
        rounding: Rounding,
    ) -> Result<(Rescaling, [Operand; 5])> {
        let (input, count) = (self.input.affine()?, self.weights.quantization.scales.len());
        let scales = match count {
            1 => self.weights.scales(self.channel_axis),
            _ => self.weights.symmetric_scales(self.channel_axis),
        }?;
        // For these the peers multiply the two scales in single precision.
        let rounds_product = rounding != Rounding::Nearest
            && count == 1
            && (self.traits.is_matrix || self.input.dtype == DType::U8);
        let (multipliers, table) = cx.table::<Multiplier>(count)?;
        for (channel, multiplier) in table.iter_mut().enumerate() {
            let (a, b) = (input.scale, scales.get(channel));
            let (a, b) = if rounds_product { (a * b, 1.0) } else { (a, b) };
            *multiplier = Multiplier::from_scales(a, b, output.scale);
        }
        let rescaling = Rescaling {
            input_zero: input.zero_point,
            weight_zero: self.weights.zero_point(0)?,
            output_zero: output.zero_point,
            clamp,
            rounding: rounding as u16,
            bias_size: self.bias.map_or(0, |bias| bias.dtype.size() as u16),
        };
        let bias = self.bias(match self.input.dtype {
            DType::I16 => DType::I16 | DType::I32 | DType::I64,
            _ => DType::I32.into(),
        })?;
        Ok((rescaling, [self.input.data, self.unpacked_weights(cx)?, bias, self.nest, multipliers]))
    }

    fn bias(&self, types: TypeSet) -> Result<Operand> {
        self.bias.map_or(Ok(Operand::NONE), |bias| bias.expect_type(types).map(|()| bias.data))
    }

    /// Int4 weights are widened for the length of the layer alone.
    fn unpacked_weights(&self, cx: &mut Lowering) -> Result<Operand> {
        if self.weights.dtype != DType::I4 {
            return Ok(self.weights.data);
        }
        let unpacked = cx.scratch(self.weights.count())?;
        cx.emit(UNPACK, &(), &[self.weights.data], &[unpacked])?;
        Ok(unpacked)
    }

    fn float_clamp(&self) -> Result<FloatClamp> {
        match self.traits.activation {
            Activation::Tanh => Activation::None.float_clamp(),
            activation => activation.float_clamp(),
        }
    }

    fn float_tanh(&self, cx: &mut Lowering) -> Result<()> {
        match self.traits.activation {
            Activation::Tanh => cx.emit(TANH, &(), &[], &[self.output.data]),
            _ => Ok(()),
        }
    }
}
