"""Connections to Redis or RabbitMQ through kombu."""

import logging
from typing import Any

from kombu import Connection
from kombu.transport import redis

log = logging.getLogger(__name__)


class JunkProofChannel(redis.Channel):  # type: ignore[misc]
    def _brpop_read(self, **options: Any) -> Any:
        """kombu lets a list element that is not a message end the whole worker."""
        try:
            return super()._brpop_read(**options)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            log.error("Discarded something on a work queue that is not a message: %r", error)
            return True


def kombu_url(url: str) -> str:
    return url.replace("unix://", "redis+socket://", 1) if url.startswith("unix://") else url


def transport_options(url: str) -> dict[str, Any]:
    """Without timeouts, a publish to a stalled broker never returns."""
    if url.startswith("amqp"):
        return {"confirm_publish": True, "read_timeout": 10, "write_timeout": 10, "max_retries": 0}
    return {
        "socket_timeout": 10,
        "socket_connect_timeout": 5,
        "queue_order_strategy": "priority",
        "max_retries": 0,
    }


def connect(url: str) -> Connection:
    return Connection(kombu_url(url), connect_timeout=5, transport_options=transport_options(url))


def queue_length(connection: Connection, name: str) -> int:
    """Declares the queue too, since a message to one that does not exist vanishes."""
    declared = connection.default_channel.queue_declare(name, durable=True, auto_delete=False)
    return int(declared.message_count)


def make_redis_junk_proof() -> None:
    # Naming a transport of our own would lose kombu's handling of socket and TLS addresses.
    redis.Transport.Channel = JunkProofChannel
