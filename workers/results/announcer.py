"""Sends results to the subscriptions that should get them, at once or later from the archive."""

import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from workers.errors import OutageError, SettingsError
from workers.queueing.controls import controls_in_force
from workers.results.archive import Archive, StoredResult, result_key
from workers.results.changes import same_labels
from workers.results.filters import matches, selective_matches
from workers.results.hints import note_written
from workers.results.kombu_queue import KombuQueue
from workers.results.stream_queue import StreamQueue
from workers.results.undelivered import CatchUpPass, UndeliveredResults
from workers.results.webhook import WebhookQueue
from workers.settings.subscriptions import Subscription

log = logging.getLogger(__name__)

CATCH_UP_STEP = 1000  # results read between two saves of the cursor


class Announcement(NamedTuple):
    result: StoredResult
    replaced: StoredResult | None = None
    in_doubt: bool = True  # subscribers may hold an older result than `replaced`


class Announcer:
    def __init__(self, subscriptions: Sequence[Subscription], redis: Any, broker_url: str) -> None:
        self.subscriptions, self.redis = subscriptions, redis
        self.undelivered = UndeliveredResults(redis)
        self.queues = {each.name: _queue(each, redis, broker_url) for each in subscriptions}
        self._unfiltered = {s.name for s in subscriptions if not s.filter and not s.unmatched}
        self._for_label_changes = [s for s in subscriptions if s.label_changes_only]
        self.selective = sorted(set(self.queues) - self._unfiltered)

    def subscription(self, name: str | None) -> Subscription:
        """Without a name, the first."""
        for subscription in self.subscriptions:
            if name in (None, subscription.name):
                return subscription
        raise SettingsError(f"There is no subscription {name or ''}. The settings have: {list(self.queues)}.")

    def paused(self) -> Collection[str]:
        return controls_in_force(self.redis).subscriptions_paused

    def followers(self, replaced: StoredResult) -> list[str]:
        return sorted({*replaced.followers, *selective_matches(self.subscriptions, replaced)})

    def announce(self, announcements: Sequence[Announcement]) -> None:
        note_written(self.redis, [result_key(r.document.id, r.model_name) for r, *_ in announcements])
        addressed = [(each.result, each.result.message, self._audience(each)) for each in announcements]
        paused = self.paused()
        for name in self.queues:
            if due := [(result, message) for result, message, audience in addressed if name in audience]:
                sent = 0 if name in paused else self._offer(name, [message for _, message in due])
                if sent < len(due):
                    self.undelivered.add(
                        name, min(min(each.sequence, each.archived_at) for each, _ in due[sent:])
                    )

    def catch_up(self, subscription: Subscription, archive: Archive) -> bool:
        """One step. Fills only half the cap, to leave room for live results. False if it could do nothing."""
        name, queue = subscription.name, self.queues[subscription.name]
        if isinstance(queue, StreamQueue) and (returned := queue.returned_groups()):
            self.undelivered.add(name, 0)
            queue.wait_again_for(returned)
        if not self.undelivered.is_behind(name) or name in self.paused():
            return False
        room = queue.room().less(subscription.cap // 2, subscription.cap_bytes // 2)
        if not room.is_left or (state := self.undelivered.current_pass(name)) is None:
            return False
        messages, rest = [], None
        for number, (key, result) in enumerate(archive.scan(state.after, state.since), 1):
            if name in self._audience(Announcement(result)):
                messages.append(result.message)
                room = room.less(1, len(result.message))
            if not room.is_left or number == CATCH_UP_STEP:
                rest = CatchUpPass(since=state.since, after=key)
                break
        queue.send(messages)
        self.undelivered.advance(name, state, rest)
        return True

    def _audience(self, announcement: Announcement) -> set[str]:
        result, replaced, in_doubt = announcement
        audience = self._unfiltered | selective_matches(self.subscriptions, result)
        if in_doubt or replaced is None:
            return audience | set(result.followers)
        audience |= selective_matches(self.subscriptions, replaced)
        for each in self._for_label_changes:
            concerned, concerns = (self._concerns(each, one) for one in (replaced, result))
            if concerned == concerns and same_labels(replaced, result):
                audience.discard(each.name)
            elif concerned and each.name in result.followers:  # it was spared the results in between
                audience.add(each.name)
        return audience

    def _concerns(self, subscription: Subscription, result: StoredResult) -> bool:
        """Whether it would take these labels, whichever cause or version brought them."""
        if subscription.filter:
            return matches(subscription.filter.on_content, result)
        return not subscription.unmatched or subscription.name in selective_matches(
            self.subscriptions, result
        )

    def _offer(self, name: str, messages: list[bytes]) -> int:
        """How many were sent. A full or unreachable queue holds up nobody else."""
        try:
            fitting = self.queues[name].room().fitting(messages)
            self.queues[name].send(fitting)
        except OutageError as outage:
            log.warning("The subscription %s will catch up later: %s", name, outage)
            return 0
        return len(fitting)


def _queue(subscription: Subscription, redis: Any, broker_url: str) -> StreamQueue | KombuQueue:
    if subscription.transport == "kombu":
        return KombuQueue(subscription, redis, broker_url)
    return (WebhookQueue if subscription.transport == "webhook" else StreamQueue)(subscription, redis)
