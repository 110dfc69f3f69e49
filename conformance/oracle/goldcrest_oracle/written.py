"""Writes the cases for what converters rarely emit: `python -m goldcrest_oracle.written OUT`."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from . import layers, written_unary
from .case import Array, Case
from .graph import Graph, options
from .layers import Window
from .lstm import Cell, lstm
from .peers import tflm
from .recipes import RECIPES
from .recipes.elementwise import fake_quant_per_channel
from .recipes.movement import broadcast_along
from .recipes.networks import composite
from .recipes.recurrent import element_type
from .recipes.table import Result
from .schema import pack, tflite, unpack
from .stored import built_case, recipe_case
from .tensor import Quant, Tensor

Build = Callable[[Graph], Result]

MOST_ELEMENTS = 600
RANK_6 = {
    "int8": "ADD MUL MAXIMUM MEAN REDUCE_MAX TRANSPOSE CONCATENATION TILE "
    "BROADCAST_TO SOFTMAX FULLY_CONNECTED STRIDED_SLICE",
    "float32": "SUB LESS SELECT_V2 SUM ARG_MAX CUMSUM SLICE "
    "REVERSE_V2 SPLIT UNPACK DYNAMIC_UPDATE_SLICE",
}


def as_float(g: Graph) -> bytes:
    """The model with every tensor dequantised, and no fused activation."""
    model = unpack(g.to_bytes())
    (graph,) = model.subgraphs
    names = {code: name.lower() for name, code in vars(tflite.TensorType).items()}
    for index, stored in enumerate(graph.tensors):
        buffer, quant = model.buffers[stored.buffer], stored.quantization
        if buffer.data is not None and quant:
            scales = Quant(quant.scale, quant.zeroPoint, quant.quantizedDimension)
            tensor = Tensor(index, names[stored.type], tuple(stored.shape), scales)
            real = tensor.decode(buffer.data.view(tensor.dtype).reshape(tensor.shape))
            buffer.data = real.astype(np.float32).ravel().view(np.uint8)
        if quant:
            stored.type, stored.quantization = tflite.TensorType.FLOAT32, None
    if table := graph.operators[0].builtinOptions:
        table.fusedActivationFunction = tflite.ActivationFunctionType.NONE
    return pack(model)


def fine_multiplier(g: Graph) -> Tensor:
    """Enough large outputs to show a product of two scales that was rounded to single precision."""
    storage = layers.Storage(bias="int32", per_channel=False)
    return layers.dense(g, g.input("int16", (40, 13)), 60, storage=storage)


def fused_tanh(layer: str, dtype: str, g: Graph) -> Tensor:
    """Both peers silently skip a fused TANH, so it is applied here to the layer's float result."""
    x = g.input(dtype, (2, 19) if layer == "fully_connected" else (1, 6, 5, 3))
    if layer == "fully_connected":
        y = layers.dense(g, x, 11, "TANH")
    elif layer == "conv_2d":
        y = layers.conv(g, x, 5, Window((3, 3)), "TANH")
    else:
        y = layers.depthwise(g, x, Window((3, 3)), "TANH")
    g.finish(y)
    linear = as_float(g)
    g.judging.mathematics = lambda real: np.tanh(
        tflm(linear, [real.astype(np.float32)[None]], 1)[0][0].astype(np.float64)
    )
    return y


def fake_quant_weights(g: Graph) -> Tensor:
    """Per-channel fake quantisation of weights, which the converter leaves unfolded."""
    x = g.input("float32", (1, 5, 6, 3))
    real = layers.weights(g, "float32", (4, 3, 3, 3), 27)
    quant = Quant.of([0.002, 0.003, 0.004, 0.0015], [128, 100, 140, 128])
    stored = g.apply("QUANTIZE", [real], g.tensor("uint8", real.shape, quant))
    kernel = g.apply("DEQUANTIZE", [stored], g.tensor("float32", stored.shape))
    window = Window((3, 3))
    g.judging.peers = ("litert",)  # TFLM uses the first channel's scale for all.
    inputs = [x, kernel, layers.bias(g, x, kernel, 4)]
    return g.apply(
        "CONV_2D",
        inputs,
        layers.window_output(g, x, window, 4),
        options("Conv2D", **window.dilated_fields()),
    )


def scaled(g: Graph, name: str, x: Tensor, value: float) -> Tensor:
    return layers.arithmetic(g, name, x, g.constant(value, "float32"))


