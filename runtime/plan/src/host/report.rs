//! Descriptions of a plan and of the operator table, for people.

use super::Prepared;
use crate::dtype::TypeSet;
use crate::error::{Site, Slot};
use crate::operator::{Operator, Oracle, kernel_at};
use crate::ops::basic::{TAP_NAME, Tap};
use crate::plan::{self, END, Entry, Header, Operand, Port, Step};
use crate::tflite::Opcode;
use crate::workspace::Workspace;
use core::ops::{Range, RangeInclusive};
use std::vec::Vec;

/// A row of the operator table.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The name of its constant in `goldcrest::ops`.
    pub constant: &'static str,
    /// The operator.
    pub opcode: Opcode,
    /// The name of a custom operator; otherwise empty.
    pub custom_name: &'static str,
    /// The types that it takes; any, for a tensor that has no rule.
    pub types: &'static [(Slot, TypeSet)],
    /// Whose results it reproduces.
    pub oracle: Oracle,
}

/// Describes each row of a table.
pub fn rows(operators: &[Operator]) -> Vec<Row> {
    let describe = |&Operator { opcode, custom_name, types, about, .. }: &Operator| Row {
        constant: about.0,
        opcode,
        custom_name,
        types,
        oracle: about.1,
    };
    operators.iter().map(describe).collect()
}

/// A buffer that the planner has placed in the scratch.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its place.
    pub bytes: Range<u32>,
    /// When it is live, in the units of [`StepReport::time`].
    pub times: RangeInclusive<u32>,
}

pub(super) fn blocks(workspace: &mut Workspace<'_>) -> Vec<Block> {
    let buffers = (0..workspace.buffer_count()).map(|id| *workspace.buffer(id));
    let used = buffers.filter(|buffer| buffer.first <= buffer.last);
    used.map(|b| Block { bytes: b.offset..b.offset + b.size, times: b.first..=b.last }).collect()
}

/// A step of a plan.
#[derive(Clone, Debug)]
pub struct StepReport {
    /// When it runs, as an offset in the plan. It never falls along the chain, the bands of a run
    /// of layers share one, and an entry begins at that of its ports.
    pub time: u32,
    /// The tensor that it shows to an observer, if that is its job.
    pub tap: Option<Tap>,
    /// The operator that it came from.
    pub site: Site,
    /// The name of its kernel.
    pub kernel: &'static str,
    /// What it reads.
    pub inputs: Vec<Operand>,
    /// What it writes, its scratch included.
    pub outputs: Vec<Operand>,
}

impl Prepared<'_> {
    /// The plan's header.
    pub fn header(&self) -> Header {
        *plan::record(&self.plan, 0).expect("a plan starts with a header")
    }

    /// The ways to run the model; the default one first.
    pub fn entries(&self) -> &[Entry] {
        plan::records(&self.plan, Entry::offset(0), self.header().entries.into())
            .unwrap_or_default()
    }

    /// The inputs and the outputs of an entry.
    pub fn ports(&self, entry: &Entry) -> (&[Port], &[Port]) {
        let ports = plan::records(&self.plan, entry.ports, (entry.inputs + entry.outputs) as usize);
        ports.expect("an entry's ports are in its plan").split_at(entry.inputs as usize)
    }

    /// The bytes of a name or another constant.
    pub fn constant(&self, operand: Operand) -> &[u8] {
        let space = if operand.space() == plan::Space::Plan { &self.plan } else { &self.model };
        &space[operand.range()]
    }

    /// The steps of an entry with their offsets, in the order of the chain.
    pub(super) fn chain(&self, entry: &Entry) -> impl Iterator<Item = (u32, Step<'_>)> {
        let read = |at| (at != END).then(|| Some((at, Step::read(&self.plan, at)?))).flatten();
        core::iter::successors(read(entry.start), move |(_, step)| read(step.header.next))
    }

    /// The steps of an entry.
    pub fn steps(&self, entry: &Entry) -> Vec<StepReport> {
        let describe = |(at, step): (u32, Step<'_>)| {
            let kernel = kernel_at(self.operators, step.header.kernel).map_or("", |k| k.name);
            StepReport {
                time: self.band_times.get(&at).copied().unwrap_or(at),
                tap: (kernel == TAP_NAME).then(|| bytemuck::pod_read_unaligned(step.params)),
                site: step.header.site(),
                kernel,
                inputs: step.inputs.to_vec(),
                outputs: step.outputs.to_vec(),
            }
        };
        self.chain(entry).map(describe).collect()
    }
}
