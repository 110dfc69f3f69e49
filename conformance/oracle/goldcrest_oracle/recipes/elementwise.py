"""Operators that work element by element, with broadcasting where they take several inputs."""

from collections.abc import Callable

import numpy as np

from .. import layers
from ..case import Array
from ..graph import Draw, Graph, options
from ..tensor import Quant, Tensor
from .table import LITERT, NUMBERS, QUANT, recipe

CLAMPS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")

# Neither peer has a kernel for these.
FORMULAS: dict[str, Callable[..., Array]] = {
    "STABLEHLO_EXPONENTIAL": np.exp,
    "STABLEHLO_LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "STABLEHLO_TANH": np.tanh,
}
# Each with the inputs that it is tried on.
HYPERBOLIC: dict[str, tuple[Callable[..., Array], float, float]] = {
    "Atanh": (np.arctanh, -0.98, 0.98),
    "Asinh": (np.arcsinh, -3, 3),
    "Acosh": (np.arccosh, 1.05, 3),
    "Sinh": (np.sinh, -2, 2),
    "Cosh": (np.cosh, -2, 2),
}


def uniform(g: Graph, low: float, high: float) -> Draw:
    return lambda shape: g.sampler.rng.uniform(low, high, shape)


def nonzero(g: Graph, dtype: str) -> Draw:
    size = uniform(g, 1, 9) if dtype in ("int32", "int64") else uniform(g, 0.5, 1.5)
    return lambda shape: size(shape) * g.sampler.rng.choice([-1, 1], shape)


def operands(
    g: Graph, dtype: str, left: Draw | None = None, right: Draw | None = None
) -> list[Tensor]:
    first, second = (g.activation(dtype, shape) for shape in g.sampler.operand_shapes())
    if g.sampler.chance():
        return [g.feed(first, left), g.operand(second, right)]
    return [g.feed(second, right), g.operand(first, left)][::-1]


def joint_shape(tensors: list[Tensor]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(tensor.shape for tensor in tensors))


@recipe("CEIL FLOOR ROUND", "float32", exact=True)
@recipe("SIGN", "float32 int32", exact=True)
@recipe("LOGICAL_NOT", "bool", exact=True)
@recipe("ZEROS_LIKE", "float32 int32 int64", exact=True)
@recipe("SIN COS SQUARE " + " ".join(FORMULAS), "float32", 0.5)
@recipe("ABS NEG", "float32 int32 int8 int16")
@recipe("EXP", "float32 int8")
@recipe("ELU", "float32 int8")
@recipe("GELU RELU_0_TO_1 RELU_N1_TO_1", "float32 int8 int16")
@recipe("HARD_SWISH", "float32 int8 uint8")
@recipe("RELU RELU6", f"float32 {QUANT}")
@recipe("LEAKY_RELU", "float32 int8 int16")
def unary(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(0))
    g.judging.mathematics = np.negative if name == "NEG" and x.quant else FORMULAS.get(name)
    if "_TO_1" in name and dtype == "int16":
        g.judging.mathematics = lambda real: real.clip(-("N1" in name), 1)  # Neither peer has it.
    if name == "ZEROS_LIKE":
        g.judging.constant = (0,)
    if name == "RELU6" and x.quant:
        g.judging.peers = LITERT  # TFLM ignores the output's quantisation.
    table = {
        "GELU": options("Gelu", approximate=g.sampler.chance()),
        "LEAKY_RELU": options("LeakyRelu", alpha=g.sampler.real(0.01, 1.2)),
    }.get(name)
    return g.apply(name, [x], g.activation(dtype, x.shape), table)


@recipe("LOG SQRT RSQRT", "float32 int8 int16")
def of_positive(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(), uniform(g, 0.2, 3))
    return g.apply(name, [x], g.activation(dtype, x.shape))


@recipe("LOGISTIC TANH", f"float32 {QUANT}", 2)
def sigmoid(g: Graph, name: str, dtype: str) -> Tensor:
    return layers.bounded(
        g, name, g.feed(g.activation(dtype, g.sampler.shape(), g.sampler.pick(1, 4, 10)))
    )


@recipe("ADD SUB MUL", f"{NUMBERS} int8 int8 int64", 6)
@recipe("DIV", "float32 int32")
def arithmetic(g: Graph, name: str, dtype: str) -> Tensor:
    activation = g.sampler.pick(*CLAMPS)
    # Nearly every result of the usual integers would be at one end of these clamps.
    is_narrow = dtype in ("int32", "int64") and activation in ("RELU6", "RELU_N1_TO_1")
    draw = uniform(g, -3, 5) if is_narrow else None
    left, right = operands(g, dtype, draw, nonzero(g, dtype) if name == "DIV" else draw)
    if dtype == "int32" and activation != "NONE":
        g.judging.peers = LITERT  # TFLM ignores the activation.
    return layers.arithmetic(g, name, left, right, activation)


