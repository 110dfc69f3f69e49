//! Turns the files that people have into the bytes of a model's inputs.
//!
//! [`read_samples`] reads one file for one input. [`read_feeds`] reads a file for each input of a
//! model, and checks that they hold the same number of runs.

mod array;
mod encoder;
mod features;
mod feed;
mod folder;
mod format;
mod image;
mod resample;
mod samples;
mod table;
mod wav;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use goldcrest_arrays::Array;
use goldcrest_compiler::front_end::Config;

use crate::tensor::TensorSpec;
use crate::text;
pub use encoder::Values;
pub use feed::{Feed, read_feeds};
pub(crate) use format::Contents;
pub use image::Pixels;
pub use samples::{Samples, Timing};
pub use table::DecimalMark;

/// How files are read. The defaults are those of the command line.
#[derive(Clone, Default, clap::Args)]
#[group(id = "input-options")]
#[command(next_help_heading = "Inputs")]
pub struct Options {
    /// The number of runs, for a model with no inputs, or to repeat an input or cut it short
    #[arg(long, value_name = "N")]
    pub steps: Option<NonZeroUsize>,
    /// Start a run every N rows of a table or array, samples of a recording or frames of a front
    /// end, and leave out an incomplete last one
    #[arg(long, value_name = "N")]
    pub hop: Option<NonZeroUsize>,
    #[command(flatten)]
    pub decoding: Decoding,
}

/// How a file's contents become numbers.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Inputs")]
pub struct Decoding {
    /// What the numbers for a quantised input are [default: stored for integer arrays and raw
    /// bytes, otherwise real]
    #[arg(long)]
    pub values: Option<Values>,
    /// What an image's levels become [default: span for an 8-bit input, otherwise unit]
    #[arg(long)]
    pub pixels: Option<Pixels>,
    /// Stretch an image to the input's size
    #[arg(long)]
    pub resize: bool,
    /// The columns of a table to use: names, numbers from 1, or ranges such as 2-65 [default: all
    /// that hold numbers]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// The decimal mark of a table, if its numbers do not show it
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<DecimalMark>,
    /// Ignore the first N lines of a table
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip_lines: usize,
    /// Turn recordings into features: micro-speech, micro-wake-word or mfcc. Settings may follow, as
    /// in mfcc,rate=8000,channels=32
    #[arg(long, value_name = "PRESET")]
    pub front_end: Option<Config>,
}

/// `--input`, and the options for reading it.
#[derive(clap::Args)]
#[group(id = "input-args")]
#[command(next_help_heading = "Inputs")]
pub struct Args {
    /// A file for each input, in order: .npy, .npz, PNG, JPEG, BMP, WAV, a table of text, or raw
    /// bytes. Further sets of files are further runs. A folder stands for its WAV files
    #[arg(long = "input", short = 'i', value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

impl Args {
    pub fn sources(&self) -> Vec<Source> {
        self.files.iter().cloned().map(Source::File).collect()
    }
}

/// Where samples come from.
#[derive(Clone)]
pub enum Source {
    File(PathBuf),
    /// An array in memory, which is read as a .npy file would be. `name` is for messages.
    Array {
        name: String,
        array: Array,
    },
}

impl Source {
    /// The path or the name, without escapes.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.to_string_lossy().into(),
            Self::Array { name, .. } => name.clone(),
        }
    }
}

/// Reads and checks a file in any supported format, and converts it to the type of `input`.
///
/// Notes go to standard error. An error does not name the file: add that as its context.
pub fn read_samples(source: &Source, input: &TensorSpec, options: &Options) -> Result<Samples> {
    let noted = &RefCell::default();
    Reader { name: source.name(), input, options, notes: Notes::All, noted }.read(source)
}

/// Which notes are printed while a file is read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Notes {
    All,
    /// Not those about defaults, which were printed for an earlier file of the same input.
    WarningsOnly,
    None,
}

/// What the reader of each format needs to know.
struct Reader<'a> {
    name: String,
    input: &'a TensorSpec,
    options: &'a Options,
    notes: Notes,
    /// What [`note_once`](Self::note_once) has printed, for this file or an earlier one.
    noted: &'a RefCell<HashSet<String>>,
}

impl Reader<'_> {
    fn read(&self, source: &Source) -> Result<Samples> {
        let dtype = self.input.dtype;
        ensure!(dtype.size() > 0, "an input of type {dtype} cannot be read from a file");
        let contents = Contents::open(source)?;
        if !self.options.decoding.columns.is_empty() && !matches!(contents, Contents::Text(_)) {
            self.warn("--columns does not apply to it, because it is not a table of text");
        }
        if self.options.decoding.front_end.is_some() && !matches!(contents, Contents::Wav(_)) {
            self.warn("--front-end does not apply to it, because it is not a WAV file");
        }
        match contents {
            Contents::Array(array) => array::read(&array, self),
            Contents::Raw(bytes) => array::read_raw(&bytes, self),
            Contents::Image(bytes) => image::read(&bytes, self),
            Contents::Wav(stream) => {
                let recording = wav::Recording::open(stream)?;
                match &self.options.decoding.front_end {
                    Some(config) => features::read(recording, config, self),
                    None => wav::read(recording, self),
                }
            }
            Contents::Text(text) => table::read(text, self),
        }
    }

    /// Prints a note about this file's contents.
    fn warn(&self, message: impl Display) {
        if self.notes != Notes::None {
            text::note(format_args!("{}: {message}", text::printable(&self.name)));
        }
    }

    /// Prints a note about a default that was applied, once for all the files of an input.
    fn note_default(&self, message: impl Display) {
        if self.notes == Notes::All {
            self.warn(message);
        }
    }

    /// Prints a note for only the first file that it is true of.
    fn note_once(&self, message: String) {
        if self.noted.borrow_mut().insert(message.clone()) {
            self.warn(message);
        }
    }

    /// `--hop` in elements, for a file with `frame` elements in each row or sample.
    fn hop(&self, frame: usize) -> Option<usize> {
        self.options.hop.map(|hop| hop.get().saturating_mul(frame))
    }
}
