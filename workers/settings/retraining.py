"""Scheduled retraining."""

from datetime import datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from lexstream.schemas.recipe import ModelName
from lexstream.workers.settings.section import Section


class Retraining(Section):
    """With neither `cron` nor `every_hours`, the model is retrained only on demand."""

    model: ModelName
    cron: str | None = None
    timezone: ZoneInfo = Field(default_factory=lambda: ZoneInfo("UTC"))
    every_hours: PositiveFloat | None = Field(None, le=100_000)
    recipe: str | None = None  # a built-in name or a file; by default the current version's own
    promote: bool = True  # if false, a candidate that passes the gate is left for a person to promote
    tolerance: float = Field(0, ge=0, le=100)  # points of R-precision that a candidate may be worse by
    threads: PositiveInt = 1
    nice: int = Field(10, ge=0, le=19)

    def next_after(self, last: datetime) -> datetime | None:
        if self.cron:
            return next(CronSim(self.cron, last.astimezone(self.timezone)), None)
        return last + timedelta(hours=self.every_hours) if self.every_hours else None

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        try:
            CronSim(cron, datetime.now())
        except CronSimError as error:
            raise ValueError(f'{error}. "0 3 * * sun" is 03:00 each Sunday') from error
        return cron

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.cron and self.every_hours:
            raise ValueError("give cron or every_hours, not both")
        return self
