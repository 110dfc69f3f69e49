//! The sum of two int8 tensors of one shape, as in a residual block.

use super::quantization;
use crate::ops::prelude::*;
use crate::tflite::fields::add_options;
use goldcrest_kernels::fixed::Multiplier;
use goldcrest_kernels::int8::add::{Add, HEADROOM};

/// The parameters of a step that adds two int8 tensors of one shape.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct AddParams {
    /// The arithmetic.
    pub add: Add,
    /// Non-zero if the second input has the larger scale.
    pub second_is_coarse: u32,
}

pub(crate) const ADD: Kernel = Kernel::of_kind("add_same_shape_i8", StepKind::Int8Add, |io| {
    let AddParams { add, second_is_coarse } = io.params()?;
    finished(add.run(io.in_out()?, io.input(1)?, *second_is_coarse != 0))
});

/// Lowers an ADD to [`ADD`] if it can, and says whether it has.
pub(crate) fn lower_same_shape(cx: &mut Lowering, op: &Node) -> Result<bool> {
    let [a, b, output] = &mut [Tensor::blank(), Tensor::blank(), Tensor::blank()];
    cx.read_input(a, op, 0)?;
    cx.read_input(b, op, 1)?;
    op.read_declared(output, Slot::Output(0))?;
    let is_int8 = [a.dtype, b.dtype, output.dtype] == [DType::I8; 3];
    let activation =
        Activation::read(&op.options(OptionsKind::Add)?, add_options::FUSED_ACTIVATION_FUNCTION)?;
    if !is_int8 || a.shape != b.shape || cx.isa() == Isa::Portable {
        return Ok(false);
    }
    let b_is_coarse = b.affine()?.scale > a.affine()?.scale;
    let (coarse, fine) = if b_is_coarse { (&*b, a.affine()?) } else { (&*a, b.affine()?) };
    let (scale, unit) = (coarse.affine()?.scale, 2.0 / (1 << HEADROOM) as f32);
    let Some(add) = Add::new(
        quantization(coarse, output, activation)?,
        fine.zero_point as i8,
        Multiplier::from_scales(fine.scale, 0.5, scale),
        Multiplier::from_scales(scale, unit, output.affine()?.scale),
    ) else {
        return Ok(false);
    };
    // The output can take the place of the step's first input.
    let swaps = !cx.is_last_read(op, a);
    let inputs = if swaps { [b.data, a.data] } else { [a.data, b.data] };
    let params = AddParams { add, second_is_coarse: (b_is_coarse != swaps).into() };
    cx.make_output(output, op, 0, (DType::I8, &a.shape), None)?;
    cx.emit_overlapping(ADD, &params, &inputs, &[output.data], 0).map(|()| true)
}
