//! Where a generator's decisions come from: a seed, or a fuzzer's bytes.

use std::ops::{Bound, RangeBounds};

use fastrand::Rng;

/// Decisions about a model's structure, and noise for its weights.
///
/// From a seed, both are one random stream. From a fuzzer's bytes, each decision takes the next byte
/// or bytes. So a small change to the bytes is a small change to the model, and coverage can guide
/// it. After the last byte, each decision has its least value.
#[derive(Clone)]
pub struct Choices {
    /// For bulk data, which would use up a fuzzer's bytes.
    pub noise: Rng,
    bytes: Option<std::vec::IntoIter<u8>>,
}

impl From<u64> for Choices {
    fn from(seed: u64) -> Self {
        Self { noise: Rng::with_seed(seed), bytes: None }
    }
}

/// The least value of a range, and how many it has. `all` is the range of its type.
fn extent<T: Copy + TryInto<i128>>(range: &impl RangeBounds<T>, all: [T; 2]) -> (i128, u128) {
    let wide = |value: T| value.try_into().ok().expect("it has at most 64 bits");
    let bound = |bound: Bound<&T>, unbounded, inwards| match bound {
        Bound::Included(&value) => wide(value),
        Bound::Excluded(&value) => wide(value) + inwards,
        Bound::Unbounded => wide(unbounded),
    };
    let (least, most) =
        (bound(range.start_bound(), all[0], 1), bound(range.end_bound(), all[1], -1));
    assert!(least <= most, "the range is empty");
    (least, (most - least + 1) as u128)
}

macro_rules! integers {
    ($($name:ident)*) => {$(
        /// Any value in the range.
        pub fn $name(&mut self, range: impl RangeBounds<$name>) -> $name {
            if self.bytes.is_none() {
                return self.noise.$name(range);
            }
            let (least, count) = extent(&range, [$name::MIN, $name::MAX]);
            let mut value = 0;
            for _ in 0..(u128::BITS - (count - 1).leading_zeros()).div_ceil(8).max(1) {
                value = value << 8 | u128::from(self.next_byte());
            }
            (least + (value % count) as i128) as $name
        }
    )*};
}

impl Choices {
    /// Takes its decisions from `bytes`. The first two seed the noise.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut choices = Self { bytes: Some(Vec::from(bytes).into_iter()), ..Self::from(0) };
        choices.noise = Rng::with_seed(choices.u32(..1 << 16).into());
        choices
    }

    /// Sets `len` bytes aside, for decisions that must not move when earlier ones take more bytes.
    pub fn split_off(&mut self, len: usize) -> Self {
        let bytes: Vec<_> = (0..len).map(|_| self.u8(..)).collect();
        Self { noise: self.noise.fork(), bytes: Some(bytes.into_iter()) }
    }

    fn next_byte(&mut self) -> u8 {
        self.bytes.as_mut().and_then(Iterator::next).unwrap_or(0)
    }

    integers!(u8 u32 usize i32 i64);

    /// The length of an axis. A fuzzer mostly gets short ones, since it must try many models.
    pub fn size(&mut self, range: impl RangeBounds<u32>) -> u32 {
        if self.bytes.is_none() {
            return self.noise.u32(range);
        }
        let (least, count) = extent(&range, [0, u32::MAX]);
        least as u32 + ((u128::from(self.next_byte()).pow(3) * count) >> 24) as u32
    }

    /// Which of `count` kinds to make. Consecutive seeds take turns. Ask before any other decision.
    pub fn turn(&mut self, count: usize) -> usize {
        if self.bytes.is_none() {
            self.noise.get_seed() as usize % count
        } else {
            self.usize(..count)
        }
    }

    /// True or false.
    pub fn bool(&mut self) -> bool {
        if self.bytes.is_none() { self.noise.bool() } else { self.next_byte() % 2 == 1 }
    }

    /// True once in `count` times, and never after a fuzzer's last byte.
    pub fn one_in(&mut self, count: u8) -> bool {
        self.u8(..count) == count - 1
    }

    /// From 0 up to 1.
    pub fn f32(&mut self) -> f32 {
        if self.bytes.is_none() { self.noise.f32() } else { f32::from(self.next_byte()) / 256.0 }
    }

    /// One of `items`, if there are any.
    pub fn choice<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        items: I,
    ) -> Option<I::Item> {
        let mut items = items.into_iter();
        let last = items.len().checked_sub(1)?;
        items.nth(self.usize(..=last))
    }

    /// One of `items`, which must not be empty.
    pub fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())]
    }
}
