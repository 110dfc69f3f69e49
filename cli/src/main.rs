//! The `goldcrest` command. docs/cli.md describes it.

mod array;
mod check;
mod compare;
mod files;
mod input;
mod model;
mod npy;
mod run;
mod session;
mod text;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// Checks, runs and compares .tflite models as goldcrest runs them on a microcontroller.
#[derive(Parser)]
#[command(name = "goldcrest", version)]
enum Command {
    /// Say whether a model runs and in how much RAM, or list every problem with it
    Check(check::Args),
    /// Run a model on arrays, images, audio, sensor readings or raw bytes
    Run(run::Args),
    /// Name the first layer whose output differs from that of LiteRT or TFLM
    Compare(compare::Args),
}

fn main() -> ExitCode {
    let mut out = BufWriter::new(Stdout::default());
    let result = match Command::parse() {
        Command::Check(args) => check::check(&args, &mut out),
        Command::Run(args) => run::run(&args, &mut out),
        Command::Compare(args) => compare::compare(&args, &mut out),
    };
    let flushed = out.flush();
    match result.and_then(|()| Ok(flushed?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            text::tell(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Standard output, for a reader such as `head` that may leave early. The command then still writes
/// its files and gives its verdict.
#[derive(Default)]
struct Stdout {
    is_closed: bool,
}

/// Where results are printed.
type Out = BufWriter<Stdout>;

impl Stdout {
    fn unless_closed(&mut self, result: io::Result<()>) -> io::Result<()> {
        self.is_closed |= result.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
        if self.is_closed { Ok(()) } else { result }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(io::stdout().flush())
    }
}
