"""Recipes for random models, a module for each family. Importing a module registers its own."""

from . import (
    elementwise,
    indexing,
    movement,
    networks,
    nn,
    rare_movement,
    rare_types,
    recurrent,
    reductions,
    signal,
    stablehlo,
)
from .table import RECIPES, Recipe

__all__ = [
    "RECIPES",
    "Recipe",
    "elementwise",
    "indexing",
    "movement",
    "networks",
    "nn",
    "rare_movement",
    "rare_types",
    "recurrent",
    "reductions",
    "signal",
    "stablehlo",
]
