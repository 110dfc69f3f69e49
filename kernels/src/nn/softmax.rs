//! Softmax on floats and int16, and log-softmax. Each works along rows, with a lead of zero.

use super::normalize::row_ranges;
use crate::fixed::{Multiplier, doubling_high_mul as times, rounding_shift_right};
use crate::in_out::InOut;
use crate::int8;
use crate::math::exp;
use crate::unary::series::twice_reciprocal;
use crate::unary::{Affine, Curve, Integer, InterpolatedTable};
use bytemuck::{Pod, Zeroable};

fn greatest(values: &[f32]) -> f32 {
    values.iter().fold(f32::MIN, |most, &x| if x > most { x } else { most })
}

/// The softmax of `beta` times each row.
pub fn float(mut data: InOut<f32>, depth: usize, beta: f32) -> Option<()> {
    for row in row_ranges(data.input().len(), depth) {
        let (most, mut sum) = (greatest(data.input().get(row.clone())?), 0.0);
        data.map_at(row.clone(), |x| {
            let term = exp((x - most) * beta);
            sum += term;
            term
        })?;
        data.output().get_mut(row)?.iter_mut().for_each(|term| *term /= sum);
    }
    Some(())
}

/// The logarithm of the softmax of each row.
pub fn log_float(mut data: InOut<f32>, depth: usize) -> Option<()> {
    for row in row_ranges(data.input().len(), depth) {
        let values = data.input().get(row.clone())?;
        let most = greatest(values);
        let log_sum = libm::logf(values.iter().fold(0.0, |sum, x| sum + exp(x - most)));
        data.map_at(row, |x| x - most - log_sum)?;
    }
    Some(())
}

/// The log-softmax of each row. The output has the scale 1/16, and its zero point is the type's
/// maximum.
pub fn log_bytes<T: Integer>(mut data: InOut<T>, softmax: &int8::softmax::Softmax) -> Option<()> {
    let top: i32 = T::saturate(i32::MAX).into();
    for row in row_ranges(data.input().len(), softmax.depth as usize) {
        let (most, sum) = softmax.measure(data.input().get(row.clone())?);
        let log_sum = log_of_sum(i32::try_from(sum).unwrap_or(i32::MAX));
        data.map_at(row, |x| {
            let log =
                softmax.scale(x.into() - most).map_or(i32::MIN, |x| x.saturating_sub(log_sum));
            T::saturate(rounding_shift_right(log, 22) + top)
        })?;
    }
    Some(())
}

/// The natural logarithm, in Q5.26, of a Q12.19 `sum` that is at least one. It rounds as TFLM and
/// LiteRT do.
fn log_of_sum(sum: i32) -> i32 {
    const LN_2: i32 = 1_488_522_236;
    const ROOT_HALF: i32 = 1_518_500_250;
    /// 2^(-1/4), the middle of the range that the sum is reduced to.
    const CENTRE: i32 = 1_805_811_301;
    const NUMERATOR: i32 = 117_049_297;
    const DENOMINATOR: [i32; 3] = [1_057_819_769, 127_690_142, 638_450_708];

    // Write the sum as `r * 2^(halves / 2)`, with `r` from sqrt(1/2) up to one.
    let zeros = sum.leading_zeros();
    let (r, halves) = if times(sum, ROOT_HALF).leading_zeros() > zeros {
        (times(sum << (zeros - 1), ROOT_HALF).saturating_mul(2), 2 * (13 - zeros as i32) - 1)
    } else {
        (sum << (zeros - 1), 2 * (13 - zeros as i32))
    };
    // A rational function gives the logarithm of `r / CENTRE`.
    let (mean, q) = (((i64::from(r) + i64::from(CENTRE) + 1) >> 1) as i32, 2 * (r - CENTRE));
    let square = times(q, q);
    let numerator = times(q, r) + times(times(q, square), NUMERATOR);
    let [constant, quadratic, linear] = DENOMINATOR;
    let excess = times(mean, constant + q + times(quadratic, square)) + times(linear, q);
    let reciprocal = twice_reciprocal(excess).saturating_mul(2);
    let fraction = times(rounding_shift_right(numerator, 6), reciprocal);
    2 * (times((2 * halves - 1) << 23, LN_2) + fraction)
}

