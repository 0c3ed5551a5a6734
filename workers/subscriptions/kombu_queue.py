"""A subscription on a durable queue, through kombu. Each message's body is the result's JSON.

lexstream:sizes:<name>  List: the size of each message that may still wait. A broker only counts them.
lexstream:sent:<name>   Stream: the store's key of each result that was sent. A look reads this, since a
                        broker shows a message only by delivering it, and may drop one that keeps coming back.
"""

import base64
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kombu import Connection, Producer, Queue

from lexstream.workers.errors import BrokerOutageError, OutageError
from lexstream.workers.queueing.broker import broker_outages, connect, queue_length
from lexstream.workers.settings.subscriptions import Subscription
from lexstream.workers.subscriptions.stream_queue import Room, entry_position

SENT = "lexstream:sent:"
REST_SECONDS = 5  # after a failure, so that a dead broker does not slow every chunk
POLL_SECONDS = 0.05


class KombuQueue:
    """A subscription's queue on RabbitMQ or Redis."""

    def __init__(self, subscription: Subscription, redis: Any, broker_url: str) -> None:
        self.queue, self.cap = subscription.address, Room(subscription.cap, subscription.cap_bytes)
        self.redis, self.sizes = redis, f"lexstream:sizes:{subscription.name}"
        self.key = SENT + subscription.name
        self.url = subscription.url.get_secret_value() if subscription.url else broker_url
        self._connection = connect(self.url)
        self._lock = threading.Lock()
        self._resting_until = 0.0

    def backlog(self) -> int:
        with self._connected() as connection:
            return queue_length(connection, self.queue)

    def room(self) -> Room:
        waiting = self.backlog()
        sizes = self.redis.lrange(self.sizes, 0, waiting - 1) if 0 < waiting < self.cap.entries else []
        return self.cap.less(waiting, sum(map(int, sizes)))

    def send(self, messages: Sequence[bytes]) -> None:
        if messages:
            sizes = [("LPUSH", self.sizes, *map(len, messages)), ("LTRIM", self.sizes, 0, self.cap.entries)]
            self.redis.execute_all(sizes)
        # The default exchange needs no binding, which a wiped Redis would have lost.
        with self._connected() as connection:
            producer = Producer(connection.default_channel)
            for message in messages:
                producer.publish(
                    message,
                    routing_key=self.queue,
                    content_type="application/json",
                    content_encoding="utf-8",
                    delivery_mode="persistent",
                    confirm_timeout=10,
                )

    def note_sent(self, keys: Sequence[str]) -> None:
        limit = ("MAXLEN", "~", 2 * self.cap.entries)
        with suppress(OutageError):  # only a look needs it
            self.redis.execute_all([("XADD", self.key, *limit, "*", "key", key) for key in keys])

    def start_of_look(self, looked: bytes) -> bytes:
        """Where a look goes on: after `looked`, and after what has left the queue."""
        newest_first = [entry_id for entry_id, _ in self.redis.xrevrange(self.key)]
        return max([looked, *newest_first[self.backlog() :]], key=entry_position)

    def receive(self, at_most: int, seconds: float) -> Iterator[bytes]:
        if not self.backlog():
            time.sleep(min(seconds, POLL_SECONDS))
            return
        for _ in range(at_most):
            with self._connected() as connection:
                message = Queue(self.queue).bind(connection.default_channel).get(accept=["application/json"])
            if message is None:
                return
            yield message.body if isinstance(message.body, bytes) else message.body.encode()
            with self._connected():
                message.ack()

    def erase(self, is_unwanted: Callable[[bytes], bool]) -> bool:
        """Deletes waiting messages. False on RabbitMQ, which has no way to pick them out."""
        with self._connected() as connection:
            if connection.transport.driver_type != "redis":
                return False
            client = connection.default_channel.client
            is_list = client.type(self.queue) == b"list"  # its name may be a stream's by now
            for envelope in client.lrange(self.queue, 0, -1) if is_list else []:
                if is_unwanted(base64.b64decode(json.loads(envelope)["body"])):
                    client.lrem(self.queue, 0, envelope)
        return True

    def discard(self) -> None:
        """Deletes the queue, with what waits there."""
        with self._connected() as connection:
            if queue_length(connection, self.queue):  # on Redis, deleting finds only a queue that is bound
                connection.default_channel.queue_purge(self.queue)
            connection.default_channel.queue_delete(self.queue)
        self.close()

    def close(self) -> None:
        """What was received and not acknowledged goes back to the queue."""
        with suppress(BrokerOutageError), self._connected() as connection:
            connection.release()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        if time.monotonic() < self._resting_until:
            raise BrokerOutageError(f"The broker of {self.queue} was unreachable a moment ago.")
        with self._lock:
            try:
                with broker_outages(f"the queue {self.queue}"):
                    yield self._connection
            except BrokerOutageError:
                self._connection.collect()
                self._connection, self._resting_until = connect(self.url), time.monotonic() + REST_SECONDS
                raise
