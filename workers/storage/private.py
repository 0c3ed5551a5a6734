"""Keeps what lexstream writes on this machine, and the API's own token, from the machine's other users."""

import fcntl
import logging
import os
import secrets
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lexstream.workers.errors import SettingsError

log = logging.getLogger(__name__)

NOT_OWNER = stat.S_IRWXG | stat.S_IRWXO
# What may stand open at the top of a folder: written before folders were private, or put back from a backup.
IN_HOME = {"cache", "redis", "up.lock"}
IN_STORE = {
    *("inbox", "results", "dead-letters", "text", "eurlex", "cellar", "decisions", "corrections", "history"),
    *("models", "training", "retraining", "damaged", "unreadable", "controls", "shadow", "doctor"),
    *("subscriptions", "refused", "versions", "feeds", "inboxes.json"),
}
TOKEN_FILE = ".http-token"  # with a dot, so that it is no object of a store in the same folder
TOKEN_BYTES = 24


def make_folder(folder: Path, mode: int = 0o700) -> None:
    """Each missing step gets the mode, where `mkdir(parents=True)` gives it only to the last."""
    if not folder.parent.exists():
        make_folder(folder.parent, mode)
    folder.mkdir(mode, exist_ok=True)


def mode_within(root: Path) -> int:
    """The mode of a new folder in a store. `chmod 2770` on its root shares a store with that group."""
    with suppress(OSError):
        mode = root.stat().st_mode
        if mode & stat.S_ISGID and mode & stat.S_IRWXG and not mode & stat.S_IRWXO:
            return 0o770
    return 0o700


def protect(home: Path, store: str, inbox: str | None) -> None:
    """Closes what stands open in the home folder and a folder store. An inbox that is named is the user's."""
    names_by_root = {home: IN_HOME}
    if not store.startswith("s3://"):
        root = Path(store).expanduser().resolve()
        names = IN_STORE - {"inbox"} if inbox else IN_STORE
        names_by_root[root] = names | names_by_root.get(root, set())
    for root, names in names_by_root.items():
        with suppress(OSError):  # whatever needs the folder says what is wrong with it
            _protect_folder(root, names)


def _protect_folder(root: Path, names: Collection[str]) -> None:
    if not root.stat().st_mode & NOT_OWNER or mode_within(root) & stat.S_IRWXG:
        return
    exposed = [root / name for name in names if _is_open(root / name)]
    for path in exposed:
        if not path.is_mount():
            close_to_others(path)
    if (exposed or root.name == ".lexstream") and _is_only_ours(root, names):
        close_to_others(root)


def close_to_others(path: Path) -> None:
    try:
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~NOT_OWNER)
    except OSError as error:
        log.warning("Other users can read %s, and its mode cannot be changed: %s", path, error.strerror)


def _is_open(path: Path) -> bool:
    """What is another user's, or where a link leads, is not ours to change."""
    try:
        found = path.lstat()
    except OSError:
        return False
    is_ours = found.st_uid == os.geteuid() and not stat.S_ISLNK(found.st_mode)
    return is_ours and bool(found.st_mode & NOT_OWNER)


def _is_only_ours(root: Path, names: Collection[str]) -> bool:
    """Not a volume, nor a folder that its owner works in or keeps other things in."""
    if root.stat().st_uid != os.geteuid() or root.is_mount():
        return False
    if root.name == ".lexstream":
        return True
    if root in (Path.cwd(), Path("~").expanduser().resolve()):
        return False
    return all(path.name in names or path.name in (".lock", ".http-token") for path in root.iterdir())


def own_token(home: Path) -> str:
    """Made at the first call, and again if others could read it. Processes that race get the same one."""
    path = home / TOKEN_FILE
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
