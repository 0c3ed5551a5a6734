"""Sends results to the subscriptions that should get them, and notes who has missed some."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from lexstream.schemas.results import Match
from lexstream.workers.archive.results import StoredResult, note_written, same_labels
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.controls import controls_in_force
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.fan_out import Message, add_to_streams
from lexstream.workers.subscriptions.filters import Filters, Reasons
from lexstream.workers.subscriptions.kombu_queue import KombuQueue
from lexstream.workers.subscriptions.roster import Subscriptions
from lexstream.workers.subscriptions.stream_queue import StreamQueue
from lexstream.workers.subscriptions.undelivered import UndeliveredResults
from lexstream.workers.subscriptions.webhook import WebhookQueue

log = logging.getLogger(__name__)

REPLACES = Match(kind="replaces", text="It replaces an earlier result of this document.")
FULL_QUEUES_A_SECOND, LONGEST_REST = 10, 30


class Announcement(NamedTuple):
    """A result that the archive holds, and what it has replaced there."""

    result: StoredResult
    replaced: StoredResult | None = None
    in_doubt: bool = True  # subscribers may hold an older result than `replaced`


class Delivery(NamedTuple):
    """A result, and why one subscription gets it."""

    result: StoredResult
    reasons: list[Match]

    def message(self, subscription: Subscription) -> Message:
        """An editor's reason is an internal note, which only a subscription that asks for it gets."""
        whole = self.result.message if subscription.reasons else self.result.message_without_reasons
        return Message(whole, b',"matched":%b}' % to_json(self.reasons) if self.reasons else b"}")


class Queues:
    """Each subscription's queue, which is made anew when the subscription is edited."""

    def __init__(self, subscriptions: Subscriptions, redis: Any, broker_url: str) -> None:
        self.subscriptions, self.redis, self.broker_url = subscriptions, redis, broker_url
        self._made: dict[str, tuple[Subscription, StreamQueue | KombuQueue]] = {}

    def __getitem__(self, name: str | None) -> StreamQueue | KombuQueue:
        return self.of(self.subscriptions.named(name))

    def of(self, subscription: Subscription) -> StreamQueue | KombuQueue:
        made = self._made.get(subscription.name)
        if made is None or made[0] != subscription:
            made = self._made[subscription.name] = subscription, self.new(subscription)
        return made[1]

    def new(self, subscription: Subscription) -> StreamQueue | KombuQueue:
        if subscription.transport == "kombu":
            return KombuQueue(subscription, self.redis, self.broker_url)
        return (WebhookQueue if subscription.transport == "webhook" else StreamQueue)(
            subscription, self.redis
        )


