"""Writes the cases whose sizes or axes are inputs: `python -m goldcrest_oracle.runtime_operands OUT`.

Most are a recipe's random graph, with constant operands turned into inputs. The rest give an
operand another value in each run, where several values lead to one shape.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .case import Case
from .graph import RUNS, Graph, options
from .isolate import isolated
from .judge import NoOracle, judge
from .peers import PEERS
from .recipes import RECIPES, Recipe
from .schema import tflite
from .stored import built_case, first_case
from .tensor import Tensor

REDUCTIONS = "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY ARG_MAX ARG_MIN"
SEGMENTS = " ".join(f"UNSORTED_SEGMENT_{fold}" for fold in ("SUM", "PROD", "MAX", "MIN"))
# The positions of each operator's size and axis operands.
OPERANDS = {
    operator: positions
    for operators, positions in (
        ("FILL SPLIT TRANSPOSE_CONV CONV_3D_TRANSPOSE", (0,)),
        (f"{REDUCTIONS} CUMSUM TOPK_V2 ONE_HOT PAD PADV2 MIRROR_PAD RESHAPE EXPAND_DIMS", (1,)),
        ("TRANSPOSE TILE BROADCAST_TO REVERSE_V2 SPARSE_TO_DENSE", (1,)),
        ("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RFFT2D", (1,)),
        (f"{SEGMENTS} SCATTER_ND EMBEDDING_LOOKUP_SPARSE", (2,)),
        ("SLICE SPLIT_V SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", (1, 2)),
        ("STRIDED_SLICE", (1, 2, 3)),
        ("RANGE", (0, 1, 2)),
    )
    for operator in operators.split()
}
TYPE_NAMES = {code: name.lower() for name, code in vars(tflite.TensorType).items()}


def feed_operands(g: Graph, name: str) -> bool:
    """Turns some constant operands of each `name` into inputs, and says whether there were any."""
    code, before = getattr(tflite.BuiltinOperator, name), len(g.inputs)
    for operator in g.body.operators:
        if g.model.operatorCodes[operator.opcodeIndex].builtinCode != code:
            continue
        positions = [p for p in OPERANDS[name] if p < len(operator.inputs)]
        for position in [p for p in positions if g.sampler.chance(0.7)] or positions:
            index = operator.inputs[position]
            stored = g.body.tensors[index]
            data, dtype = g.model.buffers[stored.buffer].data, TYPE_NAMES[stored.type]
            if data is not None and data.size:
                stored.buffer = 0
                g.feed(Tensor(index, dtype, tuple(stored.shape), None))
                g.input_data[-1][:] = data.view(dtype).reshape(stored.shape)
    return len(g.inputs) > before


def with_fed_operands(recipe: Recipe, g: Graph) -> Case | None:
    """The outputs are those of the graph with constant operands. The oracle is the first peer that
    gives them with the operands as inputs too."""
    g.finish(recipe.build(g, recipe.operator, recipe.dtype))
    if not 4 <= math.prod(g.outputs[0].shape) <= 300:
        return None
    try:
        twin = judge(g, f"{recipe.dtype} {recipe.operator}: a size or axis is an input")
    except NoOracle:
        return None
    if not feed_operands(g, recipe.operator):
        return None
    case = replace(twin, model=g.to_bytes(), inputs=g.input_data, oracle="numpy")
    for peer in g.judging.peers:
        outputs = isolated(partial(PEERS[peer], case.model, case.inputs, RUNS))
        if not isinstance(outputs, str) and case.first_difference(outputs) is None:
            return replace(case, oracle=peer)
    return case


def varying(
    name: str,
    shape: Sequence[int],
    operands: Sequence[ArrayLike],
    result: Sequence[int],
    table: object = None,
    dtype: str = "float32",
) -> Callable[[Graph], Tensor]:
    """Each of `operands` has a value for each run. If there is no `shape`, there is no data."""

    def build(g: Graph) -> Tensor:
        # TFLM reads some of these operands only once, before the first run.
        g.judging.peers = ("litert",)
        g.judging.exact = dtype == "int8"
        inputs = [g.input(dtype, shape)] if shape else []
        for values in map(np.asarray, operands):
            inputs.append(g.feed(g.tensor("int32" if shape else dtype, values.shape[1:])))
            g.input_data[-1][:] = values
        is_position = name.startswith("ARG_")
        output = g.tensor("int32", result) if is_position else g.like(inputs[0], result)
        return g.apply(name, inputs, output, table)

    return build


def varying_builds() -> dict[str, Callable[[Graph], Tensor]]:
    cube, edges = (3, 3, 3), [[[0, 2], [1, 1]], [[1, 1], [2, 0]], [[2, 0], [0, 2]]]
    blocks: list[ArrayLike] = [[[2, 2]] * 3, edges]
    positions = options("ArgMax", outputType=tflite.TensorType.INT32)
    keep, drop = (options("Reducer", keepDims=keeps) for keeps in (True, False))
    return {
        "mean": varying("MEAN", cube, [[[0, 1], [2, 0], [-1, 1]]], (3,), drop),
        "sum_repeated_axis": varying("SUM", cube, [[[0, 0], [-2, 1], [2, -1]]], (3, 3), drop),
        "max_of_unit_axis": varying("REDUCE_MAX", (1, 5, 1), [[0, 2, -1]], (1, 5, 1), keep, "int8"),
        "arg_max": varying("ARG_MAX", cube, [[0, 1, -1]], (3, 3), positions),
        "cumsum": varying("CUMSUM", (2, 3, 4), [[0, -2, 2]], (2, 3, 4), options("Cumsum")),
        "pad": varying("PAD", (3, 4), [edges], (5, 6), dtype="int8"),
        "mirror_pad": varying("MIRROR_PAD", (3, 4), [edges], (5, 6), options("MirrorPad")),
        "transpose": varying("TRANSPOSE", cube, [[[2, 0, 1], [0, 1, 2], [1, 0, 2]]], cube),
        "reverse": varying("REVERSE_V2", (2, 3, 4), [[[0], [1], [2]]], (2, 3, 4)),
        "reshape": varying("RESHAPE", (2, 6), [[[3, 4], [-1, 4], [3, -1]]], (3, 4)),
        "expand_dims": varying("EXPAND_DIMS", (1, 4), [[0, 1, -2]], (1, 1, 4)),
        "slice": varying(
            "SLICE", (4, 6), [[[0, 0], [2, 1], [1, 3]], [[2, 3], [-1, 3], [2, -1]]], (2, 3)
        ),
        "strided_slice": varying(
            "STRIDED_SLICE",
            (9,),
            [[[0], [8], [-3]], [[3], [0], [100]], [[1], [-3], [1]]],
            (3,),
            options("StridedSlice"),
        ),
        "space_to_batch": varying("SPACE_TO_BATCH_ND", (1, 4, 4, 2), blocks, (4, 3, 3, 2)),
        "space_to_batch_blocks": varying(
            "SPACE_TO_BATCH_ND",
            (1, 2, 2, 3),
            [[[2, 3], [3, 2], [2, 3]], [[[0, 0], [1, 0]], [[0, 1], [0, 0]], [[0, 0], [0, 1]]]],
            (6, 1, 1, 3),
        ),
        "batch_to_space": varying("BATCH_TO_SPACE_ND", (4, 3, 3, 2), blocks, (1, 4, 4, 2)),
        "range_int32": varying(
            "RANGE", (), [[0, 9, -4], [4, 1, 6], [1, -2, 3]], (4,), None, "int32"
        ),
        "range_float32": varying("RANGE", (), [[0, 1, 5], [1, 0, 9], [0.3, -0.25, 1]], (4,)),
    }


def cases() -> Iterator[tuple[str, Case]]:
    for recipe in RECIPES:
        if recipe.operator in OPERANDS:
            case = first_case(recipe.name, partial(with_fed_operands, recipe))
            yield f"{recipe.name}_{recipe.build.__name__}", case
    for name, build in varying_builds().items():
        covers = f"{name.replace('_', ' ')}: other operands in each run"
        yield f"varying_{name}", built_case(name, build, covers)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for folder, written in cases():
        written.write(Path(sys.argv[1]) / folder)
