"""Operators that copy elements to places fixed by the model."""

from collections.abc import Callable

import numpy as np

from .. import layers
from ..case import Array
from ..graph import Graph, options
from ..schema import tflite
from ..tensor import Tensor
from .table import ANY, LITERT, NUMBERS, recipe


def margins(g: Graph, limits: list[int]) -> list[tuple[int, int]]:
    return [(g.sampler.between(0, limit), g.sampler.between(0, limit)) for limit in limits]


def beyond_peers(g: Graph, x: Tensor, mathematics: Callable[[Array], Array]) -> None:
    """The peers pad and slice at most five axes."""
    if x.rank > 5:
        g.judging.mathematics = mathematics


def scalar(g: Graph, x: Tensor) -> Tensor:
    tensor = g.like(x, ())
    return g.fill(tensor, g.sample(tensor))


@recipe("RESHAPE EXPAND_DIMS SQUEEZE", ANY, exact=True)
def reshape(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(1, 5))
    if name == "RESHAPE":
        return layers.reshape(
            g, x, (-1, *g.sampler.rng.permutation(x.shape)[g.sampler.between(1, x.rank) :])
        )
    if name == "EXPAND_DIMS":
        axis = g.sampler.axis(x.rank + 1)
        return g.apply(
            name,
            [x, g.constant(axis)],
            g.like(x, np.expand_dims(x.blank(), axis).shape),
        )
    axes = [axis for axis, size in enumerate(x.shape) if size == 1 and g.sampler.chance()]
    y = g.like(x, x.blank().squeeze(tuple(axes) or None).shape)
    return g.apply(name, [x], y, options("Squeeze", squeezeDims=axes))


