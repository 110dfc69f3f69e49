//! The weights, biases and multipliers of a layer.
//!
//! Weights and biases stay in the model unless a kernel needs them changed, so that a layer costs
//! five bytes of table for each channel. `steps` says how the tables are laid out.

use super::choice::Form;
use super::steps::{MULTIPLIER_BYTES, UNPACK, nibble};
use super::weighted::Weighted;
use crate::lower::BiasScale;
use crate::lower::int8::Int8Constants;
use crate::ops::prelude::*;
use core::ops::Range;
use goldcrest_kernels::fixed::{Multiplier, ScaleRatio};
use goldcrest_kernels::int8::fit::{self, Channel, WeightSums};
use goldcrest_kernels::int8::reference::WeightOrder;
use goldcrest_kernels::int8::{Requantize, WindowLayer, matvec};

impl Int8Constants {
    /// A placeholder for [`read`](Self::read) to fill in.
    #[inline]
    pub fn blank(layer: &WindowLayer) -> Self {
        Self {
            weights: Operand::NONE,
            is_packed: false,
            order: WeightOrder::zeroed(),
            biases: Operand::NONE,
            owns_biases: false,
            multipliers: Operand::NONE,
            shared: Multiplier::default(),
            quantization: layer.quantization,
            filters: layer.output_channels as usize,
            depth: layer.depth(),
        }
    }

    /// Checks the bias and the weights' quantisation, and computes the multipliers. If `may_share`
    /// and the weights have one scale, it computes a single shared multiplier.
    #[inline(never)]
    pub(super) fn read(
        &mut self,
        cx: &mut Lowering,
        op: &Node,
        of: &Weighted,
        may_share: bool,
    ) -> Result<()> {
        let tensor = &mut Tensor::blank();
        let has_bias = op.has_input(2);
        if has_bias {
            cx.read_input(tensor, op, 2)?;
            tensor.expect_type(DType::I32)?;
            tensor.expect_count(of.layer.output_channels)?;
            self.biases = tensor.data;
        } else {
            self.own_biases(cx, false)?;
        }
        let (bias_scale, weights) = (BiasScale::of(tensor), tensor);
        cx.read_input(weights, op, 1)?;
        (self.weights, self.is_packed) = (weights.data, weights.dtype == DType::I4);
        let axis;
        (axis, self.order) = match of.form {
            Form::Depthwise => (3, WeightOrder::by_tap(&of.layer)),
            _ => (0, WeightOrder::by_filter(&of.layer)),
        };
        // TFLM's reference kernels use the weights' zero point only in a fully connected layer with
        // one scale.
        let is_per_tensor_matrix =
            of.form == Form::FullyConnected && weights.quantization.scales.len() == 1;
        let scales = weights.weight_scales(axis, is_per_tensor_matrix)?;
        self.order.zero_point = weights.zero_point(0)?;
        if is_per_tensor_matrix && has_bias {
            bias_scale.check(Slot::Input(2), of.input_scale, scales.get(0), of.output_scale)?;
        }
        self.make_multipliers(cx, of, scales, may_share)
    }

    /// Not inlined, so that it is not on the stack while tensors are read.
    #[inline(never)]
    fn make_multipliers(
        &mut self,
        cx: &mut Lowering,
        of: &Weighted,
        scales: Scales,
        may_share: bool,
    ) -> Result<()> {
        let ratio = ScaleRatio::new(of.input_scale, of.sum_scale);
        if may_share && !scales.is_per_channel() {
            self.shared = ratio.times(scales.get(0));
            return Ok(());
        }
        self.multipliers = cx.table::<u8>(self.filters.saturating_mul(MULTIPLIER_BYTES))?.0;
        self.set_multipliers(cx, 0..self.filters, &|index| ratio.times(scales.get(index)));
        Ok(())
    }

    /// Whether the weights and the biases are known at load.
    pub fn are_known(&self) -> bool {
        self.weights.is_constant() && self.biases.is_constant()
    }

