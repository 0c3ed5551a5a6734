"""The CPU stage: read each document as it is now, and turn what is due into arrays."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple

from more_itertools import chunked

from lexstream.pipelines.acts.wording import wording_digest
from lexstream.pipelines.classification.engine import (
    Engine,
    InferenceJob,
    Outcome,
    PreparedDocument,
    Reading,
    read_bytes,
)
from lexstream.pipelines.errors import BundleError, NeedsOcrError
from lexstream.schemas.documents import Document, Limits, Notice
from lexstream.schemas.results import DocumentInfo
from lexstream.schemas.work import ALL_MODELS, Chunk, StageReport, WorkItem
from lexstream.workers.archive.results import Archive, is_decided
from lexstream.workers.decisions.records import DecidedIndex
from lexstream.workers.decisions.rulings import ContentHashes, text_hash
from lexstream.workers.errors import (
    LinkLeadsOutError,
    NewerFormatError,
    ObjectArchivedError,
    ObjectRefusedError,
    OutageError,
    StoreOutageError,
)
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.serving.routing import Router
from lexstream.workers.stages.blobs import PendingDocument
from lexstream.workers.stages.news import news_of, with_change
from lexstream.workers.stages.placing import Placer, ReadDocument, in_batches, replaced_files
from lexstream.workers.stages.planning import (
    DocumentState,
    is_up_to_date,
    plan,
    plan_withdrawal,
    slot_of,
    without_repeats,
)
from lexstream.workers.storage.sources import DocumentSource, Sources
from lexstream.workers.storage.store import Stored

log = logging.getLogger(__name__)

UNACCOUNTED_FOR = "?"  # a fingerprint that no object has
STATED = {"metadata", "version_date"}  # what a file says beside its wording


class LargeFileError(Exception):
    """Reading this file would hold up the documents behind it."""

    def __init__(self, size: int) -> None:
        self.size = size


class Fetched(NamedTuple):
    """A document's bytes and what the ledger knows of it, before it is read."""

    source: DocumentSource
    stored: Stored | None
    state: DocumentState
    refusal: ObjectRefusedError | None = None  # why `stored` is missing, if the object is not


class Prepared(NamedTuple):
    """A chunk's documents that are due a result, with their jobs. The report tells of the others."""

    report: StageReport
    documents: list[PendingDocument]
    jobs: list[InferenceJob]


