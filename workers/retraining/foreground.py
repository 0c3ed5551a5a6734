"""Retraining without a beat or a worker, under the same lease as they use."""

import logging
import time

from pipelines.errors import LexstreamError
from workers.retraining.agenda import Agenda, Request
from workers.retraining.runner import work_on_next
from workers.retraining.runs import Run, Runs
from workers.retraining.schedule import Watchdog
from workers.services import Services

log = logging.getLogger(__name__)


def see_through(services: Services, request: Request) -> Run:
    """Works or waits until the request has its verdict. Ctrl-C withdraws it, and keeps its checkpoints."""
    agenda, watchdog = Agenda(services.store), Watchdog(services)
    if agenda.read().lease:
        log.info("Waiting for the run that is under way")
    try:
        while request.id in [pending.id for pending in agenda.read().requests]:
            watchdog.look()
            if not work_on_next(services, request.model):
                time.sleep(watchdog.rest)
    except KeyboardInterrupt:
        agenda.cancel(request.id)
        raise
    if run := Runs(services.store, request.model).get(request.id):
        return run
    raise LexstreamError(f"The run {request.id} was withdrawn.")
