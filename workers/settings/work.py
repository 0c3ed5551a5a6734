"""How documents are routed and worked on, and how decisions, history and retraining are kept."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from lexstream.schemas.codes import EU, jurisdiction_code
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.recipe import ModelName
from lexstream.schemas.results import DocumentInfo
from lexstream.schemas.work import SourceName
from lexstream.workers.settings.section import Section

Language = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2}$", to_lower=True)]
Jurisdiction = Annotated[str, AfterValidator(jurisdiction_code)]


class Route(ResultOptions, Section):
    """Sends the documents that meet all its conditions to each of its models."""

    models: list[str] = Field(min_length=1)  # names, `name@version`, or folders of bundles
    sources: list[SourceName] = []
    prefix: str = ""
    languages: list[Language] = []
    jurisdictions: list[Jurisdiction] = []
    except_jurisdictions: list[Jurisdiction] = []  # all the rest, unreadable files too
    articles: bool = False  # label each article too
    shadow: str | None = Field(None, min_length=1)  # a model that scores its live documents too, unpublished

    @property
    def goes_by_jurisdiction(self) -> bool:
        return bool(self.jurisdictions or self.except_jurisdictions)

    def takes(self, source: str, key: str, document: DocumentInfo) -> bool:
        """A text that may be the EU's counts as such. An unreadable file has no language, and does not."""
        jurisdiction = document.jurisdiction or (EU if document.language else None)
        return (
            key.startswith(self.prefix)
            and (not self.sources or source in self.sources)
            and (not self.languages or document.language in self.languages)
            and (not self.jurisdictions or jurisdiction in self.jurisdictions)
            and jurisdiction not in self.except_jurisdictions
        )

    @model_validator(mode="after")
    def _one_list_of_jurisdictions(self) -> Self:
        if self.jurisdictions and self.except_jurisdictions:
            raise ValueError("give jurisdictions or except_jurisdictions, not both")
        return self


class Listing(Section):
    poll_seconds: PositiveFloat | None = None  # by default 0.5 for a folder, 5 for a bucket, 900 with events
    settle_seconds: NonNegativeFloat = 1
    backfill_after_hours: PositiveFloat = 24
    max_withdrawn_share: float = Field(0.2, ge=0, le=1)
    large_inbox: PositiveInt = 100


class Work(Section):
    chunk_documents: PositiveInt = 128
    chunk_bytes: PositiveInt = 4_000_000
    large_bytes: PositiveInt = 4_000_000  # a larger file is read by the OCR workers
    max_chunks: PositiveInt = 32  # in flight, per lane
    max_backlog: PositiveInt = 50_000  # documents waiting, per lane
    lease_seconds: PositiveFloat = 20
    task_seconds: PositiveFloat = 900  # a task that runs longer has hung
    drain_seconds: NonNegativeFloat = 20
    max_crashes: PositiveInt = 3
    retry_refused_seconds: PositiveFloat = 21_600  # the longest wait of a document that is refused


class Monitoring(Section):
    host: str = "127.0.0.1"
    port: int = Field(9400, ge=0, le=65000)  # 0 takes any free port
    log_format: Literal["json", "text"] | None = None  # by default text under `up`, else JSON
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"


class DecisionSettings(Section):
    carry_over: bool = False  # keep a decision's labels when the document's text changes


class HistorySettings(Section):
    keep_days: NonNegativeFloat | None = None  # from when a result was replaced; by default for ever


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
