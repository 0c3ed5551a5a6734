"""The client for any Redis, and the private server that `lexstream up` runs for itself."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from redis import Redis, exceptions

from lexstream.workers.errors import RedisOutageError, SettingsError
from lexstream.workers.settings.addresses import explained
from lexstream.workers.storage.private import make_folder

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
MAX_SOCKET_PATH = 100  # the kernel's limit, less a margin


class RedisClient(Redis):
    """A Redis client that tells an outage from a mistake in the request."""

    def execute_command(self, *arguments: Any, **options: Any) -> Any:
        with self._outages():
            return super().execute_command(*arguments, **options)  # type: ignore[no-untyped-call]

    def execute_all(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """In one round trip."""
        pipeline: Any = self.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        with self._outages():
            return list(pipeline.execute())

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.RedisError, OSError) as error:
            if isinstance(error, exceptions.ReadOnlyError):
                # A demoted primary keeps its connections, and only a new one finds its successor.
                self.connection_pool.disconnect(inuse_connections=False)
            if isinstance(error, UNREACHABLE) or getattr(error, "status_code", None) in REFUSALS:
                raise RedisOutageError(f"Cannot use Redis: {explained(error).rstrip('.')}.") from error
            raise


def open_redis(url: str, patience_seconds: float = 10) -> Any:
    """A RedisClient, untyped since the library's types stand for its asynchronous client too."""
    return RedisClient.from_url(
        url, socket_timeout=patience_seconds, socket_connect_timeout=min(5, patience_seconds), protocol=2
    )


def socket_path(home: Path) -> Path:
    inside = home / "redis" / "redis.sock"
    fits_a_url = quote(os.fsencode(inside)) == str(inside)
    if fits_a_url and len(str(inside)) <= MAX_SOCKET_PATH:
        return inside
    name = hashlib.sha256(os.fsencode(home)).hexdigest()[:16]
    return _private(Path("/tmp", f"lexstream-{os.getuid()}")) / f"{name}.sock"


def find_server() -> str:
    server = shutil.which("redis-server") or shutil.which("redis-server", path=Path(sys.executable).parent)
    if server is None:
        raise SettingsError(
            "redis-server is not installed. Install Redis 7 or newer with apt-get, brew or conda, "
            "or set LEXSTREAM_REDIS_URL."
        )
    return server


def redis_command(home: Path) -> list[str]:
    options = {
        "port": 0,
        "unixsocket": socket_path(home),
        "unixsocketperm": 700,
        "dir": _private(home / "redis"),
        "logfile": "redis.log",
        "appendonly": "yes",
        "aof-use-rdb-preamble": "no",  # a snapshot keeps the bytes of a stream's deleted entries
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    return [find_server(), *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def rewrite_files(redis: Any) -> None:
    """Redis's log holds all that was ever written, until it is made anew from what is there now."""

    def wait_until_idle() -> dict[str, Any]:
        while True:
            state: dict[str, Any] = redis.info("persistence")
            if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                return state
            time.sleep(0.05)

    wait_until_idle()  # one that began earlier has the old contents
    redis.bgrewriteaof()
    if wait_until_idle()["aof_last_bgrewrite_status"] != "ok":
        raise RedisOutageError("Redis could not rewrite its files. Its log, redis.log, says why.")


def _private(folder: Path) -> Path:
    make_folder(folder)
    if folder.lstat().st_uid != os.getuid():
        raise SettingsError(f"{folder} belongs to another user, so it cannot hold a private Redis.")
    folder.chmod(0o700)
    return folder
