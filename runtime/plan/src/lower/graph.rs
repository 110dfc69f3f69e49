//! Lowers a subgraph's operators in order. A subgraph is inlined: it is lowered again at each place
//! that calls it, into the same chain of steps.

use super::{CurrentOperator, Lower, Lowering, Operator, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result, Site, Slot};
use crate::kernel::MAX_ROWS;
use crate::kernel::basic::{self, Tap};
use crate::limits::Limit;
use crate::tflite::{Model, Opcode, Options, OptionsKind, StoredOperator, Subgraph};
use bytemuck::Zeroable;

/// The largest result that the loader constant-folds, because on the device it costs RAM. This is
/// enough for shape arithmetic. The compiler has a pass that folds larger results.
pub(super) const FOLDED_BYTES: u32 = 128;

/// Bounds the time that calls of large subgraphs can take.
const MAX_TENSOR_RECORDS: usize = 16 * Limit::Tensors.max() as usize;

/// A subgraph that is being lowered.
pub struct Graph<'g> {
    pub(crate) model: &'g Model<'g>,
    /// The subgraph in the file.
    pub stored: Subgraph<'g>,
    pub(crate) index: u16,
    /// Where its tensor records start.
    pub(super) base: usize,
    caller: Option<&'g Graph<'g>>,
}

impl<'g> Graph<'g> {
    /// Whether a tensor keeps its value from one run to the next.
    #[inline(never)]
    pub(crate) fn is_variable(&self, tensor: i32) -> bool {
        self.stored.known_tensor(tensor).is_variable()
    }

    /// One of its operators.
    #[inline(never)]
    pub fn node(&'g self, index: usize) -> Result<Node<'g>> {
        Ok(Node { graph: self, index, stored: self.model.operator(&self.stored, index)? })
    }
}

/// An operator of the model.
#[derive(Clone, Copy)]
pub struct Node<'g> {
    /// Its subgraph.
    pub graph: &'g Graph<'g>,
    pub(crate) index: usize,
    /// The operator in the file.
    pub stored: StoredOperator<'g>,
}

impl<'g> Node<'g> {
    /// Which operator it is.
    pub fn opcode(&self) -> Opcode {
        self.stored.opcode
    }

    /// Whether it is this operator, in a version that this release knows. Code that lowers an
    /// operator without its row must ask this.
    #[inline(always)]
    pub(crate) fn is_known(&self, opcode: Opcode) -> bool {
        self.opcode() == opcode && self.stored.version <= opcode.newest_version()
    }

    /// The number of its inputs, absent ones included.
    pub fn input_count(&self) -> usize {
        self.stored.inputs.len()
    }

    /// The number of its outputs.
    pub fn output_count(&self) -> usize {
        self.stored.outputs.len()
    }

    /// Whether an optional input is there.
    pub fn has_input(&self, index: usize) -> bool {
        self.stored.inputs.get(index).is_some_and(|&tensor| tensor != -1)
    }

    /// Its options.
    pub fn options(&self, kind: OptionsKind) -> Result<Options<'g>> {
        self.stored.options(kind)
    }

    /// Its options, if it is a custom operator.
    pub fn custom_options(&self) -> &'g [u8] {
        self.graph.model.custom_options(&self.stored)
    }

    /// What the file says of a tensor: the type and quantisation, and a shape that may be a
    /// placeholder. It has no data.
    #[inline(never)]
    pub fn declared(&self, slot: Slot) -> Result<Tensor<'g>> {
        Tensor::build(|tensor| self.read_declared(tensor, slot))
    }

    /// [`declared`](Self::declared), in place.
    #[inline(never)]
    pub fn read_declared(&self, tensor: &mut Tensor<'g>, slot: Slot) -> Result<()> {
        tensor.read(
            &self.graph.stored,
            self.tensor_index(slot).ok_or(Problem::Missing(slot))?,
            slot,
        )
    }

    pub(super) fn tensor_index(&self, slot: Slot) -> Option<i32> {
        let (list, index) = match slot {
            Slot::Input(index) => (self.stored.inputs, index),
            Slot::Output(index) => (self.stored.outputs, index),
            Slot::Intermediate(index) => (self.stored.intermediates(), index),
        };
        list.get(usize::from(index)).copied().filter(|&i| i != -1)
    }

    /// The position of the first of the row's type rules that this operator breaks, and how.
    fn broken_rule(&self, row: &Operator) -> Option<(usize, Slot, DType)> {
        row.types.iter().enumerate().find_map(|(position, &(slot, types))| {
            // If the tensor cannot be read, the lowering reports that.
            let found = self.graph.stored.tensor(self.tensor_index(slot)?).ok()?.dtype().ok()?;
            (!types.contains(found)).then_some((position, slot, found))
        })
    }
}

