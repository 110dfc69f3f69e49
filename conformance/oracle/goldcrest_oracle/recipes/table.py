"""The table of recipes, with a row for each operator and type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps

from ..graph import Graph
from ..tensor import Tensor

Result = Tensor | Sequence[Tensor]
Build = Callable[[Graph, str, str], Result]

QUANT = "int8 int16 uint8"
NUMBERS = f"float32 int32 {QUANT}"
ANY = f"{NUMBERS} int64 bool"
LITERT = ("litert",)


@dataclass(frozen=True)
class Recipe:
    operator: str
    dtype: str
    build: Build
    share: float
    """How often it is drawn, relative to the others."""
    family: str
    """The module that it is written in."""

    @property
    def name(self) -> str:
        return f"{self.operator.lower()}_{self.dtype}"


RECIPES: list[Recipe] = []


def recipe(
    operators: str, dtypes: str, share: float = 1, *, exact: bool = False
) -> Callable[[Build], Build]:
    """Registers a function for each of `operators` in each of `dtypes`, which divide its `share`.

    `exact` says that the result has one right value, whichever peer computes it.
    """

    def register(function: Build) -> Build:
        @wraps(function)
        def build(g: Graph, operator: str, dtype: str) -> Result:
            if exact:
                g.judging.exact, g.judging.peer_gap = True, 0
            return function(g, operator, dtype)

        kinds = dtypes.split()
        RECIPES.extend(
            Recipe(
                name,
                kind,
                build,
                share / len(kinds),
                function.__module__.rpartition(".")[2],
            )
            for name in operators.split()
            for kind in kinds
        )
        return function

    return register
