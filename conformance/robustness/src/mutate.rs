//! Damages a model one field at a time.
//!
//! Most changes to a lone field are refused by the first check that meets them. So a change is
//! often made everywhere at once, and then the rest of the model is changed to agree with it.

use bytemuck::{Contiguous, Pod};
use goldcrest_compiler::graph::{
    Bytes, DType, Encoding, Graph, Node, Opcode, Signature, Subgraph, Tensor, TensorId, Value,
};
use goldcrest_plan::tflite::{FieldType, Primitive};

use crate::Choices;
use crate::edges::{self, any, vary};
use crate::variant::TRAILER_BYTES;

/// A constant is not grown past this.
const LARGEST_CONSTANT: usize = 16 << 10;

/// A damaged copy of a .tflite `file`; the same `seed` gives the same one. It ends in random
/// bytes, from which a trial and a comparison take their options and data.
pub fn mutant(file: &[u8], seed: u64) -> Vec<u8> {
    let rng = &mut Choices::from(seed);
    let mut bytes = match Graph::read(file) {
        Ok(mut model) if rng.u8(..16) > 0 => {
            damage(rng, &mut model);
            model.write()
        }
        _ => with_bad_word(rng, file),
    };
    bytes.extend((0..TRAILER_BYTES).map(|_| rng.u8(..)));
    bytes
}

/// Changes a few fields, and repairs most of the rest to agree with them.
pub(crate) fn damage(rng: &mut Choices, model: &mut Graph) {
    for _ in 0..rng.one_of(&[1, 1, 1, 2, 2, 2, 3, 3, 4, 6]) {
        change(rng, model);
    }
    make_consistent(rng, model);
}

/// Reaches the offsets and lengths of the encoding itself.
fn with_bad_word(rng: &mut Choices, file: &[u8]) -> Vec<u8> {
    let mut bytes = file.to_vec();
    if let Some(word) = any(rng, bytes.as_chunks_mut().0) {
        *word = edges::int(rng, i32::from_le_bytes(*word)).to_le_bytes();
    }
    bytes
}

fn change(rng: &mut Choices, model: &mut Graph) -> Option<()> {
    let count = model.subgraphs.len() as u32;
    let subgraph = any(rng, &mut model.subgraphs)?;
    match rng.u8(..40) {
        0..=13 => change_tensor(rng, &mut subgraph.tensors)?,
        14..=21 => any(rng, &mut subgraph.nodes).map(|op| change_options(rng, op))?,
        22..=27 => change_wiring(rng, subgraph)?,
        28 => {
            let (key, subgraph) = (vec![rng.u8(..)], rng.u32(..=count) as usize);
            model.signatures.push(Signature { key, subgraph, ..Signature::default() });
        }
        _ => change_everywhere(rng, model)?,
    }
    Some(())
}

fn change_tensor(rng: &mut Choices, tensors: &mut [Tensor]) -> Option<()> {
    match rng.u8(..16) {
        0..=3 => {
            let quantized =
                tensors.iter_mut().filter(|tensor| !tensor.quantization.scales.is_empty());
            let tensor = rng.choice(quantized.collect::<Vec<_>>())?;
            match rng.u8(..4) {
                0 => vary(rng, &mut tensor.quantization.zero_points, edges::long),
                _ => vary(rng, &mut tensor.quantization.scales, edges::float),
            }
        }
        4..=8 => {
            let constants = tensors.iter_mut().filter(|tensor| !tensor.data.is_empty());
            let constant = rng.choice(constants.collect::<Vec<_>>())?;
            change_data(rng, constant);
        }
        _ => {
            let tensor = any(rng, tensors)?;
            match rng.u8(..12) {
                0 => tensor.is_variable ^= true,
                1 => tensor.quantization.axis = edges::int(rng, tensor.quantization.axis),
                2 => tensor.quantization.scales.truncate(rng.usize(..2)),
                3 => vary(rng, &mut tensor.shape_signature, |_, _| -1),
                4..=5 => retype(tensor, any_type(rng)),
                _ => vary(rng, &mut tensor.shape, length),
            }
        }
    }
    Some(())
}

/// The file holds a length as an `i32`, which may be negative.
fn length(rng: &mut Choices, old: u32) -> u32 {
    edges::length(rng, old as i32) as u32
}

fn change_data(rng: &mut Choices, constant: &mut Tensor) {
    fn elements<T: Pod + Default>(
        rng: &mut Choices,
        data: &[u8],
        new: fn(&mut Choices, T) -> T,
    ) -> Bytes {
        let mut elements = bytemuck::pod_collect_to_vec(data);
        vary(rng, &mut elements, new);
        bytemuck::cast_slice(&elements).into()
    }
    let data = &constant.data;
    constant.data = match constant.dtype {
        DType::F32 => elements(rng, data, edges::float),
        DType::I32 => elements(rng, data, edges::int),
        DType::I64 => elements(rng, data, edges::long),
        _ => elements(rng, data, |rng, _: u16| rng.one_of(&[0, 0x7f7f, 0x8000, 0x8080, 0xffff])),
    };
}

fn change_options(rng: &mut Choices, operator: &mut Node) {
    if let Some(byte) = any(rng, &mut operator.custom_options) {
        *byte = edges::int(rng, (*byte).into()) as u8;
        return;
    }
    let Some(&(id, _, field_type)) = rng.choice(operator.options.schema()) else { return };
    let unset = match field_type {
        FieldType::Scalar(Primitive::f32) => Value::Float(0.0),
        FieldType::Scalar(_) => Value::Int(0),
        FieldType::Vector(Primitive::f32) => Value::Floats(Vec::new()),
        FieldType::Vector(_) => Value::Ints(Vec::new()),
    };
    match operator.options.values.entry(id).or_insert(unset) {
        Value::Int(value) => *value = edges::long(rng, *value),
        Value::Float(value) => *value = edges::float(rng, *value),
        Value::Ints(items) => vary(rng, items, edges::long),
        Value::Floats(items) => vary(rng, items, edges::float),
    }
}

