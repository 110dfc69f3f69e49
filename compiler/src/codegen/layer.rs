//! What a layer computes, whatever kernel runs it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::in_out::InOut;
use goldcrest_kernels::int8::WindowLayer;
use goldcrest_plan::ops::AddParams;

use super::gru::Gru;
use super::lstm::Lstm;

/// A layer that code can be generated for. All its tensors are int8, unless it is recurrent.
/// Images are NHWC, as in the file.
#[derive(Clone, Debug)]
pub enum Layer {
    /// A convolution, a depthwise convolution or a fully connected layer.
    Convolution(Convolution),
    /// A pool.
    Pool(Pool),
    /// The sum of two tensors of one shape.
    Add(Add),
    /// An int8 or 16x8 LSTM.
    Lstm(Box<Lstm>),
    /// A 16x8 GRU or simple RNN.
    Gru(Box<Gru>),
}

/// A depthwise layer has a group for each input channel. A fully connected layer has a window of
/// one tap, and a column for each row of its input. Padding holds the input's zero point.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// Its sizes, zero points and bounds.
    pub shape: WindowLayer,
    /// Its constants, which the bands of a layer share.
    pub filters: Arc<Filters>,
}

/// The constants of a convolution. No sum with its bias can leave the range of `i32`.
#[derive(Debug, PartialEq)]
pub struct Filters {
    /// By output channel, then by the row and the column of the tap, then by the input channel in
    /// the group. Their zero point is zero.
    pub weights: Vec<i8>,
    /// For each output channel.
    pub biases: Vec<i32>,
    /// For each output channel.
    pub multipliers: Vec<Multiplier>,
}

/// Taps that lie on padding do not count.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Its sizes and bounds. The input and the output have one scale and zero point.
    pub shape: WindowLayer,
    /// What it takes of each window.
    pub kind: PoolKind,
}

/// What a pool takes of each window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    /// The greatest value.
    Max,
    /// The mean, with halves rounded away from zero.
    Average,
}

/// An elementwise sum.
#[derive(Clone, Debug)]
pub struct Add {
    /// The number of elements.
    pub len: u32,
    /// The arithmetic, as the library kernel takes it.
    pub params: AddParams,
}

impl Convolution {
    /// The weights of one output channel.
    pub fn filter(&self, channel: usize) -> &[i8] {
        let depth = self.shape.depth();
        &self.filters.weights[channel * depth..][..depth]
    }

    /// The least and the greatest that the sum of `(input - zero point) * weight` can be.
    pub fn sum_range(&self, channel: usize) -> RangeInclusive<i64> {
        let zero = i64::from(self.shape.quantization.input_zero);
        let (mut positive, mut negative) = (0, 0);
        for &weight in self.filter(channel) {
            *if weight > 0 { &mut positive } else { &mut negative } += i64::from(weight);
        }
        let (low, high) = (-128 - zero, 127 - zero);
        positive * low + negative * high..=positive * high + negative * low
    }

    /// The reference's output for a sum in [`sum_range`](Self::sum_range). It never falls as the
    /// sum rises.
    pub fn output(&self, channel: usize, sum: i64) -> i8 {
        let Filters { biases, multipliers, .. } = &*self.filters;
        let of = self.shape.quantization;
        let scaled =
            multipliers[channel].apply_saturating((sum + i64::from(biases[channel])) as i32);
        scaled.saturating_add(of.output_zero.into()).clamp(of.min.into(), of.max.into()) as i8
    }

    /// Each sum at which the output steps up, with the output from there on. The first is the least
    /// sum. A formula that never falls is exact if it is right at each of these sums, at the sum
    /// before each, and at the greatest sum.
    pub fn thresholds(&self, channel: usize) -> Vec<(i64, i8)> {
        let (least, greatest) = self.sum_range(channel).into_inner();
        let (first, last) = (self.output(channel, least), self.output(channel, greatest));
        let Multiplier { mantissa, shift } = self.filters.multipliers[channel];
        let (factor, right) = (i64::from(mantissa) << shift.max(0), (-shift).max(0));
        let bias = i64::from(self.filters.biases[channel]);
        let mut thresholds = vec![(least, first)];
        for output in (first..last).map(|below| below + 1) {
            // Undoes the reference's two roundings: first the shift, then the multiply.
            let level = i64::from(output) - i64::from(self.shape.quantization.output_zero);
            let scaled = match right {
                0 => level,
                _ => (level << right) - (1 << (right - 1)) + i64::from(level <= 0),
            };
            let sum = -((1 << 30) - (scaled << 31)).div_euclid(factor) - bias;
            // A multiplier above one skips some outputs.
            thresholds.pop_if(|last| last.0 == sum);
            thresholds.push((sum, output));
        }
        thresholds
    }
}

impl Add {
    /// The reference's output for every pair, at `[input + 128][addend + 128]`.
    pub fn outputs(&self) -> Vec<[i8; 256]> {
        let addends: [i8; 256] = std::array::from_fn(|index| (index as i32 - 128) as i8);
        let row = |input: i8| {
            let (AddParams { add, second_is_coarse }, mut row) = (self.params, [0; 256]);
            let done =
                add.run(InOut::apart(&[input; 256], &mut row), &addends, second_is_coarse != 0);
            done.map(|()| row).expect("the lengths are equal")
        };
        addends.into_iter().map(row).collect()
    }
}
