"""What a document needs, given what is stored and what was read. All here is a function of values.

A slot is where a document has one current result: a model's name, or NO_MODEL.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lexstream.pipelines.classification.engine import UNCLASSIFIED, Assignment, Outcome, RoutedModel
from lexstream.schemas.decisions import Decision
from lexstream.schemas.results import UNKNOWN_VERSION, Cause, Classification, ModelInfo, Result
from lexstream.schemas.work import ALL_MODELS, COMPARE_AGAIN, IF_CHANGED, WorkItem
from lexstream.workers.archive.results import NO_MODEL, StoredResult, is_decided, label_digest
from lexstream.workers.decisions.overlay import is_breached
from lexstream.workers.decisions.rulings import (
    ContentHashes,
    Lineage,
    Ruling,
    on_whole,
    rulings_on,
    shown_in,
    standing,
)
from lexstream.workers.stages.arrivals import Placement

RoutedModels = Mapping[str, RoutedModel]


@dataclass
class DocumentState:
    """What the ledger, the archive and the inbox say of one document."""

    item: WorkItem
    archived: Mapping[str, Result]
    sha256: str | None = None  # of the object as it is now; None if it is gone or too large to read
    decisions: Sequence[Decision] = ()
    damaged: Collection[str] = ()  # slots
    content: ContentHashes | None = None  # once it has been read, if it has decisions
    carry_over: bool = False
    served: Collection[str] = ()  # the models that any route names, if the document is redone
    placement: Placement | None = None  # once it has been read, if a model takes it
    act: str | None = None  # once it has been read
    wording: str | None = None  # a digest, once it has been read, if no model takes it

    @property
    def newest_sequence(self) -> int:
        return max((old.sequence for old in self.archived.values()), default=0)

    @cached_property
    def lost(self) -> list[str]:
        """The slots in which subscribers may hold a result that the archive cannot show."""
        is_behind = self.item.sequence > self.newest_sequence and not self.damaged  # as after a restore
        return [*self.item.models] if is_behind else [*self.damaged]

    def model_of(self, slot: str) -> ModelInfo | None:
        if slot in self.archived or slot == NO_MODEL:
            return self.archived[slot].model if slot in self.archived else None
        return ModelInfo(name=slot, version=UNKNOWN_VERSION)

    @cached_property
    def current(self) -> dict[str, Result]:
        """Any later result supersedes one without a model."""
        newest = self.newest_sequence
        return {
            slot: old for slot, old in self.archived.items() if slot != NO_MODEL or old.sequence == newest
        }

    @cached_property
    def live(self) -> dict[str, Result]:
        return {slot: old for slot, old in self.current.items() if old.type != "withdrawn"}

    @cached_property
    def unchanged(self) -> dict[str, Result]:
        return {slot: old for slot, old in self.live.items() if old.document.sha256 == self.sha256}

    @cached_property
    def last_classified(self) -> Result | None:
        classified = (old for old in self.live.values() if old.type == "classified")
        return max(classified, key=lambda old: old.sequence, default=None)

    @property
    def lineage(self) -> Lineage:
        if self.placement is None:
            return Lineage(self.act)
        return Lineage.of(self.act, self.placement.file, self.placement.record)

    @cached_property
    def rulings(self) -> dict[str, list[Ruling]]:
        """By slot. Ask only once `content` and `placement` are known."""
        content = self.content or ContentHashes(self.sha256)
        return {
            slot: rulings_on(
                self.decisions, slot, content, self.live.get(slot), self.lineage, keeps_labels=self.carry_over
            )
            for slot in {each.model.name for each in self.decisions}
        }

    def is_saved_again(self, slot: str) -> bool:
        """Whether the slot's result is of another file with the same wording and metadata."""
        old = self.live.get(slot)
        if self.placement:
            return old is not None and self.placement.file.is_saved_again
        return self.wording is not None and isinstance(old, StoredResult) and old.wording == self.wording

    def in_force(self, slot: str) -> Decision | None:
        """On the whole document."""
        ruling = on_whole(self.rulings.get(slot, []))
        return ruling.decision if ruling and ruling.effect == "in_force" else None


class Plan(NamedTuple):
    """The results that a document is due, and what publishing them needs to know."""

    assignments: list[Assignment]
    token: str  # equal for attempts that would write the same results, which therefore get the same sequence
    skip_if_labels: dict[str, str]  # for each slot that is redone only in case its labels change


def is_up_to_date(state: DocumentState, routed: RoutedModels) -> bool:
    """Whether a document need not even be read. Which decision holds shows only in its text."""
    old, redo = state.last_classified, state.item.redo
    lacks_text = bool(redo) and old is not None and old.arrival is None  # as an earlier release left it
    return not (state.decisions or lacks_text or COMPARE_AGAIN in redo or _due_slots(state, routed))


def plan(state: DocumentState, routed: RoutedModels) -> Plan:
    """For a document that exists."""
    due = _due_slots(state, routed)
    required = [name for name in state.item.redo if not name.startswith(IF_CHANGED)]
    optional = [slot for slot in due if not _is_due(state, slot, routed.get(slot), required)]
    return Plan(
        [_assignment(state, slot, routed.get(slot)) for slot in due],
        _write_token(state, routed),
        {slot: label_digest(state.unchanged[slot]) for slot in optional},
    )


