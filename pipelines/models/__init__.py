"""The model families, imported on demand."""

from importlib import import_module
from typing import Any

from lexstream.pipelines.errors import RecipeError
from lexstream.pipelines.models.base import Family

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
