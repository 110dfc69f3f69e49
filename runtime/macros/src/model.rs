//! `#[model]`: a plan in flash, behind a typed interface.

use crate::arguments::{Arguments, warning};
use crate::custom::Table;
use crate::memory::Memory;
use crate::ports::{self, TypedPort};
use goldcrest_compiler::program::Program;
use goldcrest_compiler::{Isa, compile};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, Fields, Ident, ItemStruct, Result};

pub fn expand(isa: Isa, arguments: &Arguments, item: &ItemStruct) -> Result<TokenStream> {
    let [model] = &arguments.models[..] else {
        return Err(arguments.models[1].error("one struct holds one model".into()));
    };
    if !matches!(item.fields, Fields::Unit) || !item.generics.params.is_empty() {
        return Err(Error::new(item.ident.span(), "expected a unit struct, such as `struct Net;`"));
    }
    let table = Table::new(&arguments.named.custom);
    let program = arguments.with_options(isa, &table, |options| compile(&model.bytes, options));
    let program = program.map_err(|problems| model.refusal(&problems))?;
    let describe = |ports, prefix| ports::describe(ports, prefix).map_err(|e| model.error(e));
    let entry = &program.entries[0];
    let (inputs, outputs) = (describe(&entry.inputs, "input_")?, describe(&entry.outputs, "")?);

    let ItemStruct { attrs, vis, ident: name, .. } = item;
    let (state, results) = (format_ident!("{name}State"), format_ident!("{name}Outputs"));
    let state_doc = format!(
        "What [`{name}`] remembers between runs, and the position of a run that is under way."
    );
    let results_doc = format!("The outputs of a run of [`{name}`].");
    let fields = outputs.iter().map(|TypedPort { name, doc, arguments }| {
        quote!(#[doc = #doc] pub #name: ::goldcrest::Output<'a, #arguments>,)
    });
    let memory = Memory::new(&program, &arguments.named);
    let (tracking, flash, state_bytes) =
        (arguments.tracking(), memory.flash(&table), memory.owned_state_bytes());
    let warnings = [
        arguments.warnings_for_model(),
        memory.warnings(),
        hop_warning(arguments, &program).unwrap_or_default(),
    ];
    let (constructors, methods) =
        (memory.constructors(name, &state), methods(&memory, &inputs, &outputs, &results));
    let (sole_output, instance) = (sole_output(&outputs, &results), memory.instance_type());
    Ok(quote! {
        #tracking
        #(#warnings)*
        #(#attrs)*
        #vis struct #name<'a>(#instance);

        #[doc = #state_doc]
        #[derive(Default)]
        #[allow(dead_code)]
        #vis struct #state(::goldcrest::Arena<#state_bytes>);

        #[doc = #results_doc]
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code)]
        #vis struct #results<'a> {
            #(#fields)*
            _run: ::core::marker::PhantomData<&'a ()>,
        }
        #sole_output

        #[allow(dead_code)]
        impl #state {
            /// The state after a reset.
            pub const fn new() -> Self {
                Self(::goldcrest::Arena::new())
            }
        }

        #[allow(dead_code)]
        impl<'a> #name<'a> {
            #flash
            #constructors
            #methods
        }
    })
}

/// Says why a `hop` saves no work, if it saves none.
fn hop_warning(arguments: &Arguments, program: &Program) -> Option<TokenStream> {
    Some(warning("hop", arguments.named.hop.as_ref()?.span(), &program.window.as_ref()?.warning()?))
}

