//! Depthwise convolution with a depth multiplier of one, for any window.

use super::operands::{DepthwiseFilters, Runs, Tap};
use super::spans::{self, Steps};
use super::{Needs, Parameters, Scales, Tiling, WindowLayer};
use crate::arch;
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::in_out::InOut;
use crate::isa::Isa;

/// The memory that [`depthwise`] needs on `isa`, or `None` if it does not apply.
pub fn needs(isa: Isa, layer: &WindowLayer) -> Option<Needs> {
    let scratch_words = layer.taps().checked_mul(2)?;
    let tiling = Tiling::of(isa);
    applies(tiling, layer)
        .then(|| Needs { scratch_words, lead: layer.lead(tiling.depthwise.pixels) })
}

fn applies(tiling: &Tiling, layer: &WindowLayer) -> bool {
    layer.input_channels == layer.output_channels
        && layer.input_channels as usize >= tiling.depthwise.min_channels
}

/// Runs the layer. It skips the taps that are in the padding.
pub fn depthwise(
    layer: &WindowLayer,
    parameters: &Parameters<'_>,
    mut io: InOut<'_, i8>,
    scratch: &mut [u32],
) -> Option<()> {
    layer.check(&mut io)?;
    applies(&Tiling::NATIVE, layer).then_some(())?;
    let (channels, quantization) = (layer.input_channels as usize, layer.quantization);
    let filters = DepthwiseFilters {
        weights: parameters.weights.get(..layer.taps().checked_mul(channels)?)?,
        scales: Scales::new(parameters, 0, channels, quantization.output_zero)?,
        input_zero: quantization.input_zero,
    };
    let list = scratch.get_mut(..layer.taps().checked_mul(2)?)?;
    let list = bytemuck::try_cast_slice_mut::<u32, Tap>(list).ok()?;
    let (steps, width) = (Steps::of(layer), usize::from(layer.window.columns.taps));
    let (input, output) = io.pointers();
    let (mut listed, mut len) = ((0..0, 0..0), 0);
    spans::for_each(layer, &mut |span| {
        if (&span.rows, &span.columns) != (&listed.0, &listed.1) {
            (listed, len) = ((span.rows.clone(), span.columns.clone()), 0);
            for (down, row) in span.rows.clone().enumerate() {
                let mut input = down * steps.down;
                for column in span.columns.clone() {
                    let weight = ((row * width + column) * channels) as u32;
                    // SAFETY: the list has a place for every tap of the window.
                    *unsafe { list.get_unchecked_mut(len) } = Tap { input: input as u32, weight };
                    (input, len) = (input.wrapping_add(steps.across), len + 1);
                }
            }
        }
        #[cfg(debug_assertions)]
        {
            let reach = list[..len].iter().map(|tap| tap.input as usize + channels).max();
            let (from, to) = (
                input.cast::<i8>().wrapping_add(span.input),
                output.cast::<i8>().wrapping_add(span.output),
            );
            debug_assert!(
                Extent::of(input)
                    .contains(from, &[(span.pixels, steps.pixel), (reach.unwrap_or(0), 1)])
            );
            debug_assert!(Extent::of(output).contains(to, &[(span.pixels * channels, 1)]));
        }
        let input = Runs { start: input.cast::<i8>().wrapping_add(span.input), step: steps.pixel };
        // SAFETY: the layer is checked, so the span's taps lie in the input and its pixels in the
        // output.
        unsafe {
            let (taps, output) = (list.get_unchecked(..len), output.cast::<i8>().add(span.output));
            arch::depthwise::pixels(&filters, taps, input, span.pixels, output);
        }
    });
    quantization.clamp(io.output());
    Some(())
}
