"""Metrics that are read at a scrape. A service that is slow or down neither delays it nor fails it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lexstream.workers.errors import OutageError
from lexstream.workers.telemetry import health

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 1.5  # then a scrape serves the value before
REST_FACTOR = 10  # a reading that took a minute is kept for ten


class ServiceMetrics:
    """One service's metrics. They are read only when someone scrapes, and kept for at least `seconds`."""

    def __init__(self, name: str, read: Callable[[], Iterable[Metric]], seconds: float = 0) -> None:
        self.name, self._read, self._seconds = name, read, seconds
        self._metrics: list[Metric] | None = None
        self._expires = 0.0
        self._thread: threading.Thread | None = None

    def refresh(self) -> threading.Thread:
        if self._thread is None or (not self._thread.is_alive() and time.monotonic() > self._expires):
            self._thread = threading.Thread(target=self._take, name=f"reading of {self.name}", daemon=True)
            self._thread.start()
        return self._thread

    def latest(self) -> list[Metric]:
        metrics = self._metrics
        up = gauge("reading_up", "Whether a reading succeeded", metrics is not None, reading=self.name)
        return [up, *(metrics or [])]

    def _take(self) -> None:
        started = time.monotonic()
        try:
            self._metrics = list(self._read())
        except Exception as error:
            self._metrics = None  # a gap is more honest than a stale figure
            log.warning("No metrics of %s: %s", self.name, error, exc_info=not isinstance(error, OutageError))
        else:
            if self._seconds:
                self._expires = started + max(self._seconds, REST_FACTOR * (time.monotonic() - started))


class ServiceCollector(Collector):
    """Gathers the readings of several services at once."""

    def __init__(self, readings: Sequence[ServiceMetrics]) -> None:
        self._readings = readings
        self._lock = threading.Lock()

    def collect(self) -> Iterable[Metric]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._lock:
            threads = [reading.refresh() for reading in self._readings]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return merged(metric for reading in self._readings for metric in reading.latest())


class ProcessCollector(Collector):
    """What a process knows of itself."""

    def __init__(self, role: str) -> None:
        self.role, self.version = role, version("lexstream")

    def collect(self) -> Iterable[Metric]:
        return merged(self._gauges())

    def _gauges(self) -> Iterator[Metric]:
        yield gauge("info", "This process", 1, role=self.role, version=self.version)
        for loop, state in health.states().items():
            yield gauge("loop_healthy", "Whether a loop is turning and succeeding", state == "ok", loop=loop)
        lag = health.feed_lag_seconds()
        if lag is not None:
            yield gauge("feed_lag_seconds", "How far back the EUR-Lex feed is unread", lag)


def gauge(name: str, meaning: str, value: float, **labels: str) -> Metric:
    family = GaugeMetricFamily(f"lexstream_{name}", meaning, labels=list(labels))
    family.add_metric(list(labels.values()), value)
    return family


def merged(metrics: Iterable[Metric]) -> Iterable[Metric]:
    """A name may stand only once in a reply, with all its samples."""
    families: dict[str, Metric] = {}
    for metric in metrics:
        family = families.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
        family.samples += metric.samples
    return families.values()
