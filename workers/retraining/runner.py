"""Sees that retrainings happen, and holds the lease while a child process does the training.

The child may have the lowest priority, block in native code for hours or run out of memory: the lease is
still renewed, and its end is still seen. When it exits, all of its GPU memory is free again.
"""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from celery.platforms import set_pdeathsig

from lexstream.pipelines.errors import LexstreamError
from lexstream.workers.errors import OutageError, SettingsError, with_retries
from lexstream.workers.queueing.intake import TaskSender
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

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
RENEWALS_PER_LEASE = 5
TRY_AGAIN = os.EX_TEMPFAIL  # the child's exit status after an outage, which is no crash
TRAIN_QUEUE = "lexstream-train"
TRAIN_TASK = "lexstream.retrain"
ROUNDS_PER_LEASE = 12


def workspace(settings: Settings, model: str) -> Path:
    """What lets a run resume on this machine. It is removed with the verdict."""
    return settings.home / "cache" / "retraining" / model


def run_next_request(settings: Settings, store: Store) -> None:
    """The train worker's task."""
    with suppress(SystemExit):  # a shutdown, which Celery would log as a lost worker
        run = work_on_next(settings, store)
        if run:
            level = logging.WARNING if run.needs_attention else logging.INFO
            log.log(level, "Retraining %s: %s. %s", run.model, run.outcome, " ".join(run.reasons))


def work_on_next(settings: Settings, store: Store, model: str | None = None) -> RetrainingRun | None:
    """One attempt at the oldest request. None if there is none to take, or it has no verdict yet."""
    claimed = RetrainingQueue(store).claim(model)
    return Attempt(settings, store, *claimed).make() if claimed else None


class Attempt:
    """One try at a request, under the lease. It ends in a verdict, a crash or an outage."""

    def __init__(self, settings: Settings, store: Store, request: RetrainingRequest, holder: str) -> None:
        self.settings, self.request, self.holder = settings, request, holder
        self.queue, self.runs = RetrainingQueue(store), RetrainingRuns(store, request.model)

    def make(self) -> RetrainingRun | None:
        try:
            status = self._work()
            return with_retries(lambda: self._settle(status))  # a lease that lapses counts as a crash
        except (SystemExit, KeyboardInterrupt):
            with suppress(OutageError):
                self.queue.release(self.holder)
            raise

    def _work(self) -> int:
        """Returns the child's exit status."""
        try:
            if self.runs.get(self.request.id):  # an earlier attempt died at the very end
                return 0
            if len(self.request.crashes) >= self.settings.work.max_crashes:
                self._give_up()
                return 0
            with self._child() as child:
                return self._wait_for(child)
        except OutageError as outage:
            log.warning("Retraining %s will be resumed: %s", self.request.model, outage)
            return TRY_AGAIN

    def _wait_for(self, child: subprocess.Popen[bytes]) -> int:
        seconds, renewed = lease_seconds(self.settings.work), time.monotonic()
        while True:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(seconds / RENEWALS_PER_LEASE)
            try:
                if not self.queue.renew(self.holder):
                    log.warning("Lost the lease on retraining %s, so stopping", self.request.model)
                    return TRY_AGAIN
                renewed = time.monotonic()
            except OutageError:
                # Others may still reach the store, so stop before they may start.
                if time.monotonic() - renewed > seconds * (1 - 1.5 / RENEWALS_PER_LEASE):
                    raise

    def _settle(self, status: int) -> RetrainingRun | None:
        run = self.runs.get(self.request.id)
        crash = None if run or status == TRY_AGAIN else _describe(status)
        if crash:
            log.error("Retraining %s crashed: %s", self.request.model, crash)
        if run:
            shutil.rmtree(workspace(self.settings, run.model), ignore_errors=True)
        self.queue.release(self.holder, finished=bool(run), crash=crash)
        return run

    def _give_up(self) -> None:
        crashes = self.request.crashes
        reason = f"Training crashed {len(crashes)} times. The last time, {crashes[-1]}."
        self.runs.add(
            RetrainingRun(id=self.request.id, model=self.request.model, outcome="failed", reasons=[reason])
        )

    @contextmanager
    def _child(self) -> Iterator[subprocess.Popen[bytes]]:
        plan = self.settings.retraining_of(self.request.model)
        variables = dict.fromkeys(THREAD_VARIABLES, str(plan.threads))
        variables["LEXSTREAM_MONITORING__LOG_FORMAT"] = self.settings.monitoring.log_format or ""
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "lexstream.workers.runtime.retraining_child", self.holder],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=partial(_start_child, plan.nice),
        )
        try:
            yield child
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()


def _start_child(nice: int) -> None:
    set_pdeathsig("SIGKILL")
    lower_priority(nice)


def lower_priority(nice: int) -> None:
    os.nice(nice)
    with suppress(OSError):  # where Linux shares the cores by session, a process's own niceness does nothing
        if os.getsid(0) == os.getpid():  # never that of the shell which started it
            Path("/proc/self/autogroup").write_text(str(nice), encoding="ascii")


def _describe(status: int) -> str:
    if status == -signal.SIGKILL:
        return "it was killed, as happens when memory runs out"
    return f"it ended with status {status}; the worker's log has the cause"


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
    """Beat's part: requests what is due, ends a dead holder's lease and calls for a worker."""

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
            state.requests.append(
                RetrainingRequest(model=plan.model, decisions_only=plan.decisions_only, is_scheduled=True)
            )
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
    run = RetrainingRuns(store, request.model).get(request.id)
    if run:
        return run
    raise LexstreamError(f"The run {request.id} was withdrawn.")
