//! Fake quantisation. The converter writes a QUANTIZE and a DEQUANTIZE for it where it can, and
//! keeps TensorFlow's operator, as a custom one, for ranges that are by channel or not constant.

use super::{emit_map, map};
use crate::ops::prelude::*;
use crate::tflite::FlexMap;
use crate::tflite::fields::fake_quant_options;
use goldcrest_kernels::unary::{FakeQuant, fake_quant_channels};

operators! {
    FAKE_QUANT_F32: FAKE_QUANT(Input(0): F32) => lower, [FIXED], LiteRt;
    FAKE_QUANT_VARS_F32: CUSTOM "FakeQuantWithMinMaxVars"(Input(0): F32, Input(1): F32, Input(2): F32)
        => |cx, op| lower_ranges(cx, op, 1), [RANGES], Mathematics;
    FAKE_QUANT_PER_CHANNEL_F32: CUSTOM "FakeQuantWithMinMaxVarsPerChannel"(Input(0): F32, Input(1): F32, Input(2): F32)
        => lower_per_channel, [RANGES], Mathematics;
}

const FIXED: Kernel = Kernel::new("fake_quant_f32", |io| {
    let grid: FakeQuant = *io.params()?;
    map(io, |x| grid.apply(x))
});

const RANGES: Kernel = Kernel::new("fake_quant_channels_f32", |io| {
    finished(fake_quant_channels(io.in_out()?, io.input(1)?, io.input(2)?, *io.params()?))
});

/// The number of steps between the least and the greatest value.
fn steps(num_bits: i32, narrow_range: bool) -> Result<u32> {
    match num_bits {
        2..=16 => Ok((1 << num_bits) - 1 - u32::from(narrow_range)),
        found => Err(Problem::Value { of: "num_bits", found }),
    }
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let options = op.options(OptionsKind::FakeQuant)?;
    let (min, max) = (options.get(fake_quant_options::MIN), options.get(fake_quant_options::MAX));
    if !(min <= max && (max - min).is_finite()) {
        return Err(Problem::Invalid("min and max are not a finite range"));
    }
    let narrow_range = options.get(fake_quant_options::NARROW_RANGE);
    let steps = steps(options.get(fake_quant_options::NUM_BITS), narrow_range)?;
    emit_map(cx, op, DType::F32, FIXED, &FakeQuant::new(min, max, steps), &[])
}

fn lower_per_channel(cx: &mut Lowering, op: &Node) -> Result<()> {
    let channels = cx.input(op, 0)?.shape.last().copied().unwrap_or(1);
    lower_ranges(cx, op, channels)
}

fn lower_ranges(cx: &mut Lowering, op: &Node, channels: u32) -> Result<()> {
    let (input, mins, maxes) = (cx.input(op, 0)?, cx.input(op, 1)?, cx.input(op, 2)?);
    mins.expect_count(channels)?;
    maxes.expect_count(channels)?;
    let options = FlexMap::new(op.custom_options())?;
    let narrow_range = options.int("narrow_range")?.is_some_and(|flag| flag != 0);
    let steps = steps(options.int("num_bits")?.unwrap_or(8), narrow_range)?;
    let output = cx.output(op, 0, DType::F32, &input.shape)?;
    cx.emit(RANGES, &steps, &[input.data, mins.data, maxes.data], &[output.data])
}
