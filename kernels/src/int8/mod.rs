//! The int8 layers that take most of a network's time.
//!
//! Each has a [`reference`](mod@reference) kernel that takes any shape and any multiplier, and a
//! fast *driver*. The driver checks its arguments, loops over the shapes, and calls the back end
//! for the arithmetic. Beside each driver, a function of the shapes and an [`Isa`](crate::isa::Isa)
//! says whether the driver applies, and what memory it [`Needs`].
//!
//! A kernel returns `None` if a slice has the wrong length for the shapes. Its output may then be
//! incomplete.

pub mod add;
pub mod conv;
pub mod depthwise;
pub mod depthwise_3x3;
pub mod fit;
pub mod fully_connected;
pub mod int4;
mod layer;
pub mod matvec;
pub(crate) mod operands;
pub mod pool;
pub mod reference;
mod rescale;
pub mod softmax;
mod spans;
mod strips;

pub use crate::arch::tiling::Tiling;
pub use layer::{Needs, QuantParams, WindowLayer};
pub use operands::{Matrix, Parameters, Scales};
pub use rescale::{Requantize, Rescale};
