//! Programs that link only if they cannot panic: their panic handler calls a function that does
//! not exist.
//!
//! They are never run. [`black_box`] hides every argument from the optimiser, so that the proof
//! holds for any model and any data.
#![no_std]

use core::hint::black_box;

use goldcrest::{Interpreter, Layer, Observer, Operator, Options, Site, Tensor};

#[panic_handler]
#[cfg(not(feature = "locations"))]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn this_program_can_panic() -> !;
    }
    this_program_can_panic()
}

#[panic_handler]
#[cfg(feature = "locations")]
fn panic(info: &core::panic::PanicInfo) -> ! {
    loop {
        black_box(info.location());
    }
}

/// Declares the entry point, which evaluates `$body`.
#[macro_export]
macro_rules! entry {
    ($body:expr) => {
        #[cfg_attr(target_os = "none", unsafe(export_name = "_start"))]
        #[cfg_attr(not(target_os = "none"), unsafe(export_name = "main"))]
        extern "C" fn entry() {
            $crate::keep($body);
        }
    };
}

// On the host, the C library supplies the start-up code and `memcpy`.
#[cfg(not(target_os = "none"))]
#[link(name = "c")]
unsafe extern "C" {}

// The host's `core` was built to unwind, so it names this function.
#[cfg(not(target_os = "none"))]
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

struct NoInterrupts;
critical_section::set_impl!(NoInterrupts);

// SAFETY: the programs are never run.
unsafe impl critical_section::Impl for NoInterrupts {
    unsafe fn acquire() {}
    unsafe fn release((): ()) {}
}

/// Keeps the code that computes `value`.
pub fn keep<T>(value: T) {
    black_box(value);
}

/// A value of which the optimiser knows nothing.
pub fn unknown<T: Default>() -> T {
    black_box(T::default())
}

/// Keeps the code that tells an observer of each step.
pub struct Watcher;

impl Observer for Watcher {
    fn before(&mut self, layer: &Layer) {
        keep(layer);
    }

    fn after(&mut self, layer: &Layer, output: &[u8]) {
        keep((layer, output));
    }

    fn tensor(&mut self, site: Site, index: usize, tensor: Tensor<'_>) {
        keep((site, index, tensor));
    }
}

/// Loads any bytes with any options, and uses the model.
pub fn load_and_use(operators: &[Operator]) -> Option<()> {
    let options = Options::new()
        .keep_inputs(unknown())
        .signature(unknown())
        .frames(unknown())
        .input_shapes(unknown())
        .layer_by_layer(unknown())
        .plain_kernels(unknown());
    let net = Interpreter::with_options(unknown(), unknown(), operators, black_box(options));
    use_interpreter(&mut black_box(net).ok()?)
}

/// Calls the methods of the interpreter and of its tensors. `run_async` is left out, because Rust
/// gives every `async fn` a panic, for a poll after its end.
pub fn use_interpreter(net: &mut Interpreter<'_>) -> Option<()> {
    keep((net.arena_used(), net.input_count(), net.output_count(), net.signatures().last()));
    keep((net.input_index(unknown()), net.output_index(unknown()), net.output_info(unknown())));
    let info = net.input_info(unknown()).ok()?;
    keep((info.name(), info.dtype(), info.shape(), info.count(), info.quantization()));
    keep(net.select_signature(unknown()));
    net.set_max_step_macs(unknown());

    keep(net.input(unknown()).ok()?.copy_from::<i16>(unknown()));
    keep(net.input(unknown()).ok()?.quantize_from(unknown()));
    keep(net.input(unknown()).ok()?.quantize_from_iter(unknown::<&[f32]>()));
    keep((net.run(), net.step(), net.run_observed(&mut Watcher), net.is_running()));
    let output = net.output(unknown()).ok()?;
    keep((output.as_slice::<i16>(), output.dequantize_into(unknown()), output.argmax()));

    keep((net.saved_state_len(), net.save_state(unknown()), net.restore_state(unknown())));
    net.abandon();
    net.reset();
    Some(())
}
