//! Tables and vectors of the FlatBuffers encoding.
//!
//! [`Table::verify`] checks once that everything a schema names lies in the file. Later reads
//! therefore return no errors, which keeps the reader small. If a read would still leave the file,
//! it returns what it would for an absent field.
//!
//! The format aligns tables, offsets and vectors to four bytes, so the file is read as words. Each
//! read is then one load and one bounds check, even on a core with no unaligned loads.

use super::{COMPRESSION_METADATA, Field, fields};
use crate::error::{Problem, Result};
use crate::limits::Limit;
use bytemuck::Pod;

/// A value that is stored inside a table. Its bits are read as the unsigned integer of its size, so
/// that a firmware has one reader for each size.
pub trait Scalar: Copy {
    /// That integer.
    type Bits: Pod;
    /// Its bits.
    fn to_bits(self) -> Self::Bits;
    /// The value with these bits.
    fn from_bits(bits: Self::Bits) -> Self;
}

macro_rules! scalars {
    ($($t:ty: $bits:ty),*) => {$(
        impl Scalar for $t {
            type Bits = $bits;
            #[inline(always)]
            fn to_bits(self) -> $bits {
                bytemuck::must_cast(self)
            }
            #[inline(always)]
            fn from_bits(bits: $bits) -> Self {
                bytemuck::must_cast(bits)
            }
        }
    )*};
}
scalars!(i8: u8, u8: u8, u16: u16, i32: u32, u32: u32, f32: u32, i64: u64, u64: u64);

impl Scalar for bool {
    type Bits = u8;
    #[inline(always)]
    fn to_bits(self) -> u8 {
        self.into()
    }
    #[inline(always)]
    fn from_bits(bits: u8) -> Self {
        bits != 0
    }
}

/// The whole words of a file; none if it is misaligned.
#[inline(always)]
pub fn words(file: &[u8]) -> &[u32] {
    bytemuck::try_cast_slice(&file[..file.len() & !3]).unwrap_or_default()
}

/// What a field that holds an offset leads to.
pub(super) enum Target {
    /// A string, or a vector of one-byte elements.
    Bytes,
    /// The name of an entry of the model's metadata.
    MetadataName,
    /// A vector of four-byte elements.
    Words,
    /// A vector of eight-byte elements.
    Longs,
    /// A vector of tensor indices, which is limited in length.
    Operands,
    /// Bytes that follow the flatbuffer: see [`Table::appended`].
    Appended,
    Table(Schema),
    Tables(Schema),
}

/// The fields of a table that hold offsets, by number.
pub(super) type Schema = &'static [(u8, Target)];

/// The position that stands for an absent table. Word 0 holds the root offset, so no table is
/// there.
const ABSENT: usize = 0;

/// The word to which `offset` leads, from the word `pointer` that holds it.
#[inline(always)]
fn follow(pointer: usize, offset: u32) -> Option<usize> {
    offset.is_multiple_of(4).then(|| pointer + offset as usize / 4)
}

/// A table.
#[derive(Clone, Copy)]
pub struct Table<'m> {
    /// The whole file.
    pub words: &'m [u32],
    at: usize,
    /// The vtable: its own size, the table's size, and then each field's offset, or zero if the
    /// field is absent. It is empty if it cannot be read.
    vtable: &'m [u16],
}

impl<'m> Table<'m> {
    /// A table with every field absent.
    pub const EMPTY: Self = Self { words: &[], at: ABSENT, vtable: &[] };

    #[inline(never)]
    fn new(words: &'m [u32], at: usize) -> Self {
        Self::new_inline(words, at)
    }

    /// For [`Tables::get`], which opens most of the tables.
    #[inline(always)]
    fn new_inline(words: &'m [u32], at: usize) -> Self {
        let vtable = || {
            let back = *words.get(at).filter(|&&back| at != ABSENT && back % 2 == 0)?;
            let start = (4 * at as u32).wrapping_sub(back) as usize / 2;
            let rest = bytemuck::must_cast_slice::<_, u16>(words).get(start..)?;
            rest.get(..usize::from(*rest.first()?) / 2)
        };
        Self { words, at, vtable: vtable().unwrap_or_default() }
    }

    /// The root table, unverified.
    #[inline(never)]
    pub fn root(words: &'m [u32]) -> Self {
        Self::new(words, words.first().and_then(|&offset| follow(0, offset)).unwrap_or(ABSENT))
    }

    /// A field's distance from the start of the table, in bytes.
    #[inline(always)]
    fn offset(&self, field: u8) -> Option<u16> {
        self.vtable.get(2 + usize::from(field)).copied().filter(|&offset| offset != 0)
    }

