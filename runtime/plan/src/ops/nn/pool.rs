//! Pools on every type but int8, and MaxUnpooling2D.

use crate::ops::prelude::*;
use goldcrest_kernels::movement::Failure;
use goldcrest_kernels::nn::pool::Pool;
use goldcrest_kernels::nn::unpool::Unpool;
use goldcrest_kernels::window::{Axis, Window};

operators! {
    AVERAGE_POOL_2D_F32: AVERAGE_POOL_2D(Input(0): F32) => lower_pool, [AVERAGE_F32], Tflm;
    AVERAGE_POOL_2D_I16: AVERAGE_POOL_2D(Input(0): I16) => lower_pool, [AVERAGE_I16], Tflm;
    AVERAGE_POOL_2D_U8: AVERAGE_POOL_2D(Input(0): U8) => lower_pool, [AVERAGE_U8], LiteRt;
    MAX_POOL_2D_F32: MAX_POOL_2D(Input(0): F32) => lower_pool, [MAX_F32], Tflm;
    MAX_POOL_2D_I16: MAX_POOL_2D(Input(0): I16) => lower_pool, [MAX_I16], Tflm;
    MAX_POOL_2D_U8: MAX_POOL_2D(Input(0): U8) => lower_pool, [MAX_U8], LiteRt;
    L2_POOL_2D_F32: L2_POOL_2D(Input(0): F32) => lower_pool, [L2_F32], Tflm;
    /// Float indices count within a window, and int32 ones within an image.
    MAX_UNPOOLING_2D_F32: CUSTOM "MaxUnpooling2D"(Input(0): F32, Input(1): F32 | I32)
        => lower_unpool, [UNPOOL_BY_WINDOW, UNPOOL_FLAT], Mathematics;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    pool: Pool,
    /// A `FloatClamp` or a `Clamp`.
    clamp: [u32; 2],
}

fn lower_pool(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let (mut geometry, mut output) = (Geometry::blank(), Tensor::blank());
    geometry.read_pool(cx, op, &input, &mut output)?;
    let Geometry { window, input_channels: depth, activation, .. } = geometry;
    let clamp = if input.dtype == DType::F32 {
        bytemuck::cast(activation.float_clamp()?)
    } else {
        let taps = |axis: Axis| axis.input.min(axis.taps.into());
        let may_overflow = taps(window.rows) * taps(window.columns)
            > i32::MAX as u32 / (input.dtype.range().1 as u32 + 2);
        if may_overflow && op.opcode() == Opcode::AVERAGE_POOL_2D {
            return Err(Problem::Unsupported("a window whose sum may not fit 32 bits"));
        }
        bytemuck::cast(activation.clamp(&output)?)
    };
    cx.emit(
        cx.row_kernel(0)?,
        &Params { pool: Pool { window, depth }, clamp },
        &[input.data],
        &[output.data],
    )
}

#[inline]
fn run<C: Pod, T: Pod>(
    io: &mut Io,
    pool: impl Fn(&Pool, C, &[T], &mut [T]) -> Option<()>,
) -> Result<Flow, Fault> {
    let params: &Params = io.params()?;
    finished(pool(&params.pool, bytemuck::cast(params.clamp), io.input(0)?, io.output(0)?))
}

const AVERAGE_F32: Kernel = Kernel::new("average_pool_f32", |io| run(io, Pool::average));
const AVERAGE_I16: Kernel =
    Kernel::new("average_pool_i16", |io| run(io, Pool::integer_average::<i16>));
const AVERAGE_U8: Kernel =
    Kernel::new("average_pool_u8", |io| run(io, Pool::integer_average::<u8>));
const MAX_F32: Kernel = Kernel::new("max_pool_f32", |io| run(io, Pool::maximum));
const MAX_I16: Kernel = Kernel::new("max_pool_i16", |io| run(io, Pool::integer_maximum::<i16>));
const MAX_U8: Kernel = Kernel::new("max_pool_u8", |io| run(io, Pool::integer_maximum::<u8>));
const L2_F32: Kernel = Kernel::new("l2_pool_f32", |io| run(io, Pool::root_mean_square));

fn lower_unpool(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, indices) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let [batches, height, width, depth] = input.dims()?;
    indices.expect_shape(&input.shape)?;
    // The options are the start of a C struct, `TfLitePoolParams`.
    let options = op.custom_options().first_chunk::<24>();
    let options = options.ok_or(Problem::Invalid("the custom options are too short"))?;
    let [padding, stride_w, stride_h, taps_w, taps_h, activation]: [i32; 6] =
        bytemuck::cast(*options);
    let padding = match padding {
        1 => Padding::Same,
        2 => Padding::Valid,
        found => return Err(Problem::Value { of: "padding", found }),
    };
    if activation != 0 {
        return Err(Problem::Value { of: "activation", found: activation });
    }
    let axis = |pooled: u32, taps: i32, stride: i32| {
        let last = if padding == Padding::Same { stride } else { taps };
        let len =
            pooled.saturating_sub(1).saturating_mul(stride as u32).saturating_add(last as u32);
        // 2^30 is past the limit on elements, and small enough for `axis` to report a bad option
        // first.
        let axis = padding.axis(len.min(1 << 30), taps as u32, stride, 1)?;
        Ok(Axis { output: pooled, ..axis })
    };
    let (rows, columns) = (axis(height, taps_h, stride_h)?, axis(width, taps_w, stride_w)?);
    let output = cx.output(op, 0, DType::F32, &[batches, rows.input, columns.input, depth])?;
    let kernel = if indices.dtype == DType::F32 { UNPOOL_BY_WINDOW } else { UNPOOL_FLAT };
    let unpool = Unpool { window: Window { batches, rows, columns }, depth };
    cx.emit(kernel, &unpool, &[input.data, indices.data], &[output.data])
}

#[inline]
fn unpool<T: Pod>(
    io: &mut Io,
    scatter: impl Fn(&Unpool, &[f32], &[T], &mut [f32]) -> Result<(), Failure>,
) -> Result<Flow, Fault> {
    scatter(io.params()?, io.input(0)?, io.input(1)?, io.output(0)?)?;
    Ok(Flow::Next)
}

const UNPOOL_BY_WINDOW: Kernel =
    Kernel::new("unpool_by_window_f32", |io| unpool(io, Unpool::by_window_index));
const UNPOOL_FLAT: Kernel = Kernel::new("unpool_flat_f32", |io| unpool(io, Unpool::by_flat_index));
