"""Writes a case for each type of the operators that have many.

`python -m goldcrest_oracle.each_type OUT`; conformance/types.tar.gz is that folder, packed.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .case import Case
from .graph import Graph
from .recipes import RECIPES, Recipe
from .stored import recipe_case

FAMILIES = ("elementwise", "rare_types", "reductions", "stablehlo")
OPERATORS = ("BATCH_MATMUL", "STABLEHLO_TRANSPOSE", "TRANSPOSE_CONV")


def suits(recipe: Recipe, g: Graph) -> bool:
    """Keeps QUANTIZE only into int16, because other cases cover the narrower types."""
    return recipe.operator != "QUANTIZE" or g.outputs[0].dtype == "int16"


def cases() -> Iterator[tuple[str, Case]]:
    wanted = {
        (recipe.operator, recipe.dtype): recipe
        for recipe in RECIPES
        if recipe.family in FAMILIES or recipe.operator in OPERATORS
    }
    for (operator, dtype), recipe in wanted.items():
        case = recipe_case(recipe, partial(suits, recipe), f"{dtype} {operator}", most=60)
        yield f"{operator.lower()}/{dtype}", case


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for folder, case in cases():
        case.write(Path(sys.argv[1]) / folder)
