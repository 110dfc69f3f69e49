//! The types that the drivers pass to a back end. Their constructors check the lengths, so the back
//! end does not have to.

use super::Requantize;
#[cfg(debug_assertions)]
use crate::extent::Extent;
use crate::fixed::Multiplier;
use crate::recurrent::lstm::gates::GateActivation;

/// The constants of a layer with weights. The reference kernels take any values. The fast kernels
/// need them [fitted](super::fit) to the range of [`Requantize`].
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    /// The weights.
    pub weights: &'a [i8],
    /// A bias for each output channel.
    pub biases: &'a [i32],
    /// The mantissa of each output channel's multiplier.
    pub mantissas: &'a [i32],
    /// The right shift of each output channel's multiplier.
    pub shifts: &'a [i8],
    /// Non-zero for each channel whose output never changes, so that a kernel may skip it. It is
    /// empty if there are no such channels.
    pub constant: &'a [u8],
}

/// The biases and multipliers of a range of channels, and their output zero point.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    biases: &'a [i32],
    mantissas: &'a [i32],
    shifts: &'a [i8],
    zero_point: i8,
}

/// The bias and multiplier of one channel.
#[derive(Clone, Copy)]
pub(crate) struct Channel {
    pub bias: i32,
    pub requantize: Requantize,
}

#[allow(dead_code, reason = "each back end reads them in its own way")]
impl<'a> Scales<'a> {
    /// Takes `len` channels, starting at `first`.
    #[inline]
    pub(super) fn new(
        of: &Parameters<'a>,
        first: usize,
        len: usize,
        zero_point: i8,
    ) -> Option<Self> {
        let scales = Self {
            biases: of.biases.get(first..)?.get(..len)?,
            mantissas: of.mantissas.get(first..)?.get(..len)?,
            shifts: of.shifts.get(first..)?.get(..len)?,
            zero_point,
        };
        debug_assert!(scales.mantissas.iter().all(|&mantissa| mantissa >= 0));
        debug_assert!(
            scales.shifts.iter().all(|&shift| Requantize::SHIFTS.contains(&shift.into()))
        );
        Some(scales)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.biases.len()
    }

    /// Returns the channel at `index`, or zeros if that is out of range.
    #[inline(always)]
    pub(crate) fn channel(&self, index: usize) -> Channel {
        let Some(&bias) = self.biases.get(index) else {
            return Channel { bias: 0, requantize: Requantize::default() };
        };
        // SAFETY: the three slices have the same length.
        let (&mantissa, &shift) =
            unsafe { (self.mantissas.get_unchecked(index), self.shifts.get_unchecked(index)) };
        Channel { bias, requantize: Requantize::new(mantissa, shift, self.zero_point) }
    }

    pub(crate) fn biases(&self) -> &'a [i32] {
        self.biases
    }

    pub(crate) fn mantissas(&self) -> &'a [i32] {
        self.mantissas
    }

    pub(crate) fn shifts(&self) -> &'a [i8] {
        self.shifts
    }

    pub(crate) fn zero_point(&self) -> i8 {
        self.zero_point
    }
}

/// A view of rows of int8 values, at any alignment.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [i8],
    rows: usize,
    depth: usize,
    stride: usize,
}

impl<'a> Matrix<'a> {
    /// Takes `rows` rows of `depth` values, `stride` apart, from the start of `values`. Returns
    /// `None` if they overlap or do not fit.
    #[inline]
    pub fn new(values: &'a [i8], rows: usize, depth: usize, stride: usize) -> Option<Self> {
        let last = rows.saturating_sub(1).checked_mul(stride)?;
        let fits = rows == 0 || last.checked_add(depth)? <= values.len();
        (fits && depth <= stride && stride <= isize::MAX as usize).then_some(Self {
            values,
            rows,
            depth,
            stride,
        })
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The distance from one row to the next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// A pointer to the first row. All rows may be read through it.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const i8 {
        self.values.as_ptr()
    }

    /// Returns the matrix without its first `rows` rows, or `None` if no rows are left.
    #[inline(always)]
    pub fn after(&self, rows: usize) -> Option<Self> {
        let left = self.rows.checked_sub(rows).filter(|&left| left > 0)?;
        Some(Self { values: self.values.get(rows * self.stride..)?, rows: left, ..*self })
    }

    /// Returns a row, or an empty slice if `index` is out of range.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [i8] {
        if index >= self.rows {
            return &[];
        }
        // SAFETY: `new` has shown that the last row fits.
        unsafe { self.values.get_unchecked(index * self.stride..index * self.stride + self.depth) }
    }
}

/// The filters of one group of a convolution.
#[derive(Clone, Copy)]
pub struct Filters<'a> {
    matrix: Matrix<'a>,
    scales: Scales<'a>,
    constant: &'a [u8],
    pixel_step: usize,
}

