//! Emits a layer with weights in float, hybrid or integer arithmetic. `steps` has the code that
//! runs each.
//!
//! The first kernel of a row is its reference kernel. The second is its fast kernel, if it has one.

use super::shapes::Weighted;
use super::steps::{HybridParams, TANH, TANH_OF_SUMS};
use crate::lower::BiasScale;
use crate::ops::int8::UNPACK;
use crate::ops::prelude::*;
use goldcrest_kernels::fixed::{Clamp, FloatClamp, Multiplier, ScaleRatio};
use goldcrest_kernels::nn::{Convolution, Rescaling, Rounding, WeightedLayer, fast};

/// The scale of the sums on their way into a fused TANH: finer than any output can show.
pub(super) const TANH_INPUT_SCALE: f32 = 1.0 / (1 << 22) as f32;

/// The reference kernel.
const REFERENCE: Choice = Choice { kernel: 0, scratch_bytes: 0 };

/// Which of its row's kernels runs a layer.
#[derive(Clone, Copy)]
struct Choice {
    kernel: usize,
    scratch_bytes: usize,
}

impl<L: WeightedLayer + Into<Convolution>> Weighted<'_, L> {
    /// As [`float`](Self::float), for a row with a fast kernel.
    pub fn fast_float(&self, cx: &mut Lowering) -> Result<()> {
        let fast = Choice { kernel: 1, scratch_bytes: fast::float_scratch(&self.layer.into()) };
        self.float_by(cx, if cx.isa() == Isa::Portable { REFERENCE } else { fast })
    }

    /// As [`quantized`](Self::quantized), for a 16x8 row with a fast kernel.
    pub fn fast_16x8(&self, cx: &mut Lowering) -> Result<()> {
        let is_centred = self.input.zero_point(0)? == 0 && self.weights.zero_point(0)? == 0;
        if cx.isa() == Isa::Portable || !is_centred {
            return self.quantized(cx);
        }
        let scratch_bytes = fast::wide_scratch(cx.isa(), &self.layer.into());
        self.quantized_by(cx, Choice { kernel: 1, scratch_bytes })
    }
}

