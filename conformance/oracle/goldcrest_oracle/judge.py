"""Turns a graph into a case: chooses its oracle, runs it, and sets the tolerance."""

from dataclasses import replace
from functools import partial

import numpy as np

from .case import Array, Case
from .graph import RUNS, Graph
from .isolate import isolated
from .peers import PEERS
from .strength import require_strong
from .tensor import encode

# Two correct float kernels differ by much less than this share of the result's largest magnitude.
FLOAT_PEER_GAP = 1e-3


class NoOracle(Exception):
    """No expected output can be trusted, so the model cannot become a case."""


class Refused(NoOracle):
    """No peer that is right about this model runs it."""


class Disputed(NoOracle):
    """Both peers run the model and disagree, so one has a fault that the recipe does not know."""


def peak(outputs: list[Array]) -> float:
    return max(
        (float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in outputs if a.dtype.kind == "f"),
        default=0,
    )


def tolerance(g: Graph, oracle: str, outputs: list[Array]) -> tuple[float, float]:
    """TFLM's integers are matched bit for bit. Other quantised arithmetic may round another way."""
    if g.judging.exact:
        return 0, 0
    if any(tensor.dtype.startswith("float") for tensor in g.outputs):
        return float(f"{g.judging.float_error * max(peak(outputs), 0.1):.0e}"), 1e-5
    return int(oracle != "tflm" and any(tensor.quant for tensor in g.outputs)), 0


def peer_gap(g: Graph, outputs: list[Array]) -> float:
    first = g.outputs[0]
    if first.quant:
        return g.judging.peer_gap * (256 if first.dtype == "int16" else 1)
    return FLOAT_PEER_GAP * peak(outputs)


def answers(g: Graph, model: bytes) -> dict[str, list[Array]]:
    """The outputs from each oracle that gives any, the preferred one first."""
    if mathematics := g.judging.mathematics:
        (y,) = g.outputs
        real = [
            [x.decode(data[run]) for x, data in zip(g.inputs, g.input_data, strict=True)]
            for run in range(RUNS)
        ]
        return {
            "numpy": [
                np.stack([encode(np.asarray(mathematics(*xs)), y.dtype, y.quant) for xs in real])
            ]
        }
    results = {
        peer: isolated(partial(PEERS[peer], model, g.input_data, RUNS)) for peer in g.judging.peers
    }
    accepted = {peer: result for peer, result in results.items() if not isinstance(result, str)}
    if not accepted:
        raise Refused("; ".join(f"{peer}: {reason}" for peer, reason in results.items()))
    return accepted


def judge(g: Graph, covers: str) -> Case:
    """Raises `NoOracle`, or `Weak` if the caller must draw another graph."""
    model = g.to_bytes()
    (oracle, outputs), *others = answers(g, g.judging.twin or model).items()
    for array, tensor in zip(outputs, g.outputs, strict=True):
        if array.shape[1:] != tensor.shape:
            raise Disputed(f"{oracle} gives shape {array.shape[1:]}, not {tensor.shape}")
    case = Case(model, g.input_data, outputs, oracle, covers, *tolerance(g, oracle, outputs))
    case.twin = g.judging.twin
    for peer, second_opinion in others:
        if difference := replace(case, atol=peer_gap(g, outputs)).first_difference(second_opinion):
            raise Disputed(f"{peer} against {oracle}: {difference}")
    return require_strong(case, g.judging.constant)
