//! RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

use crate::ops::prelude::*;
use crate::tflite::field_shift;
use crate::tflite::fields::resize_nearest_neighbor_options;
use goldcrest_kernels::nn::resize::{Resize, Stretch};

operators! {
    RESIZE_BILINEAR_F32: RESIZE_BILINEAR(Input(0): F32) => lower, [F32], Tflm;
    RESIZE_BILINEAR_I8: RESIZE_BILINEAR(Input(0): I8) => lower, [I8], Tflm;
    RESIZE_BILINEAR_I16: RESIZE_BILINEAR(Input(0): I16) => lower, [I16], LiteRt;
    RESIZE_BILINEAR_U8: RESIZE_BILINEAR(Input(0): U8) => lower, [U8], LiteRt;
    RESIZE_NEAREST_NEIGHBOR: RESIZE_NEAREST_NEIGHBOR(Input(0): F32 | F16 | I32 | I16 | I8 | U8) => lower, [NEAREST], Tflm;
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, size) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let [batches, height, width, depth] = input.dims()?;
    size.expect_count(2)?;
    let size = cx.ints(&size)?;
    if let Some(&found) = size.iter().find(|&&len| len <= 0) {
        return Err(Problem::Value { of: "the new size", found });
    }
    if height == 0 || width == 0 {
        return Err(Problem::Invalid("the image is empty"));
    }

    let is_bilinear = op.opcode() == Opcode::RESIZE_BILINEAR;
    let (options, shift) = if is_bilinear {
        let shift = field_shift!(ALIGN_CORNERS, HALF_PIXEL_CENTERS
            from resize_nearest_neighbor_options to resize_bilinear_options);
        (op.options(OptionsKind::ResizeBilinear)?, shift)
    } else {
        (op.options(OptionsKind::ResizeNearestNeighbor)?, 0)
    };
    let align_corners = options.get(resize_nearest_neighbor_options::ALIGN_CORNERS.shifted(shift));
    let half_pixel =
        options.get(resize_nearest_neighbor_options::HALF_PIXEL_CENTERS.shifted(shift));
    if is_bilinear && align_corners && half_pixel {
        return Err(Problem::Invalid("align_corners and half_pixel_centers are both set"));
    }

    let [rows, columns] = [*size.at(0)? as u32, *size.at(1)? as u32];
    let output = cx.output(op, 0, input.dtype, &[batches, rows, columns, depth])?;
    let stretch = |from, to| Stretch::new(from, to, align_corners, half_pixel);
    let depth = if is_bilinear { depth } else { input.dtype.bytes(depth) };
    let resize = Resize { rows: stretch(height, rows), columns: stretch(width, columns), depth };
    cx.emit(cx.row_kernel(0)?, &resize, &[input.data], &[output.data])
}

#[inline]
fn run<T: Pod>(
    io: &mut Io,
    resize: impl Fn(&Resize, &[T], &mut [T]) -> Option<()>,
) -> Result<Flow, Fault> {
    finished(resize(io.params()?, io.input(0)?, io.output(0)?))
}

const NEAREST: Kernel = Kernel::new("resize_nearest", |io| run(io, Resize::nearest));
const I8: Kernel = Kernel::new("resize_bilinear_i8", |io| run(io, Resize::bilinear_fixed::<i8>));
const I16: Kernel = Kernel::new("resize_bilinear_i16", |io| run(io, Resize::bilinear_fixed::<i16>));
const F32: Kernel = Kernel::new("resize_bilinear_f32", |io| {
    run(io, |resize, input, output| resize.bilinear(input, output, |x| x))
});
const U8: Kernel = Kernel::new("resize_bilinear_u8", |io| {
    run(io, |resize, input, output| resize.bilinear(input, output, |x| (x + 0.5) as u8))
});
