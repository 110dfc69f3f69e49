//! Small trained models, with held-out samples and the outputs that they must give.
//!
//! A firmware links only the models that it names. The crate's README has their accuracy and
//! the credits for their data.
//!
//! ```
//! use goldcrest_models::DIGITS;
//!
//! assert_eq!(&DIGITS.bytes()[4..8], b"TFL3");
//! let seven = DIGITS.samples().find(|sample| sample.label == 7).unwrap();
//! assert_eq!(seven.input.len(), 28 * 28);
//! assert_eq!(seven.expected.len(), DIGITS.classes().len());
//! ```
#![no_std]
#![forbid(unsafe_code)]

use core::marker::PhantomData;

use bytemuck::{Pod, cast_slice};

/// A classifier whose one input and one output have elements of type `T`.
#[derive(Clone, Copy, Debug)]
pub struct Model<T> {
    bytes: &'static [u8],
    classes: &'static [&'static str],
    inputs: &'static [u8],
    labels: &'static [u8],
    expected: &'static [u8],
    element: PhantomData<T>,
}

/// An input that the model was not trained on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sample<T: 'static> {
    /// The whole input tensor, already quantised.
    pub input: &'static [T],
    /// The true class, as an index into [`Model::classes`].
    pub label: usize,
    /// A score for each class, as TensorFlow Lite Micro computes it **from reset state**.
    pub expected: &'static [T],
}

impl<T: Pod> Model<T> {
    /// The .tflite file, aligned to at least 4 bytes.
    pub const fn bytes(&self) -> &'static [u8] {
        self.bytes
    }

    /// The name of each class, in the order of the output's scores.
    pub const fn classes(&self) -> &'static [&'static str] {
        self.classes
    }

    /// The first held-out sample of each class, in class order.
    pub fn samples(&self) -> impl ExactSizeIterator<Item = Sample<T>> + Clone + use<T> {
        let rows = |bytes: &'static [u8]| {
            let elements: &[T] = cast_slice(bytes);
            elements.chunks_exact(elements.len() / self.labels.len())
        };
        rows(self.inputs)
            .zip(rows(self.expected))
            .zip(self.labels)
            .map(|((input, expected), &label)| Sample { input, label: label.into(), expected })
    }
}

#[repr(C, align(8))]
struct Aligned<Bytes: ?Sized>(Bytes);

/// The elements of a version 1 .npy file, whose header is padded so that they stay aligned.
const fn npy_data(file: &'static [u8]) -> &'static [u8] {
    const PREAMBLE_LEN: usize = 10;
    let header_len = u16::from_le_bytes([file[8], file[9]]) as usize;
    file.split_at(PREAMBLE_LEN + header_len).1
}

macro_rules! aligned {
    ($folder:literal, $name:literal) => {{
        const FILE: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!("../", $folder, "/", $name)));
        &FILE.0
    }};
}

macro_rules! model {
    ($folder:literal, $classes:expr) => {
        Model {
            bytes: aligned!($folder, "model.tflite"),
            classes: $classes,
            inputs: npy_data(aligned!($folder, "input_0.npy")),
            labels: npy_data(aligned!($folder, "labels.npy")),
            expected: npy_data(aligned!($folder, "after_reset.npy")),
            element: PhantomData,
        }
    };
}

/// Reads a handwritten digit: 28 rows of 28 pixels, from -128 (paper) to 127 (ink).
///
/// The LSTM's state carries between runs, so reset it before each digit.
pub static DIGITS: Model<i8> =
    model!("digits", &["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]);

const ACTIVITIES: &[&str] = &["standing", "walking", "running", "badminton"];

/// Tells an activity from a wrist accelerometer: 100 frames of x, y and z, at 10 Hz.
///
/// Only the last frame's LSTM output is read, so the frames can be fed one at a time, and the
/// model follows a change of activity without a reset.
pub static MOTION_INT8: Model<i8> = model!("motion_int8", ACTIVITIES);

/// [`MOTION_INT8`] with the same weights and int16 activations.
pub static MOTION_16X8: Model<i16> = model!("motion_16x8", ACTIVITIES);

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + Ord + core::fmt::Debug>(model: &Model<T>, input_len: usize) {
        assert_eq!(model.bytes().as_ptr().addr() % 4, 0);
        assert!(model.samples().map(|sample| sample.label).eq(0..model.classes().len()));
        for sample in model.samples() {
            assert_eq!(sample.input.len(), input_len);
            assert_eq!(sample.expected.len(), model.classes().len());
            assert_eq!(sample.expected.iter().max(), Some(&sample.expected[sample.label]));
        }
    }

    #[test]
    fn every_class_has_a_sample_whose_best_score_is_its_label() {
        check(&DIGITS, 28 * 28);
        check(&MOTION_INT8, 100 * 3);
        check(&MOTION_16X8, 100 * 3);
    }
}
