"""Recipes: the built-in ones beside this file, a user's TOML file, or the one stored in a manifest."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models import FAMILIES, get_family
from lexstream.pipelines.models.blend.recipe import BlendRecipe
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
    typed = [name.strip() for name in overrides.get("members", "").split(",") if name.strip()]
    recipe = recipe_from({**written, "members": typed} if typed else written)
    fields = {key: _beside(file, value) for key, value in recipe if key in recipe.model_fields_set}
    if recipe.family == "blend":
        fields["members"] = _members(typed or written["members"], Path("-") if typed else file, overrides)
        overrides = {key: text for key, text in overrides.items() if key != "members" and "." not in key}
        overrides = {key: text for key, text in overrides.items() if not _names_with(key, fields["members"])}
    return recipe_from(fields | {key: _typed(recipe, key, text) for key, text in overrides.items()})


def _members(written: Sequence[Any], file: Path, overrides: Mapping[str, str]) -> list[dict[str, Any] | Path]:
    """Each as a recipe's keys or a bundle's folder. The override `NAME.KEY` is for those of that name.

    A bare key that the blend itself lacks is for all members that have it.
    """
    members = [_member(each, file, {}) for each in written]
    names = [member["name"] if isinstance(member, dict) else None for member in members]
    by_name: dict[str | None, dict[str, str]] = defaultdict(dict)
    for key, text in overrides.items():
        for name in _names_with(key, members):
            by_name[name][key] = text
    for name, _, key in (dotted.rpartition(".") for dotted in overrides if "." in dotted):
        if name not in names:
            trained = ", ".join(filter(None, names)) or "none"
            raise RecipeError(f"The blend trains no member named {name}. It trains: {trained}.")
        by_name[name][key] = overrides[f"{name}.{key}"]
    return [_member(each, file, by_name[name]) for each, name in zip(written, names, strict=True)]


def _names_with(key: str, members: Any) -> list[str]:
    """Of the members to be trained, those that have a key which is not also the blend's."""
    if key in BlendRecipe.model_fields:
        return []
    return [member["name"] for member in members if isinstance(member, dict) and key in member]


def _member(written: str | dict[str, Any], file: Path, overrides: Mapping[str, str]) -> dict[str, Any] | Path:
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
