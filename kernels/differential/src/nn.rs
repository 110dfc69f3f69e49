//! The float and 16x8 layers.

use crate::int8::cases;
use crate::{Memory, Mismatch, Random, compare};
use bytemuck::{Pod, Zeroable};
use goldcrest_kernels::fixed::{Clamp, FloatClamp, Multiplier};
use goldcrest_kernels::isa::Isa;
use goldcrest_kernels::nn::{
    Bias, Convolution, Dense, Float, Quantized, Rescale, Rescaling, Rounding, WeightedLayer, fast,
    run_layer,
};

/// A layer with at most `weights` weights, and its number of samples.
fn dense(random: &mut Random, weights: usize) -> (Dense, usize) {
    let deepest = random.pick(&[8, 100, 1100]);
    let depth = random.size(1..=deepest);
    let units = random.size(1..=(weights / depth).min(150));
    (Dense { depth: depth as u32, units: units as u32 }, random.size(1..=3))
}

/// As [`dense`]. `deepest` bounds the channels of a group.
fn convolution(random: &mut Random, deepest: usize) -> (Convolution, usize) {
    let (window, groups) = (cases::window(random, &[1, 1, 1, 2]), random.pick(&[1, 1, 1, 2]));
    let (group_depth, group_filters) = (random.size(1..=deepest) as u32, random.size(1..=9) as u32);
    let (rows, columns, depth, filters) =
        (window.rows, window.columns, groups * group_depth, groups * group_filters);
    let layer = Convolution { rows, columns, depth, filters, group_depth, group_filters };
    (layer, window.batches as usize)
}

/// Random inputs and weights, and two outputs.
fn operands<'a, T: Pod, W: Pod>(
    memory: &mut Memory<'a>,
    layer: &Convolution,
    samples: usize,
) -> (&'a mut [T], &'a mut [W], [&'a mut [T]; 2]) {
    let input = memory.take(samples * layer.sample_inputs());
    let weights = memory.take(layer.filters as usize * layer.filter_len());
    (input, weights, [(); 2].map(|()| memory.take(samples * layer.sample_outputs())))
}

pub fn dense_16x8(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    wide(dense(random, 40_000), random, &mut Memory::new(memory, seed))
}

pub fn convolution_16x8(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    let deepest = random.pick(&[3, 8, 40]);
    wide(convolution(random, deepest), random, &mut Memory::new(memory, seed))
}

pub fn dense_f32(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    float(dense(random, 6000), random, &mut Memory::new(memory, seed))
}

pub fn convolution_f32(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    float(convolution(random, 6), random, &mut Memory::new(memory, seed))
}

fn wide(
    (plain, samples): (impl WeightedLayer + Into<Convolution>, usize),
    random: &mut Random,
    memory: &mut Memory<'_>,
) -> Result<(), Mismatch> {
    let layer = &plain.into();
    let (input, weights, [found, expected]) = operands(memory, layer, samples);
    // The bits of a usual sum. The greatest products instead overflow 32 bits if they can.
    let mut sum_bits = 22 + layer.filter_len().ilog2() as i32 / 2;
    if random.one_in(5) {
        input.fill(i16::MIN);
        weights.fill(i8::MIN);
        sum_bits = 23 + layer.filter_len().ilog2() as i32;
    }
    let filters = layer.filters as usize;
    let multipliers = memory.take::<Multiplier>(random.pick(&[1, filters, filters]));
    multipliers.fill_with(|| {
        let shift = if random.one_in(2 * filters) { random.int(-31..=30) } else { 15 - sum_bits };
        Multiplier { mantissa: random.int(1 << 30..=i32::MAX), shift }
    });
    let bias = memory.take::<i64>(random.pick(&[0, filters, filters]));
    bias.iter_mut().for_each(|bias| *bias >>= 64 - sum_bits);
    let common = Rescaling {
        output_zero: random.pick(&[0, 0, 0, 77]),
        clamp: Clamp { min: random.pick(&[-32_768, 0]), max: random.pick(&[32_767, 9000]) },
        rounding: random.pick(&[
            Rounding::Wide,
            Rounding::Wide,
            Rounding::Double,
            Rounding::Nearest,
        ]) as u16,
        ..Rescaling::zeroed()
    };
    let rescale = Rescale { common, multipliers, bias: Bias::I64(bias) };

    run_layer(&plain, &Quantized::<i16, i8, i64>::from(rescale), input, weights, expected)
        .ok_or(cases::REFUSED)?;
    let scratch = memory.take_aligned(fast::wide_scratch(Isa::NATIVE, layer), 8);
    fast::wide(layer, &rescale, (input, weights, found), scratch).ok_or(cases::REFUSED)?;
    compare("output", found, expected)?;
    memory.check_guards()
}

fn float(
    (plain, samples): (impl WeightedLayer + Into<Convolution>, usize),
    random: &mut Random,
    memory: &mut Memory<'_>,
) -> Result<(), Mismatch> {
    let layer = &plain.into();
    let (input, weights, [found, expected]) = operands(memory, layer, samples);
    let bias = memory.take(random.pick(&[0, layer.filters as usize]));
    // Small whole numbers, so that the sums are exact in any order.
    for values in [&mut *input, &mut *weights, &mut *bias] {
        values.fill_with(|| random.int(-100..=100) as f32);
    }
    let clamp = FloatClamp {
        min: random.pick(&[f32::NEG_INFINITY, 0.0]),
        max: random.pick(&[f32::INFINITY, 5000.0]),
    };
    let arithmetic = &Float { bias, clamp };

    run_layer(&plain, arithmetic, input, weights, expected).ok_or(cases::REFUSED)?;
    let scratch = memory.take(fast::float_scratch(layer) / size_of::<f32>());
    fast::float(layer, arithmetic, (input, weights, found), scratch).ok_or(cases::REFUSED)?;
    compare::<u32>("output", bytemuck::cast_slice(found), bytemuck::cast_slice(expected))?;
    memory.check_guards()
}
