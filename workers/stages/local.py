"""Classifies local files in one process, by the workers' own steps."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipelines.errors import RejectedError
from pipelines.reading import read_document
from pipelines.reading.ocr import tesseract
from pipelines.reading.rejections import check_limit
from schemas.documents import Document, Notice
from schemas.limits import Limits
from schemas.results import DocumentInfo, ModelInfo, Result
from workers.services import Services
from workers.stages.drafts import Batch, Draft, Outcome, build_result, decide
from workers.stages.routing import unrouted
from workers.state.folder import FolderStore, printable
from workers.state.sources import is_document


def classify_paths(services: Services, paths: Iterable[Path]) -> Iterator[Result]:
    """Routes see a file's path within the folder that was named, as they would within the inbox."""
    work, batch, drafts, size = services.settings.work, Batch(services.catalogue), [], 0
    for key, file in _files(paths):
        drafts.append(draft := _draft(services, batch, key, file))
        size += len(draft.document.text) if draft.document else 0
        if len(drafts) == work.chunk_documents or size > work.chunk_bytes:
            yield from _results(batch, drafts)
            batch, drafts, size = Batch(services.catalogue), [], 0
    yield from _results(batch, drafts)


def _files(paths: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for path in paths:
        if path.is_dir():
            folder = FolderStore(path)
            yield from (
                (entry.key, Path(folder.path(entry.key))) for entry in folder.scan() if is_document(entry.key)
            )
        else:
            yield path.name, path.absolute()


def _draft(services: Services, batch: Batch, key: str, file: Path) -> Draft:
    draft = Draft(info=DocumentInfo(id=printable(str(file))))
    reading = _read(file, draft, services.settings.limits)
    references = services.router.route("inbox", key, draft.info.language).values()
    if isinstance(reading, Document) and references:
        draft.outcomes = [batch.prepare(draft, reading, reference, "new") for reference in references]
        return draft
    error = reading if isinstance(reading, Notice) else unrouted(reading)
    models: list[ModelInfo | None] = [services.catalogue.current(reference).info for reference in references]
    draft.outcomes = [Outcome(type="rejected", cause="new", model=m, error=error) for m in models or [None]]
    return draft


def _read(file: Path, draft: Draft, limits: Limits) -> Document | Notice:
    try:
        check_limit(limits, "object_bytes", file.stat().st_size)
        data = file.read_bytes()
        draft.info.sha256 = hashlib.sha256(data).hexdigest()
        document = read_document(data, limits, ocr=tesseract)
    except RejectedError as rejection:
        return rejection.notice
    except OSError as error:
        return Notice(code="unreadable", message=f"Cannot read the file: {error.strerror or error}.")
    draft.take(document)
    return document


def _results(batch: Batch, drafts: list[Draft]) -> Iterator[Result]:
    verdicts, sequence = decide(batch.catalogue, batch.jobs), time.time_ns() // 1_000_000
    for draft in drafts:
        yield from (
            build_result(batch.catalogue, draft, outcome, verdicts, sequence) for outcome in draft.outcomes
        )
