//! Changes that the host lays over a model's tensors, in place of writing a new file.

use crate::shape::Shape;
use core::ops::Range;
use std::vec::Vec;

/// Another shape for a tensor of the first subgraph, and for a constant its data and scales.
pub struct Patch {
    /// The tensor's index.
    pub tensor: i32,
    /// Its shape.
    pub shape: Shape,
    /// Where in the file its bytes are.
    pub data: Range<usize>,
    /// A scale for each channel, and the axis of the channels.
    pub channel_scales: Option<(Vec<f32>, i32)>,
}
