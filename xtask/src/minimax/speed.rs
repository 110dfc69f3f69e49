//! The cost of the functions on an emulated board, beside `libm`'s.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::bench::meter::Counting;
use crate::boards::Board;
use crate::firmware::{Firmware, Program};
use crate::table::Table;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Report {
    /// A function, a range and a number of elements. The two regions before were ours and `libm`'s.
    Trial(String, f32, f32, u32),
    Stack(IgnoredAny),
}

/// Prints the costs, and fails if `tanh` or `atanh` takes more than half of `libm`'s on a Cortex-M4.
pub fn measure(board: &'static Board) -> Result<()> {
    let firmware = Firmware::build(board, &Program::release("bench-math"))?;
    let metered = Counting::default().run::<Report>(&firmware)?;
    let has_cycles = metered.regions.iter().all(|cost| cost.cycles.is_some());
    let mut table = Table::new(["Function", "Inputs", "Ours", "`libm`", "Ratio"]);
    let mut passes = Vec::new();
    for (regions, report) in metered.reports {
        let Report::Trial(name, from, to, elements) = report else { continue };
        let costs = metered.regions[..regions].last_chunk().context("a trial has no regions")?;
        let [ours, libm] = costs.map(|cost| cost.work() as f64 / f64::from(elements));
        table.row([
            format!("`{name}`"),
            format!("{from} to {to}"),
            format!("{ours:.1}"),
            format!("{libm:.1}"),
            format!("{:.2}", ours / libm),
        ]);
        if has_cycles && board.name == "qemu-m4" && name.ends_with("tanh") {
            passes.push(ours <= libm / 2.0);
        }
    }
    println!(
        "{} an element:\n\n{table}",
        if has_cycles { "Modelled cycles" } else { "Instructions" }
    );
    if passes.is_empty() { Ok(()) } else { crate::tally(passes.into_iter()) }
}
