"""The Redis that `lexstream up` runs for itself: durable, and on a socket that only its owner can reach."""

import hashlib
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lexstream.workers.errors import RedisOutageError, SettingsError
from lexstream.workers.storage.private import make_folder

MAX_SOCKET_PATH = 100  # the kernel's limit, less a margin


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
