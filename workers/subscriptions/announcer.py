"""Sends results to the subscriptions that should get them, at once or later from the archive.

lexstream:missed    Sorted set: subscription -> the lowest sequence that it was not sent.
lexstream:catch-up  Hash: subscription -> the pass over the archive that is under way.

A look has entries of its own in both, which end when the subscription has caught up.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from lexstream.workers.archive.results import Archive, StoredResult, note_written, same_labels
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.kombu_queue import KombuQueue
from lexstream.workers.subscriptions.roster import Filters, Subscriptions
from lexstream.workers.subscriptions.stream_queue import Room, StreamQueue
from lexstream.workers.subscriptions.webhook import WebhookQueue

log = logging.getLogger(__name__)

MISSED, PASSES = "lexstream:missed", "lexstream:catch-up"

BEGIN = """
local since = redis.call('ZSCORE', KEYS[1], ARGV[1])
if since and redis.call('HSETNX', KEYS[2], ARGV[1], '{"since":' .. since .. ',"after":""}') == 1 then
  redis.call('ZREM', KEYS[1], ARGV[1])
end
return redis.call('HGET', KEYS[2], ARGV[1])
"""
ADVANCE = """
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
if ARGV[3] ~= '' then return redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]) end
if not redis.call('ZSCORE', KEYS[2], ARGV[1]) then
  redis.call('ZREM', KEYS[2], ARGV[4])
  redis.call('HDEL', KEYS[1], ARGV[4])
end
return redis.call('HDEL', KEYS[1], ARGV[1])
"""
CATCH_UP_STEP = 1000  # results read between two saves of the cursor


class CatchUpPass(BaseModel):
    """One reading of the archive, for the results from a sequence on."""

    since: int
    after: str  # the last key that has been dealt with


def look_at(subscription: str) -> str:
    """The name under which a look catches up. No subscription's name has a slash."""
    return f"{subscription}/look"


class UndeliveredResults:
    """Says from where each subscription must catch up. The results wait in the store, not in Redis."""

    def __init__(self, redis: Any) -> None:
        self.redis = redis

    def add(self, subscription: str, since_sequence: int) -> None:
        self.redis.zadd(MISSED, dict.fromkeys([subscription, look_at(subscription)], since_sequence), lt=True)

    def is_behind(self, subscription: str) -> bool:
        missed = self.redis.zscore(MISSED, subscription) is not None
        return missed or bool(self.redis.hexists(PASSES, subscription))

    def current_pass(self, subscription: str) -> CatchUpPass | None:
        """Begins one if something was missed. What is missed from then on waits for the next."""
        state = self.redis.eval(BEGIN, 2, MISSED, PASSES, subscription)
        return CatchUpPass.model_validate_json(state) if state else None

    def advance(self, subscription: str, old: CatchUpPass, new: CatchUpPass | None) -> None:
        """None ends the pass. Does nothing if another process has moved it meanwhile."""
        states = old.model_dump_json(), new.model_dump_json() if new else ""
        self.redis.eval(ADVANCE, 2, PASSES, MISSED, subscription, *states, look_at(subscription))


class Announcement(NamedTuple):
    """A result that the archive holds, and what it has replaced there."""

    result: StoredResult
    replaced: StoredResult | None = None
    in_doubt: bool = True  # subscribers may hold an older result than `replaced`


