"""Writes the cases at extreme scales: `python -m goldcrest_oracle.extreme_scales OUT`.

At a tiny output scale both peers wrap around. The expected result there comes from the same
graph in floats: a value that is clearly positive or negative must saturate.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from . import layers
from .case import Array, Case
from .graph import RUNS, Graph, options
from .judge import judge
from .layers import Storage, Window
from .peers import litert
from .stored import first_case
from .strength import require_strong
from .tensor import Quant, Tensor, encode
from .written import as_float

Build = Callable[[Graph, str], Tensor]

# The first makes a multiplier of about 2^20 and more. The second is past the largest one.
TINY_SCALES = {"tiny": 3e-11, "tinier": 1e-20}
# These would saturate everywhere, so some of their inputs are set to zero.
NEVER_NEGATIVE = ("abs", "squared_difference")
IMAGE = (1, 4, 4, 3)
WINDOW = Window((3, 3))


def unary(name: str, table: object, g: Graph, dtype: str) -> Tensor:
    return g.apply(name, [g.input(dtype, (40,))], g.activation(dtype, (40,)), table)


def binary(name: str, right: tuple[int, ...], g: Graph, dtype: str) -> Tensor:
    left, other = g.input(dtype, (5, 8)), g.input(dtype, right)
    if name in ("PRELU", "SQUARED_DIFFERENCE"):
        return g.apply(name, [left, other], g.activation(dtype, (5, 8)))
    return layers.arithmetic(g, name, left, other)


def reduction(name: str, g: Graph, dtype: str) -> Tensor:
    inputs = [g.input(dtype, (12, 5)), g.constant([1])]
    return g.apply(name, inputs, g.activation(dtype, (12,)), options("Reducer"))


def dense(storage: Storage, g: Graph, dtype: str) -> Tensor:
    return layers.dense(g, g.input(dtype, (3, 20)), 9, storage=storage)


def transposed(g: Graph, dtype: str) -> Tensor:
    x, shape = g.input(dtype, IMAGE), (1, 4, 4, 2)
    kernel = layers.weights(g, layers.USUAL_WEIGHTS[dtype], (2, 3, 3, 3), 27, 0)
    table = options("TransposeConv", **WINDOW.fields())
    return g.apply(
        "TRANSPOSE_CONV", [g.constant(shape), kernel, x], g.activation(dtype, shape), table
    )


def matrix_product(g: Graph, dtype: str) -> Tensor:
    inputs = [g.input(dtype, (4, 6)), g.input(dtype, (6, 5))]
    return g.apply("BATCH_MATMUL", inputs, g.activation(dtype, (4, 5)), options("BatchMatMul"))


ALL, SIGNED = "int8 int16 uint8", "int8 int16"
BUILDS: dict[str, tuple[str, Build]] = {
    "add": (ALL, partial(binary, "ADD", (5, 8))),
    "add_broadcast": ("int8", partial(binary, "ADD", (8,))),
    "sub": (ALL, partial(binary, "SUB", (5, 8))),
    "mul": (ALL, partial(binary, "MUL", (5, 8))),
    "squared_difference": (SIGNED, partial(binary, "SQUARED_DIFFERENCE", (5, 8))),
    "prelu": (ALL, partial(binary, "PRELU", (8,))),
    "mean": (ALL, partial(reduction, "MEAN")),
    "sum": (SIGNED, partial(reduction, "SUM")),
    "relu": (SIGNED, partial(unary, "RELU", None)),
    "leaky_relu": (SIGNED, partial(unary, "LEAKY_RELU", options("LeakyRelu", alpha=0.2))),
    "abs": (SIGNED, partial(unary, "ABS", None)),
    "hard_swish": ("int8", partial(unary, "HARD_SWISH", None)),
    "fully_connected": (SIGNED, partial(dense, Storage())),
    "fully_connected_per_tensor": (ALL, partial(dense, Storage(per_channel=False))),
    "fully_connected_int32_bias": ("int16", partial(dense, Storage(bias="int32"))),
    "conv_2d": (ALL, lambda g, dtype: layers.conv(g, g.input(dtype, IMAGE), 4, WINDOW)),
    "depthwise": (ALL, lambda g, dtype: layers.depthwise(g, g.input(dtype, IMAGE), WINDOW)),
    "transpose_conv": (SIGNED, transposed),
    "batch_matmul": (SIGNED, matrix_product),
}


def real_outputs(g: Graph) -> Array:
    """The graph's result in floats, for each run."""
    real = [
        x.decode(data).astype(np.float32) for x, data in zip(g.inputs, g.input_data, strict=True)
    ]
    return litert(as_float(g), real, RUNS)[0].astype(np.float64)


