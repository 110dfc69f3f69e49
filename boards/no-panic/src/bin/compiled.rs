//! Runs compiled models, and the audio front ends.
#![no_std]
#![no_main]

use core::hint::black_box;

use goldcrest::Arena;
use goldcrest::audio::Detector;
use goldcrest_no_panic::{Watcher, entry, keep, unknown, use_interpreter};

/// Compiles a model with these arguments, and calls the methods that the attribute gives it.
macro_rules! model {
    ($($argument:tt)*) => {{
        #[goldcrest::model($($argument)*)]
        struct Net;

        let (mut state, mut arena) = (NetState::new(), Arena::<{ Net::ARENA_BYTES }>::new());
        keep((Net::take(), Net::new(black_box(&mut arena))));
        let mut net = black_box(Net::with_state(black_box(&mut state), black_box(&mut arena)));
        keep(net.input().quantize_from_iter(unknown::<&[f32]>()));
        keep(net.run().map(|scores| (scores.argmax(), scores.dequantize())));
        keep(net.run_observed(&mut Watcher));
        keep((net.step(), net.is_running(), net.outputs()));
        keep((net.saved_state_len(), net.save_state(unknown()), net.restore_state(unknown())));
        net.abandon();
        net.reset();
        keep(use_interpreter(&mut net.into_interpreter()));
    }};
}

macro_rules! models {
    ($($path:tt),*) => {
        fn benchmark_models() {
            $(model!($path);)*
        }
    };
}
include!(env!("GOLDCREST_MODELS"));

/// The arguments that change the run loop, and the kernels that only compiled models have.
#[allow(deprecated, reason = "the attribute warns that some steps stay above the bound")]
fn other_models() {
    model!("../../models/motion_int8/model.tflite", restartable, max_step_cycles = 2000);
    model!("../../models/bench/conv_16x8/model.tflite", max_step_cycles = 2000);
    model!("../../models/bench/odd_conv_int8/model.tflite", row_by_row, optimize = "size");
    model!("../../conformance/cases/zero_filters/separable/model.tflite", hop = 1);
    keep(goldcrest::__private::CELL);
}

macro_rules! front_end {
    ($preset:tt) => {{
        #[goldcrest::front_end($preset)]
        struct Features;

        if let Some(frame) = black_box(&mut Features::new()).push(&mut unknown()) {
            let window = &mut [0i8; 3 * Features::FEATURES];
            frame.append_to(black_box(window), black_box(Features::QUANTIZATION));
        }
    }};
}

fn audio() {
    front_end!("micro-speech");
    front_end!("micro-wake-word");
    front_end!("mfcc");
    keep(black_box(&mut Detector::<5>::new(unknown(), unknown())).update(unknown()));
}

entry!([benchmark_models, other_models, audio]);
