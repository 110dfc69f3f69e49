"""Writes cases for compressed and sparse constants, and for the recipes in `rare_layers`.

`python -m goldcrest_oracle.weights OUT`; conformance/weights.tar.gz is that folder, packed.
"""

import json
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import compression, layers
from .case import Case
from .graph import Graph
from .judge import judge
from .recipes import RECIPES, compressed
from .recipes.table import Build, Result
from .sampler import Sampler
from .schema import tflite
from .sparsity import SparseFormat, sparsify, thin
from .stored import first_case

# Above this, a constant is decoded at each run and not at load.
FOLDED_BYTES = 128
MOST_MODEL_BYTES = 9000
HOSTS = {
    "int8": "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM",
    "float32": "CONV_2D SVDF WHILE",
}


def drawn(name: str, build: Callable[[Graph], Result]) -> tuple[str, Case]:
    """The first random graph that is small, and yet has a constant too large to decode at load."""

    def make(g: Graph) -> Case | None:
        g.finish(build(g))
        tensors = [tensor for body in g.model.subgraphs for tensor in body.tensors]
        largest = max((math.prod(t.shape) for t in tensors if t.buffer), default=0)
        elements = sum(math.prod(tensor.shape) for tensor in g.inputs + g.outputs)
        is_small = len(g.to_bytes()) <= MOST_MODEL_BYTES and 40 <= elements <= 800
        if not is_small or (largest <= FOLDED_BYTES and not name.startswith("rare_layers")):
            return None
        g.judging.constant = ()  # Each operator has one case here, so its count must vary too.
        return judge(g, name.replace("_", " ").replace("/", ": "))

    return name, first_case(name, make)


def run_build(build: Build, operator: str, dtype: str, g: Graph) -> Result:
    return build(g, operator, dtype)


def one_channel_depthwise(g: Graph) -> Result:
    """The first layer of a keyword spotter, whose weights the fast kernel needs transposed."""
    y = layers.depthwise(g, g.input("int8", (1, 9, 8, 1)), layers.Window((5, 4)), multiplier=8)
    compression.list_in_metadata(g, compressed.lut_widths(g, compression.constants(g)))
    g.judging.peers = compressed.TFLM
    return y


def cases() -> Iterator[tuple[str, Case]]:
    for recipe in RECIPES:
        if recipe.family in ("compressed", "rare_layers") and "ANYWHERE" not in recipe.operator:
            yield drawn(
                f"{recipe.family}/{recipe.name}",
                partial(run_build, recipe.build, recipe.operator, recipe.dtype),
            )
    formats = {
        "decode": compressed.decode_anywhere,
        "metadata": compressed.metadata_anywhere,
        "sparse": compressed.sparse_anywhere,
    }
    for folder, build in formats.items():
        for dtype, operators in HOSTS.items():
            for operator in operators.split():
                name = f"{folder}/{operator.lower()}_{dtype}"
                yield drawn(name, partial(run_build, build, operator, dtype))
    yield drawn("metadata/one_channel_depthwise", one_channel_depthwise)


def dense_layer() -> tuple[Graph, compression.Constant]:
    """An int8 layer whose 8 x 24 weights have five values in each row."""
    g = Graph(Sampler(0))
    g.finish(layers.dense(g, g.input("int8", (1, 24)), 8))
    weights = compression.constants(g)[0]
    compression.cluster(g, weights.values, 0, 5)
    return g, weights


def with_byte(data: bytes, at: int, value: int) -> bytes:
    return data[:at] + bytes([value]) + data[at + 1 :]


