//! TFLite_Detection_PostProcess.

use crate::limits::Limit;
use crate::ops::prelude::*;
use crate::tflite::FlexMap;
use goldcrest_kernels::nn::detection::{
    Candidate, Corners, Detections, Detector, Predictions, Scratch,
};

operators! {
    DETECTION_POSTPROCESS: CUSTOM "TFLite_Detection_PostProcess"
        (Input(0): F32 | I8 | U8, Input(1): F32 | I8 | U8, Input(2): F32 | I8 | U8)
        => lower, [DETECT], Tflm;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    detector: Detector,
    inputs: [Encoding; 3],
}

/// How an input stands for real numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Encoding {
    dtype: u32,
    affine: Affine,
}

impl Encoding {
    fn of(tensor: &Tensor) -> Result<Self> {
        let affine = if tensor.dtype == DType::F32 { Affine::IDENTITY } else { tensor.affine()? };
        Ok(Self { dtype: tensor.dtype as u32, affine })
    }

    /// The lowering has checked the shapes, so no index is past the end.
    fn reader(self, bytes: &[u8]) -> impl Fn(usize) -> f32 {
        move |index| {
            let real = match self.dtype {
                code if code == DType::U8 as u32 => {
                    bytes.get(index).map(|&x| self.affine.dequantize(x.into()))
                }
                code if code == DType::I8 as u32 => {
                    bytes.get(index).map(|&x| self.affine.dequantize((x as i8).into()))
                }
                _ => bytes.as_chunks().0.get(index).copied().map(f32::from_ne_bytes),
            };
            real.unwrap_or(f32::NAN)
        }
    }
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (encodings, scores, anchors) = (cx.input(op, 0)?, cx.input(op, 1)?, cx.input(op, 2)?);
    let ([_, count, encoding_len], [_, _, scores_len]) = (encodings.dims()?, scores.dims()?);
    encodings.expect_shape(&[1, count, encoding_len.max(4)])?;
    anchors.expect_shape(&[count, 4])?;

    let options = FlexMap::new(op.custom_options())?;
    let amount =
        |key, least| options.within(key, least..=Limit::Elements.max() as i32).map(|n| n as u32);
    let real = |key| options.float(key).map(Option::unwrap_or_default);
    let (classes, max_detections) = (amount("num_classes", 1)?, amount("max_detections", 0)?);
    let backgrounds = u32::from(scores_len > classes);
    scores.expect_shape(&[1, count, backgrounds + classes])?;
    let slots_per_box = amount("max_classes_per_detection", 1)?;
    let (classes_per_box, max_kept) = match options.int("use_regular_nms")? {
        None | Some(0) => (slots_per_box, max_detections),
        Some(_) if options.int("detections_per_class")?.is_none() => (0, 100),
        Some(_) => (0, amount("detections_per_class", 1)?),
    };
    let detector = Detector {
        anchors: count,
        encoding_len,
        classes,
        backgrounds,
        max_detections,
        max_kept: max_kept.min(max_detections).min(count),
        classes_per_box,
        min_score: real("nms_score_threshold")?,
        max_overlap: real("nms_iou_threshold")?,
        scales: [real("y_scale")?, real("x_scale")?, real("h_scale")?, real("w_scale")?],
    };
    if !(detector.max_overlap > 0.0 && detector.max_overlap <= 1.0) {
        return Err(Problem::Invalid("nms_iou_threshold is not above 0 and at most 1"));
    }
    if !detector.scales.iter().all(|scale| scale.is_normal()) {
        return Err(Problem::Invalid("a y_scale, x_scale, h_scale or w_scale is zero or missing"));
    }

    let slots = max_detections.saturating_mul(slots_per_box);
    let outputs = [
        // The count goes first, because a step with an empty first output is left out.
        cx.output(op, 3, DType::F32, &[1])?.data,
        cx.output(op, 0, DType::F32, &[1, slots, 4])?.data,
        cx.output(op, 1, DType::F32, &[1, slots])?.data,
        cx.output(op, 2, DType::F32, &[1, slots])?.data,
        cx.scratch((count + classes) * size_of::<Candidate>() as u32)?,
        cx.scratch(detector.max_kept * size_of::<Corners>() as u32)?,
    ];
    let inputs = [Encoding::of(&encodings)?, Encoding::of(&scores)?, Encoding::of(&anchors)?];
    cx.emit(
        DETECT,
        &Params { detector, inputs },
        &[encodings.data, scores.data, anchors.data],
        &outputs,
    )
}

const DETECT: Kernel = Kernel::new("detection_postprocess", |io| {
    let Params { detector, inputs } = io.params()?;
    let from = Predictions {
        encodings: &inputs[0].reader(io.input(0)?),
        scores: &inputs[1].reader(io.input(1)?),
        anchors: &inputs[2].reader(io.input(2)?),
    };
    let result = Detections { boxes: io.output(1)?, classes: io.output(2)?, scores: io.output(3)? };
    let scratch = Scratch { candidates: io.output(4)?, kept: io.output(5)? };
    io.output(0)?.fill(detector.run(&from, scratch, result).ok_or(Fault::BrokenPlan)? as f32);
    Ok(Flow::Next)
});
