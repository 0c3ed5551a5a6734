"""Connections to Redis or RabbitMQ through kombu."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from amqp.exceptions import AMQPError
from kombu import Connection
from kombu.exceptions import OperationalError
from kombu.transport import TRANSPORT_ALIASES, pyamqp, redis
from redis import RedisError

from lexstream.workers.errors import BrokerOutageError
from lexstream.workers.settings.addresses import Tls, explained

log = logging.getLogger(__name__)


class JunkProofChannel(redis.Channel):  # type: ignore[misc]
    """kombu's Redis channel, but it discards what is not a message."""

    def _brpop_read(self, **options: Any) -> Any:
        """kombu lets a list element that is not a message end the whole worker."""
        try:
            return super()._brpop_read(**options)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            log.error("Discarded something on a work queue that is not a message: %r", error)
            return True


class RedisTransport(redis.Transport):  # type: ignore[misc]
    """kombu's Redis transport, with that channel."""

    Channel = JunkProofChannel


class RedisSocketTransport(RedisTransport):
    """The same over a Unix socket."""

    can_parse_url = True  # the channel takes the socket's path from the whole address


class AmqpsTransport(pyamqp.SSLTransport):  # type: ignore[misc]
    """Checks the host's name and sends it (SNI), and reads an address's `ssl_*` options as Redis does."""

    def establish_connection(self) -> Any:
        client = self.client
        hostname, options = client.hostname, client.ssl
        client.ssl = _amqp_tls(hostname, options if isinstance(options, dict) else {})
        try:
            return super().establish_connection()
        finally:
            client.hostname, client.ssl = hostname, options  # kombu turns `localhost` into a number


# By scheme, since kombu forgets a named transport when it fails over to another address.
TRANSPORT_ALIASES["amqps"] = f"{__name__}:AmqpsTransport"


def _amqp_tls(hostname: str, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("ssl_cert_reqs") == ssl.CERT_NONE:
        return {"cert_reqs": ssl.CERT_NONE}
    context: dict[str, Any] = {"check_hostname": options.get("ssl_check_hostname", True)}
    ca_file = options.get("ssl_ca_certs")
    if ca_file:  # given alone, it would replace the system's authorities
        system, own = ssl.get_default_verify_paths(), Path(ca_file).read_text("ascii", "ignore")
        context |= {"cafile": system.cafile, "capath": system.capath, "cadata": own}
    return {"context": context, "server_hostname": hostname, "do_handshake_on_connect": False}


def connection_options(url: str) -> dict[str, Any]:
    """For kombu's `Connection`. Without timeouts, a publish to a stalled broker never returns."""
    url = Tls().applied_to(url)  # without options, kombu would check no certificate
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
        raise BrokerOutageError(f"Cannot reach {what}: {explained(error)}") from error
