//! Errors, as data. Their wording is in `text`, which a firmware links only if it prints it.

mod at;
mod text;

pub(crate) use at::At;

use crate::dtype::{DType, TypeSet};
use crate::limits::Limit;
use crate::opcode::Opcode;

/// The result of any part of loading.
pub type Result<T, E = Problem> = core::result::Result<T, E>;

/// Why a model cannot be loaded.
#[derive(Clone, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LoadError {
    /// The operator that caused the error, if an operator did.
    pub site: Option<Site>,
    /// What is wrong.
    pub problem: Problem,
    custom_name: CustomName,
}

impl LoadError {
    pub(crate) fn at(site: Site, custom_name: &[u8], problem: Problem) -> Self {
        let mut name = CustomName::NONE;
        name.0.iter_mut().zip(custom_name).for_each(|(to, from)| *to = *from);
        Self { site: Some(site), problem, custom_name: name }
    }

    /// The first 32 bytes of the name of the custom operator at fault; otherwise empty.
    pub fn custom_name(&self) -> &[u8] {
        self.custom_name.bytes()
    }
}

impl From<Problem> for LoadError {
    fn from(problem: Problem) -> Self {
        Self { site: None, problem, custom_name: CustomName::NONE }
    }
}

/// The name of a custom operator. It is copied out of the model, so that an error borrows nothing.
#[derive(Clone, Copy, PartialEq)]
struct CustomName([u8; 32]);

impl CustomName {
    const NONE: Self = Self([0; 32]);

    fn bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for CustomName {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=[u8]:a}", self.bytes());
    }
}

/// Why a run failed. The interpreter can run again afterwards.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct RunError {
    /// The operator that failed.
    pub site: Site,
    /// What went wrong.
    pub fault: Fault,
}

impl RunError {
    #[doc(hidden)]
    pub fn new(site: Site, fault: Fault) -> Self {
        Self { site, fault }
    }
}

/// An operator's place in the model.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Site {
    pub(crate) subgraph: u16,
    pub(crate) index: u16,
    pub(crate) opcode: Option<Opcode>,
}

impl Site {
    #[doc(hidden)]
    pub const UNKNOWN: Self = Self { subgraph: 0, index: 0, opcode: None };

    #[doc(hidden)]
    pub fn with_index(self, index: usize) -> Self {
        Self { index: index as u16, ..self }
    }

    #[doc(hidden)]
    pub fn with_opcode(self, opcode: Option<Opcode>) -> Self {
        Self { opcode: opcode.or(self.opcode), ..self }
    }

    /// The index of its subgraph.
    pub fn subgraph(&self) -> usize {
        self.subgraph.into()
    }

    /// Its index in the subgraph.
    pub fn index(&self) -> usize {
        self.index.into()
    }

    /// Its name in the .tflite schema, such as `CONV_2D`; `unknown` if it has none.
    pub fn name(&self) -> &'static str {
        self.opcode.map_or("unknown", Opcode::name)
    }
}

/// One of an operator's tensors, by position. In an error with no operator, it is an input or
/// output of the subgraph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Slot {
    /// An input.
    Input(u16),
    /// An output.
    Output(u16),
    /// A tensor that only carries the scale of a value inside the operator.
    Intermediate(u16),
}

