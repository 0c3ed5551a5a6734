"""The model families, imported on demand."""

from importlib import import_module
from typing import Any

from pipelines.errors import RecipeError
from pipelines.models.base import Family

FAMILIES = {
    "linear": "pipelines.models.linear",
    "thesaurus": "pipelines.models.thesaurus",
    "bilstm": "pipelines.models.bilstm",
    "encoder": "pipelines.models.encoder",
    "topics": "pipelines.models.topics",
    "blend": "pipelines.models.blend",
}


def get_family(name: str) -> Family[Any]:
    if name not in FAMILIES:
        raise RecipeError(f"Unknown model family {name!r}. Choose from: {', '.join(FAMILIES)}.")
    family: Family[Any] = import_module(FAMILIES[name]).FAMILY
    return family
