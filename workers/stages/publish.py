"""The last stage: fix each document's sequence, archive its results, then announce what the archive holds."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from typing import TypeVar

from lexstream.pipelines.classification.bounds import bounded_result
from lexstream.pipelines.classification.engine import Engine
from lexstream.pipelines.classification.verdict import Verdict
from lexstream.schemas.documents import Notice
from lexstream.schemas.results import Classification, event_id
from lexstream.schemas.work import ArchiveWrite, Chunk, PlannedWrite, StageReport
from lexstream.workers.archive.dead_letters import DeadLetter, DeadLetters
from lexstream.workers.archive.results import NO_MODEL, Archive, Saved, StoredResult, label_digest
from lexstream.workers.archive.timeline import note_related
from lexstream.workers.archive.versions import Versions
from lexstream.workers.decisions.history import History
from lexstream.workers.decisions.overlay import laid_over
from lexstream.workers.decisions.rulings import on_whole
from lexstream.workers.errors import NewerFormatError, ObjectRefusedError, StoreOutageError
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.queueing.shadow_queue import ShadowQueue
from lexstream.workers.stages.blobs import Blobs, PendingDocument
from lexstream.workers.stages.planning import slot_of
from lexstream.workers.subscriptions.announcer import Announcement, Announcer
from lexstream.workers.subscriptions.clues import note_changed_acts
from lexstream.workers.telemetry import metrics
from lexstream.workers.telemetry.model_metrics import observe_drift, observe_families

log = logging.getLogger(__name__)

Value = TypeVar("Value")
Results = list[StoredResult]


@dataclass
class PublishStage:
    """Turns a chunk's verdicts into results, archives them and announces them."""

    ledger: Ledger
    engine: Engine
    archive: Archive
    announcer: Announcer
    dead_letters: DeadLetters
    history: History
    shadow_queue: ShadowQueue | None = None  # if a route has a shadow model

    def __call__(self, chunk: Chunk) -> StageReport:
        """For a chunk that comes from the inference worker."""
        blobs = Blobs(self.ledger.redis, chunk)
        return self.decided(blobs.documents(), self._verdicts(blobs), chunk)

    def decided(
        self, documents: list[PendingDocument], verdicts: list[list[Verdict]], chunk: Chunk
    ) -> StageReport:
        results = [_drop_unchanged(each, results_of(each, self.engine, verdicts)) for each in documents]
        sequences = self.ledger.commit(chunk, [_planned_write(document) for document in documents])
        if sequences is None:
            return StageReport()
        for of_document, sequence in zip(results, sequences, strict=True):
            for result in of_document:
                result.sequence = sequence
                result.event_id = event_id(result.document.id, result.model_name, sequence)
        report = StageReport()
        saved = self._archive_what_can_be(list(zip(documents, results, strict=True)), report)
        note_related(self.ledger, (current for _, of_document in saved for current, _ in of_document))
        self.announcer.announce(
            [
                Announcement(current, replaced, in_doubt=document.is_in_doubt)
                for document, of_document in saved
                for current, replaced in of_document
            ]
        )
        untidy = [pair for pair in saved if pair[0].archived or _error(*pair)]
        self.archive.store.map(lambda pair: _alone(pair[0], lambda: self._tidy(*pair), report), untidy)
        if self.shadow_queue:
            self.shadow_queue.offer([document.info.id for document, _ in saved if _is_news(document)])
        metrics.observe_latency(chunk.lane, (each.since for each, _ in saved for _ in each.outcomes))
        outcomes = (outcome for document in documents for outcome in document.outcomes)
        observe_drift(self.engine.models, zip(outcomes, chain.from_iterable(results), strict=True))
        _report(saved, dict(zip((each.info.id for each in documents), sequences, strict=True)), report)
        return report

    def _verdicts(self, blobs: Blobs) -> list[list[Verdict]]:
        inference = blobs.inference()
        jobs = blobs.jobs() if inference.unfinished else []
        verdicts = self.engine.finish(jobs, inference)
        finished = [number for numbers, _ in inference.unfinished for number in numbers]
        observe_families(self.engine.models, [(jobs[number], verdicts[number]) for number in finished])
        return verdicts + blobs.decided()

    def _archive_what_can_be(
        self, work: list[tuple[PendingDocument, Results]], report: StageReport
    ) -> list[tuple[PendingDocument, list[Saved]]]:
        """All at once or, if that fails in a store that works, one by one."""
        try:
            return self._archive(work)
        except (ObjectRefusedError, NewerFormatError):
            pass
        except StoreOutageError:
            if not self.archive.store.works_apart_from(""):
                raise
        tried = self.archive.store.map(lambda one: _alone(one[0], lambda: self._archive([one]), report), work)
        return [archived[0] for archived in tried if archived]

    def _archive(
        self, work: list[tuple[PendingDocument, Results]]
    ) -> list[tuple[PendingDocument, list[Saved]]]:
        """What the archive now holds, by document."""
        owned = [(document, result) for document, results in work for result in results]
        for document, result in owned:
            if document.replaces_lost:
                result.followers = self.announcer.selective
            elif document.supersedes_modelless:
                for modelless in self.archive.current(document.info.id, [NO_MODEL]).values():
                    result.followers = self.announcer.followers(modelless)
        note_changed_acts([result for _, result in owned], Versions(self.archive), self.ledger)
        expected = [(result, slot_of(result.model) in document.archived) for document, result in owned]
        saved = iter(self.archive.save(expected, self.announcer.followers, self.history.keep))
        return [(document, list(islice(saved, len(results)))) for document, results in work]

    def _tidy(self, document: PendingDocument, saved: list[Saved]) -> None:
        info = document.info
        if document.supersedes_modelless:
            self.history.keep(list(self.archive.current(info.id, [NO_MODEL]).values()))
            self.archive.discard_modelless(info.id)
        error = _error(document, saved)
        if error:
            log.warning("Rejected (%s): %s", error.code, error.message, extra={"document": info.id})
            self.dead_letters.add(DeadLetter(document=info, error=error, at=datetime.now(UTC)))
        elif saved:
            self.dead_letters.remove(info.id)


