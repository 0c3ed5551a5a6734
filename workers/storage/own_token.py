"""The token that the API asks for where the settings have none: one line in a file of the home folder."""

import fcntl
import os
import secrets
from pathlib import Path

from lexstream.workers.errors import SettingsError
from lexstream.workers.storage.private import make_folder

FILE = ".http-token"  # with a dot, so that it is no object of a store in the same folder
TOKEN_BYTES = 24


def own_token(home: Path) -> str:
    """Made at the first call, and again if others could read it. Processes that race get the same one."""
    path = home / FILE
    try:
        make_folder(home)
        return _read_or_make(path)
    except OSError as error:
        raise SettingsError(
            f"Cannot keep the API's token in {path}: {error.strerror}. "
            "Set LEXSTREAM_HOME to a folder of your own, or LEXSTREAM_HTTP__TOKEN."
        ) from error


def _read_or_make(path: Path) -> str:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    with os.fdopen(descriptor, "r+", encoding="ascii", errors="ignore") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        found = os.fstat(descriptor)
        if found.st_uid != os.geteuid():
            raise PermissionError(0, "It belongs to another user")
        os.fchmod(descriptor, 0o600)
        # Compared, since a file system that has no modes would get a new token at each call.
        was_exposed = (found.st_mode ^ os.fstat(descriptor).st_mode) & 0o077
        token = file.read().strip()
        if was_exposed or len(token) < 2 * TOKEN_BYTES:
            token = secrets.token_hex(TOKEN_BYTES)
            file.seek(0)
            file.truncate()
            file.write(f"{token}\n")
        return token
