"""What an editor decided, and the lines of a document's history. Both are appended and never edited."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from lexstream.schemas.results import (
    Cause,
    Classification,
    Label,
    ModelInfo,
    RankedLabel,
    Result,
    ResultType,
    Review,
)

Action = Literal["correct", "approve", "undo"]
ALL_OTHERS = "*"  # in `removed`: every label that the editor did not choose


class Decision(BaseModel):
    """An editor's correction, approval or undo, with the output that she reviewed."""

    format_version: int = 1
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
    labels: list[Label] = []
    removed: list[str] | None = Field(
        None, description="Ids that no part or segment may have either. Inferred if it was stored without."
    )
    reviewed: Classification = Field(Classification(), description="What the model had said")
    undoes: int | None = None
    refused: bool = Field(False, description="Someone else had just decided, so it never took effect")
    migrated: bool = Field(False, description="It was a correction from before decisions were signed")
    copied_from: str | None = Field(None, description="The name under which this text was decided on")
    purged: bool = False

    @property
    def review(self) -> Review:
        state = "approved" if self.action == "approve" else "corrected"
        signature = self.model_dump(include={"by", "at", "reason", "number"})
        return Review(state=state, model_version=self.model.version, **signature)


class HistoryEntry(BaseModel):
    """One result, decision or purge in a document's past. It holds none of the document's text."""

    format_version: int = 1
    kind: Literal["result", "decision", "purge"]
    at: datetime
    document_id: str = Field(description="At the time")
    sha256: str | None = Field(None, description="Of the file")
    model: ModelInfo | None = None
    labels: list[RankedLabel] = []
    by: str | None = Field(None, description="Who decided or purged. In a result, whose decision it carries.")
    reason: str | None = None
    decision: int | None = Field(None, description="The decision's number, or that of the one carried")

    type: ResultType | None = None
    cause: Cause | None = None
    sequence: int | None = None
    error_code: str | None = None

    action: Action | None = None
    undoes: int | None = None
    refused: bool = False

    @classmethod
    def of_result(cls, result: Result) -> Self:
        return cls(
            kind="result",
            at=datetime.fromtimestamp(result.sequence / 1000, UTC),
            document_id=result.document.id,
            sha256=result.document.sha256,
            model=result.model,
            labels=_without_evidence(result.labels),
            by=result.review.by if result.review else None,
            decision=result.review.number if result.review else None,
            type=result.type,
            cause=result.cause,
            sequence=result.sequence,
            error_code=result.error.code if result.error else None,
        )

    @classmethod
    def of_decision(cls, decision: Decision) -> Self:
        same = {"at", "document_id", "sha256", "model", "by", "reason", "action", "undoes", "refused"}
        labels = _without_evidence(decision.labels)
        return cls(
            kind="decision", decision=decision.number, labels=labels, **decision.model_dump(include=same)
        )


def _without_evidence(labels: list[Label]) -> list[RankedLabel]:
    return [RankedLabel(id=label.id, path=label.path, score=label.score) for label in labels]
