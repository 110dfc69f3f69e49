//! Outputs that are mostly one value.

use super::route::{COPY, Route};
use super::{Indexed, at_least, int, shape_from, spliced};
use crate::ops::prelude::*;
use crate::tflite::fields::one_hot_options;
use goldcrest_kernels::movement::indexed::OneHot;

operators! {
    FILL: FILL() => lower_fill, [COPY], Tflm;
    ZEROS_LIKE: ZEROS_LIKE() => lower_zeros_like, [COPY], Tflm;
    ONE_HOT: ONE_HOT() => lower_one_hot, [COPY, MARK], LiteRt;
    MATRIX_DIAG: MATRIX_DIAG() => lower_matrix_diag, [COPY], LiteRt;
    MATRIX_SET_DIAG: MATRIX_SET_DIAG() => lower_matrix_set_diag, [COPY], LiteRt;
}

/// Up to this size, a constant takes no more of the plan than the step that would write it.
const STEP_BYTES: u32 = 64;

/// Repeats the one element of `value` all through `output`.
pub fn fill_with(cx: &mut Lowering, value: &Tensor, output: &Tensor) -> Result<()> {
    value.expect_type(output.dtype)?;
    value.expect_count(1)?;
    match cx.constant(value.data) {
        Some(&[byte, ref rest @ ..])
            if output.dtype.size() > 0 && rest.iter().all(|&b| b == byte) =>
        {
            fill_with_byte(cx, byte, output)
        }
        _ => repeat(cx, output.dtype, output.count(), value.data, output.data),
    }
}

/// Sets every byte of `output`.
pub fn fill_with_byte(cx: &mut Lowering, byte: u8, output: &Tensor) -> Result<()> {
    let value = cx.table_of(&[byte])?;
    repeat(cx, DType::U8, output.data.len, value, output.data)
}

fn repeat(cx: &mut Lowering, dtype: DType, count: u32, value: Operand, to: Operand) -> Result<()> {
    let mut route = Route::default();
    route.read(count, 0)?;
    route.copy(cx, dtype, value, to)
}

fn lower_fill(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (shape, value) = (shape_from(cx, op, 0)?, cx.input(op, 1)?);
    let output = cx.output(op, 0, value.dtype, &shape)?;
    fill_with(cx, &value, &output)
}

/// Both peers give stored zeros, whatever the zero point.
fn lower_zeros_like(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    if input.data.len <= STEP_BYTES {
        return cx.constant_output(op, 0, input.dtype, &input.shape).map(|_| ());
    }
    let output = cx.output(op, 0, input.dtype, &input.shape)?;
    fill_with_byte(cx, 0, &output)
}

fn lower_one_hot(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (indices, on, off) = (cx.input(op, 0)?, cx.input(op, 2)?, cx.input(op, 3)?);
    let depth = at_least(0, int(cx, op, 1)?, "the depth")?;
    let axis = op.options(OptionsKind::OneHot)?.get(one_hot_options::AXIS);
    let axis = resolve_axis(axis, indices.shape.len() + 1)?;
    on.expect_count(1)?;
    let output = cx.output(op, 0, on.dtype, &spliced(&indices.shape, axis..axis, &[depth])?)?;
    fill_with(cx, &off, &output)?;
    let [outer, depth, inner] = output.shape.around(axis);
    let params = Indexed::new(OneHot { outer, depth, inner }, &indices)?;
    cx.emit(MARK, &params, &[on.data, indices.data], &[output.data])
}

const MARK: Kernel = Kernel::new("one_hot", |io| {
    let (one_hot, indices) = Indexed::<OneHot>::read(io)?;
    one_hot.mark(indices, io.input(0)?, io.output(0)?)?;
    Ok(Flow::Next)
});

fn lower_matrix_diag(cx: &mut Lowering, op: &Node) -> Result<()> {
    let diagonal = cx.input(op, 0)?;
    let mut shape = diagonal.shape;
    shape.push(shape[resolve_axis(-1, shape.len())?])?;
    let output = cx.output(op, 0, diagonal.dtype, &shape)?;
    fill_with_byte(cx, 0, &output)?;
    write_diagonal(cx, &diagonal, &output)
}

fn lower_matrix_set_diag(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, diagonal) = (cx.input(op, 0)?, cx.input(op, 1)?);
    diagonal.expect_type(input.dtype)?;
    let output = cx.output_from(op, 0, &input)?;
    write_diagonal(cx, &diagonal, &output)
}

fn write_diagonal(cx: &mut Lowering, diagonal: &Tensor, matrices: &Tensor) -> Result<()> {
    let axis = resolve_axis(-2, matrices.shape.len())?;
    let [batches, rows, columns] = matrices.shape.around(axis);
    let len = rows.min(columns);
    diagonal.expect_shape(&spliced(&matrices.shape, axis..axis + 2, &[len])?)?;
    let mut route = Route::default();
    route.along(batches, len as i32, (rows * columns) as i32)?;
    route.along(len, 1, columns as i32 + 1)?;
    route.copy(cx, matrices.dtype, diagonal.data, matrices.data)
}
