"""Metrics that are read from a service. One that is slow or down neither delays a scrape nor fails it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from workers.errors import outages

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 1.5  # then a scrape serves the value before; KEDA waits for three
REST_FACTOR = 10  # a reading that took a minute is kept for ten


class Reading:
    """Taken only when someone scrapes, and kept for at least `seconds`."""

    def __init__(self, name: str, read: Callable[[], Iterable[Metric]], seconds: float = 0) -> None:
        self.name, self._read, self._seconds = name, read, seconds
        self.metrics: list[Metric] | None = None
        self._expires = 0.0
        self._thread: threading.Thread | None = None

    def refresh(self) -> threading.Thread:
        if self._thread is None or (not self._thread.is_alive() and time.monotonic() > self._expires):
            self._thread = threading.Thread(target=self._take, name=f"reading of {self.name}", daemon=True)
            self._thread.start()
        return self._thread

    def _take(self) -> None:
        started = time.monotonic()
        try:
            self.metrics = list(self._read())
        except Exception as error:
            self.metrics = None  # a gap is more honest than a stale figure
            log.warning("No metrics of %s: %s", self.name, error, exc_info=not isinstance(error, outages()))
        else:
            if self._seconds:
                self._expires = started + max(self._seconds, REST_FACTOR * (time.monotonic() - started))


class Readings(Collector):
    def __init__(self, readings: Sequence[Reading]) -> None:
        self._readings = readings
        self._lock = threading.Lock()

    def collect(self) -> Iterator[Metric]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._lock:
            threads = [reading.refresh() for reading in self._readings]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        taken = {reading.name: reading.metrics for reading in self._readings}
        up = {(name,): metrics is not None for name, metrics in taken.items()}
        yield gauge("reading_up", "Whether a reading succeeded", ["reading"], up)
        yield from _merged(metric for metrics in taken.values() for metric in metrics or [])


def gauge(name: str, meaning: str, labels: Sequence[str], values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(f"lexstream_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family


def _merged(metrics: Iterable[Metric]) -> Iterable[Metric]:
    """A name may stand only once in a reply, though each subscription is read on its own."""
    merged: dict[str, Metric] = {}
    for metric in metrics:
        family = merged.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
        family.samples += metric.samples
    return merged.values()
