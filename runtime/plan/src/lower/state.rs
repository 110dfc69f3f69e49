//! Memory that outlives a run. A reset sets all of it to zero.

use super::{Graph, Label, Lowering, Node, Tensor};
use crate::dtype::DType;
use crate::error::{Problem, Result};
use crate::limits::Limit;
use crate::plan::{ALIGN, END, Entry, Operand, Port, Space, StateRecord};

/// Names a piece of state in terms of the model alone.
///
/// Saved states hold these keys and the bytes behind them, so neither the numbering nor the layout
/// of a piece may change without a migration. `docs/state.md` gives the format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StateKey(pub u64);

impl StateKey {
    const VARIABLE: u8 = 1;
    const VARIABLE_WRITTEN: u8 = 2;
    const OPERATOR: u8 = 3;
    const RESOURCE: u8 = 4;
    const CALLED_ONCE: u8 = 5;
    const HELD_OUTPUT: u8 = 6;
    #[cfg(feature = "host")]
    const WINDOW: u8 = 7;

    fn new(kind: u8, subgraph: u16, index: u32) -> Self {
        Self(u64::from(kind) << 60 | u64::from(subgraph) << 32 | u64::from(index))
    }

    /// State that is private to an operator; `piece` tells its pieces apart.
    pub fn operator(op: &Node<'_>, piece: u16) -> Self {
        Self::new(Self::OPERATOR, op.graph.index, u32::from(piece) << 16 | op.index as u32)
    }

    /// The same key, with an operator's index replaced by `renumber(subgraph, index)`.
    #[cfg(feature = "host")]
    pub fn with_operator(self, renumber: impl FnOnce(usize, usize) -> usize) -> Self {
        if self.0 >> 60 != u64::from(Self::OPERATOR) {
            return self;
        }
        let index = renumber(usize::from((self.0 >> 32) as u16), usize::from(self.0 as u16));
        Self(self.0 & !0xffff | index as u64)
    }

    /// The rows that a compiled model with a `hop` keeps. The hash says which rows those are.
    #[cfg(feature = "host")]
    pub fn window(layout_hash: u64) -> Self {
        Self(u64::from(Self::WINDOW) << 60 | layout_hash >> 4)
    }

    pub(crate) fn resource(name_hash: u64) -> Self {
        Self(u64::from(Self::RESOURCE) << 60 | name_hash >> 4)
    }

    pub(crate) fn called_once(subgraph: u16) -> Self {
        Self::new(Self::CALLED_ONCE, subgraph, 0)
    }
}

impl Graph<'_> {
    /// The flag that says that a variable tensor has had its first value.
    pub(super) fn written_key(&self, tensor: i32) -> StateKey {
        StateKey::new(StateKey::VARIABLE_WRITTEN, self.index, tensor as u32)
    }
}

