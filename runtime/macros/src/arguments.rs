//! The arguments of the attributes, and the models that they name.

use crate::custom::Custom;
use goldcrest_kernels::isa::Isa;
use goldcrest_plan::host::{self, Prepared};
use goldcrest_plan::operator::Operator;
use goldcrest_plan::prepare::{Frames, Settings};
use proc_macro2::TokenStream;
use quote::quote;
use std::path::Path;
use std::{env, fs};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitInt, LitStr, Result, Token, parenthesized};

#[derive(Default)]
pub struct Arguments {
    pub models: Vec<ModelFile>,
    pub customs: Vec<Custom>,
    pub exact_kernels: bool,
    row_by_row: bool,
    keep_inputs: bool,
    frames: Option<Frames>,
    signature: Option<String>,
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut this = Self::default();
        while !input.is_empty() {
            if input.peek(LitStr) {
                let path: LitStr = input.parse()?;
                this.models.push(ModelFile::read(&path.value(), path, None)?);
            } else {
                this.parse_named(input)?;
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        if this.models.is_empty() {
            return Err(input.error("expected the path of a .tflite file"));
        }
        Ok(this)
    }
}

impl Arguments {
    fn parse_named(&mut self, input: ParseStream) -> Result<()> {
        let name: Ident = input.parse()?;
        match name.to_string().as_str() {
            "exact_kernels" => self.exact_kernels = true,
            "row_by_row" => self.row_by_row = true,
            "keep_inputs" => self.keep_inputs = true,
            "frames" => self.frames = Frames::new(value::<LitInt>(input)?.base10_parse()?),
            "signature" => self.signature = Some(value::<LitStr>(input)?.value()),
            "custom" => {
                let inner;
                parenthesized!(inner in input);
                self.customs.push(inner.parse()?);
            }
            "env" => {
                let inner;
                parenthesized!(inner in input);
                let variable: LitStr = inner.parse()?;
                let path = env::var(variable.value())
                    .map_err(|error| Error::new(variable.span(), error))?;
                self.models.push(ModelFile::read(&path, variable.clone(), Some(variable))?);
            }
            _ => {
                let expected = "expected a path, `env`, `custom`, `keep_inputs`, `frames`, \
                                `signature`, `row_by_row` or `exact_kernels`";
                return Err(Error::new(name.span(), expected));
            }
        }
        Ok(())
    }

    /// Plans a model for every core, since a macro cannot see which is the target. The plans are
    /// in the order of [`Isa::ALL`].
    pub fn prepare<'t>(
        &self,
        model: &ModelFile,
        operators: &'t [Operator],
        build_time: bool,
    ) -> Result<Vec<Prepared<'t>>> {
        let settings = Settings {
            build_time,
            row_by_row: self.row_by_row,
            keep_inputs: self.keep_inputs,
            frames: self.frames,
            signature: self.signature.as_deref(),
            ..Settings::DEFAULT
        };
        let plans = Isa::ALL
            .map(|isa| host::prepare(&model.bytes, operators, &Settings { isa, ..settings }));
        plans.into_iter().collect::<std::result::Result<_, _>>().map_err(|problems| {
            let list: String = problems.iter().map(|problem| format!("\n- {problem}")).collect();
            model.error(format!("goldcrest cannot run this model:{list}"))
        })
    }
}

pub fn value<T: Parse>(input: ParseStream) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}

pub struct ModelFile {
    bytes: Vec<u8>,
    path: String,
    argument: LitStr,
    variable: Option<LitStr>,
}

impl ModelFile {
    fn read(path: &str, argument: LitStr, variable: Option<LitStr>) -> Result<Self> {
        let path = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path);
        let bytes = fs::read(&path).map_err(|error| {
            Error::new(argument.span(), format!("cannot read {}: {error}", path.display()))
        })?;
        Ok(Self { bytes, path: path.to_string_lossy().into_owned(), argument, variable })
    }

    pub fn error(&self, message: String) -> Error {
        Error::new(self.argument.span(), message)
    }

    /// Items that make cargo rebuild when the file or the variable changes. They take no flash.
    pub fn tracking(&self) -> TokenStream {
        let (path, variable) = (&self.path, self.variable.iter());
        quote! {
            const _: &[u8] = ::core::include_bytes!(#path);
            #(const _: &str = ::core::env!(#variable);)*
        }
    }
}

/// An expression that picks the target's own from one value for each core.
pub fn for_target(values: impl IntoIterator<Item = impl quote::ToTokens>) -> TokenStream {
    let values = values.into_iter();
    quote!([#(#values),*][::goldcrest::__private::Isa::NATIVE as usize])
}