@dataclass
class PrepareStage:
    """Compares each document of a chunk with its results, and prepares those that are due."""

    ledger: Ledger
    sources: Sources
    archive: Archive
    placer: Placer
    decided: DecidedIndex
    router: Router
    limits: Limits
    carry_over: bool
    ocr: Callable[..., list[str]] | None = None  # without it, slow reading is left to the OCR queue

    def __call__(self, chunk: Chunk) -> Prepared:
        report, unfetched = StageReport(), set(chunk.ids)
        documents: list[PendingDocument] = []
        jobs: list[InferenceJob] = []
        new_texts: dict[str, str] = {}  # of documents that are seen for the first time

        def read_all() -> Iterator[ReadDocument]:
            for item, fetched in self._fetch_all(self.ledger.items(chunk)):
                unfetched.remove(item.id)
                with _failing_alone(item.id, report):
                    found = self._read_if_due(item, fetched, new_texts)
                    if isinstance(found, ReadDocument):
                        yield found
                    else:
                        documents.append(found)

        for some in in_batches(read_all()):
            for read in self._placed(some, report):
                with _failing_alone(read.state.item.id, report):
                    self._inherit_decisions(read)
                    documents.append(self._planned(read, jobs))
        documents = [document for document in documents if _goes_on(document, report)]
        self.placer.versions.mark_replaced(mark for document in documents for mark in document.replaced)
        # These go round again, with their decisions. Asking for each as it is read would slow every document.
        adopted = self.decided.adopt(new_texts, self.router.models)
        documents = [document for document in documents if document.info.id not in adopted]
        report.deferred += [*unfetched, *adopted]
        return Prepared(report, documents, jobs)

    def redone(
        self, items: list[WorkItem], jobs: list[InferenceJob]
    ) -> Iterator[tuple[DocumentState, PendingDocument]]:
        """Prepares those that have results, for a dry run. The ledger is not touched."""
        fetch = partial(self._fetch, {item.id for item in items})
        for item, fetched in zip(items, self.archive.store.map(fetch, items), strict=True):
            if isinstance(fetched, Fetched) and not _is_at_rest(fetched):
                continue
            try:
                found = self._read_if_due(item, fetched, {})
                if isinstance(found, ReadDocument):
                    self.placer.try_out(found)
                    found = self._planned(found, jobs)
            except (ObjectRefusedError, NewerFormatError) as refusal:
                log.warning("Left out: %s", refusal)
            else:
                if isinstance(fetched, Fetched):
                    yield fetched.state, found

    def _placed(self, some: Sequence[ReadDocument], report: StageReport) -> list[ReadDocument]:
        """All at once or, if that fails, one by one. Returns those that did not fail."""
        try:
            self.placer.place(some)
        except Exception as error:
            if len(some) == 1:
                with _failing_alone(some[0].state.item.id, report):
                    raise
                return []
            if isinstance(error, StoreOutageError) and not self.archive.store.works_apart_from(""):
                raise
            in_order = sorted(some, key=lambda read: read.reading.info.version_date or date.min)
            return [placed for read in in_order for placed in self._placed([read], report)]
        return list(some)

    def _read_if_due(
        self, item: WorkItem, fetched: Fetched | Exception, new_texts: dict[str, str]
    ) -> ReadDocument | PendingDocument:
        if isinstance(fetched, Exception):
            raise fetched
        source, stored, state, refusal = fetched
        info = source.describe(item.id)
        if isinstance(refusal, LinkLeadsOutError):
            return self._linked(source, state, refusal)
        if refusal:
            return self._unread(source, state, refusal)
        if state.lost and not (self.sources.of(item.id) or item.gone or item.interrupted):
            return _pending(state, PreparedDocument(info=info), UNACCOUNTED_FOR)  # a move needs its proof
        if stored is None:
            return _withdrawal(state, info)
        if not source.has_settled(stored.entry):
            raise OutageError("The file is still being written.")
        route = partial(self.router.route, source.name, stored.entry.key.removeprefix(source.folder))
        if item.redo:
            state.served = self.router.names([])
        known = self._known(state)
        if known and is_up_to_date(state, route(known)):
            return _pending(state, PreparedDocument(info=info), stored.entry.fingerprint)
        info.sha256 = state.sha256
        reading = self._read(item, info, stored)._replace(stated=source.stated_relations(item.id))
        state.act = reading.info.act
        if isinstance(reading.content, Document) and state.decisions:
            state.content = ContentHashes.of(state.sha256, reading.content)
        elif isinstance(reading.content, Document) and not state.archived:
            new_texts[item.id] = text_hash(reading.content.text)
        return ReadDocument(state, reading, route(reading.info), stored.entry.fingerprint)

    def _inherit_decisions(self, read: ReadDocument) -> None:
        """A later version of an act gets what was decided on an earlier one under another name."""
        state, placement, content = read.state, read.state.placement, read.reading.content
        if placement is None or state.unchanged or not isinstance(content, Document):
            return
        if self.decided.inherit(state.act, placement.file, placement.record):
            state.decisions = self.decided.decisions.of(state.item.id)
            state.content = ContentHashes.of(state.sha256, content)

    def _planned(self, read: ReadDocument, jobs: list[InferenceJob]) -> PendingDocument:
        state, reading, routed, fingerprint = read
        if state.placement is None and isinstance(reading.content, Document):
            state.wording = wording_digest(reading.content, reading.info.model_dump_json(include=STATED))
        due = plan(state, routed)
        prepared = Engine(self.router.loaded).prepare(*with_change(state, reading, due.assignments), jobs)
        prepared.outcomes = without_repeats(state, prepared.outcomes)
        pending = _pending(state, prepared, fingerprint, due.token)
        pending.skip_if_labels, pending.rulings = due.skip_if_labels, state.rulings
        pending.news = news_of(state, [slot_of(outcome.model) for outcome in prepared.outcomes])
        return pending

    def _known(self, state: DocumentState) -> DocumentInfo | None:
        """What the latest result on this content says of the document, if the routes need no more."""
        latest = max(state.unchanged.values(), key=lambda old: old.sequence, default=None)
        if latest is None:
            return None
        # Results of earlier releases have no jurisdiction, even where the document shows one.
        is_in_doubt = self.router.goes_by_jurisdiction and latest.document.jurisdiction is None
        return None if is_in_doubt and state.item.redo else latest.document

    def _linked(self, source: DocumentSource, state: DocumentState, refusal: Exception) -> PendingDocument:
        """A link that leads out is rejected, whatever labels it has: they are of a text that is not ours."""
        info, key = source.describe(state.item.id), source.key_of(state.item.id)
        link = source.store.listed(key)
        if link is None:
            return _withdrawal(state, info).model_copy(update={"info": info})  # without the text's title
        state.item.redo = [ALL_MODELS]  # an earlier rejection may tell of the link's target
        routed = self.router.route(source.name, key.removeprefix(source.folder), info)
        reading = Reading(info, Notice(code="link_not_followed", message=str(refusal)))
        return self._planned(ReadDocument(state, reading, routed, link.fingerprint), [])

    def _unread(self, source: DocumentSource, state: DocumentState, refusal: Exception) -> PendingDocument:
        """A document whose object the store refuses is rejected for now. Labels that it has, it keeps."""
        prepared, key = PreparedDocument(info=source.describe(state.item.id)), source.key_of(state.item.id)
        labelled = [old.sequence for old in state.live.values() if old.type == "classified"]
        if state.item.gone and not source.store.listed(key):  # a policy may forbid even a missing key
            return _withdrawal(state, prepared.info)
        if labelled and isinstance(refusal, ObjectArchivedError) and not state.item.redo:
            entry = source.store.listed(key)
            if entry and entry.modified * 1000 <= min(labelled) and not state.item.interrupted:
                return _pending(state, prepared, entry.fingerprint)  # archived since, and not changed
        if labelled:
            pending = _pending(state, prepared, UNACCOUNTED_FOR)
        else:
            routed = self.router.route(source.name, key.removeprefix(source.folder), prepared.info)
            reading = Reading(prepared.info, Notice(code="unreadable", message=str(refusal)))
            pending = self._planned(ReadDocument(state, reading, routed, UNACCOUNTED_FOR), [])
        return pending.model_copy(update={"refusal": str(refusal)})

    def _read(self, item: WorkItem, info: DocumentInfo, stored: Stored) -> Reading:
        if item.crashes >= self.ledger.work.max_crashes:
            message = f"Work on this document crashed or hung {item.crashes} times."
            return Reading(info, Notice(code="quarantined", message=message))
        ocr = partial(self.ocr, within=info.sha256) if self.ocr else None
        return read_bytes(info, stored.data, stored.entry.size, self.limits, ocr)

    def _fetch_all(self, items: list[WorkItem]) -> Iterator[tuple[WorkItem, Fetched | Exception]]:
        """Stops early if the objects are far larger than the ledger was told, as after `reclassify`."""
        slowest = max(self.sources.inbox.store, self.archive.store, key=lambda store: store.parallel_requests)
        allowance = 2 * self.ledger.work.chunk_bytes
        fetch = partial(self._fetch, self.decided.candidates([item.id for item in items]))
        for some in chunked(items, slowest.parallel_requests):
            for item, fetched in zip(some, slowest.map(fetch, some), strict=True):
                if isinstance(fetched, Fetched) and fetched.stored:
                    allowance -= len(fetched.stored.data)
                yield item, fetched
            if allowance < 0:
                return

    def _fetch(self, maybe_decided: set[str], item: WorkItem) -> Fetched | Exception:
        """An error is returned, not raised, so that one forbidden object does not hold up its neighbours."""
        try:
            stored, refusal = self._get(item)
            is_read = stored and stored.entry.size <= self.limits.object_bytes
            sha256 = hashlib.sha256(stored.data).hexdigest() if stored and is_read else None
            found = self.archive.slots(item.id, item.models)
            archived = {slot: each.content for slot, each in found.items() if each.content}
            damaged = [slot for slot, each in found.items() if each.is_damaged]
            state = DocumentState(item, archived, sha256, damaged=damaged, carry_over=self.carry_over)
            if stored and (item.id in maybe_decided or any(map(is_decided, archived.values()))):
                state.decisions = self.decided.decisions.of(item.id)
        except Exception as error:
            return error
        return Fetched(self.sources.owner_of(item.id), stored, state, refusal)

    def _get(self, item: WorkItem) -> tuple[Stored | None, ObjectRefusedError | None]:
        limit = self.limits.object_bytes
        most = limit if self.ocr or item.large else min(limit, self.ledger.work.large_bytes)
        try:
            stored = self.sources.get(item.id, most)
        except ObjectRefusedError as refusal:
            return None, refusal
        if stored and most < stored.entry.size <= limit:
            raise LargeFileError(stored.entry.size)
        return stored, None


