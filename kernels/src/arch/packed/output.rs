//! From a sum to its byte. Branches are cheap on these cores, and a rounding multiply is dear.

use crate::arch::cpu::scalar::high_product;
use crate::int8::Requantise;

/// A [`Requantise`] that works on twice the scaled sum, where one addition does both roundings.
#[derive(Clone, Copy)]
pub struct Output {
    pub mantissa: i32,
    /// The zero point and both halves, before the shift.
    pub offset: i32,
    pub shift: u32,
}

impl Output {
    #[inline(always)]
    pub fn new(of: Requantise) -> Self {
        Self { mantissa: of.mantissa, offset: of.offset << 1 | 1, shift: (of.shift + 1) % 32 }
    }

    /// [`Requantise::saturate`]. A negative sum gives `floor` instead, if there is one.
    #[inline(always)]
    pub fn saturate(self, sum: i32, floor: Option<i8>) -> i8 {
        let scale = |offset: i32| {
            high_product(sum << 2, self.mantissa).wrapping_add(offset).wrapping_shr(self.shift)
        };
        match floor {
            _ if sum >= 0 => scale(self.offset).min(127) as i8,
            Some(floor) => floor,
            None => scale(self.offset.wrapping_sub(2)).max(-128) as i8,
        }
    }
}
