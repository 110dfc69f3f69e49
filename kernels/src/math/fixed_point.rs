//! `tanh` and its inverse between Q3.12 and Q0.15, in 32-bit integer arithmetic.

use super::coefficients::{GUARD_BITS, HALF_LN_CUBICS, TANH_CUBICS};

/// The hyperbolic tangent from Q3.12 (`x / 4096`) to Q0.15 (`y / 32768`), within 1 LSB.
/// It is odd, and so saturates at ±32767.
pub fn tanh_i16(x: i16) -> i16 {
    const PIECE_BITS: u32 = 10;
    let magnitude = u32::from(x.unsigned_abs());
    let y = match TANH_CUBICS.get((magnitude >> PIECE_BITS) as usize) {
        Some(piece) => round(cubic(piece, magnitude, PIECE_BITS)).min(i16::MAX.into()) as i16,
        None => i16::MAX,
    };
    if x < 0 { -y } else { y }
}

/// The inverse hyperbolic tangent from Q0.15 (`x / 32768`) to Q3.12 (`y / 4096`), within 1 LSB.
/// It is odd, and `i16::MIN`, which stands for -1, saturates to `i16::MIN`.
pub fn atanh_i16(x: i16) -> i16 {
    const ONE: u32 = 1 << 15;
    if x == i16::MIN {
        return i16::MIN;
    }
    let magnitude = u32::from(x.unsigned_abs());
    let y = round(half_ln(ONE + magnitude) - half_ln(ONE - magnitude)) as i16;
    if x < 0 { -y } else { y }
}

/// `ln(x / 32768) / 2` in Q3.12 with guard bits, for `x` within 1..65536.
fn half_ln(x: u32) -> i32 {
    const PIECE_BITS: u32 = 13;
    const OCTAVE: i32 = (core::f64::consts::LN_2 / 2.0 * (4096 << GUARD_BITS) as f64 + 0.5) as i32;
    let octaves = x.leading_zeros() - 16;
    let digits = x << octaves;
    let piece = &HALF_LN_CUBICS[(digits >> PIECE_BITS) as usize % HALF_LN_CUBICS.len()];
    cubic(piece, digits, PIECE_BITS) - octaves as i32 * OCTAVE
}

/// Evaluates a cubic. The low `bits` of `x` are mapped to an argument from -1 to 1.
#[inline(always)]
fn cubic(&[constant, linear, square, cube]: &[i32; 4], x: u32, bits: u32) -> i32 {
    let argument = (x % (1 << bits)) as i32 - (1 << (bits - 1));
    let times_argument = |sum: i32| (sum * argument) >> (bits - 1);
    constant + times_argument(linear + times_argument(square + times_argument(cube)))
}

fn round(guarded: i32) -> i32 {
    (guarded + (1 << (GUARD_BITS - 1))) >> GUARD_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bounds are the worst errors that docs/math.md gives.
    #[test]
    fn every_result_is_near_the_true_value() {
        for x in -i16::MAX..=i16::MAX {
            let tanh = ((f64::from(x) / 4096.0).tanh() * 32768.0).clamp(-32767.0, 32767.0);
            assert!((f64::from(tanh_i16(x)) - tanh).abs() < 0.657, "tanh of {x}");
            let atanh = (f64::from(x) / 32768.0).atanh() * 4096.0;
            assert!((f64::from(atanh_i16(x)) - atanh).abs() < 0.521, "atanh of {x}");
        }
        assert_eq!([tanh_i16(i16::MIN), atanh_i16(i16::MIN)], [-i16::MAX, i16::MIN]);
    }
}
