//! `cargo xtask minimax`: derives and measures the functions of `goldcrest_kernels::math`.

mod accuracy;
mod coefficients;
mod plot;
mod remez;
pub mod speed;

use anyhow::Result;

use crate::boards::Board;
use crate::generated;
use crate::process::{CommandExt, cargo};
use accuracy::{FUNCTIONS, Worst};

#[derive(clap::Args)]
pub struct Args {
    /// Measure the errors on every input, and draw docs/math-errors.svg; takes minutes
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
    if cfg!(debug_assertions) {
        // Unoptimised, this would take hours.
        let optimised = ["run", "--quiet", "--release", "--package", "xtask", "--"];
        print!("{}", cargo().args(optimised).args(["minimax", "--exhaustive"]).read()?);
        return Ok(());
    }
    let (mut passes, mut surveys) = (Vec::new(), Vec::new());
    for function in &FUNCTIONS {
        eprintln!("Measuring {}", function.name);
        let bands = function.survey()?;
        let Worst { ulp, at } = Worst::of(bands.iter().copied());
        println!("{:<9} {ulp:.3} ULP at {at} (bound {})", function.name, function.bound);
        passes.push(ulp <= function.bound);
        surveys.push((function.name, bands));
    }
    for (name, error) in accuracy::fixed_point() {
        println!("{name:<9} {error:.3} LSB (bound 1)");
        passes.push(error < 1.0);
    }
    generated::update(
        "docs/math-errors.svg",
        &plot::draw(&surveys)?,
        "minimax --exhaustive",
        false,
    )?;
    crate::tally(passes.into_iter())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_coefficients_are_those_derived() {
        super::write_coefficients(true).unwrap();
    }
}