    /// Brings every channel's bias and multiplier into the range of the fast requantise, and
    /// returns whether it could. If `marks_constant`, it also marks the channels whose output is
    /// constant, which a kernel may skip. No output changes.
    pub fn fit_fast_requantize(&mut self, cx: &mut Lowering, marks_constant: bool) -> Result<bool> {
        if self.order.zero_point != 0 || !self.biases.is_constant() {
            return Ok(false);
        }
        let (is_known, mut is_changed, mut next) = (self.are_known(), false, 0);
        while let Some((index, channel, weight_sums)) =
            self.next_out_of_range_channel(cx, next, marks_constant)
        {
            next = index + 1;
            let Some(fitted) = fit::fit_fast_requantize(channel, weight_sums, self.quantization)
                .filter(|_| is_known)
            else {
                return Ok(false);
            };
            if fitted != channel {
                if !core::mem::replace(&mut is_changed, true) {
                    self.own_biases(cx, true)?;
                    self.repeat_shared(cx, self.filters)?;
                }
                let (biases, marks) = words_and_bytes(cx, self.biases, self.filters);
                if let Some((bias, mark)) = biases.get_mut(index).zip(marks.get_mut(index)) {
                    (*bias, *mark) = (fitted.bias, fitted.constant.into());
                }
                self.set_multipliers(cx, index..next, &|_| fitted.multiplier);
            }
        }
        Ok(true)
    }

    /// The first channel from `first` on that may be outside the range of the fast requantise. If
    /// `or_all_zero`, a channel whose weights are all zero also counts.
    #[inline(never)]
    fn next_out_of_range_channel(
        &self,
        cx: &Lowering,
        first: usize,
        or_all_zero: bool,
    ) -> Option<(usize, Channel, WeightSums)> {
        let [weights, biases, table] = [self.weights, self.biases, self.multipliers]
            .map(|data| cx.constant(data).unwrap_or_default());
        let (biases, sum_bound) = (cast::<i32>(biases), fit::sum_bound(self.depth));
        let (mantissas, shifts) = table.split_at_checked(4 * self.multiplier_count())?;
        let channel = |index: usize, bias| {
            let own = cast(mantissas).get(index).zip(shifts.get(index));
            let multiplier = own.map_or(self.shared, |(&mantissa, &shift)| Multiplier {
                mantissa,
                shift: -i32::from(shift as i8),
            });
            Channel { bias, multiplier, constant: false }
        };
        // Usually every channel is in range, and two short loops prove it.
        let all_fit = first == 0 && {
            let bits = biases.iter().fold(0, |bits, bias| bits | bias.unsigned_abs());
            let is_in_range = |&shift: &u8| Requantize::SHIFTS.contains(&shift.into());
            bits >> 31 == 0
                && channel(0, bits as i32).fits_fast_requantize(sum_bound)
                && shifts.iter().all(is_in_range)
        };
        if all_fit && !or_all_zero {
            return None;
        }
        let rows = if or_all_zero && self.is_matrix() { weights } else { &[] };
        for index in first..self.filters {
            let is_all_zero = rows.get(index * self.depth) == Some(&0)
                && self.in_place(rows, index).is_some_and(fit::is_all_zero);
            if is_all_zero || !all_fit {
                let channel = channel(index, *biases.get(index)?);
                if is_all_zero || !channel.fits_fast_requantize(sum_bound) {
                    let weight_sums = if is_all_zero {
                        WeightSums::default()
                    } else {
                        self.weight_sums(cx, index)
                    };
                    return Some((index, channel, weight_sums));
                }
            }
        }
        None
    }

    /// Changes the biases for a kernel that multiplies `x - origin`.
    #[inline(never)]
    pub fn fold(&mut self, cx: &mut Lowering, origin: i8) -> Result<()> {
        let zero_point = core::mem::replace(&mut self.quantization.input_zero, origin);
        if origin != zero_point {
            self.own_biases(cx, false)?;
            // The weights and the biases cannot be borrowed at once.
            for first in (0..self.filters).step_by(16) {
                let gains = &mut [0; 16][..(self.filters - first).min(16)];
                if self.is_matrix() {
                    let weights = cx.constant(self.weights).unwrap_or_default();
                    let weights = cast(weights.get(first * self.depth..).unwrap_or_default());
                    matvec::fold(weights, self.depth, [origin, zero_point], gains);
                } else {
                    for (gain, index) in gains.iter_mut().zip(first..) {
                        *gain = self.weight_sums(cx, index).fold(origin, zero_point);
                    }
                }
                let biases = words_and_bytes(cx, self.biases, self.filters).0;
                for (bias, &gain) in
                    biases.get_mut(first..).unwrap_or_default().iter_mut().zip(&*gains)
                {
                    *bias = bias.wrapping_add(gain);
                }
            }
        }
        Ok(())
    }

    /// Replaces the weights with a table that stores them filter by filter.
    #[inline(never)]
    pub fn order_by_filter(&mut self, cx: &mut Lowering, layer: &WindowLayer) -> Result<()> {
        self.weights =
            cx.table_from(self.filters * self.depth, [self.weights], |table, [bytes]| {
                for (index, filter) in table.chunks_mut(self.depth.max(1)).enumerate() {
                    filter
                        .iter_mut()
                        .zip(self.weights_in(bytes, index))
                        .for_each(|(to, w)| *to = w);
                }
            })?;
        (self.order, self.is_packed) = (WeightOrder::by_filter(layer), false);
        Ok(())
    }

