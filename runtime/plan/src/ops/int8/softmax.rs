//! Softmax from int8 to int8.

use crate::ops::prelude::*;
use crate::tflite::fields::softmax_options;
use goldcrest_kernels::int8::softmax::Softmax;

operators! {
    SOFTMAX_I8: SOFTMAX(Input(0): I8, Output(0): I8) => lower, [SOFTMAX], Tflm;
}

const SOFTMAX: Kernel =
    Kernel::new("softmax_i8", |io| finished(io.params::<Softmax>()?.run(io.in_out()?)));

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let [input, output] = &mut [Tensor::blank(), Tensor::blank()];
    cx.read_input(input, op, 0)?;
    cx.make_output(output, op, 0, (DType::I8, &input.shape), None)?;
    output.expect_fixed(256, -128)?;
    let Some(&depth) = input.shape.last() else { return input.expect_rank(1) };
    let beta = op.options(OptionsKind::Softmax)?.get(softmax_options::BETA);
    let softmax = Softmax::new(depth, beta, input.affine()?.scale)
        .ok_or(Problem::Invalid("softmax's beta times the input's scale is below 2^-27"))?;
    cx.emit_overlapping(SOFTMAX, &softmax, &[input.data], &[output.data], 0)
}