def saturating(name: str, build: Build, dtype: str, scale: float, g: Graph) -> Case | None:
    """A case only if each real result is zero, or too far from it for a rounding on the way to
    change its sign."""
    y = build(g, dtype)
    g.finish(y)
    if name in NEVER_NEGATIVE:
        for x, data in zip(g.inputs, g.input_data, strict=True):
            data[..., ::3] = x.zero_point
    real = real_outputs(g)
    if not ((real == 0) | (np.abs(real) > 1e-3)).all():
        return None
    quant = Quant.of(scale, y.zero_point)
    g.body.tensors[y.index].quantization.scale = quant.scales
    covers = f"{dtype} {name}: an output scale of {scale} saturates"
    case = Case(g.to_bytes(), g.input_data, [encode(real, dtype, quant)], "numpy", covers)
    return require_strong(case, saturates=True)


def zero_scale(name: str, build: Build, dtype: str, g: Graph) -> Case:
    """The first channel's weights, or all of them if they have one scale, are zero with a scale of
    zero. The expected result is that of the twin that keeps its scale."""
    g.finish(build(g, dtype))
    constants = [g.body.tensors[index] for index in g.body.operators[0].inputs[1:]]
    for tensor in constants:
        buffer, quant = g.model.buffers[tensor.buffer], tensor.quantization
        data = buffer.data.copy().reshape(*tensor.shape, -1)
        channels = np.moveaxis(data, quant.quantizedDimension, 0)
        channels[: 1 if len(quant.scale) > 1 else None] = 0
        buffer.data = data.ravel()
        if len(quant.scale) == 1:
            g.judging.constant = (0,)
    twin = judge(g, f"{dtype} {name}: zero weights with a scale of zero")
    for tensor in constants:
        tensor.quantization.scale = np.array([0, *tensor.quantization.scale[1:]], np.float32)
    return replace(twin, model=g.to_bytes())


def off_bias_scale(name: str, build: Build, dtype: str, g: Graph) -> Case:
    """A bias scale that the peers let pass: they check only some layers, and allow 0.02."""
    y = build(g, dtype)
    g.finish(y)
    is_checked = dtype == "uint8" or name == "fully_connected_per_tensor"
    quant = g.body.tensors[g.body.operators[0].inputs[2]].quantization
    quant.scale = np.float32(quant.scale + y.scale * (0.019 if is_checked else 0.5))
    return judge(g, f"{dtype} {name}: a bias scale that is off, and that the peers accept")


def huge_bias(sign: int, g: Graph) -> Case:
    """A 16x8 layer with a usual multiplier. The biases of its first channels are far past 32 bits
    once scaled. Its other channels must keep the results that TFLM gives them."""
    huge = sign * 3 ** np.arange(26, 35, dtype=np.int64)
    g.finish(layers.dense(g, g.input("int16", (3, 20)), huge.size + 4))
    usual = judge(g, "int16: a huge bias saturates its own channel")
    bias = g.body.tensors[g.body.operators[0].inputs[2]]
    g.model.buffers[bias.buffer].data.view(np.int64)[: huge.size] = huge
    usual.outputs[0][..., : huge.size] = 32767 if sign > 0 else -32768
    return require_strong(replace(usual, model=g.to_bytes(), oracle="numpy"))


def cases() -> Iterator[tuple[str, Case]]:
    for name, sign in (("huge_bias_positive", 1), ("huge_bias_negative", -1)):
        yield name, first_case(name, partial(huge_bias, sign))
    for name, (dtypes, build) in BUILDS.items():
        for dtype in dtypes.split():
            for size, scale in TINY_SCALES.items():
                case = first_case(name, partial(saturating, name, build, dtype, scale))
                yield f"{size}_scale_{name}_{dtype}", case
            if name in ("fully_connected", "fully_connected_per_tensor", "conv_2d", "depthwise"):
                for make in (off_bias_scale,) if dtype == "uint8" else (off_bias_scale, zero_scale):
                    case = first_case(name, partial(make, name, build, dtype))
                    yield f"{make.__name__}_{name}_{dtype}", case


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for folder, written in cases():
        written.write(Path(sys.argv[1]) / folder)
