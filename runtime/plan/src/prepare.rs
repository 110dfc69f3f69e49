//! Makes the plan for a model, at the head of an arena.

use crate::dtype::DType;
use crate::error::{LoadError, Problem, Result, Slot};
use crate::limits::Limit;
use crate::lower::{Graph, Lowering, Tensor};
use crate::operator::Operator;
use crate::plan::{END, Entry, Header, Operand, Port, Space};
use crate::tflite::{Model, Signature};
use core::mem::offset_of;
use core::ops::Range;

pub use crate::lower::{Frames, InputShapes, Settings, Taps};

/// The sizes in bytes of the parts of an arena, in their order. Each is aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The plan.
    pub plan: usize,
    /// What outlives a run.
    pub state: usize,
    /// The tensors and the kernels' scratch.
    pub scratch: usize,
    /// The peak that loading itself used.
    pub loading: usize,
}

impl Layout {
    /// The smallest arena that the model loads and runs in.
    pub fn arena(&self) -> usize {
        self.loading.max(self.plan + self.state + self.scratch)
    }
}

/// Writes the plan at the start of `arena`, which must be aligned.
///
/// The caller must check that the arena is also large enough for the state and scratch. If the
/// error is `ArenaTooSmall`, the caller fills in its `found`.
pub fn prepare(
    model: &[u8],
    arena: &mut [u8],
    operators: &[Operator],
    settings: &Settings<'_>,
) -> Result<Layout, LoadError> {
    let model = Model::open(model)?;
    let mut cx = Lowering::new(&model, arena, operators, settings);
    cx.lower_model().map_err(|problem| cx.load_error(problem))
}

/// As [`prepare`], telling `listener` what it decides. The plan is of no use if the listener has
/// been told of a refused operator.
#[cfg(feature = "host")]
pub fn prepare_with_listener(
    model: &[u8],
    arena: &mut [u8],
    operators: &[Operator],
    settings: &Settings<'_>,
    listener: &mut dyn crate::lower::Listener,
) -> Result<Layout, LoadError> {
    let model = Model::open(model)?;
    let mut cx = Lowering::new(&model, arena, operators, settings);
    cx.listener = Some(listener);
    cx.lower_model().map_err(|problem| cx.load_error(problem))
}

/// Finds the next entry point of a model, as the index of a signature. The signatures of the first
/// subgraph come first. If that subgraph has none, an index past the last signature stands for it.
#[inline(never)]
fn next_entry(
    model: &Model<'_>,
    settings: &Settings<'_>,
    search: &mut EntrySearch,
) -> Option<usize> {
    let count = search.signatures;
    while search.position <= 2 * count {
        let is_first_pass = search.position <= count;
        let index = search.position - if is_first_pass { 0 } else { count + 1 };
        search.position += 1;
        let signature = model.signature(index);
        let is_wanted = match settings.signature {
            Some(key) => index < count && key.as_bytes() == signature.key(),
            None => index < count || search.found == 0,
        };
        if is_wanted && (signature.subgraph() == 0) == is_first_pass {
            search.found += 1;
            return Some(index);
        }
    }
    None
}

struct EntrySearch {
    /// How many the model has.
    signatures: usize,
    position: usize,
    found: usize,
}

