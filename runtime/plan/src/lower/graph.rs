//! Walks a subgraph. A subgraph is lowered afresh at each place that calls it, into the one chain
//! of steps.

use super::{Lowering, Tensor};
use crate::error::{Problem, Result, Site, Slot};
use crate::limits::Limit;
use crate::operator::{MAX_ROWS, Operator};
use crate::ops::basic::{self, Tap};
use crate::tflite::{Model, Opcode, Options, OptionsKind, StoredOperator, Subgraph};
use bytemuck::Zeroable;

/// The largest constant that is folded on the device, where it costs RAM. Shapes are this small.
const FOLDED_BYTES: u32 = 128;

/// Bounds the time that calls of large subgraphs can take.
const MAX_TENSOR_RECORDS: usize = 16 * Limit::Tensors.max() as usize;

/// A subgraph that is being lowered.
pub struct Graph<'g> {
    pub(crate) model: &'g Model<'g>,
    /// The subgraph in the file.
    pub stored: Subgraph<'g>,
    pub(super) index: u16,
    /// Where its tensor records start.
    pub(super) base: usize,
    caller: Option<&'g Graph<'g>>,
}

impl<'g> Graph<'g> {
    /// One of its operators.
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

    /// What the file says of a tensor: the type and quantisation, and a shape that may be a
    /// placeholder. It has no data.
    pub fn declared(&self, slot: Slot) -> Result<Tensor<'g>> {
        Tensor::stored(&self.graph.stored, self.tensor_index(slot)?, slot)
    }

    pub(super) fn tensor_index(&self, slot: Slot) -> Result<i32> {
        let (list, index) = match slot {
            Slot::Input(index) => (self.stored.inputs, index),
            Slot::Output(index) => (self.stored.outputs, index),
            Slot::Intermediate(index) => (self.stored.intermediates()?, index),
        };
        list.get(usize::from(index)).copied().filter(|&i| i != -1).ok_or(Problem::Missing(slot))
    }

    /// The first of the row's type rules that this operator breaks, and its position.
    fn broken_rule(&self, row: &Operator) -> Result<Option<(usize, Problem)>> {
        for (position, &(slot, types)) in row.types.iter().enumerate() {
            let Ok(index) = self.tensor_index(slot) else { continue };
            let found = self.graph.stored.tensor(index)?.dtype()?;
            if !types.contains(found) {
                return Ok(Some((position, Problem::UnsupportedType { slot, found })));
            }
        }
        Ok(None)
    }
}

/// Offered each operator of a subgraph before its own lowering. Returns whether it lowered it.
pub type Rewrite = fn(&mut Lowering<'_>, &Node<'_>) -> Result<bool>;