@recipe("DIV", QUANT)
def quantized_div(g: Graph, name: str, dtype: str) -> Tensor:
    """Both peers shift by more than a word for a dividend near zero, so no operand is near it."""

    def operand(shape: tuple[int, ...]) -> Tensor:
        scale = g.scale(g.sampler.real(0.016, 0.032))
        zero_point = g.sampler.between(-40, 40) + 128 * (dtype == "uint8")
        quant = Quant.of(scale / 256) if dtype == "int16" else Quant.of(scale, zero_point)
        return g.tensor(dtype, shape, quant)

    first, second = (operand(shape) for shape in g.sampler.operand_shapes())
    left, right = g.feed(first, nonzero(g, dtype)), g.operand(second, nonzero(g, dtype))
    return layers.arithmetic(g, name, left, right, g.sampler.pick(*CLAMPS))


@recipe("FLOOR_DIV FLOOR_MOD", "float32 int32")
@recipe("SQUARED_DIFFERENCE", "float32 int32 int8 int16")
@recipe("POW", "float32 int32")
@recipe("LOGICAL_AND LOGICAL_OR", "bool", exact=True)
@recipe("BITWISE_XOR RIGHT_SHIFT", "int32 uint32 uint16", exact=True)
def binary(g: Graph, name: str, dtype: str) -> Tensor:
    left, right = {
        "FLOOR_DIV": (None, nonzero(g, dtype)),
        "FLOOR_MOD": (None, nonzero(g, dtype)),
        "POW": (uniform(g, 0.2, 6), uniform(g, 0, 4)),
        "RIGHT_SHIFT": (None, uniform(g, 0, 8)),
    }.get(name, (None, None))
    pair = operands(g, dtype, left, right)
    return g.apply(name, pair, g.activation(dtype, joint_shape(pair), magnitude=12))


@recipe("ATAN2", "float32")
def atan2(g: Graph, name: str, dtype: str) -> Tensor:
    pair = [g.input(dtype, shape) for shape in g.sampler.operand_shapes()]
    g.judging.mathematics = np.arctan2  # LiteRT does not broadcast.
    return g.apply(name, pair, g.tensor(dtype, joint_shape(pair)))


@recipe(" ".join(f"{name} Flex{name}" for name in HYPERBOLIC), "float32 int8 int16", 0.5)
def hyperbolic(g: Graph, name: str, dtype: str) -> Tensor:
    g.judging.mathematics, low, high = HYPERBOLIC[name.removeprefix("Flex")]
    steps, zero_point = (100, 9) if dtype == "int8" else (30000, 0)

    def tensor(shape: tuple[int, ...], magnitude: float, zero_point: int) -> Tensor:
        quant = None if dtype == "float32" else Quant.of(magnitude / steps, zero_point)
        return g.tensor(dtype, shape, quant)

    x = g.feed(tensor(g.sampler.shape(), high, zero_point), uniform(g, low, high))
    return g.apply(name, [x], tensor(x.shape, 4, -zero_point))


@recipe("MAXIMUM MINIMUM", f"{NUMBERS} int64", exact=True)
def extreme(g: Graph, name: str, dtype: str) -> Tensor:
    left, right = g.sampler.operand_shapes()
    x = g.input(dtype, left)
    pair = [x, g.operand(g.like(x, right))]
    return g.apply(name, pair, g.like(x, joint_shape(pair)))


@recipe(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    f"{NUMBERS} int64",
    exact=True,
)
def compare(g: Graph, name: str, dtype: str) -> Tensor:
    def few_values(shape: tuple[int, ...]) -> Array:
        return g.sampler.rng.integers(-2, 3, shape)

    left, right = g.sampler.operand_shapes()
    x = g.input(dtype, left, few_values)
    rescaled = dtype in ("int8", "uint8") and g.sampler.chance()
    pair = [
        x,
        g.feed(g.activation(dtype, right) if rescaled else g.like(x, right), few_values),
    ]
    if dtype == "int16":
        # Each peer gets some int16 comparisons wrong.
        g.judging.mathematics = getattr(np, name.lower())
    return g.apply(name, pair, g.tensor("bool", joint_shape(pair)))


