//! The encoders of look-up tables, Huffman codes and pruning. `kernels/src/decode` has the formats.

use goldcrest_compiler::graph::{DType, Tensor};

use crate::Choices;

/// The two inputs of `TFLM_DECODE`: the encoded data, and a header followed by tables.
type DecodeInputs = (Vec<u8>, Vec<u8>);

fn with_header([method, layout, table_len]: [u8; 3], tables: &[u8]) -> Vec<u8> {
    [&[method, 1, 0, 0, 1, layout, table_len][..], &[0; 9], tables].concat()
}

/// Packs fields, each a value and its width, from the high bit of each byte to the low one.
fn pack(fields: impl IntoIterator<Item = (usize, u8)>) -> Vec<u8> {
    let (mut bytes, mut len) = (Vec::new(), 0);
    for (value, width) in fields {
        for bit in (0..width).rev() {
            bytes.resize(len / 8 + 1, 0);
            bytes[len / 8] |= ((value >> bit & 1) as u8) << (7 - len % 8);
            len += 1;
        }
    }
    bytes
}

fn elements(tensor: &Tensor) -> std::slice::Chunks<'_, u8> {
    tensor.data.chunks(tensor.dtype.size() as usize)
}

/// The index of `element` in `table`, to which it is added if it is new.
fn index_in<'a>(table: &mut Vec<&'a [u8]>, element: &'a [u8]) -> usize {
    table.iter().position(|&known| known == element).unwrap_or_else(|| {
        table.push(element);
        table.len() - 1
    })
}

pub struct LookUp {
    pub indices: Vec<u8>,
    pub bits: u8,
    /// A table for each of the tensor's scales.
    pub tables: Vec<u8>,
    table_len: u8,
    /// The axis of the scales, if there are several.
    axis: Option<usize>,
}

/// `None` if a channel has too many distinct values.
pub fn look_up(rng: &mut Choices, tensor: &Tensor) -> Option<LookUp> {
    let channels = tensor.quantization.scales.len().max(1);
    let axis = (channels > 1).then_some(tensor.quantization.axis as usize);
    let run: u32 = axis.map_or(1, |axis| tensor.shape[axis + 1..].iter().product());
    let mut tables = vec![Vec::new(); channels];
    let indices = elements(tensor).enumerate();
    let indices =
        indices.map(|(at, value)| index_in(&mut tables[at / run as usize % channels], value));
    let indices: Vec<_> = indices.collect();
    let table_len = tables.iter().map(Vec::len).max().filter(|&len| len <= 128)?;
    let bits = rng.u8(table_len.next_power_of_two().ilog2().max(1) as u8..=7);
    tables.iter_mut().for_each(|table| table.resize(table_len, table[0]));
    Some(LookUp {
        indices: pack(indices.into_iter().map(|index| (index, bits))),
        bits,
        tables: tables.concat().concat(),
        table_len: table_len as u8,
        axis,
    })
}

impl LookUp {
    pub fn for_decode(self, rng: &mut Choices) -> DecodeInputs {
        // The older form of the header has zero in place of the axis.
        let axis = if rng.one_in(4) { 0 } else { self.axis.unwrap_or(15) as u8 };
        (self.indices, with_header([0, axis << 4 | self.bits, self.table_len], &self.tables))
    }
}

/// A chain of tables. The last entry of each links to the next. `None` for a type with no codes.
pub fn huffman(rng: &mut Choices, tensor: &Tensor) -> Option<DecodeInputs> {
    let entry_bytes = match tensor.dtype {
        DType::I8 if rng.bool() => 2,
        DType::I8 | DType::I16 => 4,
        _ => return None,
    };
    let entry = |is_symbol: u32, bits: u8, value: u32| {
        ((is_symbol << 4 | u32::from(bits)) << (8 * entry_bytes - 5) | value).to_le_bytes()
    };
    let mut symbols = Vec::new();
    let indices: Vec<_> = elements(tensor).map(|value| index_in(&mut symbols, value)).collect();

    let first_bits = rng.u8(1..=6);
    let (mut table_bits, mut entries) = (first_bits, Vec::new());
    // The fields that lead to the current table, and those of each symbol.
    let (mut path, mut codes) = (Vec::new(), Vec::new());
    while codes.len() < symbols.len() {
        let last = (1 << table_bits) - 1;
        let mut at = 0;
        while at < last {
            // The first code of a table may be shorter, and then has several entries.
            let bits = if at == 0 { rng.noise.u8(1..=table_bits) } else { table_bits };
            let symbol = symbols.get(codes.len()).copied().unwrap_or_default();
            let value = symbol.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            codes.push([&path[..], &[(at, bits)]].concat());
            let count = 1 << (table_bits - bits);
            entries.extend(std::iter::repeat_n(entry(1, bits, value), count));
            at += count;
        }
        path.push((last, table_bits));
        table_bits = rng.noise.u8(1..=6);
        entries.push(entry(0, table_bits - 1, 1));
    }
    let tables: Vec<_> = entries.iter().flat_map(|entry| &entry[..entry_bytes]).copied().collect();
    let layout = (first_bits - 1) << 4 | u8::from(entry_bytes == 4);
    let fields = indices.into_iter().flat_map(|index| codes[index].iter().copied());
    Some((pack(fields), with_header([1, layout, 0], &tables)))
}

/// Leaves out the elements that equal the zero point. All channels must have the same one.
pub fn pruned(tensor: &Tensor) -> DecodeInputs {
    let zero = tensor.quantization.zero_points.first().copied().unwrap_or(0).to_le_bytes();
    let is_kept = |element: &[u8]| !zero.starts_with(element);
    let values: Vec<_> = elements(tensor).filter(|element| is_kept(element)).collect();
    let mask = pack(elements(tensor).map(|element| (is_kept(element).into(), 1)));
    (mask, with_header([2, 0, 0], &values.concat()))
}
