//! Converts numbers to an input's elements, and cuts them into runs.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use goldcrest_arrays::{Number, integer_range};
use tempfile::SpooledTempFile;

use super::{Reader, Samples};
use crate::tensor::dequantize;
use crate::text;

/// Converted samples beyond this size go to a temporary file, so that memory use stays small.
const MAX_BYTES_IN_MEMORY: usize = 16 << 20;
/// Stops an endless pipe before it fills the disk.
const MAX_GIB: u64 = 8;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Values {
    /// Real numbers, to be quantised with the input's scale and zero point
    Real,
    /// The tensor's elements, as they are stored
    Stored,
}

pub(super) struct Encoder<'a> {
    reader: &'a Reader<'a>,
    values: Values,
    clamped: usize,
    buffer: Vec<u8>,
    spool: SpooledTempFile,
    spooled_bytes: u64,
}

impl<'a> Encoder<'a> {
    pub fn new(reader: &'a Reader<'a>, values: Values) -> Self {
        Self {
            reader,
            values,
            clamped: 0,
            buffer: Vec::new(),
            spool: tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY),
            spooled_bytes: 0,
        }
    }

    /// The number of elements so far.
    pub fn count(&self) -> usize {
        let bytes = self.spooled_bytes + self.buffer.len() as u64;
        (bytes / u64::from(self.reader.input.dtype.size())) as usize
    }

    /// Appends one element. An error does not say where the number came from.
    pub fn push(&mut self, mut number: Number) -> Result<()> {
        if self.values == Values::Real {
            let (stored, is_clamped) = self.reader.input.quantize(number)?;
            self.clamped += usize::from(is_clamped);
            number = stored;
        }
        match number.store(self.reader.input.dtype, &mut self.buffer) {
            Err(error) if self.reader.input.quantization.is_some() => {
                Err(error.context("it is taken as stored (--values real would quantise it)"))
            }
            Ok(()) if self.buffer.len() >= BUFFER_BYTES => self.push_bytes(&[]),
            result => result,
        }
    }

    pub fn extend(&mut self, numbers: impl IntoIterator<Item = Number>) -> Result<()> {
        for number in numbers {
            self.push(number).with_context(|| format!("element {}", self.count()))?;
        }
        Ok(())
    }

    /// Appends elements that are already of the input's type.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.spooled_bytes += (self.buffer.len() + bytes.len()) as u64;
        ensure!(
            self.spooled_bytes <= MAX_GIB << 30,
            "converted to the input's type, it is larger than the limit of {MAX_GIB} GiB"
        );
        let written = self.spool.write_all(&self.buffer).and_then(|()| self.spool.write_all(bytes));
        self.buffer.clear();
        written.with_context(|| {
            format!("cannot write a temporary file in {}", text::path(&std::env::temp_dir()))
        })
    }

    /// The elements as `runs` consecutive tensors, or as a single one.
    pub fn into_runs(self, runs: Option<usize>) -> Result<Samples> {
        let stride = self.reader.input.count();
        self.finish(runs, stride)
    }

    /// The elements as windows that start every `hop` elements, or back to back. The caller has
    /// checked that there are enough for one window, and that a window is not empty.
    pub fn into_windows(self, hop: Option<usize>) -> Result<Samples> {
        let window = self.reader.input.count();
        let (stride, after_first) = (hop.unwrap_or(window), self.count() - window);
        let (runs, left_over) = (after_first / stride + 1, after_first % stride);
        if left_over > 0 {
            let values = text::plural(left_over, "value");
            self.reader.warn(format_args!("the last run leaves {values} over"));
        }
        self.finish((runs > 1 || hop.is_some()).then_some(runs), stride)
    }

    fn finish(mut self, runs: Option<usize>, stride: usize) -> Result<Samples> {
        self.push_bytes(&[])?;
        let input = self.reader.input;
        if let Some((least, most)) = integer_range(input.dtype).filter(|_| self.clamped > 0) {
            let [least, most] =
                [least, most].map(|end| dequantize(Number::Integer(end), input.quantization));
            let range = format!("to the input's range of {least} to {most}");
            if self.reader.options.decoding.front_end.is_some() {
                self.reader.note_once(format!("clamped some features {range}"));
            } else {
                self.reader.warn(format_args!(
                    "clamped {} {range}; for values that are quantised already, pass --values stored",
                    text::plural(self.clamped, "value")
                ));
            }
        }
        Ok(Samples {
            name: self.reader.name.clone(),
            values: self.values,
            runs,
            timing: None,
            stride: (stride as u64).saturating_mul(input.dtype.size().into()),
            bytes: self.spool.into(),
        })
    }
}
