"""Records an editor's decision. Every front end does it here, and the workers publish it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import dropwhile
from typing import NamedTuple, Self

from lexstream.pipelines.classification.engine import NOT_ROUTED
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import ALL_OTHERS, Action, Decision
from lexstream.schemas.documents import Document, Limits
from lexstream.schemas.results import Classification, Label, ModelInfo, Result
from lexstream.workers.archive.results import Archive
from lexstream.workers.decisions.forwarding import DecisionForwarder
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.decisions.rulings import (
    ContentHashes,
    removed_after,
    ruling_on,
    shown_in,
    standing,
    step_ids,
)
from lexstream.workers.decisions.typed_labels import LabelFinder
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.serving.routing import Router

SIGNATURE_CHARACTERS, REASON_CHARACTERS = 200, 2000


class NoResultError(LexstreamError):
    """There is nothing to decide on."""


class OutdatedError(LexstreamError):
    """The document or its labels are no longer what the editor saw. Nothing was recorded."""


class ConflictError(OutdatedError):
    """Someone else decided first. The later decision is kept in the history, without effect."""

    def __init__(self, message: str, other: Decision) -> None:
        super().__init__(message)
        self.other = other


class Revision(NamedTuple):
    """A short token for what an editor saw, by which a decision is known to be out of date."""

    decision: int  # the number of the one in force, or 0
    content: str
    labels: str

    def __str__(self) -> str:
        return f"r{self.decision}-{self.content}-{self.labels}"

    @classmethod
    def of(cls, decision: int, sha256: str | None, labels: Sequence[Label]) -> Self:
        ids = hashlib.sha256(repr(sorted(label.id for label in labels)).encode()).hexdigest()
        return cls(decision, (sha256 or "0")[:8], ids[:8])

    @classmethod
    def of_result(cls, result: Result) -> Self:
        return cls.of(result.review.number if result.review else 0, result.document.sha256, result.labels)

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"r([0-9]{1,9})-(\w+)-(\w+)", text.strip().lower())
        if not found:
            raise LexstreamError(f"{text[:40]!r} is not a revision that lexstream gave.")
        return cls(int(found[1]), found[2], found[3])


@dataclass(frozen=True)
class DecisionRequest:
    """What an editor asks for. Labels are as typed: ids, names or paths."""

    action: Action
    by: str
    reason: str | None = None
    labels: Sequence[str] | None = None  # in place of all present ones
    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    seen: Revision | None = None  # by default, that of the stored result

    def __post_init__(self) -> None:
        check_signature(self.by, self.reason)


def check_signature(by: str, reason: str | None) -> None:
    if not 0 < len(by.strip()) <= SIGNATURE_CHARACTERS:
        raise LexstreamError(f"This needs a name to sign it, of up to {SIGNATURE_CHARACTERS} characters.")
    if len(reason or "") > REASON_CHARACTERS:
        raise LexstreamError(f"A reason may have up to {REASON_CHARACTERS} characters.")
    if any("\ud800" <= letter <= "\udfff" for letter in f"{by}{reason}"):
        raise LexstreamError("The name or the reason is not valid UTF-8.")


class DocumentUnderReview(NamedTuple):
    """A stored result with its decisions, of which the latest may not be published yet."""

    result: Result
    model: ModelInfo
    document: Document | None  # None if it is gone or cannot be read
    decisions: list[Decision]
    next_number: int

    @property
    def standing(self) -> list[Decision]:
        return standing(self.decisions, self.model.name)

    def decisions_after(self, number: int) -> list[Decision]:
        """For this model, refused ones too."""
        return [
            each for each in self.decisions if each.model.name == self.model.name and each.number > number
        ]

    @property
    def in_force(self) -> Decision | None:
        content = ContentHashes.of(self.result.document.sha256, self.document)
        ruling = ruling_on(self.decisions, self.model.name, content, self.result)
        return ruling.decision if ruling and ruling.effect == "in_force" else None

    @property
    def labels(self) -> list[Label]:
        if self.in_force:
            return self.in_force.labels
        return self.result.labels if self.carried else self.model_output.labels

    @property
    def model_output(self) -> Classification:
        """The result without what a published decision has made of it."""
        output = Classification(**{name: getattr(self.result, name) for name in Classification.model_fields})
        number = 0 if output.earlier_review else shown_in(self.result, self.decisions)
        published = next((each for each in self.decisions if each.number == number), None)
        if published:
            output.labels, output.needs_review = published.reviewed.labels, published.reviewed.needs_review
            is_carried_over = output.review and output.review.carried_over
            if published.removed and not is_carried_over:
                output.parts, output.segments = published.reviewed.parts, published.reviewed.segments
        output.review = output.earlier_review = None
        return output

    @property
    def revision(self) -> Revision:
        decision = self.in_force or self.carried
        return Revision.of(decision.number if decision else 0, self.result.document.sha256, self.labels)

    @property
    def carried(self) -> Decision | None:
        review = self.result.review
        return next((each for each in self.standing if review and each.number == review.number), None)


class Recorded(NamedTuple):
    """A decision that was taken, with the document as it stood before and stands now."""

    decision: Decision
    before: DocumentUnderReview
    after: DocumentUnderReview
    is_forwarded: bool = True  # if not, it is published when the system is back

    @property
    def is_new(self) -> bool:
        """False if this person had already decided just so."""
        return self.after is not self.before


class Decider:
    """Checks an editor's request against what she saw, and records it."""

    def __init__(
        self, decisions: Decisions, archive: Archive, intake: Intake, router: Router, limits: Limits
    ) -> None:
        self.decisions, self.archive, self.router = decisions, archive, router
        self.forwarder = DecisionForwarder(decisions, intake, router, limits)
        self._finders: dict[str, LabelFinder] = {}

    def decide(
        self, document_id: str, model: str | None, request: DecisionRequest, *, dry_run: bool = False
    ) -> Recorded:
        """`model` may be left out if only one has a result, or a label is typed as `MODEL:ID`."""
        model = model or self._model_named_in([*(request.labels or ()), *request.add, *request.remove])
        while True:
            before = self.look_up(document_id, model, may_be_gone=request.action == "undo")
            repeated = self._repeated(before, request)
            if repeated:
                return Recorded(repeated, before, before)
            other = _overtaken_by(before, request)
            decision = self._decision(before, request, refused=other is not None)
            later = before.decisions_after(other.number) if other else []
            is_known = any(_is_same(each, decision) for each in later)
            if not (dry_run or is_known or self.decisions.append(decision)):
                continue
            is_forwarded = dry_run or self.forwarder.forward_if_possible(decision, before.document)
            if other:
                raise ConflictError(f"{signature(other)} while you were deciding.", other)
            after = before._replace(decisions=[*before.decisions, decision])
            return Recorded(decision, before, after, is_forwarded)

    def look_up(
        self, document_id: str, model: str | None, *, may_be_gone: bool = False
    ) -> DocumentUnderReview:
        document_id = self.decisions.places.ids_of(document_id)[0]
        info, result = self._result(document_id, model, may_be_gone)
        if result.error and not result.document.sha256:
            raise NoResultError(f"{document_id} was never read. {result.error.message}")
        is_there, document = self.forwarder.read(result.document)
        if not (is_there or may_be_gone):
            raise OutdatedError(f"{document_id} has changed or gone since its result. Wait for the new one.")
        return DocumentUnderReview(result, info, document, *self.decisions.read(document_id))

    def finder(self, model: str) -> LabelFinder:
        (name,) = self.router.names_of(model)
        classifier = self.router.models()[name]
        if name not in self._finders or self._finders[name].taxonomy is not classifier.taxonomy:
            self._finders[name] = LabelFinder(name, classifier.taxonomy)
        return self._finders[name]

    def _model_named_in(self, typed: list[str]) -> str | None:
        prefixes = [text.strip().partition(":")[0] for text in typed if ":" in text]
        return next((prefix for prefix in prefixes if prefix in self.router.names([])), None)

    def _result(self, document_id: str, model: str | None, may_be_gone: bool) -> tuple[ModelInfo, Result]:
        archived = self.archive.current(document_id, self.router.names_of(model))
        found = [
            (r.model, r) for r in archived.values() if r.model and (may_be_gone or r.type != "withdrawn")
        ]
        found = [pair for pair in found if not _has_lost_its_route(pair[1])] or found
        if not found:
            raise NoResultError(f"{document_id} has no result from {model or 'a model'} to decide on.")
        if len(found) > 1:
            names = " and ".join(info.name for info, _ in found)
            raise LexstreamError(
                f"{document_id} has results from {names}. Choose with --model, or `model` in the API."
            )
        if model and not found[0][1].is_from(model):
            raise OutdatedError(f"The result of {document_id} is from {found[0][0]}, not from {model}.")
        return found[0]

    def _repeated(self, before: DocumentUnderReview, request: DecisionRequest) -> Decision | None:
        if request.action == "undo":
            later = before.decisions_after(request.seen.decision) if request.seen else []
            own = (each for each in later if each.by == request.by.strip() and not each.refused)
            return next((each for each in own if request.seen and each.undoes == request.seen.decision), None)
        last = before.in_force
        if last and last.action == request.action and (_is_behind(request, before) or not request.remove):
            return last if _is_same(last, self._decision(before, request, refused=False)) else None
        return None

    def _decision(self, before: DocumentUnderReview, request: DecisionRequest, refused: bool) -> Decision:
        document = before.result.document
        decision = Decision(
            number=before.next_number,
            action=request.action,
            by=request.by.strip(),
            at=datetime.now(UTC),
            reason=(request.reason or "").strip() or None,
            document_id=document.id,
            model=before.model,
            **ContentHashes.of(document.sha256, before.document)._asdict(),
            refused=refused,
        )
        if request.action == "undo":
            undone = before.in_force or before.carried or next(iter(before.standing), None)
            if not (undone or refused):
                raise NoResultError(f"{document.id} has no decision to undo.")
            return decision.model_copy(update={"undoes": undone.number if undone else None})
        decision.labels = before.result.labels if refused else before.labels
        decision.reviewed = before.model_output
        taken_out: set[str] = set()
        if request.action == "correct":
            is_late = refused or _is_behind(request, before)
            decision.labels, taken_out = self._edited(before, decision.labels, request, is_late)
        elif before.result.error and not before.in_force:
            raise NoResultError(f"{document.id} was rejected, so it has no labels to approve. Correct it.")
        decision.removed = removed_after(before.in_force or before.carried, taken_out, decision.labels)
        return decision

    def _edited(
        self, before: DocumentUnderReview, present: list[Label], request: DecisionRequest, is_late: bool
    ) -> tuple[list[Label], set[str]]:
        """The labels after a correction, and the ids that it takes out unless they are among those."""
        finder = self.finder(before.model.name)
        removable = present + before.result.piece_labels
        # Of a late request, others may have removed some since.
        typed = [text for text in request.remove if not is_late or finder.is_among(text, removable)]
        unwanted = {finder.id_to_remove(text, removable) for text in typed}
        labels = finder.edited(present, request.labels, request.add, unwanted)
        if request.labels is not None:
            return labels, unwanted | (step_ids(present) if labels else {ALL_OTHERS})
        below = (dropwhile(lambda step: step not in unwanted, label.path_ids) for label in removable)
        return labels, unwanted.union(*below)


