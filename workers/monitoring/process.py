"""What a process knows of itself, read when it is scraped."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from workers.monitoring import feed, health
from workers.monitoring.readings import gauge, merged


class ProcessState(Collector):
    def __init__(self, role: str) -> None:
        self.role, self.version = role, version("lexstream")

    def collect(self) -> Iterable[Metric]:
        return merged(self._gauges())

    def _gauges(self) -> Iterator[Metric]:
        yield gauge("info", "This process", 1, role=self.role, version=self.version)
        for loop, state in health.states().items():
            yield gauge("loop_healthy", "Whether a loop is turning and succeeding", state == "ok", loop=loop)
        if (lag := feed.lag_seconds()) is not None:
            yield gauge("feed_lag_seconds", "How far back the EUR-Lex feed is unread", lag)
