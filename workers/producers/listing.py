"""Lists a source and submits what is new, changed or gone. It reads no object."""

import time
from array import array
from collections.abc import Iterator

from schemas.work import DocumentHint, Lane
from workers.errors import OutageError
from workers.producers.withdrawals import Withdrawals
from workers.queueing.intake import Intake
from workers.settings.work import Listing
from workers.storage.sources import DocumentSource, is_document
from workers.storage.store import Entry

PAGE = 1000
BULK = 100  # more fresh objects than this in a page are a bulk load, which live documents overtake
CLOCK_SLACK_SECONDS = 5
MAX_REST_SECONDS = 60


class Lister:
    def __init__(self, intake: Intake, source: DocumentSource, rules: Listing, poll_seconds: float) -> None:
        self.intake, self.ledger, self.source = intake, intake.ledger, source
        self.rules, self.poll_seconds = rules, poll_seconds
        self.fresh_since = 0.0
        self.left_some = False  # for a later pass, because the backlog was full

    def step(self) -> float:
        """One complete listing. Returns the seconds until the next, more if listing is slow."""
        started = time.time()
        self.left_some, listed, known = False, array("q"), 0
        for page in self._pages():
            ids = [self.source.id_of(entry.key) for entry in page]
            listed.extend(map(hash, ids))
            known += self._submit_changes(ids, page)
        Withdrawals(self.intake, self.source, self.rules).submit_missing(listed, known)
        self.fresh_since = started - self.source.settle_seconds - CLOCK_SLACK_SECONDS
        took = time.time() - started
        return max(self.poll_seconds, min(took * (1 if self.left_some else 10), MAX_REST_SECONDS))

    def _pages(self) -> Iterator[list[Entry]]:
        """What was listed before a failure is still submitted."""
        page: list[Entry] = []
        try:
            for entry in self.source.store.scan_readable(self.source.folder):
                if is_document(entry.key):
                    page.append(entry)
                if len(page) == PAGE:
                    yield page
                    page = []
        except OutageError:
            yield page
            raise
        yield page

    def _submit_changes(self, ids: list[str], page: list[Entry]) -> int:
        """Returns how many of the page's documents the ledger knows afterwards."""
        recorded = dict(zip(ids, self.ledger.fingerprints(self.source.name, ids), strict=True))
        changed = {
            id_: entry
            for id_, entry in zip(ids, page, strict=True)
            if entry.fingerprint != recorded[id_] and self.source.has_settled(entry)
        }
        fresh = [id_ for id_, entry in changed.items() if entry.modified >= self.fresh_since]
        live = fresh if len(fresh) <= BULK else []
        bulk = [id_ for id_ in changed if id_ not in live]
        submitted = [*self._submit(live, changed, "live"), *self._submit(bulk, changed, "backfill")]
        return len({id_ for id_, fingerprint in recorded.items() if fingerprint is not None}.union(submitted))

    def _submit(self, ids: list[str], entries: dict[str, Entry], lane: Lane) -> list[str]:
        fitting = ids[: self.ledger.room(lane)] if ids else []
        self.left_some |= len(fitting) < len(ids)
        self.intake.submit([self.hint(id_, entries[id_]) for id_ in fitting], lane)
        return fitting

    def hint(self, document_id: str, entry: Entry) -> DocumentHint:
        is_old = time.time() - entry.modified > self.rules.backfill_after_hours * 3600
        return DocumentHint(id=document_id, size=entry.size, fingerprint=entry.fingerprint, backfill=is_old)
