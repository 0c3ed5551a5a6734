"""The CPU stage: read each document as it is now, and turn what is due into arrays."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pipelines.errors import NeedsOcrError
from schemas.work import Chunk, Settlement, WorkItem
from workers.errors import OutageError, outages
from workers.services import Services
from workers.stages.blobs import Blobs
from workers.stages.drafts import Batch, Draft
from workers.stages.planning import Planner, draft_withdrawal
from workers.state.archive import Archived, batches
from workers.state.ocr_cache import cached_ocr
from workers.state.sources import Source
from workers.state.store import Stored

log = logging.getLogger(__name__)


class Present(NamedTuple):
    source: Source
    stored: Stored | None
    archived: dict[str, Archived]


Fetched = Present | OutageError | None


def prepare(services: Services, chunk: Chunk) -> Settlement:
    settlement, batch, drafts = Settlement(), Batch(services.catalogue), []
    unfetched = set(chunk.ids)
    for item, present in _fetch_all(services, services.ledger.items(chunk)):
        unfetched.remove(item.id)
        try:
            draft = _draft(services, chunk, batch, item, present)
        except NeedsOcrError:
            settlement.needs_ocr.append(item.id)
        except outages() as outage:
            log.warning("Will try again: %s", outage, extra={"document": item.id})
            settlement.deferred.append(item.id)
        except Exception:
            log.exception("Preparing failed", extra={"document": item.id})
            settlement.crashed.append(item.id)
        else:
            if draft and (draft.outcomes or draft.supersedes_modelless):
                drafts.append(draft)
            else:
                settlement.done[item.id] = draft.fingerprint if draft else ""
    settlement.deferred += unfetched
    if drafts:
        blobs = Blobs(services.ledger, chunk)
        blobs.put_drafts(drafts)
        if batch.jobs:
            blobs.put_jobs(batch.jobs)
        settlement.next_stage = "infer" if batch.jobs else "publish"
    return settlement


def _draft(services: Services, chunk: Chunk, batch: Batch, item: WorkItem, present: Fetched) -> Draft | None:
    if isinstance(present, OutageError):
        raise present
    if present is None:
        log.warning("Dropped: it lies outside the configured inbox", extra={"document": item.id})
        return None
    source, stored, archived = present
    if stored is None:
        return draft_withdrawal(item, source, archived)
    if not source.has_settled(stored.entry):
        raise OutageError("The file is still being written.")
    ocr = partial(cached_ocr, services.store) if chunk.stage == "ocr" else None
    return Planner(services, item, source, stored, archived).plan(batch, ocr)


def _fetch_all(services: Services, items: list[WorkItem]) -> Iterator[tuple[WorkItem, Fetched]]:
    """Stops early if the objects are far larger than the ledger was told, as after `reclassify`."""
    slowest = max(services.inbox.store, services.archive.store, key=lambda store: store.parallel_requests)
    allowance = 2 * services.settings.work.chunk_bytes
    for some in batches(items, slowest.parallel_requests):
        for item, present in zip(some, slowest.map(partial(_fetch, services), some), strict=True):
            allowance -= len(present.stored.data) if isinstance(present, Present) and present.stored else 0
            yield item, present
        if allowance < 0:
            return


def _fetch(services: Services, item: WorkItem) -> Fetched:
    """An outage is returned, not raised, so that one forbidden object does not hold up its neighbours."""
    source = services.source_of(item.id)
    if source is None:
        return None
    try:
        stored = source.store.get(source.key_of(item.id), services.settings.limits.object_bytes)
        return Present(source, stored, services.archive.current(item.id, item.models))
    except OutageError as outage:
        return outage
