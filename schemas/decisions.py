"""What an editor decided about a document's labels. Decisions are appended and never edited."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from schemas.results import Classification, EarlierReview, Label, ModelInfo, Result, Review

Action = Literal["correct", "approve", "undo"]


class Decision(BaseModel):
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
    labels: list[Label] = []
    reviewed: Classification = Field(Classification(), description="What the model had said")
    undoes: int | None = None
    refused: bool = Field(False, description="Someone else had just decided, so it never took effect")
    migrated: bool = Field(False, description="It was a correction from before decisions were signed")
    purged: bool = False

    @property
    def review(self) -> Review:
        state = "approved" if self.action == "approve" else "corrected"
        signature = self.model_dump(include={"by", "at", "reason", "number"})
        return Review(state=state, model_version=self.model.version, **signature)

    @property
    def classification(self) -> Classification:
        """The model's output with this decision laid over it."""
        decided = {
            "labels": self.labels,
            "review": self.review,
            "earlier_review": None,
            "needs_review": False,
        }
        return self.reviewed.model_copy(update=decided, deep=True)

    def as_earlier(self, carried_over: bool) -> EarlierReview:
        """For a result of another text, in which its evidence does not stand."""
        labels = [label.model_copy(update={"evidence": []}) for label in self.labels]
        return EarlierReview(**vars(self.review) | {"carried_over": carried_over}, labels=labels)


def standing(decisions: Iterable[Decision], model: str) -> list[Decision]:
    """The corrections and approvals for a model that have not been undone, newest first."""
    effective = [each for each in decisions if each.model.name == model and not (each.refused or each.purged)]
    undone = {each.undoes for each in effective}
    return [each for each in reversed(effective) if each.action != "undo" and each.number not in undone]


def shown_in(result: Result, decisions: Iterable[Decision]) -> int:
    """The number of the decision that a result shows, in force or as an earlier one; else 0."""
    if review := result.review or result.earlier_review:
        return review.number
    unsigned = (each for each in decisions if each.migrated and result.cause == "corrected")
    same = (each for each in unsigned if (each.model, each.labels) == (result.model, result.labels))
    return max((each.number for each in same), default=0)


def in_force(
    standing: Iterable[Decision], sha256: str | None, text_sha256: str | None, shown: Review | None
) -> Decision | None:
    """The newest about this file or its text. `shown` is the review on the result of this very file.

    A better reader may find another text in the same file, and that does not end a decision.
    """
    number = shown.number if shown and not shown.carried_over else None
    for each in standing:
        is_same_text = text_sha256 and each.text_sha256 == text_sha256
        if is_same_text or (sha256 and each.sha256 == sha256) or each.number == number:
            return each
    return None


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
