"""Lists a source and submits what is new, changed or gone. It reads no object."""

import threading
import time
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.errors import OutageError
from lexstream.workers.producers.withdrawals import Moves, Withdrawals
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.queueing.intake import Intake
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.settings.work import Listing
from lexstream.workers.storage.sources import DocumentSource, is_document
from lexstream.workers.storage.store import Entry

PAGE = 1000
BULK = 100  # more fresh objects than this in a page are a bulk load, which live documents overtake
CLOCK_SLACK_SECONDS = 5
MAX_REST_SECONDS = 60  # or ten times `poll_seconds`, if that is more
CHECK_SECONDS = 0.5
QUIET_SECONDS = 2  # a burst of changes has ended


class Lister:
    """Compares a source's listing with the ledger, and submits the differences."""

    def __init__(
        self,
        intake: Intake,
        source: DocumentSource,
        rules: Listing,
        poll_seconds: float,
        moves: Moves | None = None,
    ) -> None:
        self.intake, self.ledger, self.source = intake, intake.ledger, source
        self.rules, self.poll_seconds, self.moves = rules, poll_seconds, moves
        self.fresh_since = 0.0
        self.left: Counter[Lane] = Counter()  # for a later pass, because the lane was full
        self._submitting = threading.Lock()  # so that the listing and a watcher do not both submit a change

    def step(self) -> float:
        """One complete listing. Returns the seconds until the next, more if listing is slow."""
        started = time.time()
        self.left, listed, known = Counter(), array("q"), 0
        for page in self._pages():
            listed.extend(hash(self.source.id_of(entry.key)) for entry in page)
            known += self.submit_changes(page)
        is_done = Withdrawals(self.intake, self.source, self.rules).submit_missing(listed, known, self.moves)
        self.fresh_since = started - self.source.settle_seconds - CLOCK_SLACK_SECONDS
        slowed = (time.time() - started) * (1 if self.left else 10)
        rest = max(self.poll_seconds, min(slowed, max(MAX_REST_SECONDS, 10 * self.poll_seconds)))
        return rest if is_done else min(rest, MAX_REST_SECONDS)

    def submit_changes(self, entries: list[Entry]) -> int:
        """Returns how many of these documents the ledger knows afterwards."""
        with self._submitting:
            return self._submit_changes([self.source.id_of(entry.key) for entry in entries], entries)

    def has_room_again(self) -> bool:
        """Whether enough of what was left now fits to be worth a listing."""
        half = self.ledger.work.max_backlog / 2
        return any(self.ledger.room(lane) >= min(count, half) for lane, count in list(self.left.items()))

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
        recorded = dict(zip(ids, self.ledger.fingerprints(self.source.name, ids), strict=True))
        changed = {
            id_: entry
            for id_, entry in zip(ids, page, strict=True)
            if entry.fingerprint != recorded[id_] and self.source.has_settled(entry)
        }
        marked = self._marked_as_backfill(changed)
        fresh = [
            id_ for id_, entry in changed.items() if entry.modified >= self.fresh_since and id_ not in marked
        ]
        live = fresh if len(fresh) <= BULK else []
        bulk = [id_ for id_ in changed if id_ not in live]
        submitted = [*self._submit(live, changed, "live"), *self._submit(bulk, changed, "backfill", marked)]
        return len({id_ for id_, fingerprint in recorded.items() if fingerprint is not None}.union(submitted))

    def _marked_as_backfill(self, entries: dict[str, Entry]) -> set[str]:
        if not entries or self.source.name != "inbox":
            return set()
        controls = controls_in_force(self.ledger.redis)
        return {id_ for id_, entry in entries.items() if controls.is_backfill(entry.key, entry.modified)}

    def _submit(
        self, ids: list[str], entries: dict[str, Entry], lane: Lane, marked: Collection[str] = ()
    ) -> list[str]:
        fitting = ids[: self.ledger.room(lane)] if ids else []
        if len(fitting) < len(ids):
            self.left[lane] += len(ids) - len(fitting)
        hints = [self.hint(id_, entries[id_]) for id_ in fitting]
        for hint in hints:
            hint.backfill |= hint.id in marked
        self.intake.submit(hints, lane)
        return fitting

    def hint(self, document_id: str, entry: Entry) -> DocumentHint:
        is_old = time.time() - entry.modified > self.rules.backfill_after_hours * 3600
        return DocumentHint(id=document_id, size=entry.size, fingerprint=entry.fingerprint, backfill=is_old)


class ListingSchedule:
    """Lists after each rest, and sooner if a listing was requested, a full lane has room or Redis is back."""

    def __init__(self, lister: Lister, is_ready: Callable[[], bool]) -> None:
        self.lister, self.is_ready = lister, is_ready
        self.due = 0.0
        self.answered: int | None = None  # the request that the last listing followed

    def step(self) -> float:
        answered, self.answered = self.answered, None  # events may be lost in an outage, so one counts too
        if not self.is_ready():
            return CHECK_SECONDS
        request = self.lister.ledger.listing_request()
        if request != answered or time.monotonic() >= self.due or self.lister.has_room_again():
            rest = self.lister.step()
            self.due = time.monotonic() + rest
        self.answered = request
        return max(0, min(CHECK_SECONDS, self.due - time.monotonic()))


class ListingAfterBurst:
    """Requests one listing when a burst of changes has ended, or has lasted a minute.

    Listings during a mass deletion might each miss too few documents to put it on hold.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.first: float | None = None
        self.last = 0.0

    def note_change(self) -> None:
        self.last = time.monotonic()
        self.first = self.first or self.last

    def request_when_due(self) -> None:
        if self.first and time.monotonic() >= min(self.last + QUIET_SECONDS, self.first + MAX_REST_SECONDS):
            self.ledger.request_listing()
            self.first = None
