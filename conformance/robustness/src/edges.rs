//! The values at which code tends to break.

use crate::Choices;

/// A number that is small, or next to `old`, or next to a power of two.
pub fn int(rng: &mut Choices, old: i32) -> i32 {
    match rng.u8(..12) {
        0..=3 => rng.i32(-2..=5),
        4 => rng.i32(0..70),
        5 => old.wrapping_add(rng.i32(-2..=2)),
        6 => rng.one_of(&[old.wrapping_neg(), old.wrapping_mul(2), old / 2]),
        7 => rng.one_of(&[i32::MIN, i32::MIN + 1, i32::MAX - 1, i32::MAX]),
        _ => {
            let near = (1i32 << rng.u8(..31)) + rng.i32(-1..=1);
            if rng.u8(..5) == 0 { -near } else { near }
        }
    }
}

/// As [`int`], but sometimes beyond 32 bits.
pub fn long(rng: &mut Choices, old: i64) -> i64 {
    match rng.u8(..12) {
        0 => rng.one_of(&[i64::MIN, i64::MAX, 1 << 31, 1 << 32, old ^ 1 << 32]),
        _ => int(rng, old as i32).into(),
    }
}

/// The length of an axis: mostly one that fits in a small arena.
pub fn length(rng: &mut Choices, old: i32) -> i32 {
    match rng.u8(..8) {
        0..=1 => 0,
        2..=4 => rng.i32(1..=4),
        5 => rng.i32(1..300),
        _ => int(rng, old),
    }
}

/// A float: mostly positive, at any distance from `old`.
pub fn float(rng: &mut Choices, old: f32) -> f32 {
    match rng.u8(..8) {
        0 => rng.one_of(&[0.0, -0.0, -old, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MIN]),
        1 => rng.one_of(&[f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX, 1.0]),
        2 => 2f32.powi(rng.i32(-126..128)),
        3 => 2f32.powi(rng.i32(-34..34)),
        _ => old * 2f32.powi(rng.i32(-34..34)),
    }
}

/// Any one of `items`, if there are any.
pub fn any<'a, T>(rng: &mut Choices, items: &'a mut [T]) -> Option<&'a mut T> {
    let index = rng.choice(0..items.len())?;
    Some(&mut items[index])
}

/// Adds an item to a list, drops one, or changes one or all, with `new` for their values.
pub fn vary<T: Copy + Default>(
    rng: &mut Choices,
    list: &mut Vec<T>,
    new: impl Fn(&mut Choices, T) -> T,
) {
    let at = rng.usize(..list.len().max(1));
    let value = new(rng, list.get(at).copied().unwrap_or_default());
    match rng.u8(..12) {
        _ if list.is_empty() => list.push(value),
        0 => list.insert(at + rng.usize(..2), value),
        1 => _ = list.remove(at),
        2 => list.truncate(at),
        3..=4 => list.fill(value),
        _ => list[at] = value,
    }
}
