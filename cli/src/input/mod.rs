//! Turns the files that people have into the bytes of a model's inputs, run by run.

mod audio;
mod numerals;
mod picture;
mod readings;
mod target;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use goldcrest::TensorInfo;

use crate::array::{Array, integer_range, is_complex, numbers, same_layout};
use crate::{files, npy, text};
use target::{Target, Values};

#[derive(clap::Args)]
#[group(id = "input-args")]
#[command(next_help_heading = "Inputs")]
pub struct Args {
    /// A file for each input, in order: .npy, PNG, JPEG, BMP, WAV, CSV or raw bytes. Further sets
    /// of files are further runs
    #[arg(long = "input", short = 'i', value_name = "FILE", num_args = 1..)]
    pub files: Vec<PathBuf>,
    /// The number of runs, for a model with no inputs, or to repeat an input or cut it short
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroUsize>,
    /// What the numbers for a quantised input are [default: stored for integer arrays and raw
    /// bytes, otherwise real]
    #[arg(long)]
    values: Option<Values>,
    /// What an image's levels become [default: span for an 8-bit input, otherwise unit]
    #[arg(long)]
    pixels: Option<picture::Pixels>,
    /// Stretch an image to the input's size
    #[arg(long)]
    resize: bool,
    /// The columns of a CSV to use, by name or counted from 1 [default: all with numbers]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// The decimal mark of a CSV whose numbers leave it open
    #[arg(long, value_name = "MARK")]
    decimal: Option<numerals::Mark>,
    /// Start a run every N rows of a CSV or samples of a WAV, and leave out an incomplete last one
    #[arg(long, value_name = "N")]
    hop: Option<NonZeroUsize>,
}

/// One input's stored bytes, for one run or several.
pub struct Source {
    pub file: PathBuf,
    bytes: Vec<u8>,
    /// The bytes of one run.
    len: usize,
    /// The bytes from one run to the next; zero if every run gets the same.
    stride: usize,
    /// `None` if it is just the tensor, with no axis for runs.
    runs: Option<usize>,
}

impl Source {
    pub fn bytes(&self, run: usize) -> &[u8] {
        &self.bytes[run * self.stride..][..self.len]
    }
}

/// A source for each of the model's inputs.
pub struct Feed {
    pub sources: Vec<Source>,
    runs: Option<usize>,
}

impl Feed {
    pub fn runs(&self) -> usize {
        self.runs.unwrap_or(1)
    }

    /// Whether the results need an axis for runs.
    pub fn is_stacked(&self) -> bool {
        self.runs.is_some()
    }

    fn new(sources: Vec<Source>, steps: Option<NonZeroUsize>) -> Result<Self> {
        let steps = steps.map(NonZeroUsize::get);
        let mut stacked = sources.iter().filter_map(|s| Some((text::path(&s.file), s.runs?)));
        let runs = match steps {
            Some(steps) => match stacked.find(|&(_, runs)| runs < steps) {
                Some((file, runs)) => {
                    bail!("{file} holds {}, and --steps is {steps}", text::plural(runs, "run"))
                }
                None => Some(steps),
            },
            None => match stacked.next() {
                Some((first, runs)) => match stacked.find(|&(_, other)| other != runs) {
                    Some((file, other)) => bail!(
                        "{first} holds {}, but {file} holds {other}",
                        text::plural(runs, "run")
                    ),
                    None => Some(runs),
                },
                None => None,
            },
        };
        Ok(Self { sources, runs })
    }
}

