//! Aligned memory for a model and its arena.

use core::ops::{Deref, DerefMut};

/// `N` bytes for an [`Interpreter`](crate::Interpreter) to work in.
///
/// Any `&mut [u8]` works as an arena, but up to seven bytes of it may be lost to alignment. An
/// `Arena` is aligned, so it loses none.
#[repr(C, align(8))]
pub struct Arena<const N: usize>([u8; N]);

impl<const N: usize> Arena<N> {
    /// An arena of zeros, which as a `static` costs no flash.
    pub const fn new() -> Self {
        Self([0; N])
    }

    /// Its first `FIRST` words, and the `SECOND` after them. The macros check that it has so many.
    // Not inlined, so that the optimiser sees the arena's alignment and removes the check of it.
    #[doc(hidden)]
    #[inline(never)]
    pub fn split_words<const FIRST: usize, const SECOND: usize>(
        &mut self,
    ) -> (&mut [u64; FIRST], &mut [u64; SECOND]) {
        let words = bytemuck::try_cast_slice_mut(self.0.as_chunks_mut::<8>().0);
        let (first, rest) = of_constant_size(words.ok().and_then(<[u64]>::split_first_chunk_mut));
        (first, of_constant_size(rest.first_chunk_mut()))
    }
}

/// Unwraps a part of an array, where every length is a constant that is known to fit. The optimiser
/// removes the panic, and `cargo xtask no-panic` checks that it does.
#[inline(always)]
pub(crate) fn of_constant_size<T>(part: Option<T>) -> T {
    let Some(part) = part else { unreachable!() };
    part
}

impl<const N: usize> Default for Arena<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Deref for Arena<N> {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Arena<N> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

#[doc(hidden)]
#[repr(C, align(8))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// Includes a .tflite file as an aligned `&'static [u8]`. The path is as for `include_bytes!`.
#[macro_export]
macro_rules! include_model {
    ($path:expr $(,)?) => {{
        static MODEL: &$crate::__private::Aligned<[u8]> =
            &$crate::__private::Aligned(*::core::include_bytes!($path));
        &MODEL.0
    }};
}
