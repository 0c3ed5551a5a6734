"""What a document needs, given what is stored and what was read. All here is a function of values.

A slot is where a document has one current result: a model's name, or NO_MODEL.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pipelines.classification.engine import Assignment, Outcome, RoutedModel
from schemas.decisions import ContentHashes, Decision, in_force, shown_in, standing
from schemas.results import UNKNOWN_VERSION, Cause, EarlierReview, ModelInfo, Result, Review
from schemas.work import ALL_MODELS, IF_CHANGED, WorkItem
from workers.results.archive import NO_MODEL
from workers.results.changes import is_decided, label_digest

RoutedModels = Mapping[str, RoutedModel]


@dataclass
class DocumentState:
    item: WorkItem
    archived: Mapping[str, Result]
    sha256: str | None = None  # of the object as it is now; None if it is gone or too large to read
    decisions: Sequence[Decision] = ()
    damaged: Collection[str] = ()  # slots
    content: ContentHashes | None = None  # once it has been read, if it has decisions
    carry_over: bool = False
    served: Collection[str] = ()  # the models that any route names, if the document is redone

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

    def decided(self, slot: str) -> Decision | None:
        """The decision on this very text."""
        if not self.decisions:
            return None
        shown = self.unchanged[slot].review if slot in self.unchanged else None
        return in_force(standing(self.decisions, slot), self.content or ContentHashes(self.sha256), shown)

    def earlier(self, slot: str) -> EarlierReview | None:
        """The latest decision, if it was on another text. One that differs only in its title always holds."""
        kept = standing(self.decisions, slot) if self.decisions and not self.decided(slot) else []
        if retitled := next((each for each in kept if self.content and each.is_on_body(self.content)), None):
            return retitled.as_earlier(carried_over=True)
        return kept[0].as_earlier(self.carry_over) if kept else None


def plan(state: DocumentState, routed: RoutedModels) -> list[Assignment]:
    """For a document that exists. A model that has lost its route still hears that its result is void."""
    slots = [slot for slot in dict.fromkeys([*routed, *state.live, *state.lost]) if slot != NO_MODEL]
    return [
        Assignment(
            _cause(state, slot),
            routed.get(slot),
            None if slot in routed else state.model_of(slot),
            decided.classification if (decided := state.decided(slot)) else None,
            state.earlier(slot),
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


def needless_labels(state: DocumentState, routed: RoutedModels) -> dict[str, str]:
    """For each slot that is redone only in case its labels change, a digest of those that it has."""
    required = [name for name in state.item.redo if not name.startswith(IF_CHANGED)]
    if len(required) == len(state.item.redo):
        return {}
    otherwise = replace(state, item=state.item.model_copy(update={"redo": required}))
    return {
        slot: label_digest(old)
        for slot, old in state.unchanged.items()
        if not _is_due(otherwise, slot, routed.get(slot))
    }


def write_token(state: DocumentState, routed: RoutedModels) -> str:
    """Equal for attempts that would write the same results, which therefore get the same sequence."""
    versions = [model.info.version + ("+articles" if model.articles else "") for model in routed.values()]
    versions += [model.options.model_dump_json() for model in routed.values() if model.options]
    decided = [each.at.isoformat() for each in state.decisions if not each.refused]
    return hashlib.sha256(repr((state.sha256, list(routed), versions, decided)).encode()).hexdigest()[:16]


def slot_of(model: ModelInfo | None) -> str:
    return model.name if model else NO_MODEL


def _is_due(state: DocumentState, slot: str, routed: RoutedModel | None) -> bool:
    old = state.unchanged.get(slot)
    if old is None or state.item.interrupted or slot in state.lost:
        return True
    is_redone = any(name.removeprefix(IF_CHANGED) in (slot, ALL_MODELS) for name in state.item.redo)
    if is_redone and routed and routed.articles != (old.segments is not None):
        return True
    if is_redone and routed and routed.options != old.options:
        return True
    decided = state.decided(slot)
    if _number(decided or state.earlier(slot)) != shown_in(old, state.decisions):
        return True
    if decided:
        return bool(old.earlier_review or (old.review and old.review.carried_over))
    if routed is None and slot in state.served and old.type == "classified":
        return not is_decided(old)  # it now goes to other models, whichever of them is redone
    return is_redone and (old.type == "rejected" or bool(routed and old.model != routed.info))


def _number(decision: Decision | Review | None) -> int:
    return decision.number if decision else 0


def _editors_cause(state: DocumentState, slot: str) -> Cause | None:
    """None if the result is due for another reason than a decision."""
    old, decided = state.live.get(slot), state.decided(slot)
    if old is None:
        return "corrected" if decided and slot in state.lost else None
    shown = shown_in(old, state.decisions)
    if _number(decided) > shown:
        return "corrected"
    if slot not in state.unchanged:
        return None
    if shown and shown not in map(_number, standing(state.decisions, slot)):
        return "reclassified"  # undone
    return old.cause if decided and state.item.interrupted else None


def _cause(state: DocumentState, slot: str) -> Cause:
    if cause := _editors_cause(state, slot):
        return cause
    if state.item.interrupted and (own := state.unchanged.get(slot)) and own.sequence > state.item.sequence:
        return own.cause  # the last attempt wrote it, and this one may write it again under its sequence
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
