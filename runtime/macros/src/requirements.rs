//! `#[requirements]`: the operator list and arena size for loading on the device.

use crate::arguments::{Arguments, ModelFile, for_target};
use crate::custom::Table;
use goldcrest_kernels::isa::Isa;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::BTreeSet;
use syn::{ItemStruct, Result};

pub fn expand(arguments: &Arguments, item: &ItemStruct) -> Result<TokenStream> {
    let (mut rows, mut arenas) = (BTreeSet::new(), Isa::ALL.map(|_| 0));
    let table = Table::new(&arguments.customs);
    for model in &arguments.models {
        for (plan, arena) in
            arguments.prepare(model, &table.operators, false)?.iter().zip(&mut arenas)
        {
            rows.extend(plan.rows.iter().copied());
            *arena = plan.layout.arena().max(*arena);
        }
    }
    let (name, arena) = (&item.ident, for_target(arenas));
    let rows = rows.into_iter().map(|row| table.row(row));
    let tracking = arguments.models.iter().map(ModelFile::tracking);
    Ok(quote! {
        #item
        #(#tracking)*
        #[allow(dead_code)]
        impl #name {
            /// The operators that the models use.
            pub const OPERATORS: &'static [::goldcrest::Operator] = &[#(#rows),*];
            /// The smallest aligned arena that each of the models loads and runs in.
            pub const ARENA_BYTES: usize = #arena;
        }
    })
}