/// The two look-up tables of an int16 softmax.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tables {
    /// `exp(x)` from -10 to 0.
    exp: InterpolatedTable,
    /// `1 / (1 + x)` from 0 to 1.
    reciprocal: InterpolatedTable,
}

impl Tables {
    /// Computes the tables. They are the same for every model.
    pub fn fill(&mut self) {
        self.fill_from(&exp);
    }

    fn fill_from(&mut self, exp: &dyn Fn(f32) -> f32) {
        let spanning =
            |width: f32, zero: i16| Affine { scale: width / 65535.0, zero_point: zero.into() };
        self.exp.fill(exp, spanning(10.0, i16::MAX), 2.0 / 65535.0);
        self.reciprocal.fill(&|x| 1.0 / (1.0 + x), spanning(1.0, i16::MIN), 2.0 / 65535.0);
    }
}

/// A softmax from int16 to Q0.15.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Wide {
    depth: u32,
    /// Rescales a difference of inputs to the table's argument.
    multiplier: Multiplier,
}

impl Wide {
    /// For rows of `depth` values of `scale`. `beta` is positive.
    pub fn new(depth: u32, beta: f32, scale: f32) -> Self {
        let steps = f64::from(scale) * f64::from(beta) / (10.0 / 65535.0);
        Self { depth, multiplier: Multiplier::from_real(steps) }
    }

    /// Runs over each row.
    pub fn run(&self, mut data: InOut<i16>, tables: &Tables) -> Option<()> {
        // A lower difference is outside the table, and would overflow in the multiplier's left
        // shift.
        let floor = i32::MIN >> self.multiplier.shift.max(0);
        for row in row_ranges(data.input().len(), self.depth as usize) {
            let most = data.input().get(row.clone())?.iter().fold(i16::MIN, |most, &x| most.max(x));
            let mut sum = 0i32;
            data.map_at(row.clone(), |x| {
                let steps = self.multiplier.apply((i32::from(x) - i32::from(most)).max(floor));
                let term = tables.exp.at(i16::saturate(steps.saturating_add(32767)).into());
                sum = sum.saturating_add(term);
                term as i16
            })?;
            // The sum is `(1 + x) * 2^top`. The table spreads `x` over the whole int16 range.
            let top = sum.max(2).ilog2();
            let one_plus_x = ((sum as u32) << (30 - top)).wrapping_add(1 << 13) >> 14;
            let reciprocal =
                tables.reciprocal.at(i16::saturate(one_plus_x as i32 - (3 << 15)).into());
            for term in data.output().get_mut(row)? {
                let share = (i32::from(*term) * reciprocal + (1 << (top - 1))) >> top;
                *term = i16::saturate(share.max(0));
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_exponential_gives_the_tables_of_a_correctly_rounded_one() {
        let (mut ours, mut exact) = (Tables::zeroed(), Tables::zeroed());
        ours.fill();
        exact.fill_from(&|x| f64::from(x).exp() as f32);
        assert_eq!(bytemuck::bytes_of(&ours), bytemuck::bytes_of(&exact));
    }

    #[test]
    fn the_logarithm_is_close_for_every_size_of_sum() {
        for sum in (1 << 19..1 << 22).step_by(97).chain((1 << 22..=i32::MAX).rev().step_by(65_521))
        {
            let error =
                f64::from(log_of_sum(sum)) / 2f64.powi(26) - (f64::from(sum) / 2f64.powi(19)).ln();
            assert!(error.abs() < 1e-6, "{sum}");
        }
    }

    #[test]
    fn a_steep_int16_softmax_picks_the_maximum() {
        let (mut tables, mut output) = (Tables::zeroed(), [9; 3]);
        tables.fill();
        Wide::new(3, 1e6, 1.0).run(InOut::apart(&[-32768, 32767, 32766], &mut output), &tables);
        assert!(output[0] <= 2 && output[1] >= 32_760 && output[2] <= 2, "{output:?}");
    }
}
