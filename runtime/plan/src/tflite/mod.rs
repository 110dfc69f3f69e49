//! A checked, zero-copy reader of .tflite files. Any bytes give values or an error.
//!
//! Field numbers are those of the format's `schema.fbs`.

mod flatbuffer;
mod flexbuffer;
mod opcode;
mod options;
#[cfg(feature = "host")]
mod patch;
mod tensor;

pub use flatbuffer::{Scalar, Table, Tables};
pub use flexbuffer::FlexMap;
pub use opcode::{Opcode, OptionsKind};
pub use options::{Field, Options};
#[cfg(feature = "host")]
pub use patch::Patch;
pub use tensor::{Quantization, StoredTensor};

use crate::error::{FileKind, Problem, Result};
use crate::limits::Limit;
use bytemuck::Contiguous;

/// A model file.
#[derive(Clone, Copy)]
pub struct Model<'m> {
    /// The whole file.
    pub file: &'m [u8],
    codes: Tables<'m>,
    subgraphs: Tables<'m>,
    buffers: Tables<'m>,
    signatures: Tables<'m>,
    #[cfg(feature = "host")]
    pub(crate) patches: &'m [Patch],
}

impl<'m> Model<'m> {
    /// Checks the header and that every buffer lies in the file.
    pub fn open(file: &'m [u8]) -> Result<Self> {
        if file.get(4..8) != Some(b"TFL3") {
            return Err(Problem::NotTflite(recognise(file)));
        }
        if !file.as_ptr().addr().is_multiple_of(4) {
            return Err(Problem::MisalignedModel);
        }
        Limit::Bytes.check(file.len())?;
        let root = Table::root(file)?;
        match root.scalar(0, 0u32) {
            3 => {}
            found => return Err(Problem::SchemaVersion { found }),
        }
        let model = Self {
            file,
            codes: root.tables(1)?,
            subgraphs: root.tables(2)?,
            buffers: root.tables(4)?,
            signatures: root.tables(7)?,
            #[cfg(feature = "host")]
            patches: &[],
        };
        Limit::Subgraphs.check(model.subgraph_count().max(model.signature_count()))?;
        // A truncated file is refused even where the part that is lost would not be used.
        for index in 0..model.buffers.len() {
            model.buffer(index)?;
        }
        Ok(model)
    }

    /// The number of subgraphs.
    pub fn subgraph_count(&self) -> usize {
        self.subgraphs.len()
    }

    /// A subgraph.
    pub fn subgraph(&self, index: usize) -> Result<Subgraph<'m>> {
        let table = self.subgraphs.get(index, "subgraph")?;
        let (inputs, outputs) = operand_lists(&table)?;
        let operators = table.tables(3)?;
        Limit::Operators.check(operators.len())?;
        Ok(Subgraph {
            tensors: table.tables(0)?,
            operators,
            inputs,
            outputs,
            #[cfg(feature = "host")]
            patches: if index == 0 { self.patches } else { &[] },
        })
    }

    /// An operator of a subgraph.
    pub fn operator(&self, subgraph: &Subgraph<'m>, index: usize) -> Result<StoredOperator<'m>> {
        let table = subgraph.operators.get(index, "operator")?;
        let (inputs, outputs) = operand_lists(&table)?;
        let code = self.codes.get(table.scalar(0, 0u32) as usize, "operator code")?;
        // Old files have only the one-byte field, and new ones saturate it.
        let found = code.scalar(3, 0i32).max(code.scalar(0, 0i8).into());
        let opcode = u8::try_from(found).ok().and_then(Opcode::from_integer);
        let opcode = opcode.ok_or(Problem::UnknownOpcode { found })?;
        let custom_name = if opcode == Opcode::CUSTOM { code.vector(1)? } else { &[] };
        Ok(StoredOperator { table, opcode, custom_name, inputs, outputs })
    }

    /// The bytes of a tensor; none unless it is a constant.
    pub fn data(&self, tensor: &StoredTensor<'m>) -> Result<&'m [u8]> {
        #[cfg(feature = "host")]
        if let Some(patch) = tensor.patch {
            return Ok(&self.file[patch.data.clone()]);
        }
        self.buffer(tensor.buffer()?)
    }

    fn buffer(&self, index: usize) -> Result<&'m [u8]> {
        // By convention buffer 0 is empty, and some writers leave it out.
        if index == 0 && self.buffers.is_empty() {
            return Ok(&[]);
        }
        let table = self.buffers.get(index, "buffer")?;
        table.inline_or_appended(0, 1)
    }

    /// The number of signatures.
    pub fn signature_count(&self) -> usize {
        self.signatures.len()
    }

    /// A signature.
    pub fn signature(&self, index: usize) -> Result<Signature<'m>> {
        let table = self.signatures.get(index, "signature")?;
        let (inputs, outputs) = (table.tables(0)?, table.tables(1)?);
        Limit::Operands.check(inputs.len().max(outputs.len()))?;
        Ok(Signature { key: table.vector(2)?, subgraph: table.scalar(4, 0u32), inputs, outputs })
    }
}

