//! An integer LSTM's gate arithmetic. See [`gates`](crate::recurrent::lstm::gates).

use super::scalar::add_high_product;
use crate::fixed::Multiplier;
use crate::recurrent::lstm::gates::{Emit, GATE_TO_TABLE, Squash, Update};
use crate::recurrent::squash::table::{CENTRE, SEGMENTS};
use crate::unary::Integer;

/// The straight lines of the table, evaluated by one `smlad`.
struct Lines {
    /// The weights of a segment's start and slope: 512, and then the place along it.
    weights: u32,
}

impl Lines {
    const NEW: Self = Self { weights: 1 << 9 };

    /// The line at `x / 512` knots from the centre, plus `round`, and one less below the centre.
    #[inline(always)]
    fn at(&mut self, x: i32, round: i32) -> i32 {
        let x = x.clamp(-(1 << 17), (1 << 17) - 1);
        let segment: u32 = bytemuck::cast(SEGMENTS[((x >> 9) + CENTRE as i32) as usize]);
        let value;
        // SAFETY: the instructions touch only their registers.
        unsafe {
            core::arch::asm!(
                ".cpu cortex-m4",
                "bfi {weights}, {x}, #16, #9",
                "add {x}, {round}, {x}, asr #31",
                "smlad {x}, {segment}, {weights}, {x}",
                x = inout(reg) x => value,
                weights = inout(reg) self.weights,
                round = in(reg) round,
                segment = in(reg) segment,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        value
    }

    /// The logistic function of a Q3.12 number, which never reaches the table's ends.
    #[inline(always)]
    fn logistic(&mut self, x: i16) -> i32 {
        self.at(i32::from(x) * GATE_TO_TABLE, (1 << 24) + (1 << 9)) >> 10
    }

    /// The hyperbolic tangent, of an argument of the table.
    #[inline(always)]
    fn tanh(&mut self, x: i32) -> i32 {
        self.at(2 * x, 1 << 8) >> 9
    }
}

/// Replaces each value of `gate` by `f` of it and its sum, scaled and saturated. Each direction of
/// shift has a loop of its own.
#[inline(always)]
fn map_scaled(sums: &[i32], by: Multiplier, gate: &mut [i16], mut f: impl FnMut(i16, i16) -> i16) {
    // The product with twice the mantissa, which is 2^32 more than this.
    let deficit = by.mantissa << 1;
    if by.shift < 0 {
        let most = !by.shift as u32;
        map_pairs(sums, gate, |value, sum| {
            let high = add_high_product(sum, deficit, sum);
            f(value, i16::saturate(high.wrapping_add(high >> 31).wrapping_shr(most).wrapping_add(1) >> 1))
        });
    } else {
        let factor = i32::from(by.mantissa != 0).wrapping_shl(by.shift as u32);
        map_pairs(sums, gate, |value, sum| {
            let sum = sum.wrapping_mul(factor);
            f(value, i16::saturate(add_high_product(sum, deficit, sum)))
        });
    }
}

/// Goes two at a time, so that the loads come in bunches.
#[inline(always)]
fn map_pairs(sums: &[i32], gate: &mut [i16], mut f: impl FnMut(i16, i32) -> i16) {
    let len = sums.len().min(gate.len());
    let ((pairs, last), (sum_pairs, last_sum)) = (gate[..len].as_chunks_mut::<2>(), sums[..len].as_chunks::<2>());
    for (pair, &[first, second]) in pairs.iter_mut().zip(sum_pairs) {
        let [a, b] = *pair;
        *pair = [f(a, first), f(b, second)];
    }
    if let ([value], &[sum]) = (last, last_sum) {
        *value = f(*value, sum);
    }
}

/// The function that scales a product of two Q0.15 numbers, which can be doubled without overflow.
#[inline(always)]
fn product_scale(by: Multiplier) -> impl Fn(i32) -> i32 {
    let shift = by.shift.unsigned_abs() % 32;
    let half = (1u32 << shift >> 1) as i32;
    move |x| add_high_product(x << 1, by.mantissa, half + (x >> 31)) >> shift
}

/// See [`crate::arch::portable::lstm::start`].
#[inline(never)]
pub fn start(sums: &[i32], by: Multiplier, gate: &mut [i16]) {
    map_scaled(sums, by, gate, |_, term| term);
}

/// See [`crate::arch::portable::lstm::finish`].
#[inline(never)]
pub fn finish(sums: &[i32], by: Multiplier, squash: Squash, gate: &mut [i16]) {
    let mut lines = Lines::NEW;
    match squash {
        Squash::Logistic => map_scaled(sums, by, gate, |value, term| lines.logistic(value.saturating_add(term)) as i16),
        Squash::Tanh => map_scaled(sums, by, gate, |value, term| {
            lines.tanh(i32::from(value.saturating_add(term)) * GATE_TO_TABLE) as i16
        }),
    }
}

/// See [`crate::arch::portable::lstm::update`].
#[inline(never)]
pub fn update(constants: &Update, [input, forget, candidate]: [&[i16]; 3], cell: &mut [i16]) {
    let (to_cell, clip) = (product_scale(constants.admitted), constants.clip);
    for (((cell, &input), &forget), &candidate) in cell.iter_mut().zip(input).zip(forget).zip(candidate) {
        // Both roundings of a multiplier of 2^-15 at once. The gate is positive.
        let old = i32::from(*cell);
        let kept = (i32::from(forget) * old + (1 << 14) + (old >> 31 | 1)) >> 15;
        let admitted = i16::saturate(to_cell(i32::from(input) * i32::from(candidate)));
        *cell = clip.apply(kept + i32::from(admitted)) as i16;
    }
}

/// See [`crate::arch::portable::lstm::emit`].
#[inline(never)]
pub fn emit<T: Integer>(constants: &Emit, output: &[i16], cell: &[i16], hidden: &mut [T]) {
    let (to_hidden, zero_point) = (product_scale(constants.hidden), constants.zero_point);
    let (to_table, mut lines) = (GATE_TO_TABLE.wrapping_shl((constants.cell_power + 28) as u32), Lines::NEW);
    for ((hidden, &output), &cell) in hidden.iter_mut().zip(output).zip(cell) {
        let shown = lines.tanh(add_high_product(i32::from(cell) << 16, to_table, 0));
        *hidden = T::saturate(to_hidden(shown.wrapping_mul(output.into())).wrapping_add(zero_point));
    }
}