/// What is wrong with a model, or with the memory given for it. `Display` explains each.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs)]
// A 32-bit tag lets an error be copied with a few aligned moves. Users can read the tag, so a new
// variant goes last.
#[repr(u32)]
pub enum Problem {
    /// The bytes are some other kind of file.
    NotTflite(FileKind),
    /// The model does not start at a multiple of four.
    MisalignedModel,
    /// The schema version is not 3.
    SchemaVersion { found: u32 },
    /// What is stored at `offset` leads outside the file.
    Corrupt { offset: u32 },
    /// The arena has `found` bytes. If `exact` is false, `needed` is only a lower bound, because
    /// loading ran out of memory before it had planned the whole model.
    ArenaTooSmall { needed: u32, found: u32, exact: bool },
    /// The model is past a stated limit.
    Limit(Limit),
    /// An index, of a tensor or an axis for example, is not below `count`.
    Index { of: &'static str, found: i32, count: u32 },
    /// The model has no signature with the key that was asked for.
    UnknownSignature,
    /// The operator's code is newer than this release, or no code at all.
    UnknownOpcode { found: i32 },
    /// None of the operators given has this name.
    UnsupportedOperator,
    /// The operators given have this name, but not for this type in `slot`.
    UnsupportedType { slot: Slot, found: DType },
    /// The operator list was derived with `exact_kernels`, from models that need other kernels.
    KernelLeftOut,
    /// A required tensor is absent.
    Missing(Slot),
    /// A tensor is read before anything has written it.
    NotWritten(Slot),
    /// An output already has a value.
    AlreadyWritten(Slot),
    /// A tensor decides a shape, so it must be constant, and it is not.
    NotConstant(Slot),
    /// A tensor's shape depends on the data.
    DynamicShape(Slot),
    /// A tensor has the wrong type.
    Type { slot: Slot, expected: TypeSet, found: DType },
    /// A tensor has the wrong number of axes.
    Rank { slot: Slot, expected: u8, found: u8 },
    /// An axis has the wrong length.
    Dimension { slot: Slot, axis: u8, expected: u32, found: u32 },
    /// A tensor has the wrong number of elements.
    Count { slot: Slot, expected: u32, found: u32 },
    /// A constant's data is not as long as its shape needs, in bytes.
    DataLength { slot: Slot, expected: u32, found: u32 },
    /// A tensor has no scale and zero point.
    NotQuantized(Slot),
    /// A scale is not positive and finite, or is not one that the operator allows.
    Scale { slot: Slot, found: f32 },
    /// A tensor has the wrong number of scales.
    ScaleCount { slot: Slot, expected: u32, found: u32 },
    /// A zero point is outside its type, or is not one that the operator allows.
    ZeroPoint { slot: Slot, found: i32 },
    /// An option or a constant has a value that is invalid or not implemented.
    Value { of: &'static str, found: i32 },
    /// The model breaks a rule of the format.
    Invalid(&'static str),
    /// The model uses a feature that is not implemented.
    Unsupported(&'static str),
    /// An operator whose inputs are all constant failed when it was evaluated at load.
    Constant(Fault),
    /// A tensor has no elements, because a dynamic axis of an input is too short.
    EmptyDynamicAxis(Slot),
    /// The shape given for an input changes an axis that is not dynamic.
    FixedAxis { slot: Slot, axis: u8, expected: u32, found: u32 },
    /// The model needs a version of the operator after the `newest` that this release knows.
    OperatorVersion { newest: u8 },
    /// The scale of a bias is not the input's scale times the weights'.
    BiasScale { slot: Slot, found: f32 },
    /// The loader's own records do not agree: a fault in goldcrest, or the arena was overwritten.
    BrokenPlan,
    /// The model has compressed or sparse weights, and the operator list lacks their decoder.
    DecoderLeftOut { is_sparse: bool },
}

#[doc(hidden)]
impl Problem {
    pub fn index(of: &'static str, found: i32, count: usize) -> Self {
        Self::Index { of, found, count: count as u32 }
    }
}

impl Limit {
    #[doc(hidden)]
    #[inline]
    pub fn check(self, found: usize) -> Result<()> {
        if found > self.max() as usize { Err(Problem::Limit(self)) } else { Ok(()) }
    }
}

/// What stopped an operator during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    /// An index in the data is not below `count`.
    Index { found: i32, count: u32 },
    /// An integer was divided by zero.
    DivisionByZero,
    /// The data breaks a rule of the operator.
    Invalid(&'static str),
    /// A step's operands are not as planned: a fault in goldcrest, or memory was overwritten.
    BrokenPlan,
    /// An input was written during a run, so that run was finished first, and the state includes
    /// it. If the input is a new one, run again.
    Interrupted,
    /// Something else has used the scratch between two steps of a run, so the run is lost.
    ScratchChanged,
}

/// What a file that is not a .tflite model looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum FileKind {
    /// No bytes at all.
    Empty,
    /// Fewer bytes than a header.
    TooShort,
    /// A zip archive, as `.keras` and PyTorch files are.
    Zip,
    /// HDF5, as Keras `.h5` files are.
    Hdf5,
    /// A protocol buffer, as ONNX models and SavedModels are.
    Protobuf,
    /// The pointer that Git LFS leaves in place of a file.
    LfsPointer,
    /// A gzip stream.
    Gzip,
    /// Text, such as a web page or a C array.
    Text,
    /// Nothing recognisable.
    Unknown,
}