fn change_wiring(rng: &mut Choices, subgraph: &mut Subgraph) -> Option<()> {
    let Subgraph { tensors, inputs, outputs, nodes: operators, .. } = subgraph;
    let count = tensors.len() as i32;
    let index = |rng: &mut Choices, _| TensorId(rng.i32(-1..=count) as u32);
    let at = rng.choice(0..operators.len())?;
    let operator = &mut operators[at];
    match rng.u8(..14) {
        0..=3 => vary(rng, &mut operator.inputs, |rng, _| Some(index(rng, TensorId(0)))),
        4 => vary(rng, &mut operator.outputs, index),
        5 => vary(rng, &mut operator.intermediates, index),
        6 => operator.opcode = Opcode::from_integer(rng.u8(..=Opcode::MAX_VALUE))?,
        7 => vary(rng, inputs, index),
        8 => vary(rng, outputs, index),
        9 => _ = operators.remove(at),
        10 => {
            let copy = operator.clone();
            operators.insert(rng.usize(..=operators.len()), copy);
        }
        // An input becomes a constant, so that prepare runs the kernel, or the other way round.
        _ => {
            let index = (*any(rng, &mut operator.inputs)?)?;
            let tensor = tensors.get_mut(index.index())?;
            if tensor.data.is_empty() {
                tensor.data = [rng.one_of(&[0, 1, 0x7f, 0x80, 0xff])].into();
                inputs.retain(|&input| input != index);
            } else {
                tensor.data = Bytes::default();
                inputs.push(index);
            }
        }
    }
    Some(())
}

/// Changes one tensor's length, rank, type or scale in every tensor that has the same.
fn change_everywhere(rng: &mut Choices, model: &mut Graph) -> Option<()> {
    let mut all: Vec<_> = model.subgraphs.iter_mut().flat_map(|s| &mut s.tensors).collect();
    let old = Tensor::clone(any(rng, &mut all)?);
    match rng.u8(..10) {
        0..=1 => {
            let new = any_type(rng);
            all.into_iter().filter(|t| t.dtype == old.dtype).for_each(|t| retype(t, new));
        }
        2 => {
            let old = *old.quantization.scales.first()?;
            let new = edges::float(rng, old);
            let scales = all.into_iter().flat_map(|tensor| &mut tensor.quantization.scales);
            scales.filter(|scale| **scale == old).for_each(|scale| *scale = new);
        }
        3..=5 => {
            let mut new = old.shape.clone();
            vary(rng, &mut new, length);
            all.into_iter().filter(|t| t.shape == old.shape).for_each(|t| t.shape = new.clone());
        }
        _ => {
            let old = *rng.choice(&old.shape)?;
            let new = length(rng, old);
            let dims = all.into_iter().flat_map(|tensor| &mut tensor.shape);
            dims.filter(|dim| **dim == old).for_each(|dim| *dim = new);
        }
    }
    Some(())
}

fn any_type(rng: &mut Choices) -> DType {
    use DType::*;
    let common = rng.one_of(&[F32, I32, I64, I16, I8, U8, Bool, I4]);
    DType::from_integer(rng.u8(..=DType::MAX_VALUE)).filter(|_| rng.bool()).unwrap_or(common)
}

fn retype(tensor: &mut Tensor, dtype: DType) {
    tensor.dtype = dtype;
    tensor.quantization.zero_points.fill(0);
    if tensor.quantization.scales.is_empty() && [DType::I8, DType::U8, DType::I16].contains(&dtype)
    {
        tensor.quantization.scales.push(0.02);
    }
}

/// Makes the model agree with itself again, in most of the ways that it can.
fn make_consistent(rng: &mut Choices, model: &mut Graph) {
    let [fits_constants, forgets_shapes] = [rng.u8(..8) > 0, rng.u8(..4) > 0];
    for subgraph in &mut model.subgraphs {
        subgraph.tensors.iter_mut().filter(|_| fits_constants).for_each(|tensor| _ = fit(tensor));
        let written = subgraph.nodes.iter().flat_map(|operator| &operator.outputs);
        for &index in written.filter(|_| forgets_shapes) {
            if let Some(tensor) = subgraph.tensors.get_mut(index.index()) {
                tensor.shape_signature = vec![-1; tensor.shape.len()];
                if rng.u8(..4) == 0 {
                    (tensor.shape, tensor.has_rank) = (Vec::new(), false);
                }
            }
        }
    }
}

/// Repeats or cuts a constant's data and scales to suit its shape.
fn fit(tensor: &mut Tensor) -> Option<()> {
    fn repeat<T: Copy>(items: &mut Vec<T>, len: u32) {
        if len as usize != items.len() && len as usize <= LARGEST_CONSTANT {
            *items = items.iter().copied().cycle().take(len as usize).collect();
        }
    }
    let count = tensor.shape.iter().try_fold(1u32, |count, &dim| count.checked_mul(dim))?;
    if tensor.encoding == Encoding::Dense {
        let mut data = tensor.data.to_vec();
        repeat(&mut data, tensor.dtype.bytes(count));
        tensor.data = data.into();
    }
    if tensor.quantization.scales.len() > 1 {
        let channels = *tensor.shape.get(tensor.quantization.axis as usize)?;
        repeat(&mut tensor.quantization.scales, channels);
        repeat(&mut tensor.quantization.zero_points, channels);
    }
    Some(())
}