    /// The word to which the field at `offset` leads.
    #[inline(always)]
    fn target(&self, offset: u16) -> Option<usize> {
        let pointer = follow(self.at, offset.into())?;
        follow(pointer, *self.words.get(pointer)?)
    }

    /// The length of the vector that the field at `offset` leads to, and the file from its items on.
    #[inline(always)]
    fn items(&self, offset: u16) -> Option<(usize, &'m [u32])> {
        let (len, rest) = self.words.get(self.target(offset)?..)?.split_first()?;
        Some((*len as usize, rest))
    }

    /// Whether a field is stored.
    #[inline]
    pub fn has(&self, field: u8) -> bool {
        self.offset(field).is_some()
    }

    /// A scalar field. Always inlined, so that the field's name is not linked.
    #[inline(always)]
    pub fn get<T: Scalar>(&self, field: Field<T>) -> T {
        self.scalar(field.id, field.default)
    }

    /// A scalar field, by its position.
    #[inline(always)]
    pub fn scalar<T: Scalar>(&self, field: u8, default: T) -> T {
        T::from_bits(self.bits(field, default.to_bits()))
    }

    #[inline(never)]
    fn bits<T: Pod>(&self, field: u8, default: T) -> T {
        let read = |offset| {
            let start = 4 * self.at + usize::from(offset);
            let file = bytemuck::must_cast_slice(self.words);
            bytemuck::try_pod_read_unaligned(file.get(start..start + size_of::<T>())?).ok()
        };
        self.offset(field).and_then(read).unwrap_or(default)
    }

    /// A table field.
    #[inline(never)]
    pub fn table(&self, field: u8) -> Self {
        let at = self.offset(field).and_then(|offset| self.target(offset));
        Self::new(self.words, at.unwrap_or(ABSENT))
    }

    /// The table that a union holds. FlatBuffers stores it in the field after the union's tag.
    #[inline(always)]
    pub fn union_value(&self, tag_field: u8) -> Self {
        self.table(tag_field + 1)
    }

