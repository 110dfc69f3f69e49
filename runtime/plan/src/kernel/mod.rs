//! The code that a step runs, and how a step refers to it.

pub mod basic;

use crate::error::Fault;
use crate::plan::{Flow, Run};
use basic::Basic;
use goldcrest_kernels::int8::{Needs, WindowLayer};
use goldcrest_kernels::isa::Isa;

/// Code that a step can run. A build-time firmware links only those that its plan has.
#[derive(Clone, Copy)]
pub struct Kernel {
    /// The name in profiles. A lowering also finds the kernel in its row by this name, so different
    /// kernels must have different names.
    pub name: &'static str,
    /// The code.
    pub run: Run,
    /// What its steps are, for the compiler.
    #[cfg(feature = "host")]
    pub kind: StepKind,
}

/// What the compiler needs to know of a kernel in order to rewrite its steps.
#[derive(Clone, Copy, Debug)]
pub enum StepKind {
    /// The compiler leaves its steps as they are.
    Opaque,
    /// One of the kernels that every table has.
    Basic(Basic),
    /// An int8 convolution or pool. The image is its first input and its first output, and any
    /// second output is its scratch.
    Int8Window {
        /// What it computes.
        kind: WindowKind,
        /// Where the [`WindowLayer`] is in its parameters.
        layer_offset: usize,
        /// What the kernel needs for a layer; `None` if it cannot run that one.
        needs: fn(Isa, &WindowLayer) -> Option<Needs>,
    },
    /// The sum of two int8 tensors of one shape. It takes the length from its operands.
    Int8Add,
    /// An int8 fully connected layer, or a 1×1 convolution that runs as one.
    Int8Dense,
    /// An int8 or 16x8 LSTM with TFLM's arithmetic.
    IntegerLstm,
    /// A 16x8 GRU or simple RNN.
    IntegerCell,
}

/// What a [`StepKind::Int8Window`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    /// A convolution, with constants in the form that its own kernel takes.
    Convolution,
    /// A convolution with the model's own weights and biases.
    ReferenceConvolution {
        /// Where the order of its weights is in its parameters.
        order_offset: usize,
    },
    /// The greatest value of each window.
    MaxPool,
    /// The mean of each window.
    AveragePool,
}

impl Kernel {
    /// A placeholder for a kernel that is not linked. Its name is empty, so no lowering can find
    /// it.
    pub const LEFT_OUT: Self = Self::new("", |_| Err(Fault::BrokenPlan));

    /// Declares a kernel.
    pub const fn new(name: &'static str, run: Run) -> Self {
        Self::of_kind(name, StepKind::Opaque, run)
    }

    /// Declares a kernel whose steps the compiler can rewrite. Only the host keeps `kind`.
    #[cfg_attr(not(feature = "host"), allow(unused_variables))]
    pub const fn of_kind(name: &'static str, kind: StepKind, run: Run) -> Self {
        Self {
            name,
            run,
            #[cfg(feature = "host")]
            kind,
        }
    }
}

/// The result of a step whose kernel returns `None` if its operands do not match its shapes.
#[inline]
pub(crate) fn finished(outcome: Option<()>) -> Result<Flow, Fault> {
    outcome.map(|()| Flow::Next).ok_or(Fault::BrokenPlan)
}

/// The low bits of a [`KernelId`], which hold the index in the row.
pub(crate) const KERNEL_BITS: u32 = 6;

/// The most rows that a table can have.
pub(crate) const MAX_ROWS: usize = (1 << (16 - KERNEL_BITS)) - 1;

/// How a step names its kernel: by a row of the operator table and an index in that row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelId(pub u16);

impl KernelId {
    /// `row` counts from one. Row zero is [`basic::KERNELS`].
    pub const fn new(row: u16, index: u16) -> Self {
        Self(row << KERNEL_BITS | index)
    }

    /// The index of its row in the table; `None` for a basic kernel.
    pub const fn row(self) -> Option<usize> {
        ((self.0 >> KERNEL_BITS) as usize).checked_sub(1)
    }

    /// Its index in the row.
    pub const fn index(self) -> usize {
        self.0 as usize % (1 << KERNEL_BITS)
    }
}
