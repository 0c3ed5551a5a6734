"""A Redis client that tells an outage from a mistake in the request."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import Redis, exceptions

from lexstream.workers.errors import RedisOutageError
from lexstream.workers.settings.addresses import explained

UNREACHABLE = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.InvalidResponse, OSError)
# Replies that speak of the server's state. NOGROUP and UNBLOCKED answer a subscriber after a wipe.
REFUSALS = {
    "OOM",
    "READONLY",
    "MISCONF",
    "BUSY",
    "MASTERDOWN",
    "NOREPLICAS",
    "NOPERM",
    "NOGROUP",
    "UNBLOCKED",
}


class RedisClient(Redis):
    def execute_command(self, *arguments: Any, **options: Any) -> Any:
        with self._outages():
            return super().execute_command(*arguments, **options)  # type: ignore[no-untyped-call]

    def execute_all(self, commands: list[tuple[Any, ...]]) -> None:
        """In one round trip."""
        pipeline: Any = self.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        with self._outages():
            pipeline.execute()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            if isinstance(error, exceptions.ReadOnlyError):
                # A demoted primary keeps its connections, and only a new one finds its successor.
                self.connection_pool.disconnect(inuse_connections=False)
            if isinstance(error, UNREACHABLE) or getattr(error, "status_code", None) in REFUSALS:
                raise RedisOutageError(f"Cannot use Redis: {explained(error)}") from error
            raise


def open_redis(url: str) -> Any:
    """A RedisClient, untyped since the library's types stand for its asynchronous client too."""
    return RedisClient.from_url(url, socket_timeout=10, socket_connect_timeout=5, protocol=2)
