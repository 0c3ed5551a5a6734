"""The result message, as subscribers and the archive get it."""

import hashlib
from datetime import date, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, JsonValue

from lexstream.schemas.documents import Act, Notice, PieceKind
from lexstream.schemas.options import ResultOptions, is_none

RESULT_VERSION = 1
UNKNOWN_VERSION = "unknown"  # of the model that gave a lost result

ResultType = Literal["classified", "rejected", "withdrawn"]
Cause = Literal["new", "changed", "backfill", "reclassified", "corrected"]
RelationType = Literal["amends", "repeals", "corrects", "supplements", "transposes"]
ChangedKind = Literal["title", "preamble", "heading", "article", "annex", "text"]
MatchKind = Literal["label", "changed_passage", "changed_act", "act", "conditions", "unmatched", "replaces"]
SegmentChange = Literal["added", "amended", "deleted"]
ArrivalKind = Literal["first", "amendment", "repeal", "copy", "translation", "older"]


class DocumentInfo(BaseModel):
    """Which document a result is about."""

    id: str = Field(description="s3://bucket/key, eurlex:CELEX:language, or a local path")
    sha256: str | None = None
    language: str | None = None
    jurisdiction: str | None = Field(
        None,
        exclude_if=is_none,
        description="EU, a country's ISO code or non-EU, where the document shows it",
    )
    title: str | None = None
    celex: str | None = None
    published: date | None = None
    url: str | None = None
    act: str | None = Field(None, description="An EU act's CELEX number, or such as gr:law/2015/4330")
    citation: str | None = Field(None, description="Such as Directive 2011/83/EU")
    version_date: date | None = Field(None, description="From when this is the act's text")
    metadata: dict[str, JsonValue] = {}


class ModelInfo(BaseModel):
    """One version of a model."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Evidence(BaseModel):
    """A passage of the extracted text. Offsets count code points, end exclusive."""

    start: int
    end: int
    text: str
    location: str | None = Field(
        None, exclude_if=is_none, description="Such as Article 5, recital 12, Annex II, title or page 3"
    )
    page: int | None = Field(None, exclude_if=is_none, description="Where it begins, in a file with pages")


class RankedLabel(BaseModel):
    """A label with its score."""

    id: str
    path: list[str]
    names: list[str] | None = Field(
        None, exclude_if=is_none, description="Each step of `path` in the language asked for"
    )
    score: float


class Label(RankedLabel):
    """A label that was given, with the passages that speak for it."""

    path_ids: list[str] = Field([], description="The id of each step of `path`")
    evidence: list[Evidence] = []


class Review(BaseModel):
    """An editor's signature on a result's labels."""

    state: Literal["approved", "corrected"]
    by: str
    at: datetime
    reason: str | None = None
    number: int = Field(description="Of the decision, in the document's history")
    model_version: str = Field(description="The version whose result was reviewed")
    carried_over: bool = Field(False, description="It was made on an earlier text")

    def __str__(self) -> str:
        return f"{self.state} by {self.by}" + (", carried over" if self.carried_over else "")


class Segment(BaseModel):
    """An act's preamble, or one of its articles or annexes."""

    kind: PieceKind
    number: str | None = Field(description="As the act writes it, such as 5, 5a or II")
    heading: str | None
    start: int
    end: int
    labels: list[Label] = Field(description="None for boilerplate, or where the model is not confident")
    review: Review | None = Field(None, exclude_if=is_none)


class Relation(BaseModel):
    """What an act does to another."""

    type: RelationType
    act: str
    location: str | None = Field(None, description="The place that says so, such as title or Article 32")


class Part(Act):
    """One of the separate acts of a file."""

    labels: list[Label]
    act: str | None = None
    citation: str | None = None
    relations: list[Relation] = []
    review: Review | None = None


class ChangedSegment(BaseModel):
    """An article or an annex that differs between two versions of an act."""

    kind: ChangedKind = Field(
        description="`heading` is a chapter's or a section's, and `text` the body of a text without articles"
    )
    number: str | None
    heading: str | None
    change: SegmentChange
    labels: list[Label] = Field([], description="Those of the changed passages")


class Change(BaseModel):
    """How a text differs from the version before it."""

    previous_sha256: str | None = None
    previous_version_date: date | None = None
    version_date: date | None = None
    by: list[str] = Field([], description="The acts that made the change")
    repealed: bool = False
    segments: list[ChangedSegment] = []


