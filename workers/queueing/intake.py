"""The one way in: documents are recorded in the ledger, and only then are their tasks sent."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import Any

from celery import Celery
from more_itertools import chunked

from lexstream.schemas.work import WORK_FORMAT, ChunkMessage, DocumentHint, Lane
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.broker import broker_outages, connect, connection_options, queue_length
from lexstream.workers.queueing.ledger import Ledger
from lexstream.workers.storage.sources import Sources
from lexstream.workers.telemetry import metrics

log = logging.getLogger(__name__)

CHUNK_TASK = "lexstream.chunk"
RECORDED_AT_ONCE = 1000  # Redis does nothing else meanwhile


class TaskSender:
    """Sends tasks through Celery. A message only names a chunk, so losing or repeating one does no harm."""

    def __init__(self, broker_url: str, ledger: Ledger) -> None:
        self.broker_url = broker_url
        self.ledger = ledger
        options = connection_options(broker_url)
        self.app = Celery("lexstream", broker=options["hostname"], set_as_current=False)
        self.app.conf.update(
            broker_transport=options["transport"],
            # An acknowledgement that failed on Redis would use up the worker's prefetch credit for good.
            broker_transport_options=options["transport_options"] | {"ack_emulation": False},
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
            task_ignore_result=True,
            # Acknowledged on receipt: the ledger redelivers, so no broker's timeout can run work twice.
            task_acks_late=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_redirect_stdouts=False,
        )

    def dispatch(self) -> None:
        """Put as much waiting work on its way as the lanes have room for."""
        self.send(self.ledger.dispatch())

    def send(self, messages: Iterable[ChunkMessage]) -> None:
        try:
            for message in messages:
                body = {"format": WORK_FORMAT} | message.model_dump(include={"chunk", "stage", "lane"})
                self.send_task(CHUNK_TASK, message.queue, [body])
        except OutageError as outage:
            log.warning("The sweep will send the work again: %s", outage)

    def send_task(self, name: str, queue: str, arguments: Sequence[Any]) -> None:
        with broker_outages():
            self.app.send_task(name, arguments, queue=queue, ignore_result=True)

    def queue_lengths(self, queues: Iterable[str]) -> dict[str, int]:
        with broker_outages(), connect(self.broker_url) as connection:
            return {queue: queue_length(connection, queue) for queue in queues}


class Intake:
    """Takes in documents from every producer and command."""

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
