//! An operator's options.

use super::flatbuffer::{Scalar, Table};
use crate::error::{Problem, Result};
use bytemuck::Pod;
use core::ops::RangeInclusive;

/// A scalar field of an option table, as the schema declares it.
#[derive(Clone, Copy)]
pub struct Field<T> {
    /// Its position in the table, counting deprecated fields.
    pub id: u8,
    /// Its name, for errors.
    pub name: &'static str,
    /// Its value when it is not stored.
    pub default: T,
}

impl<T> Field<T> {
    /// Declares a field.
    pub const fn new(id: u8, name: &'static str, default: T) -> Self {
        Self { id, name, default }
    }
}

/// An option table.
#[derive(Clone, Copy)]
pub struct Options<'m>(pub(super) Table<'m>);

impl<'m> Options<'m> {
    /// A field for which any value is valid.
    #[inline]
    pub fn get<T: Scalar>(&self, field: Field<T>) -> T {
        self.0.scalar(field.id, field.default)
    }

    /// An integer or enum field, refused by name unless it is in `allowed`.
    #[inline]
    pub fn within<T: Scalar + Into<i32>>(
        &self,
        field: Field<T>,
        allowed: RangeInclusive<i32>,
    ) -> Result<i32> {
        let found = self.get(field).into();
        if allowed.contains(&found) {
            Ok(found)
        } else {
            Err(Problem::Value { of: field.name, found })
        }
    }

    /// A vector or string field. Read `[long]` as `[u8; 8]`, since it is only four-aligned.
    pub fn vector<T: Pod>(&self, id: u8) -> Result<&'m [T]> {
        self.0.checked_vector(id)
    }

    /// Whether the operator has no options at all.
    #[inline]
    pub fn are_missing(&self) -> bool {
        self.0.words.is_empty()
    }

    /// Whether a field is stored.
    pub fn has(&self, id: u8) -> bool {
        self.0.has(id)
    }
}