class Arrival(BaseModel):
    """What a document's text meant for its act when it came. Later results of that text keep it."""

    kind: ArrivalKind
    at: datetime
    sha256: str = Field(description="Of the file that came. If the document's differs, it was saved again.")
    repeated: bool = Field(False, description="An earlier result has reported this")
    replaces_another: bool = Field(False, description="The document was a different act before")


class Match(BaseModel):
    """A reason why a subscription got a result."""

    kind: MatchKind
    text: str = Field(description="The reason as a sentence")
    label: str | None = Field(None, exclude_if=is_none, description="The id of the label that matched")
    act: str | None = Field(None, exclude_if=is_none, description="The act that matched, or has that label")
    relation: RelationType | None = Field(None, exclude_if=is_none, description="What is done to that act")


class EarlierReview(Review):
    """A decision on a text that the document no longer has."""

    labels: list[Label]


class Classification(BaseModel):
    """What a model says of a document."""

    labels: list[Label] = Field([], description="Each path goes as deep as the model is confident")
    ranking: list[list[RankedLabel]] = Field([], description="The ten best per level, best first")
    parts: list[Part] = []
    segments: list[Segment] | None = Field(None, exclude_if=is_none, description="Only when asked for")
    coverage: float = Field(1.0, description="The share of the document that was read")
    needs_review: bool = False
    error_chance: float | None = Field(
        None, exclude_if=is_none, description="That a top-level label is wrong or missing"
    )
    review: Review | None = None
    earlier_review: EarlierReview | None = Field(None, exclude_if=is_none)
    decisions: list[int] = Field(
        default_factory=list,
        exclude_if=lambda numbers: not numbers,
        description="The numbers of those that it shows, on the whole or on a piece",
    )
    warnings: list[Notice] = []
    options: ResultOptions | None = Field(None, exclude_if=is_none)

    @property
    def pieces(self) -> list[Part | Segment]:
        return [*self.parts, *(self.segments or [])]

    @property
    def piece_labels(self) -> list[Label]:
        """Those of its parts and its segments."""
        return [label for piece in self.pieces for label in piece.labels]

    @property
    def review_state(self) -> Literal["approved", "corrected", "none"]:
        """By its own signature, or else by those on all its parts. One that asks for review has none."""
        reviews = [self.review] if self.review else [part.review for part in self.parts]
        states = {review.state if review else "none" for review in reviews}
        if self.needs_review or not states or "none" in states:
            return "none"
        return "corrected" if "corrected" in states else "approved"

    @property
    def doubt(self) -> float:
        """The chance of an error or, from a model that estimates none, what its best score lacks."""
        best = max((label.score for label in self.labels), default=0)
        return 1 - best if self.error_chance is None else self.error_chance


class Envelope(BaseModel):
    """What happened to which document."""

    schema_version: int = RESULT_VERSION
    type: ResultType
    event_id: str = Field(description="Equal on repeats of one result")
    sequence: int = Field(description="For one document and model, the highest is current")
    cause: Cause
    document: DocumentInfo
    model: ModelInfo | None = None
    error: Notice | None = None
    relations: list[Relation] = []
    change: Change | None = Field(None, description="Null on a first result")
    arrival: Arrival | None = Field(None, exclude_if=is_none, description="Only from the queue")


class Result(Classification, Envelope):
    """The outcome for one document and one model."""

    matched: list[Match] = Field(
        default_factory=list,
        exclude_if=lambda matched: not matched,
        description="Why it was delivered, unless the subscription takes everything",
    )

    @property
    def model_name(self) -> str | None:
        return self.model.name if self.model else None

    @property
    def is_repeal_notice(self) -> bool:
        return self.change is not None and self.change.repealed

    def is_from(self, model: str) -> bool:
        """`model` is a name, or `name@version`."""
        return self.model is not None and model in (self.model.name, str(self.model))

    def without_reasons(self) -> Self:
        """As subscribers and readers get it, since an editor's reason is an internal note."""
        if not any(review.reason for review in self._reviews()):
            return self
        public = self.model_copy(deep=True)
        for review in public._reviews():
            review.reason = None
        return public

    def _reviews(self) -> list[Review]:
        reviews = [self.review, self.earlier_review, *(piece.review for piece in self.pieces)]
        return [review for review in reviews if review]


def event_id(document_id: str, model_name: str | None, sequence: int) -> str:
    return hashlib.sha256(f"{document_id}\0{model_name or ''}\0{sequence}".encode()).hexdigest()[:32]
