"""What a user may set for the `blend` family. The manual explains each key."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, model_validator

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models import get_family, recipe_from
from lexstream.pipelines.models.base import NestedLoader
from lexstream.schemas.recipe import Recipe


class BlendRecipe(Recipe):
    """The keys of a `blend` recipe."""

    # Once loaded, each is a recipe's keys or a bundle's folder. A manifest has only the keys.
    members: list[dict[str, Any] | Path] = Field(min_length=2)
    cascade: float = Field(1, gt=0, le=1)
    shares: list[PositiveFloat] = []  # one for each member, in place of fitted weights

    @model_validator(mode="after")
    def _a_share_each(self) -> Self:
        if self.shares and len(self.shares) != len(self.members):
            raise ValueError(f"`shares` needs one number for each of the {len(self.members)} members")
        return self

    @property
    def families(self) -> list[str]:
        """As a manifest has them. A member that is still a bundle's folder is not opened."""
        families = [self.family]
        for member in self.members:
            if isinstance(member, dict):
                families += get_family(member["family"]).recipe_type.model_validate(member).families
        return list(dict.fromkeys(families))


def member_folder(number: int) -> str:
    """Within the blend's."""
    return f"members/{number}"


def load_members(
    written: Mapping[str, Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
) -> tuple[dict[str, Any], Mapping[str, str]]:
    """The key `members`, loaded, and the overrides that are for the blend itself."""
    typed = [name.strip() for name in overrides.get("members", "").split(",") if name.strip()]
    if typed:
        written, file = {**written, "members": typed}, Path("-")  # relative to the working folder
    recipe_from(written)  # refuses a malformed list
    members = _members(written["members"], file, overrides, load)
    own = {
        key: text
        for key, text in overrides.items()
        if key != "members" and "." not in key and not _names_with(key, members)
    }
    return {"members": members}, own


def _members(
    written: Sequence[Any], file: Path, overrides: Mapping[str, str], load: NestedLoader
) -> list[dict[str, Any] | Path]:
    """Each as a recipe's keys or a bundle's folder. The override `NAME.KEY` is for those of that name.

    A bare key that the blend itself lacks is for all members that have it.
    """
    members = [load(each, file, {}) for each in written]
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
    return [load(each, file, by_name[name]) for each, name in zip(written, names, strict=True)]


def _names_with(key: str, members: Any) -> list[str]:
    """Of the members to be trained, those that have a key which is not also the blend's."""
    if key in BlendRecipe.model_fields:
        return []
    return [member["name"] for member in members if isinstance(member, dict) and key in member]
