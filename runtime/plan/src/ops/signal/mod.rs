//! The custom operators of TensorFlow Lite Micro's signal library, and the built-in operators on
//! complex numbers.

mod complex;
mod filter_bank;
mod spectrum;
mod stream;

use crate::ops::prelude::*;
use crate::tflite::FlexMap;
use goldcrest_kernels::slices;

gather_rows!(stream, spectrum, filter_bank, complex);

/// Any value that is not negative.
const ANY: core::ops::RangeInclusive<i32> = 0..=i32::MAX;

/// An option that must be in `allowed`, which has no negative value.
fn option(op: &Node, key: &'static str, allowed: core::ops::RangeInclusive<i32>) -> Result<u32> {
    Ok(FlexMap::new(op.custom_options())?.within(key, allowed)? as u32)
}

/// An input of one axis, and its length.
fn vector(cx: &mut Lowering, op: &Node, index: usize, dtype: DType) -> Result<(Operand, u32)> {
    let input = cx.input(op, index)?;
    input.expect_type(dtype)?;
    Ok((input.data, input.dims::<1>()?[0]))
}

/// The axes of a tensor before its last, and the length of that.
fn rows_of(tensor: &Tensor) -> Result<(Shape, u32)> {
    let last = resolve_axis(-1, tensor.shape.len())?;
    Ok((Shape::new(&tensor.shape[..last])?, tensor.shape[last]))
}

/// The parts of a slice, which has `rows` of them.
fn each_row<T>(slice: &[T], rows: usize) -> impl Iterator<Item = &[T]> {
    slices::rows(slice, slice.len() / rows.max(1))
}

/// As [`each_row`], to write.
fn each_row_mut<T>(slice: &mut [T], rows: usize) -> impl Iterator<Item = &mut [T]> {
    let len = slice.len() / rows.max(1);
    slices::rows_mut(slice, len)
}
