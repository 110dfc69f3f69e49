//! The reference loops of the convolutions.

use super::matrix::add_strided_dot;
use super::{Arithmetic, Dense, WeightedLayer};
use crate::slices::row;
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};

/// Yields the input position and the tap index, for each tap of a window that is inside the input.
#[inline]
fn taps(axis: &Axis, output: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
    axis.taps_inside(output).map(move |tap| (axis.position(output, tap) as usize, tap))
}

/// Combines the taps of an outer axis with those of an inner axis. `lens` is the inner axis's
/// number of positions and of taps.
#[inline]
fn cross(
    outer: impl Iterator<Item = (usize, usize)> + Clone,
    inner: impl Iterator<Item = (usize, usize)> + Clone,
    lens: (u32, u16),
) -> impl Iterator<Item = (usize, usize)> + Clone {
    outer.flat_map(move |(position, tap)| {
        let start = (position * lens.0 as usize, tap * usize::from(lens.1));
        inner.clone().map(move |(position, tap)| (start.0 + position, start.1 + tap))
    })
}

/// The two-dimensional form of [`taps`]. Pixels and taps are numbered in row-major order.
#[inline]
pub(super) fn image_taps<'a>(
    rows: &'a Axis,
    columns: &'a Axis,
    pixel: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone + 'a {
    let width = columns.output.max(1) as usize;
    cross(taps(rows, pixel / width), taps(columns, pixel % width), (columns.input, columns.taps))
}

/// A convolution, with weights `[filters, rows, columns, group_depth]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Convolution {
    /// The vertical axis.
    pub rows: Axis,
    /// The horizontal axis.
    pub columns: Axis,
    /// Input channels.
    pub depth: u32,
    /// Output channels.
    pub filters: u32,
    /// The number of input channels in a group.
    pub group_depth: u32,
    /// The number of filters in a group.
    pub group_filters: u32,
}

impl Convolution {
    /// A convolution in one group.
    pub fn ungrouped([rows, columns]: [Axis; 2], depth: u32, filters: u32) -> Self {
        Self { rows, columns, depth, filters, group_depth: depth, group_filters: filters }
    }

    /// Weights in one filter.
    pub fn filter_len(&self) -> usize {
        usize::from(self.rows.taps) * usize::from(self.columns.taps) * self.group_depth as usize
    }

    /// Computes every filter for one pixel.
    #[inline]
    fn run_pixel<A: Arithmetic>(
        &self,
        arithmetic: &A,
        taps: impl Iterator<Item = (usize, usize)> + Clone,
        (input, weights): (&[A::Input], &[A::Weight]),
        output: &mut [A::Output],
    ) -> Option<()> {
        let (depth, group_depth) = (self.depth as usize, self.group_depth as usize);
        for (filter, y) in output.iter_mut().enumerate() {
            let first_channel = filter / self.group_filters.max(1) as usize * group_depth;
            let weights = weights.get(filter * self.filter_len()..)?;
            let sum = taps.clone().try_fold(A::Sum::default(), |sum, (pixel, tap)| {
                let start = pixel * depth + first_channel;
                let xs = input.get(start..start + group_depth)?;
                Some(arithmetic.add_dot(sum, xs, weights.get(tap * group_depth..)?))
            })?;
            *y = arithmetic.finish(sum, filter);
        }
        Some(())
    }

    /// Yields the index and the channels of each output pixel.
    fn pixels<'a, T>(&self, output: &'a mut [T]) -> impl Iterator<Item = (usize, &'a mut [T])> {
        output.chunks_mut(self.filters.max(1) as usize).enumerate()
    }
}

impl From<Dense> for Convolution {
    fn from(Dense { depth, units }: Dense) -> Self {
        let point = Axis { input: 1, output: 1, taps: 1, stride: 1, dilation: 1, padding: 0 };
        Self::ungrouped([point; 2], depth, units)
    }
}

impl WeightedLayer for Convolution {
    fn sample_inputs(&self) -> usize {
        (self.rows.input * self.columns.input * self.depth) as usize
    }

