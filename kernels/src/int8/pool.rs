//! Maximum and average pooling.

use super::WindowLayer;
use super::operands::{PoolWindow, Runs};
use super::spans::{self, Steps};
use crate::arch;
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::in_out::InOut;

/// The lead of both pools. Neither needs scratch.
pub fn lead(layer: &WindowLayer) -> usize {
    // A pixel's channels are computed in order, and each is read completely before it is written.
    layer.lead(0)
}

/// The maximum of each window.
#[inline]
pub fn max(layer: &WindowLayer, io: InOut<'_, i8>) -> Option<()> {
    pool(layer, io, arch::pool::max)
}

/// The mean of each window. Padding is not counted.
#[inline]
pub fn average(layer: &WindowLayer, io: InOut<'_, i8>) -> Option<()> {
    pool(layer, io, arch::pool::average)
}

fn pool(
    layer: &WindowLayer,
    mut io: InOut<'_, i8>,
    pixel: unsafe fn(&PoolWindow, *mut i8),
) -> Option<()> {
    layer.check(&mut io)?;
    let (steps, channels) = (Steps::of(layer), layer.input_channels as usize);
    (layer.window.columns.dilation == 1 && layer.output_channels == layer.input_channels)
        .then_some(())?;
    let (input, output) = io.pointers();
    let mut outcome = Some(());
    spans::for_each(layer, &mut |span| {
        #[cfg(debug_assertions)]
        {
            let (from, to) = (
                input.cast::<i8>().wrapping_add(span.input),
                output.cast::<i8>().wrapping_add(span.output),
            );
            debug_assert!(Extent::of(input).contains(from, &span.input_loops(steps, channels)));
            debug_assert!(Extent::of(output).contains(to, &[(span.pixels * channels, 1)]));
        }
        let input = Runs { start: input.cast::<i8>().wrapping_add(span.input), step: steps.down };
        let mut window =
            PoolWindow { input, rows: span.rows.len(), columns: span.columns.len(), channels };
        if window.rows == 0 || window.columns == 0 {
            return outcome = None;
        }
        for index in 0..span.pixels {
            // SAFETY: the layer is checked, so the window lies in the input and the pixel in the
            // output.
            unsafe { pixel(&window, output.cast::<i8>().add(span.output + index * channels)) };
            window.input.start = window.input.start.wrapping_add(steps.pixel);
        }
    });
    layer.quantization.clamp(io.output());
    outcome
}