@contextmanager
def _failing_alone(document_id: str, report: StageReport) -> Iterator[None]:
    try:
        yield
    except NeedsOcrError:
        report.needs_ocr.append(document_id)
    except LargeFileError as large:
        report.large[document_id] = large.size
    except (OutageError, BundleError) as outage:
        if str(outage) not in report.causes.values():  # one outage fails a whole chunk alike
            log.warning("Will try again: %s", outage, extra={"document": document_id})
        report.postpone(document_id, outage, refused=isinstance(outage, ObjectRefusedError))
    except Exception:
        log.exception("Preparing failed", extra={"document": document_id})
        report.crashed.append(document_id)


def _goes_on(document: PendingDocument, report: StageReport) -> bool:
    """If it has nothing to publish, the report says what became of it."""
    if document.outcomes or document.supersedes_modelless:
        return True
    if document.refusal:
        report.postpone(document.info.id, document.refusal, refused=True)
    else:
        report.done[document.info.id] = document.fingerprint
    return False


def _is_at_rest(fetched: Fetched) -> bool:
    """It has results, and is not being written."""
    source, stored, state, _ = fetched
    return bool(state.live) and (stored is None or source.has_settled(stored.entry))


def _withdrawal(state: DocumentState, info: DocumentInfo) -> PendingDocument:
    due = plan_withdrawal(state)
    if due is None:
        return _pending(state, PreparedDocument(info=info), UNACCOUNTED_FOR)
    outcomes = [Outcome(type="withdrawn", cause="changed", model=state.model_of(slot)) for slot in due]
    known = [info, *(state.archived[slot].document for slot in due if slot in state.archived)]
    prepared = PreparedDocument(info=known[-1], outcomes=outcomes)
    return _pending(state, prepared, "", "withdrawn")


def _pending(
    state: DocumentState, prepared: PreparedDocument, fingerprint: str, token: str = ""
) -> PendingDocument:
    redone = {slot_of(outcome.model) for outcome in prepared.outcomes}
    if state.item.interrupted and state.lost:
        token += "+lost"  # the last attempt may have announced other results, so its sequence is spent
    return PendingDocument(
        **vars(prepared),
        fingerprint=fingerprint,
        wording=state.wording,
        token=token,
        since=state.item.since,
        interrupted=state.item.interrupted,
        replaces_lost=bool(state.lost),
        archived=dict.fromkeys(state.lost, 0) | {slot: old.sequence for slot, old in state.archived.items()},
        keeps_labels=any(old.labels for slot, old in state.live.items() if slot not in redone),
        replaced=replaced_files(state),
    )
