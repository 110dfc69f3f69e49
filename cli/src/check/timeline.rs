//! Which bytes of the scratch are live at each step of a run.

use std::collections::HashSet;
use std::ops::Range;

use goldcrest::Site;
use goldcrest_plan::host::{Prepared, StepReport};
use goldcrest_plan::plan::{Entry, Port, Space};

pub struct Timeline {
    pub steps: Vec<Step>,
    pub blocks: Vec<Block>,
}

pub struct Step {
    pub site: Site,
    pub kernel: &'static str,
    /// Bytes that an output shares with the input it overwrites count once.
    pub live: u32,
}

pub struct Block {
    pub bytes: Range<u32>,
    pub steps: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Output,
    /// It passes from one operator to another.
    Tensor,
    /// It is one operator's own.
    Working,
}

impl Timeline {
    pub fn new(prepared: &Prepared, entry: &Entry) -> Self {
        let steps = prepared.steps(entry);
        let later =
            prepared.entries().iter().map(|other| other.ports).filter(|&at| at > entry.ports);
        let span = entry.ports..later.min().unwrap_or(u32::MAX);
        let in_scratch = |port: &&Port| port.data.space() == Space::Scratch;
        let outputs: HashSet<_> = prepared
            .ports(entry)
            .1
            .iter()
            .filter(in_scratch)
            .map(|port| port.data.offset())
            .collect();

        let own = prepared.blocks.iter().filter(|block| span.contains(block.times.start()));
        let blocks = own.filter_map(|block| {
            let (&first, &last) = (block.times.start(), block.times.end());
            let range = steps.partition_point(|s| s.time < first)
                ..steps.partition_point(|s| s.time <= last);
            let during = steps.get(range.clone())?;
            let (born, dying) = (during.first()?, during.last()?);
            let role = if first == entry.ports {
                Role::Input
            } else if last > dying.time && outputs.contains(&block.bytes.start) {
                Role::Output
            } else if born.site == dying.site {
                Role::Working
            } else {
                Role::Tensor
            };
            Some(Block { bytes: block.bytes.clone(), steps: range, role })
        });
        let mut blocks: Vec<_> = blocks.collect();
        blocks.sort_by_key(|block| block.steps.start);
        Self { steps: measure(&steps, &blocks), blocks }
    }
}

/// `blocks` are in the order of their births.
fn measure(steps: &[StepReport], blocks: &[Block]) -> Vec<Step> {
    let (mut unborn, mut alive) = (blocks.iter().peekable(), Vec::new());
    let measured = steps.iter().enumerate().map(|(index, step)| {
        alive.extend(std::iter::from_fn(|| unborn.next_if(|block| block.steps.start == index)));
        alive.retain(|block: &&Block| block.steps.contains(&index));
        alive.sort_by_key(|block| block.bytes.start);
        let (live, _) = alive.iter().fold((0, 0), |(live, end), Block { bytes, .. }| {
            (live + bytes.end.saturating_sub(bytes.start.max(end)), bytes.end.max(end))
        });
        Step { site: step.site, kernel: step.kernel, live }
    });
    measured.collect()
}
