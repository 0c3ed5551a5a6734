"""Sees that retrainings happen: requests what is due, ends a dead holder's lease and calls for a worker."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import SettingsError
from lexstream.workers.queueing.intake import TaskSender
from lexstream.workers.retraining.runner import work_on_next
from lexstream.workers.retraining.runs import (
    Lease,
    QueueState,
    RetrainingQueue,
    RetrainingRequest,
    RetrainingRun,
    RetrainingRuns,
    lease_seconds,
)
from lexstream.workers.serving.registry import Registry
from lexstream.workers.settings import Settings
from lexstream.workers.settings.work import Retraining, Work
from lexstream.workers.storage.store import Store

log = logging.getLogger(__name__)

TRAIN_QUEUE = "lexstream-train"
TRAIN_TASK = "lexstream.retrain"
ROUNDS_PER_LEASE = 12


class LeaseMonitor:
    """Ends a lease that is not renewed. It goes by its own clock, so no two machines' clocks need agree."""

    def __init__(self, store: Store, work: Work) -> None:
        self.queue, self.seconds = RetrainingQueue(store), lease_seconds(work)
        self.rest = self.seconds / ROUNDS_PER_LEASE
        self._seen: Lease | None = None
        self._seen_since = self._looked = 0.0

    def look(self) -> None:
        lease, now = self.queue.read().lease, time.monotonic()
        # After a gap the store may have been down, so that nobody could renew: give the living time to.
        if lease != self._seen or now - self._looked > self.seconds / 2:
            self._seen, self._seen_since = lease, now
        self._looked = now
        if lease and now - self._seen_since > self.seconds:
            log.warning("The worker of the retraining %s died or stalled", lease.request)
            self.queue.release(lease.holder, crash="its worker died or stalled")


class Scheduler:
    def __init__(self, store: Store, task_sender: TaskSender, plans: list[Retraining]) -> None:
        self.queue, self.lease_monitor = RetrainingQueue(store), LeaseMonitor(store, task_sender.ledger.work)
        self.task_sender, self.plans = task_sender, plans

    def step(self) -> float:
        self.lease_monitor.look()
        state = self.queue.update(partial(request_due, self.plans, datetime.now(UTC)))
        task_sender = self.task_sender
        # The message says only "look at the queue", so losing or repeating one does no harm.
        if state.requests and not state.lease and not task_sender.queue_lengths([TRAIN_QUEUE])[TRAIN_QUEUE]:
            task_sender.send_task(TRAIN_TASK, TRAIN_QUEUE, [])
        return self.lease_monitor.rest


def request_due(plans: list[Retraining], now: datetime, state: QueueState) -> QueueState:
    """However many times were missed, while beat was down or a run went on, they make one request."""
    for plan in plans:
        last = state.scheduled.setdefault(plan.model, now) if plan.cron else state.scheduled.get(plan.model)
        due = plan.next_after(last) if last else now if plan.every_hours else None
        if due and due <= now and not state.pending(plan.model):
            state.scheduled[plan.model] = now
            state.requests.append(RetrainingRequest(model=plan.model))
    return state


def check_plans(plans: list[Retraining], registry: Registry) -> None:
    """A misspelt name would otherwise show only when its schedule comes round."""
    for model, count in Counter(plan.model for plan in plans).items():
        if count > 1:
            raise SettingsError(f"Two [[retraining]] tables name the model {model}.")
        if not registry.promoted(model):
            raise SettingsError(
                f"[[retraining]] names the model {model}, which is not in the registry. "
                "`lexstream models add DIR` puts a first version there."
            )


def wait_for_verdict(settings: Settings, store: Store, request: RetrainingRequest) -> RetrainingRun:
    """Retrains without a beat or a worker. Ctrl-C withdraws the request, and keeps its checkpoints."""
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
