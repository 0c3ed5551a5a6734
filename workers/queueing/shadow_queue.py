"""Documents that wait for a shadow model, in the list `lexstream:shadow`.

It is outside the ledger on purpose: what is lost here is only missing from a comparison.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lexstream.workers.errors import OutageError

KEY = "lexstream:shadow"
MOST_WAITING = 10_000  # past that, the oldest are dropped


class ShadowQueue:
    """Holds the ids of the latest published documents for the shadow worker."""

    def __init__(self, redis: Any) -> None:
        self.redis = redis

    def offer(self, document_ids: Sequence[str]) -> None:
        with suppress(OutageError):
            if document_ids:
                self.redis.execute_all([("LPUSH", KEY, *document_ids), ("LTRIM", KEY, 0, MOST_WAITING - 1)])

    def take(self) -> str | None:
        """Gone at once, so that a document on which the shadow crashes does not come back."""
        found = self.redis.rpop(KEY)
        return found.decode() if found else None

    def length(self) -> int:
        return int(self.redis.llen(KEY))
