"""Keeps the ledger and the store in step when either has lost something.

Nothing is repaired here. Documents are queued, and a worker compares each with its results.
"""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from more_itertools import chunked

from lexstream.schemas.decisions import Decision
from lexstream.schemas.work import ArchiveWrite, DocumentHint
from lexstream.workers.archive.results import CLOCK_SKEW_SECONDS, NO_MODEL, Archive, StoredResult, result_key
from lexstream.workers.archive.timeline import note_related
from lexstream.workers.decisions.records import DOCUMENTS, DecidedIndex, Decisions
from lexstream.workers.errors import NewerFormatError, RedisOutageError, StoreOutageError
from lexstream.workers.queueing.controls import RESTORED, copy_controls
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.storage.records import UNREADABLE, digest_path
from lexstream.workers.subscriptions.announcer import Announcement, Announcer

log = logging.getLogger(__name__)

RECALLED = "lexstream:recalled"
STEPS_PER_LEASE = 10
LEASES_BETWEEN_SEARCHES = 3  # for damaged results, since a listing is billed
SECONDS_A_RECORD = 0.1  # of further rest for each that stays unreadable, since each try is billed


class Reconciler:
    """Builds the ledger from the store, and notices when either has come back older."""

    def __init__(self, intake: Intake, archive: Archive, decisions: Decisions, announcer: Announcer) -> None:
        self.intake, self.ledger = intake, intake.ledger
        self.archive, self.decisions, self.announcer = archive, decisions, announcer
        self.decided, self._has_started = DecidedIndex(decisions, self.ledger.redis), False
        self._next_search = 0.0
        self._damaged: dict[str, str | None] = {}

    def step(self) -> float:
        if self.ledger.is_built():
            copy_controls(self.archive.store, self.ledger.redis)
            if not self._has_started:
                with suppress(RedisOutageError):  # it only frees memory sooner
                    self.ledger.drop_stray_blobs()
            if not (self._has_started and self.decided.is_complete()):
                self._learn_decisions()
            self._repair_older_ledger()
            self._repair_older_store()
            self._recall_former_inboxes()
            if time.monotonic() >= self._next_search:
                self._replace_damaged_results()
                rest = LEASES_BETWEEN_SEARCHES * self.ledger.work.lease_seconds
                self._next_search = time.monotonic() + rest
        return self.ledger.work.lease_seconds / STEPS_PER_LEASE

    def build_ledger(self) -> None:
        """On first start and after a wipe. Without fingerprints, the next listing has every object read."""
        if self.ledger.is_built():
            return
        marker = self.ledger.begin_building()
        copy_controls(self.archive.store, self.ledger.redis)
        self._learn_decisions()
        count = self._learn_results(since=0)
        self.ledger.finish_building(marker)
        if count:
            log.warning("Rebuilt the ledger from %d stored results, which will all be announced again", count)

    def retry_unreadable(self) -> float:
        """A step of its own: comes back to the records that a rebuild, a repair or a catch-up has skipped."""
        store, left = self.archive.store, 0
        for note in store.scan(UNREADABLE) if self.ledger.is_built() else ():
            try:
                self._make_up_for(note.key.removeprefix(UNREADABLE))
            except (NewerFormatError, StoreOutageError):
                left += 1
            else:
                store.delete(note.key)
        return LEASES_BETWEEN_SEARCHES * self.ledger.work.lease_seconds + SECONDS_A_RECORD * left

    def _make_up_for(self, key: str) -> None:
        """Raises while the record cannot be read. Its document may have changed or gone meanwhile."""
        if key.startswith("results/"):
            result = self.archive.records.get(key)
            if result:
                self.ledger.restore([self._memory_of(result)])
                note_related(self.ledger, [result])
                self.announcer.announce([Announcement(result)])
                self._queue([result.document.id])
        elif key.startswith(DOCUMENTS):
            decision = self.decisions.records.get(key)
            if decision:
                self._queue_decided([decision])
        else:
            self.archive.store.get(key)

    def _repair_older_ledger(self) -> None:
        """What happened after Redis's copy was made is in the store, and only there."""
        older = self.ledger.older_copy()
        if older:
            count = self._learn_results(older.since, queue=True)
            self._learn_decisions()
            self._queue_decided(self.decisions.since(older.since / 1000 - CLOCK_SKEW_SECONDS))
            self.ledger.request_listing()
            self.ledger.older_copy(repaired=older)
            if count:
                log.warning("Redis came back without %d results, which will be announced again", count)

    def _repair_older_store(self) -> None:
        """Only the ledger knows of the results that a restored store has lost, and subscribers still hold."""
        writes = self.ledger.recent_writes()
        if self.archive.store.get(RESTORED):
            self.ledger.mark_store_older(True)
            self.ledger.forget_writes(writes)
            self.archive.store.delete(RESTORED)
        elif any(self.archive.store.map(self.archive.lacks, list(writes.values()))):
            if not any(self.archive.store.scan("results/")):
                raise StoreOutageError(
                    f"{self.archive.store.location} has lost all results. "
                    "Restore it, or empty Redis to start anew."
                )
            self.ledger.mark_store_older(True)
            self.ledger.forget_writes(writes)
        else:
            self.ledger.forget_writes(list(writes)[:-1])
        if self.ledger.is_store_older():
            log.warning("The store was restored or has lost results, so every document is compared again")
            self._learn_decisions()
            self._learn_results(since=0)
            self._queue(self.ledger.documents_with_results())
            self.ledger.request_listing()
            self.ledger.mark_store_older(False)

    def _recall_former_inboxes(self) -> None:
        """Earlier releases struck a former inbox's documents off the ledger without withdrawing them."""
        sources, ledger = self.intake.sources, self.ledger
        if ledger.redis.get(RECALLED) == sources.inbox.id_prefix.encode():
            return
        for some in chunked((id_ for id_ in ledger.documents_with_results() if not sources.of(id_)), 500):
            known = ledger.fingerprints(sources.inbox.name, some)
            struck_off = [id_ for id_, fingerprint in zip(some, known, strict=True) if fingerprint is None]
            keys = [result_key(id_, slot) for id_ in struck_off for slot in ledger.slots_of(id_)]
            memories = [self._memory_of(result) for _, result in self.archive.records.each(keys)]
            if memories:
                ledger.restore(memories)
                ledger.request_listing()
        ledger.redis.set(RECALLED, sources.inbox.id_prefix)

    def _replace_damaged_results(self) -> None:
        """A result's key is a hash, so its document is searched for in the ledger."""
        damaged = self.archive.damaged()
        new = {key.split("/", 2)[-1] for key, _ in damaged.items() - self._damaged.items()}
        if new:
            known = self.ledger.documents_with_results()
            self._queue(id_ for id_ in known if f"{digest_path(id_)}.json" in new)
        self._damaged = damaged

    def _learn_decisions(self) -> None:
        self.decisions.places.note_inbox()
        self.decisions.migrate()
        if not self.decided.is_complete():  # after an upgrade, decisions may bear on results in new ways
            self._queue_decided(self.decisions.since(0))
        self.decided.fill()
        self._has_started = True

    def _queue_decided(self, decisions: Iterable[Decision]) -> None:
        """A ledger that is being built takes nothing, and has every document read anyway."""
        ids = set()
        for decision in decisions:
            self.decisions.note_text(decision)  # the releases noted only the last document with each text
            ids.add(self.decisions.places.ids_of(decision.document_id)[0])
        if self.ledger.is_built():
            self._queue(ids)

    def _learn_results(self, since: int, *, queue: bool = False) -> int:
        """Tells the ledger of the results from that sequence on, has them announced, and counts them."""
        count, newest = 0, ArchiveWrite("", 0)
        for some in chunked(self.archive.scan(since_sequence=since), 500):
            self.ledger.restore([self._memory_of(result) for _, result in some])
            note_related(self.ledger, (result for _, result in some))
            self._queue(result.document.id for _, result in some if queue)
            writes = (ArchiveWrite(key, result.sequence) for key, result in some if result.model)
            count, newest = count + len(some), max([newest, *writes], key=lambda write: write.sequence)
        if newest.key:
            self.ledger.note_write(newest)
        if count:
            queued = [each.name for each in self.announcer.subscriptions if each.has_queue]
            self.announcer.undelivered.add(dict.fromkeys(queued, since))
        return count

    def _memory_of(self, result: StoredResult) -> dict[str, str | int]:
        source = None if result.type == "withdrawn" else self.intake.sources.owner_of(result.document.id)
        memory: dict[str, str | int] = {"id": result.document.id, "sequence": result.sequence}
        return memory | {"model": result.model_name or NO_MODEL} | ({"source": source.name} if source else {})

    def _queue(self, ids: Iterable[str]) -> None:
        self.intake.submit_all((DocumentHint(id=id_) for id_ in ids), "backfill")
