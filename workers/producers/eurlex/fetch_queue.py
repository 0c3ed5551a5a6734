"""What the EUR-Lex producer has yet to get: pending fetches, and the gaps in the feed.

Each is one object in the store. Fetches are named so that they list by when they are due.
"""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote

from more_itertools import chunked
from pydantic import ValidationError

from lexstream.schemas.eurlex import FetchKind, GapReason, PendingFetch
from lexstream.workers.errors import NewerFormatError, backoff
from lexstream.workers.settings.sources import Eurlex
from lexstream.workers.storage.records import READ_AT_ONCE, Records
from lexstream.workers.storage.store import Entry, Store

log = logging.getLogger(__name__)

FetchState = Literal["waiting", "failing", "set_aside"]

WAITING, SET_ASIDE = "cellar/errands/", "cellar/failed/"
# A key says enough to count the fetches without reading them, and to rebuild one that is damaged.
FETCH_KEY = re.compile(
    rf"(?:{WAITING}(?P<kind>\w+)/(?P<due>\d{{14}})-|{SET_ASIDE})"
    r"(?P<celex>[^a-z]+)(?P<languages>(?:-[a-z]{2})*)(?P<failing>\.failing)?\.json"
)
MAX_DELAY_SECONDS = 6 * 3600
GAPS = "cellar/gaps/"
GAP_KEY = re.compile(rf"{GAPS}(\d{{12}})-(\d{{12}})\.json")


class QueuedFetch(NamedTuple):
    """A pending fetch with its place in the store."""

    key: str
    fetch: PendingFetch
    due: datetime


