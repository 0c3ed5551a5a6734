"""The last stage: fix each document's sequence, archive its results, then announce what the archive holds."""

import logging
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from pipelines.classification.engine import Engine
from schemas.documents import Notice
from schemas.work import ArchiveWrite, Chunk, PlannedWrite, StageReport
from workers.queueing.ledger import Ledger
from workers.results.announcer import Announcement, Announcer
from workers.results.archive import NO_MODEL, Archive, Saved, StoredResult, result_key
from workers.results.corrections import Corrections
from workers.results.dead_letters import DeadLetter, DeadLetters
from workers.stages.blobs import Blobs, PendingDocument
from workers.stages.planning import slot_of
from workers.telemetry import metrics
from workers.telemetry.model_metrics import observe_drift

log = logging.getLogger(__name__)


@dataclass
class PublishStage:
    ledger: Ledger
    engine: Engine
    archive: Archive
    announcer: Announcer
    dead_letters: DeadLetters
    corrections: Corrections

    def __call__(self, chunk: Chunk) -> StageReport:
        blobs = Blobs(self.ledger.redis, chunk)
        documents = blobs.documents()
        outcomes = [outcome for document in documents for outcome in document.outcomes]
        verdicts = blobs.verdicts() if any(outcome.reference for outcome in outcomes) else []
        sequences = self.ledger.commit(chunk, [_planned_write(document) for document in documents])
        if sequences is None:
            return StageReport()
        results = [
            StoredResult(**vars(result))
            for document, sequence in zip(documents, sequences, strict=True)
            for result in self.engine.results(document, verdicts, sequence)
        ]
        saved = list(zip(documents, self._archive(documents, results), strict=True))
        self.announcer.announce(
            [
                Announcement(current, replaced, in_doubt=document.is_in_doubt)
                for document, of_document in saved
                for current, replaced in of_document
            ]
        )
        untidy = [pair for pair in saved if pair[0].archived or _error(*pair)]
        self.archive.store.map(lambda pair: self._tidy(*pair), untidy)
        metrics.observe_latency(chunk.lane, (each.since for each in documents for _ in each.outcomes))
        observe_drift(self.engine.models, zip(outcomes, results, strict=True))
        return _report(saved, sequences)

    def _archive(self, documents: list[PendingDocument], results: list[StoredResult]) -> list[list[Saved]]:
        """What the archive now holds, by document."""
        owned = list(zip((each for each in documents for _ in each.outcomes), results, strict=True))
        for document, result in owned:
            if document.replaces_lost:
                result.followers = self.announcer.selective
            elif document.supersedes_modelless:
                for modelless in self.archive.current(document.info.id, [NO_MODEL]).values():
                    result.followers = self.announcer.followers(modelless)
        expected = [(result, slot_of(result.model) in document.archived) for document, result in owned]
        saved = iter(self.archive.save(expected, self.announcer.followers))
        return [list(islice(saved, len(document.outcomes))) for document in documents]

    def _tidy(self, document: PendingDocument, saved: list[Saved]) -> None:
        info = document.info
        if document.supersedes_modelless:
            self.archive.discard_modelless(info.id)
        for outcome in document.outcomes:
            if slot_of(outcome.model) in document.was_corrected and not outcome.corrected:
                self.corrections.remove(info.id, slot_of(outcome.model))
        if error := _error(document, saved):
            log.warning("Rejected (%s): %s", error.code, error.message, extra={"document": info.id})
            self.dead_letters.add(DeadLetter(document=info, error=error, at=datetime.now(UTC)))
        elif saved:
            self.dead_letters.remove(info.id)


def _planned_write(document: PendingDocument) -> PlannedWrite:
    floor, slots = max(document.archived.values(), default=0), [slot_of(o.model) for o in document.outcomes]
    return PlannedWrite(id=document.info.id, token=document.token, floor=floor, models=slots)


def _error(document: PendingDocument, saved: list[Saved]) -> Notice | None:
    """Why the document is a dead letter, if it is one."""
    if document.keeps_labels or any(current.type == "classified" for current, _ in saved):
        return None
    return next((current.error for current, _ in saved if current.error), None)


def _report(saved: list[tuple[PendingDocument, list[Saved]]], sequences: list[int]) -> StageReport:
    report, totals = StageReport(), Counter[str]()
    for (document, of_document), sequence in zip(saved, sequences, strict=True):
        if any(current.sequence > sequence for current, _ in of_document):
            report.deferred.append(document.info.id)  # the ledger was behind the archive: start over
            continue
        report.done[document.info.id] = document.fingerprint
        for result, _ in of_document:
            log.debug("Published as %s", result.type, extra={"document": document.info.id})
            if result.model:  # one without is discarded when it is superseded
                report.written = ArchiveWrite(
                    result_key(document.info.id, result.model.name), result.sequence
                )
            labels = result.type, result.model_name or "", result.document.language or "", result.cause
            totals["|".join(labels)] += 1
    report.totals = dict(totals)
    return report
