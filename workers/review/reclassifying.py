"""Sends stored documents through the workers again, behind live traffic."""

import time
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import chunked

from pipelines.errors import LexstreamError
from schemas.work import ALL_MODELS, DocumentHint
from workers.queueing.intake import Intake
from workers.queueing.ledger import Ledger
from workers.serving.loaded_models import POINTER_SECONDS
from workers.serving.routing import Router
from workers.storage.sources import DocumentSource, Sources

PAGE = 1000


def reclassify(
    intake: Intake, router: Router, documents: Sequence[str], models: Sequence[str], prefix: str = ""
) -> int:
    """With no `documents`, all whose key starts with `prefix`. Returns how many were queued."""
    redo = router.names(models) if models else [ALL_MODELS]
    intake.ledger.require_built()
    hints: Iterable[DocumentHint] = [_named(intake.sources, document) for document in documents] or (
        hint for source in intake.sources for hint in _known(intake.ledger, source, prefix)
    )
    # Just after a promotion, workers would take the old version's results for current, and skip them.
    time.sleep(POINTER_SECONDS)
    return intake.submit_all(hints, "backfill", redo)


def _named(sources: Sources, document_id: str) -> DocumentHint:
    stored = sources.get(document_id, max_bytes=0)
    if not stored:
        raise LexstreamError(f"There is no document {document_id}.")
    return DocumentHint(id=document_id, size=stored.entry.size)


def _known(ledger: Ledger, source: DocumentSource, prefix: str) -> Iterator[DocumentHint]:
    """Listed, since sizes bound a chunk. What the ledger has yet to see is left to the producer."""
    hints = (DocumentHint(id=source.id_of(each.key), size=each.size) for each in source.listed(prefix))
    for page in chunked(hints, PAGE):
        recorded = ledger.fingerprints(source.name, [hint.id for hint in page])
        yield from (hint for hint, seen in zip(page, recorded, strict=True) if seen is not None)