def results_of(document: PendingDocument, engine: Engine, verdicts: list[list[Verdict]]) -> Results:
    """With its decisions laid over them. Until the ledger fixes their sequence, they have one as long."""
    outputs: dict[str, Classification] = {}

    def revise(model: str, output: Classification) -> Classification:
        if not document.rulings.get(model):
            return output
        outputs[model] = output
        return laid_over(document.rulings[model], output)

    results = []
    for result in engine.results(document, verdicts, time.time_ns() // 10**6, revise):
        news = document.news.get(slot_of(result.model))
        if news and result.type == "classified":
            news.add_to(result)
            result = bounded_result(result, engine.limits)
        slot = slot_of(result.model)
        ruling = on_whole(document.rulings.get(slot, []))
        removed = sorted(ruling.removed) if ruling and result.review and result.change else []
        stored = StoredResult(**vars(result), removed_labels=removed, model_output=outputs.get(slot))
        stored.wording = document.wording
        results.append(stored)
    return results


def _drop_unchanged(document: PendingDocument, results: Results) -> Results:
    """Returns the rest. After the commit, the ledger would remember a result that the archive lacks."""
    outcomes, kept = [], []
    for outcome, result in zip(document.outcomes, results, strict=True):
        stored = document.skip_if_labels.get(slot_of(outcome.model))
        if stored and stored == label_digest(result):
            document.keeps_labels |= result.type == "classified"
        else:
            outcomes.append(outcome)
            kept.append(result)
    document.outcomes = outcomes
    return kept


def _alone(document: PendingDocument, step: Callable[[], Value], report: StageReport) -> Value | None:
    """Takes a step for one document, which is postponed if the store fails it."""
    try:
        return step()
    except (StoreOutageError, NewerFormatError) as error:
        log.warning("Will try again: %s", error, extra={"document": document.info.id})
        report.postpone(document.info.id, error, refused=isinstance(error, ObjectRefusedError))
        return None


def _is_news(document: PendingDocument) -> bool:
    if document.change and document.change.change.repealed:
        return False  # a shadow model would score the notice
    return any(each.cause in ("new", "changed") and each.type != "withdrawn" for each in document.outcomes)


def _planned_write(document: PendingDocument) -> PlannedWrite:
    floor, slots = max(document.archived.values(), default=0), [slot_of(o.model) for o in document.outcomes]
    return PlannedWrite(id=document.info.id, token=document.token, floor=floor, models=slots)


def _error(document: PendingDocument, saved: list[Saved]) -> Notice | None:
    """Why the document is a dead letter, if it is one."""
    if document.keeps_labels or any(current.type == "classified" for current, _ in saved):
        return None
    return next((current.error for current, _ in saved if current.error), None)


def _report(
    saved: list[tuple[PendingDocument, list[Saved]]], sequences: dict[str, int], report: StageReport
) -> None:
    totals = Counter[str]()
    for document, of_document in saved:
        if document.info.id in report.causes:
            continue
        if any(current.sequence > sequences[document.info.id] for current, _ in of_document):
            report.deferred.append(document.info.id)  # the ledger was behind the archive: start over
            continue
        report.done[document.info.id] = document.fingerprint
        if document.refusal:
            report.postpone(document.info.id, document.refusal, refused=True)
        for result, _ in of_document:
            log.debug("Published as %s", result.type, extra={"document": document.info.id})
            if result.model:  # one without is discarded when it is superseded
                report.written = ArchiveWrite(result.key, result.sequence)
            labels = result.type, result.model_name or "", result.document.language or "", result.cause
            totals["|".join(labels)] += 1
    report.totals = dict(totals)
