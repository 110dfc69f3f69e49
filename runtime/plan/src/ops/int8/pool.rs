//! Maximum and average pooling.

use super::{no_scratch, quantization, window};
use crate::ops::prelude::*;
use goldcrest_kernels::int8::{pool, reference};

operators! {
    AVERAGE_POOL_2D_I8: AVERAGE_POOL_2D(Input(0): I8)
        => |cx, op| lower(cx, op, AVERAGE.name, REFERENCE_AVERAGE.name),
        [AVERAGE, REFERENCE_AVERAGE], Tflm;
    MAX_POOL_2D_I8: MAX_POOL_2D(Input(0): I8)
        => |cx, op| lower(cx, op, MAX.name, REFERENCE_MAX.name), [MAX, REFERENCE_MAX], Tflm;
}

const AVERAGE_KIND: StepKind = window(WindowKind::AveragePool, no_scratch);
const MAX_KIND: StepKind = window(WindowKind::MaxPool, no_scratch);

const AVERAGE: Kernel = Kernel::of_kind("average_pool_i8", AVERAGE_KIND, |io| {
    finished(pool::average(io.params()?, io.in_out()?))
});
const MAX: Kernel =
    Kernel::of_kind("max_pool_i8", MAX_KIND, |io| finished(pool::max(io.params()?, io.in_out()?)));
const REFERENCE_AVERAGE: Kernel = Kernel::of_kind("plain_average_pool_i8", AVERAGE_KIND, |io| {
    finished(reference::average_pool(io.params()?, io.in_out()?))
});
const REFERENCE_MAX: Kernel = Kernel::of_kind("plain_max_pool_i8", MAX_KIND, |io| {
    finished(reference::max_pool(io.params()?, io.in_out()?))
});

fn lower(cx: &mut Lowering, op: &Node, fast: &str, reference: &str) -> Result<()> {
    let ([input, output], geometry) =
        (&mut [Tensor::blank(), Tensor::blank()], &mut Geometry::blank());
    cx.read_input(input, op, 0)?;
    geometry.read_pool(cx, op, input, output)?;
    let layer = super::layer(geometry, quantization(input, output, geometry.activation)?);
    let kernel = if cx.isa() == Isa::Portable { reference } else { fast };
    let at = cx.emit_named(kernel, bytemuck::bytes_of(&layer), &[input.data], &[output.data])?;
    cx.allow_overlap(at, &[input.data], &[output.data], pool::lead(&layer) as u32)?;
    Ok(())
}
