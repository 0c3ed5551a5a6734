"""Holds the lease while a child process does the training.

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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from celery.platforms import set_pdeathsig

from lexstream.workers.errors import OutageError
from lexstream.workers.retraining.runs import (
    RetrainingQueue,
    RetrainingRequest,
    RetrainingRun,
    RetrainingRuns,
    lease_seconds,
)
from lexstream.workers.retrying import with_retries
from lexstream.workers.settings import Settings
from lexstream.workers.storage.store import Store

log = logging.getLogger(__name__)

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
RENEWALS_PER_LEASE = 5
TRY_AGAIN = os.EX_TEMPFAIL  # the child's exit status after an outage, which is no crash


def workspace(settings: Settings, model: str) -> Path:
    """What lets a run resume on this machine. It is removed with the verdict."""
    return settings.home / "cache" / "retraining" / model


def run_next_request(settings: Settings, store: Store) -> None:
    """The train worker's task."""
    with suppress(SystemExit):  # a shutdown, which Celery would log as a lost worker
        if run := work_on_next(settings, store):
            level = logging.WARNING if run.needs_attention else logging.INFO
            log.log(level, "Retraining %s: %s. %s", run.model, run.outcome, " ".join(run.reasons))


def work_on_next(settings: Settings, store: Store, model: str | None = None) -> RetrainingRun | None:
    """One attempt at the oldest request. None if there is none to take, or it has no verdict yet."""
    claimed = RetrainingQueue(store).claim(model)
    return Attempt(settings, store, *claimed).make() if claimed else None


class Attempt:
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
