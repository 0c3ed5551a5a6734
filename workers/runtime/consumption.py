"""Notices a worker whose event loop turns but which takes no work, as can follow a broker's restart."""

import threading
import time
from collections.abc import Sequence

from celery import signals
from celery.worker import state

from workers.errors import OutageError
from workers.queueing.task_sender import TaskSender
from workers.telemetry import health

CHECK_SECONDS = 15
MISSED_CHECKS = 6


def watch_consumption(task_sender: TaskSender, queues: Sequence[str]) -> None:
    watcher = threading.Thread(target=_watch, args=(task_sender, queues), name="consumption", daemon=True)
    signals.worker_ready.connect(lambda **_: watcher.start(), weak=False)


def _watch(task_sender: TaskSender, queues: Sequence[str]) -> None:
    while True:
        health.turned("consumption", next_within=MISSED_CHECKS * CHECK_SECONDS)
        while _stays_idle() and _work_waits(task_sender, queues):
            continue


def _stays_idle() -> bool:
    accepted = state.all_total_count[0]
    time.sleep(CHECK_SECONDS)
    return state.all_total_count[0] == accepted and not state.active_requests


def _work_waits(task_sender: TaskSender, queues: Sequence[str]) -> bool:
    try:
        return any(task_sender.queue_lengths(queues).values())
    except OutageError:
        return False