impl Lowering<'_> {
    /// Starts on a subgraph, with nothing written. A caller can have one open at a time.
    pub fn open<'g>(
        &mut self,
        model: &'g Model<'g>,
        index: i32,
        caller: Option<&'g Graph<'g>>,
    ) -> Result<Graph<'g>> {
        let stored = model.subgraph(index as usize)?;
        for (depth, active) in core::iter::successors(caller, |graph| graph.caller).enumerate() {
            if i32::from(active.index) == index {
                return Err(Problem::Invalid("a subgraph calls itself"));
            }
            Limit::SubgraphDepth.check(depth + 2)?;
        }
        self.work[0] += stored.operator_count();
        self.work[1] += stored.tensor_count() + stored.inputs.len() + stored.outputs.len();
        Limit::Operators.check(self.work[0])?;
        if self.work[1] > MAX_TENSOR_RECORDS {
            return Err(Problem::Limit(Limit::Tensors));
        }

        let base = caller.map_or(0, |caller| caller.base + caller.stored.tensor_count());
        let graph = Graph { model, stored, index: index as u16, base, caller };
        for tensor in 0..stored.tensor_count() {
            *self.workspace.tensor(base + tensor) = Zeroable::zeroed();
        }
        self.count_reads(&graph, stored.outputs, 1);
        for index in 0..stored.operator_count() {
            // A faulty operator is reported when its turn comes.
            if let Ok(operator) = self.model.operator(&stored, index) {
                self.count_reads(&graph, operator.inputs, 1);
            }
        }
        Ok(graph)
    }

    pub(crate) fn count_reads(&mut self, graph: &Graph<'_>, tensors: &[i32], change: i16) {
        for &tensor in tensors {
            if let Ok(record) = self.record(graph, tensor)
                && record.reads_left != u16::MAX
            {
                record.reads_left = record.reads_left.saturating_add_signed(change);
            }
        }
    }

    /// Lowers the operators of a subgraph whose inputs are bound.
    pub fn lower_graph(&mut self, graph: &Graph<'_>, rewrite: Option<Rewrite>) -> Result<()> {
        let caller = self.current;
        self.absorbed_until = 0;
        for index in 0..graph.stored.operator_count() {
            let node = graph.node(index);
            let opcode = node.as_ref().ok().map(Node::opcode);
            let site = Site { subgraph: graph.index, index: index as u16, opcode };
            self.current.0 = site;
            if let Err(problem) = node.and_then(|node| self.lower_node(&node, rewrite)) {
                let name = node.map_or(&[][..], |node| node.stored.custom_name);
                let name = self.model.file.get(self.model_range(name)).unwrap_or_default();
                self.failure.get_or_insert((site, name));
                #[cfg(feature = "host")]
                if self.carry_on_after(problem, node.ok()) {
                    continue;
                }
                return Err(problem);
            }
        }
        (self.current, self.absorbed_until) = (caller, 0);
        Ok(())
    }

    fn lower_node(&mut self, node: &Node<'_>, rewrite: Option<Rewrite>) -> Result<()> {
        if node.index >= self.absorbed_until {
            let caller_row = self.current.1;
            if !rewrite.map_or(Ok(false), |rewrite| rewrite(self, node))? {
                let outcome = self.lower_by_row(node);
                (self.folding, self.current.1) = (false, caller_row);
                outcome?;
            }
            if self.settings.layer_by_layer {
                self.emit_taps(node)?;
            }
        }
        self.count_reads(node.graph, node.stored.inputs, -1);
        Ok(())
    }

    fn lower_by_row(&mut self, node: &Node<'_>) -> Result<()> {
        let row = self.find_row(node)?;
        self.current.1 = row as u16 + 1;
        #[cfg(feature = "host")]
        if let Some(journal) = &mut self.journal {
            journal.rows.insert(row);
        }
        let lower = self.operators[row].lower;
        let Some(input_bytes) = self.constant_input_bytes(node) else { return lower(self, node) };
        let (index, output) = (node.stored.outputs[0], node.declared(Slot::Output(0))?);
        if node.graph.stored.tensor(index)?.is_variable() {
            // This gives a state its first value, so it must not happen on every run.
            return self.once(node.graph.written_key(index), &mut |cx| lower(cx, node));
        }
        // At build time anything is folded that does not take more flash so.
        let allowed = if self.at_build_time() { input_bytes } else { 0 };
        self.folding = output.dtype.bytes(output.count()) <= allowed.max(FOLDED_BYTES);
        lower(self, node)
    }

    fn find_row(&self, node: &Node<'_>) -> Result<usize> {
        let mut nearest = (0, Problem::UnsupportedOperator);
        for (index, row) in self.operators.iter().enumerate().take(MAX_ROWS) {
            if row.opcode == node.opcode() && row.custom_name.as_bytes() == node.stored.custom_name
            {
                match node.broken_rule(row)? {
                    None if row.when.is_none_or(|applies| applies(node)) => return Ok(index),
                    None => nearest = (usize::MAX, Problem::UnsupportedOperator),
                    Some(broken) if broken.0 >= nearest.0 => nearest = broken,
                    Some(_) => {}
                }
            }
        }
        Err(nearest.1)
    }

    /// The size of the inputs, if the outputs follow from constants alone.
    fn constant_input_bytes(&mut self, node: &Node<'_>) -> Option<u32> {
        use Opcode::*;
        let may_have_state = matches!(
            node.opcode(),
            CUSTOM | CALL | CALL_ONCE | IF | WHILE | STABLEHLO_COMPOSITE | VAR_HANDLE
        );
        if may_have_state || node.output_count() == 0 {
            return None;
        }
        let mut inputs = node.stored.inputs.iter().filter(|&&tensor| tensor != -1);
        inputs.try_fold(0u32, |sum, &i| Some(sum.saturating_add(self.constant_len(node.graph, i)?)))
    }

    /// Shows an observer each output that has bytes.
    fn emit_taps(&mut self, node: &Node<'_>) -> Result<()> {
        for &index in node.stored.outputs {
            if let Ok(tensor) = self.value(node.graph, index, Slot::Output(0)) {
                let tap = Tap { info: tensor.info(), tensor: index as u32 };
                self.emit(basic::TAP, &tap, &[tensor.data], &[])?;
            }
        }
        Ok(())
    }

    /// The operator after `op`, if it is the only reader of `op`'s one output and the two may be
    /// fused. To fuse them, call [`absorb`](Self::absorb) and write that operator's output instead.
    pub fn sole_reader<'g>(&mut self, op: &Node<'g>) -> Option<Node<'g>> {
        let &[output] = op.stored.outputs else { return None };
        let next = op.graph.node(op.index + 1).ok()?;
        let is_sole = self.record(op.graph, output).ok()?.reads_left == 1
            && next.stored.inputs.contains(&output)
            && !op.graph.stored.tensor(output).ok()?.is_variable();
        (is_sole && !self.settings.layer_by_layer && !self.folding).then_some(next)
    }

    /// Skips the lowering of an operator that [`sole_reader`](Self::sole_reader) gave.
    pub fn absorb(&mut self, next: &Node<'_>) {
        self.absorbed_until = next.index + 1;
    }
}
