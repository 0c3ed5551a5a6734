"""Ends a worker whose event loop turns but which takes no work, as can follow a broker's restart."""

import logging
import os
import signal
import threading
import time
from collections.abc import Sequence

from celery import signals
from celery.worker import state

from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.intake import TaskSender
from lexstream.workers.telemetry import health

log = logging.getLogger(__name__)

CHECK_SECONDS = 15
MISSED_CHECKS = 6  # then the probes fail
MISSED_CHECKS_TO_END = 12  # for supervisors that ask no probe, as `up` and Compose


def watch_consumption(task_sender: TaskSender, queues: Sequence[str]) -> None:
    watcher = threading.Thread(target=_watch, args=(task_sender, queues), name="consumption", daemon=True)
    signals.worker_ready.connect(lambda **_: watcher.start(), weak=False)


def _watch(task_sender: TaskSender, queues: Sequence[str]) -> None:
    missed = 0
    while missed < MISSED_CHECKS_TO_END:
        if not missed:
            health.turned("consumption", next_within=MISSED_CHECKS * CHECK_SECONDS)
        missed = missed + 1 if _stays_idle() and _work_waits(task_sender, queues) else 0
    log.error("This worker takes no work although some waits, so it ends in order to be restarted")
    os.kill(os.getpid(), signal.SIGTERM)


def _stays_idle() -> bool:
    accepted = state.all_total_count[0]
    time.sleep(CHECK_SECONDS)
    return state.all_total_count[0] == accepted and not state.active_requests


def _work_waits(task_sender: TaskSender, queues: Sequence[str]) -> bool:
    try:
        return any(task_sender.queue_lengths(queues).values())
    except OutageError:
        return False
