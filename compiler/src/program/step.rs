//! A step of a program, and its operands.

use std::ops::Range;
use std::sync::Arc;

use goldcrest_kernels::int8::reference::WeightOrder;
use goldcrest_kernels::int8::{Needs, WindowLayer};
use goldcrest_kernels::isa::Isa;
use goldcrest_plan::error::Site;
use goldcrest_plan::operator::{KernelId, WindowKind};
use goldcrest_plan::ops::basic::{Basic, Tap};
use goldcrest_plan::plan::parts::{Family, SHAPE_INPUT, Split};

use crate::codegen::Assembly;
use crate::graph::Bytes;

/// One thing that a run does.
#[derive(Clone, Debug)]
pub struct Step {
    /// The operator of the user's file that it belongs to.
    pub site: Site,
    /// What it does.
    pub operation: Operation,
    /// What it reads.
    pub inputs: Vec<Operand>,
    /// What it writes, or both reads and writes, its own scratch included.
    pub outputs: Vec<Operand>,
    /// If the first output may overlap the first input: how many bytes before it it must start.
    pub lead: Option<u32>,
}

/// What a step does.
#[derive(Clone, Debug)]
pub enum Operation {
    /// A library kernel that the compiler knows nothing more of.
    Library(Call),
    /// An int8 convolution or pool.
    Int8Window(WindowCall),
    /// The sum of two int8 tensors of one shape.
    Int8Add(Call),
    /// An int8 fully connected layer.
    Int8Dense(Call),
    /// An int8 or 16x8 LSTM with TFLM's arithmetic.
    IntegerLstm(Call),
    /// A 16x8 GRU or simple RNN.
    IntegerCell(Call),
    /// A generated kernel. Its operands are those that [`Slot`](crate::codegen::Slot) lists, or those
    /// of [`copies`](crate::codegen::copies).
    Generated(GeneratedCall),
    /// A library kernel that a stepping run calls [in parts](goldcrest_plan::plan::parts).
    Split {
        /// The call for the whole layer.
        call: Call,
        /// The most multiply-accumulates of a part.
        max_macs: u32,
    },
    /// Copies its input to its output.
    Copy,
    /// Shows its input to an observer.
    Tap(Tap),
    /// A place that a jump leads to.
    Label(Label),
    /// Goes to `target` if the truth of its input is `when`. An absent input is false.
    Jump {
        /// Where it goes.
        target: Label,
        /// When it goes there.
        when: bool,
    },
    /// Several layers that work through an image a few rows at a time. The step's own operands
    /// name every buffer that the bands use.
    RowByRow {
        /// From the top of the image to the bottom.
        bands: Vec<Band>,
        /// The scratch that the kernels take turns with. It may be empty.
        scratch: Operand,
    },
}

/// A call of a library kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The kernel.
    pub kernel: KernelId,
    /// What profiles call it.
    pub name: &'static str,
    /// Its parameters.
    pub params: Vec<u8>,
}

/// A call of a generated function.
#[derive(Clone, Debug)]
pub struct GeneratedCall {
    /// What profiles call it.
    pub name: &'static str,
    /// The function.
    pub code: Arc<Assembly>,
    /// How often it is called.
    pub parts: u32,
    /// The estimate of its cycles.
    pub cycles: u64,
    /// The estimate for its longest part.
    pub longest_part: u64,
}

/// A call of a kernel that slides a window over an int8 image.
#[derive(Clone, Debug)]
pub struct WindowCall {
    pub(super) call: Call,
    pub(super) kind: WindowKind,
    pub(super) layer_offset: usize,
    pub(super) needs: fn(Isa, &WindowLayer) -> Option<Needs>,
}

/// The steps that make some rows of an image. Each round moves every operand by its stride.
#[derive(Clone, Debug)]
pub struct Band {
    /// How often the steps run.
    pub rounds: u32,
    /// The steps of the first round.
    pub steps: Vec<Step>,
}

/// Names a place in the steps of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

/// The index of a buffer in its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub usize);

/// Some bytes that a step reads or writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    /// The memory that they are in.
    pub place: Place,
    /// Where they start in it.
    pub offset: u32,
    /// How many they are.
    pub len: u32,
    /// How far they move in each round of a [`Band`].
    pub stride: u32,
}

/// The memory that an operand is in.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// These bytes, in flash.
    Constant(Bytes),
    /// The state.
    State,
    /// A buffer of the scratch.
    Scratch(BufferId),
}

impl Step {
    /// A step that copies `from` to `to`.
    pub fn copy(site: Site, from: Operand, to: Operand) -> Self {
        Self { site, operation: Operation::Copy, inputs: vec![from], outputs: vec![to], lead: None }
    }

