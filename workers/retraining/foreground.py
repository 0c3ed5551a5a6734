"""Retraining without a beat or a worker, under the same lease as they use."""

import logging
import time

from pipelines.errors import LexstreamError
from workers.retraining.queue import RetrainingQueue, RetrainingRequest
from workers.retraining.runner import work_on_next
from workers.retraining.runs import RetrainingRun, RetrainingRuns
from workers.retraining.schedule import LeaseMonitor
from workers.settings import Settings
from workers.storage.store import Store

log = logging.getLogger(__name__)


def wait_for_verdict(settings: Settings, store: Store, request: RetrainingRequest) -> RetrainingRun:
    """Works or waits until the request has its verdict. Ctrl-C withdraws it, and keeps its checkpoints."""
    queue, lease_monitor = RetrainingQueue(store), LeaseMonitor(store, settings.work)
    if queue.read().lease:
        log.info("Waiting for the run that is under way")
    try:
        while request.id in [pending.id for pending in queue.read().requests]:
            lease_monitor.look()
            if not work_on_next(settings, store, request.model):
                time.sleep(lease_monitor.rest)
    except KeyboardInterrupt:
        queue.cancel(request.id)
        raise
    if run := RetrainingRuns(store, request.model).get(request.id):
        return run
    raise LexstreamError(f"The run {request.id} was withdrawn.")