def signature(decision: Decision) -> str:
    """Such as "ana corrected it to 07.40 at 2026-03-01 09:30:00 UTC"."""
    ids = ", ".join(label.id for label in decision.labels) or "no label"
    what = {"correct": f"corrected it to {ids}", "approve": f"approved {ids}", "undo": "undid a decision"}
    return f"{decision.by} {what[decision.action]} at {decision.at:%Y-%m-%d %H:%M:%S} UTC"


def _has_lost_its_route(result: Result) -> bool:
    return result.error is not None and result.error.code == NOT_ROUTED


def _overtaken_by(before: DocumentUnderReview, request: DecisionRequest) -> Decision | None:
    """The decision that this editor cannot have seen. Raises if something else has changed."""
    seen, now = request.seen or Revision.of_result(before.result), before.revision
    if seen.content != now.content:
        raise OutdatedError(f"{before.result.document.id} has changed since you saw it.")
    own = before.decisions_after(0)
    last = next((each for each in reversed(own) if not each.refused), None)
    if last and not last.migrated and seen.decision != now.decision:
        has_been_told = any(each.by == request.by.strip() and each.number >= last.number for each in own)
        return None if has_been_told and request.seen is None else last
    if seen.labels != now.labels:
        raise OutdatedError(f"{before.result.document.id} has been given other labels since you saw it.")
    return None


def _is_behind(request: DecisionRequest, before: DocumentUnderReview) -> bool:
    """Whether a decision has been made since, as when a request is sent again."""
    return request.seen is not None and request.seen.decision != before.revision.decision


def _is_same(earlier: Decision, later: Decision) -> bool:
    def essence(each: Decision) -> object:
        ids = {label.id for label in each.labels}
        return each.action, each.by, each.reason, each.refused, ids, each.removed or []

    return essence(earlier) == essence(later)
