"""Records an editor's decision. Every front end does it here, and the workers publish it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import dropwhile, takewhile
from typing import NamedTuple

from lexstream.pipelines.classification.engine import NOT_ROUTED
from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.decisions import ALL_OTHERS, WHOLE, Action, Decision, Scope
from lexstream.schemas.documents import Document, Limits
from lexstream.schemas.results import Label, ModelInfo, Result
from lexstream.workers.archive.results import StoredResult
from lexstream.workers.archive.versions import Versions, record_digest
from lexstream.workers.decisions.forwarding import DecisionForwarder
from lexstream.workers.decisions.records import Decisions
from lexstream.workers.decisions.rulings import ContentHashes, Lineage, removed_after, standing, step_ids
from lexstream.workers.decisions.typed_labels import LabelFinder
from lexstream.workers.decisions.views import DocumentUnderReview, Revision, model_output_of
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


class NotOwnDecisionError(LexstreamError):
    """The decision to be undone is a colleague's, and the request does not allow for that."""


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
    scope: Scope = WHOLE
    overrules: Revision | None = None  # what a colleague has made of `seen`, as she was told
    undoes: int | None = None  # by default the one in `seen`, or else the latest
    undo_others: bool = True

    def __post_init__(self) -> None:
        check_signature(self.by, self.reason)
        if None not in self.scope:
            raise LexstreamError("A decision is on a part or on a segment, and not on both.")


def check_signature(by: str, reason: str | None) -> None:
    if not 0 < len(by.strip()) <= SIGNATURE_CHARACTERS:
        raise LexstreamError(f"This needs a name to sign it, of up to {SIGNATURE_CHARACTERS} characters.")
    if len(reason or "") > REASON_CHARACTERS:
        raise LexstreamError(f"A reason may have up to {REASON_CHARACTERS} characters.")
    if any("\ud800" <= letter <= "\udfff" for letter in f"{by}{reason}"):
        raise LexstreamError("The name or the reason is not valid UTF-8.")


class Recorded(NamedTuple):
    """A decision that was taken, with the document as it stood before and stands now."""

    decision: Decision
    before: DocumentUnderReview
    after: DocumentUnderReview
    is_forwarded: bool = True  # if not, it is published when the system is back
    notes: Sequence[str] = ()  # on labels that she gave, and that are not listed

    @property
    def is_new(self) -> bool:
        """False if this person had already decided just so."""
        return self.after is not self.before


