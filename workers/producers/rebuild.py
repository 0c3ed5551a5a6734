"""Builds the ledger from the store, on first start and after Redis was wiped."""

import logging

from more_itertools import chunked

from workers.queueing.ledger import Ledger
from workers.results.announcer import Announcer
from workers.results.archive import NO_MODEL, Archive, StoredResult
from workers.storage.sources import Sources

log = logging.getLogger(__name__)


def ensure_ledger(ledger: Ledger, archive: Archive, sources: Sources, announcer: Announcer) -> None:
    """No fingerprint is restored, so the next listing has every object read and compared with its results."""
    if ledger.is_built():
        return
    marker, count = ledger.begin_building(), 0
    for results in chunked((result for _, result in archive.scan()), 500):
        ledger.restore([_memory_of(sources, result) for result in results])
        count += len(results)
    for subscription in announcer.subscriptions if count else []:
        announcer.undelivered.add(subscription.name, 0)
    ledger.finish_building(marker)
    if count:
        log.warning("Rebuilt the ledger from %d stored results, which will all be announced again", count)


def _memory_of(sources: Sources, result: StoredResult) -> dict[str, str | int]:
    source = None if result.type == "withdrawn" else sources.of(result.document.id)
    memory: dict[str, str | int] = {"id": result.document.id, "sequence": result.sequence}
    return memory | {"model": result.model_name or NO_MODEL} | ({"source": source.name} if source else {})
