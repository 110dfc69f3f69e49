//! What a lowering works with.
//!
//! A lowering takes an operator's [`Tensor`]s from the [`Lowering`], checks everything that its
//! kernel relies on, works out the output's shape, and emits steps:
//!
//! ```text
//! fn lower_relu(cx: &mut Lowering, op: &Node) -> Result<()> {
//!     let input = cx.input(op, 0)?;
//!     let output = cx.output(op, 0, DType::F32, &input.shape)?;
//!     cx.emit_overlapping(RELU_F32, &(), &[input.data], &[output.data], 0)
//! }
//!
//! const RELU_F32: Kernel = Kernel::new("relu_f32", |io| {
//!     io.in_out::<f32, f32>()?.map(|_, x| x.max(0.0));
//!     Ok(Flow::Next)
//! });
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `settings`, `input_shapes` | the user's choices for one load |
//! | `row` | a row of the operator table |
//! | `graph` | walks a subgraph, finds each operator's row, and lets neighbours fuse |
//! | `operands` | an operator's inputs and outputs: fresh, aliased or constant |
//! | `values` | what each tensor holds so far |
//! | `encoded` | constants that are stored compressed or sparse |
//! | `int8` | the types by which a decoder helps to prepare an int8 layer |
//! | `tensor` | checks on one tensor's type, shape and quantisation |
//! | `steps` | emits steps and tables, or runs a step at once if its inputs are constant |
//! | `listener` | tells the compiler what the loader decides |
//! | `state` | memory that outlives a run |
//! | `activation`, `window`, `frame_order` | options that many operators share |
//! | `bias` | the check on the scale of a bias |
//! | `geometry` | the shapes of convolutions, fully connected layers and pools |

mod activation;
mod bias;
mod encoded;
mod frame_order;
mod geometry;
mod graph;
mod input_shapes;
pub(crate) mod int8;
#[cfg(feature = "host")]
mod listener;
mod operands;
mod row;
mod settings;
mod state;
mod steps;
mod tensor;
mod values;
mod window;

pub use activation::Activation;
pub(crate) use bias::BiasScale;
pub(crate) use encoded::{Decoder, MAX_DECODER_INPUTS};
pub(crate) use frame_order::FrameOrder;
pub use geometry::Geometry;
pub(crate) use geometry::nonempty_dims;
pub use graph::{Graph, Node, Rewrite};
pub use input_shapes::{Frames, InputShapes};
#[cfg(feature = "host")]
pub use listener::Listener;
pub use operands::Ints;
pub(crate) use operands::collect_ints;
pub use row::{InputCondition, Lower, Operator, Oracle};
pub use settings::{Settings, Taps};
pub use state::StateKey;
pub use steps::Label;
pub use tensor::{Affine, Scales, Tensor};
pub use window::{Padding, WindowOptions};

use crate::error::{LoadError, Site};
use crate::plan::Operand;
use crate::tflite::Model;
use crate::workspace::Workspace;
use goldcrest_kernels::isa::Isa;

/// The operator that is being lowered.
#[derive(Clone, Copy)]
struct CurrentOperator {
    site: Site,
    /// Its row of the operator table, counted from one.
    row: u16,
}

/// What loading has set up so far. Both counts are limited, which bounds the time of a load.
struct Work {
    operators: usize,
    tensor_records: usize,
}

/// The state of a load: the plan so far, and what is known of each tensor.
pub struct Lowering<'a> {
    pub(crate) model: &'a Model<'a>,
    pub(crate) operators: &'a [Operator],
    pub(crate) settings: &'a Settings<'a>,
    pub(crate) workspace: Workspace<'a>,
    current: CurrentOperator,
    /// Set while the current operator is being constant-folded: its steps run now, and its outputs
    /// are stored in the plan.
    folding: bool,
    /// Where to write the offset of the next step.
    pub(crate) link: u32,
    work: Work,
    /// Operators before this index were fused into an earlier one.
    fused_until: usize,
    /// The padding of a PAD that is fused into the next convolution: top, bottom, left, right.
    fused_padding: [u8; 4],
    /// Set if a step of this entry may end the run early. It is a function pointer, so that only a
    /// firmware with such an operator links it.
    pub(crate) hold_outputs: Option<state::HoldOutputs>,
    /// Set once a step decodes a constant. It is a function pointer, so that only a firmware with a
    /// decoder links it.
    pub(crate) prepare_decoded: Option<int8::PrepareDecoded>,
    /// The offset of the first of the latest consecutive steps that decode constants.
    decoding_steps: u32,
    /// The innermost operator that failed, and its name if it is a custom one.
    pub(crate) failure: Option<(Site, Operand)>,
    #[cfg(feature = "host")]
    pub(crate) listener: Option<&'a mut dyn Listener>,
}

impl<'a> Lowering<'a> {
    #[inline(always)]
    pub(crate) fn new(
        model: &'a Model<'a>,
        arena: &'a mut [u8],
        operators: &'a [Operator],
        settings: &'a Settings<'a>,
    ) -> Self {
        Self {
            model,
            operators,
            settings,
            workspace: Workspace::new(arena),
            current: CurrentOperator { site: Site::UNKNOWN, row: 0 },
            folding: false,
            link: 0,
            work: Work { operators: 0, tensor_records: 0 },
            fused_until: 0,
            fused_padding: [0; 4],
            hold_outputs: None,
            prepare_decoded: None,
            decoding_steps: 0,
            failure: None,
            #[cfg(feature = "host")]
            listener: None,
        }
    }

    /// The instruction set that the steps will run on. A plan for [`Isa::Portable`] runs on any
    /// core, with the reference kernels.
    #[inline]
    pub fn isa(&self) -> Isa {
        if self.folding || self.settings.plain_kernels { Isa::Portable } else { self.core() }
    }

    /// The target core, even where [`isa`](Self::isa) asks for the reference kernels. On the device
    /// it is a constant, so that a firmware links no planning for other cores.
    #[inline(always)]
    pub fn core(&self) -> Isa {
        if cfg!(feature = "host") { self.settings.isa } else { Isa::NATIVE }
    }

    /// Whether the plan is made at build time. Then tables cost flash and not RAM, the time to make
    /// them is free, and a constant that no step reads is left out.
    #[inline]
    pub fn at_build_time(&self) -> bool {
        cfg!(feature = "host") && self.settings.build_time
    }

    pub(crate) fn load_error(&mut self, problem: crate::error::Problem) -> LoadError {
        match self.failure.take() {
            Some((site, name)) => {
                LoadError::at(site, self.constant(name).unwrap_or_default(), problem)
            }
            None => problem.into(),
        }
    }
}