fn methods(
    memory: &Memory,
    inputs: &[TypedPort],
    outputs: &[TypedPort],
    results: &Ident,
) -> TokenStream {
    let accessor = |index: u32, name: &Ident| {
        let (TypedPort { doc, arguments, .. }, place) =
            (&inputs[index as usize], memory.input_place(index));
        quote! {
            #[doc = #doc]
            pub fn #name(&mut self) -> ::goldcrest::Input<'_, #arguments> {
                self.0.input::<#arguments, #place>(#index)
            }
        }
    };
    let named = (0..).zip(inputs).map(|(index, port)| accessor(index, &port.name));
    let sole = (inputs.len() == 1).then(|| accessor(0, &format_ident!("input")));
    let fields = (0u32..)
        .zip(outputs)
        .map(|(index, TypedPort { name, .. })| quote!(#name: self.0.output(#index)?,));
    let result = quote!(::core::result::Result);
    quote! {
        #(#named)*
        #sole

        /// Runs the model. Recurrent state carries on from the run before.
        pub fn run(&mut self) -> #result<#results<'_>, ::goldcrest::RunError> {
            self.0.with(|net| net.report_interruption().and_then(|()| net.run()))?;
            ::goldcrest::__private::finished(self.outputs())
        }

        /// As `run`, yielding to the executor after each step. If the future is dropped, the next
        /// call finishes the run.
        pub async fn run_async(&mut self) -> #result<#results<'_>, ::goldcrest::RunError> {
            self.0.run_async().await?;
            ::goldcrest::__private::finished(self.outputs())
        }

        /// As `run`, telling `observer` of each step.
        pub fn run_observed(
            &mut self,
            observer: &mut impl ::goldcrest::Observer,
        ) -> #result<#results<'_>, ::goldcrest::RunError> {
            self.0.with(|net| net.report_interruption().and_then(|()| net.run_observed(observer)))?;
            ::goldcrest::__private::finished(self.outputs())
        }

        /// Does a piece of a run: an operator, a time step, or a part within `max_step_cycles`.
        pub fn step(&mut self) -> #result<::goldcrest::Progress, ::goldcrest::RunError> {
            self.0.with(|net| net.step())
        }

        /// The outputs, if a run has finished since an input was last taken.
        pub fn outputs(&self) -> ::core::option::Option<#results<'_>> {
            ::core::option::Option::Some(#results { #(#fields)* _run: ::core::marker::PhantomData })
        }

        /// Whether a run has begun and not finished.
        pub fn is_running(&self) -> bool {
            self.0.is_running()
        }

        /// Gives up the run that is under way.
        pub fn abandon(&mut self) {
            self.0.with(|net| net.abandon());
        }

        /// Clears the recurrent state and the variables.
        pub fn reset(&mut self) {
            self.0.with(|net| net.reset());
        }

        /// The bytes that `save_state` writes.
        pub fn saved_state_len(&self) -> usize {
            self.0.saved_state_len()
        }

        /// Writes the state to `buffer`, in a form that can be stored.
        pub fn save_state<'b>(&mut self, buffer: &'b mut [u8]) -> #result<&'b [u8], ::goldcrest::StateError> {
            self.0.with(|net| net.save_state(buffer))
        }

        /// Replaces the state with a saved one.
        pub fn restore_state(&mut self, saved: &[u8]) -> #result<(), ::goldcrest::StateError> {
            self.0.with(|net| net.restore_state(saved))
        }

        /// The same model behind the untyped interface, which also reaches its other signatures.
        pub fn into_interpreter(self) -> ::goldcrest::Interpreter<'a> {
            self.0.into_interpreter()
        }
    }
}

/// With one output, the outputs are that output.
fn sole_output(outputs: &[TypedPort], results: &Ident) -> Option<TokenStream> {
    let [TypedPort { name, arguments, .. }] = outputs else { return None };
    Some(quote! {
        impl<'a> ::core::ops::Deref for #results<'a> {
            type Target = ::goldcrest::Output<'a, #arguments>;
            fn deref(&self) -> &Self::Target {
                &self.#name
            }
        }
    })
}

#[test]
fn the_compile_error_lists_every_problem() {
    let arguments: Arguments = syn::parse_quote!("../tests/models/named/model.tflite");
    let model = &arguments.models[0];
    assert!(compile(&model.bytes, &Default::default()).is_ok());
    let operators = &[goldcrest_plan::ops::public::RESHAPE];
    let options = goldcrest_compiler::Options { operators, ..Default::default() };
    let message = model.refusal(&compile(&model.bytes, &options).unwrap_err()).to_string();
    let problems: Vec<_> =
        message.lines().skip(1).filter_map(|line| line.split(':').next()).collect();
    assert_eq!(problems, ["- operator 0 (CONCATENATION)", "- operator 1 (MUL)"]);
}