/// Subgraphs and operators keep their inputs and outputs in the same two fields.
fn operand_lists<'m>(table: &Table<'m>) -> Result<(&'m [i32], &'m [i32])> {
    let (inputs, outputs) = (table.vector(1)?, table.vector(2)?);
    Limit::Operands.check(inputs.len().max(outputs.len()))?;
    Ok((inputs, outputs))
}

fn recognise(file: &[u8]) -> FileKind {
    match file {
        [] => FileKind::Empty,
        [b'P', b'K', 3, 4, ..] => FileKind::Zip,
        [0x89, b'H', b'D', b'F', ..] => FileKind::Hdf5,
        [0x1f, 0x8b, ..] => FileKind::Gzip,
        _ if file.len() < 8 => FileKind::TooShort,
        _ if file.starts_with(b"version https://git-lfs") => FileKind::LfsPointer,
        // Field 1, a small version number, then another field's tag.
        [0x08, 1..=0x7f, 1..=0xff, ..] => FileKind::Protobuf,
        // Text has no NUL, and the high byte of a root offset is one.
        _ if file.iter().take(64).all(|&byte| byte >= b'\t') => FileKind::Text,
        _ => FileKind::Unknown,
    }
}

/// A list of operators, with their tensors.
#[derive(Clone, Copy)]
pub struct Subgraph<'m> {
    tensors: Tables<'m>,
    operators: Tables<'m>,
    #[cfg(feature = "host")]
    patches: &'m [Patch],
    /// The indices of its input tensors.
    pub inputs: &'m [i32],
    /// The indices of its output tensors.
    pub outputs: &'m [i32],
}

impl<'m> Subgraph<'m> {
    /// The number of tensors.
    pub fn tensor_count(&self) -> usize {
        self.tensors.len()
    }

    /// The number of operators.
    pub fn operator_count(&self) -> usize {
        self.operators.len()
    }

    /// A tensor.
    pub fn tensor(&self, index: i32) -> Result<StoredTensor<'m>> {
        Ok(StoredTensor {
            table: self.tensors.get(index as usize, "tensor")?,
            #[cfg(feature = "host")]
            patch: self.patches.iter().find(|patch| patch.tensor == index),
        })
    }
}

/// An operator, as the file has it.
#[derive(Clone, Copy)]
pub struct StoredOperator<'m> {
    table: Table<'m>,
    /// Which operator it is.
    pub opcode: Opcode,
    /// The name of a custom operator; otherwise empty.
    pub custom_name: &'m [u8],
    /// The indices of its input tensors; -1 where an optional one is absent.
    pub inputs: &'m [i32],
    /// The indices of its output tensors.
    pub outputs: &'m [i32],
}

impl<'m> StoredOperator<'m> {
    /// Its options, which must be of this kind. Where it has none, every field has its default.
    pub fn options(&self, kind: OptionsKind) -> Result<Options<'m>> {
        let tag_field = if kind as u16 > 255 { 11 } else { 3 };
        match self.table.scalar(tag_field, 0u8) {
            0 => Ok(Options(Table::EMPTY)),
            tag if tag == kind as u8 => self.table.table(tag_field + 1).map(Options),
            tag => Err(Problem::Value { of: "the type of the options", found: tag.into() }),
        }
    }

    /// The options of a custom operator.
    pub fn custom_options(&self) -> Result<&'m [u8]> {
        self.table.inline_or_appended(5, 9)
    }

    /// The indices of the tensors that carry the scales of values inside it.
    pub fn intermediates(&self) -> Result<&'m [i32]> {
        self.table.vector(8)
    }
}

/// A named way to call a subgraph.
#[derive(Clone, Copy)]
pub struct Signature<'m> {
    /// Its name.
    pub key: &'m [u8],
    /// The index of the subgraph.
    pub subgraph: u32,
    inputs: Tables<'m>,
    outputs: Tables<'m>,
}

impl<'m> Signature<'m> {
    /// What it calls an input or output tensor, if it has it.
    pub fn name_of(&self, tensor: i32, is_input: bool) -> Result<Option<&'m [u8]>> {
        let names = if is_input { self.inputs } else { self.outputs };
        for index in 0..names.len() {
            let entry = names.get(index, "name")?;
            if entry.scalar(1, 0i32) == tensor {
                return entry.vector(0).map(Some);
            }
        }
        Ok(None)
    }
}