    /// A vector or string field, unless it leaves the file. `T` is at most four-aligned.
    #[inline]
    pub fn checked_vector<T: Pod>(&self, field: u8) -> Result<&'m [T]> {
        let vector = self.vector(field);
        // `vector` returns an empty slice for a vector that leaves the file.
        if vector.len() == self.stored_len(field) { Ok(vector) } else { Err(self.corrupt()) }
    }

    /// The bytes of a vector whose items have `item_bytes` each, unless it leaves the file.
    pub fn checked_bytes(&self, field: u8, item_bytes: usize) -> Result<&'m [u8]> {
        let (len, rest) = self.offset(field).and_then(|at| self.items(at)).ok_or(self.corrupt())?;
        bytemuck::must_cast_slice(rest).get(..len.saturating_mul(item_bytes)).ok_or(self.corrupt())
    }

    /// The length that a vector claims to have; `usize::MAX` if even that is not in the file.
    #[inline(never)]
    fn stored_len(&self, field: u8) -> usize {
        self.offset(field)
            .map_or(0, |offset| self.items(offset).map_or(usize::MAX, |items| items.0))
    }

    /// A vector or string field that has been verified.
    #[inline(always)]
    pub fn vector<T: Pod>(&self, field: u8) -> &'m [T] {
        match size_of::<T>() {
            1 => bytemuck::try_cast_slice(self.byte_vector(field)),
            size => bytemuck::try_cast_slice(self.word_vector(field, size / 4)),
        }
        .unwrap_or_default()
    }

    #[inline(never)]
    fn byte_vector(&self, field: u8) -> &'m [u8] {
        let items = self.offset(field).and_then(|offset| self.items(offset));
        items.and_then(|(len, rest)| bytemuck::must_cast_slice(rest).get(..len)).unwrap_or_default()
    }

    #[inline(never)]
    fn word_vector(&self, field: u8, words_each: usize) -> &'m [u32] {
        let items = self.offset(field).and_then(|offset| self.items(offset));
        items.and_then(|(len, rest)| rest.get(..len.checked_mul(words_each)?)).unwrap_or_default()
    }

    /// A field that is a vector of tables.
    #[inline]
    pub fn tables(&self, field: u8) -> Tables<'m> {
        Tables(self.vector(field))
    }

    /// Bytes that follow the flatbuffer in `file`, at the offset in `field` and with their length in
    /// the next. `None` if they leave the file; empty if the offset is 0 or 1, which mean no bytes.
    #[inline(never)]
    fn appended(&self, file: &'m [u8], field: u8) -> Option<&'m [u8]> {
        use fields::buffer::{OFFSET, SIZE};
        use fields::operator::{LARGE_CUSTOM_OPTIONS_OFFSET, LARGE_CUSTOM_OPTIONS_SIZE};
        const TO_SIZE: u8 = SIZE.id - OFFSET.id;
        const { assert!(LARGE_CUSTOM_OPTIONS_SIZE.id == LARGE_CUSTOM_OPTIONS_OFFSET.id + TO_SIZE) };
        match self.scalar(field, 0u64) {
            0 | 1 => Some(&[]),
            offset => {
                let len = self.scalar(field + TO_SIZE, 0u64).try_into().ok()?;
                file.get(offset.try_into().ok()?..)?.get(..len)
            }
        }
    }

    /// Verified bytes that are either the vector `inline`, or are appended to the flatbuffer.
    #[inline(always)]
    pub fn inline_or_appended(&self, file: &'m [u8], inline: u8, appended: u8) -> &'m [u8] {
        let after = self.has(appended).then(|| self.appended(file, appended)).flatten();
        after.filter(|bytes| !bytes.is_empty()).unwrap_or_else(|| self.vector(inline))
    }

    fn corrupt(&self) -> Problem {
        Problem::Corrupt { offset: (self.at as u32).saturating_mul(4) }
    }

    /// Whether the table and its fields start in the file.
    #[inline(always)]
    fn is_whole(&self) -> bool {
        let [own_size, size, fields @ ..] = self.vtable else { return false };
        // No table of the schema has more than 24 fields, so checking more would only cost time.
        let fields = &fields[..fields.len().min(24)];
        let fits = usize::from(*size) <= 4 * (self.words.len() - self.at);
        own_size % 2 == 0 && fits && fields.iter().all(|field| field < size)
    }

    /// Checks the table and all that it leads to.
    pub(super) fn verify(&self, schema: Schema, walk: &mut Walk<'m>) -> Result<()> {
        walk.visits = walk.visits.checked_sub(1).ok_or(Problem::Limit(Limit::Tensors))?;
        if !self.is_whole() {
            return Err(self.corrupt());
        }
        for (field, target) in schema {
            let Some(offset) = self.offset(*field) else { continue };
            let size_log2 = match *target {
                Target::Bytes | Target::MetadataName => 0,
                Target::Words | Target::Operands | Target::Tables(_) => 2,
                Target::Longs => 3,
                Target::Appended => {
                    self.appended(walk.file, *field).ok_or(self.corrupt())?;
                    continue;
                }
                Target::Table(schema) => {
                    self.table(*field).verify(schema, walk)?;
                    continue;
                }
            };
            let fits = |&(len, rest): &(usize, &[u32])| len <= size_of_val(rest) >> size_log2;
            let (len, rest) = self.items(offset).filter(fits).ok_or(self.corrupt())?;
            match *target {
                Target::MetadataName => {
                    let name = bytemuck::must_cast_slice::<_, u8>(rest).get(..len);
                    walk.has_compression |= name == Some(COMPRESSION_METADATA.as_bytes());
                }
                Target::Operands => Limit::Operands.check(len)?,
                Target::Tables(schema) => {
                    for index in 0..len {
                        Tables(rest).get(self.words, index).verify(schema, walk)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The state of the verification of one file.
pub(super) struct Walk<'m> {
    pub file: &'m [u8],
    /// How many more tables may be checked. Many offsets can lead to one table, so without this
    /// limit a small file could take very long.
    pub visits: usize,
    /// Whether `COMPRESSION_METADATA` has been seen. A separate search would make every firmware
    /// larger.
    pub has_compression: bool,
}

impl<'m> Walk<'m> {
    #[inline(always)]
    pub fn new(file: &'m [u8]) -> Self {
        Self { file, visits: file.len(), has_compression: false }
    }
}

/// A vector of tables, as the offsets that lead to them.
#[derive(Clone, Copy)]
pub struct Tables<'m>(&'m [u32]);

impl<'m> Tables<'m> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One of them; an empty table if there is none.
    #[inline(never)]
    pub fn get(&self, words: &'m [u32], index: usize) -> Table<'m> {
        let position = |offset: &u32| {
            let pointer = core::ptr::from_ref(offset).addr().wrapping_sub(words.as_ptr().addr());
            follow(pointer / 4, *offset)
        };
        Table::new_inline(words, self.0.get(index).and_then(position).unwrap_or(ABSENT))
    }

    /// Requires that there is one at `index`. `what` names them in the error.
    #[inline(always)]
    pub fn expect(&self, index: usize, what: &'static str) -> Result<()> {
        if index < self.len() {
            Ok(())
        } else {
            Err(Problem::index(what, index as i32, self.len()))
        }
    }
}
