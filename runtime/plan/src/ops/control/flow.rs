//! IF and WHILE, as jumps in the chain of steps.

use super::call::{bind, open, pass_inputs, result, subgraph_option};
use super::row_write::{self, WRITE_ROWS};
use crate::lower::{Graph, Label};
use crate::ops::prelude::*;
use crate::plan::Space;
use crate::tflite::fields::{if_options, while_options};

operators! {
    IF: IF() => lower_if, [], Tflm;
    /// Its values keep their shapes from one iteration to the next.
    WHILE: WHILE() => lower_while, [WRITE_ROWS], Tflm;
}

#[inline(never)]
fn jump_unless(cx: &mut Lowering, condition: Result<Tensor>) -> Result<Label> {
    let condition = condition?;
    condition.expect_type(DType::Bool)?;
    condition.expect_count(1)?;
    cx.jump(condition.data, false)
}

/// The operator's output `position`, which has been given its memory.
fn own_output<'g>(cx: &mut Lowering, op: &Node<'g>, position: usize) -> Result<Tensor<'g>> {
    cx.value(op.graph, *op.stored.outputs.at(position)?, Slot::Output(position as u16))
}

/// Copies a value into an output that another path also writes. Their types and shapes must match.
fn merge(cx: &mut Lowering, value: &Tensor, output: &Tensor) -> Result<()> {
    value.expect_type(output.dtype)?;
    value.expect_shape(&output.shape)?;
    if value.dtype == DType::Resource && value.data != output.data {
        return Err(Problem::Unsupported("choosing a variable at run time"));
    }
    cx.copy(value.data, output.data)
}

/// Gives an output memory of its own, holding `value`. A variable's handle needs none.
fn start_output(cx: &mut Lowering, op: &Node, position: usize, value: &Tensor) -> Result<()> {
    if value.dtype == DType::Resource {
        return cx.alias(op, position, value.dtype, &value.shape, value).map(|_| ());
    }
    let output = cx.output(op, position, value.dtype, &value.shape)?;
    cx.copy(value.data, output.data)
}

fn lower_if(cx: &mut Lowering, op: &Node) -> Result<()> {
    let condition = cx.input(op, 0);
    let to_else = jump_unless(cx, condition)?;
    lower_branch(cx, op, if_options::THEN_SUBGRAPH_INDEX.id)?;
    let to_end = cx.jump(Operand::NONE, false)?;
    cx.jump_here(to_else)?;
    lower_branch(cx, op, if_options::ELSE_SUBGRAPH_INDEX.id)?;
    cx.jump_here(to_end)
}

/// `branch` is the `id` of the option that names the subgraph.
fn lower_branch(cx: &mut Lowering, op: &Node, branch: u8) -> Result<()> {
    let index = subgraph_option(op, OptionsKind::If, branch)?;
    let graph = open(cx, op, index, [op.input_count() - 1, op.output_count()])?;
    pass_inputs(cx, op, &graph, 1)?;
    cx.lower_graph(&graph, None)?;
    leave_branch(cx, op, &graph, branch == if_options::THEN_SUBGRAPH_INDEX.id)
}

#[inline(never)]
fn leave_branch(cx: &mut Lowering, op: &Node, graph: &Graph, is_first: bool) -> Result<()> {
    (0..op.output_count()).try_for_each(|position| {
        let value = result(cx, graph, position)?;
        if is_first {
            return start_output(cx, op, position, &value);
        }
        let output = own_output(cx, op, position)?;
        merge(cx, &value, &output)
    })
}

/// The loop's values live in the operator's outputs. Each iteration ends by copying to them.
fn lower_while(cx: &mut Lowering, op: &Node) -> Result<()> {
    let count = op.input_count();
    if op.output_count() != count {
        return Err(Problem::Invalid("a loop must have as many outputs as inputs"));
    }
    let body_index =
        subgraph_option(op, OptionsKind::While, while_options::BODY_SUBGRAPH_INDEX.id)?;
    let first_carried = cx.workspace.buffer_count();
    enter_loop(cx, op, body_index)?;
    let carried = first_carried..cx.workspace.buffer_count();
    let start = cx.label()?;

    let test = open(
        cx,
        op,
        subgraph_option(op, OptionsKind::While, while_options::COND_SUBGRAPH_INDEX.id)?,
        [count, 1],
    )?;
    pass_loop_values(cx, op, &test, &(0..0))?;
    cx.lower_graph(&test, None)?;
    let condition = result(cx, &test, 0);
    let exit = jump_unless(cx, condition)?;

    let body = open(cx, op, body_index, [count, count])?;
    pass_loop_values(cx, op, &body, &carried)?;
    cx.lower_graph(&body, Some(row_write::rewrite))?;
    carry(cx, op, &body, &carried)?;
    cx.repeat_from(start)?;
    cx.jump_here(exit)
}

/// The numbers of the buffers that a loop changes.
type Buffers = core::ops::Range<u32>;

fn is_among(value: &Tensor, buffers: &Buffers) -> bool {
    value.data.space() == Space::Scratch && buffers.contains(&value.data.offset())
}

#[inline(never)]
fn enter_loop(cx: &mut Lowering, op: &Node, body_index: i32) -> Result<()> {
    let body = op.graph.model.subgraph(body_index as usize)?;
    (0..op.input_count()).try_for_each(|position| {
        let value = cx.input(op, position)?;
        if body.inputs.get(position) == body.outputs.get(position) && !value.is_variable() {
            // The body passes it through, so it needs no copy, and a constant stays one.
            cx.alias(op, position, value.dtype, &value.shape, &value).map(|_| ())
        } else {
            start_output(cx, op, position, &value)
        }
    })
}

#[inline(never)]
fn pass_loop_values(cx: &mut Lowering, op: &Node, graph: &Graph, owned: &Buffers) -> Result<()> {
    (0..op.output_count()).try_for_each(|position| {
        let value = own_output(cx, op, position)?;
        bind(cx, graph, position, &value, is_among(&value, owned))
    })
}

#[inline(never)]
fn carry(cx: &mut Lowering, op: &Node, body: &Graph, carried: &Buffers) -> Result<()> {
    // If a result is another of the loop's values, copy it to a temporary before that value is
    // overwritten.
    for position in 0..op.output_count() {
        let value = result(cx, body, position)?;
        if is_among(&value, carried) && value.data != own_output(cx, op, position)?.data {
            let data = cx.scratch(value.data.len)?;
            cx.copy(value.data, data)?;
            cx.store(body, &Tensor { data, ..value }, false)?;
        }
    }
    (0..op.output_count()).try_for_each(|position| {
        let (value, output) = (result(cx, body, position)?, own_output(cx, op, position)?);
        merge(cx, &value, &output)
    })
}
