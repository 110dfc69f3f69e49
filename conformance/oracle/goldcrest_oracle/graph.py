"""Builds .tflite files directly, with random inputs to go with them.

Real values stay near unit size throughout a graph: inputs are drawn so, and weights are scaled
by their fan-in. So scales can be drawn at random too, with no calibration.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .case import Array
from .sampler import Sampler, Shape
from .schema import pack, tflite
from .tensor import QUANTIZED, Quant, Tensor, encode, limits

# More than one, so that a case shows state carrying over and inputs being overwritten.
RUNS = 3
# The real magnitude that an activation's quantised range covers, roughly.
MAGNITUDE = 3.0
FIRST_VERSIONS = {"BROADCAST_TO": 2}

Draw = Callable[[Shape], Array]


@dataclass
class Judging:
    """What a recipe knows about the right answer for its graph."""

    peers: tuple[str, ...] = ("tflm", "litert")
    """The peers that are not known to be wrong here, the preferred one first."""
    mathematics: Callable[..., Array] | None = None
    """Where no peer is right: from one run's real inputs to its real output."""
    twin: bytes | None = None
    """Where no peer reads the model: one with the same results, for them to run instead."""
    exact: bool = False
    """The result has one right value, so it gets no tolerance."""
    float_error: float = 1e-5
    """The tolerance of a float result, as a share of its largest magnitude."""
    peer_gap: float = 2
    """How many steps of an 8-bit result two correct peers may be apart."""
    constant: tuple[int, ...] = ()
    """The outputs that may be constant: by the operator's meaning, or as a count or a flag."""


def options(table: str, **fields: object) -> Any:
    """An options table by its schema name, less `Options`."""
    result = getattr(tflite, f"{table}OptionsT")()
    for name, value in fields.items():
        if not hasattr(result, name):
            raise AttributeError(f"{table}Options has no field {name}")
        setattr(result, name, value)
    return result


