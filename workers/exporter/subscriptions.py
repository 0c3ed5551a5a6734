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
from lexstream.workers.subscriptions.webhook import RefusedResults, WebhookQueue


def delivery_report(announcer: Announcer, refused: RefusedResults) -> dict[str, dict[str, Any]]:
    """By name. `unread` is None where the queue is out of reach."""
    subscriptions, behind = list(announcer.subscriptions), announcer.undelivered.behind()
    unread, report = _backlogs(announcer, subscriptions), {}
    for each in subscriptions:
        queue = announcer.queues.of(each)
        state = {"unread": unread.get(each.name), "behind": each.name in behind}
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
        subscriptions = list(self.announcer.subscriptions)
        behind, paused = self.announcer.undelivered.behind(), self.announcer.paused()
        for each in subscriptions:
            of_it = partial(gauge, subscription=each.name)
            yield of_it("subscription_cap", "The backlog at which delivery pauses", each.cap)
            yield of_it("subscription_behind", "Whether more results wait in the store", each.name in behind)
            yield of_it("subscription_paused", "Whether someone has paused it", each.name in paused)
        streams = [each for each in subscriptions if each.transport != "kombu"]
        for name, unread in _backlogs(self.announcer, streams).items():
            yield _backlog(name, unread)
        queues = [each.name for each in subscriptions if each.transport == "kombu"]
        self._brokers = {name: self._brokers.get(name) or self._reading_of(name) for name in queues}
        yield from ServiceCollector(list(self._brokers.values())).collect()

    def _reading_of(self, name: str) -> ServiceMetrics:
        queues = self.announcer.queues
        return ServiceMetrics(f"subscription {name}", lambda: [_backlog(name, queues[name].backlog())])


def _backlogs(announcer: Announcer, subscriptions: Sequence[Subscription]) -> dict[str, int]:
    backlogs = plain_backlogs(announcer.redis, subscriptions)
    for each in subscriptions:
        if each.name not in backlogs:
            with suppress(OutageError):
                backlogs[each.name] = announcer.queues.of(each).backlog()
    return backlogs


def _backlog(name: str, unread: int) -> Metric:
    return gauge("subscription_backlog", "Results that are not yet acknowledged", unread, subscription=name)
