"""The acts that are still to be fetched: one object each, named so that they list by when they are due."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import NamedTuple
from urllib.parse import quote

from schemas.eurlex import FetchKind, PendingFetch
from workers.retrying import backoff
from workers.storage.records import Records
from workers.storage.store import Store

FOLDER = "cellar/errands/"
MAX_DELAY_SECONDS = 6 * 3600


class QueuedFetch(NamedTuple):
    key: str
    fetch: PendingFetch

    @property
    def due(self) -> datetime:
        return datetime.fromtimestamp(int(self.key.rpartition("/")[2].partition("-")[0]) / 1000, UTC)


class FetchQueue:
    """An announcement that comes while its act is being fetched gets a key of its own, so none is lost."""

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, Records(store, PendingFetch)

    def add(self, fetches: Sequence[PendingFetch]) -> None:
        # A backfill has no time, so that asking for it again adds nothing.
        self.store.map(
            lambda fetch: self._put(fetch, 0 if fetch.kind == "backfill" else time.time()), fetches
        )

    def due(self, kind: FetchKind, at_most: int) -> list[QueuedFetch]:
        later = _stem(kind, time.time() + 0.001)
        keys = takewhile(
            lambda key: key < later, (entry.key for entry in self.store.scan(f"{FOLDER}{kind}/"))
        )
        return [QueuedFetch(*found) for found in islice(self.records.each(keys, at_once=1), at_most)]

    def postpone(self, queued: QueuedFetch, rest: PendingFetch, first_delay: float) -> None:
        """The delay doubles. It ends on a multiple of itself, so that fetches for one act merge."""
        delay = backoff(rest.attempts + 1, first_delay, MAX_DELAY_SECONDS)
        key = self._put(
            rest.model_copy(update={"attempts": rest.attempts + 1}), (time.time() // delay + 1) * delay
        )
        if key != queued.key:
            self.finish(queued)

    def finish(self, queued: QueuedFetch) -> None:
        self.store.delete(queued.key)

    def __iter__(self) -> Iterator[QueuedFetch]:
        return map(QueuedFetch._make, self.records.each(entry.key for entry in self.store.scan(FOLDER)))

    def _put(self, fetch: PendingFetch, due: float) -> str:
        name = "-".join([quote(fetch.celex, safe="()"), *fetch.languages])
        key = f"{_stem(fetch.kind, due)}-{name}.json"
        self.records.put(key, fetch)
        return key


def _stem(kind: FetchKind, due: float) -> str:
    return f"{FOLDER}{kind}/{int(due * 1000):014d}"
