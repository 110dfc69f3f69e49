"""Finds expected outputs that a wrong kernel would match too easily.

xtask/src/conform/strength.rs holds the stored cases to the same rules.
"""

from collections.abc import Collection

import numpy as np

from .case import Array, Case
from .tensor import QUANTIZED, limits

# The largest share of an output that one value may match, or that may be saturated.
MOST = 0.9


class Weak(Exception):
    """An expected output is nearly constant or nearly all saturated."""


def passing_ranges(case: Case, output: Array) -> tuple[Array, Array]:
    """The least and the greatest value that passes for each element."""
    want = output.ravel().astype(np.float64)
    slack = case.atol + case.rtol * np.abs(np.where(np.isfinite(want), want, 0))
    return want - slack, want + slack


def constant_share(low: Array, high: Array) -> float:
    """The largest share of the ranges that hold one value. NaN sorts last, and matches itself."""
    low, high = np.sort(low), np.sort(high)
    # The best value is the start of a range. Count those that have started and not yet ended.
    return float((np.arange(1, low.size + 1) - high.searchsorted(low)).max() / low.size)


def require_strong(case: Case, constant: Collection[int] = (), *, saturates: bool = False) -> Case:
    """`constant` lists outputs that may be so, and `saturates` says that saturation is the point."""
    for index, output in enumerate(case.outputs):
        if index in constant:
            continue
        low, high = passing_ranges(case, output)
        if (share := constant_share(low, high)) > MOST:
            raise Weak(f"one value passes for {share:.0%} of output {index}")
        if output.dtype.name in QUANTIZED and not saturates:
            least, greatest = limits(output.dtype.name)
            if (share := float(((low <= least) | (high >= greatest)).mean())) > MOST:
                raise Weak(f"{share:.0%} of output {index} is saturated")
    return case
