//! An input and an output that may share memory.

use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::NonNull;

/// The input and output of a kernel that can overwrite input it has finished reading.
///
/// The two may overlap, so only one can be borrowed at a time. Each kernel that takes this
/// documents its *lead*: the minimum number of bytes by which the output must start before the
/// input. A shorter lead gives wrong values, but never undefined behaviour.
pub struct InOut<'a, I, O = I> {
    input: NonNull<[I]>,
    output: NonNull<[O]>,
    borrow: PhantomData<(&'a [I], &'a mut [O])>,
}

impl<'a, I: bytemuck::Pod, O: bytemuck::Pod> InOut<'a, I, O> {
    /// An input and an output that do not overlap.
    #[inline]
    pub fn apart(input: &'a [I], output: &'a mut [O]) -> Self {
        Self { input: input.into(), output: output.into(), borrow: PhantomData }
    }

    /// Takes two byte ranges of one buffer. Returns `None` if either is out of bounds or
    /// misaligned.
    #[inline]
    pub fn within(buffer: &'a mut [u8], input: Range<usize>, output: Range<usize>) -> Option<Self> {
        let inputs = bytemuck::try_cast_slice::<u8, I>(buffer.get(input.clone())?).ok()?.len();
        let outputs = bytemuck::try_cast_slice::<u8, O>(buffer.get(output.clone())?).ok()?.len();
        let base = NonNull::from(buffer).cast::<u8>();
        // SAFETY: `get` has shown that both ranges start inside the buffer.
        let (input, output) = unsafe { (base.add(input.start), base.add(output.start)) };
        Some(Self {
            input: NonNull::slice_from_raw_parts(input.cast(), inputs),
            output: NonNull::slice_from_raw_parts(output.cast(), outputs),
            borrow: PhantomData,
        })
    }

    /// The input. Parts of it may have been overwritten by the output.
    #[inline]
    pub fn input(&self) -> &[I] {
        // SAFETY: the constructors checked the range, any bytes are a valid `I`, and this borrow
        // of `self` keeps `output` from being called.
        unsafe { self.input.as_ref() }
    }

    /// The output.
    #[inline]
    pub fn output(&mut self) -> &mut [O] {
        // SAFETY: as for `input`; the borrow of `self` is exclusive.
        unsafe { self.output.as_mut() }
    }

    /// Raw pointers to both, for inner loops that read one while they write the other.
    #[inline]
    pub fn pointers(&mut self) -> (*const [I], *mut [O]) {
        (self.input.as_ptr(), self.output.as_ptr())
    }

    /// Writes `f(index, input[index])` to each output, first to last. The lead is zero when `O` is
    /// no wider than `I`.
    #[inline]
    pub fn map(&mut self, mut f: impl FnMut(usize, I) -> O) {
        for index in 0..self.input.len().min(self.output.len()) {
            let value = f(index, self.input()[index]);
            self.output()[index] = value;
        }
    }

    /// As [`map`](Self::map), for only the elements at `indices`. `None` if one is out of range.
    #[inline]
    pub(crate) fn map_at(
        &mut self,
        indices: impl Iterator<Item = usize>,
        mut f: impl FnMut(I) -> O,
    ) -> Option<()> {
        for index in indices {
            let value = f(*self.input().get(index)?);
            *self.output().get_mut(index)? = value;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_that_leads_its_input_is_right() {
        let mut bytes = [0, 1, 2, 3, 4];
        InOut::<u8>::within(&mut bytes, 1..5, 0..4).unwrap().map(|_, x| x * 10);
        assert_eq!(bytes, [10, 20, 30, 40, 4]);
    }

    #[test]
    fn ranges_outside_or_misaligned_are_refused() {
        let mut words = [0u32; 2];
        let bytes = bytemuck::bytes_of_mut(&mut words);
        assert!(InOut::<u8>::within(bytes, 0..4, 6..9).is_none());
        assert!(InOut::<i16>::within(bytes, 1..3, 4..6).is_none());
    }
}
