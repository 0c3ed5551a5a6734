"""Runs one stage on one chunk under a lease, and tells the ledger what became of each document."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from redis import RedisError

from schemas.work import Chunk, Settlement, Sighting, Stage, Ticket
from workers.errors import outages
from workers.monitoring import metrics
from workers.services import Services
from workers.stages.infer import infer
from workers.stages.prepare import prepare
from workers.stages.publish import publish
from workers.state.archive import NO_MODEL
from workers.state.ledger import Ledger

log = logging.getLogger(__name__)

Value = TypeVar("Value")
STAGES: dict[Stage, Callable[[Services, Chunk], Settlement]] = {
    "prepare": prepare,
    "ocr": prepare,
    "infer": infer,
    "publish": publish,
}


def run_ticket(services: Services, ticket: Ticket) -> None:
    chunk = _insist(lambda: services.ledger.claim(ticket))
    if chunk is None:
        return
    started = time.monotonic()
    with _renewed(services.ledger, chunk):
        settlement = _attempt(services, chunk)
        held = _insist(lambda: services.ledger.settle(chunk, settlement))
    metrics.observe_stage(chunk, settlement, time.monotonic() - started)
    if not held:
        log.warning("Lost the lease on chunk %s; the ledger has passed its documents on", chunk.chunk)
        if chunk.stage == "publish":
            _insist(lambda: _recheck(services, chunk))
    elif settlement.next_stage:
        services.courier.send([Ticket(chunk=chunk.chunk, stage=settlement.next_stage, lane=chunk.lane)])
    if not settlement.next_stage or settlement.needs_ocr:
        with suppress(RedisError):  # the sweep dispatches too
            services.courier.dispatch()
    if chunk.stage == "infer" and settlement.crashed:
        sys.exit("Replacing this process, since a CUDA error outlasts the call that caused it")


def _attempt(services: Services, chunk: Chunk) -> Settlement:
    deadline = time.monotonic() + 0.95 * services.settings.work.task_seconds
    try:
        return STAGES[chunk.stage](services, chunk)
    except outages() as outage:
        log.warning("Will try %d documents again: %s", len(chunk.ids), outage)
        return Settlement(deferred=chunk.ids)
    except Exception:
        log.exception("The %s stage failed", chunk.stage, extra={"document": chunk.ids[0]})
        return Settlement(crashed=chunk.ids)
    except SystemExit:
        # SIGTERM: from the time limit, which counts against the documents, or from a shutdown.
        hung = time.monotonic() > deadline
        with suppress(RedisError):
            services.ledger.settle(chunk, Settlement(crashed=chunk.ids) if hung else Settlement())
        raise


def _recheck(services: Services, chunk: Chunk) -> None:
    """A late write may have changed the archive behind the ledger's back, so compare them again."""
    slots = [NO_MODEL, *services.router.models()]
    services.ledger.restore(
        [{"id": id_, "sequence": 0, "model": slot} for id_ in chunk.ids for slot in slots]
    )
    services.intake.submit([Sighting(id=id_) for id_ in chunk.ids], "backfill")


def _insist(request: Callable[[], Value]) -> Value:
    """Waits out an outage. Giving up would let the lease lapse, which looks like a crash."""
    while True:
        try:
            return request()
        except outages() as outage:
            log.warning("Waiting for the ledger: %s", outage)
            time.sleep(1)


@contextmanager
def _renewed(ledger: Ledger, chunk: Chunk) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(ledger.work.lease_seconds / 5):
            with suppress(RedisError):
                ledger.renew(chunk)

    threading.Thread(target=renew, name="lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()
