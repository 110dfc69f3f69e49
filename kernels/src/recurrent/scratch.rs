//! Divides a kernel's scratch memory into buffers.

use bytemuck::Pod;

/// The unused part of a kernel's scratch. It is 4-byte aligned.
pub struct Scratch<'a>(pub &'a mut [u8]);

impl<'a> Scratch<'a> {
    /// The number of bytes that [`take`](Self::take) uses for `len` elements.
    pub(crate) const fn bytes<T>(len: usize) -> usize {
        len.saturating_mul(size_of::<T>()).saturating_add(3) & !3
    }

    /// Takes all the remaining scratch.
    #[inline]
    pub(crate) fn rest(self) -> &'a mut [u32] {
        let whole = self.0.len() & !3;
        bytemuck::try_cast_slice_mut(&mut self.0[..whole]).unwrap_or_default()
    }

    /// Takes the next `len` elements.
    #[inline]
    pub(crate) fn take<T: Pod>(&mut self, len: usize) -> Option<&'a mut [T]> {
        let taken = self.0.split_off_mut(..Self::bytes::<T>(len))?;
        match taken.get_mut(..len * size_of::<T>())? {
            // Empty scratch has no address, and so no alignment.
            [] => Some(&mut []),
            bytes => bytemuck::try_cast_slice_mut(bytes).ok(),
        }
    }
}
