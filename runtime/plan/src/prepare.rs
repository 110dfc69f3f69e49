//! Makes the plan for a model, at the head of an arena.

use crate::dtype::DType;
use crate::error::{LoadError, Problem, Result, Slot};
use crate::limits::Limit;
use crate::lower::{Graph, Lowering, StateKey, Tensor};
use crate::operator::Operator;
use crate::plan::{Entry, Header, Operand, Port, Space};
use crate::tflite::{Model, Signature};
use crate::workspace::Workspace;
use core::mem::offset_of;
use core::num::NonZeroU32;
use goldcrest_kernels::isa::Isa;

/// What to plan for.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// The core. Only the host can plan for another than its own.
    pub isa: Isa,
    /// Use only the plain kernels.
    pub plain_kernels: bool,
    /// The plan will be in flash, with the weights that it uses. For the host only.
    pub build_time: bool,
    /// Do not let a run overwrite its inputs.
    pub keep_inputs: bool,
    /// Fuse nothing, and show an observer every operator's outputs.
    pub layer_by_layer: bool,
    /// Plan this signature alone.
    pub signature: Option<&'a str>,
    /// The length of the time axis of each input that has three axes.
    pub frames: Option<NonZeroU32>,
}

impl Settings<'_> {
    /// Every signature, on this core.
    pub const DEFAULT: Self = Self {
        isa: Isa::NATIVE,
        plain_kernels: false,
        build_time: false,
        keep_inputs: false,
        layer_by_layer: false,
        signature: None,
        frames: None,
    };
}

/// The sizes in bytes of the parts of an arena, in their order. Each is aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The plan.
    pub plan: usize,
    /// What outlives a run.
    pub state: usize,
    /// The tensors and the kernels' scratch.
    pub scratch: usize,
    /// The most that prepare itself used.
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
/// The caller checks that the arena also has room for the state and scratch, and fills in `found`
/// when the error is that it is too small.
pub fn prepare(
    model: &[u8],
    arena: &mut [u8],
    operators: &[Operator],
    settings: &Settings<'_>,
) -> Result<Layout, LoadError> {
    let mut cx = begin(model, arena, operators, settings)?;
    cx.lower_model().map_err(|problem| cx.load_error(problem))
}

pub(crate) fn begin<'a>(
    model: &'a [u8],
    arena: &'a mut [u8],
    operators: &'a [Operator],
    settings: &'a Settings<'a>,
) -> Result<Lowering<'a>> {
    let model = Model::open(model)?;
    let mut tensors = 0;
    for index in 0..model.subgraph_count() {
        tensors += model.subgraph(index)?.tensor_count();
        Limit::Tensors.check(tensors)?;
    }
    let mut entries = 0;
    each_entry(&model, settings, &mut |_| {
        entries += 1;
        Ok(())
    })?;
    if entries == 0 {
        return Err(Problem::UnknownSignature);
    }
    let mut workspace = Workspace::new(arena, tensors, entries * size_of::<Entry>())?;
    workspace.header().entries = entries as u16;
    workspace.header().keeps_inputs = settings.keep_inputs.into();
    Ok(Lowering::new(model, operators, settings, workspace))
}

/// Visits the ways to run a model, starting with the first subgraph's. That may have no signature.
fn each_entry<'m>(
    model: &Model<'m>,
    settings: &Settings<'_>,
    visit: &mut dyn FnMut(Option<Signature<'m>>) -> Result<()>,
) -> Result<()> {
    let mut has_main = false;
    for main_pass in [true, false] {
        for index in 0..model.signature_count() {
            let signature = model.signature(index)?;
            let wanted = settings.signature.is_none_or(|key| key.as_bytes() == signature.key);
            if wanted && (signature.subgraph == 0) == main_pass {
                has_main = true;
                visit(Some(signature))?;
            }
        }
        if main_pass && !has_main && settings.signature.is_none() {
            visit(None)?;
        }
    }
    Ok(())
}

