"""Finds work that a crash or a lost message has stranded, and sends it on."""

import logging

from lexstream.schemas.work import Chunk
from lexstream.workers.queueing.intake import TaskSender
from lexstream.workers.telemetry import metrics

log = logging.getLogger(__name__)


def sweep(task_sender: TaskSender) -> float:
    """Returns the seconds until the next sweep."""
    ledger = task_sender.ledger
    for chunk in ledger.expire_leases():
        metrics.SWEPT.labels("lease_expired").inc()
        log.warning(
            "A worker died or stalled in the %s stage; its %d documents go again, one by one",
            chunk.stage,
            len(chunk.ids),
            extra={"document": chunk.ids[0]},
        )
    ledger.retry_refused()
    task_sender.dispatch()
    for chunk in _overdue(task_sender):
        metrics.SWEPT.labels("resent").inc()
        ledger.requeue(chunk)
        task_sender.send([chunk])
    return min(0.5, ledger.work.lease_seconds / 10)


def _overdue(task_sender: TaskSender) -> list[Chunk]:
    """Queued work that its queue has passed over. Mere waiting, however long, is not overdue."""
    ledger = task_sender.ledger
    cutoff = ledger.now_ms() - ledger.lease_ms / 2
    waiting = [chunk for chunk in ledger.chunks() if not chunk.holder and chunk.queued_at < cutoff]
    if not waiting:
        return []
    lengths = task_sender.queue_lengths({chunk.queue for chunk in waiting})
    newest = {queue: ledger.newest_claimed(queue) for queue in lengths}
    return [chunk for chunk in waiting if lengths[chunk.queue] == 0 or newest[chunk.queue] > chunk.queued_at]
