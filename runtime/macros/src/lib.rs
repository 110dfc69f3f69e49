//! Internal to `goldcrest`, which re-exports and documents these attributes.

mod arguments;
mod custom;
mod model;
mod ports;
mod requirements;

use proc_macro::TokenStream;

/// Prepares a .tflite model at compile time, and makes a unit struct its typed interface.
///
/// ```text
/// #[goldcrest::model("gesture.tflite")]
/// struct Gesture;
///
/// let mut net = Gesture::take().unwrap();
/// net.input().quantize_from(&samples);
/// let (class, score) = net.run()?.argmax();
/// ```
///
/// The firmware links the plan, the weights and this model's kernels, and no reader or planner. A
/// model that cannot run is a compile error that lists every problem.
///
/// | The struct gets | |
/// |---|---|
/// | `ARENA_BYTES`, `STATE_BYTES`, `SCRATCH_BYTES`, `MODEL_BYTES` | exact sizes for the target's core |
/// | `take()` | the one instance in a `static` arena; needs a `critical-section` implementation |
/// | `new(&mut arena)` | an instance in your `Arena`, in the RAM bank of your choice |
/// | `with_state(&mut state, &mut scratch)` | an instance on a `GestureState` and a shared scratch |
/// | `input_<name>()` | each `Input`, named from the signature; also `input()` if there is one |
/// | `run()`, `run_observed()`, `outputs()` | a `GestureOutputs`, with a field for each `Output`; if there is one, it dereferences to it |
/// | `step()`, `abandon()`, `reset()`, `save_state()`, `saved_state_len()`, `restore_state()` | as on `Interpreter` |
/// | `into_interpreter()` | the untyped interface |
///
/// The path is relative to the crate's `Cargo.toml`; `env("NAME")` takes it from the environment.
/// After it may come:
///
/// | Argument | |
/// |---|---|
/// | `keep_inputs`, `frames = 1`, `signature = "key"` | as on `Options` |
/// | `row_by_row` | runs the int8 image layers that set the peak of RAM a few rows at a time: less RAM, for a little more time and flash |
/// | `custom("Name", Type, outputs = [input(0), [1, 8]], scratch = 64)` | a `CustomOperator`: its name in the model, its type, its outputs' shapes (by default the file's) and its bytes of scratch (by default none) |
#[proc_macro_attribute]
pub fn model(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = syn::parse_macro_input!(arguments);
    let item = syn::parse_macro_input!(item);
    model::expand(&arguments, &item).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Works out, at compile time, what an `Interpreter` needs to load any of the models given.
///
/// ```text
/// #[goldcrest::requirements("kws.tflite", "gesture.tflite")]
/// struct Needs;
///
/// let mut arena = Arena::<{ Needs::ARENA_BYTES }>::new();
/// let mut net = Interpreter::new(received, &mut arena, Needs::OPERATORS)?;
/// ```
///
/// The struct gets `OPERATORS`, the list that links only what these models use, and `ARENA_BYTES`,
/// the exact size for the largest of them on the core being built for. The models themselves are
/// not linked.
///
/// The arguments are those of [`macro@model`], with any number of paths, and one more:
/// `exact_kernels` also leaves out the kernels of those operators that these models do not use. That
/// saves some kilobytes, but a model with other shapes or scales may then be refused.
#[proc_macro_attribute]
pub fn requirements(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = syn::parse_macro_input!(arguments);
    let item = syn::parse_macro_input!(item);
    requirements::expand(&arguments, &item).unwrap_or_else(syn::Error::into_compile_error).into()
}
