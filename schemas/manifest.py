"""The `manifest.json` of a bundle."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, JsonValue, model_validator

from schemas.recipe import ModelName
from schemas.taxonomy import Taxonomy

BUNDLE_FORMAT = 1


class LevelCalibration(BaseModel):
    """A label's log-odds are `bias` plus these multiples of four raw scores. The defaults change nothing."""

    own: float = 1.0
    lead: float = 0.0  # over the best other label of the level
    parent: float = 0.0
    best_child: float = 0.0
    bias: float = 0.0


class Familiarity(BaseModel):
    """A text is off topic if less than `floor` of its opening consists of these stems."""

    stems: list[str] = []
    floor: float = 0.0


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
    calibration: list[LevelCalibration] = []  # by level; empty if there were no validation rows
    familiarity: Familiarity = Familiarity()
    metrics: dict[str, JsonValue] = {}
    history: list[dict[str, JsonValue]] = []  # one record an epoch, for learning curves
    checksums: dict[str, str]  # SHA-256 of every other file, by relative path

    @model_validator(mode="after")
    def _calibrates_every_level(self) -> Self:
        if self.calibration and len(self.calibration) != len(self.taxonomy.levels):
            raise ValueError("the calibration and the taxonomy differ in depth")
        return self
