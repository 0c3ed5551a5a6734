"""One line of a document's history. It holds none of the document's text."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from lexstream.schemas.decisions import Action, Decision
from lexstream.schemas.results import Cause, Label, ModelInfo, RankedLabel, Result, ResultType


class HistoryEntry(BaseModel):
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
