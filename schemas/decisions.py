"""What an editor decided, and the lines of a document's history. Both are appended and never edited."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from lexstream.schemas.options import is_none
from lexstream.schemas.results import (
    Cause,
    ChangedSegment,
    Classification,
    Label,
    ModelInfo,
    Part,
    RankedLabel,
    Result,
    ResultType,
    Review,
    Segment,
)

Action = Literal["correct", "approve", "undo"]
FileAction = Literal["uploaded", "replaced", "deleted"]
ALL_OTHERS = "*"  # in `removed`: every label that the editor did not choose


class Scope(NamedTuple):
    """What a decision is on: one part or one segment, counted from 1, or else the whole document."""

    part: int | None = None
    segment: int | None = None

    def __str__(self) -> str:
        if self == WHOLE:
            return "the document"
        return f"segment {self.segment}" if self.part is None else f"part {self.part}"

    def piece_in(self, found: Classification) -> Part | Segment | None:
        number = self.part or self.segment or 0
        pieces = found.parts if self.part else found.segments or []
        return pieces[number - 1] if 0 < number <= len(pieces) else None


WHOLE = Scope()


class Decision(BaseModel):
    """An editor's correction, approval or undo, with the output that she reviewed."""

    format_version: int = 2
    number: int = Field(0, description="Counts a document's decisions from 1, across its models")
    action: Action
    by: str
    at: datetime
    reason: str | None = None
    document_id: str = Field(description="At the time")
    model: ModelInfo = Field(description="The version whose result was reviewed")
    sha256: str | None = Field(None, description="Of the file")
    text_sha256: str | None = Field(None, description="Of its text, if it could be read")
    body_sha256: str | None = Field(None, description="Of its words, less a title that is only a property")
    act: str | None = Field(None, description="That the document was. Format 1 does not say.")
    part: int | None = None
    segment: int | None = None
    seen: str | None = Field(None, description="The revision that its editor saw")
    labels: list[Label] = []
    added: list[str] = Field([], description="Ids that an editor added before, which stay additions")
    removed: list[str] | None = Field(
        None, description="Ids that no part or segment may have either. Inferred if it was stored without."
    )
    reviewed: Classification = Field(Classification(), description="What the model had said")
    undoes: int | None = None
    refused: bool = Field(False, description="Someone else had just decided, so it never took effect")
    migrated: bool = Field(False, description="It was a correction from before decisions were signed")
    copied_from: str | None = Field(None, description="The name under which this text was decided on")
    carried: bool = Field(False, description="It was copied to a later version of the act, not to this text")
    purged: bool = False

    @property
    def scope(self) -> Scope:
        return Scope(self.part, self.segment)

    @property
    def piece(self) -> Part | Segment | None:
        """As the model gave it. None for a decision on the whole."""
        return self.scope.piece_in(self.reviewed)

    @property
    def model_labels(self) -> list[Label]:
        return (self.piece or self.reviewed).labels

    @property
    def additions(self) -> list[Label]:
        """The labels that are an editor's and not the model's."""
        given = {label.id for label in self.model_labels}.difference(self.added)
        return [label for label in self.labels if label.id not in given]

    @property
    def review(self) -> Review:
        state = "approved" if self.action == "approve" else "corrected"
        signature = self.model_dump(include={"by", "at", "reason", "number"})
        return Review(state=state, model_version=self.model.version, **signature)


class PastSegment(ChangedSegment):
    """A changed article as the history has it: with its labels, and none of its words."""

    number: str | None = None
    heading: None = None


class HistoryEntry(BaseModel):
    """One result, decision, upload or purge in a document's past. It holds none of the document's text."""

    format_version: int = 2
    kind: Literal["result", "decision", "file", "purge"]
    at: datetime
    document_id: str = Field(description="At the time")
    sha256: str | None = Field(None, description="Of the file")
    model: ModelInfo | None = None
    labels: list[RankedLabel] = []
    by: str | None = Field(None, description="Who did it. In a result, whose decision it carries.")
    reason: str | None = None
    decision: int | None = Field(None, description="The decision's number, or that of the one carried")
    changed: list[PastSegment] = Field(
        [], exclude_if=lambda changed: not changed, description="The segments of a result's change"
    )

    type: ResultType | None = None
    cause: Cause | None = None
    sequence: int | None = None
    error_code: str | None = None
    review: Literal["approved", "corrected", "carried_over", "parts"] | None = Field(
        None, description="What editors have made of a result's labels"
    )

    file: FileAction | None = None

    action: Action | None = None
    part: int | None = None
    segment: int | None = None
    segment_name: str | None = Field(None, exclude_if=is_none, description="Such as `Article 5`")
    undoes: int | None = None
    refused: bool = False

    @classmethod
    def of_result(cls, result: Result) -> Self:
        entry = cls(
            kind="result",
            at=datetime.fromtimestamp(result.sequence / 1000, UTC),
            document_id=result.document.id,
            changed=[_without_text(each) for each in result.change.segments] if result.change else [],
            sha256=result.document.sha256,
            model=result.model,
            labels=_without_evidence(result.labels),
            type=result.type,
            cause=result.cause,
            sequence=result.sequence,
            error_code=result.error.code if result.error else None,
        )
        of_parts = [part.review for part in result.parts if part.review]
        if result.review:
            entry.by, entry.decision = result.review.by, result.review.number
            entry.review = "carried_over" if result.review.carried_over else result.review.state
        elif of_parts:
            entry.by, entry.review = ", ".join(sorted({review.by for review in of_parts})), "parts"
        return entry

    @classmethod
    def of_decision(cls, decision: Decision) -> Self:
        same = {"at", "document_id", "sha256", "model", "by", "reason", "action", "undoes", "refused"}
        same |= {"part", "segment"}
        labels = _without_evidence(decision.labels)
        entry = cls(
            kind="decision", decision=decision.number, labels=labels, **decision.model_dump(include=same)
        )
        if isinstance(piece := decision.piece, Segment):
            entry.segment_name = f"{piece.kind.capitalize()} {piece.number or ''}".strip()
        return entry


def _without_text(segment: ChangedSegment) -> PastSegment:
    labels = [label.model_copy(update={"evidence": []}) for label in segment.labels]
    return PastSegment(kind=segment.kind, number=segment.number, change=segment.change, labels=labels)


def _without_evidence(labels: list[Label]) -> list[RankedLabel]:
    return [RankedLabel(id=label.id, path=label.path, score=label.score) for label in labels]
