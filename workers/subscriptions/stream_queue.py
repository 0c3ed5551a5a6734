"""A subscription on a Redis stream. Each entry has one field, `json`.

lexstream:passed-over:<name>  Hash: consumer group -> where it stood when entries were removed ahead of it.
lexstream:held                Hash: subscription -> its bytes when last measured, plus all added since.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from redis import ResponseError
from redis.exceptions import NoPermissionError

from lexstream.workers.errors import OutageError
from lexstream.workers.settings.subscriptions import Subscription

log = logging.getLogger(__name__)

HELD, PASSED_OVER = "lexstream:held", "lexstream:passed-over:"
GROUP, CONSUMER = b"lexstream", "cli"  # of `lexstream results --consume`
KEPT_AFTER_READING = 1000  # a while, for a look with XRANGE
COUNTED_ENTRIES = 5  # a backlog below this is counted, not taken from Redis
AWAY_MS, COMMAND_AWAY_MS = 30_000, 3_000  # a group that has not read for so long is not waited for

# Deletes the entries up to ARGV[1], except those that one of the groups ARGV[2...] has yet to acknowledge.
REMOVE_READ = """#!lua flags=allow-oom
local pending, start = {}, '-'
for number = 2, #ARGV do
  for _, entry in ipairs(redis.call('XPENDING', KEYS[1], ARGV[number], '-', ARGV[1], 1000000)) do
    pending[entry[1]] = true
  end
end
repeat
  local entries = redis.call('XRANGE', KEYS[1], start, ARGV[1], 'COUNT', 100)
  for _, entry in ipairs(entries) do
    if not pending[entry[1]] then redis.call('XDEL', KEYS[1], entry[1]) end
    start = '(' .. entry[1]
  end
