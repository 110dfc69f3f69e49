//! Moves elements without computing on them. The kernels see bytes, so one serves every type.
//!
//! | Module | Job |
//! |---|---|
//! | [`strided`] | the copy behind every slice, join, transposition, pad and broadcast |
//! | [`indices`] | reads and checks the indices that arrive as data |
//! | [`indexed`] | gathers and scatters |
//! | [`embedding`] | look-ups that also scale or sum their rows |

pub mod embedding;
pub mod indexed;
pub mod indices;
pub mod strided;

/// Why a kernel stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// An index in the data is out of range.
    Index {
        /// The index.
        found: i32,
        /// The number of valid ones.
        count: u32,
    },
    /// The slices are not as long as the parameters say.
    Layout,
}

/// Row `index` of those that are `len` long.
fn row<T>(rows: &[T], index: usize, len: usize) -> Result<&[T], Failure> {
    let rest = index.checked_mul(len).and_then(|start| rows.get(start..));
    rest.and_then(|rest| rest.get(..len)).ok_or(Failure::Layout)
}

/// As [`row`], to write.
fn row_mut<T>(rows: &mut [T], index: usize, len: usize) -> Result<&mut [T], Failure> {
    let rest = index.checked_mul(len).and_then(|start| rows.get_mut(start..));
    rest.and_then(|rest| rest.get_mut(..len)).ok_or(Failure::Layout)
}
