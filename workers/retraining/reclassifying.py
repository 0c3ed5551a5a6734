"""Sends stored documents through the workers again, behind live traffic."""

import time
from collections.abc import Iterable, Iterator, Sequence

from pipelines.errors import LexstreamError
from schemas.work import ALL_MODELS, Sighting
from workers.errors import LedgerLostError
from workers.services import Services
from workers.state.archive import batches
from workers.state.catalogue import POINTER_SECONDS
from workers.state.sources import Source

PAGE = 1000


def reclassify(services: Services, documents: Sequence[str], models: Sequence[str], prefix: str = "") -> int:
    """With no `documents`, all whose key starts with `prefix`. Returns how many were queued."""
    redo = routed_names(services, models) if models else [ALL_MODELS]
    require_ledger(services)
    sightings: Iterable[Sighting] = [_named(services, document) for document in documents] or (
        sighting for source in services.sources for sighting in _known(services, source, prefix)
    )
    # Just after a promotion, workers would take the old version's results for current, and skip them.
    time.sleep(POINTER_SECONDS)
    return services.intake.submit_all(sightings, "backfill", redo)


def routed_names(services: Services, names: Sequence[str]) -> list[str]:
    """These names, checked; or all that the routes have."""
    routed = list(services.router.models())
    if unknown := set(names).difference(routed):
        raise LexstreamError(f"No route has the model {min(unknown)}. The routes have {', '.join(routed)}.")
    return list(names) or routed


def require_ledger(services: Services) -> None:
    if not services.ledger.is_built():
        raise LedgerLostError("The ledger is not built yet. `lexstream up` or a producer builds it.")


def _named(services: Services, document_id: str) -> Sighting:
    source = services.source_of(document_id)
    stored = source and source.store.get(source.key_of(document_id), max_bytes=0)
    if not stored:
        raise LexstreamError(f"There is no document {document_id}.")
    return Sighting(id=document_id, size=stored.entry.size)


def _known(services: Services, source: Source, prefix: str) -> Iterator[Sighting]:
    """Listed, since sizes bound a chunk. What the ledger has yet to see is left to the producer."""
    start = source.folder + prefix
    listed = source.store.scan(start[: start.rfind("/") + 1])
    sightings = (
        Sighting(id=source.id_of(each.key), size=each.size) for each in listed if each.key.startswith(start)
    )
    for page in batches(sightings, PAGE):
        recorded = services.ledger.fingerprints(source.name, [sighting.id for sighting in page])
        yield from (sighting for sighting, seen in zip(page, recorded, strict=True) if seen is not None)
