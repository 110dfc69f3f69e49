//! The imports that most modules of lowerings need.

pub(crate) use crate::dtype::DType;
pub(crate) use crate::error::{At, Fault, Problem, Result, Slot};
pub(crate) use crate::kernel::{Kernel, StepKind, WindowKind, finished};
pub(crate) use crate::lower::{
    Activation, Affine, Geometry, Ints, Lowering, Node, Padding, Scales, StateKey, Tensor,
    WindowOptions, collect_ints,
};
pub(crate) use crate::operator::{gather_rows, operators};
pub(crate) use crate::plan::{Flow, Io, Operand};
pub(crate) use crate::shape::{MAX_RANK, Shape, resolve_axis};
pub(crate) use crate::tflite::{Opcode, Options, OptionsKind};
pub(crate) use bytemuck::{Pod, Zeroable};
pub(crate) use goldcrest_kernels::isa::Isa;