impl Args {
    /// Reads and checks every file, so that a bad one is found before the first run.
    pub fn read(&self, files: &[PathBuf], inputs: &[TensorInfo]) -> Result<Vec<Feed>> {
        if inputs.is_empty() {
            ensure!(
                files.is_empty(),
                "the model has no inputs; say how often to run it with --steps"
            );
            return Ok(vec![Feed::new(Vec::new(), self.steps)?]);
        }
        ensure!(
            !files.is_empty() && files.len().is_multiple_of(inputs.len()),
            "the model has {}, and --input gave {}; it takes {}",
            text::plural(inputs.len(), "input"),
            text::plural(files.len(), "file"),
            text::list(inputs.iter().enumerate().map(|(i, info)| text::port("input", i, info)))
        );
        let feeds = files.chunks(inputs.len()).enumerate().map(|(set, files)| {
            let sources = files.iter().zip(inputs).enumerate().map(|(index, (file, info))| {
                let target = Target { file, info, is_first: set == 0 };
                self.read_file(&target).with_context(|| {
                    format!(
                        "cannot use {} as {}",
                        text::path(file),
                        text::port("input", index, info)
                    )
                })
            });
            Feed::new(sources.collect::<Result<_>>()?, self.steps)
        });
        feeds.collect()
    }

    fn read_file(&self, target: &Target) -> Result<Source> {
        let file = files::read(target.file)?;
        ensure!(!file.is_empty(), "it is empty");
        match Format::of(target.file, &file)? {
            Format::Npy => self.array(npy::read(&file)?, target),
            Format::Picture => picture::read(&file, self, target),
            Format::Wav => audio::read(&file, self, target),
            Format::Csv => readings::read(&files::decode(&file)?, self, target),
            Format::Raw => {
                let len = target.len();
                ensure!(
                    file.len().is_multiple_of(len),
                    "as raw data it has {} bytes, and a run takes {len}",
                    file.len()
                );
                let runs = Some(file.len() / len).filter(|&runs| runs > 1);
                Ok(target.source(file, runs, len))
            }
        }
    }

    fn array(&self, array: Array, target: &Target) -> Result<Source> {
        let (shape, dtype) = (target.info.shape(), target.info.dtype());
        let has_run_axis =
            |axes: &[usize]| axes.len() == shape.len() || !same_layout(&array.shape, shape);
        let runs = match array.shape.split_first() {
            Some((&runs, axes)) if same_layout(axes, shape) && has_run_axis(axes) => Some(runs),
            _ if same_layout(&array.shape, shape) => None,
            _ => bail!(
                "its shape is {}, not {} or that with a leading axis of runs",
                text::shape(&array.shape),
                text::shape(shape)
            ),
        };
        ensure!(runs != Some(0), "its shape, {}, holds no runs", text::shape(&array.shape));

        let is_integer = integer_range(array.dtype).is_some();
        let values = self.values.unwrap_or(if is_integer { Values::Stored } else { Values::Real });
        let is_quantized = target.quantization().is_some();
        if npy::holds(array.dtype, dtype) && (values == Values::Stored || !is_quantized) {
            return Ok(target.source(array.bytes, runs, target.len()));
        }
        ensure!(!is_complex(array.dtype), "it is {}", array.dtype);
        let bytes = target.store(numbers(array.dtype, &array.bytes), values)?;
        if is_integer && is_quantized && self.values.is_none() {
            target.explain(format_args!(
                "its {} values are taken as stored {dtype} ones; --values real would quantise them",
                array.dtype
            ));
        }
        Ok(target.source(bytes, runs, target.len()))
    }
}

enum Format {
    Npy,
    Picture,
    Wav,
    Csv,
    Raw,
}

impl Format {
    fn of(path: &Path, file: &[u8]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(match extension.to_str().unwrap_or_default() {
            "bin" | "raw" | "pcm" => Self::Raw,
            _ if file.starts_with(npy::MAGIC) => Self::Npy,
            "npy" | "npz" => Self::Npy,
            "wav" => Self::Wav,
            "csv" | "tsv" | "txt" => Self::Csv,
            "png" | "jpg" | "jpeg" | "bmp" => Self::Picture,
            _ if file.get(8..12) == Some(b"WAVE") => Self::Wav,
            _ if image::guess_format(file).is_ok() => Self::Picture,
            _ => bail!(
                "its format is unknown; the formats are .npy, .png, .jpg, .bmp, .wav, .csv, and .bin for raw bytes"
            ),
        })
    }
}
