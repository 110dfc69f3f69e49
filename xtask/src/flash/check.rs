//! The tests of the real boards.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{build, default_model, emulate};
use crate::bench::subject::Subject;
use crate::boards::Board;
use crate::firmware::Firmware;
use crate::jobs::{Outcome, Worker};
use crate::lint;

/// The board's crate passes clippy, and its image of the digit LSTM fits, and runs in QEMU if it can.
pub fn board(board: &'static Board) -> Result<()> {
    if board.qemu.is_some() { digits(board) } else { image(board, &default_model()).map(drop) }
}

pub fn digits(board: &'static Board) -> Result<()> {
    model(board, &default_model())
}

/// In the board's emulator, the integer model in `case` gives the host's bytes, and cycles are counted.
pub fn model(board: &'static Board, case: &Path) -> Result<()> {
    let (subject, firmware) = image(board, case)?;
    let lines = emulate(&firmware)?;
    let outputs = match Worker::Host.run(&[&subject.job])?.remove(0) {
        Outcome::Outputs(outputs) => outputs,
        Outcome::Refused(reason) | Outcome::Failed(reason) => bail!("on the host: {reason}"),
    };
    let first_run = &outputs[..outputs.len() / subject.job.sessions[0].runs.len()];
    for (index, output) in first_run.iter().enumerate() {
        let expected = format!("output {index}: {:02x?}", output.bytes);
        ensure!(lines.contains(&expected), "the host gives {expected}");
    }
    let total = lines.iter().find_map(|line| line.strip_prefix("total: "));
    ensure!(total.is_some_and(|text| !text.starts_with('0')), "the cycle counter did not count");
    Ok(())
}

fn image(board: &'static Board, case: &Path) -> Result<(Subject, Firmware)> {
    let subject = Subject::read(case)?;
    let firmware = build(board, &subject, lint::while_building)?;
    Ok((subject, firmware))
}
