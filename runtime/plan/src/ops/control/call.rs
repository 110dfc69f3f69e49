//! Operators that run a subgraph once.

use crate::lower::Graph;
use crate::ops::prelude::*;
use crate::tflite::fields::{
    call_once_options, call_options, if_options, stablehlo_composite_options,
};

operators! {
    CALL: CALL() => lower_call, [], Mathematics;
    CALL_ONCE: CALL_ONCE() => lower_call_once, [], Tflm;
    /// It runs the composite's decomposition.
    STABLEHLO_COMPOSITE: STABLEHLO_COMPOSITE() => lower_composite, [], LiteRt;
}

/// The index of a subgraph, from the field of the options that has this `id`.
pub(super) fn subgraph_option(op: &Node, kind: OptionsKind, id: u8) -> Result<i32> {
    Ok(op.options(kind)?.get(if_options::THEN_SUBGRAPH_INDEX.at(id)))
}

/// Opens a subgraph that must have these numbers of inputs and outputs.
pub(super) fn open<'g>(
    cx: &mut Lowering,
    op: &Node<'g>,
    index: i32,
    [inputs, outputs]: [usize; 2],
) -> Result<Graph<'g>> {
    let graph = cx.open(op.graph.model, index, Some(op.graph))?;
    if [graph.stored.inputs.len(), graph.stored.outputs.len()] != [inputs, outputs] {
        return Err(Problem::Invalid("the subgraph has other inputs or outputs than its caller"));
    }
    Ok(graph)
}

/// Makes input `position` of a subgraph the same bytes as `value`.
pub(super) fn bind(
    cx: &mut Lowering,
    graph: &Graph,
    position: usize,
    value: &Tensor,
    owned: bool,
) -> Result<()> {
    let index = *graph.stored.inputs.at(position)?;
    let mut input = Tensor::stored(&graph.stored, index, value.slot)?;
    cx.set_type_and_shape(graph, &mut input, value.dtype, &value.shape)?;
    cx.define(graph, &Tensor { data: value.data, ..input }, owned)
}

/// Output `position` of a subgraph that has been lowered.
pub(super) fn result<'g>(
    cx: &mut Lowering,
    graph: &Graph<'g>,
    position: usize,
) -> Result<Tensor<'g>> {
    cx.value(graph, *graph.stored.outputs.at(position)?, Slot::Output(position as u16))
}

/// Binds the operator's inputs from `first` on to the subgraph's. Not inlined, so that its tensors
/// are off the stack while the subgraph is lowered.
#[inline(never)]
pub(super) fn pass_inputs(cx: &mut Lowering, op: &Node, graph: &Graph, first: usize) -> Result<()> {
    (first..op.input_count()).try_for_each(|index| {
        let input = cx.input(op, index)?;
        cx.share(op.graph, &input);
        bind(cx, graph, index - first, &input, false)
    })
}

fn call(cx: &mut Lowering, op: &Node, index: i32) -> Result<()> {
    let graph = open(cx, op, index, [op.input_count(), op.output_count()])?;
    pass_inputs(cx, op, &graph, 0)?;
    cx.lower_graph(&graph, None)?;
    pass_results(cx, op, &graph)
}

#[inline(never)]
fn pass_results(cx: &mut Lowering, op: &Node, graph: &Graph) -> Result<()> {
    (0..op.output_count()).try_for_each(|position| {
        let value = result(cx, graph, position)?;
        cx.alias(op, position, value.dtype, &value.shape, &value).map(|_| ())
    })
}

fn lower_call(cx: &mut Lowering, op: &Node) -> Result<()> {
    call(cx, op, subgraph_option(op, OptionsKind::Call, call_options::SUBGRAPH.id)?)
}

fn lower_composite(cx: &mut Lowering, op: &Node) -> Result<()> {
    call(
        cx,
        op,
        subgraph_option(
            op,
            OptionsKind::StablehloComposite,
            stablehlo_composite_options::DECOMPOSITION_SUBGRAPH_INDEX.id,
        )?,
    )
}

fn lower_call_once(cx: &mut Lowering, op: &Node) -> Result<()> {
    let index =
        subgraph_option(op, OptionsKind::CallOnce, call_once_options::INIT_SUBGRAPH_INDEX.id)?;
    let graph = open(cx, op, index, [0, 0])?;
    cx.once(StateKey::called_once(index as u16), &mut |cx| cx.lower_graph(&graph, None))
}
