//! The inputs and outputs of a build-time model, whose types and sizes the compiler checks.

use crate::tensor::{argmax, dequantize, quantize, quantize_iter};
use crate::{Element, Quantization, Tensor, TensorError};
use core::borrow::Borrow;
use core::ops::{Deref, DerefMut};

/// An input of a [`model`](crate::model). It dereferences to its `N` stored elements.
#[derive(Debug)]
pub struct Input<'a, T, const N: usize> {
    elements: &'a mut [T; N],
    quantization: Quantization,
}

impl<'a, T: Element, const N: usize> Input<'a, T, N> {
    #[inline]
    pub(crate) fn new(elements: &'a mut [T; N], quantization: Quantization) -> Self {
        Self { elements, quantization }
    }

    /// Its scale and zero point: one and zero if it has none.
    pub fn quantization(&self) -> Quantization {
        self.quantization
    }

    /// Fills it with the stored values that are nearest to `reals`.
    pub fn quantize_from(&mut self, reals: &[f32; N]) {
        quantize(reals, self.quantization, self.elements);
    }

    /// As [`quantize_from`](Self::quantize_from), for values that are not in one array, such as
    /// the two halves of a ring buffer.
    ///
    /// # Errors
    /// There are not exactly `N` values. The input is then partly written.
    pub fn quantize_from_iter(
        &mut self,
        reals: impl IntoIterator<Item: Borrow<f32>>,
    ) -> Result<(), TensorError> {
        quantize_iter(&mut reals.into_iter(), self.quantization, self.elements)
    }
}

impl<T, const N: usize> Deref for Input<'_, T, N> {
    type Target = [T; N];
    fn deref(&self) -> &[T; N] {
        self.elements
    }
}

impl<T, const N: usize> DerefMut for Input<'_, T, N> {
    fn deref_mut(&mut self) -> &mut [T; N] {
        self.elements
    }
}

/// An output of a [`model`](crate::model). It dereferences to its `N` stored elements.
///
/// It borrows the model, so it must be used before the next run:
/// ```
/// # #[goldcrest::model("tests/models/accumulator/model.tflite")] struct Net;
/// # let mut net = Net::take().unwrap();
/// let first = net.run().unwrap();
/// println!("{first:?}");
/// net.run().unwrap();
/// ```
/// ```compile_fail,E0499
/// # #[goldcrest::model("tests/models/accumulator/model.tflite")] struct Net;
/// # let mut net = Net::take().unwrap();
/// let first = net.run().unwrap();
/// net.run().unwrap();
/// println!("{first:?}");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Output<'a, T, const N: usize> {
    elements: &'a [T; N],
    quantization: Quantization,
}

impl<'a, T: Element, const N: usize> Output<'a, T, N> {
    #[inline]
    pub(crate) fn of(tensor: Tensor<'a>) -> Option<Self> {
        Some(Self {
            elements: tensor.as_slice().ok()?.first_chunk()?,
            quantization: tensor.scaling(),
        })
    }

    /// Its scale and zero point: one and zero if it has none.
    pub fn quantization(&self) -> Quantization {
        self.quantization
    }

    /// The real number that each element stands for.
    pub fn dequantize(&self) -> [f32; N] {
        let mut reals = [0.0; N];
        dequantize(self.elements, self.quantization, &mut reals);
        reals
    }

    /// The index of the first greatest element, and the real number that it stands for.
    pub fn argmax(&self) -> (usize, f32) {
        const { assert!(N > 0, "an empty output has no greatest element") };
        argmax(self.elements, self.quantization).unwrap_or_default()
    }
}

impl<T, const N: usize> Deref for Output<'_, T, N> {
    type Target = [T; N];
    fn deref(&self) -> &[T; N] {
        self.elements
    }
}
