"""What every long-running process does: it checks its services, then repeats its steps until stopped."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lexstream.workers.errors import OutageError, backoff
from lexstream.workers.exporter.server import monitored
from lexstream.workers.queueing.controls import copy_controls
from lexstream.workers.queueing.heartbeats import beating
from lexstream.workers.queueing.requirements import check_servers
from lexstream.workers.retraining.runner import check_plans
from lexstream.workers.services import Services
from lexstream.workers.serving.registry import StoredBundleError
from lexstream.workers.settings import load_settings
from lexstream.workers.storage.folder import FolderStore
from lexstream.workers.storage.private import make_folder, mode_within
from lexstream.workers.telemetry import health

log = logging.getLogger(__name__)

Step = Callable[[], float]
"""Does one round and returns the seconds to rest. It must be safe to kill at any point."""

STUCK_SECONDS = 3 * 3600  # listing or rebuilding ten million documents takes hours


@contextmanager
def started(role: str) -> Iterator[Services]:
    services = Services(load_settings(), store_may_be_new=False)
    services.start_logging(role)
    with monitored(role, services):
        check_servers(services.redis, services.settings.broker_url)
        with _unless_outage():
            _make_first_store(services)
            check_models(services)
            copy_controls(services.store, services.redis)
        with beating(services.impatient_redis, role):
            yield services


@contextmanager
def started_serving() -> Iterator[Services]:
    """Unlike the other roles, `serve` is of use without Redis and without a store."""
    settings = load_settings()
    is_new = not Path(settings.store_location, "results").expanduser().is_dir()
    services = Services(settings, store_may_be_new=is_new)
    services.start_logging("serve")
    with monitored("serve", services):
        with _unless_outage():
            check_models(services)
        with beating(services.impatient_redis, "serve"):
            yield services


@contextmanager
def _unless_outage() -> Iterator[None]:
    try:
        yield
    except (OutageError, StoredBundleError) as outage:
        log.warning("Starting without having checked the routes and filters: %s", outage)


def check_models(services: Services) -> None:
    """Every routed model must open, and every filter must name what those models have."""
    for warning in services.subscriptions.check():
        log.warning("%s", warning)
    check_plans(services.settings.retraining, services.registry)


def make_first_folders(services: Services) -> None:
    """Once there are results, a missing folder is an outage: it may be a volume that is not mounted."""
    _make_first_store(services)
    inbox = services.inbox.store
    if not isinstance(inbox, FolderStore) or inbox.root.exists():
        return
    if not services.ledger.count_present(services.inbox.name) and not any(services.store.scan("results/")):
        make_folder(inbox.root, mode_within(inbox.root.parent))


def _make_first_store(services: Services) -> None:
    store = services.store
    if not isinstance(store, FolderStore) or store.was_mounted():
        return
    if not services.ledger.remembers_results():
        make_folder(store.root / "results", mode_within(store.root))


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def run_loops(steps: Mapping[str, Step]) -> None:
    """Repeats each step in a thread of its own, until a signal says stop."""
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
            rest = step()
            failures = 0
        except Exception as error:
            failures += 1
            rest = backoff(failures, 0.5, 5)
            expected = isinstance(error, OutageError)
            log.warning("The %s will be tried again: %s", name, error, exc_info=not expected)
        health.turned(name, next_within=rest + STUCK_SECONDS, succeeded=not failures)
        stop.wait(rest)