def gelu_composite(g: Graph) -> Tensor:
    """PyTorch's `gelu(approximate="tanh")`: 0.5 x (1 + tanh(√(2/π) (x + 0.044715 x³)))."""
    x, inner = g.input("float32", (2, 3, 11)), g.subgraph()
    v = inner.feed(inner.like(x))
    cube = layers.arithmetic(inner, "MUL", layers.arithmetic(inner, "MUL", v, v), v)
    series = layers.arithmetic(inner, "ADD", v, scaled(inner, "MUL", cube, 0.044715))
    gate = layers.bounded(inner, "TANH", scaled(inner, "MUL", series, math.sqrt(2 / math.pi)))
    inner.finish(
        layers.arithmetic(inner, "MUL", scaled(inner, "MUL", v, 0.5), scaled(inner, "ADD", gate, 1))
    )
    return composite(g, "aten.gelu.default", [x], g.like(x), inner.index, approximate="tanh")


def rms_norm_composite(g: Graph) -> Tensor:
    """Called twice, each time with its own constant gain."""
    x, inner = g.input("float32", (3, 10)), g.subgraph()
    v, gain = inner.feed(inner.like(x)), inner.input("float32", (10,))
    squares = [layers.arithmetic(inner, "MUL", v, v), inner.constant([1])]
    mean = inner.apply("MEAN", squares, inner.like(v, (3, 1)), options("Reducer", keepDims=True))
    factor = inner.apply("RSQRT", [scaled(inner, "ADD", mean, 1e-6)], inner.like(mean))
    inner.finish(layers.arithmetic(inner, "MUL", layers.arithmetic(inner, "MUL", v, factor), gain))
    for _ in range(2):
        inputs = [x, layers.weights(g, "float32", (10,), 1)]
        x = composite(g, "odml.rms_norm", inputs, g.like(x), inner.index, epsilon=1e-6)
    return x


def call_twice(g: Graph) -> Tensor:
    """CALL has no kernel in either peer. The first result is read again after the second call."""
    a, b, inner = g.input("float32", (2, 7)), g.input("float32", (2, 7)), g.subgraph()
    p, q = inner.feed(inner.like(a)), inner.feed(inner.like(b))
    inner.finish(layers.arithmetic(inner, "SUB", layers.bounded(inner, "TANH", p), q))
    first = g.apply("CALL", [a, b], g.like(a), options("Call", subgraph=inner.index))
    second = g.apply("CALL", [b, first], g.like(a), options("Call", subgraph=inner.index))

    def inlined(a: Array, b: Array) -> Array:
        return np.asarray((np.tanh(a) - b) * (np.tanh(b) - (np.tanh(a) - b)))

    g.judging.mathematics = inlined
    return layers.arithmetic(g, "MUL", first, second)


def broadcast(
    dtype: str,
    source: tuple[int, ...],
    axes: list[int],
    shape: tuple[int, ...],
    g: Graph,
) -> Tensor:
    g.judging.exact = True
    return broadcast_along(g, g.input(dtype, source), axes, shape)


def pad_six_axes(g: Graph) -> Tensor:
    """Random margins on six axes would leave little but padding."""
    edges = [(1, 0), (0, 1), (1, 0), (0, 1), (1, 0), (1, 2)]
    g.judging.exact, g.judging.mathematics = True, lambda real: np.pad(real, edges)
    return layers.pad(g, g.input("int8", (3, 2, 3, 3, 3, 7)), edges)


def zero_filters(g: Graph) -> Tensor:
    """Constant channels, at and off the zero point, that meet padded and unpadded windows."""
    sparse, x = layers.Storage(zero_share=0.6), g.input("int8", (1, 9, 8, 3))
    x = layers.conv(g, x, 32, Window((3, 3)), "RELU", storage=sparse)
    x = layers.depthwise(g, x, Window((3, 3)), "RELU", storage=layers.Storage(zero_share=0.2))
    x = layers.conv(g, x, 27, Window((1, 1)), storage=sparse)
    x = layers.depthwise(g, x, Window((3, 3), padding="VALID"))
    x = layers.conv(g, x, 40, Window((2, 2), padding="VALID"), "RELU", storage=sparse)
    return layers.conv(g, x, 6, Window((3, 3)), storage=sparse)