#[allow(dead_code, reason = "each back end reads them in its own way")]
impl<'a> Filters<'a> {
    /// The filters of `layer` for `group`.
    #[inline(never)]
    pub(super) fn new(
        layer: &super::WindowLayer,
        of: &Parameters<'a>,
        group: usize,
    ) -> Option<Self> {
        let (depth, len) = (layer.depth(), layer.output_channels.checked_div(layer.groups)?);
        let (first, len) = (group * len as usize, len as usize);
        Some(Self {
            matrix: Matrix::new(of.weights.get(first.checked_mul(depth)?..)?, len, depth, depth)?,
            scales: Scales::new(of, first, len, layer.quantization.output_zero)?,
            constant: of.constant.get(first..).unwrap_or_default(),
            pixel_step: layer.output_channels as usize,
        })
    }

    /// The weights, with one row for each filter.
    pub(crate) fn matrix(&self) -> Matrix<'a> {
        self.matrix
    }

    pub(crate) fn weights(&self, index: usize) -> &'a [i8] {
        self.matrix.row(index)
    }

    pub(crate) fn depth(&self) -> usize {
        self.matrix.depth
    }

    pub(crate) fn scales(&self) -> Scales<'a> {
        self.scales
    }

    /// Whether a filter's output depends only on its bias.
    pub(crate) fn is_constant(&self, index: usize) -> bool {
        self.constant.get(index).is_some_and(|&flag| flag != 0)
    }

    /// The distance from one output pixel to the next.
    pub(crate) fn pixel_step(&self) -> usize {
        self.pixel_step
    }
}

/// The memory that one group of a convolution may touch.
#[cfg(debug_assertions)]
pub(super) struct ConvExtents {
    pub input: Extent,
    pub output: Extent,
    pub scratch: Extent,
    /// The number of filters in the group.
    pub filters: usize,
}

#[cfg(debug_assertions)]
impl ConvExtents {
    /// Whether the output has the group's bytes of `pixels` pixels, `step` apart from `start`.
    pub fn has_outputs(&self, start: *const i8, pixels: usize, step: usize) -> bool {
        self.output.contains(start, &[(pixels, step), (self.filters, 1)])
    }
}

/// The filters of a depthwise convolution.
pub struct DepthwiseFilters<'a> {
    /// For each tap, a weight for each channel.
    pub weights: &'a [i8],
    pub scales: Scales<'a>,
    pub input_zero: i8,
}

/// The offsets of the first channel of one tap of a depthwise window.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tap {
    /// The offset from the start of the pixel's window in the input.
    pub input: u32,
    /// The offset from the start of the weights.
    pub weight: u32,
}

/// The constants for the input of one LSTM gate.
pub(crate) struct InputGate<'a> {
    /// One row for each cell.
    pub weights: Matrix<'a>,
    pub biases: &'a [i32],
    /// Rescales a sum to Q3.12.
    pub multiplier: Multiplier,
}

/// The constants for the hidden state of one LSTM gate.
pub(crate) struct RecurrentGate<'a> {
    /// One row for each cell.
    pub weights: Matrix<'a>,
    /// The hidden state's zero point, folded. Empty unless the tiling has `wants_folded_bias`.
    pub biases: &'a [i32],
    /// Rescales a sum to Q3.12.
    pub multiplier: Multiplier,
    pub activation: GateActivation,
}

/// Runs of contiguous bytes, which start `step` bytes apart.
#[derive(Clone, Copy)]
pub struct Runs {
    pub start: *const i8,
    pub step: usize,
}

impl Runs {
    /// The start of a run.
    #[inline(always)]
    pub fn run(self, index: usize) -> *const i8 {
        self.start.wrapping_add(index.wrapping_mul(self.step))
    }
}

/// The pixels under a pool's window.
pub struct PoolWindow {
    /// The window's rows. The pixels of a row are contiguous.
    pub input: Runs,
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl PoolWindow {
    /// Reduces `N` channels, starting at `first`, over the window's pixels.
    ///
    /// # Safety
    /// The window must be readable and not empty, and must have those channels.
    #[inline(always)]
    pub unsafe fn fold<const N: usize, T>(
        &self,
        first: usize,
        mut state: T,
        f: impl Fn(T, [i8; N]) -> T,
    ) -> T {
        debug_assert!(first + N <= self.channels);
        let (mut row, mut rows) = (self.input.start.wrapping_add(first), self.rows);
        loop {
            let (mut at, end) = (row, row.wrapping_add(self.columns * self.channels));
            loop {
                // SAFETY: these are channels of one of the pixels.
                state = f(state, unsafe { *at.cast() });
                at = at.wrapping_add(self.channels);
                if at == end {
                    break;
                }
            }
            (row, rows) = (row.wrapping_add(self.input.step), rows - 1);
            if rows == 0 {
                return state;
            }
        }
    }

    /// Divides a sum by the number of pixels, with halves rounded away from zero.
    #[inline(always)]
    pub fn mean(&self, sum: i32) -> i8 {
        let count = ((self.rows * self.columns) as u32).max(1);
        let magnitude = (sum.unsigned_abs().wrapping_add(count / 2) / count) as i8;
        if sum < 0 { magnitude.wrapping_neg() } else { magnitude }
    }
}
