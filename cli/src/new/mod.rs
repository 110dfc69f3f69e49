//! `goldcrest new`: a small Rust firmware project that runs a model on a board.

mod cargo_config;
mod origin;
mod platform;
mod program;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use goldcrest::ops;
use goldcrest_compiler::Isa;
use goldcrest_host::ModelOptions;
use goldcrest_host::boards::Board;
use goldcrest_host::c::{Api, Name};
use goldcrest_host::files::Files;
use goldcrest_models::DIGITS;

use crate::export::options;
use crate::input::{self, Source};
use crate::model::{LoadOptions, Model};
use crate::session::{self, Limits};
use crate::tensor::TensorSpec;
use crate::{Out, folder, text};
use origin::Origin;
use platform::Platform;

/// The digit that a project with no model of its own reads.
const SAMPLE_DIGIT: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. Its name is the package's
    name: PathBuf,
    /// The board. A wrong name lists them all
    #[arg(long, value_name = "NAME", value_parser = Board::named, default_value = "qemu-m4")]
    board: &'static Board,
    /// A .tflite file, or C source that holds one [default: a classifier of handwritten digits]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// A file for each input, as `goldcrest run` takes them. The firmware runs on their first sample
    /// [default: zeros]
    #[arg(long, short, value_name = "FILE", num_args = 1..)]
    input: Vec<PathBuf>,
    /// Make `cargo run` start a real board's image in QEMU, instead of flashing it
    #[arg(long)]
    emulate: bool,
    #[command(flatten)]
    decoding: input::Decoding,
    #[command(flatten)]
    options: options::Args,
}

pub fn command(args: &Args, out: &mut Out) -> Result<()> {
    let (board, dir) = (args.board, &args.name);
    let package = package_name(args)?;
    folder::expect_unused(dir)?;
    let platform = Platform::of(board)?;

    let options = args.options.resolve(&[Name::resembling("model")], Api::C)?.remove(0);
    let load_options = LoadOptions {
        signature: options.signature.clone(),
        frames: options.frames,
        input_shapes: options.input_shapes.clone(),
    };
    let model = match &args.model {
        Some(path) => Model::read(path, load_options)?,
        None => Model::new("the digit classifier", DIGITS.bytes(), load_options),
    };
    let mut arena = Vec::new();
    let mut net = session::load(&model, &mut arena, &Limits::default(), false)?;
    let (mut inputs, outputs) = (session::inputs(&net), session::outputs(&net));
    let mut sample = Vec::new();
    if !args.input.is_empty() {
        let sources: Vec<_> = args.input.iter().cloned().map(Source::File).collect();
        let hop = options.hop.map(NonZeroUsize::try_from).transpose()?;
        let reading = input::Options { steps: None, hop, decoding: args.decoding.clone() };
        let feeds = input::read_feeds(&sources, &inputs, &reading)?;
        session::set_inputs(&mut net, &feeds[0], 0)?;
        for index in 0..inputs.len() {
            sample.push(net.input(index)?.bytes_mut().to_vec());
        }
    } else if args.model.is_none() {
        let digit =
            DIGITS.samples().nth(SAMPLE_DIGIT).context("there is a sample of each digit")?;
        let mut pixels = digit.input.to_vec();
        // With `--frames`, the digit takes several runs. Black rows fill the last.
        pixels.resize(pixels.len().next_multiple_of(inputs[0].count()), i8::MIN);
        sample.push(bytemuck::cast_slice(&pixels).to_vec());
    }
    if options.hop.is_some() {
        split_into_hops(&model, &options, &mut inputs, &mut sample)?;
    }

    let origin = Origin::find()?;
    let mut files = program::files(&options, &inputs, &outputs, &sample)?;
    files.extend(platform.files.clone());
    files.extend(origin.files()?);
    files.extend(Files::from([
        ("Cargo.toml".into(), manifest(&package, board, &platform, &origin)?.into()),
        (".cargo/config.toml".into(), cargo_config::text(board, args.emulate)?.into()),
        (".gitignore".into(), "/target\n".into()),
        ("model.tflite".into(), model.bytes.to_vec()),
    ]));
    folder::create(dir, &files)?;

    writeln!(
        out,
        "Made {} for {}. In that folder, type `cargo run`.",
        text::path(dir),
        board.name
    )?;
    cargo_config::advice(board, args.emulate).iter().for_each(text::note);
    Ok(())
}

/// Shortens each input to one hop, and makes its sample a whole number of hops.
fn split_into_hops(
    model: &Model,
    options: &ModelOptions,
    inputs: &mut [TensorSpec],
    sample: &mut [Vec<u8>],
) -> Result<()> {
    let loaded = options.load(&model.bytes, Isa::Portable, ops::ALL, true);
    let program = loaded.map_err(|problems| model.refusal(&problems))?.program;
    let ports = &program.entries[0].inputs;
    inputs.iter_mut().zip(ports).for_each(|(input, port)| input.shape = port.info.shape.to_vec());
    for (bytes, port) in sample.iter_mut().zip(ports) {
        // The filler comes first, so it has left the window by the last run.
        let filler = bytes.len().next_multiple_of(port.data.len.max(1) as usize) - bytes.len();
        bytes.splice(..0, vec![0; filler]);
    }
    Ok(())
}

fn package_name(args: &Args) -> Result<String> {
    /// Cargo has folders with these names beside the binary.
    const RESERVED: [&str; 4] = ["build", "deps", "examples", "incremental"];
    let dir = std::path::absolute(&args.name)?;
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')),
        "{} cannot name a package: use a letter, and then letters, digits, `-` or `_`",
        text::quoted(&name)
    );
    ensure!(!RESERVED.contains(&&*name), "cargo does not allow a binary named `{name}`");
    Ok(name.into())
}

fn manifest(package: &str, board: &Board, platform: &Platform, origin: &Origin) -> Result<String> {
    let features = board.runtime_feature().map(|name| format!(", features = [{name:?}]"));
    Ok(format!(
        r#"[package]
name = "{package}"
edition = "2024"

[[bin]]
name = "{package}"
path = "src/main.rs"
test = false

[dependencies]
goldcrest = {{ {}{} }}
{}
{}
{}
# This makes the project independent of any workspace above it.
[workspace]
{}"#,
        origin.dependency()?,
        features.unwrap_or_default(),
        platform.dependencies,
        goldcrest_host::firmware_profile("dev"),
        goldcrest_host::firmware_profile("release"),
        origin.workspace_keys(),
    ))
}
