//! `cargo xtask support`: the table of operators in the manual, from the runtime's own.

use anyhow::Result;
use goldcrest::{Slot, ops};
use goldcrest_plan::host::{self, Row};
use goldcrest_plan::operator::Oracle;

use crate::generated;
use crate::table::Table;

#[derive(clap::Args)]
pub struct Args {
    /// Fail if the table is out of date, instead of writing it
    #[arg(long)]
    pub check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut rows = host::rows(ops::ALL);
    rows.sort_by_key(name);
    let mut table = Table::new(["Operator", "Types", "Oracle", "Name in `goldcrest::ops`"]);
    for row in &rows {
        let oracle = match row.oracle {
            Oracle::Tflm => "TFLM",
            Oracle::LiteRt => "LiteRT",
            Oracle::Mathematics => "mathematics",
        };
        table.row([name(row), types(row), oracle.into(), format!("`{}`", row.constant)]);
    }
    let blocks = [("operators", table.to_string())];
    generated::update_blocks("docs/operators.md", &blocks, "support", args.check)
}

fn name(row: &Row) -> String {
    match row.custom_name {
        "" => row.opcode.name().into(),
        custom => format!("{custom} (custom)"),
    }
}

fn types(row: &Row) -> String {
    let rule = |(slot, types): &(Slot, _)| format!("{slot}: {types}");
    let rules: Vec<_> = row.types.iter().map(rule).collect();
    if rules.is_empty() { "one row for all types".into() } else { rules.join("; ") }
}

#[test]
fn the_table_of_operators_is_current() {
    run(&Args { check: true }).unwrap();
}

#[test]
fn every_row_of_the_table_has_a_case() {
    let cases = crate::conform::load(&[crate::paths::root().join("conformance")], &[]).unwrap();
    let settings = goldcrest_plan::prepare::Settings::DEFAULT;
    let plans = cases.iter().flat_map(|case| host::prepare(&case.job.model, ops::ALL, &settings));
    let used: std::collections::BTreeSet<_> = plans.flat_map(|plan| plan.rows).collect();
    let rows = host::rows(ops::ALL).into_iter().enumerate();
    let untried = rows.filter(|(index, _)| !used.contains(index)).map(|(_, row)| row.constant);
    assert_eq!(untried.collect::<Vec<_>>(), [""; 0]);
}
