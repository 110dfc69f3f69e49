//! Where a compiled model lies in flash and RAM, and the constructors that hand it its memory.

use crate::arguments::{Named, Section, warning};
use crate::custom::Table;
use goldcrest_compiler::cost;
use goldcrest_compiler::emit::{self, Image, KernelIds};
use goldcrest_compiler::program::Program;
use goldcrest_plan::plan::compiled::POSITION_BYTES;
use goldcrest_plan::plan::{Entry, Port, Space, record};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::Ident;

pub struct Memory<'a> {
    program: &'a Program,
    image: Image,
    named: &'a Named,
    is_restartable: bool,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program, named: &'a Named) -> Self {
        let image = emit::image(program, KernelIds::Listed);
        Self { program, image, named, is_restartable: named.restartable.is_present() }
    }

    fn state_bytes(&self) -> usize {
        self.program.state_bytes as usize * if self.is_restartable { 2 } else { 1 }
    }

    /// The size of a state that the user owns, which also holds the position of a run.
    pub fn owned_state_bytes(&self) -> usize {
        self.state_bytes() + POSITION_BYTES
    }

    /// The bytes before the scratch in an arena. Only a restartable model has a position there.
    fn arena_state_bytes(&self) -> usize {
        if self.is_restartable { self.owned_state_bytes() } else { self.state_bytes() }
    }

    /// The words of the state in an arena, of a state that the user owns, and of the scratch.
    fn words(&self) -> [usize; 3] {
        [self.arena_state_bytes(), self.owned_state_bytes(), self.program.scratch_bytes() as usize]
            .map(|bytes| bytes / size_of::<u64>())
    }

    /// The type that the model's struct wraps.
    pub fn instance_type(&self) -> TokenStream {
        let words = self.words();
        quote!(::goldcrest::__private::Instance<'a, #(#words),*>)
    }

    /// Whether an input is in the state, and its offset, as generic arguments.
    pub fn input_place(&self, index: u32) -> TokenStream {
        let port = record::<Entry>(&self.image.bytes, Entry::offset(0))
            .and_then(|entry| record::<Port>(&self.image.bytes, entry.port(index)));
        let data = port.expect("the image has the program's ports").data;
        let (is_in_state, offset) = (data.space() == Space::State, data.offset() as usize);
        quote!(#is_in_state, #offset)
    }

    /// A test on the host has other kernels, so only a build for a device gets these.
    pub fn warnings(&self) -> TokenStream {
        let on_device = |warning| quote!(#[cfg(target_os = "none")] #warning);
        let unused = self.named.code_section.as_ref().filter(|_| self.image.code.is_none());
        let why = "this model has no generated kernels, so the section stays empty";
        let warning = unused.map(|section| warning("code_section", section.span(), why));
        warning.into_iter().chain(self.long_step_warning()).map(on_device).collect()
    }

    fn long_step_warning(&self) -> Option<TokenStream> {
        let bound = self.named.max_step_cycles.as_ref()?;
        let long = cost::long_steps(self.program, bound.get());
        let list: String = long.iter().map(|step| format!("\n- {step}")).collect();
        let why = format!("these steps cannot be split far enough:{list}");
        (!long.is_empty()).then(|| warning("max_step_cycles", bound.span(), &why))
    }

    /// The sizes, the plan and the weights, and `resume`, which pairs them with their code.
    pub fn flash(&self, table: &Table) -> TokenStream {
        let (bytes, model_bytes) =
            (Literal::byte_string(&self.image.bytes), self.image.bytes.len());
        let (code, [in_arena, owned, scratch_words]) = (self.compiled_model(table), self.words());
        let (state, scratch) = (self.state_bytes(), self.program.scratch_bytes() as usize);
        let arena = self.arena_state_bytes() + scratch;
        let section = self.named.weights_section.as_ref().map(Section::attribute);
        quote! {
            /// The bytes of RAM that keep their contents between runs.
            pub const STATE_BYTES: usize = #state;
            /// The bytes of RAM for the inputs, the outputs and the layers between them.
            pub const SCRATCH_BYTES: usize = #scratch;
            /// The state and the scratch together.
            pub const ARENA_BYTES: usize = #arena;
            /// The bytes of flash that the plan and the weights take.
            pub const MODEL_BYTES: usize = #model_bytes;

            fn resume<const HAS_POSITION: bool>(
                state: ::goldcrest::__private::State<'a, #in_arena, #owned>,
                scratch: &'a mut [u64; #scratch_words],
            ) -> Self {
                #code
                #section
                static IMAGE: ::goldcrest::__private::Aligned<[u8; #model_bytes]> =
                    ::goldcrest::__private::Aligned(*#bytes);
                // SAFETY: the plan, the code and the sizes come from one run of the compiler, for the
                // target's core. A position is zeros, or is in this model's own state type.
                Self(unsafe {
                    ::goldcrest::__private::Instance::new::<GoldcrestCode, HAS_POSITION>(&IMAGE.0, state, scratch)
                })
            }
        }
    }

    /// The type `GoldcrestCode`, which links the kernels that the image names.
    fn compiled_model(&self, table: &Table) -> TokenStream {
        let (forms, names) = (self.image.forms.0, &self.image.generated_names);
        let kernels = self.image.kernels.iter().map(|&kernel| table.kernel(kernel));
        let (private, option) = (quote!(::goldcrest::__private), quote!(::core::option::Option));
        let section = self.named.code_section.as_ref().map(Section::attribute);
        let code = match &self.image.code {
            None => quote!(#option::None),
            Some(assembly) => quote! {
                #section
                #[unsafe(naked)]
                unsafe extern "C" fn generated(_operands: *const *mut u8, _part: u32, _function: u32) {
                    ::core::arch::naked_asm!(#private::assembler_directive!(), #assembly, options(raw))
                }
                #option::Some(generated)
            },
        };
        quote! {
            struct GoldcrestCode;
            // SAFETY: only `resume` can name this type, and it pairs it with the plan.
            unsafe impl #private::CompiledModel for GoldcrestCode {
                const FORMS: #private::StepForm = #private::StepForm(#forms);
                fn kernel(index: u16) -> #option<&'static #private::Kernel> {
                    static KERNELS: &[#private::Kernel] = &[#(#kernels),*];
                    KERNELS.get(usize::from(index))
                }
                fn generated_name(index: u16) -> &'static str {
                    const NAMES: &[&str] = &[#(#names),*];
                    NAMES.get(usize::from(index)).copied().unwrap_or_default()
                }
                fn code(_: &[u8], _: &#private::GeneratedStep) -> #option<#private::GeneratedCode> {
                    #code
                }
            }
        }
    }

    /// Statements that take the static arena as `arena`, or return `None`.
    fn take_arena(&self, name: &Ident) -> TokenStream {
        let private = quote!(::goldcrest::__private);
        match self.named.arena_section.as_ref().map(Section::attribute) {
            None => quote! {
                static ARENA: #private::TakeOnce<{ #name::ARENA_BYTES }> = #private::TakeOnce::new();
                let arena = ARENA.take()?;
            },
            Some(section) => quote! {
                #section
                static ARENA: #private::UninitArena<{ #name::ARENA_BYTES }> = #private::UninitArena::new();
                static FLAG: #private::TakeOnceFrom = #private::TakeOnceFrom::new();
                // SAFETY: nothing else can name the arena.
                let arena = unsafe { FLAG.take(&ARENA) }?;
            },
        }
    }

    pub fn constructors(&self, name: &Ident, state: &Ident) -> TokenStream {
        let (take_arena, private) = (self.take_arena(name), quote!(::goldcrest::__private));
        let has_position = self.is_restartable;
        quote! {
            /// The one instance whose arena is a `static`; `None` after the first call.
            pub fn take() -> ::core::option::Option<Self> {
                #take_arena
                let (state, scratch) = arena.split_words();
                ::core::option::Option::Some(Self::resume::<#has_position>(#private::State::InArena(state), scratch))
            }

            /// An instance in the caller's arena, with its state reset.
            pub fn new<const BYTES: usize>(arena: &'a mut ::goldcrest::Arena<BYTES>) -> Self {
                const { ::core::assert!(BYTES >= #name::ARENA_BYTES, "the arena is smaller than ARENA_BYTES") };
                let (state, scratch) = arena.split_words();
                state.fill(0);
                Self::resume::<#has_position>(#private::State::InArena(state), scratch)
            }

            /// An instance that carries on from `state`, even in the middle of a run. It is cheap to
            /// make, so several models can take turns with one scratch, a whole run at a time.
            pub fn with_state<const BYTES: usize>(
                state: &'a mut #state,
                scratch: &'a mut ::goldcrest::Arena<BYTES>,
            ) -> Self {
                const { ::core::assert!(BYTES >= #name::SCRATCH_BYTES, "the scratch is smaller than SCRATCH_BYTES") };
                let (state, scratch) = (state.0.split_words::<_, 0>().0, scratch.split_words::<_, 0>().0);
                Self::resume::<true>(#private::State::Owned(state), scratch)
            }
        }
    }
}