    /// The weights as int8. Int4 weights are unpacked into scratch in each run, so they take RAM
    /// only during this layer.
    pub fn unpacked(&self, cx: &mut Lowering) -> Result<Operand> {
        if !self.is_packed {
            return Ok(self.weights);
        }
        let unpacked = cx.scratch((self.filters * self.depth) as u32)?;
        cx.emit(UNPACK, &(), &[self.weights], &[unpacked])?;
        Ok(unpacked)
    }

    /// Whether the weights are int8 and stored filter by filter.
    fn is_matrix(&self) -> bool {
        !self.is_packed && self.order.filter_step as usize == self.depth
    }

    /// A filter's weights, if the weights are a matrix.
    #[inline]
    fn in_place<'b>(&self, bytes: &'b [u8], index: usize) -> Option<&'b [i8]> {
        let filter = bytes.get(index * self.depth..)?.get(..self.depth)?;
        self.is_matrix().then(|| bytemuck::cast_slice(filter))
    }

    #[inline]
    fn weights_in<'b>(&self, bytes: &'b [u8], index: usize) -> impl Iterator<Item = i8> + use<'b> {
        let (first, is_packed) = (index * self.order.filter_step as usize, self.is_packed);
        let step = if self.order.filter_step == 1 { self.filters } else { 1 };
        (0..self.depth).map(move |position| match first + position * step {
            at if is_packed => nibble(bytes, at),
            at => bytes.get(at).map_or(0, |&byte| byte as i8),
        })
    }

    #[inline(never)]
    fn weight_sums(&self, cx: &Lowering, index: usize) -> WeightSums {
        let bytes = cx.constant(self.weights).unwrap_or_default();
        match self.in_place(bytes, index) {
            Some(filter) => WeightSums::of(filter.iter().copied()),
            None => WeightSums::of(self.weights_in(bytes, index)),
        }
    }

    fn multiplier_count(&self) -> usize {
        self.multipliers.len as usize / MULTIPLIER_BYTES
    }

    #[inline(never)]
    fn set_multipliers(
        &self,
        cx: &mut Lowering,
        channels: Range<usize>,
        of: &dyn Fn(usize) -> Multiplier,
    ) {
        let (mantissas, shifts) = words_and_bytes(cx, self.multipliers, self.multiplier_count());
        for index in channels {
            if let Some((mantissa, shift)) = mantissas.get_mut(index).zip(shifts.get_mut(index)) {
                let multiplier = of(index);
                (*mantissa, *shift) = (multiplier.mantissa, -multiplier.shift as i8);
            }
        }
    }

    /// Makes a table of `count` of the shared multiplier, unless there is a table.
    #[inline(never)]
    pub fn repeat_shared(&mut self, cx: &mut Lowering, count: usize) -> Result<()> {
        if self.multiplier_count() == 0 {
            self.multipliers = cx.table::<u8>(count.saturating_mul(MULTIPLIER_BYTES))?.0;
            self.set_multipliers(cx, 0..count, &|_| self.shared);
        }
        Ok(())
    }

    /// Makes the biases a table that may be changed, with the marks after them if `with_marks`.
    #[inline(never)]
    fn own_biases(&mut self, cx: &mut Lowering, with_marks: bool) -> Result<()> {
        if with_marks || !self.owns_biases {
            let words = self.filters + if with_marks { self.filters.div_ceil(4) } else { 0 };
            self.biases =
                cx.table_from(4 * words, [self.biases], |table: &mut [u8], [biases]| {
                    let len = biases.len().min(table.len());
                    table[..len].copy_from_slice(&biases[..len]);
                })?;
            self.owns_biases = true;
        }
        Ok(())
    }
}

/// A table of `count` words and then bytes: biases and marks, or mantissas and right shifts.
#[inline(never)]
fn words_and_bytes<'c>(
    cx: &'c mut Lowering,
    table: Operand,
    count: usize,
) -> (&'c mut [i32], &'c mut [i8]) {
    let table = cx.table_mut(table).unwrap_or_default();
    let (words, bytes) = table.split_at_mut_checked(4 * count).unwrap_or_default();
    (bytemuck::try_cast_slice_mut(words).unwrap_or_default(), bytes)
}

/// The cast cannot fail, because constants are aligned for their type.
#[inline(always)]
fn cast<T: Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::try_cast_slice(bytes).unwrap_or_default()
}
