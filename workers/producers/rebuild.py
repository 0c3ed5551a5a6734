"""Builds the ledger from the store, on first start and after Redis was wiped."""

import logging

from workers.services import Services
from workers.state.archive import NO_MODEL, Archived, batches

log = logging.getLogger(__name__)


def ensure_ledger(services: Services) -> None:
    """No fingerprint is restored, so the next listing has every object read and compared with its results."""
    ledger = services.ledger
    if ledger.is_built():
        return
    witness, count = ledger.begin_building(), 0
    for results in batches((result for _, result in services.archive.scan()), 500):
        ledger.restore([_memory_of(services, result) for result in results])
        count += len(results)
    for subscription in services.settings.subscriptions if count else []:
        services.announcer.arrears.add(subscription.name, 0)
    ledger.finish_building(witness)
    if count:
        log.warning("Rebuilt the ledger from %d stored results, which will all be announced again", count)


def _memory_of(services: Services, result: Archived) -> dict[str, str | int]:
    source = None if result.type == "withdrawn" else services.source_of(result.document.id)
    memory: dict[str, str | int] = {"id": result.document.id, "sequence": result.sequence}
    return memory | {"model": result.model_name or NO_MODEL} | ({"source": source.name} if source else {})