/// When an operator's steps run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Schedule {
    EveryRun,
    /// Now: its inputs are constant.
    Folded,
    /// Once after each reset: it gives a variable its first value, from constants.
    Initial,
}

/// Called for each operator of a subgraph before its row is looked up. Returns true if it has
/// lowered the operator.
pub type Rewrite = fn(&mut Lowering<'_>, &Node<'_>) -> Result<bool>;

impl Lowering<'_> {
    /// Begins a subgraph, with all its tensors unwritten. A caller can have only one subgraph open
    /// at a time.
    #[inline(always)]
    pub fn open<'g>(
        &mut self,
        model: &'g Model<'g>,
        index: i32,
        caller: Option<&'g Graph<'g>>,
    ) -> Result<Graph<'g>> {
        let base = caller.map_or(0, |caller| caller.base + caller.stored.tensor_count());
        let stored = model.subgraph(index as usize)?;
        let graph = Graph { model, stored, index: index as u16, base, caller };
        self.clear_records(&graph)?;
        Ok(graph)
    }

    #[inline(never)]
    fn clear_records(&mut self, graph: &Graph<'_>) -> Result<()> {
        for (depth, active) in core::iter::successors(graph.caller, |g| g.caller).enumerate() {
            if active.index == graph.index {
                return Err(Problem::Invalid("a subgraph calls itself"));
            }
            Limit::SubgraphDepth.check(depth + 2)?;
        }
        let stored = &graph.stored;
        self.work.operators += stored.operator_count();
        self.work.tensor_records +=
            stored.tensor_count() + stored.inputs.len() + stored.outputs.len();
        Limit::Operators.check(self.work.operators)?;
        if self.work.tensor_records > MAX_TENSOR_RECORDS {
            return Err(Problem::Limit(Limit::Tensors));
        }
        self.records(graph).fill(Zeroable::zeroed());
        self.count_reads(graph, stored.outputs, 1);
        for index in 0..stored.operator_count() {
            self.count_reads(graph, stored.operator_inputs(index), 1);
        }
        Ok(())
    }

    pub(crate) fn count_reads(&mut self, graph: &Graph<'_>, tensors: &[i32], change: i16) {
        let records = self.records(graph);
        for &tensor in tensors {
            if let Some(record) = records.get_mut(tensor as usize)
                && record.reads_left != u16::MAX
            {
                record.reads_left = record.reads_left.saturating_add_signed(change);
            }
        }
    }

    /// Lowers the operators of a subgraph whose inputs are bound.
    #[inline(never)]
    pub fn lower_graph(&mut self, graph: &Graph<'_>, rewrite: Option<Rewrite>) -> Result<()> {
        let caller = self.current;
        self.fused_until = 0;
        for index in 0..graph.stored.operator_count() {
            let site = Site { subgraph: graph.index, index: index as u16, opcode: None };
            self.current = CurrentOperator { site, row: caller.row };
            let outcome = self.lower_node(graph, index, rewrite);
            self.folding = false;
            if let Err(problem) = outcome {
                self.note_failure(graph, index);
                #[cfg(feature = "host")]
                if self.skip_refused(problem, graph.node(index).ok()) {
                    continue;
                }
                return Err(problem);
            }
            self.count_reads(graph, graph.stored.operator_inputs(index), -1);
        }
        (self.current, self.fused_until) = (caller, 0);
        Ok(())
    }

    #[inline(never)]
    fn note_failure(&mut self, graph: &Graph<'_>, index: usize) {
        let mut stored = StoredOperator::BLANK;
        let is_known = graph.model.read_operator(&mut stored, &graph.stored, index).is_ok();
        let site = Site {
            subgraph: graph.index,
            index: index as u16,
            opcode: is_known.then_some(stored.opcode),
        };
        let name = self.model_operand(stored.custom_name);
        self.failure.get_or_insert((site, name));
    }

    #[inline(always)]
    fn lower_node(
        &mut self,
        graph: &Graph<'_>,
        index: usize,
        rewrite: Option<Rewrite>,
    ) -> Result<()> {
        let node = &mut Node { graph, index, stored: StoredOperator::BLANK };
        graph.model.read_operator(&mut node.stored, &graph.stored, index)?;
        self.current.site.opcode = Some(node.opcode());
        if index < self.fused_until || rewrite.map_or(Ok(false), |rewrite| rewrite(self, node))? {
            return Ok(());
        }
        let lower = self.choose_row(node)?;
        match self.schedule(node) {
            Schedule::Initial => {
                let variable = node.stored.outputs.first().copied().unwrap_or_default();
                self.once(graph.written_key(variable), &mut |cx| lower(cx, node))
            }
            schedule => {
                self.folding = schedule == Schedule::Folded;
                lower(self, node)
            }
        }?;
        self.folding = false;
        self.settings.layer_by_layer.map_or(Ok(()), |taps| taps.0(self, node))
    }

    /// Finds the first row that matches the operator, and makes it the current row.
    #[inline(never)]
    pub(crate) fn choose_row(&mut self, node: &Node<'_>) -> Result<Lower> {
        let mut nearest = (0, Problem::UnsupportedOperator);
        for (index, row) in self.operators.iter().enumerate().take(MAX_ROWS) {
            if row.opcode != node.opcode() || row.custom_name.as_bytes() != node.stored.custom_name
            {
                continue;
            }
            if node.stored.version > row.newest_version {
                return Err(Problem::OperatorVersion { newest: row.newest_version });
            }
            match node.broken_rule(row) {
                None if row.when.is_none_or(|applies| applies(self, node)) => {
                    #[cfg(feature = "host")]
                    self.notify(|listener| listener.row_chosen(index));
                    self.current.row = index as u16 + 1;
                    return Ok(row.lower);
                }
                // A row for all types says nothing about which types are missing.
                None if row.types.is_empty() => {}
                None => nearest = (usize::MAX, Problem::UnsupportedOperator),
                Some((position, slot, found)) if position >= nearest.0 => {
                    nearest = (position, Problem::UnsupportedType { slot, found });
                }
                Some(_) => {}
            }
        }
        Err(nearest.1)
    }

    #[inline(never)]
    fn schedule(&mut self, node: &Node<'_>) -> Schedule {
        use Opcode::*;
        let may_have_state = matches!(
            node.opcode(),
            CUSTOM | CALL | CALL_ONCE | IF | WHILE | STABLEHLO_COMPOSITE | VAR_HANDLE
        );
        let mut of_constants = || {
            let mut inputs = node.stored.inputs.iter().filter(|&&tensor| tensor != -1);
            inputs.try_for_each(|&index| self.constant_len(node.graph, index).map(|_| ()))?;
            let mut output = Tensor::blank();
            node.read_declared(&mut output, Slot::Output(0)).ok()?;
            if node.graph.is_variable(output.index) {
                return Some(Schedule::Initial);
            }
            (output.byte_len() <= FOLDED_BYTES).then_some(Schedule::Folded)
        };
        if may_have_state {
            Schedule::EveryRun
        } else {
            of_constants().unwrap_or(Schedule::EveryRun)
        }
    }

    /// Shows an observer each output that has bytes.
    pub(crate) fn emit_taps(&mut self, node: &Node<'_>) -> Result<()> {
        for &index in node.stored.outputs {
            let mut tensor = Tensor::blank();
            if self.read_value(&mut tensor, node.graph, index, Slot::Output(0)).is_ok() {
                let tap = Tap { info: tensor.info(), tensor: index as u32 };
                self.emit(basic::TAP, &tap, &[tensor.data], &[])?;
            }
        }
        Ok(())
    }

    /// The operator after `op`, if it is the only reader of `op`'s one output and the two may be
    /// fused. To fuse them, call [`fuse`](Self::fuse) and write that operator's output instead.
    // Not inlined, so that its variables are off the stack while its caller makes the output.
    #[inline(never)]
    pub fn sole_reader<'g>(&mut self, op: &Node<'g>) -> Option<Node<'g>> {
        let &[output] = op.stored.outputs else { return None };
        let next = op.graph.node(op.index + 1).ok()?;
        let is_sole = self.record(op.graph, output)?.reads_left == 1
            && next.stored.inputs.contains(&output)
            && !op.graph.is_variable(output);
        (is_sole && self.settings.layer_by_layer.is_none() && !self.folding).then_some(next)
    }

    /// Skips the lowering of an operator that [`sole_reader`](Self::sole_reader) gave.
    pub fn fuse(&mut self, next: &Node<'_>) {
        self.fused_until = next.index + 1;
    }
}