@recipe("TRANSPOSE", NUMBERS, 2, exact=True)
def transpose(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    order = g.sampler.rng.permutation(x.rank)
    return g.apply(name, [x, g.constant(order)], g.like(x, [x.shape[axis] for axis in order]))


@recipe("REVERSE_V2", ANY, exact=True)
def reverse(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    first = g.sampler.between(0, x.rank - 1)
    axes = range(first, g.sampler.between(first + 1, x.rank))  # The peers take only adjacent axes.
    return g.apply(name, [x, g.constant(list(axes))], g.like(x))


@recipe("TILE", "float32 int32 int8 bool", exact=True)
def tile(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    counts = [g.sampler.pick(1, 1, 2, 3) for _ in x.shape]
    return g.apply(name, [x, g.constant(counts)], g.like(x, np.tile(x.blank(), counts).shape))


@recipe("BROADCAST_TO", "float32 int32 int8 int16 bool", exact=True)
def broadcast_to(g: Graph, name: str, dtype: str) -> Tensor:
    shape = g.sampler.shape()
    x = g.input(dtype, g.sampler.broadcastable(shape))
    return g.apply(name, [x, g.constant(shape)], g.like(x, shape))


@recipe("STABLEHLO_BROADCAST_IN_DIM", "float32 int32", exact=True)
def broadcast_in_dim(g: Graph, name: str, dtype: str) -> Tensor:
    shape = g.sampler.shape()
    axes = g.sampler.axes(len(shape))
    return broadcast_along(
        g,
        g.input(dtype, [g.sampler.pick(1, shape[a], shape[a]) for a in axes]),
        axes,
        shape,
    )


def broadcast_along(g: Graph, x: Tensor, axes: list[int], shape: tuple[int, ...]) -> Tensor:
    """Axis `i` of `x` becomes axis `axes[i]` of the result. Neither peer has a kernel."""
    new_axes = tuple(axis for axis in range(len(shape)) if axis not in axes)
    g.judging.mathematics = lambda real: np.broadcast_to(
        np.expand_dims(real.transpose(np.argsort(axes).astype(int)), new_axes), shape
    )
    table = options("StablehloBroadcastInDim", broadcastDimensions=axes)
    return g.apply("STABLEHLO_BROADCAST_IN_DIM", [x], g.like(x, shape), table)


@recipe("PAD PADV2", NUMBERS, 2, exact=True)
@recipe("MIRROR_PAD", "float32 int8 int16", exact=True)
def pad(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(1, 6 if name == "PAD" else 5))
    symmetric = g.sampler.chance()
    edges = margins(
        g,
        [min(size - (not symmetric), 2) if name == "MIRROR_PAD" else 2 for size in x.shape],
    )
    beyond_peers(g, x, lambda real: np.pad(real, edges))
    inputs = [x, g.constant(edges), *([scalar(g, x)] if name == "PADV2" else [])]
    table = options("MirrorPad", mode=int(symmetric)) if name == "MIRROR_PAD" else None
    return g.apply(name, inputs, g.like(x, np.pad(x.blank(), edges).shape), table)


@recipe("STABLEHLO_PAD", "float32 int32", exact=True)
def stablehlo_pad(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(1, 4))
    low, high = ([g.sampler.between(-(size > 2), 2) for size in x.shape] for _ in range(2))
    gaps = [g.sampler.pick(0, 0, 1, 2) for _ in x.shape]
    shape = np.add(low, high) + x.shape + np.subtract(x.shape, 1) * gaps
    table = options("StablehloPad", edgePaddingLow=low, edgePaddingHigh=high, interiorPadding=gaps)
    return g.apply(name, [x, scalar(g, x)], g.like(x, list(shape)), table)


@recipe("SLICE", ANY, 2, exact=True)
def slice_(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    begin = [g.sampler.between(0, size - 1) for size in x.shape]
    room = np.subtract(x.shape, begin)
    sizes = [g.sampler.pick(-1, g.sampler.between(1, left)) for left in room]
    index = g.sampler.pick("int32", "int32", "int64")
    shape = np.where(np.less(sizes, 0), room, sizes)
    beyond_peers(g, x, lambda real: real[tuple(map(slice, begin, begin + shape))])
    return g.apply(
        name,
        [x, g.constant(begin, index), g.constant(sizes, index)],
        g.like(x, list(shape)),
    )


@recipe("STRIDED_SLICE", f"{NUMBERS} bool", 4, exact=True)
def strided_slice(g: Graph, name: str, dtype: str) -> Tensor:
    sampler, x = g.sampler, g.input(dtype, g.sampler.shape())
    masks = {"beginMask": 0, "endMask": 0, "shrinkAxisMask": 0}
    bounds, selection = [], list[int | slice]()
    for axis, size in enumerate(x.shape):
        step, begin = sampler.pick(1, 1, 1, 2, 3, -1, -2), sampler.between(0, size - 1)
        end = (
            sampler.between(begin + 1, size + 1)
            if step > 0
            else sampler.between(-1, begin - 1) - size
        )
        begin -= size * sampler.chance(0.3)
        if sampler.chance(0.15):
            masks["shrinkAxisMask"] |= 1 << axis
            bounds.append((begin, begin + 1, 1))
            selection.append(begin)
            continue
        from_start, to_end = sampler.chance(0.3), sampler.chance(0.3)
        masks["beginMask"] |= from_start << axis
        masks["endMask"] |= to_end << axis
        bounds.append((begin, end, step))
        selection.append(slice(None if from_start else begin, None if to_end else end, step))
    beyond_peers(g, x, lambda real: real[tuple(selection)])
    y = g.like(x, x.blank()[tuple(selection)].shape)
    return g.apply(
        name,
        [x, *map(g.constant, np.transpose(bounds).copy())],
        y,
        options("StridedSlice", **masks),
    )


def resized(shape: tuple[int, ...], axis: int, size: int) -> list[int]:
    result = list(shape)
    result[axis] = size
    return result


@recipe("CONCATENATION", ANY, 2, exact=True)
def concatenate(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    axis = g.sampler.axis(x.rank)
    parts = [
        x,
        *(
            g.operand(g.like(x, resized(x.shape, axis, g.sampler.between(1, 4))))
            for _ in range(g.sampler.between(1, 3))
        ),
    ]
    y = g.like(x, resized(x.shape, axis, sum(part.shape[axis] for part in parts)))
    return g.apply(name, parts, y, options("Concatenation", axis=axis))


@recipe("PACK", f"{NUMBERS} int64", exact=True)
def pack(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(0, 5))
    parts = [x, *(g.operand(g.like(x)) for _ in range(g.sampler.between(0, 3)))]
    axis = g.sampler.axis(x.rank + 1)
    y = g.like(x, np.stack([x.blank()] * len(parts), axis).shape)
    return g.apply(name, parts, y, options("Pack", valuesCount=len(parts), axis=axis))


@recipe("SPLIT SPLIT_V UNPACK", "float32 int32 int8 int16", exact=True)
def split(g: Graph, name: str, dtype: str) -> list[Tensor]:
    shape, count = g.sampler.shape(), g.sampler.between(1, 4)
    axis = g.sampler.axis(len(shape))
    sizes = [g.sampler.between(1, 3) for _ in range(count)]
    if name != "SPLIT_V":
        sizes = [sizes[0] if name == "SPLIT" else 1] * count
    x = g.input(dtype, resized(shape, axis, sum(sizes)))
    if name == "UNPACK":
        parts = [g.like(x, x.blank().sum(axis).shape) for _ in sizes]
        g.operator(name, [x], parts, options("Unpack", num=count, axis=axis))
        return parts
    parts = [g.like(x, resized(shape, axis, size)) for size in sizes]
    if name == "SPLIT":
        g.operator(name, [g.constant(axis), x], parts, options("Split", numSplits=count))
    else:
        g.operator(
            name,
            [x, g.constant(sizes), g.constant(axis)],
            parts,
            options("SplitV", numSplits=count),
        )
    return parts


@recipe("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 int8 int32 uint8", exact=True)
def space_and_depth(g: Graph, name: str, dtype: str) -> Tensor:
    shape, block = g.sampler.shape(4, 4), g.sampler.between(1, 3)
    spread, deep = (
        np.multiply(shape, (1, block, block, 1)),
        np.multiply(shape, (1, 1, 1, block**2)),
    )
    source, target = (spread, deep) if name == "SPACE_TO_DEPTH" else (deep, spread)
    x = g.input(dtype, list(source))
    table = options(name.title().replace("_", ""), blockSize=block)
    return g.apply(name, [x], g.like(x, list(target)), table)


@recipe("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "float32 int8 int16 int32", exact=True)
def space_and_batch(g: Graph, name: str, dtype: str) -> Tensor:
    batch, *tiles, channels = g.sampler.shape(3, 4)
    block = [g.sampler.between(1, 3) for _ in tiles]
    extent = np.multiply(tiles, block)
    edges = margins(g, list((extent - 1) // 3))
    spread = [batch, *(extent - np.sum(edges, axis=1)), channels]
    batched = [batch * int(np.prod(block)), *tiles, channels]
    source, target = (spread, batched) if name == "SPACE_TO_BATCH_ND" else (batched, spread)
    if name == "SPACE_TO_BATCH_ND" and np.any(edges):
        g.judging.peers = LITERT  # TFLM pads with the wrong value.
    x = g.input(dtype, source)
    return g.apply(name, [x, g.constant(block), g.constant(edges)], g.like(x, target))


@recipe("MATRIX_DIAG MATRIX_SET_DIAG", "float32", 0.5, exact=True)
def diagonal(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(2, 4))
    if name == "MATRIX_DIAG":
        return g.apply(name, [x], g.like(x, (*x.shape, x.shape[-1])))
    return g.apply(name, [x, g.input(dtype, (*x.shape[:-2], min(x.shape[-2:])))], g.like(x))


@recipe("FILL", "float32 int32 int8 int16", 0.5, exact=True)
def fill(g: Graph, name: str, dtype: str) -> Tensor:
    value, shape = g.input(dtype, ()), g.sampler.shape()
    return g.apply(name, [g.constant(shape), value], g.like(value, shape))


@recipe("SHAPE RANK", "float32 int8", 0.3, exact=True)
def measure(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    if name == "RANK":
        g.judging.constant = (0,)
        return g.apply(name, [x], g.tensor("int32", ()))
    return g.apply(
        name,
        [x],
        g.tensor("int32", (x.rank,)),
        options("Shape", outType=tflite.TensorType.INT32),
    )


@recipe("RANGE", "int32 float32", 0.3)
def range_(g: Graph, name: str, dtype: str) -> Tensor:
    start, step = g.sampler.between(-9, 9), g.sampler.pick(-3, -1, 1, 2)
    bounds = (start, start + np.sign(step) * g.sampler.between(1, 20), step)
    return g.apply(
        name,
        [g.constant(bound, dtype) for bound in bounds],
        g.tensor(dtype, np.arange(*bounds).shape),
    )


@recipe("BROADCAST_ARGS", "int32 int64", 0.3, exact=True)
def broadcast_args(g: Graph, name: str, dtype: str) -> Tensor:
    shape = g.sampler.shape()
    shapes = [shape, g.sampler.broadcastable(shape) or (1,)]
    return g.apply(
        name,
        [g.constant(each, dtype) for each in shapes],
        g.tensor(dtype, (len(shape),)),
    )
