"""The keys of a `linear` recipe."""

from pydantic import PositiveFloat, PositiveInt

from schemas.recipe import Recipe


class LinearRecipe(Recipe):
    c: list[PositiveFloat] = [1.0]
    max_terms: PositiveInt = 30_000
