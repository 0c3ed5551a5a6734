"""Connections to Redis or RabbitMQ through kombu."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amqp.exceptions import AMQPError
from kombu import Connection
from kombu.exceptions import OperationalError
from kombu.transport import redis
from redis import RedisError

from workers.errors import BrokerOutageError

log = logging.getLogger(__name__)


class JunkProofChannel(redis.Channel):  # type: ignore[misc]
    def _brpop_read(self, **options: Any) -> Any:
        """kombu lets a list element that is not a message end the whole worker."""
        try:
            return super()._brpop_read(**options)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            log.error("Discarded something on a work queue that is not a message: %r", error)
            return True


class RedisTransport(redis.Transport):  # type: ignore[misc]
    Channel = JunkProofChannel


class RedisSocketTransport(RedisTransport):
    can_parse_url = True  # the channel takes the socket's path from the whole address


def connection_options(url: str) -> dict[str, Any]:
    """For kombu's `Connection`. Without timeouts, a publish to a stalled broker never returns."""
    if url.startswith("amqp"):
        options = {"confirm_publish": True, "read_timeout": 10, "write_timeout": 10, "max_retries": 0}
        return {"hostname": url, "transport": None, "transport_options": options}
    is_socket = url.startswith("unix://")
    return {
        "hostname": url.replace("unix://", "socket://", 1) if is_socket else url,
        "transport": f"{__name__}:{'RedisSocketTransport' if is_socket else 'RedisTransport'}",
        "transport_options": {
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
            "queue_order_strategy": "priority",
            "max_retries": 0,
        },
    }


def connect(url: str) -> Connection:
    return Connection(connect_timeout=5, **connection_options(url))


def queue_length(connection: Connection, name: str) -> int:
    """Declares the queue too, since a message to one that does not exist vanishes."""
    declared = connection.default_channel.queue_declare(name, durable=True, auto_delete=False)
    return int(declared.message_count)


@contextmanager
def broker_outages(what: str = "the broker") -> Iterator[None]:
    """Around calls of kombu alone, which passes on its transports' own errors."""
    try:
        yield
    except (OperationalError, AMQPError, RedisError, OSError) as error:
        raise BrokerOutageError(f"Cannot reach {what}: {error}") from error
