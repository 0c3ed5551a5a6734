"""Recipes: the built-in ones beside this file, a user's TOML file, or the one stored in a manifest."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipelines.errors import RecipeError
from pipelines.models import FAMILIES, get_family
from schemas.recipe import Recipe

FOLDER = Path(__file__).parent


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(name_or_file: str, overrides: Mapping[str, str] = {}) -> Recipe:
    """`overrides` holds values as typed after `--set KEY=`."""
    path = FOLDER / f"{name_or_file}.toml" if name_or_file in built_in_recipes() else Path(name_or_file)
    recipe = recipe_from({"name": path.stem, **_read(path)})
    fields = {key: _beside(path, value) for key, value in recipe if key in recipe.model_fields_set}
    return recipe_from(fields | {key: _typed(recipe, key, text) for key, text in overrides.items()})


def recipe_from(fields: Mapping[str, Any]) -> Recipe:
    if "family" not in fields:
        raise RecipeError(f"The recipe names no `family`. Choose from: {', '.join(FAMILIES)}.")
    recipe_type: type[Recipe] = get_family(str(fields["family"])).recipe_type
    try:
        return recipe_type.model_validate(fields)
    except ValidationError as error:
        raise RecipeError(_explain(error, recipe_type)) from error


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        known = ", ".join(built_in_recipes())
        raise RecipeError(f"{path} is neither a file nor a built-in recipe ({known}).")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RecipeError(f"Cannot read the recipe {path}: {error}") from error


def _beside(recipe_file: Path, value: object) -> object:
    """A file's paths are relative to the file, so that it works from any directory."""
    if isinstance(value, list):
        return [_beside(recipe_file, item) for item in value]
    return recipe_file.parent / value.expanduser() if isinstance(value, Path) else value


def _typed(recipe: Recipe, key: str, text: str) -> object:
    """Shells eat quotes and brackets, so text needs no quotes and `a,b` is a list."""
    current = getattr(recipe, key, None)
    if isinstance(current, str):
        return text
    if isinstance(current, list | tuple):
        return [_literal(item.strip()) for item in text.strip("[]").split(",") if item.strip()]
    return _literal(text)


def _literal(text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _explain(error: ValidationError, recipe_type: type[Recipe]) -> str:
    problem = error.errors()[0]
    key = problem["loc"][0] if problem["loc"] else None
    if problem["type"] == "extra_forbidden":
        return f"Unknown recipe key `{key}`. The keys are: {', '.join(recipe_type.model_fields)}."
    subject = f"recipe key `{key}`" if key else "recipe"
    return f"Invalid {subject}: {problem['msg']}."
