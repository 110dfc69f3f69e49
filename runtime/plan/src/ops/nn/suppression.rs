//! NON_MAX_SUPPRESSION_V4, and V5, which adds soft suppression and an output for the scores.

use crate::ops::prelude::*;
use goldcrest_kernels::nn::suppression::{Candidate, Suppression};

operators! {
    NON_MAX_SUPPRESSION_V4: NON_MAX_SUPPRESSION_V4(Input(0): F32) => lower, [SUPPRESS], LiteRt;
    NON_MAX_SUPPRESSION_V5: NON_MAX_SUPPRESSION_V5(Input(0): F32) => lower, [SUPPRESS], LiteRt;
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let is_soft = op.opcode() == Opcode::NON_MAX_SUPPRESSION_V5;
    let (boxes, scores) = (cx.input(op, 0)?, cx.input(op, 1)?);
    let [count] = scores.dims()?;
    scores.expect_type(DType::F32)?;
    boxes.expect_shape(&[count, 4])?;

    // Unless this is constant, the outputs are only as long as the number of boxes selected.
    let max_output_size = cx.input(op, 2)?;
    let found = cx.int(&max_output_size)?;
    let slots =
        u32::try_from(found).map_err(|_| Problem::Value { of: "max_output_size", found })?;

    let mut scalar = |index| {
        let scalar = cx.input(op, index)?;
        scalar.expect_type(DType::F32)?;
        scalar.expect_count(1).map(|()| scalar.data)
    };
    let sigma = if is_soft { scalar(5)? } else { Operand::NONE };
    let inputs = [boxes.data, scores.data, scalar(3)?, scalar(4)?, sigma];
    if let Some(&bytes) = cx.constant(sigma).and_then(<[u8]>::first_chunk) {
        check_sigma(f32::from_le_bytes(bytes)).map_err(Problem::Constant)?;
    }
    let outputs = [
        // The count goes first, because a step with an empty first output is left out.
        cx.output(op, 1 + usize::from(is_soft), DType::I32, &[])?.data,
        cx.output(op, 0, DType::I32, &[slots])?.data,
        if is_soft { cx.output(op, 1, DType::F32, &[slots])?.data } else { Operand::NONE },
        cx.scratch(count * size_of::<Candidate>() as u32)?,
    ];
    cx.emit(SUPPRESS, &(), &inputs, &outputs)
}

fn check_sigma(sigma: f32) -> Result<f32, Fault> {
    if sigma < 0.0 { Err(Fault::Invalid("soft_nms_sigma is negative")) } else { Ok(sigma) }
}

const SUPPRESS: Kernel = Kernel::new("non_max_suppression", |io| {
    let scalar = |index| io.input::<f32>(index).map(|values| values.first().map_or(0.0, |&x| x));
    let suppression = Suppression {
        iou_threshold: scalar(2)?,
        score_threshold: scalar(3)?,
        sigma: check_sigma(scalar(4)?)?,
    };
    let (boxes, scores) = (io.input(0)?, io.input(1)?);
    let count = suppression.run(boxes, scores, io.output(3)?, io.output(1)?, io.output(2)?);
    io.output(0)?.fill(count.ok_or(Fault::BrokenPlan)? as i32);
    Ok(Flow::Next)
});
