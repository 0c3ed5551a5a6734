"""A document once it has been read."""

from datetime import date

from pydantic import BaseModel, JsonValue


class Notice(BaseModel):
    """A warning or an error: a stable code for programs and a message for people."""

    code: str
    message: str


class Act(BaseModel):
    """One of the separate acts of a file. Offsets count code points, end exclusive."""

    title: str
    start: int
    end: int


class JsonDocument(BaseModel):
    """A document sent as JSON. Other keys are ignored."""

    text: str
    title: str | None = None
    language: str | None = None
    metadata: dict[str, JsonValue] | None = None


class Document(BaseModel):
    text: str  # what `lexstream extract` prints; it opens with the title
    language: str  # ISO 639-1
    title: str | None = None
    celex: str | None = None
    published: date | None = None
    jurisdiction: str | None = None  # "EU" or "GR", where the file shows it
    metadata: dict[str, JsonValue] = {}
    acts: list[Act] = []  # empty unless the file holds several
    coverage: float = 1.0  # the share of the file that `text` holds
    warnings: list[Notice] = []
