"""Runs a process's recurring steps, each in its own thread, until a signal says stop."""

import logging
import signal
import threading
from collections.abc import Callable, Mapping

from lexstream.workers.errors import OutageError
from lexstream.workers.retrying import backoff
from lexstream.workers.telemetry import health

log = logging.getLogger(__name__)

Step = Callable[[], float]
"""Does one round and returns the seconds to rest. It must be safe to kill at any point."""

STUCK_SECONDS = 3 * 3600  # listing or rebuilding ten million documents takes hours


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def run_loops(steps: Mapping[str, Step]) -> None:
    stop = stop_on_signal()
    threads = [threading.Thread(target=repeat, args=(*named, stop), daemon=True) for named in steps.items()]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join(timeout=1)


def repeat(name: str, step: Step, stop: threading.Event) -> None:
    failures = 0
    while not stop.is_set():
        try:
            rest, failures = step(), 0
        except Exception as error:
            rest, failures = backoff(failures + 1, 0.5, 5), failures + 1
            expected = isinstance(error, OutageError)
            log.warning("The %s will be tried again: %s", name, error, exc_info=not expected)
        health.turned(name, next_within=rest + STUCK_SECONDS, succeeded=not failures)
        stop.wait(rest)
