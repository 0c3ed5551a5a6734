"""A subscription on a Redis stream. Each entry has one field, `json`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from redis import ResponseError

from workers.errors import OutageError
from workers.settings.subscriptions import Subscription

GROUP, CONSUMER = "lexstream", "cli"  # of `lexstream results`
KEPT_AFTER_READING = 1000  # a while, for a look with XRANGE


class StreamQueue:
    def __init__(self, subscription: Subscription, redis: Any) -> None:
        self.key, self.cap = subscription.address, subscription.cap
        self.redis = redis

    def backlog(self) -> int:
        """Results that a consumer group has yet to acknowledge."""
        length = self._length()
        groups = self.redis.xinfo_groups(self.key) if length else []
        behind = (length if group["lag"] is None else group["lag"] + group["pending"] for group in groups)
        return min(length, max(behind, default=length))

    def room(self) -> int:
        """How many more results fit under the cap."""
        length = self._length()
        if length > min(KEPT_AFTER_READING, self.cap // 4):
            length -= self._trim()
        return max(0, self.cap - length)

    def send(self, messages: Sequence[bytes]) -> None:
        self.redis.execute_all([("XADD", self.key, "*", "json", message) for message in messages])

    def receive(self, at_most: int, seconds: float) -> Iterator[bytes]:
        """Each message is acknowledged when the next is asked for."""
        with suppress(ResponseError):  # it exists, unless Redis was wiped
            self.redis.xgroup_create(self.key, GROUP, id="0", mkstream=True)
        for entry_id, fields in self._read("0", at_most) or self._read(">", at_most, seconds):
            if fields:
                yield fields[b"json"]
            self.redis.xack(self.key, GROUP, entry_id)

    def _length(self) -> int:
        try:
            return int(self.redis.xlen(self.key))
        except ResponseError as error:
            if not str(error).startswith("WRONGTYPE"):
                raise
            raise OutageError(
                f"{self.key} is no stream. If its transport was changed, delete that key from Redis."
            ) from error

    def _read(self, start: str, count: int, seconds: float | None = None) -> list[Any]:
        block = None if seconds is None else max(1, round(seconds * 1000))
        reply = self.redis.xreadgroup(GROUP, CONSUMER, {self.key: start}, count=count, block=block)
        return list(reply[0][1]) if reply else []

    def _trim(self) -> int:
        """Removes what every consumer group has acknowledged."""
        needed = [self._first_needed(group) for group in self.redis.xinfo_groups(self.key)]
        if not needed:
            return 0
        return int(self.redis.xtrim(self.key, minid="{}-{}".format(*min(needed)), approximate=False))

    def _first_needed(self, group: dict[str, Any]) -> tuple[int, int]:
        pending = self.redis.xpending(self.key, group["name"])["min"] if group["pending"] else None
        milliseconds, number = map(int, (pending or group["last-delivered-id"]).split(b"-"))
        return milliseconds, number if pending else number + 1