class FullQueues:
    """Measuring a queue takes several requests, so the more are full, the less often each is tried."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[float, float]] = {}  # by name: when, and the least rest

    def add(self, name: str, at_least: float = 0) -> None:
        self._found[name] = time.monotonic(), at_least

    def worth_trying(self, names: Iterable[str]) -> list[str]:
        now, rest = time.monotonic(), min(LONGEST_REST, len(self._found) // FULL_QUEUES_A_SECOND)
        found = self._found.items()
        self._found = {name: (when, least) for name, (when, least) in found if now - when < max(rest, least)}
        return [name for name in names if name not in self._found]


class Announcer:
    """Delivers results to the subscriptions' queues."""

    def __init__(self, subscriptions: Subscriptions, redis: Any, broker_url: str) -> None:
        self.subscriptions, self.redis = subscriptions, redis
        self.undelivered = UndeliveredResults(redis)
        self.queues = Queues(subscriptions, redis, broker_url)
        self._full = FullQueues()

    @property
    def selective(self) -> list[str]:
        """As followers, all the subscriptions that do not take everything."""
        return sorted(each.mark for each in self.subscriptions if each.filter or each.unmatched)

    def paused(self) -> Collection[str]:
        return controls_in_force(self.redis).subscriptions_paused

    def followers(self, replaced: StoredResult, result: StoredResult | None = None) -> list[str]:
        """The subscriptions that must hear of `result` although it may not match their filters."""
        filters = self.subscriptions.filters()
        entered = filters.news_for(replaced, result) if result else set()
        return sorted(filters.marks(entered.union(filters.takers(replaced))).union(replaced.followers))

    def announce(self, announcements: Sequence[Announcement]) -> None:
        """The roster is read after the results were archived, so no new subscription misses one."""
        note_written(self.redis, [each.result.key for each in announcements])
        filters = self.subscriptions.filters()
        due: dict[str, list[Delivery]] = defaultdict(list)
        for each in announcements:
            for name, reasons in audience(filters, each).items():
                due[name].append(Delivery(each.result, reasons))
        self.deliver(filters, due)
        if announcements:
            since = _earliest(each.result for each in announcements)
            self.undelivered.add(dict.fromkeys(self.subscriptions.stored.unreadable, since))

    def deliver(self, filters: Filters, due: Mapping[str, Sequence[Delivery]]) -> None:
        """By subscription. One that is paused, full or unreachable holds up no other, and catches up."""
        roster, paused = filters.subscriptions, self.paused()
        due = {name: deliveries for name, deliveries in due.items() if roster[name].has_queue}
        messages = {
            name: [each.message(roster[name]) for each in deliveries]
            for name, deliveries in due.items()
            if name not in paused
        }
        streams = [
            (roster[name], each) for name, each in messages.items() if roster[name].transport != "kombu"
        ]
        outcome = add_to_streams(self.redis, streams, len(roster))
        sent = {name: len(due[name]) for name in outcome.sent}
        for name in self._full.worth_trying(messages.keys() - outcome.sent - outcome.outdated):
            sent[name] = self._offer(roster[name], due[name], messages[name])
        left = {name: deliveries[sent.get(name, 0) :] for name, deliveries in due.items()}
        self.undelivered.add(
            {name: _earliest(each.result for each in left[name]) for name in left if left[name]}
        )
        for name in outcome.to_tidy:
            StreamQueue(roster[name], self.redis).tidy()

    def erase(self, is_unwanted: Callable[[bytes], bool]) -> list[str]:
        """Deletes messages, also of removed subscriptions. Returns the names of those out of reach."""
        queues = [(each.name, self.queues.of(each)) for each in self.subscriptions]
        queues += [(each.name, self.queues.new(each)) for each in self._removed()]
        return [name for name, queue in queues if not queue.erase(is_unwanted)]

    def _removed(self) -> Iterator[Subscription]:
        """The subscriptions that Redis has keys of, but that are gone or have another transport."""
        present = {(each.name, each.transport == "kombu") for each in self.subscriptions}
        for prefix, kind in (("lexstream.", "stream"), ("lexstream:sizes:", "list")):
            for key in self.redis.scan_iter(f"{prefix}*", count=1000, _type=kind):
                name, is_kombu = key.decode(errors="replace").removeprefix(prefix), kind == "list"
                if (name, is_kombu) not in present:
                    yield Subscription.model_construct(name=name, transport="kombu" if is_kombu else "stream")

    def _offer(self, subscription: Subscription, due: Sequence[Delivery], messages: list[Message]) -> int:
        """Measures the queue, sends what fits, and says how many that were."""
        queue = self.queues.of(subscription)
        try:
            fitting = queue.room().fitting([bytes(message) for message in messages])
            queue.send(fitting)
        except OutageError as outage:
            log.warning("The subscription %s will catch up later: %s", subscription.name, outage)
            return 0
        if isinstance(queue, KombuQueue):
            queue.note_sent([each.result.key for each in due[: len(fitting)]])
        if len(fitting) < len(due):
            self._full.add(subscription.name)
        return len(fitting)


def audience(filters: Filters, announcement: Announcement) -> Reasons:
    """The subscriptions that get a result. Only one that takes everything is told no reason."""
    result, replaced, in_doubt = announcement
    takers = filters.takers(result)
    names = filters.unfiltered.union(takers)
    if in_doubt or replaced is None or result.type == "withdrawn":  # whoever ever got it must let it go
        names |= filters.following(result)
    else:
        names = _with_holders(filters, names, replaced, result)
    others = names.difference(takers, filters.unfiltered)
    by_content = filters.takers_of_content(result) if others else {}
    reasons = takers | {name: [REPLACES, *by_content.get(name, [])] for name in others}
    return {name: reasons.get(name, []) for name in names}


def _with_holders(
    filters: Filters, names: set[str], replaced: StoredResult, result: StoredResult
) -> set[str]:
    """Adds those that hold the replaced result, and leaves out those to which the new one says nothing."""
    names = names.union(filters.takers(replaced), filters.news_for(replaced, result))
    before, after = filters.concerned(replaced), filters.concerned(result)
    is_relabelled, following = not same_labels(replaced, result), filters.following(result)
    for name in names | following:
        is_change = is_relabelled or (name in before) != (name in after)
        if filters.subscriptions[name].label_changes_only and not is_change:
            names.discard(name)
        elif (
            name in before
            and name in following
            and (is_change or result.review or result.cause == "corrected")
        ):
            names.add(name)  # it holds the document, though `replaced` had a cause that it does not take
    return names


def _earliest(results: Iterable[StoredResult]) -> int:
    return min(min(each.sequence, each.archived_at) for each in results)
