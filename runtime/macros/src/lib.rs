//! Internal to `goldcrest`, which re-exports and documents these attributes.

mod arguments;
mod requirements;

use proc_macro::TokenStream;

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
/// Paths are relative to the crate's `Cargo.toml`; `env("NAME")` takes one from the environment.
/// After them may come the `Options` that will be used: `keep_inputs`, `frames = 1` and
/// `signature = "key"`.
#[proc_macro_attribute]
pub fn requirements(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = syn::parse_macro_input!(arguments);
    let item = syn::parse_macro_input!(item);
    requirements::expand(&arguments, &item).unwrap_or_else(syn::Error::into_compile_error).into()
}
