//! The model that a command is about.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use goldcrest::{LoadError, Options, Problem, ops};
use goldcrest_plan::host::{self, AlignedBytes, Prepared};
use goldcrest_plan::prepare::{Frames, Settings};
use goldcrest_plan::tflite::{self, Signature};

use crate::{files, text};

#[derive(clap::Args)]
#[group(id = "model-args")]
pub struct Args {
    /// A .tflite file
    pub model: PathBuf,
    /// Use only this signature [default: run the first subgraph, and check every signature]
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,
    /// Feed a sequence model this many frames a run, instead of the number it was exported with
    #[arg(long, value_name = "N")]
    frames: Option<NonZeroU32>,
}

pub struct Model<'a> {
    args: &'a Args,
    pub bytes: AlignedBytes,
}

impl<'a> Model<'a> {
    pub fn read(args: &'a Args) -> Result<Self> {
        let bytes = files::read(&args.model);
        let bytes = bytes.with_context(|| format!("cannot read {}", text::path(&args.model)))?;
        Ok(Self { args, bytes: AlignedBytes::new(&bytes) })
    }

    /// The choices of the command line, for planning on the host.
    pub fn settings(&self) -> Settings<'a> {
        let Args { signature, frames, .. } = self.args;
        Settings {
            signature: signature.as_deref(),
            frames: frames.and_then(|n| Frames::new(n.get())),
            ..Settings::DEFAULT
        }
    }

    /// The same choices, for an interpreter.
    pub fn options(&self) -> Options<'a> {
        let options = Options::new().frames(self.args.frames.map_or(0, NonZeroU32::get));
        self.args.signature.as_deref().map_or(options, |key| options.signature(key))
    }

    /// Plans the model, or fails with every problem that it has.
    pub fn prepare(&self, settings: &Settings) -> Result<Prepared<'static>> {
        host::prepare(&self.bytes, ops::ALL, settings).map_err(|problems| {
            let file = text::path(&self.args.model);
            let problems: Vec<_> = problems.iter().map(|error| self.explain(error)).collect();
            match &problems[..] {
                [problem] => anyhow!("cannot load {file}: {problem}"),
                _ => anyhow!(
                    "cannot load {file}, for {} reasons:\n- {}",
                    problems.len(),
                    problems.join("\n- ")
                ),
            }
        })
    }

    fn explain(&self, error: &LoadError) -> String {
        if error.problem != Problem::UnknownSignature {
            return error.to_string();
        }
        let keys =
            text::list(self.signatures().map(|s| text::quoted(&String::from_utf8_lossy(s.key()))));
        format!("{error}; it has {}", if keys.is_empty() { "none" } else { &keys })
    }

    fn signatures(&self) -> impl Iterator<Item = Signature<'_>> {
        let file = tflite::Model::open(&self.bytes).into_iter();
        file.flat_map(|file| (0..file.signature_count()).map(move |i| file.signature(i)))
    }

    /// The subgraph that the signature with this key runs. Without one, it is the first.
    pub fn subgraph_of(&self, key: Option<&[u8]>) -> usize {
        let signature = self.signatures().find(|signature| Some(signature.key()) == key);
        signature.map_or(0, |signature| signature.subgraph() as usize)
    }
}
