//! The input that a file is for, and how numbers become its elements.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use goldcrest::{Element, Quantization, TensorInfo};

use super::Source;
use crate::array::{Number, integer_range};
use crate::text;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Values {
    /// Real numbers, to be quantised with the input's scale and zero point
    Real,
    /// The tensor's elements, as they are stored
    Stored,
}

pub struct Target<'a> {
    pub file: &'a Path,
    pub info: &'a TensorInfo<'a>,
    /// Whether no earlier file was for this input.
    pub is_first: bool,
}

impl Target<'_> {
    /// The bytes of one run.
    pub fn len(&self) -> usize {
        self.info.count() * self.info.dtype().size() as usize
    }

    /// Some float tensors carry a scale too, which means nothing.
    pub fn quantization(&self) -> Option<Quantization> {
        integer_range(self.info.dtype()).and(self.info.quantization())
    }

    pub fn note(&self, message: impl Display) {
        text::note(format_args!("{}: {message}", text::path(self.file)));
    }

    /// Tells of a default that was applied, once for all of an input's files.
    pub fn explain(&self, message: impl Display) {
        if self.is_first {
            self.note(message);
        }
    }

    pub fn source(&self, bytes: Vec<u8>, runs: Option<usize>, stride: usize) -> Source {
        let stride = if runs.is_some() { stride } else { 0 };
        Source { file: self.file.into(), bytes, len: self.len(), stride, runs }
    }

    /// Runs that start every `hop` elements of a stream, which must be long enough for one.
    pub fn windows(&self, bytes: Vec<u8>, hop: Option<usize>) -> Source {
        let size = self.info.dtype().size() as usize;
        let stride = hop.map_or(self.len(), |hop| hop.saturating_mul(size));
        let (later, rest) =
            ((bytes.len() - self.len()) / stride, (bytes.len() - self.len()) % stride);
        if rest > 0 {
            self.note(format_args!(
                "the last run leaves {} over",
                text::plural(rest / size, "value")
            ));
        }
        self.source(bytes, (later > 0 || hop.is_some()).then_some(later + 1), stride)
    }

    /// The bytes of `numbers` as the input's elements.
    pub fn store(&self, numbers: impl Iterator<Item = Number>, values: Values) -> Result<Vec<u8>> {
        let dtype = self.info.dtype();
        let scaling = self.quantization().zip(integer_range(dtype));
        let (mut bytes, mut clamped) = (Vec::new(), 0usize);
        for (index, mut number) in numbers.enumerate() {
            if let (Values::Real, Some((quantization, (least, most)))) = (values, scaling) {
                let real = number.to_f64() as f32;
                ensure!(!real.is_nan(), "element {index} is NaN, which cannot be quantised");
                let stored = i128::from(i64::quantize(real, quantization));
                // The end of a calibrated range may round to one step past the type's.
                clamped += usize::from(!(least - 1..=most + 1).contains(&stored));
                number = Number::Integer(stored.clamp(least, most));
            }
            number.store(dtype, &mut bytes).with_context(|| match scaling {
                Some(_) => {
                    format!("element {index}, taken as stored (--values real would quantise it)")
                }
                None => format!("element {index}"),
            })?;
        }
        if let Some((quantization, (least, most))) = scaling.filter(|_| clamped > 0) {
            let [least, most] =
                [least, most].map(|end| Number::Integer(end).dequantize(Some(quantization)));
            self.note(format_args!(
                "clamped {} to the input's range of {least} to {most}; for values that are \
                 quantised already, pass --values stored",
                text::plural(clamped, "value")
            ));
        }
        Ok(bytes)
    }
}