def streaming(g: Graph, kind: str, cells: list[Cell], time_major: bool, last: bool) -> Tensor:
    """Six frames of two sequences, through a stack of LSTMs."""
    x = g.input(element_type(g, kind), (6, 2, 5) if time_major else (2, 6, 5))
    for cell in cells:
        x = lstm(g, x, cell, time_major=time_major)
    return layers.last_frame(g, x, int(not time_major)) if last else x


VARIED = Cell(8, projection=8, cifg=True, peephole=True, layer_norm=True)
STREAMING = {
    "int8": ("int8", [Cell(9), Cell(4)], False, False),
    "int8_last": ("int8", [Cell(7)], False, True),
    "int8_time_major_last": ("int8", [Cell(6), Cell(7)], True, True),
    "int8_time_major_varied": ("int8", [VARIED], True, False),
    "int16_time_major": ("int16", [Cell(7)], True, False),
    "float_varied_last": ("float32", [VARIED], False, True),
    "hybrid_time_major": ("hybrid", [Cell(6, hybrid=True)], True, False),
}


def builds() -> Iterator[tuple[str, Build]]:
    for layer in ("conv_2d", "depthwise_conv_2d", "fully_connected"):
        for dtype in ("float32", "int8", "int16"):
            yield f"fused_tanh/{layer}_{dtype}", partial(fused_tanh, layer, dtype)
    yield (
        "fake_quant_per_channel/activations_uint8",
        lambda g: fake_quant_per_channel(g, "", "uint8"),
    )
    yield (
        "fake_quant_per_channel/activations_int8",
        lambda g: fake_quant_per_channel(g, "", "int8"),
    )
    yield "fake_quant_per_channel/weights", fake_quant_weights
    yield "broadcast_in_dim/scalar", partial(broadcast, "float32", (), [], (3, 4))
    yield (
        "broadcast_in_dim/middle_axis",
        partial(broadcast, "float32", (3,), [1], (2, 3, 4)),
    )
    yield (
        "broadcast_in_dim/stretched_axis",
        partial(broadcast, "int32", (2, 1), [0, 2], (2, 3, 5)),
    )
    yield (
        "broadcast_in_dim/transposed",
        partial(broadcast, "float32", (4, 2), [2, 0], (2, 3, 4)),
    )
    yield "composite/gelu", gelu_composite
    yield "composite/rms_norm_twice", rms_norm_composite
    yield "multiplier/double_precision", fine_multiplier
    yield "call/twice", call_twice
    yield "rank_6/pad_int8", pad_six_axes
    yield "zero_filters/separable", zero_filters
    for name, (kind, cells, time_major, last) in STREAMING.items():
        stack = partial(streaming, kind=kind, cells=cells, time_major=time_major, last=last)
        yield f"streaming/{name}", stack
    yield from written_unary.builds()


def rank_6(operator: str, dtype: str) -> Case:
    """A graph that really uses six axes."""
    recipe = next(
        recipe for recipe in RECIPES if (recipe.operator, recipe.dtype) == (operator, dtype)
    )
    return recipe_case(
        recipe,
        lambda g: any(x.rank == 6 and x.shape.count(1) <= 1 for x in g.inputs + g.outputs),
        f"{dtype} {operator}: rank 6",
        MOST_ELEMENTS,
    )


def drawn() -> Iterator[tuple[str, Case]]:
    """A case for each signal operator and type, and one for each rare form of movement."""
    rare = {recipe.build.__name__: recipe for recipe in RECIPES if recipe.family == "rare_movement"}
    signal = {recipe.name: recipe for recipe in RECIPES if recipe.family == "signal"}
    for name, recipe in (rare | signal).items():
        covers = f"{recipe.dtype} {recipe.operator}"
        case = recipe_case(
            recipe, lambda g: math.prod(g.outputs[0].shape) >= 16, covers, MOST_ELEMENTS
        )
        yield f"{recipe.family}/{name}", case


def cases() -> Iterator[tuple[str, Case]]:
    for name, build in builds():
        yield name, built_case(name, build, name.replace("_", " ").replace("/", ": "))
    yield from drawn()
    for dtype, operators in RANK_6.items():
        for operator in operators.split():
            yield f"rank_6/{operator.lower()}_{dtype}", rank_6(operator, dtype)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for folder, case in cases():
        case.write(Path(sys.argv[1]) / folder)
