//! Whole layers against their reference kernels.

use super::cases::{self, Constants, REFUSED, compare_kernels};
use crate::{Memory, Mismatch, Random};
use goldcrest_kernels::int8::fully_connected::FullyConnected;
use goldcrest_kernels::int8::reference::{self, WeightOrder};
use goldcrest_kernels::int8::{Needs, Tiling, WindowLayer, conv, depthwise, depthwise_3x3, pool};
use goldcrest_kernels::isa::Isa;
use goldcrest_kernels::window::{Axis, Window};

fn lens(layer: &WindowLayer) -> [usize; 2] {
    [layer.input_len(), layer.output_len()]
}

pub fn conv(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    let (window, groups) = (cases::window(random, &[1, 1, 1, 2]), random.pick(&[1, 1, 1, 2, 3]));
    let each = [random.pick(&[1, 1, 2, 3, 4, 5, 8, 10, 16]), random.size(1..=18 / groups)];
    let mut layer = cases::layer(random, window, groups, each);
    while conv::needs(Isa::NATIVE, &layer).is_none() {
        layer.input_channels += layer.groups;
    }
    convolve(random, &mut Memory::new(memory, seed), &layer, false)
}

pub fn pointwise(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let random = &mut Random::new(seed);
    let window = Window::points(random.int(1..=20) as u32);
    let deepest = random.pick(&[20, 150]);
    let each = [random.size(Tiling::NATIVE.conv.min_depth..=deepest), random.size(1..=45)];
    let layer = cases::layer(random, window, 1, each);
    // The general kernel must take these too: a depthwise layer or a band of rows can be one.
    let is_pointwise = !seed.is_multiple_of(4);
    convolve(random, &mut Memory::new(memory, seed), &layer, is_pointwise)
}

fn convolve(
    random: &mut Random,
    memory: &mut Memory<'_>,
    layer: &WindowLayer,
    is_pointwise: bool,
) -> Result<(), Mismatch> {
    let (order, origin) = (WeightOrder::by_filter(layer), Tiling::NATIVE.conv.origin);
    let constants = Constants::new(random, memory, layer, order, origin, false);
    let kernel = match (is_pointwise, layer.quantization.is_relu()) {
        (true, true) => conv::pointwise::<true>,
        (true, false) => conv::pointwise::<false>,
        (false, true) => conv::conv::<true>,
        (false, false) => conv::conv::<false>,
    };
    let needs = if is_pointwise { conv::pointwise_needs } else { conv::needs };
    let needs = needs(Isa::NATIVE, layer).ok_or(REFUSED)?;
    compare_kernels(
        random,
        memory,
        lens(layer),
        needs,
        constants.reference(layer),
        |io, scratch| kernel(layer, &constants.fitted, io, scratch),
    )
}

pub fn depthwise(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let window = cases::window(random, &[1, 1, 1, 2]);
    let channels = random.size(Tiling::NATIVE.depthwise.min_channels..=37);
    let layer = &cases::layer(random, window, channels, [1, 1]);
    let (order, origin) = (WeightOrder::by_tap(layer), layer.quantization.input_zero);
    let constants = Constants::new(random, memory, layer, order, origin, false);
    let needs = depthwise::needs(Isa::NATIVE, layer).ok_or(REFUSED)?;
    compare_kernels(
        random,
        memory,
        lens(layer),
        needs,
        constants.reference(layer),
        |io, scratch| depthwise::depthwise(layer, &constants.fitted, io, scratch),
    )
}

pub fn depthwise_3x3(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let [rows, columns] = [(); 2].map(|()| {
        let (stride, longer) = (random.size(1..=2), random.pick(&[0, 0, 4, 14]));
        let axis = cases::axis(random, 3, stride, 1);
        Axis { input: axis.input + longer, output: axis.output + longer / stride as u32, ..axis }
    });
    let window = Window { batches: random.pick(&[1, 1, 2]), rows, columns };
    let multiplier = random.pick(&[1, 1, 1, 2, 3]);
    let channels = random.size(1..=14 / multiplier);
    let layer = &cases::layer(random, window, channels, [1, multiplier]);
    let (order, origin) = (WeightOrder::by_tap(layer), layer.quantization.input_zero);
    let constants = Constants::new(random, memory, layer, order, origin, false);
    // The driver is the same on every core, so it is tested even on cores that never choose it.
    let needs = depthwise_3x3::needs(Isa::Dsp, layer).ok_or(REFUSED)?;
    compare_kernels(
        random,
        memory,
        lens(layer),
        needs,
        constants.reference(layer),
        |io, scratch| depthwise_3x3::depthwise_3x3(layer, &constants.fitted, io, scratch),
    )
}

pub fn fully_connected(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let each = random.pick(&[[20, 20], [700, 12], [60, 150], [600, 100]]);
    let (each, rows) = (each.map(|most| random.size(1..=most)), random.size(1..=3));
    let layer = &cases::layer(random, Window::points(rows as u32), 1, each);
    let (order, shared) = (WeightOrder::by_filter(layer), random.one_in(2));
    let quantization = layer.quantization;
    let constants = Constants::new(random, memory, layer, order, quantization.input_zero, shared);
    let shape = FullyConnected::new(Isa::NATIVE, each[0] as u32, each[1] as u32, quantization);
    let needs = shape.needs(Isa::NATIVE, rows);
    compare_kernels(
        random,
        memory,
        lens(layer),
        needs,
        constants.reference(layer),
        |io, scratch| shape.run(&constants.fitted, io, scratch),
    )
}

pub fn pools(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let (mut window, channels) = (cases::window(random, &[1]), random.size(1..=37));
    if random.one_in(8) {
        // So many taps that their sum overflows 16 bits.
        [window.rows, window.columns] = [(); 2].map(|()| cases::axis(random, 20, 19, 1));
    }
    let layer = &cases::layer(random, window, channels, [1, 1]);
    let needs = Needs { scratch_words: 0, lead: pool::lead(layer) };
    let reference = [reference::max_pool, reference::average_pool][seed as usize % 2];
    let kernel = [pool::max, pool::average][seed as usize % 2];
    compare_kernels(
        random,
        memory,
        lens(layer),
        needs,
        |io| reference(layer, io),
        |io, _| kernel(layer, io),
    )
}
