"""The keys of a `blend` recipe. docs/blend.md explains each."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveFloat, model_validator

from lexstream.pipelines.models import get_family
from lexstream.schemas.recipe import Recipe


class BlendRecipe(Recipe):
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