@recipe(
    "STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM",
    "float32 int32",
    0.5,
)
@recipe("ADD_N", "float32 int32 int8 int16")
def same_shapes(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    terms = [
        x,
        *(g.feed(g.like(x)) for _ in range(g.sampler.between(1, 4) if name == "ADD_N" else 1)),
    ]
    if x.quant:
        g.judging.mathematics = lambda *xs: np.sum(xs, axis=0)  # TFLM mishandles zero points.
    return g.apply(name, terms, g.activation(dtype, x.shape, magnitude=8))


@recipe("SELECT SELECT_V2", "float32 int32 int8 int16", exact=True)
def select(g: Graph, name: str, dtype: str) -> Tensor:
    shape = g.sampler.shape()
    shapes = [g.sampler.pick(shape, shape[:1]), shape, shape]
    if name == "SELECT_V2":
        shapes = [g.sampler.pick(shape, g.sampler.broadcastable(shape)) for _ in range(3)]
    condition, x = g.input("bool", shapes[0]), g.input(dtype, shapes[1])
    inputs = [condition, x, g.operand(g.like(x, shapes[2]))]
    return g.apply(name, inputs, g.like(x, joint_shape(inputs) if name == "SELECT_V2" else shape))


@recipe("PRELU", f"float32 {QUANT}")
def prelu(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(2, 4))
    alpha = g.activation(dtype, g.sampler.broadcastable(x.shape[1:]), magnitude=0.6)
    slopes = g.sample(alpha)
    if dtype == "int16":
        # Neither peer takes int16 slopes.
        g.judging.mathematics = lambda real: np.where(real < 0, real * alpha.decode(slopes), real)
    return g.apply(name, [x, g.fill(alpha, slopes)], g.activation(dtype, x.shape))


@recipe("QUANTIZE", f"float32 {QUANT}", 3)
@recipe("DEQUANTIZE", f"float16 {QUANT}")
def requantize(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape(0))
    targets = ("int8 int16" if dtype == "int16" else QUANT).split()
    return g.apply(
        name,
        [x],
        g.activation(g.sampler.pick(*targets) if name == "QUANTIZE" else "float32", x.shape),
    )


CASTABLE = "float32 float16 int8 int16 int32 int64 uint8 bool"


@recipe("CAST", CASTABLE, 3, exact=True)
def cast(g: Graph, name: str, dtype: str) -> Tensor:
    target = g.sampler.pick(*CASTABLE.split())
    # C++ leaves a float outside the target's range undefined.
    low = 0 if "uint8" in (dtype, target) else -100

    def draw(shape: tuple[int, ...]) -> Array:
        values = uniform(g, low, 100)(shape)
        return values * (g.sampler.rng.random(shape) < 0.5) if "bool" in (dtype, target) else values

    x = g.feed(g.tensor(dtype, g.sampler.shape(0)), draw)
    return g.apply(name, [x], g.tensor(target, x.shape))


@recipe("BITCAST", "float32", 0.5, exact=True)
def bitcast(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    return g.apply(name, [x], g.tensor("int32", x.shape))


@recipe("BUCKETIZE", "float32 int32 int64", 0.5, exact=True)
def bucketize(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    boundaries = np.sort(g.sampler.rng.normal(0, 2, g.sampler.between(1, 6))).astype(np.float32)
    return g.apply(
        name,
        [x],
        g.tensor("int32", x.shape),
        options("Bucketize", boundaries=boundaries),
    )


@recipe("FAKE_QUANT", "float32", 0.5)
def fake_quant(g: Graph, name: str, dtype: str) -> Tensor:
    x = g.input(dtype, g.sampler.shape())
    table = options(
        "FakeQuant",
        min=g.sampler.real(-3, 0),
        max=g.sampler.real(0.5, 3),
        numBits=g.sampler.between(2, 8),
    )
    return g.apply(name, [x], g.like(x), table)


@recipe("FAKE_QUANT_PER_CHANNEL", "int8 uint8", 0.5)
def fake_quant_per_channel(g: Graph, _: str, dtype: str) -> Tensor:
    """There is no such builtin: the converter emits QUANTIZE and DEQUANTIZE along an axis."""
    x = g.input("float32", (*g.sampler.shape(1, 3), g.sampler.between(2, 6)))
    rng, channels = g.sampler.rng, x.shape[-1]
    zero_points = rng.integers(-60, 60, channels) + (128 if dtype == "uint8" else 0)
    quant = Quant.of(rng.uniform(0.005, 0.03, channels), zero_points, x.rank - 1)
    g.judging.peers = LITERT  # TFLM uses the first channel's scale for all.
    return g.apply(
        "DEQUANTIZE",
        [g.apply("QUANTIZE", [x], g.tensor(dtype, x.shape, quant))],
        g.like(x),
    )
