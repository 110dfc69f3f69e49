//! Moves blocks of pixels to the channels or the batch, and back.

use super::pad::{check_paddings, fill_with_zero, paddings};
use super::route::{COPY, Route, stride};
use super::{at_least, ints, runtime_route};
use crate::ops::prelude::*;
use crate::ops::runtime_operands::any_runtime;
use crate::tflite::shared_field;

operators! {
    SPACE_TO_DEPTH: SPACE_TO_DEPTH() => lower_space_to_depth, [COPY], Tflm;
    DEPTH_TO_SPACE: DEPTH_TO_SPACE() => lower_depth_to_space, [COPY], Tflm;
    /// With blocks or edges that arrive at run time. List it before `SPACE_TO_BATCH_ND`, if both
    /// are needed.
    SPACE_TO_BATCH_ND_RUNTIME: SPACE_TO_BATCH_ND() given |cx, op| any_runtime(cx, op, &[1, 2])
        => lower_runtime, [RUNTIME_SPACE_TO_BATCH, COPY], LiteRt;
    SPACE_TO_BATCH_ND: SPACE_TO_BATCH_ND() => lower_space_to_batch, [COPY], LiteRt;
    /// With blocks or edges that arrive at run time. List it before `BATCH_TO_SPACE_ND`, if both
    /// are needed.
    BATCH_TO_SPACE_ND_RUNTIME: BATCH_TO_SPACE_ND() given |cx, op| any_runtime(cx, op, &[1, 2])
        => lower_runtime, [RUNTIME_BATCH_TO_SPACE], Tflm;
    BATCH_TO_SPACE_ND: BATCH_TO_SPACE_ND() => lower_batch_to_space, [COPY], Tflm;
}

/// Each spatial axis can triple the steps.
const MAX_SPATIAL_AXES: usize = 3;

/// The number of whole blocks in `len`.
fn blocks_in(len: u32, block: u32) -> Result<u32> {
    match len.checked_rem(block) {
        Some(0) => Ok(len / block),
        _ => Err(Problem::Invalid("an axis is not a whole number of blocks")),
    }
}

fn block_size(op: &Node, kind: OptionsKind) -> Result<u32> {
    let field = shared_field!(BLOCK_SIZE in space_to_depth_options, depth_to_space_options);
    Ok(op.options(kind)?.within(field, 1..=i32::MAX)? as u32)
}

/// Reads `[outer, a, b, inner]` as `[outer, b, a, inner]`.
fn swap_middle(dims: [u32; 4]) -> Result<Route> {
    let (shape, mut route) = (Shape::new(&dims)?, Route::default());
    for axis in [0, 2, 1, 3] {
        route.read(*dims.at(axis)?, stride(&shape, axis))?;
    }
    Ok(route)
}

fn lower_space_to_depth(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, block) = (cx.input(op, 0)?, block_size(op, OptionsKind::SpaceToDepth)?);
    let [batches, height, width, channels] = input.dims()?;
    let (rows, columns) = (blocks_in(height, block)?, blocks_in(width, block)?);
    let block_row = channels.saturating_mul(block);
    let shape = [batches, rows, columns, block_row.saturating_mul(block)];
    swap_middle([batches * rows, block, columns, block_row])?.output(cx, op, 0, &input, &shape)
}

fn lower_depth_to_space(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, block) = (cx.input(op, 0)?, block_size(op, OptionsKind::DepthToSpace)?);
    let [batches, rows, columns, depth] = input.dims()?;
    let block_row = blocks_in(depth, block)?;
    let [height, width] = [rows, columns].map(|len| len.saturating_mul(block));
    let shape = [batches, height, width, blocks_in(block_row, block)?];
    swap_middle([batches * rows, columns, block, block_row])?.output(cx, op, 0, &input, &shape)
}

/// Requires `input` to have a batch and `count` spatial axes.
fn check_spatial_axes(count: usize, input: &Tensor) -> Result<()> {
    if count > MAX_SPATIAL_AXES {
        return Err(Problem::Unsupported("blocks of more than three axes"));
    }
    resolve_axis(count as i32, input.shape.len()).map(|_| ())
}

/// The blocks of the axes that follow the batch, and the padding of the space around them.
struct Blocks {
    sizes: Shape,
    edges: Ints,
}

impl Blocks {
    fn read(cx: &mut Lowering, op: &Node, input: &Tensor) -> Result<Self> {
        let sizes = ints(cx, op, 1)?;
        check_spatial_axes(sizes.len(), input)?;
        Self::new(&sizes, paddings(cx, op, 2, sizes.len())?)
    }

    /// There must be two `edges` for each size, and none negative.
    fn new(values: &[i32], edges: Ints) -> Result<Self> {
        let mut sizes = Shape::default();
        for &size in values {
            sizes.push(at_least(1, size, "the block's size")?)?;
        }
        Ok(Self { sizes, edges })
    }

    /// The shape that SPACE_TO_BATCH_ND makes of `space`.
    fn batch_shape(&self, space: &Shape) -> Result<Shape> {
        let mut shape = *space;
        for (spatial, &size) in self.sizes.iter().enumerate() {
            let padded = shape.at(spatial + 1)?.saturating_add(self.padding(spatial)?);
            shape = shape.with(spatial + 1, padded)?.with(spatial + 1, blocks_in(padded, size)?)?;
        }
        shape.with(0, shape.at(0)?.saturating_mul(self.sizes.count()))
    }

