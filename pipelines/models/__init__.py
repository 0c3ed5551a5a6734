"""The model families, imported on demand."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from lexstream.pipelines.errors import RecipeError, problems
from lexstream.pipelines.models.base import Family
from lexstream.schemas.recipe import Recipe

FAMILIES = {
    "linear": "lexstream.pipelines.models.linear",
    "thesaurus": "lexstream.pipelines.models.thesaurus",
    "bilstm": "lexstream.pipelines.models.bilstm",
    "encoder": "lexstream.pipelines.models.encoder",
    "topics": "lexstream.pipelines.models.topics",
    "blend": "lexstream.pipelines.models.blend",
}


def get_family(name: str) -> Family[Any]:
    if name not in FAMILIES:
        raise RecipeError(f"Unknown model family {name!r}. Choose from: {', '.join(FAMILIES)}.")
    family: Family[Any] = import_module(FAMILIES[name]).FAMILY
    return family


def family_of(fields: Mapping[str, Any]) -> Family[Any]:
    """The family that a recipe's keys name."""
    if "family" not in fields:
        raise RecipeError(f"The recipe names no `family`. Choose from: {', '.join(FAMILIES)}.")
    return get_family(str(fields["family"]))


def recipe_from(fields: Mapping[str, Any]) -> Recipe:
    recipe_type: type[Recipe] = family_of(fields).recipe_type
    try:
        return recipe_type.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        message = f"Invalid recipe: {problems([first], depth=1)[0]}."
        if first["type"] == "extra_forbidden":
            message += f" The keys are: {', '.join(recipe_type.model_fields)}."
        raise RecipeError(message) from error
