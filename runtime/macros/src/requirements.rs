//! `#[requirements]`: the operator list and arena size for loading on the device.

use crate::arguments::{Arguments, ModelFile, for_target};
use crate::custom::Table;
use goldcrest_kernels::isa::Isa;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::BTreeSet;
use syn::{ItemStruct, Result};

/// What the models need of one core.
#[derive(Default)]
struct Core {
    arena: usize,
    kernels: BTreeSet<u16>,
}

pub fn expand(arguments: &Arguments, item: &ItemStruct) -> Result<TokenStream> {
    let (table, mut rows) = (Table::new(&arguments.customs), BTreeSet::new());
    let mut cores = Isa::ALL.map(|_| Core::default());
    for model in &arguments.models {
        for (plan, core) in
            arguments.prepare(model, &table.operators, false)?.iter().zip(&mut cores)
        {
            rows.extend(plan.rows.iter().copied());
            core.kernels.extend(&plan.kernels);
            core.arena = plan.layout.arena().max(core.arena);
        }
    }
    let operators = for_target(cores.iter().map(|core| {
        let rows = rows.iter().map(|&row| {
            if arguments.exact_kernels {
                table.thinned_row(row, &core.kernels)
            } else {
                table.row(row)
            }
        });
        quote!(const { &[#(#rows),*] } as &[::goldcrest::Operator])
    }));
    let (name, arena) = (&item.ident, for_target(cores.iter().map(|core| core.arena)));
    let tracking = arguments.models.iter().map(ModelFile::tracking);
    Ok(quote! {
        #item
        #(#tracking)*
        #[allow(dead_code)]
        impl #name {
            /// The operators that the models use.
            pub const OPERATORS: &'static [::goldcrest::Operator] = #operators;
            /// The smallest aligned arena that each of the models loads and runs in.
            pub const ARENA_BYTES: usize = #arena;
        }
    })
}
