"""The store in a folder. Files are published by renaming, and names that start with a dot are not objects."""

import fcntl
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from workers.errors import OutageError
from workers.state.store import Entry, Put, Store, Stored

ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


class FolderStore(Store):
    def __init__(self, root: Path, *, may_be_new: bool = False) -> None:
        self.root = root.expanduser().resolve()
        self._is_new = may_be_new and not self.root.exists()  # reads as empty, and the first write makes it
        self.location = f"{self.root}/"

    def scan(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        with self._accessing("list", prefix):
            yield from self._walk(f"{self.location}{prefix}", prefix, after.split("/"))

    def get(self, key: str, max_bytes: int | None = None) -> Stored | None:
        with self._accessing("read", key):
            try:
                with self.path(key).open("rb", buffering=0) as file:
                    entry = _entry(key, os.fstat(file.fileno()))
                    return Stored(
                        entry, b"" if max_bytes is not None and entry.size > max_bytes else file.read()
                    )
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
                self._require_root()
                return None

    def put(self, key: str, data: bytes) -> None:
        with self._accessing("write", key), self._staging(key) as staged:
            staged.write_bytes(data)
            _flush([staged])
            staged.replace(self.path(key))

    def put_if(self, puts: Sequence[Put]) -> list[bool]:
        with self._accessing("write", puts[0].key if puts else ""), ExitStack() as cleanup:
            staged = [cleanup.enter_context(self._staging(put.key)) for put in puts]
            for file, put in zip(staged, puts, strict=True):
                file.write_bytes(put.data)
            _flush(staged)
            written = [self._rename_if(file, put) for file, put in zip(staged, puts, strict=True)]
            _flush(list({file.parent for file in staged}))
            return written

    def delete(self, key: str) -> None:
        with self._accessing("delete", key):
            self.path(key).unlink(missing_ok=True)

    def upload(self, key: str, file: Path) -> None:
        with self._accessing("write", key), self._staging(key) as staged:
            shutil.copyfile(file, staged)
            _flush([staged])
            staged.replace(self.path(key))

    def download(self, key: str, file: Path) -> None:
        with self._accessing("read", key):
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path(key), file)

    def _walk(self, folder: str, prefix: str, after: list[str]) -> Iterator[Entry]:
        try:
            with os.scandir(folder) as listing:
                items = sorted((printable(item.name), item) for item in listing if item.name[0] != ".")
        except FileNotFoundError:
            self._require_root()
            return
        for name, item in items:
            steps = (prefix + name).split("/")
            if item.is_dir(follow_symlinks=False):
                if steps >= after[: len(steps)]:
                    yield from self._walk(item.path, f"{prefix}{name}/", after)
            elif steps > after and item.is_file():
                with suppress(FileNotFoundError):  # deleted since the folder was read
                    yield _entry(prefix + name, item.stat())

    def _rename_if(self, staged: Path, put: Put) -> bool:
        target = self.path(put.key)
        with (staged.parent / ".lock").open("ab", buffering=0) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            present = _entry(put.key, target.stat()).fingerprint if target.exists() else None
            if present == put.replaces:
                staged.replace(target)
            return present == put.replaces

    def path(self, key: str) -> Path:
        if ".." in key.split("/"):
            raise OutageError(f"The key {key!r} leads out of {self.location}")
        path = Path(self.location + key)
        if "\\x" in key and not path.exists():  # undo `printable`
            return Path(self.location + ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), key))
        return path

    def _require_root(self) -> None:
        """An unmounted volume must never pass for an empty one."""
        if not self._is_new and not self.root.is_dir():
            raise OutageError(f"The folder {self.root} is missing.")

    @contextmanager
    def _staging(self, key: str) -> Iterator[Path]:
        folder = self.path(key).parent
        if not folder.is_dir():
            self._require_root()
            folder.mkdir(parents=True, exist_ok=True)
        staged = folder / f".{uuid.uuid4().hex}.tmp"
        try:
            yield staged
        finally:
            staged.unlink(missing_ok=True)

    @contextmanager
    def _accessing(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutageError(f"Cannot {action} {self.location}{key}: {error}") from error


def printable(name: str) -> str:
    r"""A file name fit for JSON: bytes that are not UTF-8 are spelt `\xNN`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _entry(key: str, status: os.stat_result) -> Entry:
    # The change time, unlike the modification time, is never carried over by a copy or a move.
    fingerprint = f"{status.st_size:x}-{status.st_ino:x}-{status.st_ctime_ns:x}"
    return Entry(key, status.st_size, fingerprint, status.st_ctime)


def _flush(paths: Sequence[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