class Decider:
    """Checks an editor's request against what she saw, and records it."""

    def __init__(
        self,
        decisions: Decisions,
        versions: Versions,
        intake: Intake,
        router: Router,
        limits: Limits,
        keeps_labels: bool,
    ) -> None:
        self.decisions, self.versions, self.router = decisions, versions, router
        self.forwarder = DecisionForwarder(decisions, intake, router, limits)
        self._keeps_labels = keeps_labels
        self._finders: dict[str, LabelFinder] = {}

    def decide(
        self, document_id: str, model: str | None, request: DecisionRequest, *, dry_run: bool = False
    ) -> Recorded:
        """`model` may be left out if only one has a result, or a label is typed as `MODEL:ID`."""
        model = model or self._model_named_in([*(request.labels or ()), *request.add, *request.remove])
        while True:
            before = _scoped(self.look_up(document_id, model, may_be_gone=request.action == "undo"), request)
            seen = _as_seen(before, request)
            decision = self._decision(seen, request)
            other = _overtaken_by(before, seen, request, decision)
            repeated = _repeated(before, decision)
            notes = self._notes(decision, request)
            if repeated:
                return Recorded(repeated, before, before, notes=notes)
            decision.refused = other is not None
            later = [each for each in before.own_decisions if other and each.number > other.number]
            is_known = any(_is_same(each, decision) for each in later)
            if not (dry_run or is_known or self.decisions.append(decision)):
                continue
            is_forwarded = dry_run or self.forwarder.forward_if_possible(decision, before.document)
            if other:
                raise ConflictError(f"{signature(other)} while you were deciding.", other)
            after = replace(before, decisions=[*before.decisions, decision])
            return Recorded(decision, before, after, is_forwarded, notes)

    def look_up(
        self, document_id: str, model: str | None, *, may_be_gone: bool = False
    ) -> DocumentUnderReview:
        document_id = self.decisions.places.ids_of(document_id)[0]
        found = self._results(document_id, model, may_be_gone)
        if len(found) > 1:
            names = " and ".join(info.name for info, _ in found)
            raise LexstreamError(
                f"{document_id} has results from {names}. Choose with --model, or `model` in the API."
            )
        model_info, result = found[0]
        if model and not result.is_from(model):
            raise OutdatedError(f"The result of {document_id} is from {model_info}, not from {model}.")
        return self._under_review(document_id, model_info, result, may_be_gone)

    def look_up_all(self, document_id: str) -> list[DocumentUnderReview]:
        """Under each of its models. The file is read once."""
        document_id = self.decisions.places.ids_of(document_id)[0]
        found: list[DocumentUnderReview] = []
        for model_info, result in self._results(document_id, None, may_be_gone=False):
            same_file = (each for each in found if each.content.sha256 == result.document.sha256)
            known = next((each.document for each in same_file), None)
            found.append(self._under_review(document_id, model_info, result, known=known))
        return found

    def _under_review(
        self,
        document_id: str,
        model_info: ModelInfo,
        result: StoredResult,
        may_be_gone: bool = False,
        known: Document | None = None,
    ) -> DocumentUnderReview:
        info = result.document
        if result.error and not info.sha256:
            raise NoResultError(f"{document_id} was never read. {result.error.message}")
        is_there, document = (True, known) if known else self.forwarder.read(info)
        if not (is_there or may_be_gone):
            raise OutdatedError(f"{document_id} has changed or gone since its result. Wait for the new one.")
        decisions, next_number = self.decisions.read(document_id)
        record = self.versions.open(record_digest(info.act, info.id))
        return DocumentUnderReview(
            result=result,
            model=model_info,
            document=document,
            content=ContentHashes.of(info.sha256, document),
            lineage=Lineage.of(info.act, record.latest(info.id, info.sha256), record.files),
            keeps_labels=self._keeps_labels,
            model_output=model_output_of(result, decisions),
            decisions=decisions,
            next_number=next_number,
        )

    def finder(self, model: str) -> LabelFinder:
        (name,) = self.router.names_of(model)
        classifier = self.router.model(name)
        assert classifier
        if name not in self._finders or self._finders[name].taxonomy is not classifier.taxonomy:
            self._finders[name] = LabelFinder(name, classifier.taxonomy)
        return self._finders[name]

    def _model_named_in(self, typed: list[str]) -> str | None:
        prefixes = [text.strip().partition(":")[0] for text in typed if ":" in text]
        return next((prefix for prefix in prefixes if prefix in self.router.names_of()), None)

    def _results(
        self, document_id: str, model: str | None, may_be_gone: bool
    ) -> list[tuple[ModelInfo, StoredResult]]:
        archived = self.versions.archive.current(document_id, self.router.names_of(model))
        found = [
            (r.model, r) for r in archived.values() if r.model and (may_be_gone or r.type != "withdrawn")
        ]
        found = [pair for pair in found if not _has_lost_its_route(pair[1])] or found
        if not found:
            raise NoResultError(f"{document_id} has no result from {model or 'a model'} to decide on.")
        return found

    def _decision(self, seen: DocumentUnderReview, request: DecisionRequest) -> Decision:
        """It is made on what its editor saw, whatever has been decided since."""
        document, ruling = seen.result.document, seen.ruling
        decision = Decision(
            number=seen.next_number,
            action=request.action,
            by=request.by.strip(),
            at=datetime.now(UTC),
            reason=(request.reason or "").strip() or None,
            document_id=document.id,
            model=seen.model,
            act=document.act,
            seen=str(seen.revision),
            **seen.content._asdict(),
            **seen.scope._asdict(),
        )
        if request.action == "undo":
            decision.undoes = _to_undo(seen, request).number
            return decision
        decision.labels, decision.reviewed = seen.labels, seen.model_output
        taken_out: set[str] = set()
        if request.action == "correct":
            decision.labels, taken_out = self._edited(seen, request)
        elif seen.result.error and not seen.in_force:
            raise NoResultError(f"{document.id} was rejected, so it has no labels to approve. Correct it.")
        decision.removed = removed_after(ruling, taken_out, decision.labels)
        if ruling and ruling.effect != "earlier":
            decision.added = sorted(label.id for label in ruling.decision.additions)
        return decision

    def _edited(self, seen: DocumentUnderReview, request: DecisionRequest) -> tuple[list[Label], set[str]]:
        """The labels after a correction, and the ids that it takes out unless they are among those."""
        finder, present = self.finder(seen.model.name), seen.labels
        removable = present + seen.labels_within
        unwanted = {finder.id_to_remove(text, removable) for text in request.remove}
        labels = finder.edited(present, request.labels, request.add, unwanted)
        if request.labels is not None:
            return labels, unwanted | (step_ids(present) if labels else {ALL_OTHERS})
        below = (dropwhile(lambda step: step not in unwanted, label.path_ids) for label in removable)
        return labels, unwanted.union(*below)

    def _notes(self, decision: Decision, request: DecisionRequest) -> list[str]:
        typed = [*(request.labels or ()), *request.add]
        return self.finder(decision.model.name).notes_on_implied(typed, decision.labels) if typed else []


def signature(decision: Decision) -> str:
    """Such as "ana corrected it to 07.40 at 2026-03-01 09:30:00 UTC"."""
    ids = ", ".join(label.id for label in decision.labels) or "no label"
    subject, place = ("it", "") if decision.scope == WHOLE else (decision.scope, f" on {decision.scope}")
    what = {
        "correct": f"corrected {subject} to {ids}",
        "approve": f"approved {ids}{place}",
        "undo": f"undid a decision{place}",
    }
    return f"{decision.by} {what[decision.action]} at {decision.at:%Y-%m-%d %H:%M:%S} UTC"