class FetchQueue:
    """The acts that are still to be fetched.

    An announcement that comes while its act is being fetched gets a key of its own, so none is lost.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, PendingFetch)

    def add(self, fetches: Sequence[PendingFetch]) -> None:
        # A backfill has no time, so that asking for it again adds nothing.
        self.store.map(
            lambda fetch: self._put(fetch, 0 if fetch.kind == "backfill" else time.time()), fetches
        )

    def due(self, kind: FetchKind, at_most: int) -> list[QueuedFetch]:
        later = _stem(kind, time.time() + 0.001)
        entries = takewhile(lambda entry: entry.key < later, self.store.scan(f"{WAITING}{kind}/"))
        return list(islice(filter(None, map(self._read, entries)), at_most))

    def postpone(
        self, queued: QueuedFetch, rest: PendingFetch, first_delay: float, *, is_failing: bool
    ) -> None:
        """The delay doubles. It ends on a multiple of itself, so that fetches for one act merge."""
        delay = backoff(rest.attempts + 1, first_delay, MAX_DELAY_SECONDS)
        due, mark = (time.time() // delay + 1) * delay, ".failing" if is_failing else ""
        if self._put(rest.model_copy(update={"attempts": rest.attempts + 1}), due, mark) != queued.key:
            self.finish(queued)

    def finish(self, queued: QueuedFetch) -> None:
        self.store.delete(queued.key)

    def set_aside(self, fetch: PendingFetch, language: str, problem: str) -> None:
        one = fetch.model_copy(update={"languages": [language], "problem": problem})
        self.records.put(_set_aside_key(fetch.celex, language), one)

    def forget_set_aside(self, celex: str, language: str) -> None:
        self.store.delete(_set_aside_key(celex, language))

    def retry_set_aside(self) -> int:
        found = list(self.listed(SET_ASIDE))
        for queued in found:
            self.add([queued.fetch.model_copy(update={"attempts": 0, "failures": 0})])
            self.finish(queued)
        return len(found)

    def count(self) -> tuple[dict[FetchState, int], str | None]:
        """How many are in each state, and what is wrong with one that fails or was set aside."""
        counts, example = dict.fromkeys(get_args(FetchState), 0), None
        for folder in (WAITING, SET_ASIDE):
            for entry in self.store.scan(folder):
                key = FETCH_KEY.fullmatch(entry.key)
                if key:
                    state = "set_aside" if folder == SET_ASIDE else "failing" if key["failing"] else "waiting"
                    counts[state] += 1
                    example = example or (None if state == "waiting" else self._read(entry))
        return counts, f"{example.fetch.celex}: {example.fetch.problem}" if example else None

    def listed(self, folder: str) -> Iterator[QueuedFetch]:
        for entries in chunked(self.store.scan(folder), READ_AT_ONCE):
            yield from filter(None, self.store.map(self._read, entries))

    def __iter__(self) -> Iterator[QueuedFetch]:
        return self.listed(WAITING)

    def _read(self, entry: Entry) -> QueuedFetch | None:
        key = FETCH_KEY.fullmatch(entry.key)
        if not key:
            return None
        try:
            found = self.records.read(entry.key)
        except NewerFormatError as error:
            log.warning("Skipped: %s", error)
            return None
        fetch = _rebuilt(key, entry) if found.is_damaged else found.content
        due = datetime.fromtimestamp(int(key["due"] or 0) / 1000, UTC)
        return QueuedFetch(entry.key, fetch, due) if fetch else None

    def _put(self, fetch: PendingFetch, due: float, mark: str = "") -> str:
        key = f"{_stem(fetch.kind, due)}-{_name(fetch.celex, fetch.languages)}{mark}.json"
        self.records.put(key, fetch)
        return key


def _rebuilt(key: re.Match[str], entry: Entry) -> PendingFetch | None:
    fields = {
        "celex": key["celex"],
        "languages": key["languages"].split("-")[1:],
        "kind": key["kind"] or "update",
        "since": entry.modified,
        "problem": "Its record is damaged.",
    }
    with suppress(ValidationError):
        return PendingFetch.model_validate(fields)
    return None


def _name(celex: str, languages: list[str]) -> str:
    return "-".join([quote(celex, safe="()"), *languages])


def _set_aside_key(celex: str, language: str) -> str:
    return f"{SET_ASIDE}{_name(celex, [language])}.json"


def _stem(kind: FetchKind, due: float) -> str:
    return f"{WAITING}{kind}/{int(due * 1000):014d}"


class FeedGap(NamedTuple):
    """A time for which the feed is unread: a page kept failing, or the producer was stopped."""

    start: datetime
    end: datetime
    keys: tuple[str, ...]  # of the overlapping records that make it up


class FeedGaps:
    """The feed's gaps in the store. The times are in the key, so that a damaged record loses no gap."""

    def __init__(self, store: Store) -> None:
        self.store, self.reasons = store, Records(store, GapReason)

    def add(self, start: datetime, end: datetime, reason: str) -> str:
        key = f"{GAPS}{int(start.timestamp()):012d}-{int(end.timestamp()):012d}.json"
        self.reasons.put(key, GapReason(reason=reason))
        return key

    def merged(self) -> list[FeedGap]:
        gaps: list[FeedGap] = []
        for found in filter(None, (GAP_KEY.fullmatch(entry.key) for entry in self.store.scan(GAPS))):
            start, end = (datetime.fromtimestamp(int(seconds), UTC) for seconds in found.groups())
            if gaps and start <= gaps[-1].end:
                gaps[-1] = FeedGap(gaps[-1].start, max(end, gaps[-1].end), (*gaps[-1].keys, found[0]))
            else:
                gaps.append(FeedGap(start, end, (found[0],)))
        return gaps

    def reason(self, gap: FeedGap) -> str:
        return (self.reasons.get(gap.keys[-1]) or GapReason()).reason

    def close(self, gap: FeedGap, up_to: datetime) -> None:
        rest = self.add(up_to, gap.end, self.reason(gap)) if up_to < gap.end else None
        for key in gap.keys:
            if key != rest:
                self.store.delete(key)


class EurlexProgress(NamedTuple):
    """What the producer has yet to get, for `status`, `doctor` and the metrics."""

    fetches: dict[FetchState, int]
    problem: str | None  # of one fetch that fails, or was set aside
    gap_seconds: float

    def describe(self) -> str:
        counts = ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in self.fetches.items())
        gaps = f"; {self.gap_seconds / 3600:.1f} hours of the feed unread" if self.gap_seconds else ""
        return counts + gaps + (f". {self.problem}" if self.problem else "")


def read_progress(store: Store, settings: Eurlex) -> EurlexProgress:
    gaps = FeedGaps(store).merged() if settings.feed else []
    fetches, problem = FetchQueue(store).count()
    return EurlexProgress(fetches, problem, sum((gap.end - gap.start).total_seconds() for gap in gaps))
