"""What a process knows of itself, read when it is scraped."""

from collections.abc import Iterator
from importlib.metadata import version

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from workers.monitoring import feed, health
from workers.monitoring.readings import gauge


class ProcessState(Collector):
    def __init__(self, role: str) -> None:
        self.identity = {(role, version("lexstream")): 1}

    def collect(self) -> Iterator[Metric]:
        yield gauge("info", "This process", ["role", "version"], self.identity)
        healthy = {(loop,): state == "ok" for loop, state in health.states().items()}
        yield gauge("loop_healthy", "Whether a loop is turning and succeeding", ["loop"], healthy)
        if (lag := feed.lag_seconds()) is not None:
            yield gauge("feed_lag_seconds", "How far the EUR-Lex feed is unread", [], {(): lag})