impl Lowering<'_> {
    #[inline(always)]
    fn lower_model(&mut self) -> Result<Layout> {
        let mut search =
            EntrySearch { signatures: self.model.signature_count(), position: 0, found: 0 };
        self.start_plan(&mut search)?;
        (search.position, search.found) = (0, 0);
        while search.found < self.workspace.header()?.entries.into()
            && let Some(signature) = next_entry(self.model, self.settings, &mut search)
        {
            self.lower_entry(Entry::offset(search.found - 1), signature)?;
        }
        self.finish_plan()
    }

    #[inline(never)]
    fn start_plan(&mut self, search: &mut EntrySearch) -> Result<()> {
        while next_entry(self.model, self.settings, search).is_some() {}
        if search.found == 0 {
            return Err(Problem::UnknownSignature);
        }
        self.workspace.add_tensors(self.model.tensor_count())?;
        self.workspace.append(Entry::offset(search.found) as usize)?;
        let header = self.workspace.header()?;
        (header.entries, header.keeps_inputs) =
            (search.found as u16, self.settings.keep_inputs.into());
        Ok(())
    }

    #[inline(never)]
    fn finish_plan(&mut self) -> Result<Layout> {
        self.workspace.header()?.scratch_bytes = self.workspace.place_buffers()?;
        #[cfg(feature = "host")]
        self.report_placement()?;
        let Header { entries, state_bytes, scratch_bytes, .. } = *self.workspace.header()?;
        for index in 0..entries.into() {
            let entry = *self.workspace.record::<Entry>(Entry::offset(index))?;
            self.each_scratch_operand(entry.start, &mut Self::resolve)?;
            for port in 0..entry.inputs + entry.outputs {
                self.resolve(entry.port(port) + offset_of!(Port, data) as u32)
                    .ok_or(Problem::BrokenPlan)?;
            }
        }
        let layout = Layout {
            plan: self.workspace.plan().len(),
            state: state_bytes as usize,
            scratch: scratch_bytes as usize,
            loading: self.workspace.peak(),
        };
        Limit::Bytes.check(layout.arena())?;
        Ok(layout)
    }

    /// Turns the buffer number in the operand at `at` into the buffer's offset.
    #[inline(never)]
    fn resolve(&mut self, at: u32) -> Option<()> {
        let operand = *self.workspace.record::<Operand>(at).ok()?;
        if operand.space() == Space::Scratch {
            let offset = self.workspace.buffer(operand.offset()).ok()?.offset;
            *self.workspace.record(at).ok()? = Operand::new(Space::Scratch, offset, operand.len);
        }
        Some(())
    }

    /// Fills in the entry at `at`.
    #[inline(always)]
    fn lower_entry(&mut self, at: u32, signature: usize) -> Result<()> {
        let signature = self.model.signature(signature);
        let graph = self.open(self.model, signature.subgraph(), None)?;
        self.start_entry(at, &graph, &signature)?;
        self.lower_graph(&graph, None)?;
        self.finish_entry(at, &graph, &signature)
    }

    #[inline(never)]
    fn start_entry(&mut self, at: u32, graph: &Graph<'_>, signature: &Signature<'_>) -> Result<()> {
        let (inputs, outputs) =
            (graph.stored.inputs.len() as u32, graph.stored.outputs.len() as u32);
        let ports = self.workspace.append((inputs + outputs) as usize * size_of::<Port>())?;
        let entry =
            Entry { key: self.model_operand(signature.key()), start: END, ports, inputs, outputs };
        *self.workspace.record(at)? = entry;
        self.link = at + offset_of!(Entry, start) as u32;
        (0..inputs).try_for_each(|port| self.add_port(graph, &entry, port, signature))?;
        self.keep_ports_live(&entry, 0..inputs, ports).ok_or(Problem::BrokenPlan)
    }

    #[inline(never)]
    fn finish_entry(
        &mut self,
        at: u32,
        graph: &Graph<'_>,
        signature: &Signature<'_>,
    ) -> Result<()> {
        let entry = *self.workspace.record::<Entry>(at)?;
        let end = entry.inputs + entry.outputs;
        (entry.inputs..end).try_for_each(|port| self.add_port(graph, &entry, port, signature))?;
        self.hold_outputs.take().map_or(Ok(()), |hold| hold(self, graph, at))?;
        let first_kept = if self.settings.keep_inputs { 0 } else { entry.inputs };
        self.keep_ports_live(&entry, first_kept..end, self.workspace.plan().len() as u32 - 1)
            .ok_or(Problem::BrokenPlan)
    }

    #[inline(never)]
    fn keep_ports_live(&mut self, entry: &Entry, mut ports: Range<u32>, time: u32) -> Option<()> {
        ports.try_for_each(|port| {
            let data = self.workspace.record::<Port>(entry.port(port)).ok()?.data;
            self.workspace.mark_live(data, time)
        })
    }

    #[inline(never)]
    fn add_port(
        &mut self,
        graph: &Graph<'_>,
        entry: &Entry,
        port: u32,
        signature: &Signature<'_>,
    ) -> Result<()> {
        let is_input = port < entry.inputs;
        let (index, slot) = match port.checked_sub(entry.inputs) {
            None => (graph.stored.inputs.get(port as usize), Slot::Input(port as u16)),
            Some(output) => {
                (graph.stored.outputs.get(output as usize), Slot::Output(output as u16))
            }
        };
        let index = index.copied().unwrap_or(-1);
        let tensor = &mut Tensor::blank();
        tensor.read(&graph.stored, index, slot)?;
        if let Some(shapes) = &self.settings.input_shapes
            && self.workspace.record::<Entry>(Entry::offset(0))?.ports == entry.ports
        {
            shapes.apply(graph, port, tensor)?;
        }
        if is_input && !graph.is_variable(index) {
            if let Some(frames) = &self.settings.frames {
                frames.apply(graph, tensor)?;
            }
            self.allocate(graph, tensor, !self.settings.keep_inputs)?;
        } else {
            self.look_up(graph, tensor)?;
        }
        if tensor.dtype.size() == 0 {
            return Err(Problem::UnsupportedType { slot, found: tensor.dtype });
        }
        if tensor.is_quantized() && matches!(tensor.dtype, DType::I8 | DType::U8 | DType::I16) {
            tensor.scales(tensor.quantization.axis as usize)?;
            tensor.zero_point(0)?;
        }
        let own_name = || graph.stored.known_tensor(index).name();
        let name = self.model_operand(signature.name_of(index, is_input).unwrap_or_else(own_name));
        *self.workspace.record(entry.port(port))? =
            Port { data: tensor.data, name, info: tensor.info() };
        Ok(())
    }
}
