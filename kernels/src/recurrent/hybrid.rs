//! Hybrid layers have float activations and int8 weights. Each row of activations is quantised at
//! run time, with its own scale, so that the products are integers.

use crate::unary::{Integer, round_to_i32};

/// How a row was quantised: a value is `scale * (byte - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowScale {
    /// The size of one step.
    pub scale: f32,
    /// The byte that means zero. It is always zero for a symmetric row.
    pub zero_point: i32,
}

/// Quantises `row` into `bytes`, as LiteRT does. Symmetric quantisation uses -127..=127. With
/// `asymmetric`, it maps the row's range, extended to include zero, onto -128..=127.
pub fn quantize_row(row: &[f32], asymmetric: bool, bytes: &mut [i8]) -> RowScale {
    let (low, high) = row.iter().fold((0f32, 0f32), |(low, high), &x| (low.min(x), high.max(x)));
    let (scale, inverse, zero_point) = if low == high {
        (1.0, 0.0, 0)
    } else if asymmetric {
        // LiteRT on Arm and x86 rounds the range to `f32`, and goes on in `f64`. The two ends then
        // disagree a little on the zero point, and it trusts the one that is nearer to zero.
        let scale = f64::from(high - low) / 255.0;
        let (below, above) = (f64::from(-low) / scale, f64::from(high) / scale);
        let exact = if below + 1.0 < above { below - 128.0 } else { 127.0 - above };
        let zero_point = libm::round(exact) as i8;
        (scale as f32, 1.0 / scale as f32, zero_point)
    } else {
        let reach = high.max(-low);
        (reach / 127.0, 127.0 / reach, 0)
    };
    let least = if asymmetric { -128 } else { -127 };
    for (byte, &x) in bytes.iter_mut().zip(row) {
        *byte =
            i8::saturate(round_to_i32(x * inverse).saturating_add(zero_point.into())).max(least);
    }
    RowScale { scale, zero_point: zero_point.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantized<const N: usize>(row: [f32; N], asymmetric: bool) -> ([i8; N], f32, i32) {
        let mut bytes = [1; N];
        let RowScale { scale, zero_point } = quantize_row(&row, asymmetric, &mut bytes);
        (bytes, scale, zero_point)
    }

    #[test]
    fn rows_fill_the_range() {
        assert_eq!(quantized([-254.0, 1.0, 100.0], false), ([-127, 1, 50], 2.0, 0));
        assert_eq!(quantized([-110.0, 0.0, 400.0], true), ([-128, -73, 127], 2.0, -73));
        assert_eq!(quantized([10.0, 510.0], true), ([-123, 127], 2.0, -128));
    }

    #[test]
    fn a_tie_rounds_away_from_the_zero_point() {
        assert_eq!(quantized([-110.0, 1.0, 400.0], true), ([-128, -72, 127], 2.0, -73));
    }

    #[test]
    fn a_row_of_zeros_stays_zero() {
        assert_eq!(quantized([0.0, -0.0], false), ([0, 0], 1.0, 0));
        assert_eq!(quantized([0.0, -0.0], true), ([0, 0], 1.0, 0));
    }
}
