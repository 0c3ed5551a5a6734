"""The last stage: fix each document's sequence, archive its results, then announce what the archive holds."""

import logging
from collections import Counter
from datetime import UTC, datetime
from itertools import islice

from schemas.documents import Notice
from schemas.work import Chunk, Intent, Settlement
from workers.delivery.announcer import Announcement
from workers.monitoring import metrics
from workers.monitoring.drift import observe_drift
from workers.services import Services
from workers.stages.blobs import Blobs
from workers.stages.drafts import Draft, build_result
from workers.state.archive import NO_MODEL, Archived, Saved
from workers.state.dead_letters import DeadLetter

log = logging.getLogger(__name__)


def publish(services: Services, chunk: Chunk) -> Settlement:
    blobs = Blobs(services.ledger, chunk)
    drafts = blobs.drafts()
    inferred = any(outcome.reference for draft in drafts for outcome in draft.outcomes)
    verdicts = blobs.verdicts() if inferred else []
    sequences = services.ledger.commit(chunk, [_intent(draft) for draft in drafts])
    if sequences is None:
        return Settlement()
    results = [
        build_result(services.catalogue, draft, outcome, verdicts, sequence)
        for draft, sequence in zip(drafts, sequences, strict=True)
        for outcome in draft.outcomes
    ]
    saved = _archive(services, drafts, results)
    services.announcer.announce(
        [
            Announcement(current, replaced, in_doubt=draft.interrupted or draft.supersedes_modelless)
            for draft, of_draft in zip(drafts, saved, strict=True)
            for current, replaced in of_draft
        ]
    )
    untidy = [pair for pair in zip(drafts, saved, strict=True) if pair[0].archived or _error(*pair)]
    services.store.map(lambda pair: _tidy(services, *pair), untidy)
    metrics.observe_latency(chunk.lane, (draft.since for draft in drafts for _ in draft.outcomes))
    observe_drift(services.catalogue, zip((o for d in drafts for o in d.outcomes), results, strict=True))
    return _settlement(drafts, sequences, saved)


def _intent(draft: Draft) -> Intent:
    floor = max(draft.archived.values(), default=0)
    return Intent(id=draft.info.id, token=draft.token, floor=floor, models=[o.slot for o in draft.outcomes])


def _archive(services: Services, drafts: list[Draft], results: list[Archived]) -> list[list[Saved]]:
    """What the archive now holds, by draft."""
    owners = [draft for draft in drafts for _ in draft.outcomes]
    for draft, result in zip(owners, results, strict=True):
        if draft.supersedes_modelless:
            for modelless in services.archive.current(draft.info.id, [NO_MODEL]).values():
                result.followers = services.announcer.followers(modelless)
    expected = [(r, (r.model_name or NO_MODEL) in d.archived) for d, r in zip(owners, results, strict=True)]
    saved = iter(services.archive.save(expected, services.announcer.followers))
    return [list(islice(saved, len(draft.outcomes))) for draft in drafts]


def _error(draft: Draft, saved: list[Saved]) -> Notice | None:
    """Why the document is a dead letter, if it is one."""
    if draft.keeps_labels or any(current.type == "classified" for current, _ in saved):
        return None
    return next((current.error for current, _ in saved if current.error), None)


def _tidy(services: Services, draft: Draft, saved: list[Saved]) -> None:
    if draft.supersedes_modelless:
        services.archive.discard_modelless(draft.info.id)
    for outcome in draft.outcomes:
        if outcome.slot in draft.was_corrected and not outcome.corrected:
            services.corrections.remove(draft.info.id, outcome.slot)
    if error := _error(draft, saved):
        log.warning("Rejected (%s): %s", error.code, error.message, extra={"document": draft.info.id})
        services.dead_letters.add(DeadLetter(document=draft.info, error=error, at=datetime.now(UTC)))
    elif saved:
        services.dead_letters.remove(draft.info.id)


def _settlement(drafts: list[Draft], sequences: list[int], saved: list[list[Saved]]) -> Settlement:
    settlement, totals = Settlement(), Counter[str]()
    for draft, sequence, of_draft in zip(drafts, sequences, saved, strict=True):
        if any(current.sequence > sequence for current, _ in of_draft):
            settlement.deferred.append(draft.info.id)  # the ledger was behind the archive: start over
            continue
        settlement.done[draft.info.id] = draft.fingerprint
        for result, _ in of_draft:
            log.debug("Published as %s", result.type, extra={"document": draft.info.id})
            totals[
                f"{result.type}|{result.model_name or ''}|{result.document.language or ''}|{result.cause}"
            ] += 1
    settlement.totals = dict(totals)
    return settlement