    fn sample_outputs(&self) -> usize {
        (self.rows.output * self.columns.output * self.filters) as usize
    }

    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()> {
        for (pixel, output) in self.pixels(output) {
            let taps = image_taps(&self.rows, &self.columns, pixel);
            self.run_pixel(arithmetic, taps, (input, weights), output)?;
        }
        Some(())
    }
}

/// A depthwise convolution, with weights `[rows, columns, filters]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Depthwise(pub Convolution);

impl WeightedLayer for Depthwise {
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
        let (depth, filters) = (self.0.depth as usize, self.0.filters as usize);
        for (pixel, output) in self.0.pixels(output) {
            let taps = image_taps(&self.0.rows, &self.0.columns, pixel);
            for (filter, y) in output.iter_mut().enumerate() {
                let channel = filter / self.0.group_filters.max(1) as usize;
                let sum = taps.clone().try_fold(A::Sum::default(), |sum, (pixel, tap)| {
                    let x = *input.get(pixel * depth + channel)?;
                    Some(arithmetic.add_product(sum, x, *weights.get(tap * filters + filter)?))
                })?;
                *y = arithmetic.finish(sum, filter);
            }
        }
        Some(())
    }
}

/// A transposed convolution: each input pixel adds its weighted value to a window of the output.
/// The stride and the padding of its axes are measured on the output.
///
/// Each output gathers the input pixels that reach it, so no partial sums are stored.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct TransposedConvolution(pub Convolution);

/// The input position and the tap, for each window that covers `output`.
fn covering_taps(axis: &Axis, output: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let (place, stride) = (output + usize::from(axis.padding), usize::from(axis.stride.max(1)));
    let first = (place + 1).saturating_sub(axis.taps.into()).div_ceil(stride);
    let end = (place / stride + 1).min(axis.input as usize);
    (first..end).map(move |position| (position, place - position * stride))
}

impl WeightedLayer for TransposedConvolution {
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
        let Convolution { rows, columns, .. } = &self.0;
        let width = columns.output.max(1) as usize;
        for (pixel, output) in self.0.pixels(output) {
            let (down, across) =
                (covering_taps(rows, pixel / width), covering_taps(columns, pixel % width));
            let taps = cross(down, across, (columns.input, columns.taps));
            self.0.run_pixel(arithmetic, taps, (input, weights), output)?;
        }
        Some(())
    }
}

/// A 3-D convolution, with weights `[planes, rows, columns, depth, filters]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Convolution3d {
    /// The axis across the planes.
    pub planes: Axis,
    /// The convolution within one plane. It has one group.
    pub image: Convolution,
}

impl WeightedLayer for Convolution3d {
    fn sample_inputs(&self) -> usize {
        self.planes.input as usize * self.image.sample_inputs()
    }

    fn sample_outputs(&self) -> usize {
        self.planes.output as usize * self.image.sample_outputs()
    }

    fn run_sample<A: Arithmetic>(
        &self,
        arithmetic: &A,
        input: &[A::Input],
        weights: &[A::Weight],
        output: &mut [A::Output],
    ) -> Option<()> {
        let Convolution { rows, columns, .. } = &self.image;
        let (depth, filters) = (self.image.depth as usize, self.image.filters as usize);
        let pixels = (rows.output * columns.output).max(1) as usize;
        for (voxel, output) in self.image.pixels(output) {
            for (filter, y) in output.iter_mut().enumerate() {
                let mut sum = A::Sum::default();
                for (plane, plane_tap) in taps(&self.planes, voxel / pixels) {
                    let input = input.get(plane * self.image.sample_inputs()..)?;
                    let weights = weights.get(plane_tap * self.image.filter_len() * filters..)?;
                    for (pixel, tap) in image_taps(rows, columns, voxel % pixels) {
                        let (xs, first) =
                            (row(input, pixel, depth)?, tap * depth * filters + filter);
                        sum = add_strided_dot(arithmetic, sum, xs, weights, first, filters)?;
                    }
                }
                *y = arithmetic.finish(sum, filter);
            }
        }
        Some(())
    }
}