impl Lowering<'_> {
    /// A piece of state. The same key gives the same piece.
    pub fn state(&mut self, key: StateKey, bytes: u32) -> Result<Operand> {
        let record = self.state_record(key)?;
        self.sized_state(record, bytes)
    }

    /// The offset of the record for a key. A new record has no bytes yet. The records form a search
    /// tree, so that loading stays linear in their number.
    pub(crate) fn state_record(&mut self, StateKey(key): StateKey) -> Result<u32> {
        let (mut at, mut parent, mut bits) = (self.workspace.header()?.state_records, END, key);
        let mut branch = 0;
        while at != END {
            let record = self.workspace.record::<StateRecord>(at)?;
            if record.key == key {
                return Ok(at);
            }
            (parent, branch, bits) = (at, bits as usize & 1, bits >> 1);
            at = record.branches[branch];
        }
        let at = self.workspace.append(size_of::<StateRecord>())?;
        // In the list, a record follows its parent.
        let link = if parent == END {
            &mut self.workspace.header()?.state_records
        } else {
            let parent = self.workspace.record::<StateRecord>(parent)?;
            parent.branches[branch] = at;
            &mut parent.next
        };
        let next = core::mem::replace(link, at);
        let record = self.workspace.record::<StateRecord>(at)?;
        (record.key, record.next) = (key, next);
        Ok(at)
    }

    pub(crate) fn sized_state(&mut self, record: u32, bytes: u32) -> Result<Operand> {
        if self.folding {
            return Err(Problem::Invalid("the operator's state is a constant"));
        }
        let mut data = self.workspace.record::<StateRecord>(record)?.data;
        if data == Operand::NONE {
            let used = &mut self.workspace.header()?.state_bytes;
            Limit::Bytes.check(used.saturating_add(bytes) as usize)?;
            data = Operand::new(Space::State, *used, bytes);
            *used += bytes.next_multiple_of(ALIGN as u32);
            self.workspace.record::<StateRecord>(record)?.data = data;
        }
        if data.len == bytes {
            Ok(data)
        } else {
            Err(Problem::Invalid("a variable changes its size"))
        }
    }

    /// Emits steps that run only the first time that they are reached after a reset.
    #[inline(always)]
    pub fn once(
        &mut self,
        key: StateKey,
        steps: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let skip = self.start_once(key)?;
        steps(self)?;
        self.end_once(key, skip)
    }

    #[inline(never)]
    fn start_once(&mut self, key: StateKey) -> Result<Label> {
        let done = self.state(key, 1)?;
        self.jump(done, true)
    }

    #[inline(never)]
    fn end_once(&mut self, key: StateKey, skip: Label) -> Result<()> {
        let done = self.state(key, 1)?;
        self.fill(done, 1, 1)?;
        self.jump_here(skip)
    }

    /// Declares that a step may return [`Flow::Stop`](crate::plan::Flow::Stop). The model's outputs
    /// then keep the values of the last complete run. Before there is one, they hold their zero
    /// points.
    pub fn may_stop(&mut self) {
        self.hold_outputs = Some(hold_outputs);
    }

    /// Gives a variable tensor its state.
    #[inline(never)]
    pub(super) fn make_variable(
        &mut self,
        graph: &Graph<'_>,
        tensor: &mut Tensor<'_>,
    ) -> Result<()> {
        tensor.expect_sized()?;
        let key = StateKey::new(StateKey::VARIABLE, graph.index, tensor.index as u32);
        tensor.data = self.state(key, tensor.byte_len())?;
        self.store(graph, tensor, false)
    }

    /// For a variable that is read before it is written: after a reset it holds `stored`, or else
    /// its zero point.
    #[inline(never)]
    pub(super) fn initialise_variable(
        &mut self,
        graph: &Graph<'_>,
        tensor: &Tensor<'_>,
        stored: &[u8],
    ) -> Result<()> {
        let zero = if tensor.dtype == DType::I8 { tensor.zero_point(0)? } else { 0 };
        let has_content = stored.iter().any(|&byte| byte != 0);
        if !has_content && zero == 0 {
            return Ok(());
        }
        // As `once`, without its frame: this is the peak of the stack when an LSTM is loaded.
        let key = graph.written_key(tensor.index);
        let skip = self.start_once(key)?;
        if has_content {
            self.copy_same_size(self.model_operand(stored), tensor.data)?;
        } else {
            self.fill(tensor.data, zero.into(), 1)?;
        }
        self.end_once(key, skip)
    }
}

/// Takes the offset of an entry that has been lowered.
pub(crate) type HoldOutputs = fn(&mut Lowering<'_>, &Graph<'_>, u32) -> Result<()>;

/// Moves an entry's outputs into the state.
fn hold_outputs(cx: &mut Lowering<'_>, graph: &Graph<'_>, at: u32) -> Result<()> {
    let entry = *cx.workspace.record::<Entry>(at)?;
    let outputs =
        (0..entry.outputs).map(|position| (position, entry.port(entry.inputs + position)));
    for (position, port) in outputs.clone() {
        let data = cx.workspace.record::<Port>(port)?.data;
        let held =
            cx.state(StateKey::new(StateKey::HELD_OUTPUT, graph.index, position), data.len)?;
        cx.copy(data, held)?;
        cx.workspace.record::<Port>(port)?.data = held;
    }
    // These steps go before all the others.
    cx.link = at + core::mem::offset_of!(Entry, start) as u32;
    let first = *cx.workspace.record::<u32>(cx.link)?;
    cx.once(StateKey::new(StateKey::HELD_OUTPUT, graph.index, u32::MAX), &mut |cx| {
        outputs.clone().try_for_each(|(_, port)| {
            let Port { data, info, .. } = *cx.workspace.record(port)?;
            cx.fill(data, info.zero_point.into(), info.dtype().size())
        })
    })?;
    *cx.workspace.record(cx.link)? = first;
    Ok(())
}
