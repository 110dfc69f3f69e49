//! The two streams between xtask and a worker. Each is a row of records: a [`Header`], then its
//! payload.

use bytemuck::{Contiguous, Pod, Zeroable};

/// The file, in the worker's directory, that holds the [`Request`]s.
pub const REQUESTS: &core::ffi::CStr = c"requests";
/// The file to which the worker writes its [`Reply`]s.
pub const REPLIES: &core::ffi::CStr = c"replies";

/// What stands before each payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// A [`Request`] or a [`Reply`].
    pub kind: u32,
    /// The bytes of the payload.
    pub len: u32,
}

/// What xtask asks. A job runs from `Model`, `Plan` or `Trial` to `End`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u32)]
pub enum Request {
    /// Load this .tflite.
    Model,
    /// Take this build-time plan, whose steps name their kernels by row.
    Plan,
    /// Put these bytes through [`trial`](crate::trial::trial).
    Trial,
    /// Reset, and select the signature with this key.
    Signature,
    /// Fill the next input with these bytes.
    Input,
    /// Run, and send every output.
    Run,
    /// The job is over.
    End,
}

/// What a worker answers. Each job ends with one of the last three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u32)]
pub enum Reply {
    /// A piece of the text that the next record refers to.
    Text,
    /// The axes of the next output, as `u32`s.
    Shape,
    /// An output's bytes. The text names its type.
    Output,
    /// The model did not load. The text says why.
    Refused,
    /// Something went wrong after loading. The text says what.
    Failed,
    /// Every request was carried out.
    Done,
}
