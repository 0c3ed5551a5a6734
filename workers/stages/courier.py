"""Sends tasks through Celery. A message only names a chunk, so losing or repeating one does no harm."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from celery import Celery

from schemas.work import WORK_FORMAT, Ticket
from workers.errors import outages
from workers.stages.broker import connect, kombu_url, queue_length, transport_options
from workers.state.ledger import Ledger

log = logging.getLogger(__name__)

CHUNK_TASK = "lexstream.chunk"


class Courier:
    def __init__(self, broker_url: str, ledger: Ledger) -> None:
        self.broker_url = broker_url
        self.ledger = ledger
        self.app = Celery("lexstream", broker=kombu_url(broker_url), set_as_current=False)
        self.app.conf.update(
            broker_transport_options=transport_options(broker_url),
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

    def send(self, tickets: Iterable[Ticket]) -> None:
        try:
            for ticket in tickets:
                message = {
                    "format": WORK_FORMAT,
                    "chunk": ticket.chunk,
                    "stage": ticket.stage,
                    "lane": ticket.lane,
                }
                self.send_task(CHUNK_TASK, ticket.queue, [message])
        except outages() as outage:
            log.warning("Cannot reach the broker; the sweep will send the work again: %s", outage)

    def send_task(self, name: str, queue: str, arguments: Sequence[Any]) -> None:
        self.app.send_task(name, arguments, queue=queue, ignore_result=True)

    def queue_lengths(self, queues: Iterable[str]) -> dict[str, int]:
        with connect(self.broker_url) as connection:
            return {queue: queue_length(connection, queue) for queue in queues}
