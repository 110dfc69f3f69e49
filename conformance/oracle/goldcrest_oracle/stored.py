"""What the writers of the stored cases share."""

import math
import zlib
from collections.abc import Callable
from contextlib import suppress

from .case import Case
from .graph import Graph
from .judge import judge
from .recipes import Recipe
from .recipes.table import Result
from .sampler import Sampler
from .strength import Weak


def first_case(name: str, make: Callable[[Graph], Case | None]) -> Case:
    """Gives `make` empty graphs, seeded by `name`, until it returns a case that is not weak."""
    for seed in range(1000):
        with suppress(Weak):
            if case := make(Graph(Sampler(zlib.crc32(name.encode()), seed))):
                return case
    raise ValueError(f"{name} makes no graph that suits")


def built_case(name: str, build: Callable[[Graph], Result], covers: str) -> Case:
    def make(g: Graph) -> Case:
        g.finish(build(g))
        return judge(g, covers)

    return first_case(name, make)


def recipe_case(recipe: Recipe, suits: Callable[[Graph], bool], covers: str, most: int) -> Case:
    """From the first of a recipe's graphs that suits, and has 6 to `most` output elements."""

    def make(g: Graph) -> Case | None:
        g.finish(recipe.build(g, recipe.operator, recipe.dtype))
        return judge(g, covers) if suits(g) and 6 <= math.prod(g.outputs[0].shape) <= most else None

    return first_case(recipe.name, make)
