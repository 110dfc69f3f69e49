//! Lets a layer with compressed or sparse weights use the fast kernels.
//!
//! Choosing and preparing a fast kernel reads the weights: their sums go into the biases. So they
//! are decoded once at load, into a table that is removed from the plan again afterwards.

use crate::lower::int8::{FastKernel, Int8Constants};
use crate::ops::prelude::*;
use crate::plan::{ALIGN, Space};
use goldcrest_kernels::int8::WindowLayer;

pub(crate) fn prepare_decoded(
    cx: &mut Lowering,
    constants: &mut Int8Constants,
    layer: &WindowLayer,
    choice: &FastKernel,
) -> Result<bool> {
    let decoded = constants.weights;
    let Some(step) = cx.decoding_step(decoded) else {
        return (choice.prepare)(cx, constants, layer);
    };
    let copy = cx.as_decoder(step, &mut |cx| cx.decode_now(step))?;
    constants.weights = copy;
    let is_fast = (choice.prepare)(cx, constants, layer)?;

    // If the weights were put in another order, that table follows the copy.
    let last = core::mem::replace(&mut constants.weights, decoded);
    let unwanted = copy.offset()..last.offset() + last.len.next_multiple_of(ALIGN as u32);
    cx.workspace.remove(unwanted.clone())?;
    for table in [&mut constants.biases, &mut constants.multipliers] {
        if table.space() == Space::Plan && table.offset() >= unwanted.end {
            *table = Operand::new(Space::Plan, table.offset() - unwanted.len() as u32, table.len);
        }
    }
    if last != copy {
        let (by_filter, filters) = (cx.scratch(decoded.len)?, layer.output_channels);
        cx.as_decoder(step, &mut |cx| {
            cx.emit(ORDER_BY_FILTER, &filters, &[decoded], &[by_filter])
        })?;
        constants.weights = by_filter;
    }
    Ok(is_fast)
}

/// Transposes depthwise weights for the convolution kernels. Each decoder's row lists it.
pub(crate) const ORDER_BY_FILTER: Kernel = Kernel::new("order_weights_by_filter", |io| {
    let filters = (*io.params::<u32>()? as usize).max(1);
    let (by_tap, by_filter) = (io.input::<i8>(0)?, io.output::<i8>(0)?);
    let in_order = (0..filters).flat_map(|filter| by_tap.iter().skip(filter).step_by(filters));
    by_filter.iter_mut().zip(in_order).for_each(|(to, from)| *to = *from);
    Ok(Flow::Next)
});
