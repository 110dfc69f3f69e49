//! The steps that any lowering may emit, through the methods of `Lowering`.

use super::{Kernel, KernelId, StepKind, finished};
use crate::plan::{Flow, Info, Operand, StepHeader};
use bytemuck::{Pod, Zeroable};
use goldcrest_kernels::slices::copy;

/// Row zero of every table, in the order of [`Basic`].
pub const KERNELS: &[Kernel] = &[JUMP, TAP, LABEL, COPY, FILL];

/// One of the [`KERNELS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basic {
    /// Goes to another step. Its parameters are a [`Jump`].
    Jump,
    /// Shows its input to an observer. Its parameters are a [`Tap`].
    Tap,
    /// Does nothing. A jump leads to it.
    Label,
    /// Copies its input to its output.
    Copy,
    /// Repeats its parameters all through its output.
    Fill,
}

impl Basic {
    /// How a step names it.
    pub const fn id(self) -> KernelId {
        KernelId::new(0, self as u16)
    }

    /// Its name and code.
    pub const fn kernel(self) -> Kernel {
        KERNELS[self as usize]
    }
}

/// The parameters of a jump. Its one input is the condition.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Jump {
    /// The offset of the step to go to.
    pub target: u32,
    /// It is taken if this is 1 and the condition holds, or this is 0 and it does not.
    pub when: u32,
}

impl Jump {
    /// Where in its step it is: after the header and the one operand.
    pub(crate) const OFFSET: u32 = (size_of::<StepHeader>() + size_of::<Operand>()) as u32;
}

pub(crate) const JUMP: Kernel = Kernel::of_kind("jump", StepKind::Basic(Basic::Jump), |io| {
    let jump: &Jump = io.params()?;
    let is_set = io.input::<u8>(0)?.first().is_some_and(|&byte| byte != 0);
    Ok(if u32::from(is_set) == jump.when { Flow::Jump(jump.target) } else { Flow::Next })
});

/// The parameters of a step that only shows its input to an observer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tap {
    /// What the bytes mean.
    pub info: Info,
    /// The tensor's index in its subgraph.
    pub tensor: u32,
}

impl Tap {
    const KERNEL_NAME: &str = "tap";

    /// The parameters of a step, if its kernel is the one that shows a tensor.
    pub fn of<'p>(kernel_name: &str, params: &'p [u8]) -> Option<&'p Self> {
        bytemuck::try_from_bytes(params).ok().filter(|_| kernel_name == Self::KERNEL_NAME)
    }
}

pub(crate) const TAP: Kernel =
    Kernel::of_kind(Tap::KERNEL_NAME, StepKind::Basic(Basic::Tap), |_| Ok(Flow::Next));

pub(crate) const LABEL: Kernel =
    Kernel::of_kind("label", StepKind::Basic(Basic::Label), |_| Ok(Flow::Next));

pub(crate) const COPY: Kernel = Kernel::of_kind("copy", StepKind::Basic(Basic::Copy), |io| {
    finished(copy::<u8>(io.input(0)?, io.output(0)?))
});

pub(crate) const FILL: Kernel = Kernel::of_kind("fill", StepKind::Basic(Basic::Fill), |io| {
    let pattern: &[u8; 8] = io.params()?;
    for (index, byte) in io.output::<u8>(0)?.iter_mut().enumerate() {
        *byte = pattern[index % 8];
    }
    Ok(Flow::Next)
});
