//! TFLM's CIRCULAR_BUFFER: a window over the latest inputs, for streaming convolutions. It stops
//! all but one in every `stride` runs, which gives the later layers a stride in time.

use crate::ops::prelude::*;
use crate::tflite::FlexMap;
use goldcrest_kernels::slices::{copy, rows, rows_mut, shift_down};

operators! {
    CIRCULAR_BUFFER_I8: CUSTOM "CIRCULAR_BUFFER"(Input(0): I8) => lower, [PUSH], Tflm;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Params {
    batches: u32,
    /// One run in this many continues past this operator.
    stride: u32,
    /// What the window holds before any input.
    zero_point: i32,
}

fn lower(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, declared) = (cx.input(op, 0)?, op.declared(Slot::Output(0))?);
    let ([batches, _, width, depth], [_, slots, _, _]) = (input.dims()?, declared.dims()?);
    input.expect_dim(1, 1)?;
    let output = cx.output(op, 0, DType::I8, &[batches, slots, width, depth])?;
    let options = op.custom_options();
    let cycles =
        if options.is_empty() { None } else { FlexMap::new(options)?.int("cycles_max")? };
    let stride = match cycles {
        Some(cycles @ 1..) => cycles as u32,
        // Models from before the option rely on TFLM's guess from the length of the window.
        _ if matches!(slots, 5 | 13 | 25) => 1,
        _ => 2,
    };
    if stride > 1 {
        cx.may_stop();
    }
    let phase = cx.state(StateKey::operator(op, 0), size_of::<u32>() as u32)?;
    let window = if output.is_variable() {
        output.data
    } else {
        cx.state(StateKey::operator(op, 1), output.data.len)?
    };
    let params = Params { batches, stride, zero_point: output.zero_point(0)? };
    cx.emit(PUSH, &params, &[input.data], &[window, phase])?;
    cx.copy(window, output.data)
}

const PUSH: Kernel = Kernel::new("circular_buffer_i8", |io| {
    let (params, input): (&Params, &[i8]) = (io.params()?, io.input(0)?);
    let windows = io.output::<i8>(0)?;
    // Zero after a reset, and otherwise the latest run's place in its stride, from one.
    let [phase] = io.output::<u32>(1)? else { return Err(Fault::BrokenPlan) };
    if *phase == 0 {
        windows.fill(params.zero_point as i8);
    }
    let batches = params.batches.max(1) as usize;
    let (frame_len, window_len) = (input.len() / batches, windows.len() / batches);
    for (window, frame) in rows_mut(windows, window_len).zip(rows(input, frame_len)) {
        shift_down(window, frame_len)
            .and_then(|newest| copy(frame, newest))
            .ok_or(Fault::BrokenPlan)?;
    }
    *phase = *phase % params.stride.max(1) + 1;
    Ok(if *phase == params.stride { Flow::Next } else { Flow::Stop })
});