    /// The shape that BATCH_TO_SPACE_ND makes of `batch`.
    fn space_shape(&self, batch: &Shape) -> Result<Shape> {
        let mut shape = batch.with(0, blocks_in(*batch.at(0)?, self.sizes.count())?)?;
        for (spatial, &size) in self.sizes.iter().enumerate() {
            let len =
                shape.at(spatial + 1)?.saturating_mul(size).checked_sub(self.padding(spatial)?);
            let len = len.ok_or(Problem::Invalid("more is cropped than there is"))?;
            shape = shape.with(spatial + 1, len)?;
        }
        Ok(shape)
    }

    /// The padding on both sides of a spatial axis.
    fn padding(&self, spatial: usize) -> Result<u32> {
        Ok(*self.edges.at(2 * spatial)? as u32 + *self.edges.at(2 * spatial + 1)? as u32)
    }

    /// Visits the routes that together take `space` to `batch`.
    fn each_route(&self, [space, batch]: [&Shape; 2], visit: Visit) -> Result<()> {
        let mut route = Route::default();
        route.along(*space.at(0)?, stride(space, 0), stride(batch, 0))?;
        if space.count() == 0 { Ok(()) } else { self.extend(route, 0, [space, batch], visit) }
    }

    /// Extends `route` along a spatial axis. Padding can shorten the first and the last block, so
    /// the axis needs up to three copies: the first block, the whole blocks, and the last block.
    fn extend(
        &self,
        mut route: Route,
        spatial: usize,
        shapes: [&Shape; 2],
        visit: Visit,
    ) -> Result<()> {
        let [space, batch] = shapes;
        let Some(&size) = self.sizes.get(spatial) else {
            route.along(stride(space, spatial) as u32, 1, 1)?;
            return visit(route);
        };
        let (axis, before) = (spatial + 1, *self.edges.at(2 * spatial)? as u32);
        let (pixel, block) = (stride(space, axis), stride(batch, axis));
        let place = stride(&self.sizes, spatial) * *space.at(0)? as i32 * stride(batch, 0);
        let (len, size, mut done) = (*space.at(axis)?, size.max(1), 0);
        while done < len {
            let (left, first_block, first_place) =
                (len - done, (before + done) / size, (before + done) % size);
            let places = left.min(size - first_place);
            let blocks = if places == size { left / size } else { 1 };
            let mut route = route.clone();
            route
                .skip(done as i32 * pixel, first_block as i32 * block + first_place as i32 * place);
            route.along(places, pixel, place)?;
            route.along(blocks, pixel.wrapping_mul(size as i32), block)?;
            self.extend(route, axis, shapes, visit)?;
            done += blocks * places;
        }
        Ok(())
    }
}

type Visit<'a> = &'a mut dyn FnMut(Route) -> Result<()>;

fn lower_space_to_batch(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let blocks = Blocks::read(cx, op, &input)?;
    let shape = blocks.batch_shape(&input.shape)?;
    let output = cx.output(op, 0, input.dtype, &shape)?;
    if output.count() > input.count() {
        fill_with_zero(cx, &output)?;
    }
    blocks.each_route([&input.shape, &shape], &mut |route| {
        route.copy(cx, input.dtype, input.data, output.data)
    })
}

fn lower_batch_to_space(cx: &mut Lowering, op: &Node) -> Result<()> {
    let input = cx.input(op, 0)?;
    let blocks = Blocks::read(cx, op, &input)?;
    let shape = blocks.space_shape(&input.shape)?;
    let output = cx.output(op, 0, input.dtype, &shape)?;
    blocks.each_route([&shape, &input.shape], &mut |mut route| {
        route.invert();
        route.copy(cx, input.dtype, input.data, output.data)
    })
}

fn lower_runtime(cx: &mut Lowering, op: &Node) -> Result<()> {
    let (input, axes) = (cx.input(op, 0)?, cx.input(op, 1)?.count());
    check_spatial_axes(axes as usize, &input)?;
    cx.input(op, 2)?.expect_count(2 * axes)?;
    let output = runtime_route::stored_output(cx, op)?;
    output.expect_rank(input.shape.len())?;
    if op.opcode() == Opcode::SPACE_TO_BATCH_ND && output.count() > input.count() {
        fill_with_zero(cx, &output)?;
    }
    runtime_route::emit(cx, op, 2, (), &output)
}

fn runtime_blocks([sizes, edges, _]: &[Ints; 3]) -> Result<Blocks> {
    check_paddings(edges)?;
    Blocks::new(sizes, edges.clone())
}

const RUNTIME_SPACE_TO_BATCH: Kernel = Kernel::new("runtime_space_to_batch", |io| {
    runtime_route::run::<()>(io, |step| {
        let (blocks, space) = (runtime_blocks(&step.operands)?, step.input.shape);
        let batch = blocks.batch_shape(&space)?;
        step.expect_shape(&batch)?;
        blocks.each_route([&space, &batch], &mut |route| step.copy(&route))
    })
});

const RUNTIME_BATCH_TO_SPACE: Kernel = Kernel::new("runtime_batch_to_space", |io| {
    runtime_route::run::<()>(io, |step| {
        let (blocks, batch) = (runtime_blocks(&step.operands)?, step.input.shape);
        let space = blocks.space_shape(&batch)?;
        step.expect_shape(&space)?;
        blocks.each_route([&space, &batch], &mut |mut route| {
            route.invert();
            step.copy(&route)
        })
    })
});
