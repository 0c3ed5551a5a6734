"""What a document needs, given what is stored and what was read. All here is a function of values.

A slot is where a document has one current result: a model's name, or NO_MODEL.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipelines.classification.engine import Assignment, Outcome, RoutedModel
from schemas.results import Cause, Classification, ModelInfo, Result
from schemas.work import ALL_MODELS, WorkItem
from workers.results.archive import NO_MODEL
from workers.results.corrections import Correction

UNKNOWN_VERSION = "unknown"  # of the model that gave a lost result
RoutedModels = Mapping[str, RoutedModel]


@dataclass
class DocumentState:
    item: WorkItem
    archived: Mapping[str, Result]
    sha256: str | None = None  # of the object as it is now; None if it is gone or too large to read
    corrections: Mapping[str, Correction] = field(default_factory=dict)
    damaged: Collection[str] = ()  # slots

    @cached_property
    def lost(self) -> list[str]:
        """The slots in which subscribers may hold a result that the archive cannot show."""
        newest = max((old.sequence for old in self.archived.values()), default=0)
        is_behind = self.item.sequence > newest and not self.damaged  # as after a restore from a backup
        return [*self.item.models] if is_behind else [*self.damaged]

    def model_of(self, slot: str) -> ModelInfo | None:
        if slot in self.archived or slot == NO_MODEL:
            return self.archived[slot].model if slot in self.archived else None
        return ModelInfo(name=slot, version=UNKNOWN_VERSION)

    @cached_property
    def current(self) -> dict[str, Result]:
        """Any later result supersedes one without a model."""
        newest = max((old.sequence for old in self.archived.values()), default=0)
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
    def corrected(self) -> dict[str, Classification]:
        """What the corrections of this very content make of its results."""
        kept = {"ranking", "parts", "segments", "coverage", "warnings"}
        earlier: dict[str, dict[str, Any]] = {slot: {} for slot in self.lost} | {
            slot: old.model_dump(include=kept)
            for slot, old in self.unchanged.items()
            if slot in self.corrections
        }
        return {
            slot: Classification(labels=correction.labels, **earlier[slot])
            for slot, correction in self.corrections.items()
            if slot in earlier and correction.sha256 == self.sha256
        }


def plan(state: DocumentState, routed: RoutedModels) -> list[Assignment]:
    """For a document that exists. A model that has lost its route still hears that its result is void."""
    slots = [slot for slot in dict.fromkeys([*routed, *state.live, *state.lost]) if slot != NO_MODEL]
    return [
        Assignment(
            _cause(state, slot),
            routed.get(slot),
            None if slot in routed else state.model_of(slot),
            state.corrected.get(slot),
        )
        for slot in slots or [NO_MODEL]
        if _is_due(state, slot, routed.get(slot))
    ]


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
    errors = (
        {}
        if state.item.interrupted or state.lost
        else {slot: old.error for slot, old in state.unchanged.items()}
    )
    return [each for each in outcomes if not each.error or each.error != errors.get(slot_of(each.model))]


def write_token(state: DocumentState, routed: RoutedModels) -> str:
    """Equal for attempts that would write the same results, which therefore get the same sequence."""
    versions = [model.info.version + ("+articles" if model.articles else "") for model in routed.values()]
    versions += [model.options.model_dump_json() for model in routed.values() if model.options]
    labels = [[label.id for label in corrected.labels] for corrected in state.corrected.values()]
    return hashlib.sha256(repr((state.sha256, list(routed), versions, labels)).encode()).hexdigest()[:16]


def slot_of(model: ModelInfo | None) -> str:
    return model.name if model else NO_MODEL


def _is_due(state: DocumentState, slot: str, routed: RoutedModel | None) -> bool:
    old = state.unchanged.get(slot)
    if old is None or state.item.interrupted or slot in state.lost:
        return True
    is_redone = bool({slot, ALL_MODELS} & set(state.item.redo))
    if is_redone and routed and routed.articles != (old.segments is not None):
        return True
    if is_redone and routed and routed.options != old.options:
        return True
    if slot in state.corrected:
        unnamed = [label.model_copy(update={"names": None}) for label in old.labels]
        return old.cause != "corrected" or unnamed != state.corrected[slot].labels
    return is_redone and (old.type == "rejected" or bool(routed and old.model != routed.info))


def _cause(state: DocumentState, slot: str) -> Cause:
    if slot in state.corrected:
        return "corrected"
    if state.lost:
        return "changed"
    if not state.live:
        return "backfill" if state.item.backfill else "new"
    if not state.unchanged:
        return "changed"
    if state.item.redo:
        return "reclassified"
    if slot in state.live:
        return "changed"
    # Other models have seen this content: an attempt was cut short, or the route is new.
    return next(iter(state.unchanged.values())).cause if state.item.interrupted else "backfill"
