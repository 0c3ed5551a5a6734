"""A document once it has been read, and how large it may be."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveInt


class Limits(BaseModel):
    """How large a document may be. One past a limit is rejected, unless the key says otherwise."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # The file as stored; also an unpacked JSON, RTF, `.doc` or e-mail.
    object_bytes: PositiveInt = 100_000_000
    unpacked_bytes: PositiveInt = 500_000_000  # The content of all wrappers together.
    pages: PositiveInt = 5_000  # The pages of one document.
    characters: PositiveInt = 20_000_000  # The length of its text.
    markup_nodes: PositiveInt = 5_000_000  # Elements, attributes, RTF controls and pieces of text.
    metadata_bytes: PositiveInt = 65_536  # A JSON document's `metadata`, which travels in every result.
    # Levels of objects and arrays in `metadata`, itself included. Some subscribers' parsers stop at 64.
    metadata_depth: PositiveInt = 32
    parts: PositiveInt = 500  # Parts in a result. The rest are not classified, and give a warning.
    # A result as JSON. Segments, then parts, are dropped from the end with a warning. If that is not enough,
    # the document is rejected. A result's title is cut at 10,000 characters.
    result_bytes: int = Field(4_000_000, ge=10_000)
    ocr_pages: PositiveInt = 30  # Pages read by OCR. The rest give a warning.


Span = tuple[int, int]  # of a text, in code points, end exclusive
PieceKind = Literal["preamble", "article", "annex"]


class Notice(BaseModel):
    """A warning or an error: a stable code for programs and a message for people."""

    code: str
    message: str


class Act(BaseModel):
    """One of the separate acts of a file. Offsets count code points, end exclusive."""

    title: str
    start: int
    end: int


class Piece(BaseModel):
    """An act's preamble, or one of its articles or annexes."""

    kind: PieceKind
    number: str | None = None
    heading: str | None = None
    start: int
    end: int
    boilerplate: bool = False


def name_of(kind: str, number: str | None) -> str:
    """Such as "Article 5", "Sole Article", "Annex II", "Preamble" or "Heading of CHAPTER II"."""
    if kind == "heading":
        return f"Heading of {number}"
    if number:
        return f"{kind.capitalize()} {number}"
    return "Sole Article" if kind == "article" else kind.capitalize()


# Types that are made for every document have factories, since pydantic deep-copies a mutable default.
class Outline(BaseModel):
    """Where things stand in a document's text. Each list is in the text's order."""

    pieces: list[Piece] = Field(default_factory=list)
    left_out: int = 0  # pieces past the most that are kept
    recitals: list[tuple[int, int]] = Field(default_factory=list)  # (start, number)
    pages: list[int] = Field(default_factory=list)  # the start of each


class JsonDocument(BaseModel):
    """A document sent as JSON. Other keys are ignored."""

    text: str
    title: str | None = None
    language: str | None = None
    metadata: dict[str, JsonValue] | None = None


class Document(BaseModel):
    """A file's text, with what the file says about itself."""

    text: str  # what `lexstream extract` prints; it opens with the title
    body_start: int = 0  # past a title that only the file's properties give
    language: str  # ISO 639-1
    # Those that a text of few words may be in instead, likeliest first
    other_languages: list[str] = Field(default_factory=list)
    title: str | None = None
    celex: str | None = None
    published: date | None = None
    consolidated: date | None = None  # of a consolidated text: the day from which it is the act's text
    jurisdiction: str | None = None  # "EU", a country's ISO code or NOT_EU, where the file shows it
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    amended_by: list[str] = Field(default_factory=list)  # the acts on a consolidated text's cover
    acts: list[Act] = Field(default_factory=list)  # empty unless the file holds several
    outline: Outline = Field(default_factory=Outline)
    format: str | None = None  # such as pdf or html; for a wrapper, that of what it holds
    coverage: float = 1.0  # the share of the file that `text` holds
    warnings: list[Notice] = Field(default_factory=list)
