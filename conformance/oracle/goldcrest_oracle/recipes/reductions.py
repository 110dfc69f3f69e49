"""Operators that combine elements along axes."""

import numpy as np

from .. import layers
from ..case import Array
from ..graph import Graph, options
from ..schema import tflite
from ..tensor import Tensor
from .elementwise import uniform
from .table import NUMBERS, QUANT, recipe


@recipe("MEAN", f"{NUMBERS} int8 int64", 4)
@recipe("SUM", f"{NUMBERS} int64", 2)
@recipe("REDUCE_PROD", "float32 int8 int16 int64")
@recipe("REDUCE_MAX REDUCE_MIN", f"{NUMBERS} int64", exact=True)
@recipe("REDUCE_ALL REDUCE_ANY", "bool", exact=True)
def reduce(g: Graph, name: str, dtype: str) -> Tensor:
    factors = (
        (lambda shape: g.sampler.rng.choice([1, 1, 1, -1, 2], shape))
        if dtype == "int64"
        else uniform(g, 0.9, 1.1)
    )
    x = g.input(dtype, g.sampler.shape(), factors if name == "REDUCE_PROD" else None)
    axes = [1, 2] if x.rank == 4 and g.sampler.chance() else g.sampler.axes(x.rank)
    keep = g.sampler.chance()
    shape = x.blank().sum(tuple(axes), keepdims=keep).shape
    rescales = name in ("MEAN", "SUM") and g.sampler.chance(0.7)
    y = g.activation(dtype, shape, 12 if name == "SUM" else 2) if rescales else g.like(x, shape)
    if dtype == "bool":
        # Even odds for each result, however many elements it combines.
        odds = 0.5 ** (y.blank().size / x.blank().size)
        neutral = g.sampler.rng.random(g.input_data[0].shape) < odds
        g.input_data[0] = neutral if name == "REDUCE_ALL" else ~neutral
    written = [axis - x.rank * g.sampler.chance(0.2) for axis in axes]
    return g.apply(name, [x, g.constant(written)], y, options("Reducer", keepDims=keep))


@recipe("ARG_MAX ARG_MIN", f"{NUMBERS} bool", exact=True)
def arg_extreme(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    axis, index = g.sampler.axis(x.rank), g.sampler.pick("int32", "int32", "int64")
    if dtype == "int16":
        sign = 1 if name == "ARG_MAX" else -1
        g.judging.mathematics = lambda real: np.argmax(sign * real, axis)  # Neither peer has it.
    table = options(
        name.title().replace("_", ""),
        outputType=getattr(tflite.TensorType, index.upper()),
    )
    return g.apply(name, [x, g.constant(axis)], g.tensor(index, x.blank().sum(axis).shape), table)


@recipe("CUMSUM", "float32 int32 int64 int8 int16")
def cumsum(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    axis, exclusive, reverse = g.sampler.axis(x.rank), g.sampler.chance(), g.sampler.chance()

    def running_sum(real: Array) -> Array:
        sums = np.flip(np.flip(real, axis).cumsum(axis), axis) if reverse else real.cumsum(axis)
        return sums - real if exclusive else sums

    if x.quant:
        g.judging.mathematics = running_sum  # TFLM mishandles zero points.
    table = options("Cumsum", exclusive=exclusive, reverse=reverse)
    return g.apply(name, [x, g.constant(axis)], g.activation(dtype, x.shape, magnitude=8), table)


@recipe("TOPK_V2", f"{NUMBERS} int64", exact=True)
def top_k(g: Graph, name: str, dtype: str) -> list[Tensor]:
    x = g.input(dtype, g.sampler.shape())
    shape = (*x.shape[:-1], g.sampler.between(1, x.shape[-1]))
    outputs = [g.like(x, shape), g.tensor("int32", shape)]
    g.operator(name, [x, g.constant(shape[-1])], outputs)
    return outputs


@recipe("SOFTMAX", f"float32 int8 {QUANT}", 4)
@recipe("LOG_SOFTMAX L2_NORMALIZATION", "float32 int8 uint8")
def normalize(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.feed(g.activation(dtype, g.sampler.shape(), g.sampler.pick(1, 3, 10)))
    return layers.bounded(g, name, x, beta=g.sampler.pick(1.0, 1.0, g.sampler.real(0.3, 2)))


@recipe("LOCAL_RESPONSE_NORMALIZATION", "float32", 0.5)
def local_response(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(4, 4))
    radius, (bias, alpha, beta) = g.sampler.between(0, 4), g.sampler.rng.uniform(0.2, 1.2, 3)
    channels = np.arange(x.shape[3])
    near = np.abs(channels[:, None] - channels) <= radius
    g.judging.mathematics = lambda real: real / (bias + alpha * (real**2 @ near)) ** beta
    table = options("LocalResponseNormalization", radius=radius, bias=bias, alpha=alpha, beta=beta)
    return g.apply(name, [x], g.like(x), table)


@recipe(
    "SEGMENT_SUM " + " ".join(f"UNSORTED_SEGMENT_{how}" for how in ("SUM", "PROD", "MAX", "MIN")),
    "float32 int32",
    0.5,
)
def segments(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(1, 4), uniform(g, -2, 2))
    count = g.sampler.between(1, x.shape[0])
    # No segment is empty: its extreme would be the largest float, and so would the tolerance.
    ids = np.arange(x.shape[0]) % count
    rest = (
        [np.sort(ids)]
        if name == "SEGMENT_SUM"
        else [g.sampler.rng.permutation(ids), np.array(count)]
    )
    return g.apply(name, [x, *map(g.constant, rest)], g.like(x, (count, *x.shape[1:])))
