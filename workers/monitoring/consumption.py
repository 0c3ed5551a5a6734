"""Notices a worker whose event loop turns but which takes no work, as can follow a broker's restart."""

import threading
import time
from collections.abc import Sequence

from celery import signals
from celery.worker import state

from workers.errors import outages
from workers.monitoring import health
from workers.stages.courier import Courier

CHECK_SECONDS = 15
MISSED_CHECKS = 6


def watch_consumption(courier: Courier, queues: Sequence[str]) -> None:
    watcher = threading.Thread(target=_watch, args=(courier, queues), name="consumption", daemon=True)
    signals.worker_ready.connect(lambda **_: watcher.start(), weak=False)


def _watch(courier: Courier, queues: Sequence[str]) -> None:
    while True:
        health.turned("consumption", next_within=MISSED_CHECKS * CHECK_SECONDS)
        while _stays_idle() and _work_waits(courier, queues):
            continue


def _stays_idle() -> bool:
    accepted = state.all_total_count[0]
    time.sleep(CHECK_SECONDS)
    return state.all_total_count[0] == accepted and not state.active_requests


def _work_waits(courier: Courier, queues: Sequence[str]) -> bool:
    try:
        return any(courier.queue_lengths(queues).values())
    except outages():
        return False
