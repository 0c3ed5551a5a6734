"""Which labels hold, given the model's output, the decisions and the content. All here is a pure function.

`ruling_on` picks the decision that bears on a content, and `Ruling.laid_over` applies it to the output.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel

from lexstream.schemas.decisions import ALL_OTHERS, Decision
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Classification, EarlierReview, Label, Part, Result, Segment

Piece = TypeVar("Piece", Part, Segment)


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

    def has_text_of(self, decision: Decision) -> bool:
        is_same_file = self.sha256 is not None and self.sha256 == decision.sha256
        return is_same_file or (self.text_sha256 is not None and self.text_sha256 == decision.text_sha256)

    def has_body_of(self, decision: Decision) -> bool:
        return self.body_sha256 is not None and self.body_sha256 == decision.body_sha256


class Ruling(BaseModel):
    """The decision that bears on a document's present content, and how.

    One that is `in_force` was made on this very text. One on another text is either `carried_over`, so
    that its labels hold here too, or `earlier`, and then only shown beside the model's.
    """

    decision: Decision
    effect: Literal["in_force", "carried_over", "earlier"]

    def laid_over(self, output: Classification) -> Classification:
        """The model's output as it is published."""
        review, labels = self.decision.review, self.decision.labels
        if self.effect == "earlier":
            earlier = EarlierReview(**vars(review), labels=_with_evidence_of([], labels))
            return output.model_copy(update={"earlier_review": earlier, "needs_review": True})
        if self.effect == "carried_over":
            review.carried_over = True
            labels = _with_evidence_of(output.labels, labels)
        signed = {"labels": labels, "review": review, "earlier_review": None, "needs_review": False}
        return output.model_copy(update=signed | self._pieces_of(output)).model_copy(deep=True)

    def is_breached_by(self, result: Result) -> bool:
        """Whether a part or a segment has a label that the editor removed."""
        if self.effect == "earlier":
            return False
        return self._pieces_of(result) != {"parts": result.parts, "segments": result.segments}

    def _pieces_of(self, output: Classification) -> dict[str, object]:
        kept, removed = step_ids(self.decision.labels), set(self.decision.removed or [])
        parts = [_without(removed, kept, part) for part in output.parts]
        segments = output.segments and [_without(removed, kept, each) for each in output.segments]
        return {"parts": parts, "segments": segments}


def ruling_on(
    decisions: Sequence[Decision],
    model: str,
    content: ContentHashes,
    published: Result | None,
    *,
    carry_over: bool = False,
) -> Ruling | None:
    """The newest decision on this text, or else the newest of all. `published` is this very file's result."""
    candidates = standing(decisions, model)
    review = published.review if published else None
    # A better reader may find another text in the same file, and that does not end a decision.
    shown = review.number if review and not review.carried_over else None
    for decision in candidates:
        if content.has_text_of(decision) or decision.number == shown:
            return Ruling(decision=decision, effect="in_force")
        if content.has_body_of(decision):  # only the title differs, which is a mere property
            return Ruling(decision=decision, effect="carried_over")
    if not candidates:
        return None
    return Ruling(decision=candidates[0], effect="carried_over" if carry_over else "earlier")


def standing(decisions: Iterable[Decision], model: str) -> list[Decision]:
    """The corrections and approvals for a model that have not been undone, newest first."""
    effective = [each for each in decisions if each.model.name == model and not each.refused]
    ended = {each.undoes for each in effective} | {each.number for each in effective if each.purged}
    return [each for each in reversed(effective) if each.action != "undo" and each.number not in ended]


def shown_in(result: Result, decisions: Iterable[Decision]) -> int:
    """The number of the decision that a result shows, in force or as an earlier one; else 0."""
    review = result.review or result.earlier_review
    if review:
        return review.number
    unsigned = (each for each in decisions if each.migrated and result.cause == "corrected")
    same = (each for each in unsigned if (each.model, each.labels) == (result.model, result.labels))
    return max((each.number for each in same), default=0)


def removed_after(before: Decision | None, taken_out: Iterable[str], labels: Sequence[Label]) -> list[str]:
    """For `Decision.removed`. What the decision before took out stays out, unless it is a label again."""
    inherited = before.removed if before else None
    return sorted({*(inherited or []), *taken_out} - step_ids(labels))


def infer_removed(decision: Decision, earlier: Sequence[Decision]) -> list[str]:
    """For a decision that was stored without `removed`: whatever its editor was shown and did not keep."""
    # The first release kept no record of the labels that a correction replaced.
    if decision.action == "correct" and (decision.migrated or not decision.labels):
        return [ALL_OTHERS]
    content = ContentHashes(decision.sha256, decision.text_sha256, decision.body_sha256)
    ruling = ruling_on(earlier, decision.model.name, content, None)
    before = ruling.decision if ruling and ruling.effect != "earlier" else None
    shown = before.labels if before else decision.reviewed.labels
    return removed_after(before, step_ids(shown), decision.labels)


def step_ids(labels: Iterable[Label]) -> set[str]:
    """The ids of these labels and of their ancestors."""
    return {step for label in labels for step in (*label.path_ids, label.id)}


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _with_evidence_of(found: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    """For a result of another text, in which the labels' own evidence does not stand."""
    evidence = {label.id: label.evidence for label in found}
    return [label.model_copy(update={"evidence": evidence.get(label.id, [])}) for label in labels]


def _without(removed: Collection[str], kept: Collection[str], piece: Piece) -> Piece:
    """A removed label gives way to its nearest ancestor that the editor kept, if there is one."""
    left: list[Label] = []
    ancestors: list[Label] = []
    for label in piece.labels:
        steps = label.path_ids or [label.id]
        depth = max((n for n, step in enumerate(steps, 1) if step in kept), default=0)
        if not any(step in removed or ALL_OTHERS in removed for step in steps[depth:]):
            left.append(label)
        elif depth:
            cut = {"id": steps[depth - 1], "path": label.path[:depth], "path_ids": steps[:depth]}
            ancestors.append(label.model_copy(update=cut))
    for ancestor in ancestors:
        if ancestor.id not in step_ids(left):
            left = [label for label in left if label.id not in ancestor.path_ids] + [ancestor]
    if ancestors:
        left.sort(key=lambda label: -label.score)
    return piece.model_copy(update={"labels": left})
