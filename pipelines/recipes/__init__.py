"""Recipes: the built-in ones beside this file, a user's TOML file, or the one stored in a manifest."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models import family_of, recipe_from
from lexstream.pipelines.models.bundle import BUILT_IN
from lexstream.schemas.recipe import Recipe

FOLDER = Path(__file__).parent


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(name_or_file: str, overrides: Mapping[str, str] = {}) -> Recipe:
    """`overrides` holds values as typed after `--set KEY=`."""
    path = FOLDER / f"{name_or_file}.toml" if name_or_file in built_in_recipes() else Path(name_or_file)
    return _loaded({"name": path.stem, **_read(path)}, path, overrides)


def _loaded(written: Mapping[str, Any], file: Path, overrides: Mapping[str, str]) -> Recipe:
    nested, overrides = family_of(written).nested_recipes(written, file, overrides, _nested)
    recipe = recipe_from({**written, **nested})
    fields = {key: _beside(file, value) for key, value in recipe if key in recipe.model_fields_set}
    return recipe_from(fields | nested | {key: _typed(recipe, key, text) for key, text in overrides.items()})


def _nested(written: str | dict[str, Any], file: Path, overrides: Mapping[str, str]) -> dict[str, Any] | Path:
    if isinstance(written, dict):
        return _loaded({"name": written.get("family"), **written}, file, overrides).model_dump(mode="json")
    if (BUILT_IN / written).is_dir() and written == Path(written).name:
        return BUILT_IN / written
    path = file.parent / Path(written).expanduser()
    if written not in built_in_recipes() and path.is_dir():
        return path
    if written not in built_in_recipes() and not path.is_file():
        raise RecipeError(f"The member {written} is no bundle's folder, recipe file, or built-in name.")
    if path.resolve() == file.resolve():
        raise RecipeError(f"{file} lists itself among its members.")
    recipe = load_recipe(written if written in built_in_recipes() else str(path), overrides)
    return recipe.model_dump(mode="json")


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
