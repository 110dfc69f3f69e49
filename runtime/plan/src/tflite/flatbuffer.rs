//! Tables and vectors of the FlatBuffers encoding, with every offset checked.

use crate::error::{Problem, Result};
use bytemuck::Pod;

/// A value that is stored inside a table.
pub trait Scalar: Copy {
    /// Reads one from the start of `bytes`.
    fn read(bytes: &[u8]) -> Option<Self>;
}

macro_rules! scalars {
    ($($t:ty)*) => {$(
        impl Scalar for $t {
            fn read(bytes: &[u8]) -> Option<Self> {
                bytes.first_chunk().map(|bytes| Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
scalars!(i8 u8 u16 i32 u32 i64 u64 f32);

impl Scalar for bool {
    fn read(bytes: &[u8]) -> Option<Self> {
        u8::read(bytes).map(|byte| byte != 0)
    }
}

fn read<T: Scalar>(file: &[u8], at: usize) -> Option<T> {
    T::read(file.get(at..)?)
}

/// Where the offset that is stored at `at` leads.
fn follow(file: &[u8], at: usize) -> Option<usize> {
    at.checked_add(read::<u32>(file, at)? as usize)
}

fn corrupt(at: usize) -> Problem {
    Problem::Corrupt { offset: at as u32 }
}

/// A table whose own bytes are known to lie in the file. What it points to is checked when read.
#[derive(Clone, Copy)]
pub struct Table<'m> {
    file: &'m [u8],
    at: usize,
    /// For each field, its offset in the table, or zero.
    fields: &'m [u16],
}

impl<'m> Table<'m> {
    /// A table with every field absent.
    pub const EMPTY: Self = Self { file: &[], at: 0, fields: &[] };

    pub(super) fn root(file: &'m [u8]) -> Result<Self> {
        Self::behind(file, 0)
    }

    /// The table that the offset at `pointer` leads to.
    fn behind(file: &'m [u8], pointer: usize) -> Result<Self> {
        let open = || {
            let at = follow(file, pointer)?;
            let vtable = at.checked_add_signed((read::<i32>(file, at)? as isize).checked_neg()?)?;
            let vtable = file.get(vtable..)?.get(..read::<u16>(file, vtable)?.into())?;
            let [_, size, fields @ ..] = bytemuck::try_cast_slice::<u8, u16>(vtable).ok()? else {
                return None;
            };
            // No table of the schema has more fields; the rest would only cost time.
            let fields = &fields[..fields.len().min(24)];
            let fits = usize::from(*size) <= file.len() - at && fields.iter().all(|f| f < size);
            fits.then_some(Self { file, at, fields })
        };
        open().ok_or(corrupt(pointer))
    }

    fn position(&self, field: u8) -> Option<usize> {
        let offset = *self.fields.get(usize::from(field))?;
        (offset != 0).then(|| self.at + usize::from(offset))
    }

    /// Whether a field is stored.
    pub fn has(&self, field: u8) -> bool {
        self.position(field).is_some()
    }

    /// A scalar field.
    pub fn scalar<T: Scalar>(&self, field: u8, default: T) -> T {
        self.position(field).and_then(|at| read(self.file, at)).unwrap_or(default)
    }

    /// A table field; an empty table if it is absent.
    pub fn table(&self, field: u8) -> Result<Self> {
        self.position(field).map_or(Ok(Self::EMPTY), |at| Self::behind(self.file, at))
    }

    /// A vector or string field; empty if it is absent. `T` needs no more than four-byte alignment.
    pub fn vector<T: Pod>(&self, field: u8) -> Result<&'m [T]> {
        let bytes = self.vector_bytes(field, size_of::<T>())?;
        Ok(bytemuck::try_cast_slice(bytes).unwrap_or_default())
    }

    /// The result is empty or four-aligned.
    fn vector_bytes(&self, field: u8, element_size: usize) -> Result<&'m [u8]> {
        let Some(pointer) = self.position(field) else { return Ok(&[]) };
        let open = || {
            let at = follow(self.file, pointer).filter(|at| at.is_multiple_of(4))?;
            let len = (read::<u32>(self.file, at)? as usize).checked_mul(element_size)?;
            self.file.get(at + 4..)?.get(..len)
        };
        open().ok_or(corrupt(pointer))
    }

    /// A field that is a vector of tables.
    pub fn tables(&self, field: u8) -> Result<Tables<'m>> {
        let pointers = self.vector_bytes(field, 4)?;
        let at = pointers.as_ptr().addr().wrapping_sub(self.file.as_ptr().addr());
        Ok(Tables { file: self.file, at, len: pointers.len() / 4 })
    }

    /// Bytes that are either the vector `inline`, or follow the flatbuffer at the offset in the
    /// field `appended`, with their length in the next field. Offsets 0 and 1 mean none.
    pub(super) fn inline_or_appended(&self, inline: u8, appended: u8) -> Result<&'m [u8]> {
        let (offset, len) = (self.scalar(appended, 0u64), self.scalar(appended + 1, 0u64));
        if offset <= 1 {
            return self.vector(inline);
        }
        let open = || self.file.get(offset.try_into().ok()?..)?.get(..len.try_into().ok()?);
        open().ok_or(corrupt(self.at))
    }
}

/// A vector of tables.
#[derive(Clone, Copy)]
pub struct Tables<'m> {
    file: &'m [u8],
    at: usize,
    len: usize,
}

impl<'m> Tables<'m> {
    /// The number of tables.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// One of them. `what` names them in the error for a bad index.
    pub fn get(&self, index: usize, what: &'static str) -> Result<Table<'m>> {
        if index >= self.len {
            return Err(Problem::index(what, index as i32, self.len));
        }
        Table::behind(self.file, self.at + 4 * index)
    }
}
