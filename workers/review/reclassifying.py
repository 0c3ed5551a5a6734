"""Sends stored documents through the workers again, behind live traffic."""

import time
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import chunked

from lexstream.pipelines.errors import LexstreamError
from lexstream.schemas.work import ALL_MODELS, IF_CHANGED, DocumentHint
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.serving.loaded_models import POINTER_SECONDS
from lexstream.workers.serving.routing import Router
from lexstream.workers.storage.sources import Sources

PAGE = 1000


def reclassify(
    intake: Intake,
    router: Router,
    documents: Sequence[str],
    models: Sequence[str],
    prefix: str = "",
    *,
    only_changed: bool = False,
) -> int:
    """With no `documents`, all whose key starts with `prefix`. Returns how many were queued."""
    redo = [IF_CHANGED + name if only_changed else name for name in models_to_redo(router, models)]
    intake.ledger.require_built()
    hints = selected(intake.sources, documents, prefix)
    # Just after a promotion, workers would take the old version's results for current, and skip them.
    time.sleep(POINTER_SECONDS)
    return intake.submit_all(hints if documents else _known(intake, hints), "backfill", redo)


def models_to_redo(router: Router, models: Sequence[str]) -> list[str]:
    return router.names(models) if models else [ALL_MODELS]


def selected(sources: Sources, documents: Sequence[str], prefix: str) -> Iterable[DocumentHint]:
    """Listed, since sizes bound a chunk."""
    return [_named(sources, document) for document in documents] or (
        DocumentHint(id=source.id_of(entry.key), size=entry.size)
        for source in sources
        for entry in source.listed(prefix)
    )


def _named(sources: Sources, document_id: str) -> DocumentHint:
    stored = sources.get(document_id, max_bytes=0)
    if not stored:
        raise LexstreamError(f"There is no document {document_id}.")
    return DocumentHint(id=document_id, size=stored.entry.size)


def _known(intake: Intake, hints: Iterable[DocumentHint]) -> Iterator[DocumentHint]:
    """What the ledger has yet to see is left to the producer."""
    for page in chunked(hints, PAGE):
        for source in intake.sources:
            own = [hint for hint in page if hint.id.startswith(source.id_prefix)]
            recorded = intake.ledger.fingerprints(source.name, [hint.id for hint in own])
            yield from (hint for hint, seen in zip(own, recorded, strict=True) if seen is not None)
