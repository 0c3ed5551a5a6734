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
    model_validator,
)

from lexstream.schemas.codes import EU, jurisdiction_code
from lexstream.schemas.options import ResultOptions
from lexstream.schemas.recipe import ModelName
from lexstream.schemas.results import DocumentInfo
from lexstream.schemas.work import SourceName
from lexstream.workers.settings.section import Section


def _valid_cron(cron: str) -> str:
    try:
        CronSim(cron, datetime.now())
    except CronSimError as error:
        raise ValueError(f'{error}. "0 3 * * sun" is 03:00 each Sunday') from error
    return cron


Cron = Annotated[str, AfterValidator(_valid_cron)]
Language = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2}$", to_lower=True)]
Jurisdiction = Annotated[str, AfterValidator(jurisdiction_code)]


class Route(ResultOptions, Section):
    """Sends the documents that meet all its conditions to each of its models.

    `label_language` takes an official language. The two goals of `needs_review` take `0.95` or `"95%"`.
    With both, as few are flagged as meet the target, and no more than the share. For a model on several
    routes, the first that the document meets and that sets a language or a goal decides it.
    """

    # Names in the registry, `name@version`, or folders of bundles. A folder is read once, at start.
    models: list[str] = Field(min_length=1)
    sources: list[SourceName] = []  # Only documents from these.
    prefix: str = ""  # The start of the key within the inbox. For EUR-Lex the key is `language/CELEX`.
    languages: list[Language] = []  # ISO 639-1 codes. A file that cannot be read has no language.
    jurisdictions: list[Jurisdiction] = []  # `EU`, or ISO 3166 codes such as `GR`, in either case.
    # In place of `jurisdictions`: every document but those of these jurisdictions, unreadable files too.
    except_jurisdictions: list[Jurisdiction] = []
    # Labels each article and annex too, as `segments`. For a model on several routes, one that the document
    # meets is enough.
    articles: bool = False
    # A model that scores the route's live documents too, unpublished.
    shadow: str | None = Field(None, min_length=1)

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

    def asking_for(self, articles: bool, options: ResultOptions) -> Self:
        """This route, with a caller's options over its own."""
        merged = dict(options.with_defaults(self) or {})
        return self.model_copy(update={"articles": articles or self.articles, **merged})

    @model_validator(mode="after")
    def _one_list_of_jurisdictions(self) -> Self:
        if self.jurisdictions and self.except_jurisdictions:
            raise ValueError("give jurisdictions or except_jurisdictions, not both")
        return self


class Listing(Section):
    """How the inbox is listed, to find what is new, changed or gone."""

    # The rest between listings. By default 0.5 for a folder, 5 for a bucket and 900 with events. A slow
    # listing rests ten times as long as it took, up to a minute or ten times this setting, whichever is more.
    poll_seconds: PositiveFloat | None = None
    settle_seconds: NonNegativeFloat = 1  # A file in a folder waits until it has not changed for this long.
    # An object older than this when first listed gets the cause `backfill`, not `new`.
    backfill_after_hours: PositiveFloat = 24
    # If more of the inbox than this is missing from one listing, withdrawals wait for `lexstream
    # confirm-withdrawals`.
    max_withdrawn_share: float = Field(0.2, ge=0, le=1)
    large_inbox: PositiveInt = 100  # Below this many documents, withdrawals are never held.


class Work(Section):
    """How documents travel through the workers, in chunks."""

    # The most documents that one task carries. Lower it if an encoder on a CPU needs more than `task_seconds`
    # for a chunk of long laws.
    chunk_documents: PositiveInt = 128
    chunk_bytes: PositiveInt = 4_000_000  # The most bytes that one task carries.
    # A larger file is read by the `ocr` workers, so that it holds up no small one. `lexstream up` runs one
    # for every two cores.
    large_bytes: PositiveInt = 4_000_000
    # Chunks in flight in each lane. Keep it above twice the number of worker processes.
    max_chunks: PositiveInt = 32
    # Documents that may wait in each lane. The rest stay in the bucket until there is room.
    max_backlog: PositiveInt = 50_000
    lease_seconds: PositiveFloat = 20  # How soon a dead worker is noticed.
    task_seconds: PositiveFloat = 900  # A task that runs longer has hung, and is killed.
    drain_seconds: NonNegativeFloat = 20  # After SIGTERM, work that takes longer is handed back.
    max_crashes: PositiveInt = 3  # A document that crashes a worker so often, alone, is quarantined.
    # The longest wait before a document that the store refuses is tried again.
    retry_refused_seconds: PositiveFloat = 21_600


class Monitoring(Section):
    """Where each process serves its metrics and probes, and how it logs."""

    host: str = "127.0.0.1"  # The address to serve on. The images set `0.0.0.0`. There is no authentication.
    # If it is 0 or taken, the process takes a free one. The log says which: `Metrics at
    # http://HOST:PORT/metrics`.
    port: int = Field(9400, ge=0, le=65000)
    log_format: Literal["json", "text"] | None = None  # By default `text` under `lexstream up`, else `json`.
    # `DEBUG` adds a line for each result. Libraries log from `WARNING` up.
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"


class DecisionSettings(Section):
    """How long editors' decisions hold."""

    # A changed text keeps all the decided labels and is not flagged. Otherwise only the edits carry over.
    carry_over: bool = False


class HistorySettings(Section):
    """How long replaced results are kept."""

    # How long a result is listed, and its text kept, after it was replaced. By default for ever. Beat removes
    # older ones daily. 0 lists none.
    keep_days: NonNegativeFloat | None = None


class LearningSettings(Section):
    """How routed models that have no `[[retraining]]` table learn from editors' decisions."""

    enabled: bool = True  # With `false`, they learn only on demand.
    cron: Cron = "0 3 * * *"  # When, in UTC. A time that was missed is made up for at the next start.
    # A scheduled run of any model waits for so many new decisions, unless one that it learnt is withdrawn.
    min_decisions: PositiveInt = 10
    promote: bool = False  # With `true`, a candidate that passes serves without anyone's consent.


class Retraining(Section):
    """When and how one model is retrained. With neither `cron` nor `every_hours`, only on demand."""

    model: ModelName  # A name in the registry. One table a model.
    cron: Cron | None = None  # Minute, hour, day of the month, month and day of the week, as in a crontab.
    timezone: ZoneInfo = Field(default_factory=lambda: ZoneInfo("UTC"))  # Of `cron`.
    # An interval in place of `cron`. The first run is at once.
    every_hours: PositiveFloat | None = Field(None, le=100_000)
    # A built-in recipe, or a TOML file on the train worker. Files in its `corpus` key join the data. By
    # default the current version's own.
    recipe: str | None = None
    decisions_only: bool = False  # Learn from editors' decisions alone, even if the store has a corpus.
    promote: bool = True  # With `false`, a candidate that passes is `held` for a person to promote.
    # Points of R-precision that a candidate may be worse by. With 1, a model that has only taken in some
    # corrections can pass, if the test split is large enough to show that it has lost less.
    tolerance: float = Field(0, ge=0, le=100)
    threads: PositiveInt = 1  # CPU threads for training. Raise it on a machine that serves no inference.
    nice: int = Field(10, ge=0, le=19)  # How far training's CPU priority is lowered.

    def next_after(self, last: datetime) -> datetime | None:
        if self.cron:
            return next(CronSim(self.cron, last.astimezone(self.timezone)), None)
        return last + timedelta(hours=self.every_hours) if self.every_hours else None

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.cron and self.every_hours:
            raise ValueError("give cron or every_hours, not both")
        return self
