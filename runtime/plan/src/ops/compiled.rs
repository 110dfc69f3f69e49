//! The operators that only the compiler writes, and the kernel that it looks for by name.

use super::ROWS;
use super::recurrent::cell;
use crate::operator::{Operator, concat};

pub use cell::{CELL_NAME, CellKind, CellOptions};

/// The fused recurrent cell. The compiler puts it after the rows that the user gives.
pub const CELL: Operator = cell::rows::CELL;

/// Every operator, and then [`CELL`]: the table that can run any compiled model.
pub const ALL_AND_CELL: &[Operator] = &concat::<{ ROWS.len() + 1 }>(&[ROWS, cell::ROWS]);

/// The name of the kernel of concatenations, slices and splits.
#[cfg(feature = "host")]
pub const STRIDED_COPY: &str = super::movement::route::COPY.name;

/// The custom name of [`WINDOW_PADDING`].
#[cfg(feature = "host")]
pub const WINDOW_PADDING_NAME: &str = "GoldcrestWindowPadding";

/// Gives the VALID convolution or pool after it any padding, which the schema cannot express. Its
/// four bytes of options are the amounts at the top, bottom, left and right. It has no step.
#[cfg(feature = "host")]
pub const WINDOW_PADDING: Operator = Operator::new(
    (crate::opcode::Opcode::CUSTOM, WINDOW_PADDING_NAME),
    &[],
    &[],
    |cx, op| {
        let malformed = crate::error::Problem::Invalid("the custom options are too short");
        cx.pad_next_window(*op.custom_options().first_chunk().ok_or(malformed)?);
        Ok(())
    },
    &[],
    (WINDOW_PADDING_NAME, crate::operator::Oracle::Mathematics),
);