impl Lowering<'_> {
    pub(crate) fn lower_model(&mut self) -> Result<Layout> {
        let (model, mut entries) = (self.model, 0);
        each_entry(&model, self.settings, &mut |signature| {
            entries += 1;
            self.lower_entry(&model, Entry::offset(entries - 1), signature)
        })?;

        self.workspace.header().scratch_bytes = self.workspace.place_buffers()?;
        for index in 0..entries {
            let entry = *self.workspace.record::<Entry>(Entry::offset(index));
            self.each_scratch_operand(entry.start, &mut Self::resolve);
            for port in 0..entry.inputs + entry.outputs {
                self.resolve(port_offset(&entry, port as usize) + offset_of!(Port, data) as u32);
            }
        }
        let Header { state_bytes, scratch_bytes, .. } = *self.workspace.header();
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
    fn resolve(&mut self, at: u32) {
        let operand = *self.workspace.record::<Operand>(at);
        if operand.space() == Space::Scratch {
            let offset = self.workspace.buffer(operand.offset()).offset;
            *self.workspace.record(at) = Operand::new(Space::Scratch, offset, operand.len);
        }
    }

    fn lower_entry(
        &mut self,
        model: &Model<'_>,
        at: u32,
        signature: Option<Signature<'_>>,
    ) -> Result<()> {
        let graph = self.open(model, signature.map_or(0, |s| s.subgraph as i32), None)?;
        let (inputs, outputs) = (graph.stored.inputs.len(), graph.stored.outputs.len());
        let entry = Entry {
            key: self.model_operand(signature.map_or(&[], |s| s.key)),
            start: crate::plan::END,
            ports: self.workspace.append((inputs + outputs) * size_of::<Port>())?,
            inputs: inputs as u32,
            outputs: outputs as u32,
        };
        *self.workspace.record(at) = entry;
        (self.link, self.may_stop) = (at + offset_of!(Entry, start) as u32, false);

        for position in 0..inputs {
            self.add_port(&graph, &entry, position, signature)?;
        }
        self.keep_ports_live(&entry, 0..inputs, entry.ports);
        self.lower_graph(&graph, None)?;
        for position in inputs..inputs + outputs {
            self.add_port(&graph, &entry, position, signature)?;
        }
        let first_kept = if self.settings.keep_inputs { 0 } else { inputs };
        self.keep_ports_live(
            &entry,
            first_kept..inputs + outputs,
            self.workspace.plan().len() as u32 - 1,
        );
        Ok(())
    }

    fn keep_ports_live(&mut self, entry: &Entry, ports: core::ops::Range<usize>, time: u32) {
        for port in ports {
            let data = self.workspace.record::<Port>(port_offset(entry, port)).data;
            self.keep_live(data, time);
        }
    }

    #[inline(never)]
    fn add_port(
        &mut self,
        graph: &Graph<'_>,
        entry: &Entry,
        position: usize,
        signature: Option<Signature<'_>>,
    ) -> Result<()> {
        let output = position.checked_sub(entry.inputs as usize);
        let mut tensor = match output {
            None => Tensor::stored(
                &graph.stored,
                graph.stored.inputs[position],
                Slot::Input(position as u16),
            )?,
            Some(i) => self.value(graph, graph.stored.outputs[i], Slot::Output(i as u16))?,
        };
        if tensor.dtype.size() == 0 {
            return Err(Problem::UnsupportedType { slot: tensor.slot, found: tensor.dtype });
        }
        if tensor.is_quantized() && matches!(tensor.dtype, DType::I8 | DType::U8 | DType::I16) {
            tensor.scales(tensor.quantization.axis as usize)?;
            tensor.zero_point(0)?;
        }
        match output {
            None => {
                if let (3, Some(frames)) = (tensor.shape.len(), self.settings.frames) {
                    tensor.shape = tensor.shape.with(crate::ops::time_axis(graph), frames.get())?;
                }
                if graph.stored.tensor(tensor.index)?.is_variable() {
                    tensor = self.value(graph, tensor.index, tensor.slot)?;
                } else {
                    tensor.data = self.scratch(tensor.dtype.bytes(tensor.count()))?;
                    self.define(graph, &tensor, !self.settings.keep_inputs)?;
                }
            }
            Some(i) if self.may_stop => {
                let held = self.state(StateKey::held_output(graph, i), tensor.data.len)?;
                self.copy(core::mem::replace(&mut tensor.data, held), held)?;
            }
            Some(_) => {}
        }
        let name = signature.map_or(Ok(None), |s| s.name_of(tensor.index, output.is_none()))?;
        let name = name.map_or_else(|| graph.stored.tensor(tensor.index)?.name(), Ok)?;
        let port = Port { data: tensor.data, name: self.model_operand(name), info: tensor.info() };
        *self.workspace.record(port_offset(entry, position)) = port;
        Ok(())
    }
}

fn port_offset(entry: &Entry, position: usize) -> u32 {
    entry.ports + (position * size_of::<Port>()) as u32
}
