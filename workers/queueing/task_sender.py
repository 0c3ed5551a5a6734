"""Sends tasks through Celery. A message only names a chunk, so losing or repeating one does no harm."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from celery import Celery

from lexstream.schemas.work import WORK_FORMAT, ChunkMessage
from lexstream.workers.errors import OutageError
from lexstream.workers.queueing.broker import broker_outages, connect, connection_options, queue_length
from lexstream.workers.queueing.ledger import Ledger

log = logging.getLogger(__name__)

CHUNK_TASK = "lexstream.chunk"


class TaskSender:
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
