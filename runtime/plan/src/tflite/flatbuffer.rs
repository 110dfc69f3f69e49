//! Tables and vectors of the FlatBuffers encoding.
//!
//! [`Table::verify`] checks once that everything a schema names lies in the file. After that no
//! read needs an error, which keeps the reader small; one that would leave the file anyway sees an
//! absent field.

use crate::error::{Problem, Result};
use crate::limits::Limit;
use bytemuck::Pod;

/// A value that is stored inside a table.
pub trait Scalar: Copy {
    /// Reads one from the start of `bytes`.
    fn read(bytes: &[u8]) -> Option<Self>;
}

macro_rules! scalars {
    ($($t:ty)*) => {$(
        impl Scalar for $t {
            #[inline]
            fn read(bytes: &[u8]) -> Option<Self> {
                bytes.first_chunk().map(|bytes| Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
scalars!(i8 u8 u16 i32 u32 i64 u64 f32);

impl Scalar for bool {
    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        u8::read(bytes).map(|byte| byte != 0)
    }
}

/// An offset or a length. The format aligns them, so a core with no unaligned loads needs only one.
#[inline(always)]
fn read<T: Pod>(file: &[u8], at: usize) -> Option<T> {
    bytemuck::try_from_bytes(file.get(at..)?.get(..size_of::<T>())?).ok().copied()
}

/// What a field that holds an offset leads to.
pub(super) enum Target {
    /// A vector or a string, with elements of this size.
    Vector(u8),
    /// A vector of tensor indices, which is limited in length.
    Operands,
    /// Bytes that may instead follow the flatbuffer: see [`Table::inline_or_appended`].
    Data(u8),
    Table(Schema),
    Tables(Schema),
}

/// The fields of a table that hold offsets, by number.
pub(super) type Schema = &'static [(u8, Target)];

/// The position of a field that is absent, and of a table that is. Only the root offset is there.
const ABSENT: usize = 0;

/// A table.
#[derive(Clone, Copy)]
pub(super) struct Table<'m> {
    pub file: &'m [u8],
    at: usize,
}

impl<'m> Table<'m> {
    /// A table with every field absent.
    pub const EMPTY: Self = Self { file: &[], at: ABSENT };

    /// The root table, unverified.
    pub fn root(file: &'m [u8]) -> Self {
        Self { file, at: read::<u32>(file, 0).unwrap_or(0) as usize }
    }

    /// The table's vtable: its own size, the table's size, then each field's offset or zero.
    #[inline(always)]
    fn vtable(&self) -> Option<&'m [u8]> {
        let back = read::<i32>(self.file, self.at).filter(|_| self.at != ABSENT)?;
        let vtable = self.file.get((self.at as u32).wrapping_sub(back as u32) as usize..)?;
        vtable.get(..read::<u16>(vtable, 0)?.into())
    }

    #[inline(never)]
    fn position(&self, field: u8) -> usize {
        match self.vtable().and_then(|vtable| read::<u16>(vtable, 4 + 2 * usize::from(field))) {
            None | Some(0) => ABSENT,
            Some(offset) => self.at + usize::from(offset),
        }
    }

    /// Where the offset that is stored at `pointer` leads.
    #[inline(never)]
    fn follow(&self, pointer: usize) -> usize {
        let offset = read::<u32>(self.file, pointer).filter(|_| pointer != ABSENT);
        offset.and_then(|offset| pointer.checked_add(offset as usize)).unwrap_or(ABSENT)
    }

    /// Whether a field is stored.
    #[inline]
    pub fn has(&self, field: u8) -> bool {
        self.position(field) != ABSENT
    }

    /// A scalar field.
    #[inline(never)]
    pub fn scalar<T: Scalar>(&self, field: u8, default: T) -> T {
        let at = self.position(field);
        self.file.get(at..).filter(|_| at != ABSENT).and_then(T::read).unwrap_or(default)
    }

    /// A table field.
    #[inline]
    pub fn table(&self, field: u8) -> Self {
        Self { file: self.file, at: self.follow(self.position(field)) }
    }

    /// A vector or string field, unless it leaves the file. `T` is at most four-aligned.
    #[inline]
    pub fn checked_vector<T: Pod>(&self, field: u8) -> Result<&'m [T]> {
        self.vector_bytes(field, size_of::<T>()).map(cast).ok_or(self.corrupt())
    }

    /// A vector or string field that has been verified.
    #[inline(never)]
    pub fn vector<T: Pod>(&self, field: u8) -> &'m [T] {
        cast(self.vector_bytes(field, size_of::<T>()).unwrap_or_default())
    }

    /// Empty or four-aligned.
    #[inline(never)]
    fn vector_bytes(&self, field: u8, element_size: usize) -> Option<&'m [u8]> {
        let pointer = self.position(field);
        if pointer == ABSENT {
            return Some(&[]);
        }
        let at = Some(self.follow(pointer)).filter(|&at| at != ABSENT)?;
        let len = (read::<u32>(self.file, at)? as usize).checked_mul(element_size)?;
        self.file.get(at + 4..)?.get(..len)
    }

    /// A field that is a vector of tables.
    #[inline]
    pub fn tables(&self, field: u8) -> Tables<'m> {
        Tables(self.vector(field))
    }

    /// Bytes that are either the vector `inline`, or follow the flatbuffer at the offset in the
    /// field `appended`, with their length in the next field. Offsets 0 and 1 mean none.
    #[inline(never)]
    pub fn inline_or_appended(&self, inline: u8, appended: u8) -> Option<&'m [u8]> {
        match self.scalar(appended, 0u64) {
            0 | 1 => self.vector_bytes(inline, 1),
            offset => {
                let len = self.scalar(appended + 1, 0u64).try_into().ok()?;
                self.file.get(offset.try_into().ok()?..)?.get(..len)
            }
        }
    }

    fn corrupt(&self) -> Problem {
        Problem::Corrupt { offset: self.at as u32 }
    }

    /// Whether the table and its fields start in the file.
    fn is_whole(&self) -> Option<()> {
        let [_, size, fields @ ..] = bytemuck::try_cast_slice::<u8, u16>(self.vtable()?).ok()?
        else {
            return None;
        };
        // No table of the schema has more fields; the rest would only cost time.
        let fields = &fields[..fields.len().min(24)];
        let fits = usize::from(*size) <= self.file.len() - self.at;
        (fits && fields.iter().all(|field| field < size)).then_some(())
    }

    /// Checks the table and all that it leads to. Tables can be shared, so `visits` bounds the time.
    pub fn verify(&self, schema: Schema, visits: &mut usize) -> Result<()> {
        *visits = visits.checked_sub(1).ok_or(Problem::Limit(Limit::Tensors))?;
        self.is_whole().ok_or(self.corrupt())?;
        for &(field, ref target) in schema {
            let bytes = match *target {
                Target::Vector(size) => self.vector_bytes(field, size.into()),
                Target::Operands | Target::Tables(_) => self.vector_bytes(field, 4),
                Target::Data(appended) => self.inline_or_appended(field, appended),
                Target::Table(_) => Some(&[][..]),
            };
            let count = bytes.ok_or(self.corrupt())?.len() / 4;
            match *target {
                Target::Operands => Limit::Operands.check(count)?,
                Target::Table(schema) if self.has(field) => {
                    self.table(field).verify(schema, visits)?
                }
                Target::Tables(schema) => {
                    let tables = self.tables(field);
                    (0..count).try_for_each(|i| tables.get(self.file, i).verify(schema, visits))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn cast<T: Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::try_cast_slice(bytes).unwrap_or_default()
}

/// A vector of tables, as the offsets that lead to them.
#[derive(Clone, Copy)]
pub(super) struct Tables<'m>(&'m [u32]);

impl<'m> Tables<'m> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// One of them; an empty table if there is none.
    #[inline]
    pub fn get(&self, file: &'m [u8], index: usize) -> Table<'m> {
        let position = |offset: &u32| {
            let pointer = core::ptr::from_ref(offset).addr().wrapping_sub(file.as_ptr().addr());
            pointer.checked_add(*offset as usize)
        };
        Table { file, at: self.0.get(index).and_then(position).unwrap_or(ABSENT) }
    }

    /// One of them. `what` names them in the error for a bad index.
    #[inline(always)]
    pub fn checked(&self, file: &'m [u8], index: usize, what: &'static str) -> Result<Table<'m>> {
        if index < self.len() {
            Ok(self.get(file, index))
        } else {
            Err(Problem::index(what, index as i32, self.len()))
        }
    }
}
