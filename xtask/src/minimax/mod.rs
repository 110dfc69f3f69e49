//! `cargo xtask minimax`: derives and measures the functions of `goldcrest_kernels::math`.

mod coefficients;
mod plot;
mod remez;
pub mod speed;

use anyhow::Result;
use goldcrest_accuracy::{FUNCTIONS, Function, Worst};

use crate::boards::Board;
use crate::process::{CommandExt, cargo};
use crate::{generated, parallel};

#[derive(clap::Args)]
pub struct Args {
    /// Measure the errors on every input, and write them to docs/math.md and its plot; takes minutes
    #[arg(long)]
    exhaustive: bool,
    /// Measure the functions' speed beside libm's on this emulated board
    #[arg(long, value_name = "NAME", value_parser = Board::named, conflicts_with = "exhaustive")]
    board: Option<&'static Board>,
}

pub fn run(args: &Args) -> Result<()> {
    match args.board {
        Some(board) => speed::measure(board),
        None if args.exhaustive => check_every_input(),
        None => write_coefficients(false),
    }
}

fn write_coefficients(only_check: bool) -> Result<()> {
    let source = coefficients::source();
    generated::update("kernels/src/math/coefficients.rs", &source, "minimax", only_check)
}

fn check_every_input() -> Result<()> {
    let surveys = parallel::map(&FUNCTIONS, |function| Ok((function.name, survey(function)?)))?;
    let mut table = String::from("| Function | Worst error | At | Bound |\n|---|---|---|---|\n");
    let mut passes = Vec::new();
    for (function, (name, bands)) in FUNCTIONS.iter().zip(&surveys) {
        let worst = Worst::of(bands.iter().copied());
        println!("{name:<9} {:.4} ULP at {} (bound {})", worst.ulp, worst.at, function.bound);
        passes.push(worst.ulp <= function.bound);
        table += &function.row(worst);
    }
    for (name, error, at) in goldcrest_accuracy::fixed_point() {
        println!("{name:<9} {error:.4} LSB at {at} (bound 1)");
        passes.push(error < 1.0);
    }
    let command = "minimax --exhaustive";
    generated::update("docs/math-errors.svg", &plot::draw(&surveys)?, command, false)?;
    generated::update_blocks("docs/math.md", &[("errors", table)], command, false)?;
    crate::tally(passes.into_iter())
}

/// The worst error in each band. A release build searches, because this one would take hours.
fn survey(function: &Function) -> Result<Vec<Worst>> {
    eprintln!("Measuring {}", function.name);
    let search = ["run", "--quiet", "--release", "--package=goldcrest-accuracy", function.name];
    let inputs = cargo().args(search).read()?;
    inputs.lines().map(|bits| Ok(function.error(f32::from_bits(bits.parse()?)))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_coefficients_are_those_derived() {
        super::write_coefficients(true).unwrap();
    }
}
