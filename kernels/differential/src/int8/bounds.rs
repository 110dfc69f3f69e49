//! Convolutions on both sides of the bound for four sums in three accumulators, which the DSP back
//! end checks: `128 * sum(|w|) < 2^23`.

use super::cases::REFUSED;
use crate::{Memory, Mismatch, Random, compare};
use goldcrest_kernels::in_out::InOut;
use goldcrest_kernels::int8::fit::WeightSums;
use goldcrest_kernels::int8::reference::{self, WeightOrder};
use goldcrest_kernels::int8::{Parameters, QuantParams, Tiling, WindowLayer, conv};
use goldcrest_kernels::isa::Isa;
use goldcrest_kernels::window::Window;

const FILTERS: usize = 3;
const PIXELS: usize = 8;

/// One filter's weights have one sign, and a `sum(|w|)` at or near 2^16. Each pixel's inputs are all
/// -128 or all 127, so that the sums reach the ends of their range.
pub fn pointwise(seed: u32, memory: &mut [u8]) -> Result<(), Mismatch> {
    let (random, memory) = (&mut Random::new(seed), &mut Memory::new(memory, seed));
    let depth = if random.one_in(2) { random.size(509..=516) } else { random.size(517..=700) };
    let weights = memory.take::<i8>(FILTERS * depth);
    let extreme = random.size(0..=FILTERS - 1);
    let mut left = (1 << 16) + random.pick(&[-300, -1, -1, 0, 0, 1, 300, 20_000]);
    let (sign, largest) = random.pick(&[(-1, 128), (-1, 128), (1, 127)]);
    for weight in weights[extreme * depth..][..depth].iter_mut().rev() {
        let magnitude = largest.min(left);
        (*weight, left) = ((sign * magnitude) as i8, left - magnitude);
    }
    let input = memory.take::<i8>(PIXELS * depth);
    input.chunks_mut(depth).for_each(|pixel| pixel.fill(random.pick(&[-128, -128, 127])));

    let quantization = QuantParams { input_zero: 0, output_zero: 0, min: -128, max: 127 };
    let layer = &WindowLayer {
        window: Window::points(PIXELS as u32),
        input_channels: depth as u32,
        output_channels: FILTERS as u32,
        groups: 1,
        quantization,
    };
    // With a multiplier of 1/4, and a bias that cancels one of the two possible sums, an error of a
    // few units in that sum changes the output.
    let (cancelled, mut biases, mut folded) =
        (random.pick(&[-128, 127]), [0; FILTERS], [0; FILTERS]);
    for (index, filter) in weights.chunks(depth).enumerate() {
        let sums = WeightSums::of(filter.iter().copied());
        biases[index] = random.int(-99..=99) - cancelled * (sums.positive - sums.negative);
        folded[index] = biases[index] + sums.fold(Tiling::NATIVE.conv.origin, 0);
    }
    let (mantissas, shifts) = (&[1 << 30; FILTERS], &[1; FILTERS]);
    let parameters = Parameters { weights, biases: &biases, mantissas, shifts, constant: &[] };
    let [output, expected] = [(); 2].map(|()| memory.take::<i8>(PIXELS * FILTERS));
    let order = WeightOrder::by_filter(layer);
    reference::conv(layer, &order, &parameters, InOut::apart(input, expected)).ok_or(REFUSED)?;
    let scratch =
        memory.take(conv::pointwise_needs(Isa::NATIVE, layer).ok_or(REFUSED)?.scratch_words);
    let parameters = Parameters { biases: &folded, ..parameters };
    conv::pointwise::<false>(layer, &parameters, InOut::apart(input, output), scratch)
        .ok_or(REFUSED)?;
    compare("output", output, expected)?;
    memory.check_guards()
}