    /// Its inputs and then its outputs.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// The buffers that it uses.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.operands().filter_map(Operand::buffer)
    }

    /// How its library kernel can be run in parts, if it can.
    pub fn split(&self) -> Option<Split> {
        let call = self.operation.call()?;
        let family = Family::of(call.name)?;
        let shape = match family.has_shape_input() {
            true if self.operands().any(|operand| operand.place == Place::State) => return None,
            true => self.inputs.get(SHAPE_INPUT)?.bytes()?,
            false => &call.params,
        };
        Split::new(family, shape, [self.inputs.first()?.len, self.outputs.first()?.len])
    }

    /// The steps that really run: itself, or those of its bands.
    pub fn leaves(&self) -> Vec<&Self> {
        match &self.operation {
            Operation::RowByRow { bands, .. } => bands.iter().flat_map(|b| &b.steps).collect(),
            _ => vec![self],
        }
    }
}

impl GeneratedCall {
    /// The name of the function that [`copies`](crate::codegen::copies) makes.
    pub const COPIES: &str = "copy_blocks";
}

impl Operation {
    /// Whether it copies each of its inputs to the output at the same position, and does no more.
    pub fn is_copy(&self) -> bool {
        match self {
            Self::Generated(call) => call.name == GeneratedCall::COPIES,
            _ => matches!(self, Self::Copy),
        }
    }

    /// Its library kernel, unless it is generated or one of the basic steps.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Library(call)
            | Self::Int8Add(call)
            | Self::Int8Dense(call)
            | Self::IntegerLstm(call)
            | Self::IntegerCell(call)
            | Self::Split { call, .. } => Some(call),
            Self::Int8Window(window) => Some(&window.call),
            _ => None,
        }
    }

    /// What profiles call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Library(call)
            | Self::Int8Add(call)
            | Self::Int8Dense(call)
            | Self::IntegerCell(call)
            | Self::IntegerLstm(call) => call.name,
            Self::Generated(call) => call.name,
            Self::Split { call, .. } => call.name,
            Self::Int8Window(window) => window.call.name,
            Self::Copy => Basic::Copy.kernel().name,
            Self::Tap(_) => Basic::Tap.kernel().name,
            Self::Label(_) => Basic::Label.kernel().name,
            Self::Jump { .. } => Basic::Jump.kernel().name,
            Self::RowByRow { .. } => "row_by_row",
        }
    }
}

impl WindowCall {
    /// The kernel and its parameters.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// What it computes.
    pub fn kind(&self) -> WindowKind {
        self.kind
    }

    /// How the weights of a reference convolution are stored.
    pub fn weight_order(&self) -> Option<WeightOrder> {
        let WindowKind::ReferenceConvolution { order_offset } = self.kind else { return None };
        Some(bytemuck::pod_read_unaligned(
            &self.call.params[order_offset..][..size_of::<WeightOrder>()],
        ))
    }

    /// The shapes and zero points.
    pub fn layer(&self) -> WindowLayer {
        bytemuck::pod_read_unaligned(&self.call.params[self.layer_bytes()])
    }

    /// The same call for another layer, such as a part of the image.
    pub fn with_layer(&self, layer: &WindowLayer) -> Self {
        let mut changed = self.clone();
        changed.call.params[self.layer_bytes()].copy_from_slice(bytemuck::bytes_of(layer));
        changed
    }

    /// The scratch that the kernel needs for `layer`; `None` if it cannot run that one.
    pub fn scratch_bytes(&self, isa: Isa, layer: &WindowLayer) -> Option<u32> {
        (self.needs)(isa, layer)?.scratch_words.checked_mul(4)?.try_into().ok()
    }

    fn layer_bytes(&self) -> Range<usize> {
        self.layer_offset..self.layer_offset + size_of::<WindowLayer>()
    }
}

impl Operand {
    /// The `len` bytes from `offset` in `place`.
    pub fn new(place: Place, offset: u32, len: u32) -> Self {
        Self { place, offset, len, stride: 0 }
    }

    /// A constant. An empty one stands for an operand that is absent.
    pub fn constant(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let len = bytes.len() as u32;
        Self::new(Place::Constant(bytes), 0, len)
    }

    /// The buffer that it is in, if it is in the scratch.
    pub fn buffer(&self) -> Option<BufferId> {
        match self.place {
            Place::Scratch(id) => Some(id),
            Place::Constant(_) | Place::State => None,
        }
    }

    /// Its bytes, if it is a constant.
    pub fn bytes(&self) -> Option<&[u8]> {
        let Place::Constant(bytes) = &self.place else { return None };
        Some(&bytes[self.offset as usize..][..self.len as usize])
    }
}
