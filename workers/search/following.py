"""Keeps the search index equal to the store: at once by the workers' hints, and by comparing the two."""

import time
from collections.abc import Callable, Iterator, Sequence

from more_itertools import chunked

from lexstream.workers.archive.results import Archive, StoredResult, WrittenKeys, result_key
from lexstream.workers.errors import OutageError
from lexstream.workers.search.index import SearchIndex
from lexstream.workers.storage.records import Versioned

PAGE = 1000
POLL_SECONDS = 0.2
# The least rest between comparisons, with hints and without. A bucket's listings are billed.
FOLDER_SECONDS, BUCKET_SECONDS = (5, 1), (300, 30)
COMPARING_SHARE, ERASING_SHARE = 0.01, 0.05  # of the time, at most
BUSY_DOCUMENTS, BUSY_SHARE = 500, 0.02  # while so many wait for the workers, the index takes this share
HURRY_SECONDS = 60  # but not for this long after a caller has needed it whole


class IndexFollower:
    """Brings the index up to date in small steps, and yields to busy workers."""

    def __init__(
        self, index: SearchIndex, archive: Archive, hints: WrittenKeys, unfinished: Callable[[], int]
    ) -> None:
        self.index, self.archive, self.hints, self.unfinished = index, archive, hints, unfinished
        self._rests = BUCKET_SECONDS if archive.store.parallel_requests > 1 else FOLDER_SECONDS
        self._comparison: Iterator[None] | None = None
        self._has_missed_hints, self._has_hints = True, False
        self._is_catching_up = False
        self._compared_at = self._listing_seconds = self._erase_at = 0.0
        self._unread: list[str] = []
        self._owed_rest = 0.0

    def step(self) -> float:
        """Returns the seconds to rest. After an outage, the next step goes on from there."""
        started, is_busy = time.process_time(), self._read_hints()
        if is_busy and self._owed_rest > 0 and not self._is_needed():
            self._tell_whether_behind()
            self._owed_rest -= POLL_SECONDS
            return POLL_SECONDS
        had_news = bool(self._unread)
        self.index.is_behind |= self._has_missed_hints or len(self._unread) > PAGE
        self._refresh(self._unread[:PAGE])
        del self._unread[:PAGE]
        if self._comparison is None and self._is_comparison_due():
            self._is_catching_up = self._has_missed_hints
            self._has_missed_hints, self._comparison = False, self._compare()
        self._go_on_comparing()
        self._tell_whether_behind()
        self._erase_if_due()
        self._owed_rest = (time.process_time() - started) / BUSY_SHARE if is_busy else 0
        return 0 if had_news or self._comparison else POLL_SECONDS

    def _is_needed(self) -> bool:
        needed_at = self.index.needed_at
        return needed_at is not None and time.monotonic() < needed_at + HURRY_SECONDS

    def _tell_whether_behind(self) -> None:
        self.index.is_behind = self._has_missed_hints or self._is_catching_up or bool(self._unread)

    def _read_hints(self) -> bool:
        """Returns whether the workers are busy."""
        try:
            if len(self._unread) < PAGE:
                keys = self.hints.next()
                self._has_missed_hints |= keys is None or not self._has_hints
                self._unread += keys or []
            self._has_hints = True
            return self.unfinished() >= BUSY_DOCUMENTS
        except OutageError:
            self._has_hints = False
            return False

    def _is_comparison_due(self) -> bool:
        rest = max(self._rests[not self._has_hints], self._listing_seconds / COMPARING_SHARE)
        return (
            self._has_missed_hints
            or time.monotonic() > self._compared_at + rest
            or not self.index.is_complete()
        )

    def _go_on_comparing(self) -> None:
        try:
            next(self._comparison or iter(()))
        except StopIteration:
            self._comparison, self._is_catching_up = None, False
        except BaseException:
            self._comparison, self._has_missed_hints = None, True
            raise

    def _compare(self) -> Iterator[None]:
        """Yields after each page, so that news does not wait for it."""
        listed, seconds, started = set[int](), 0.0, time.monotonic()
        first: list[str] = []
        for page in chunked(self.archive.store.scan("results/"), PAGE):
            keys = [entry.key for entry in page]
            known = self.index.known(keys)
            seconds += time.monotonic() - started
            changed = [e.key for e in page if known.get(e.key, (0, None))[1] != e.fingerprint]
            if changed:
                self._refresh(changed)
                known = self.index.known(keys)
            listed.update(number for number, _ in known.values())
            first = first or list(known)
            yield
            started = time.monotonic()
        after = 0
        while rows := self.index.numbered_keys(after, 10 * PAGE):
            # These are gone, or newer than the listing.
            self._refresh([key for number, key in rows if number not in listed])
            after = rows[-1][0]
            yield
        if not first or self.index.known(first):  # otherwise the file was deleted meanwhile
            self.index.mark_complete()
        self._compared_at, self._listing_seconds = time.monotonic(), seconds

    def _refresh(self, keys: Sequence[str]) -> None:
        if not keys:
            return
        found = dict(zip(keys, self.archive.store.map(self._read, keys), strict=True))
        # A result without a model is deleted just after its successor is announced.
        modelless = [result_key(r.document.id, None) for r, _ in found.values() if r and r.model]
        superseded = self.index.known(modelless).keys() - found.keys()
        self.index.update(found | dict.fromkeys(superseded, Versioned()))

    def _read(self, key: str) -> Versioned[StoredResult]:
        return self.archive.records.read_or_skip(key) or Versioned()

    def _erase_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._erase_at:
            self.index.erase_old_words()
            self._erase_at = started + (time.monotonic() - started) / ERASING_SHARE