def damaged_decodes() -> Iterator[tuple[str, Graph]]:
    values = dense_layer()[1].values
    indices, tables = compression.encode_lut(values, 0, 3)
    mask, kept = compression.encode_pruned(values, np.zeros(()))
    codes, tree = compression.encode_huffman(values, 3, 2)
    for name, parts in {
        "decode_short_header": [indices, tables[:15]],
        "decode_custom_type": [indices, with_byte(tables, 0, 200)],
        "decode_future_version": [indices, with_byte(tables, 1, 2)],
        "lut_zero_width": [indices, with_byte(tables, 5, 0)],
        "lut_axis_outside": [indices, with_byte(tables, 5, 0x23)],
        "lut_short_indices": [indices[:-1], tables],
        "lut_short_tables": [indices, tables[:-1]],
        "lut_index_outside": [indices[:-1] + b"\xff", tables],
        "pruned_short_mask": [mask[:-1], kept],
        "pruned_short_values": [mask, kept[:-1]],
        "huffman_short_codes": [codes[:20], tree],
        "huffman_short_tables": [codes, tree[:34]],
        "huffman_cycle": [bytes(len(codes)), tree[:16] + bytes(16)],
    }.items():
        g, weights = dense_layer()
        compression.insert_decodes(g, {weights: parts})
        yield name, g


def damaged_metadata() -> Iterator[tuple[str, Graph]]:
    for name in ("truncated", "short_indices", "uneven_tables", "not_constant", "tensor_outside"):
        g, weights = dense_layer()
        index = {"not_constant": 0, "tensor_outside": 9}.get(name, weights.index)
        listed = compression.Constant(0, index, weights.stored, weights.values)
        compression.list_in_metadata(g, {listed: 3})
        cuts = {"truncated": -1, "uneven_tables": -2, "short_indices": weights.stored.buffer}
        if name in cuts:
            buffer = g.model.buffers[cuts[name]]
            buffer.data = buffer.data[: -9 if name == "truncated" else -1]
        yield f"metadata_{name}", g


def damaged_sparsity() -> Iterator[tuple[str, Graph]]:
    def set_item(vector: Any, at: int, value: int) -> None:
        vector.values[at] = value

    changes: dict[str, Callable[[Any, Any], None]] = {
        "repeated_axis": lambda s, _: setattr(s, "traversalOrder", [0, 0, 2]),
        "block_axis_outside": lambda s, _: setattr(s, "blockMap", [2]),
        "uneven_block": lambda s, _: setattr(s.dimMetadata[2], "denseSize", 5),
        "wrong_dense_size": lambda s, _: setattr(s.dimMetadata[0], "denseSize", 9),
        "index_outside": lambda s, _: set_item(s.dimMetadata[1].arrayIndices, 0, 6),
        "falling_segment": lambda s, _: set_item(s.dimMetadata[1].arraySegments, 4, 0),
        "short_values": lambda _, buffer: setattr(buffer, "data", buffer.data[:-1]),
        "long_values": lambda _, buffer: setattr(buffer, "data", np.pad(buffer.data, (0, 4))),
    }
    for name, change in changes.items():
        g, weights = dense_layer()
        form = SparseFormat([0, 1, 2], [False, True, False], {1: 4})
        thin(g, weights.values, form)
        sparsify(g, weights, form)
        change(weights.stored.sparsity, g.model.buffers[weights.stored.buffer])
        yield f"sparse_{name}", g


def unsupported() -> Iterator[tuple[str, Graph]]:
    g, weights = dense_layer()
    weights.stored.type = tflite.TensorType.INT2
    g.model.buffers[weights.stored.buffer].data = np.zeros(weights.values.size // 4, np.uint8)
    yield "int2_weights", g

    g, weights = dense_layer()
    weights.stored.buffer, weights.stored.externalBuffer = 0, 1
    g.model.externalBufferGroups = [tflite.ExternalBufferGroupT("weights.bin")]
    g.model.externalBuffers = [tflite.ExternalBufferT(id=1, length=weights.values.size)]
    yield "external_buffer", g

    g, weights = dense_layer()
    quantization = weights.stored.quantization
    quantization.detailsType = tflite.QuantizationDetails.BlockwiseQuantization
    quantization.details = tflite.BlockwiseQuantizationT(blockSize=8)
    yield "blockwise_quantization", g


def main(out: Path) -> None:
    for name, case in cases():
        case.write(out / name)
    for name, g in (*damaged_decodes(), *damaged_metadata(), *damaged_sparsity(), *unsupported()):
        folder = out / "refuse" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(g.to_bytes())
        (folder / "case.json").write_text(json.dumps({"refuse": name.replace("_", " ")}) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
