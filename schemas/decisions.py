"""What an editor decided about a document's labels. Decisions are appended and never edited."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from schemas.documents import Document
from schemas.results import Classification, EarlierReview, Label, ModelInfo, Result, Review

Action = Literal["correct", "approve", "undo"]


class ContentHashes(NamedTuple):
    """Of a file, its text and its body. None where it could not be read."""

    sha256: str | None
    text_sha256: str | None = None
    body_sha256: str | None = None

    @classmethod
    def of(cls, sha256: str | None, document: Document | None) -> Self:
        if document is None:
            return cls(sha256)
        words = " ".join(document.text[document.body_start :].split())
        return cls(sha256, text_hash(document.text), text_hash(words))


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
    body_sha256: str | None = Field(None, description="Of its words, less a title that is only a property")
    labels: list[Label] = []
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

    def is_on_body(self, content: ContentHashes) -> bool:
        return self.body_sha256 is not None and self.body_sha256 == content.body_sha256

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


def in_force(standing: Iterable[Decision], content: ContentHashes, shown: Review | None) -> Decision | None:
    """The newest about this file or its text. `shown` is the review on the result of this very file.

    A better reader may find another text in the same file, and that does not end a decision.
    """
    number = shown.number if shown and not shown.carried_over else None
    for each in standing:
        is_same_text = content.text_sha256 and each.text_sha256 == content.text_sha256
        if is_same_text or (content.sha256 and each.sha256 == content.sha256) or each.number == number:
            return each
        if each.is_on_body(content):
            return None  # it is carried over to this title, and outranks older ones
    return None


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
