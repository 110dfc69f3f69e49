//! The transposed convolution of a stack of images.

use super::{Arithmetic, Convolution, Convolution3d, WeightedLayer};
use crate::slices;
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};

/// Each input voxel adds its weights, `[planes, rows, columns, filters, depth]`, to a window of the
/// output. The stride, dilation and padding of its axes are measured on the output.
///
/// Each output gathers the voxels that reach it, so no sums are stored.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct TransposedConvolution3d(pub Convolution3d);

/// The input position and the tap, for each window that has a tap on `output`.
fn reaching_taps(axis: &Axis, output: usize) -> impl Iterator<Item = (usize, usize)> {
    let (place, stride) = (output + usize::from(axis.padding), usize::from(axis.stride.max(1)));
    (0..usize::from(axis.taps)).rev().filter_map(move |tap| {
        let start = place.checked_sub(tap * usize::from(axis.dilation))?;
        let position = start.checked_div(stride)?;
        (start.is_multiple_of(stride) && position < axis.input as usize).then_some((position, tap))
    })
}

impl WeightedLayer for TransposedConvolution3d {
    fn sample_inputs(&self) -> usize {
        self.0.sample_inputs()
    }

    fn sample_outputs(&self) -> usize {
        self.0.sample_outputs()
    }

    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()> {
        let Convolution3d { planes, image: Convolution { rows, columns, depth, filters, .. } } =
            &self.0;
        let (depth, filters) = (*depth as usize, *filters as usize);
        let (height, width) = (rows.output.max(1) as usize, columns.output.max(1) as usize);
        // Adds an inner axis to a position in the input and a tap.
        let nest = |outer: (usize, usize), axis: &Axis, inner: (usize, usize)| {
            (outer.0 * axis.input as usize + inner.0, outer.1 * usize::from(axis.taps) + inner.1)
        };
        for (voxel, output) in output.chunks_mut(filters.max(1)).enumerate() {
            for (filter, y) in output.iter_mut().enumerate() {
                let mut sum = A::Sum::default();
                for plane in reaching_taps(planes, voxel / width / height) {
                    for row in reaching_taps(rows, voxel / width % height) {
                        for column in reaching_taps(columns, voxel % width) {
                            let (position, tap) = nest(nest(plane, rows, row), columns, column);
                            let xs = slices::row(input, position, depth)?;
                            let weights = weights.get((tap * filters + filter) * depth..)?;
                            sum = arithmetic.add_dot(sum, xs, weights);
                        }
                    }
                }
                *y = arithmetic.finish(sum, filter);
            }
        }
        Some(())
    }
}
