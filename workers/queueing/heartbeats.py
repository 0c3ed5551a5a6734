"""Which roles are running. Each process says so every few seconds, and Redis's clock dates it.

lexstream:heartbeats  Hash: a process -> its latest `Heartbeat`. One that has ended stays until the next of
                      its role starts, so that a missing role has a time when it was last heard.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import BaseModel
from redis import RedisError

from lexstream.workers.errors import OutageError
from lexstream.workers.telemetry import health

KEY = "lexstream:heartbeats"
BEAT_SECONDS, SILENT_SECONDS = 5, 20

# A full Redis must not make every role look dead.
WRITE = """#!lua flags=allow-oom
redis.call('HSET', KEYS[1], ARGV[1], '{"at":' .. redis.call('TIME')[1] .. ',' .. string.sub(ARGV[2], 2))
"""


class Heartbeat(BaseModel):
    """What one process last said of itself."""

    format_version: int = 1
    role: str
    at: int = 0  # in seconds, by Redis's clock
    has_stopped: bool = False
    troubles: dict[str, str] = {}  # a loop, or what it loads -> `failing`, `stuck` or `loading`

    def is_running(self, now: int) -> bool:
        """One from the future was written before the clock went back, and a live process replaces it."""
        return not self.has_stopped and abs(now - self.at) <= SILENT_SECONDS


def read_heartbeats(redis: Any) -> tuple[dict[bytes, Heartbeat], int]:
    """By process, and the time now."""
    found, (now, _) = redis.execute_all([("HGETALL", KEY), ("TIME",)])
    return {process: Heartbeat.model_validate_json(said) for process, said in found.items()}, now


@contextmanager
def beating(redis: Any, role: str) -> Iterator[None]:
    """Tells Redis of this process from a thread of its own, so that long work is not taken for silence."""
    stop = threading.Event()
    thread = threading.Thread(target=_beat, args=(redis, role, stop), name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=1)


def _beat(redis: Any, role: str, stop: threading.Event) -> None:
    process = secrets.token_hex(6)

    def say(heartbeat: Heartbeat) -> None:
        with suppress(OutageError, RedisError):  # the role's own loops report an outage
            redis.eval(WRITE, 1, KEY, process, heartbeat.model_dump_json(exclude={"at"}))

    say(Heartbeat(role=role))
    with suppress(OutageError, RedisError):
        _forget_ended(redis, role)
    while not stop.wait(BEAT_SECONDS):
        say(Heartbeat(role=role, troubles=health.troubles()))
    say(Heartbeat(role=role, has_stopped=True))


def _forget_ended(redis: Any, role: str) -> None:
    heartbeats, now = read_heartbeats(redis)
    ended = [
        process for process, each in heartbeats.items() if each.role == role and not each.is_running(now)
    ]
    if ended:
        redis.hdel(KEY, *ended)