class Announcer:
    """Delivers results to the subscriptions' queues."""

    def __init__(self, subscriptions: Subscriptions, redis: Any, broker_url: str) -> None:
        self.subscriptions, self.redis, self.broker_url = subscriptions, redis, broker_url
        self.undelivered = UndeliveredResults(redis)
        self.queues = {each.name: _queue(each, redis, broker_url) for each in subscriptions}
        self.selective = sorted(each.name for each in subscriptions if each.filter or each.unmatched)

    def paused(self) -> Collection[str]:
        return controls_in_force(self.redis).subscriptions_paused

    def followers(self, replaced: StoredResult, result: StoredResult | None = None) -> list[str]:
        """The subscriptions that must hear of `result` although it may not match their filters."""
        filters = self.subscriptions.filters()
        entered = filters.news_for(replaced, result) if result else set()
        return sorted({*replaced.followers, *filters.takers(replaced), *entered})

    def announce(self, announcements: Sequence[Announcement]) -> None:
        note_written(self.redis, [each.result.key for each in announcements])
        filters, paused = self.subscriptions.filters(), self.paused()
        addressed = [(each.result, audience(filters, each)) for each in announcements]
        for subscription in self.subscriptions:
            due = [result for result, names in addressed if subscription.name in names]
            sent = self._offer(subscription, due) if due and subscription.name not in paused else 0
            if sent < len(due):
                since = min(min(each.sequence, each.archived_at) for each in due[sent:])
                self.undelivered.add(subscription.name, since)

    def catch_up(self, subscription: Subscription, archive: Archive) -> bool:
        """One step. False if it could do nothing."""
        name, queue = subscription.name, self.queues[subscription.name]
        if isinstance(queue, StreamQueue):
            returned = queue.returned_groups()
            if returned:
                self.undelivered.add(name, 0)
                queue.wait_again_for(returned)
        if not self._wants_more(name):
            return False
        room = self._room_to_catch_up(subscription)
        state = self.undelivered.current_pass(name) if room.is_left else None
        if state is None:
            return False
        filters, due, rest = self.subscriptions.filters(), [], None
        for number, (key, result) in enumerate(archive.scan(state.after, state.since), 1):
            if name in audience(filters, Announcement(result)):
                due.append(result)
                room = room.less(1, len(result.message))
            if not room.is_left or number == CATCH_UP_STEP:
                rest = CatchUpPass(since=state.since, after=key)
                break
        self._send(subscription, due)
        self.undelivered.advance(name, state, rest)
        return True

    def is_stalled(self, subscription: Subscription) -> bool:
        """Whether results wait in the store because the queue is too full."""
        return self._wants_more(subscription.name) and not self._room_to_catch_up(subscription).is_left

    def erase(self, is_unwanted: Callable[[bytes], bool]) -> list[str]:
        """Deletes messages, also of removed subscriptions. Returns the names of those out of reach."""
        removed = [(each.name, _queue(each, self.redis, self.broker_url)) for each in self._removed()]
        return [name for name, queue in (*self.queues.items(), *removed) if not queue.erase(is_unwanted)]

    def _removed(self) -> Iterator[Subscription]:
        """The subscriptions that Redis has keys of, but that the settings lack or give another transport."""
        present = {(each.name, each.transport == "kombu") for each in self.subscriptions}
        for prefix, kind in (("lexstream.", "stream"), ("lexstream:sizes:", "list")):
            for key in self.redis.scan_iter(f"{prefix}*", count=1000, _type=kind):
                name, is_kombu = key.decode(errors="replace").removeprefix(prefix), kind == "list"
                if (name, is_kombu) not in present:
                    yield Subscription.model_construct(name=name, transport="kombu" if is_kombu else "stream")

    def _wants_more(self, name: str) -> bool:
        return self.undelivered.is_behind(name) and name not in self.paused()

    def _room_to_catch_up(self, subscription: Subscription) -> Room:
        """Half the cap is left for live results."""
        return self.queues[subscription.name].room().less(subscription.cap // 2, subscription.cap_bytes // 2)

    def _offer(self, subscription: Subscription, results: list[StoredResult]) -> int:
        """How many were sent. A full or unreachable queue holds up nobody else."""
        try:
            room = self.queues[subscription.name].room()
            count = len(room.fitting([result.message for result in results]))
            self._send(subscription, results[:count])
        except OutageError as outage:
            log.warning("The subscription %s will catch up later: %s", subscription.name, outage)
            return 0
        return count

    def _send(self, subscription: Subscription, results: list[StoredResult]) -> None:
        queue = self.queues[subscription.name]
        queue.send([message_for(subscription, result) for result in results])
        if isinstance(queue, KombuQueue):
            queue.note_sent([result.key for result in results])


def message_for(subscription: Subscription, result: StoredResult) -> bytes:
    """An editor's reason is an internal note, which only a subscription that asks for it gets."""
    return result.message if subscription.reasons else result.message_without_reasons


def audience(filters: Filters, announcement: Announcement) -> set[str]:
    """The names of the subscriptions that get a result."""
    result, replaced, in_doubt = announcement
    names = filters.unfiltered | filters.takers(result)
    if in_doubt or replaced is None or result.type == "withdrawn":  # whoever ever got it must let it go
        return names | set(result.followers)
    names |= filters.takers(replaced) | filters.news_for(replaced, result)
    before, after = filters.concerned(replaced), filters.concerned(result)
    is_relabelled = not same_labels(replaced, result)
    for each in filters.subscriptions:
        is_change = is_relabelled or (each.name in before) != (each.name in after)
        if each.label_changes_only and not is_change:
            names.discard(each.name)
        elif each.name in before and each.name in result.followers and (is_change or result.review):
            names.add(each.name)  # it holds the document, though `replaced` had a cause that it does not take
    return names


def _queue(subscription: Subscription, redis: Any, broker_url: str) -> StreamQueue | KombuQueue:
    if subscription.transport == "kombu":
        return KombuQueue(subscription, redis, broker_url)
    return (WebhookQueue if subscription.transport == "webhook" else StreamQueue)(subscription, redis)
