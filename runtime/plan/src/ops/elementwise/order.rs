//! TOPK_V2 and BUCKETIZE.

use crate::ops::prelude::*;
use crate::tflite::fields::bucketize_options;
use core::cmp::Ordering;
use goldcrest_kernels::elementwise::{self, Number};
use goldcrest_kernels::unary::Integer;

operators! {
    TOPK_V2_F32: TOPK_V2(Input(0): F32)
        => lower_top_k, [kernel!(top_k<f32, i32>), kernel!(top_k<f32, i16>)], LiteRt;
    TOPK_V2_I8: TOPK_V2(Input(0): I8)
        => lower_top_k, [kernel!(top_k<i8, i32>), kernel!(top_k<i8, i16>)], LiteRt;
    TOPK_V2_U8: TOPK_V2(Input(0): U8)
        => lower_top_k, [kernel!(top_k<u8, i32>), kernel!(top_k<u8, i16>)], LiteRt;
    TOPK_V2_I16: TOPK_V2(Input(0): I16)
        => lower_top_k, [kernel!(top_k<i16, i32>), kernel!(top_k<i16, i16>)], LiteRt;
    TOPK_V2_I32: TOPK_V2(Input(0): I32)
        => lower_top_k, [kernel!(top_k<i32, i32>), kernel!(top_k<i32, i16>)], LiteRt;
    TOPK_V2_I64: TOPK_V2(Input(0): I64)
        => lower_top_k, [kernel!(top_k<i64, i32>), kernel!(top_k<i64, i16>)], LiteRt;
    BUCKETIZE_F32: BUCKETIZE(Input(0): F32) => lower_bucketize, [kernel!(bucketize<f32>)], LiteRt;
    BUCKETIZE_I32: BUCKETIZE(Input(0): I32) => lower_bucketize, [kernel!(bucketize<i32>)], LiteRt;
    BUCKETIZE_I64: BUCKETIZE(Input(0): I64) => lower_bucketize, [kernel!(bucketize<i64>)], LiteRt;
}

fn lower_top_k(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, k) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let last = resolve_axis(-1, input.shape.len())?;
    let k = match cx.constant(k.data) {
        Some(&[low, high]) if k.dtype == DType::I16 => i16::from_le_bytes([low, high]).into(),
        _ => cx.int(&k)?,
    };
    let width = input.shape[last];
    if k as u32 > width {
        return Err(Problem::Value { of: "k", found: k });
    }
    // Positions are int16 only if the file asks, and they fit.
    let is_short = op.declared(Slot::Output(1))?.dtype == DType::I16 && width <= 1 << 15;
    let shape = input.shape.with(last, k as u32)?;
    let values = cx.output(op, 0, input.dtype, &shape)?.data;
    let positions = cx.output(op, 1, if is_short { DType::I16 } else { DType::I32 }, &shape)?.data;
    cx.emit(
        cx.row_kernel(is_short.into())?,
        &[width, k as u32],
        &[input.data],
        &[values, positions],
    )
}

fn top_k<T: Number, I: Integer>(io: &mut Io) -> Result<Flow, Fault> {
    let sizes = io.params::<[u32; 2]>()?.map(|size| size as usize);
    elementwise::top_k::<T, I>(io.input(0)?, sizes, io.output(0)?, io.output(1)?);
    Ok(Flow::Next)
}

fn lower_bucketize(cx: &mut Lowering, op: &Node) -> Result<()> {
    let boundaries: &[f32] =
        op.options(OptionsKind::Bucketize)?.vector(bucketize_options::BOUNDARIES)?;
    if !boundaries.iter().is_sorted() {
        return Err(Problem::Invalid("the boundaries are not sorted"));
    }
    let input = cx.input(op, 0)?;
    let output = cx.output(op, 0, DType::I32, &input.shape)?;
    let inputs = [input.data, cx.model_operand(bytemuck::cast_slice(boundaries))];
    cx.emit_overlapping(cx.row_kernel(0)?, &(), &inputs, &[output.data], 0)
}

/// Counts the boundaries that are not above each element; for NaN, that is all of them.
fn bucketize<T: Number>(io: &mut Io) -> Result<Flow, Fault> {
    let boundaries: &[f32] = io.input(1)?;
    io.in_out()?.map(|_, x: T| {
        boundaries.partition_point(|edge| x.real().partial_cmp(edge) != Some(Ordering::Less)) as i32
    });
    Ok(Flow::Next)
}