until #entries < 100
"""
WITH_KEY = """
local found = {}
for _, name in ipairs(cjson.decode(ARGV[2])) do
  if redis.call('EXISTS', ARGV[1] .. name) == 1 then found[#found + 1] = name end
end
return found
"""
PLAIN_BACKLOGS = """
local function backlog(stream)
  local length = redis.pcall('XLEN', stream)
  if type(length) ~= 'number' then return false end
  local groups = length > 0 and redis.call('XINFO', 'GROUPS', stream) or {}
  for _, listed in ipairs(groups) do
    local group = {}
    for number = 1, #listed, 2 do group[listed[number]] = listed[number + 1] end
    if group.pending ~= 0 or group.lag ~= 0 then return false end
  end
  return #groups > 0 and 0 or length
end
local backlogs = {}
for number, stream in ipairs(cjson.decode(ARGV[1])) do backlogs[number] = backlog(stream) end
return backlogs
"""
Group = dict[str, Any]


class Room(NamedTuple):
    """How much more a subscription's queue may take."""

    entries: int
    size: int  # in bytes

    @property
    def is_left(self) -> bool:
        return self.entries > 0 and self.size > 0

    def less(self, entries: int, size: int) -> "Room":
        return Room(self.entries - entries, self.size - size)

    def fitting(self, messages: Sequence[bytes]) -> Sequence[bytes]:
        """The last may reach past the limit in bytes, so that no result is too large ever to be sent."""
        starts = accumulate(map(len, messages[:-1]), initial=0)
        return messages[: max(0, min(self.entries, sum(start < self.size for start in starts)))]


class StreamQueue:
    """A subscription's stream, from which only what every consumer group has read is removed."""

    def __init__(self, subscription: Subscription, redis: Any) -> None:
        self.name, self.key, self.redis = subscription.name, subscription.address, redis
        self.cap = Room(subscription.cap, subscription.cap_bytes)
        self.passed_over = PASSED_OVER + subscription.name

    def backlog(self) -> int:
        """Results that a consumer group has yet to acknowledge."""
        length = self._length()
        groups = self._groups() if length else []
        away = self.redis.hkeys(self.passed_over)
        behind = (self._unacknowledged(group, length) for group in groups if group["name"] not in away)
        return min(length, max(behind, default=length))

    def room(self) -> Room:
        length, size = self._held()
        if length > min(KEPT_AFTER_READING, self.cap.entries // 4) or size > self.cap.size // 4:
            self._trim()
            length, size = self._held()
        if length and (length >= self.cap.entries // 2 or size >= self.cap.size // 2):
            self._remove_read(length)
            length, size = self._held()
        if length:
            self.redis.hset(HELD, self.name, size)
        return self.cap.less(length, size)

    def tidy(self) -> None:
        """Removes what has been read, and measures the rest."""
        self._trim()
        self.room()

    def send(self, messages: Sequence[bytes]) -> None:
        if messages:
            added = [("XADD", self.key, "*", "json", message) for message in messages]
            self.redis.execute_all([*added, ("HINCRBY", HELD, self.name, sum(map(len, messages)))])

    def receive(self, at_most: int, seconds: float, group: bytes = GROUP) -> Iterator[bytes]:
        """Each message is acknowledged when the next is asked for."""
        self._join(group)
        if group == GROUP and self.redis.hdel(self.passed_over, GROUP):
            log.warning(
                "Results that others read meanwhile are gone. `lexstream results replay` sends them again."
            )
        for entry_id, fields in self._read(group, "0", at_most) or self._read(group, ">", at_most, seconds):
            if fields:
                yield fields[b"json"]
            self.acknowledge(group, [entry_id])

    def start_of_look(self, looked: bytes) -> bytes:
        """Where a look goes on: after `looked`, and after what the command has consumed."""
        consumed = [group["last-delivered-id"] for group in self._groups() if group["name"] == GROUP]
        return max([looked, *consumed], key=entry_position)

    def take(self, group: bytes, at_most: int, seconds: float | None) -> dict[bytes, bytes]:
        """New messages by their entries' ids, for a reader that acknowledges them in any order."""
        return {entry_id: fields[b"json"] for entry_id, fields in self._read(group, ">", at_most, seconds)}

    def taken(self, group: bytes) -> list[bytes]:
        """The ids of the entries that were taken and not acknowledged. A reader asks this first."""
        self._join(group)
        return [each["message_id"] for each in self.redis.xpending_range(self.key, group, "-", "+", 10**9)]

    def message(self, entry_id: bytes) -> bytes | None:
        return next((fields[b"json"] for _, fields in self.redis.xrange(self.key, entry_id, entry_id)), None)

    def acknowledge(self, group: bytes, entry_ids: Iterable[bytes]) -> None:
        self.redis.xack(self.key, group, *entry_ids)

    def close(self) -> None:
        self.redis.close()

    def erase(self, is_unwanted: Callable[[bytes], bool]) -> bool:
        """Deletes messages, read or not. Returns whether that can be done here."""
        start = b"-"
        while self._length() and (entries := self.redis.xrange(self.key, start, count=500)):
            unwanted = [id_ for id_, fields in entries if is_unwanted(fields.get(b"json", b""))]
            if unwanted:
                self.redis.xdel(self.key, *unwanted)
            start = b"(" + entries[-1][0]
        return True

    def returned_groups(self) -> list[bytes]:
        """Those that were passed over and read again, so that all results must be sent again."""
        stood = self.redis.hgetall(self.passed_over)
        stood.pop(GROUP, None)  # a command is no reason to fill the stream
        groups = self._groups() if stood and self._length() else []
        stands = {group["name"]: group["last-delivered-id"] for group in groups}
        return [name for name in stands if name in stood and stood[name] != stands[name]]

    def wait_again_for(self, groups: list[bytes]) -> None:
        self.redis.hdel(self.passed_over, *groups)

    def _length(self) -> int:
        try:
            return int(self.redis.xlen(self.key))
        except ResponseError as error:
            if not str(error).startswith("WRONGTYPE"):
                raise
            raise OutageError(
                f"{self.key} is no stream. If its transport was changed, delete that key from Redis."
            ) from error

    def _held(self) -> tuple[int, int]:
        """Where MEMORY is forbidden or renamed, only entries count. `doctor` tells of that."""
        length = self._length()
        try:
            return length, (self.redis.memory_usage(self.key, samples=0) or 0) if length else 0
        except (OutageError, ResponseError) as error:
            if isinstance(error, OutageError) and not isinstance(error.__cause__, NoPermissionError):
                raise
            return length, 0

    def _groups(self) -> list[Group]:
        with suppress(ResponseError):  # the stream went with a wipe a moment ago
            return list(self.redis.xinfo_groups(self.key))
        return []

    def _join(self, group: bytes) -> None:
        with suppress(ResponseError):  # it exists, unless Redis was wiped
            self.redis.xgroup_create(self.key, group, id="0", mkstream=True)

    def _read(self, group: bytes, start: str, count: int, seconds: float | None = None) -> list[Any]:
        block = None if seconds is None else max(1, round(seconds * 1000))
        reply = self.redis.xreadgroup(group, CONSUMER, {self.key: start}, count=count, block=block)
        return list(reply[0][1]) if reply else []

    def _trim(self) -> None:
        """Removes the start that every consumer group has acknowledged."""
        needed = [self._first_needed(group) for group in self._groups()]
        if needed:
            self.redis.xtrim(self.key, minid="{}-{}".format(*min(needed)), approximate=False)

    def _first_needed(self, group: Group) -> tuple[int, int]:
        pending = self.redis.xpending(self.key, group["name"])["min"] if group["pending"] else None
        milliseconds, number = entry_position(pending or group["last-delivered-id"])
        return milliseconds, number if pending else number + 1

    def _remove_read(self, length: int) -> None:
        """Removes what lies behind an entry that is never acknowledged, or ahead of a group that is away."""
        groups = sorted(self._groups(), key=lambda group: entry_position(group["last-delivered-id"]))
        lead = groups[-1]["last-delivered-id"] if groups else None
        slowest = next((g for g in groups if g["last-delivered-id"] == lead or not self._is_away(g)), None)
        if slowest is None or self._unacknowledged(slowest, 0) >= length:
            return
        end = slowest["last-delivered-id"]
        passed = [g for g in groups if entry_position(g["last-delivered-id"]) < entry_position(end)]
        if passed:
            self.redis.execute_all(
                [("HSETNX", self.passed_over, g["name"], g["last-delivered-id"]) for g in passed]
            )
            end = b"(" + end  # one entry stays, by reading which a group shows that it is back
        self.redis.eval(REMOVE_READ, 1, self.key, end, *(group["name"] for group in groups))

    def _unacknowledged(self, group: Group, if_unknown: int) -> int:
        """Redis's `lag` is unknown after a deletion, and can stay too high for good after a restart."""
        unread = len(self.redis.xrange(self.key, b"(" + group["last-delivered-id"], count=COUNTED_ENTRIES))
        if unread < COUNTED_ENTRIES:
            return int(unread + group["pending"])
        return if_unknown if group["lag"] is None else int(group["lag"] + group["pending"])

    def _is_away(self, group: Group) -> bool:
        consumers = self.redis.xinfo_consumers(self.key, group["name"])
        patience = COMMAND_AWAY_MS if group["name"] == GROUP else AWAY_MS
        return all(each["idle"] > patience for each in consumers)


def with_groups_passed_over(redis: Any, names: list[str]) -> list[str]:
    """Of these subscriptions, in one request."""
    return [name.decode() for name in redis.eval(WITH_KEY, 0, PASSED_OVER, json.dumps(names))]


def plain_backlogs(redis: Any, subscriptions: Sequence[Subscription]) -> dict[str, int]:
    """By name, in one request: those of the streams that nobody reads, or that are read to the end."""
    streams = [each for each in subscriptions if each.transport != "kombu"]
    backlogs = redis.eval(PLAIN_BACKLOGS, 0, json.dumps([each.address for each in streams]))
    return {
        each.name: backlog for each, backlog in zip(streams, backlogs, strict=True) if backlog is not None
    }


def entry_position(entry_id: bytes) -> tuple[int, int]:
    milliseconds, _, number = entry_id.partition(b"-")
    return int(milliseconds), int(number)
