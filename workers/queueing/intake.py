"""The one way in: documents are recorded in the ledger before anything is enqueued."""

import time
from collections.abc import Iterable, Sequence

from more_itertools import chunked

from lexstream.schemas.work import DocumentHint, Lane
from lexstream.workers.queueing.task_sender import TaskSender
from lexstream.workers.storage.sources import Sources
from lexstream.workers.telemetry import metrics

RECORDED_AT_ONCE = 1000  # Redis does nothing else meanwhile


class Intake:
    def __init__(self, task_sender: TaskSender, sources: Sources) -> None:
        self.task_sender, self.ledger, self.sources = task_sender, task_sender.ledger, sources

    def submit(self, hints: Sequence[DocumentHint], lane: Lane = "live", redo: Sequence[str] = ()) -> None:
        """Once this returns, the documents will be worked on. `redo` names models, or is [ALL_MODELS].

        Whoever has many more to submit asks `ledger.room(lane)` first, or calls `submit_all`.
        """
        for source in self.sources:
            own = (hint for hint in hints if self.sources.owner_of(hint.id) is source)
            for batch in chunked(own, RECORDED_AT_ONCE):
                self.ledger.record(source.name, batch, lane, redo)
                metrics.RECORDED.labels(source.name, lane).inc(len(batch))
        if hints:
            self.task_sender.dispatch()

    def submit_all(self, hints: Iterable[DocumentHint], lane: Lane, redo: Sequence[str] = ()) -> int:
        """Waits whenever the lane is full. Returns how many there were."""
        count = 0
        for batch in chunked(hints, min(RECORDED_AT_ONCE, self.ledger.work.max_backlog)):
            while self.ledger.room(lane) < len(batch):
                time.sleep(0.5)
            self.submit(batch, lane, redo)
            count += len(batch)
        return count
