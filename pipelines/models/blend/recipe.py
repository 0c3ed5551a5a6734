"""The keys of a `blend` recipe. docs/blend.md explains each."""

from pathlib import Path
from typing import Any

from pydantic import Field

from schemas.recipe import Recipe


class BlendRecipe(Recipe):
    # Once loaded, each is a recipe's keys or a bundle's folder. A manifest has only the keys.
    members: list[dict[str, Any] | Path] = Field(min_length=2)
    cascade: float = Field(1, gt=0, le=1)


def member_folder(number: int) -> str:
    """Within the blend's."""
    return f"members/{number}"
