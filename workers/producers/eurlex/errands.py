"""The acts that are still to be fetched: one object each, named so that they list by when they are due."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import NamedTuple
from urllib.parse import quote

from pydantic import ValidationError

from schemas.eurlex import Errand, Kind
from workers.state.store import Store

log = logging.getLogger(__name__)

FOLDER = "cellar/errands/"
MAX_DELAY_SECONDS = 6 * 3600


class Queued(NamedTuple):
    key: str
    errand: Errand

    @property
    def due(self) -> datetime:
        return datetime.fromtimestamp(int(self.key.rpartition("/")[2].partition("-")[0]) / 1000, UTC)


class Errands:
    """An announcement that comes while its act is being fetched gets a key of its own, so none is lost."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._unreadable: set[str] = set()

    def add(self, errands: Sequence[Errand]) -> None:
        # A backfill has no time, so that asking for it again adds nothing.
        self.store.map(
            lambda errand: self._put(errand, 0 if errand.kind == "backfill" else time.time()), errands
        )

    def due(self, kind: Kind, at_most: int) -> list[Queued]:
        later = _stem(kind, time.time() + 0.001)
        keys = takewhile(
            lambda key: key < later, (entry.key for entry in self.store.scan(f"{FOLDER}{kind}/"))
        )
        return list(islice(filter(None, map(self._read, keys)), at_most))

    def postpone(self, queued: Queued, rest: Errand, first_delay: float) -> None:
        """The delay doubles. It ends on a multiple of itself, so that errands for one act merge."""
        delay = min(first_delay * 2 ** min(rest.attempts, 30), MAX_DELAY_SECONDS)
        key = self._put(
            rest.model_copy(update={"attempts": rest.attempts + 1}), (time.time() // delay + 1) * delay
        )
        if key != queued.key:
            self.finish(queued)

    def finish(self, queued: Queued) -> None:
        self.store.delete(queued.key)

    def __iter__(self) -> Iterator[Queued]:
        return filter(None, (self._read(entry.key) for entry in self.store.scan(FOLDER)))

    def _put(self, errand: Errand, due: float) -> str:
        name = "-".join([quote(errand.celex, safe="()"), *errand.languages])
        key = f"{_stem(errand.kind, due)}-{name}.json"
        self.store.put(key, errand.model_dump_json().encode())
        return key

    def _read(self, key: str) -> Queued | None:
        stored = None if key in self._unreadable else self.store.get(key)
        try:
            return Queued(key, Errand.model_validate_json(stored.data)) if stored else None
        except ValidationError:
            log.error("Skipping %s%s, which is corrupt or of a newer format", self.store.location, key)
            self._unreadable.add(key)
            return None


def _stem(kind: Kind, due: float) -> str:
    return f"{FOLDER}{kind}/{int(due * 1000):014d}"
