"""Shows what a subscription was sent, and takes nothing from it.

A look keeps a position of its own, so that each goes on from the last. It is no consumer, so it makes no
room. What does not fit into the queue it reads from the store, as catching up does.

lexstream:looked         Hash: subscription -> the last entry that a look has passed.
lexstream:shown:<name>   Sorted set: the latest events that were shown, by time, so that none is shown twice.
"""

import json
import time
from collections.abc import Iterator

from lexstream.workers.archive.results import Archive
from lexstream.workers.subscriptions.announcer import Announcement, Announcer, Delivery, audience
from lexstream.workers.subscriptions.catching_up import CATCH_UP_STEP, CatchUp, due_from_store
from lexstream.workers.subscriptions.kombu_queue import KombuQueue
from lexstream.workers.subscriptions.stored import RosterEntry
from lexstream.workers.subscriptions.undelivered import CatchUpPass, look_at

POSITIONS = "lexstream:looked"
FEWEST_REMEMBERED = 10_000


class Look:
    """One subscription, as `lexstream results` sees it."""

    def __init__(self, announcer: Announcer, archive: Archive, subscription: RosterEntry) -> None:
        self.announcer, self.archive, self.subscription = announcer, archive, subscription
        self.redis, self.queue = announcer.redis, announcer.queues.of(subscription)
        self._shown = f"lexstream:shown:{subscription.name}"
        self._position: bytes | None = None

    def receive(self, at_most: int, seconds: float) -> Iterator[bytes]:
        """Each message counts as shown when the next is asked for."""
        self.queue.backlog()  # raises if the queue cannot be reached
        if not self._entries(1, None) and CatchUp(self.announcer, self.archive).is_stalled(self.subscription):
            passes = self.announcer.undelivered.current_passes([look_at(self.subscription.name)])
            if passes:
                return self._from_store(passes, at_most)
        return self._from_queue(at_most, seconds)

    def forget(self) -> None:
        """So that what is sent again is shown again."""
        self.redis.delete(self._shown)

    def _from_queue(self, at_most: int, seconds: float) -> Iterator[bytes]:
        for entry_id, fields in self._entries(at_most, seconds):
            message = self._message(fields)
            if message:
                event_id = json.loads(message)["event_id"]
                if not self._was_shown(event_id):
                    yield message
                    self._note_shown(event_id)
            self._position = entry_id
            self.redis.hset(POSITIONS, self.subscription.name, entry_id)

    def _from_store(self, passes: dict[str, CatchUpPass], at_most: int) -> Iterator[bytes]:
        ((cursor, state),) = passes.items()
        name, since = self.subscription.name, max(state.since, self.subscription.starts)
        filters, left, stops = self.announcer.subscriptions.filters(), at_most, {}
        for number, (key, result) in enumerate(self.archive.scan(state.after, since), 1):
            due = due_from_store(filters, result, {name: since})
            if due and not self._was_shown(result.event_id):
                yield bytes(Delivery(result, due[name]).message(self.subscription))
                self._note_shown(result.event_id)
                left -= 1
            if not left or number == CATCH_UP_STEP:
                stops[cursor] = key
                break
        self.announcer.undelivered.advance(passes, stops)

    def _entries(self, count: int, seconds: float | None) -> list[tuple[bytes, dict[bytes, bytes]]]:
        if self._position is None:
            looked = self.redis.hget(POSITIONS, self.subscription.name)
            self._position = self.queue.start_of_look(looked or b"0-0")
        block = None if seconds is None else max(1, round(seconds * 1000))
        reply = self.redis.xread({self.queue.key: self._position}, count=count, block=block)
        return list(reply[0][1]) if reply else []

    def _message(self, fields: dict[bytes, bytes]) -> bytes | None:
        if not isinstance(self.queue, KombuQueue):
            return fields.get(b"json")
        result = self.archive.records.get(fields[b"key"].decode())
        if result is None:
            return None
        reasons = audience(self.announcer.subscriptions.filters(), Announcement(result))
        return bytes(Delivery(result, reasons.get(self.subscription.name, [])).message(self.subscription))

    def _was_shown(self, event_id: str) -> bool:
        return self.redis.zscore(self._shown, event_id) is not None

    def _note_shown(self, event_id: str) -> None:
        kept = max(FEWEST_REMEMBERED, 2 * self.subscription.cap)
        self.redis.execute_all(
            [("ZADD", self._shown, time.time(), event_id), ("ZREMRANGEBYRANK", self._shown, 0, -kept - 1)]
        )