impl<L: WeightedLayer> Weighted<'_, L> {
    /// Floats throughout.
    pub fn float(&self, cx: &mut Lowering) -> Result<()> {
        self.float_by(cx, REFERENCE)
    }

    fn float_by(&self, cx: &mut Lowering, choice: Choice) -> Result<()> {
        self.emit(cx, choice, &self.float_clamp()?, Operand::NONE, self.output.data)?;
        self.float_tanh(cx)
    }

    /// Float activations with integer weights.
    pub fn hybrid(&self, cx: &mut Lowering) -> Result<()> {
        self.weights.symmetric_scales(self.channel_axis)?;
        let scales = cx.model_operand(bytemuck::cast_slice(self.weights.quantization.scales));
        let params = HybridParams {
            clamp: self.float_clamp()?,
            asymmetric: self.arithmetic.asymmetric.into(),
        };
        let choice = Choice { scratch_bytes: self.layer.sample_inputs(), ..REFERENCE };
        self.emit(cx, choice, &params, scales, self.output.data)?;
        self.float_tanh(cx)
    }

    /// Int16 with a fused TANH: the row's kernel writes int32, and a second step applies tanh to
    /// that.
    pub fn quantized_tanh(&self, cx: &mut Lowering) -> Result<()> {
        let fine = Affine { scale: TANH_INPUT_SCALE, zero_point: 0 };
        let clamp = Clamp { min: i32::MIN, max: i32::MAX };
        let (rescaling, multipliers) = self.rescaling(cx, fine, clamp, Rounding::Nearest)?;
        let sums = cx.scratch(DType::I32.bytes(self.output.count()))?;
        self.emit(cx, REFERENCE, &rescaling, multipliers, sums)?;
        cx.emit_overlapping(TANH_OF_SUMS, &self.output.affine()?, &[sums], &[self.output.data], 0)
    }

    /// Integers throughout, with the rounding that the peers use.
    pub fn quantized(&self, cx: &mut Lowering) -> Result<()> {
        self.quantized_by(cx, REFERENCE)
    }

    fn quantized_by(&self, cx: &mut Lowering, choice: Choice) -> Result<()> {
        let has_narrow_sums =
            self.bias.map_or(self.arithmetic.narrow_sums, |b| b.dtype == DType::I32);
        let rounding = match (self.input.dtype, self.weights.dtype) {
            (DType::U8, _) | (DType::I16, DType::I4) if self.arithmetic.is_matrix => {
                Rounding::Nearest
            }
            (DType::I16, _) if !has_narrow_sums => Rounding::Wide,
            _ => Rounding::Double,
        };
        let clamp = self.arithmetic.activation.clamp(&self.output)?;
        let (rescaling, multipliers) =
            self.rescaling(cx, self.output.affine()?, clamp, rounding)?;
        let choice = if self.has_huge_bias(cx, multipliers) { REFERENCE } else { choice };
        self.emit(cx, choice, &rescaling, multipliers, self.output.data)
    }

    /// Whether an int64 bias may overflow the fast kernel. The reference kernel saturates instead.
    fn has_huge_bias(&self, cx: &Lowering, multipliers: Operand) -> bool {
        let Some(bias) = self.bias.as_ref().filter(|bias| bias.dtype == DType::I64) else {
            return false;
        };
        let Some(biases) = cx.constant(bias.data) else { return true };
        let table = cx.constant(multipliers).and_then(|bytes| bytemuck::try_cast_slice(bytes).ok());
        let table: &[Multiplier] = table.unwrap_or_default();
        let is_taken = |(channel, &bias)| {
            let multiplier = table.get(channel).or(table.first());
            multiplier.is_some_and(|&by| fast::wide_takes(i64::from_le_bytes(bias), by))
        };
        !biases.as_chunks().0.iter().enumerate().all(is_taken)
    }

    /// The parameters of an integer step, and its table of multipliers.
    fn rescaling(
        &self,
        cx: &mut Lowering,
        output: Affine,
        clamp: Clamp,
        rounding: Rounding,
    ) -> Result<(Rescaling, Operand)> {
        let (input, count) = (self.input.affine()?, self.weights.quantization.scales.len());
        let scales = self.weights.weight_scales(self.channel_axis, count == 1)?;
        if let Some(bias) = &self.bias
            && count == 1
            && (self.arithmetic.is_matrix || self.input.dtype == DType::U8)
        {
            // Not `output`, which is finer before a fused TANH.
            let stored = self.output.quantization.scales.first().copied().unwrap_or(0.0);
            BiasScale::of(bias).check(bias.slot, input.scale, scales.get(0), stored)?;
        }
        let (multipliers, table) = cx.table::<Multiplier>(count)?;
        let ratio = ScaleRatio::new(input.scale, output.scale);
        for (channel, multiplier) in table.iter_mut().enumerate() {
            *multiplier = ratio.times(scales.get(channel));
        }
        let rescaling = Rescaling {
            input_zero: input.zero_point,
            weight_zero: self.weights.zero_point(0)?,
            output_zero: output.zero_point,
            clamp,
            rounding: rounding as u16,
            bias_size: self.bias.map_or(0, |bias| bias.dtype.size() as u16),
        };
        Ok((rescaling, multipliers))
    }

    fn emit<P: Pod>(
        &self,
        cx: &mut Lowering,
        choice: Choice,
        params: &P,
        scales: Operand,
        output: Operand,
    ) -> Result<()> {
        if let Some(bias) = &self.bias {
            bias.expect_type(match self.input.dtype {
                DType::F32 => DType::F32.into(),
                DType::I16 => DType::I16 | DType::I32 | DType::I64,
                _ => DType::I32.into(),
            })?;
        }
        let bias = self.bias.map_or(Operand::NONE, |bias| bias.data);
        let (layer, records) = cx.table(1)?;
        *records.at_mut(0)? = self.layer;
        let inputs = [self.input.data, self.unpacked_weights(cx)?, bias, layer, scales];
        let outputs = [output, cx.scratch(choice.scratch_bytes as u32)?];
        cx.emit(cx.row_kernel(choice.kernel)?, params, &inputs, &outputs)
    }

    /// Int4 weights are unpacked into scratch, which is live only during this layer.
    fn unpacked_weights(&self, cx: &mut Lowering) -> Result<Operand> {
        if self.weights.dtype != DType::I4 {
            return Ok(self.weights.data);
        }
        let unpacked = cx.scratch(self.weights.count())?;
        cx.emit(UNPACK, &(), &[self.weights.data], &[unpacked])?;
        Ok(unpacked)
    }

    fn float_clamp(&self) -> Result<FloatClamp> {
        match self.arithmetic.activation {
            Activation::Tanh => Activation::None.float_clamp(),
            activation => activation.float_clamp(),
        }
    }

    fn float_tanh(&self, cx: &mut Lowering) -> Result<()> {
        match self.arithmetic.activation {
            Activation::Tanh => cx.emit(TANH, &(), &[], &[self.output.data]),
            _ => Ok(()),
        }
    }
}
