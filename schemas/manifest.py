"""The `manifest.json` of a bundle."""

from datetime import datetime

from pydantic import BaseModel, JsonValue

from schemas.recipe import ModelName
from schemas.taxonomy import Taxonomy

BUNDLE_FORMAT = 1


class Manifest(BaseModel):
    format_version: int = BUNDLE_FORMAT
    name: ModelName
    version: ModelName
    family: str
    created: datetime
    recipe: dict[str, JsonValue]
    taxonomy: Taxonomy
    languages: list[str]
    trained_on: list[str]  # ids of the rows that fitted weights
    metrics: dict[str, JsonValue] = {}
    history: list[dict[str, JsonValue]] = []  # one record an epoch, for learning curves
    checksums: dict[str, str]  # SHA-256 of every other file, by relative path
