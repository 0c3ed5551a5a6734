"""Tells the search index which results were just written, so that it need not list the store to find them.

lexstream:written  Stream: the keys of each announcement. It exists only while an index reads it.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from lexstream.workers.errors import OutageError

KEY = "lexstream:written"
KEPT_ENTRIES, KEPT_SECONDS = 500, 600


def note_written(redis: Any, keys: Iterable[str]) -> None:
    with suppress(OutageError):  # only a hint: the index also compares itself with the store
        redis.xadd(KEY, {"keys": "\n".join(keys)}, maxlen=KEPT_ENTRIES, approximate=False, nomkstream=True)


class WrittenKeys:
    """Follows the keys of the results that are announced."""

    def __init__(self, redis: Any) -> None:
        self.redis, self._position = redis, b""

    def next(self) -> list[str] | None:
        """The keys of the next announcements. None if some were missed, as at the start or after a wipe."""
        entries = self.redis.xrange(KEY, self._position, count=5) if self._position else []
        is_unbroken = bool(entries) and entries[0][0] == self._position
        self._position = entries[-1][0] if is_unbroken else self.redis.xadd(KEY, {"keys": ""})
        self.redis.expire(KEY, KEPT_SECONDS)
        return (
            [key for _, each in entries[1:] for key in each[b"keys"].decode().split()]
            if is_unbroken
            else None
        )
