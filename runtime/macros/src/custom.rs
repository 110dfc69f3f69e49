//! Custom operators, as the attributes declare them. Their own `prepare` is not compiled yet when a
//! macro runs, so the declaration stands in for it.

use crate::arguments::value;
use goldcrest_plan::custom::{self, Outline};
use goldcrest_plan::error::{Fault, Problem};
use goldcrest_plan::lower::{Lowering, Node};
use goldcrest_plan::operator::{Kernel, Operator, split_kernel_id};
use goldcrest_plan::ops::public::ALL;
use proc_macro2::TokenStream;
use quote::quote;
use std::cell::RefCell;
use std::collections::BTreeSet;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitInt, LitStr, Result, Token, Type, bracketed, parenthesized, token};

/// `custom("Name", Type, outputs = [input(0), [1, 8]], scratch = 64)`, inside its parentheses.
pub struct Custom {
    implementation: Type,
    facts: Facts,
}

#[derive(Clone, Default)]
struct Facts {
    name: String,
    outputs: Vec<OutputShape>,
    scratch: u32,
}

#[derive(Clone)]
enum OutputShape {
    LikeInput(usize),
    Fixed(Vec<u32>),
}

impl Parse for Custom {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut facts = Facts { name: input.parse::<LitStr>()?.value(), ..Facts::default() };
        input.parse::<Token![,]>()?;
        let implementation = input.parse()?;
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let key: Ident = input.parse()?;
            if key == "scratch" {
                facts.scratch = value::<LitInt>(input)?.base10_parse()?;
            } else if key == "outputs" {
                input.parse::<Token![=]>()?;
                let list;
                bracketed!(list in input);
                facts.outputs =
                    list.parse_terminated(OutputShape::parse, Token![,])?.into_iter().collect();
            } else {
                return Err(Error::new(key.span(), "expected `outputs` or `scratch`"));
            }
        }
        Ok(Self { implementation, facts })
    }
}

impl Parse for OutputShape {
    fn parse(input: ParseStream) -> Result<Self> {
        let inner;
        if input.peek(token::Bracket) {
            bracketed!(inner in input);
            let dims = inner.parse_terminated(LitInt::parse, Token![,])?;
            return dims.iter().map(LitInt::base10_parse).collect::<Result<_>>().map(Self::Fixed);
        }
        let word: Ident = input.parse()?;
        if word != "input" {
            return Err(Error::new(
                word.span(),
                "expected a shape, such as `[1, 8]` or `input(0)`",
            ));
        }
        parenthesized!(inner in input);
        inner.parse::<LitInt>()?.base10_parse().map(Self::LikeInput)
    }
}

thread_local! {
    /// A lowering is a plain function, so this is how it learns of the declarations.
    static DECLARED: RefCell<Vec<Facts>> = const { RefCell::new(Vec::new()) };
}

/// The declared operators, which win, and then the built-in ones.
pub struct Table<'c> {
    customs: &'c [Custom],
    pub operators: Vec<Operator>,
}

impl<'c> Table<'c> {
    pub fn new(customs: &'c [Custom]) -> Self {
        const NEVER_RUN: &[Kernel] = &[custom::kernel(|_| Err(Fault::BrokenPlan))];
        DECLARED.set(customs.iter().map(|custom| custom.facts.clone()).collect());
        let rows =
            customs.iter().map(|c| custom::row(c.facts.name.clone().leak(), lower, NEVER_RUN));
        Self { customs, operators: rows.chain(ALL.iter().copied()).collect() }
    }

    /// A constant expression for a row.
    pub fn row(&self, row: usize) -> TokenStream {
        match self.customs.get(row) {
            Some(Custom { implementation, .. }) => {
                quote!(::goldcrest::custom::operator::<#implementation>())
            }
            None => {
                let row = row - self.customs.len();
                quote!(::goldcrest::ops::ALL[#row])
            }
        }
    }

    /// A constant expression for a row that has only the `used` ones of its kernels.
    pub fn thinned_row(&self, row: usize, used: &BTreeSet<u16>) -> TokenStream {
        let mut kernels = Vec::new();
        for &id in used {
            if let (Some(owner), index) = split_kernel_id(id)
                && owner == row
            {
                kernels.resize(index, quote!(::goldcrest::__private::Kernel::LEFT_OUT));
                kernels.push(self.kernel(id));
            }
        }
        let row = self.row(row);
        quote!(::goldcrest::__private::with_kernels(#row, const { &[#(#kernels),*] }))
    }

    /// A constant expression for the kernel that a step names. It links nothing else of its row.
    pub fn kernel(&self, id: u16) -> TokenStream {
        let (row, index) = split_kernel_id(id);
        let row = row.map(|row| self.row(row)).into_iter();
        quote!(::goldcrest::__private::kernel_of(&[#(#row)*], #index))
    }
}

fn lower(cx: &mut Lowering, op: &Node) -> std::result::Result<(), Problem> {
    let mut outline = Outline::read(cx, op)?;
    let is_this = |facts: &&Facts| facts.name.as_bytes() == op.stored.custom_name;
    let facts = DECLARED.with_borrow(|all| all.iter().find(is_this).cloned()).unwrap_or_default();
    for (index, shape) in facts.outputs.iter().enumerate() {
        match shape {
            OutputShape::LikeInput(input) => outline.set_output_like(index, *input)?,
            OutputShape::Fixed(dims) => outline.set_output_shape(index, dims)?,
        }
    }
    outline.scratch = facts.scratch;
    outline.emit(cx, op)
}