class Graph:
    """One subgraph. The first one made is the model's entry, and `subgraph` adds others."""

    def __init__(self, sampler: Sampler, model: Any = None) -> None:
        self.sampler = sampler
        self.judging = Judging()
        self.has_round_scales = False
        self.model = model or tflite.ModelT()
        if model is None:
            self.model.version = 3
            self.model.operatorCodes, self.model.subgraphs = [], []
            self.model.buffers = [tflite.BufferT()]
        self.index = len(self.model.subgraphs)
        self.body = tflite.SubGraphT()
        self.body.tensors, self.body.operators, self.body.inputs = [], [], []
        self.model.subgraphs.append(self.body)
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.input_data: list[Array] = []

    def subgraph(self) -> Self:
        return type(self)(self.sampler, self.model)

    def scale(self, wanted: float) -> float:
        """Round scales cause many rounding ties, which test the last bit of a multiplier."""
        return float(f"{wanted:.0e}") if self.has_round_scales else wanted

    def quant(self, dtype: str, magnitude: float = MAGNITUDE) -> Quant | None:
        """Random quantisation for an activation, if its type takes any."""
        if dtype not in QUANTIZED:
            return None
        low, high = limits(dtype)
        scale = self.scale(2 * magnitude * self.sampler.real(0.7, 1.4) / (high - low))
        if dtype == "int16":
            return Quant.of(scale)
        if self.sampler.chance(0.1):
            return Quant.of(scale, self.sampler.pick(low, low, high - 30))
        return Quant.of(scale, low + 128 + self.sampler.between(-40, 40))

    def tensor(self, dtype: str, shape: Sequence[int], quant: Quant | None = None) -> Tensor:
        stored = tflite.TensorT()
        stored.type = getattr(tflite.TensorType, dtype.upper())
        stored.shape = [int(size) for size in shape]
        if quant:
            stored.quantization = tflite.QuantizationParametersT()
            stored.quantization.scale = quant.scales
            stored.quantization.zeroPoint = quant.zero_points
            stored.quantization.quantizedDimension = quant.axis
        self.body.tensors.append(stored)
        return Tensor(len(self.body.tensors) - 1, dtype, tuple(stored.shape), quant)

    def activation(self, dtype: str, shape: Sequence[int], magnitude: float = MAGNITUDE) -> Tensor:
        return self.tensor(dtype, shape, self.quant(dtype, magnitude))

    def like(self, x: Tensor, shape: Sequence[int] | None = None) -> Tensor:
        """A tensor with the type and quantisation of `x`."""
        return self.tensor(x.dtype, x.shape if shape is None else shape, x.quant)

    def variable(self, dtype: str, shape: Sequence[int], quant: Quant | None = None) -> Tensor:
        tensor = self.tensor(dtype, shape, quant)
        self.body.tensors[tensor.index].isVariable = True
        return tensor

    def constant(self, real: ArrayLike, dtype: str = "int32", quant: Quant | None = None) -> Tensor:
        values = np.asarray(real)
        return self.fill(self.tensor(dtype, values.shape, quant), encode(values, dtype, quant))

    def fill(self, tensor: Tensor, stored: Array) -> Tensor:
        """Makes `tensor` a constant."""
        data = stored.ravel().view(np.uint8)
        if tensor.dtype == "int4":
            nibbles = np.pad(data & 15, (0, data.size % 2))
            data = nibbles[0::2] | nibbles[1::2] << 4
        buffer = tflite.BufferT()
        buffer.data = data
        self.body.tensors[tensor.index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return tensor

    def sample(self, tensor: Tensor, draw: Draw | None = None) -> Array:
        """Stored values for `tensor`: from the real ones of `draw`, or else over its range."""
        rng, shape = self.sampler.rng, tensor.shape
        if draw:
            return encode(np.asarray(draw(shape)), tensor.dtype, tensor.quant)
        if tensor.quant:
            return np.asarray(
                rng.integers(*limits(tensor.dtype), shape, endpoint=True), tensor.dtype
            )
        if tensor.dtype == "bool":
            return np.asarray(rng.random(shape) < 0.5)
        if tensor.dtype.startswith("float"):
            return np.asarray(rng.normal(0, MAGNITUDE / 2, shape), tensor.dtype)
        return np.asarray(
            rng.integers(0 if tensor.dtype[0] == "u" else -50, 50, shape), tensor.dtype
        )

    def feed(self, tensor: Tensor, draw: Draw | None = None) -> Tensor:
        """Makes `tensor` the graph's next input."""
        self.body.inputs.append(tensor.index)
        self.inputs.append(tensor)
        self.input_data.append(np.stack([self.sample(tensor, draw) for _ in range(RUNS)]))
        return tensor

    def input(self, dtype: str, shape: Sequence[int], draw: Draw | None = None) -> Tensor:
        return self.feed(self.activation(dtype, shape), draw)

    def operand(self, tensor: Tensor, draw: Draw | None = None) -> Tensor:
        """Makes `tensor` an input or, sometimes, a constant."""
        if self.inputs and self.sampler.chance(0.3):
            return self.fill(tensor, self.sample(tensor, draw))
        return self.feed(tensor, draw)

    def operator(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        outputs: Sequence[Tensor],
        table: Any = None,
    ) -> Any:
        """Appends an operator and returns its record. An unknown name is a custom operator's."""
        builtin = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
        code = tflite.OperatorCodeT()
        code.builtinCode, code.deprecatedBuiltinCode = builtin, min(builtin, 127)
        code.customCode = name if builtin == tflite.BuiltinOperator.CUSTOM else None
        code.version = FIRST_VERSIONS.get(name, 1)
        known = [vars(other) for other in self.model.operatorCodes]
        if vars(code) not in known:
            known.append(vars(code))
            self.model.operatorCodes.append(code)

        record = tflite.OperatorT()
        record.opcodeIndex = known.index(vars(code))
        record.inputs = [tensor.index if tensor else -1 for tensor in inputs]
        record.outputs = [tensor.index for tensor in outputs]
        if table is not None:
            kind = type(table).__name__.removesuffix("T")
            union = "" if hasattr(tflite.BuiltinOptions, kind) else "2"
            setattr(record, f"builtinOptions{union}", table)
            setattr(
                record,
                f"builtinOptions{union}Type",
                getattr(getattr(tflite, f"BuiltinOptions{union}"), kind),
            )
        self.body.operators.append(record)
        return record

    def apply(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        output: Tensor,
        table: Any = None,
    ) -> Tensor:
        self.operator(name, inputs, [output], table)
        return output

    def finish(self, result: Tensor | Sequence[Tensor]) -> None:
        self.outputs = [result] if isinstance(result, Tensor) else list(result)
        self.body.outputs = [tensor.index for tensor in self.outputs]

    def to_bytes(self) -> bytes:
        return pack(self.model)
