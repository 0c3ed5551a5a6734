"""How each subscription stands, for the status report and as metrics. Most are read in one request."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from prometheus_client.core import Metric

from lexstream.workers.errors import OutageError
from lexstream.workers.exporter.collectors import ServiceCollector, ServiceMetrics, gauge
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.announcer import Announcer
from lexstream.workers.subscriptions.stream_queue import plain_backlogs
from lexstream.workers.subscriptions.waiting import Wait, waits
from lexstream.workers.subscriptions.webhook import RefusedResults, WebhookQueue

SLOW_SECONDS, SLOW_SHARE = 3600, 0.25  # the age of the oldest unread result, and the share of the cap


def delivery_report(announcer: Announcer, refused: RefusedResults) -> dict[str, dict[str, Any]]:
    """By name. `unread` is None where the queue is out of reach."""
    subscriptions, behind = list(announcer.subscriptions), announcer.undelivered.behind()
    unread, report = _backlogs(announcer, subscriptions), {}
    waited = waits(announcer.redis, subscriptions, unread)
    for each in subscriptions:
        queue = announcer.queues.of(each)
        state = {
            "transport": each.transport,
            "unread": unread.get(each.name),
            "behind": each.name in behind and each.has_queue,
            "cap": each.cap,
            "oldest_unread_seconds": waited[each.name].seconds,
            "attention": _attention(each, unread.get(each.name, 0), waited[each.name]),
        }
        report[each.name] = state | ({"failure": queue.failure()} if isinstance(queue, WebhookQueue) else {})
    for name, count in refused.counts(subscriptions).items():
        report[name]["set_aside"] = count
    return report


class SubscriptionMetrics:
    """The metrics of the subscriptions that there are at each scrape."""

    def __init__(self, announcer: Announcer) -> None:
        self.announcer = announcer
        self._brokers: dict[str, ServiceMetrics] = {}  # a reading for each, since one may be slow or down

    def read(self) -> Iterator[Metric]:
        subscriptions = [each for each in self.announcer.subscriptions if each.has_queue]
        behind, paused = self.announcer.undelivered.behind(), self.announcer.paused()
        for each in subscriptions:
            of_it = partial(gauge, subscription=each.name)
            yield of_it("subscription_cap", "The backlog at which delivery pauses", each.cap)
            yield of_it("subscription_behind", "Whether more results wait in the store", each.name in behind)
            yield of_it("subscription_paused", "Whether someone has paused it", each.name in paused)
        streams = [each for each in subscriptions if each.transport != "kombu"]
        yield from self._queue_metrics(streams, _backlogs(self.announcer, streams))
        queues = [each.name for each in subscriptions if each.transport == "kombu"]
        self._brokers = {name: self._brokers.get(name) or self._reading_of(name) for name in queues}
        yield from ServiceCollector(list(self._brokers.values())).collect()

    def _reading_of(self, name: str) -> ServiceMetrics:
        def read() -> Iterator[Metric]:
            subscription = self.announcer.subscriptions.named(name)
            return self._queue_metrics(
                [subscription], {name: self.announcer.queues.of(subscription).backlog()}
            )

        return ServiceMetrics(f"subscription {name}", read)

    def _queue_metrics(
        self, subscriptions: Sequence[Subscription], unread: dict[str, int]
    ) -> Iterator[Metric]:
        waited = waits(self.announcer.redis, subscriptions, unread)
        for name, count in unread.items():
            of_it = partial(gauge, subscription=name)
            yield of_it("subscription_backlog", "Results that are not yet acknowledged", count)
            yield of_it("subscription_age_seconds", "Age of the oldest of them", waited[name].seconds)


def _backlogs(announcer: Announcer, subscriptions: Sequence[Subscription]) -> dict[str, int]:
    backlogs = plain_backlogs(announcer.redis, subscriptions)
    for each in subscriptions:
        if each.name not in backlogs:
            with suppress(OutageError):
                backlogs[each.name] = announcer.queues.of(each).backlog()
    return backlogs


def _attention(subscription: Subscription, unread: int, wait: Wait) -> str | None:
    if not wait.has_reader:
        return "unread"
    return "slow" if wait.seconds > SLOW_SECONDS or unread > SLOW_SHARE * subscription.cap else None
