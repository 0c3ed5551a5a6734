"""Work in flight, as the ledger and the broker hold it."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

LEDGER_FORMAT = 1  # of its keys
WORK_FORMAT = 3  # of the task messages, and of what one stage leaves for the next

Lane = Literal["live", "backfill", "ocr"]  # the last is for all slow reading: scans and large files
Stage = Literal["prepare", "ocr", "infer", "publish"]
SourceName = Literal["inbox", "eurlex"]
ALL_MODELS = "*"
IF_CHANGED = "if-changed:"  # before a name in `redo`: a result with the same labels is not published
COMPARE_AGAIN = "@compare"  # in `redo`: an earlier version of its act has been found
CAUSE_CHARACTERS = 1000


class DocumentHint(BaseModel):
    """A hint that a document may have changed. Workers read its present state themselves."""

    id: str
    size: int = 0
    fingerprint: str | None = None  # known from a listing or an event
    gone: bool = False
    backfill: bool = False  # an old document, whose first result is no news


class ChunkMessage(BaseModel):
    """What a task message says."""

    chunk: str
    stage: Stage
    lane: Lane

    @property
    def queue(self) -> str:
        return queue_name(self.stage, self.lane)


class Chunk(ChunkMessage):
    """Documents that go through the stages together."""

    ids: list[str]
    queued_at: int  # milliseconds, on Redis's clock
    holder: str | None = None  # set while a worker has the lease

    def kept(self, ids: list[str]) -> "Chunk":
        """The chunk in which its holder goes on to publish some of its documents."""
        return self.model_copy(update={"chunk": f"{self.chunk}-kept", "stage": "publish", "ids": ids})


class WorkItem(BaseModel):
    """A claimed document."""

    id: str
    since: int  # when it was recorded, in milliseconds
    models: list[str] = Field(default_factory=list)  # the archive may hold results under these names
    sequence: int = 0  # of its last results, as the ledger remembers them
    redo: list[str] = Field(default_factory=list)  # models to run even if the content is unchanged
    backfill: bool = False
    gone: bool = False  # a complete listing or an event said so
    crashes: int = 0  # while it was alone in its chunk
    large: bool = False  # it has already been passed on for its size
    interrupted: bool = False  # an earlier attempt may have written results


class PlannedWrite(BaseModel):
    """Results that a worker is about to archive."""

    id: str
    token: str  # equal for attempts that would write the same results
    floor: int  # the highest sequence in the archive
    models: list[str]


class ArchiveWrite(NamedTuple):
    """A result that was archived. A store that lacks it has gone back in time."""

    key: str
    sequence: int


class StageReport(BaseModel):
    """What a stage did with a chunk's documents. Those not named go on to `next_stage`."""

    done: dict[str, str] = {}  # id -> the fingerprint that was read, or "" if there was no object
    deferred: list[str] = []
    # Refused by the store, so tried again slowly and outside the backlog. Also in `done` if it was published.
    refused: list[str] = []
    causes: dict[str, str] = {}  # id -> why it is deferred or refused
    crashed: list[str] = []
    needs_ocr: list[str] = []
    large: dict[str, int] = {}  # id -> bytes, of files that are left unread for the OCR lane
    kept: list[str] = []  # need no inference, so the same worker publishes them, as a chunk of their own
    next_stage: Stage | None = None
    totals: dict[str, int] = {}  # results by "type|model|language|cause"
    written: ArchiveWrite | None = None

    def postpone(self, document_id: str, cause: object, *, refused: bool = False) -> None:
        (self.refused if refused else self.deferred).append(document_id)
        self.causes[document_id] = str(cause)[:CAUSE_CHARACTERS].encode(errors="backslashreplace").decode()


def queue_name(stage: Stage, lane: Lane) -> str:
    return f"lexstream-{stage}-backfill" if lane == "backfill" else f"lexstream-{stage}"
