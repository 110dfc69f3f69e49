//! Branches, loops, calls and variables. Subgraphs are inlined, so a run needs no call stack.

mod call;
mod flow;
mod list;
mod row_write;
mod variable;

crate::operator::gather_rows!(call, flow, list, variable);
