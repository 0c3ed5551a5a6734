"""Compares a document's present state with its archived results, and drafts only what is due."""

import hashlib

from pipelines.errors import RejectedError
from pipelines.reading import read_document
from pipelines.reading.ocr import Ocr
from pipelines.reading.rejections import check_limit
from schemas.documents import Document, Notice
from schemas.results import Cause, Classification
from schemas.work import ALL_MODELS, WorkItem
from workers.services import Services
from workers.stages.drafts import Batch, Draft, Outcome
from workers.stages.routing import unrouted
from workers.state.archive import NO_MODEL, Archived
from workers.state.sources import Source
from workers.state.store import Stored

NOT_ROUTED = Notice(code="not_routed", message="No route sends this document to this model.")
UNACCOUNTED_FOR = "?"  # a fingerprint that no object has


def draft_withdrawal(item: WorkItem, source: Source, archived: dict[str, Archived]) -> Draft:
    draft = _blank(item, source, archived)
    due = [old for old in _current(archived).values() if old.type != "withdrawn" or item.interrupted]
    if due and not item.gone and not item.interrupted:
        # Queued for another reason. The listing decides, since it can put a mass disappearance on hold.
        draft.fingerprint = UNACCOUNTED_FOR
        return draft
    for old in due:
        draft.info = old.document
        draft.outcomes.append(Outcome(type="withdrawn", cause="changed", model=old.model))
    draft.token = "withdrawn"
    return draft


class Planner:
    """For a document that exists. A slot is a model's name, or NO_MODEL."""

    def __init__(
        self,
        services: Services,
        item: WorkItem,
        source: Source,
        stored: Stored,
        archived: dict[str, Archived],
    ) -> None:
        self.services, self.item, self.source, self.stored = services, item, source, stored
        self.too_large = stored.entry.size > services.settings.limits.object_bytes
        self.sha256 = None if self.too_large else hashlib.sha256(stored.data).hexdigest()
        self.live = {slot: old for slot, old in _current(archived).items() if old.type != "withdrawn"}
        self.unchanged = {slot: old for slot, old in self.live.items() if old.document.sha256 == self.sha256}
        self.corrections = self._corrections()
        self.draft = _blank(item, source, archived)
        self.draft.info.sha256, self.draft.fingerprint = self.sha256, stored.entry.fingerprint

    def plan(self, batch: Batch, ocr: Ocr | None) -> Draft:
        known = next(iter(self.unchanged.values()), None)
        if known and not self._due(self._route(known.document.language)):
            return self.draft
        reading = self._read(ocr)
        if isinstance(reading, Document):
            self.draft.take(reading)
        routed = self._route(self.draft.info.language)
        outcomes = (self._outcome(batch, slot, routed.get(slot), reading) for slot in self._due(routed))
        self.draft.outcomes = [outcome for outcome in outcomes if not self._is_repeat(outcome)]
        redone = {outcome.slot for outcome in self.draft.outcomes}
        self.draft.keeps_labels = any(old.labels for slot, old in self.live.items() if slot not in redone)
        self.draft.token = self._token(routed)
        return self.draft

    def _route(self, language: str | None) -> dict[str, str]:
        key = self.stored.entry.key.removeprefix(self.source.folder)
        return self.services.router.route(self.source.name, key, language)

    def _due(self, routed: dict[str, str]) -> list[str]:
        """A model that has lost its route still gets the word that its last result no longer holds."""
        slots = [*routed, *(slot for slot in self.live if slot not in routed and slot != NO_MODEL)]
        return [slot for slot in slots or [NO_MODEL] if self._is_due(slot, routed.get(slot))]

    def _is_due(self, slot: str, reference: str | None) -> bool:
        old = self.unchanged.get(slot)
        if old is None or self.item.interrupted:
            return True
        if slot in self.corrections:
            return old.cause != "corrected" or old.labels != self.corrections[slot].labels
        if not {slot, ALL_MODELS} & set(self.item.redo):
            return False
        return old.type == "rejected" or bool(
            reference and old.model != self.services.catalogue.current(reference).info
        )

    def _read(self, ocr: Ocr | None) -> Document | Notice:
        settings = self.services.settings
        if self.item.crashes >= settings.work.max_crashes:
            message = f"Work on this document crashed or hung {self.item.crashes} times."
            return Notice(code="quarantined", message=message)
        try:
            check_limit(settings.limits, "object_bytes", self.stored.entry.size)
            return read_document(
                self.stored.data, settings.limits, ocr=ocr, language=self.draft.info.language
            )
        except RejectedError as rejection:
            return rejection.notice
        except OSError as error:  # a reader talks to no service, so this must not pass for an outage
            raise RuntimeError("A reader failed") from error

    def _outcome(self, batch: Batch, slot: str, reference: str | None, reading: Document | Notice) -> Outcome:
        old, cause = self.live.get(slot), self._cause(slot)
        model = self.services.catalogue.current(reference).info if reference else old.model if old else None
        if slot in self.corrections:
            return Outcome(
                type="classified", cause="corrected", model=model, corrected=self.corrections[slot]
            )
        if isinstance(reading, Notice):
            return Outcome(type="rejected", cause=cause, model=model, error=reading)
        if reference is None:
            error = NOT_ROUTED if model else unrouted(reading)
            return Outcome(type="rejected", cause=cause, model=model, error=error)
        return batch.prepare(self.draft, reading, reference, cause)

    def _cause(self, slot: str) -> Cause:
        if not self.live:
            return "backfill" if self.item.backfill else "new"
        if not self.unchanged:
            return "changed"
        if self.item.redo:
            return "reclassified"
        if slot in self.live:
            return "changed"
        # Other models have seen this content: an attempt was cut short, or the route is new.
        return next(iter(self.unchanged.values())).cause if self.item.interrupted else "backfill"

    def _is_repeat(self, outcome: Outcome) -> bool:
        old = self.unchanged.get(outcome.slot)
        return bool(old and old.error and old.error == outcome.error and not self.item.interrupted)

    def _corrections(self) -> dict[str, Classification]:
        corrected = {}
        for slot, old in self.unchanged.items():
            correction = self.services.corrections.get(self.item.id, slot)
            if correction and correction.sha256 == self.sha256:
                kept = old.model_dump(include={"ranking", "parts", "coverage", "warnings"})
                corrected[slot] = Classification(labels=correction.labels, **kept)
        return corrected

    def _token(self, routed: dict[str, str]) -> str:
        versions = [self.services.catalogue.current(reference).info.version for reference in routed.values()]
        labels = [[label.id for label in corrected.labels] for corrected in self.corrections.values()]
        return hashlib.sha256(repr((self.sha256, list(routed), versions, labels)).encode()).hexdigest()[:16]


def _blank(item: WorkItem, source: Source, archived: dict[str, Archived]) -> Draft:
    return Draft(
        info=source.describe(item.id),
        since=item.since,
        interrupted=item.interrupted,
        archived={slot: old.sequence for slot, old in archived.items()},
        was_corrected=[slot for slot, old in archived.items() if old.cause == "corrected"],
    )


def _current(archived: dict[str, Archived]) -> dict[str, Archived]:
    """Any later result supersedes one without a model."""
    newest = max((old.sequence for old in archived.values()), default=0)
    return {slot: old for slot, old in archived.items() if slot != NO_MODEL or old.sequence == newest}
