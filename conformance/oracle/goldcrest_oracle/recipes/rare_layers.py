"""Fourier transforms, complex numbers, non-maximum suppression and CONV_3D_TRANSPOSE."""

import numpy as np

from .. import layers
from ..case import Array
from ..graph import Graph, options
from ..sampler import Shape
from ..tensor import Tensor
from .elementwise import CLAMPS
from .nn import window
from .table import LITERT, Result, recipe


@recipe("RFFT2D", "float32")
def rfft_2d(g: Graph, name: str, dtype: str) -> Result:
    g.judging.peers = LITERT
    x = g.input(dtype, g.sampler.shape(2, 4))
    rows, columns = 2 ** g.sampler.between(0, 4), 2 ** g.sampler.between(1, 6)
    bins = g.tensor("complex64", (*x.shape[:-2], rows, columns // 2 + 1))
    g.apply(name, [x, g.constant([rows, columns])], bins)
    return [g.apply(part, [bins], g.tensor(dtype, bins.shape)) for part in ("REAL", "IMAG")]


@recipe("COMPLEX_ABS REAL IMAG", "complex64 complex128", 0.3)
def complex_part(g: Graph, name: str, dtype: str) -> Tensor:
    g.judging.peers = LITERT
    rng = g.sampler.rng
    x = g.input(dtype, g.sampler.shape(), lambda s: rng.normal(size=s) + 1j * rng.normal(size=s))
    return g.apply(name, [x], g.tensor("float32" if dtype == "complex64" else "float64", x.shape))


@recipe("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "float32")
def non_max_suppression(g: Graph, name: str, dtype: str) -> Result:
    """Scores are distinct and boxes have an area: see the manual's list of departures."""
    g.judging.peers = LITERT
    sampler, is_soft = g.sampler, name.endswith("5")
    count, slots = sampler.between(1, 60), sampler.between(1, 25)

    def corners(shape: Shape) -> Array:
        first = sampler.rng.random((count, 2))
        sizes = sampler.rng.uniform(0.1, 0.7, (count, 2)) * sampler.rng.choice(
            [1, 1, -1], (count, 2)
        )
        return np.hstack([first, first + sizes])

    def scalar(value: float) -> Tensor:
        return g.operand(g.tensor(dtype, ()), lambda _: np.array(value))

    inputs = [
        g.input(dtype, (count, 4), corners),
        g.input(dtype, (count,), sampler.rng.random),
        g.constant(slots),
        scalar(sampler.pick(0, 1, *sampler.rng.uniform(0.05, 0.7, 6))),
        scalar(sampler.pick(-np.inf, 0, sampler.real(0, 0.8))),
    ]
    outputs = [g.tensor("int32", (slots,)), g.tensor("int32", ())]
    if is_soft:
        inputs.append(scalar(sampler.pick(0, 0.1, 0.5)))
        outputs.insert(1, g.tensor(dtype, (slots,)))
    g.judging.constant = (len(outputs) - 1,)  # Every run may fill every slot.
    g.operator(name, inputs, outputs)
    return outputs


@recipe("CONV_3D_TRANSPOSE", "float32", 0.5)
def conv_3d_transpose(g: Graph, name: str, dtype: str) -> Tensor:
    g.judging.peers = LITERT
    sampler = g.sampler
    extent = tuple(sampler.between(1, 6) for _ in range(3))
    y = g.activation(dtype, (sampler.batch(), *extent, sampler.between(1, 4)))
    slide = window(g, extent)
    x = g.input(dtype, (y.shape[0], *slide.positions(extent), sampler.between(1, 4)))
    storage = layers.Storage(has_bias=sampler.chance(0.7))
    kernel, *bias = layers.parameters(g, x, (*slide.size, y.shape[4], x.shape[4]), 3, storage)
    table = options(
        "Conv3D",
        strideD=slide.stride[0],
        dilationDFactor=slide.dilation[0],
        **slide.dilated_fields(),
        **layers.fused(sampler.pick(*CLAMPS)),
    )
    return g.apply(name, [g.constant(y.shape), kernel, x, bias[0] if bias else None], y, table)