def _has_lost_its_route(result: Result) -> bool:
    return result.error is not None and result.error.code == NOT_ROUTED


def _scoped(found: DocumentUnderReview, request: DecisionRequest) -> DocumentUnderReview:
    """An undo that names no piece is on that of its decision."""
    scope, document_id = request.scope, found.result.document.id
    if request.action == "undo" and scope == WHOLE and (request.undoes or not request.seen):
        named = [each for each in found.decisions if each.number == request.undoes]
        latest = [ruling.decision for ruling in found.rulings] or standing(found.decisions, found.model.name)[
            :1
        ]
        return replace(found, scope=found.scope_of((named or latest)[-1])) if named or latest else found
    if scope != WHOLE and scope.piece_in(found.result) is None:
        count = len(found.result.parts if scope.segment is None else found.result.segments or [])
        advice = f"They are counted from 1 to {count}." if count else "Decide on the whole document."
        raise LexstreamError(f"{document_id} has no {scope}. {advice}")
    return replace(found, scope=scope)


def _as_seen(now: DocumentUnderReview, request: DecisionRequest) -> DocumentUnderReview:
    """The document as it stood when its editor saw it. Raises if more than decisions have changed since."""
    document_id, seen = now.result.document.id, request.seen
    if seen and seen.content != now.revision.content:
        raise OutdatedError(f"{document_id} has changed since you saw it.")
    number = request.undoes or (seen and seen.decision)
    if request.action == "undo" and number:
        found = next(
            (each for each in now.earlier_states() if each.latest and each.latest.number == number), None
        )
        if found is None:
            raise NoResultError(f"{document_id} has no decision {number} to undo.")
        return found
    found = now.state_at(seen) if seen else _seen_with_a_command(now, request)
    if found is None:
        raise OutdatedError(f"{document_id} has been given other labels since you saw it.")
    return found


def _seen_with_a_command(now: DocumentUnderReview, request: DecisionRequest) -> DocumentUnderReview | None:
    """What is published, with her own decisions since. If she repeats a refused one, what she saw then."""
    by, is_undo = request.by.strip(), request.action == "undo"
    refused = _refusal_of(now, by)
    if refused and refused.seen and refused.action == request.action and not is_undo:
        return now.state_at(Revision.parse(refused.seen)) or now
    last = next(
        (each for each in reversed(now.decisions) if each.model.name == now.model.name and not each.refused),
        None,
    )
    if refused or last is None or last.by == by or last.migrated:
        return now
    published = now.state_at(Revision.of_result(now.result, now.scope))
    return now if is_undo and published and published.latest is None else published


def _refusal_of(now: DocumentUnderReview, by: str) -> Decision | None:
    """Her refused decision on this text, if nothing has taken effect since. She has been told why."""
    refused = takewhile(lambda each: each.refused, reversed(now.own_decisions))
    return next((each for each in refused if each.by == by and now.content.has_text_of(each)), None)


def _overtaken_by(
    now: DocumentUnderReview, seen: DocumentUnderReview, request: DecisionRequest, decision: Decision
) -> Decision | None:
    """The decision that this editor has neither seen nor chosen to overrule."""
    if seen is now or (request.overrules == now.revision and request.action != "undo"):
        return None
    if request.seen is None and request.action != "undo" and _refusal_of(now, decision.by):
        return None
    since = [each for each in now.decisions[len(seen.decisions) :] if not each.refused]
    since = [each for each in since if each.model.name == now.model.name]
    return ([each for each in since if each in now.own_decisions] or since)[-1]


def _to_undo(seen: DocumentUnderReview, request: DecisionRequest) -> Decision:
    undone = seen.latest
    if undone is None:
        place = "" if seen.scope == WHOLE else f" on {seen.scope}"
        raise NoResultError(f"{seen.result.document.id} has no decision{place} to undo.")
    if undone.by != request.by.strip() and not request.undo_others:
        raise NotOwnDecisionError(f"{signature(undone)}. To undo a colleague's decision, send `undo_others`.")
    return undone


def _repeated(now: DocumentUnderReview, decision: Decision) -> Decision | None:
    """The one that has done just this already, as when a request is sent again."""
    if decision.action == "undo":
        own = (each for each in now.decisions if each.by == decision.by and not each.refused)
        return next((each for each in own if each.undoes == decision.undoes), None)
    last = now.in_force
    return last if last and now.shown.review and _is_same(last, decision) else None


def _is_same(earlier: Decision, later: Decision) -> bool:
    def essence(each: Decision) -> object:
        ids = {label.id for label in each.labels}
        return each.action, each.by, each.reason, each.refused, each.undoes, ids, each.removed or []

    return essence(earlier) == essence(later)
