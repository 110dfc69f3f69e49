"""Random cases. A seed and an index fully determine a case, so it can be made again alone."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .case import Array
from .graph import Graph
from .judge import NoOracle, judge
from .recipes import RECIPES, Recipe
from .sampler import Sampler
from .strength import Weak

MOST_DRAWS = 100


class Made(NamedTuple):
    outcome: str
    """An oracle's name, or why there is none."""
    weak_draws: int
    reason: str = ""
    """A line on a model that was dropped."""


@cache
def matching(only: str) -> tuple[list[Recipe], Array]:
    """The recipes whose names match, and the chance of each."""
    recipes = [recipe for recipe in RECIPES if re.search(only, recipe.name)]
    shares = np.array([recipe.share for recipe in recipes])
    return recipes, shares / shares.sum()


def generate_one(out: Path, seed: int, only: str, index: int) -> Made:
    """A weak model is drawn again from the same recipe, so that each recipe keeps its share."""
    sampler, (recipes, chances) = Sampler(seed, index), matching(only)
    recipe = recipes[sampler.rng.choice(len(recipes), p=chances)]
    name = f"{recipe.name}_{seed}_{index}"
    for draw in range(MOST_DRAWS):
        g = Graph(sampler)
        g.has_round_scales = index % 2 == 1
        g.finish(recipe.build(g, recipe.operator, recipe.dtype))
        try:
            case = judge(g, f"random {recipe.dtype} {recipe.operator}, seed {seed}, index {index}")
        except Weak:
            continue
        except NoOracle as reason:
            return Made(type(reason).__name__.lower(), draw, f"{name}: {reason}")
        case.write(out / name)
        return Made(case.oracle, draw)
    raise ValueError(f"{name}: the recipe made {MOST_DRAWS} weak models in a row")


def generate(
    out: Path, seed: int, indices: Iterable[int], only: str, jobs: int | None
) -> Counter[str]:
    """Writes a folder for each model that has an oracle, and lists the rest in `dropped.txt`.

    Returns the count of each outcome, and writes that to `tally.json`.
    """
    out.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(jobs) as pool:
        results = list(pool.map(partial(generate_one, out, seed, only), indices, chunksize=50))
    (out / "dropped.txt").write_text(
        "".join(f"{made.outcome} {made.reason}\n" for made in results if made.reason)
    )
    tally = Counter(made.outcome for made in results)
    tally["weak and drawn again"] = sum(made.weak_draws for made in results)
    (out / "tally.json").write_text(json.dumps(tally) + "\n")
    return tally
