"""A document as an editor sees it, with the decisions that are not published yet."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from lexstream.pipelines.classification.describing import name_labels
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import WHOLE, Decision, Scope
from lexstream.schemas.documents import Document
from lexstream.schemas.results import Classification, Label, ModelInfo, Part, Result, Segment
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.decisions.overlay import laid_over
from lexstream.workers.decisions.rulings import (
    ContentHashes,
    Lineage,
    PieceName,
    Ruling,
    name_in,
    named_pieces,
    piece_name,
    rulings_on,
    shown_in,
    standing,
)


class Revision(NamedTuple):
    """A short token for what an editor saw of a document or a piece. It tells an outdated decision."""

    decision: int  # the number of the one whose signature it had, or 0
    content: str
    labels: str

    def __str__(self) -> str:
        return f"r{self.decision}-{self.content}-{self.labels}"

    @classmethod
    def of(cls, shown: Classification | Part | Segment, sha256: str | None) -> Self:
        ids = hashlib.sha256(repr(sorted(label.id for label in shown.labels)).encode()).hexdigest()
        return cls(shown.review.number if shown.review else 0, (sha256 or "0")[:8], ids[:8])

    @classmethod
    def of_result(cls, result: Result, scope: Scope = WHOLE) -> Self:
        return cls.of(scope.piece_in(result) or result, result.document.sha256)

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"r([0-9]{1,9})-(\w+)-(\w+)", text.strip().lower())
        if not found:
            raise LexstreamError(f"{text[:40]!r} is not a revision that lexstream gave.")
        return cls(int(found[1]), found[2], found[3])


@dataclass(frozen=True)
class DocumentUnderReview:
    """A stored result with its decisions, and the part of it that is being decided on."""

    result: StoredResult
    model: ModelInfo
    document: Document | None  # None if it is gone or cannot be read
    content: ContentHashes
    lineage: Lineage
    keeps_labels: bool
    model_output: Classification
    decisions: list[Decision]
    next_number: int
    scope: Scope = WHOLE

    @cached_property
    def rulings(self) -> list[Ruling]:
        known = self.decisions, self.model.name, self.content, self.result, self.lineage
        return rulings_on(*known, keeps_labels=self.keeps_labels)

    @cached_property
    def view(self) -> Classification:
        """As it is going to be published."""
        view = laid_over(self.rulings, self.model_output)
        view.parts = view.parts[: len(self.result.parts)]  # a result may have been cut
        view.segments = view.segments and view.segments[: len(self.result.segments or [])]
        name_labels(view, self.result.document.language, self.result.options)
        return view

    @property
    def shown(self) -> Classification | Part | Segment:
        return self.scope.piece_in(self.view) or self.view

    @property
    def labels(self) -> list[Label]:
        return self.shown.labels

    @property
    def labels_within(self) -> list[Label]:
        """Those of the pieces that lie in the scope."""
        shown = self.shown
        if isinstance(shown, Classification):
            return shown.piece_labels
        pieces = (each for each in self.view.segments or [] if shown.start <= each.start < shown.end)
        return [label for piece in pieces for label in piece.labels]

    @property
    def revision(self) -> Revision:
        return Revision.of(self.shown, self.result.document.sha256)

    @property
    def ruling(self) -> Ruling | None:
        return next((each for each in self.rulings if self._has(each.decision)), None)

    @property
    def in_force(self) -> Decision | None:
        return self.ruling.decision if self.ruling and self.ruling.effect == "in_force" else None

    @cached_property
    def own_decisions(self) -> list[Decision]:
        """On this model and scope, oldest first. Refused and undone ones too."""
        return [each for each in self.decisions if each.model.name == self.model.name and self._has(each)]

    @property
    def latest(self) -> Decision | None:
        """The one that an undo takes back."""
        if self.ruling:
            return self.ruling.decision
        return next(iter(standing(self.own_decisions, self.model.name)), None)

    def scope_of(self, decision: Decision) -> Scope:
        """Where its piece stands in this text."""
        scopes = [Scope(part=n + 1) for n in range(len(self.model_output.parts))]
        scopes += [Scope(segment=n + 1) for n in range(len(self.model_output.segments or []))]
        name = piece_name(decision)
        piece = name and named_pieces(self.model_output).get(name)
        return next((each for each in scopes if each.piece_in(self.model_output) is piece), decision.scope)

    def earlier_states(self) -> Iterator[Self]:
        """As it is, and then as it was before each decision, the latest first."""
        yield self
        for count in reversed(range(len(self.decisions))):
            if not self.decisions[count].refused:
                yield replace(self, decisions=self.decisions[:count])

    def state_at(self, revision: Revision) -> Self | None:
        return next((state for state in self.earlier_states() if state.revision == revision), None)

    @cached_property
    def _name(self) -> PieceName | None:
        return name_in(self.model_output, self.scope)

    def _has(self, decision: Decision) -> bool:
        if decision.piece is None or self._name is None:  # an undo and a purged decision hold no output
            return decision.scope == self.scope
        return piece_name(decision) == self._name


def model_output_of(result: StoredResult, decisions: list[Decision]) -> Classification:
    """The result without what published decisions have made of it."""
    if result.model_output:
        return result.model_output
    output = Classification(**{name: getattr(result, name) for name in Classification.model_fields})
    # Earlier releases kept the model's output only in the decision.
    numbers = [] if output.earlier_review else shown_in(result, decisions)
    published = next((each for each in decisions if each.number in numbers), None)
    if published:
        output.labels, output.needs_review = published.reviewed.labels, published.reviewed.needs_review
        is_carried_over = output.review and output.review.carried_over
        if published.removed and not is_carried_over:
            output.parts = published.reviewed.parts
            output.segments = output.segments and (published.reviewed.segments or output.segments)
    output.review = output.earlier_review = None
    return output
