//! Prepare with a heap, for any core: for the macros and the command-line tools.

mod bands;
mod flash;
mod prune;
mod report;

pub use flash::{Flashed, KernelIds};
pub use report::{Block, Row, StepReport, rows};

use crate::error::{LoadError, Problem, Slot};
use crate::lower::{Lowering, Node};
use crate::operator::Operator;
use crate::prepare::{Layout, Settings};
use crate::tflite::{Model, Patch};
use std::collections::{BTreeMap, BTreeSet};
use std::{vec, vec::Vec};

/// The share of its convolutions' products that pruning must save a model.
const SHARE_THAT_PAYS_FOR_BANDS: f32 = 0.25;

/// Bytes that start at a multiple of eight, as models, plans and arenas must.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlignedBytes {
    words: Vec<u64>,
    len: usize,
}

impl AlignedBytes {
    /// `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(8)], len }
    }

    /// A copy of `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }
}

impl core::ops::Deref for AlignedBytes {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl core::ops::DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

/// What the host notes while a model is lowered.
#[derive(Default)]
pub(crate) struct Journal {
    pub problems: Vec<LoadError>,
    pub band_times: BTreeMap<u32, u32>,
    pub rows: BTreeSet<usize>,
    pub kernels: BTreeSet<u16>,
}

/// A model with its plan.
pub struct Prepared<'t> {
    /// The .tflite file, followed by any weights that a build-time rewrite has changed.
    pub model: AlignedBytes,
    /// The length of the file itself.
    file_len: usize,
    /// The table that the plan's steps refer to.
    pub operators: &'t [Operator],
    /// The plan.
    pub plan: AlignedBytes,
    /// The memory that a device needs to do the same.
    pub layout: Layout,
    /// The kernels that loading and running it use, as steps name them.
    pub kernels: BTreeSet<u16>,
    /// The rows of the table that the model uses.
    pub rows: BTreeSet<usize>,
    /// Where and when the scratch is in use.
    pub blocks: Vec<Block>,
    /// For the offset of each band's step, the time at which the planner has it run.
    band_times: BTreeMap<u32, u32>,
}

/// Prepares a model, or lists every problem with it.
pub fn prepare<'t>(
    model: &[u8],
    operators: &'t [Operator],
    settings: &Settings<'_>,
) -> Result<Prepared<'t>, Vec<LoadError>> {
    let as_it_is = prepare_patched(model, &[], operators, settings)?;
    if !settings.build_time || settings.layer_by_layer.is_some() {
        return Ok(as_it_is);
    }
    let mut file = model.to_vec();
    match Model::open(&as_it_is.model).ok().and_then(|model| prune::prune(&model, &mut file)) {
        Some(prune::Pruned { patches, saved_share }) => {
            // Bands cost a few percent in time, so they are the default only if that is paid for.
            let row_by_row = settings.row_by_row || saved_share >= SHARE_THAT_PAYS_FOR_BANDS;
            let settings = &Settings { row_by_row, ..*settings };
            let pruned = prepare_patched(&file, &patches, operators, settings)?;
            Ok(Prepared { file_len: model.len(), ..pruned })
        }
        None => Ok(as_it_is),
    }
}

fn prepare_patched<'t>(
    model: &[u8],
    patches: &[Patch],
    operators: &'t [Operator],
    settings: &Settings<'_>,
) -> Result<Prepared<'t>, Vec<LoadError>> {
    let (file_len, model) = (model.len(), AlignedBytes::new(model));
    let mut room = 1 << 16;
    loop {
        let (mut arena, mut journal) = (AlignedBytes::zeroed(room), Journal::default());
        let outcome = Model::open(&model).map_err(LoadError::from).and_then(|mut model| {
            model.patches = patches;
            let mut cx = Lowering::new(&model, &mut arena, operators, settings);
            cx.journal = Some(&mut journal);
            let layout = cx.lower_model().map_err(|problem| cx.load_error(problem))?;
            Ok((layout, report::blocks(&mut cx.workspace)))
        });
        let Journal { mut problems, band_times, rows, kernels } = journal;
        match outcome {
            Err(LoadError { problem: Problem::ArenaTooSmall { needed, .. }, .. }) => {
                room = (needed as usize).max(2 * room);
            }
            Ok((layout, blocks)) if problems.is_empty() => {
                let plan = AlignedBytes::new(&arena[..layout.plan]);
                return Ok(Prepared {
                    model,
                    file_len,
                    operators,
                    plan,
                    layout,
                    kernels,
                    rows,
                    blocks,
                    band_times,
                });
            }
            outcome => {
                let last = outcome.err().filter(|error| is_news(&problems, error.problem));
                problems.extend(last);
                return Err(problems);
            }
        }
    }
}

/// Whether a problem is more than a consequence of the earlier ones.
fn is_news(earlier: &[LoadError], problem: Problem) -> bool {
    earlier.is_empty() || !matches!(problem, Problem::DynamicShape(_) | Problem::NotWritten(_))
}

impl Lowering<'_> {
    /// Notes an operator's problem and gives its outputs their stored shapes, so that the operators
    /// after it can be checked too. Returns false if prepare must stop instead.
    pub(crate) fn carry_on_after(&mut self, problem: Problem, node: Option<Node<'_>>) -> bool {
        if self.journal.is_none()
            || matches!(problem, Problem::ArenaTooSmall { .. } | Problem::Limit(_))
        {
            return false;
        }
        let error = self.load_error(problem);
        if let Some(Journal { problems, .. }) = &mut self.journal
            && is_news(problems, problem)
            && !problems.contains(&error)
        {
            problems.push(error);
        }
        let Some(node) = node else { return true };
        for (position, &index) in node.stored.outputs.iter().enumerate() {
            let is_static = |signature: &[i32]| !signature.contains(&-1);
            let stored = node.graph.stored.tensor(index).map(|t| t.shape_signature());
            if let (Ok(true), Ok(output)) =
                (stored.map(is_static), node.declared(Slot::Output(position as u16)))
            {
                // It fails if the operator got as far as this output, which then stands.
                let _ = self.output(&node, position, output.dtype, &output.shape);
            } else {
                self.defer(node.graph, index, node.index);
            }
        }
        true
    }
}