def plan_withdrawal(state: DocumentState) -> list[str] | None:
    """For a document that is absent: the slots to withdraw, or None to leave that to the listing.

    One that was queued for another reason is left, since the listing can put a mass disappearance on hold.
    """
    due = list(dict.fromkeys([*(state.current if state.item.interrupted else state.live), *state.lost]))
    if NO_MODEL in state.lost and len(due) > 1:
        due.remove(NO_MODEL)
    return due if not due or state.item.gone or state.item.interrupted or state.lost else None


def without_repeats(state: DocumentState, outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Failing again in the same way is no news."""
    if state.item.interrupted or state.lost:
        return list(outcomes)
    errors = {slot: old.error for slot, old in state.unchanged.items()}
    return [each for each in outcomes if not each.error or each.error != errors.get(slot_of(each.model))]


def slot_of(model: ModelInfo | None) -> str:
    return model.name if model else NO_MODEL


def _write_token(state: DocumentState, routed: RoutedModels) -> str:
    versions = [model.info.version + ("+articles" if model.articles else "") for model in routed.values()]
    versions += [model.options.model_dump_json() for model in routed.values() if model.options]
    decided = [each.at.isoformat() for each in state.decisions if not each.refused]
    if state.placement and state.placement.file.earlier:
        versions.append(state.placement.file.earlier.sha256 or "")
    return hashlib.sha256(repr((state.sha256, list(routed), versions, decided)).encode()).hexdigest()[:16]


def _assignment(state: DocumentState, slot: str, routed: RoutedModel | None) -> Assignment:
    ruling = on_whole(state.rulings.get(slot, []))
    known: Classification | None = None
    if ruling and not ruling.has_moved:
        known = ruling.decision.reviewed
    elif ruling and ruling.effect in ("in_force", "kept") and state.content and not routed:
        known = UNCLASSIFIED  # a decision needs no route
    return Assignment(_cause(state, slot), routed, None if routed else state.model_of(slot), known)


def _due_slots(state: DocumentState, routed: RoutedModels) -> list[str]:
    """A model that has lost its route still hears that its result is void."""
    slots = [slot for slot in dict.fromkeys([*routed, *state.live, *state.lost]) if slot != NO_MODEL]
    return [slot for slot in slots or [NO_MODEL] if _is_due(state, slot, routed.get(slot), state.item.redo)]


def _is_due(state: DocumentState, slot: str, routed: RoutedModel | None, redo: Sequence[str]) -> bool:
    old = state.unchanged.get(slot)
    if old is None or state.item.interrupted or slot in state.lost:
        return True
    if state.placement and old.arrival and not state.placement.is_shown_in(old):
        return True
    is_redone = any(name.removeprefix(IF_CHANGED) in (slot, ALL_MODELS) for name in redo)
    if is_redone and routed and routed.articles != (old.segments is not None):
        return True
    if is_redone and routed and routed.options != old.options:
        return True
    rulings = state.rulings.get(slot, [])
    if [each.decision.number for each in rulings] != shown_in(old, state.decisions):
        return True
    if is_breached(rulings, old):
        return True
    if state.in_force(slot):
        return bool(old.earlier_review or (old.review and old.review.carried_over))
    if routed is None and slot in state.served and old.type == "classified":
        return not is_decided(old)  # it now goes to other models, whichever of them is redone
    return is_redone and (old.type == "rejected" or bool(routed and old.model != routed.info))


def _editors_cause(state: DocumentState, slot: str) -> Cause | None:
    """None if the result is due for another reason than a decision."""
    old, rulings = state.live.get(slot), state.rulings.get(slot, [])
    decided = max((each.decision.number for each in rulings if each.effect == "in_force"), default=0)
    if old is None:
        return "corrected" if decided and slot in state.lost else None
    shown = shown_in(old, state.decisions)
    if decided > max(shown, default=0):
        return "corrected"
    if slot not in state.unchanged:
        return None
    if not set(shown) <= {each.number for each in standing(state.decisions, slot)}:
        return "reclassified"  # undone
    if is_breached(rulings, old):
        return "corrected"
    return old.cause if decided and state.item.interrupted else None


def _cause(state: DocumentState, slot: str) -> Cause:
    cause = _editors_cause(state, slot)
    if cause:
        return cause
    own = state.unchanged.get(slot)
    if state.item.interrupted and own and own.sequence > state.item.sequence:
        return own.cause  # the last attempt wrote it, and this one may write it again under its sequence
    if state.lost:
        return "changed"
    if not state.live:
        return "backfill" if state.item.backfill else "new"
    if state.is_saved_again(slot):
        return "reclassified"
    if not state.unchanged:
        return "changed"
    if state.item.redo:
        return "reclassified"
    if slot in state.live:
        return "reclassified" if slot in state.unchanged else "changed"
    # Other models have seen this content: an attempt was cut short, or the route is new.
    return next(iter(state.unchanged.values())).cause if state.item.interrupted else "backfill"
