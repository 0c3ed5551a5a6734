"""The store in a folder. Files are published by renaming, and names that start with a dot are not objects."""

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from stat import S_ISLNK, S_ISREG
from typing import BinaryIO

from more_itertools import chunked

from lexstream.workers.errors import (
    AccessRefusedError,
    ObjectRefusedError,
    StoreOutageError,
)
from lexstream.workers.storage.fence import FOLDER, Fence
from lexstream.workers.storage.private import make_folder, mode_within
from lexstream.workers.storage.staging import StagedFile, flush
from lexstream.workers.storage.store import Entry, Put, Store, Stored

ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
# ELOOP is a link that leads to itself, and ENXIO a socket or a device.
NO_FILE = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.ENXIO)
REFUSALS = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.EEXIST,
    errno.ENAMETOOLONG,
)
STAGED_AT_ONCE = 128  # each may hold its folder open


class FolderStore(Store):
    """Each folder at its top may be a link to another volume. No link within one may lead out of it."""

    def __init__(self, root: Path, *, may_be_new: bool = False, always_holds: str = "") -> None:
        self.root = root.expanduser().resolve()
        self.location = os.path.join(self.root, "")
        self.sign_of_mount = self.root / always_holds  # a mount point outlasts its volume
        self._was_mounted = False
        self._is_new = may_be_new and not self.root.exists()  # reads as empty, and the first write makes it

    def scan(self, prefix: str = "", after: str = "") -> Iterator[Entry]:
        with self._accessing("list", prefix):
            self._fence(prefix).check(self.path(prefix))
            yield from self._walk(self.location + prefix, prefix, after.split("/"), _fail)

    def starting_with(self, start: str) -> Iterator[Entry]:
        folder, _, name = start.rpartition("/")
        with self._accessing("list", start):
            try:
                names = sorted(each for each in os.listdir(self.path(folder)) if each.startswith(name))
            except FileNotFoundError:
                self._require_root()
                return
            for key in (f"{folder}/{each}" for each in names):
                with suppress(FileNotFoundError):
                    yield _entry(key, os.lstat(self.path(key)))

    def listed(self, key: str) -> Entry | None:
        path = self.path(key)
        with self._accessing("list", key):
            try:
                is_behind_link = self._fence(key).leads_out(os.path.dirname(path))
                return None if is_behind_link else self._shown(key, path)
            except OSError as error:
                self._require_absent(error)
                return None

    def scan_readable(self, prefix: str) -> Iterator[Entry]:
        failures: list[OSError] = []
        with self._accessing("list", prefix):
            yield from self._walk(self.location + prefix, prefix, [""], failures.append)
            if failures:
                raise failures[0]

    def get(self, key: str, max_bytes: int | None = None) -> Stored | None:
        if not self.is_listed(key):
            return None
        with self._accessing("read", key):
            try:
                with self._reading(key) as file:
                    status = os.fstat(file.fileno())
                    if not S_ISREG(status.st_mode):
                        return None  # nor does a listing show a pipe or a device
                    entry = _entry(key, status)
                    too_large = max_bytes is not None and entry.size > max_bytes
                    return Stored(entry, b"" if too_large else file.read())
            except OSError as error:
                self._require_absent(error)
                return None

    def works_apart_from(self, key: str) -> bool:
        return os.access(self.sign_of_mount, os.R_OK | os.X_OK)

    def put(self, key: str, data: bytes) -> None:
        with self._staging([key]) as (staged,):
            with staged.create() as file:
                file.write(data)
            staged.publish()

    def put_if(self, puts: Sequence[Put]) -> list[bool]:
        return [held for some in chunked(puts, STAGED_AT_ONCE) for held in self._put_all_if(some)]

    def delete(self, key: str) -> None:
        path = self.path(key)
        with (
            self._accessing("delete", key),
            suppress(FileNotFoundError),
            self._fence(key).folder_of(path) as folder,
        ):
            os.unlink(os.path.basename(path), dir_fd=folder)

    def upload(self, key: str, file: Path) -> None:
        with self._staging([key]) as (staged,):
            with file.open("rb") as original, staged.create() as copy:
                shutil.copyfileobj(original, copy)
            staged.publish()

    def download(self, key: str, file: Path) -> None:
        with self._accessing("read", key):
            file.parent.mkdir(parents=True, exist_ok=True)
            with self._reading(key) as original, file.open("wb") as copy:
                shutil.copyfileobj(original, copy)

    def is_listed(self, relative_path: str) -> bool:
        return not any(step.startswith(".") or step == "lost+found" for step in relative_path.split("/"))

    def entry_at(self, relative_path: str) -> Entry | None:
        """What a listing would say of a file, or None if there is none that can be examined."""
        with suppress(OSError):
            return self._shown(printable(relative_path), self.location + relative_path)
        return None

    def was_mounted(self) -> bool:
        """Whether it is there, or has been at an earlier call."""
        self._was_mounted = self._was_mounted or self.sign_of_mount.is_dir()
        return self._was_mounted

    def path(self, key: str) -> str:
        if ".." in key.split("/"):
            raise StoreOutageError(f"The key {key!r} leads out of {self.location}")
        if "\\x" in key and not os.path.exists(self.location + key):  # undo `printable`
            return self.location + ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), key)
        return self.location + key

    def _fence(self, key: str) -> Fence:
        return Fence(self.location + key[: key.find("/") + 1])

    def _shown(self, key: str, path: str) -> Entry | None:
        """A link that leads out is shown as itself: it is refused when read, and tells nothing till then."""
        status = os.lstat(path)
        if S_ISLNK(status.st_mode):
            if self._fence(key).leads_out(path):
                return _entry(key, status) if os.path.isfile(path) else None
            status = os.stat(path)
        return _entry(key, status) if S_ISREG(status.st_mode) else None

    def _reading(self, key: str) -> BinaryIO:
        opener = partial(open_without_waiting, opener=self._fence(key).open)
        return open(self.path(key), "rb", buffering=0, opener=opener)

    def _walk(
        self, folder: str, prefix: str, after: list[str], on_error: Callable[[OSError], None]
    ) -> Iterator[Entry]:
        try:
            with os.scandir(folder) as listing:
                items = {printable(item.name): item for item in listing if item.name[0] != "."}
        except FileNotFoundError:
            self._require_root()
            return
        items.pop("lost+found", None)  # at a volume's root, and closed to all but root
        for name in sorted(items):
            item, steps = items[name], (prefix + name).split("/")
            try:
                if item.is_dir(follow_symlinks=False):
                    if steps >= after[: len(steps)]:
                        yield from self._walk(item.path, f"{prefix}{name}/", after, on_error)
                elif steps > after:
                    yield from filter(None, [self._shown(prefix + name, item.path)])
            except OSError as error:
                if error.errno not in NO_FILE:
                    on_error(error)

    def _put_all_if(self, puts: Sequence[Put]) -> list[bool]:
        with self._staging([put.key for put in puts]) as staged:
            for each, put in zip(staged, puts, strict=True):
                with each.create() as file:
                    file.write(put.data)
            flush([each.path for each in staged])
            written = [self._rename_if(each, put) for each, put in zip(staged, puts, strict=True)]
            flush({each.folder_path for each in staged})
            return written

    def _rename_if(self, staged: StagedFile, put: Put) -> bool:
        target = f"{staged.folder_path}/{staged.target}"
        lock = staged.open_beside(".lock", os.O_WRONLY | os.O_CREAT)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            present = self._shown(put.key, target) if os.path.isfile(target) else None
            if (present.fingerprint if present else None) == put.replaces:
                staged.rename()
        finally:
            os.close(lock)
        return staged.is_published

    def _require_absent(self, error: OSError) -> None:
        """Raises unless the error only says that there is no such file."""
        if error.errno not in NO_FILE:
            raise error
        self._require_root()

    def _require_root(self) -> None:
        """An unmounted volume must never pass for an empty one."""
        if not self._is_new and not self.sign_of_mount.is_dir():
            raise StoreOutageError(f"The folder {self.sign_of_mount} is missing. Is its volume mounted?")

    @contextmanager
    def _staging(self, keys: Sequence[str]) -> Iterator[list[StagedFile]]:
        """One for each key. Missing folders are made, and what is not published is removed."""
        with self._accessing("write", keys[0]), ExitStack() as stack:
            batch, mode = os.urandom(8).hex(), mode_within(self.root)
            for root in {self._fence(key).root for key in keys}:
                if not os.path.isdir(root):
                    self._require_root()
                    make_folder(Path(root), mode)
            staged, folders = [], dict[str, int]()
            for number, key in enumerate(keys):
                path, _, target = self.path(key).rpartition("/")
                if path not in folders:
                    folders[path] = self._fence(key).open(f"{path}/", FOLDER, make_with=mode)
                    stack.callback(os.close, folders[path])
                staged.append(StagedFile(folders[path], path, f".{batch}-{number}.tmp", target, mode & 0o666))
            try:
                yield staged
            finally:
                for each in staged:
                    each.discard()

    @contextmanager
    def _accessing(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = StoreOutageError
            if action != "list" and error.errno in REFUSALS:
                is_own = os.access(self.root, os.X_OK | (os.R_OK if action == "read" else os.W_OK))
                kind = ObjectRefusedError if is_own else AccessRefusedError
            raise kind(f"Cannot {action} {self.location}{key}: {error}") from error


class InboxFolder(FolderStore):
    """A folder of documents. Its links may lead anywhere within it, except into lexstream's own folders."""

    def __init__(self, root: Path, own_folders: Sequence[Path]) -> None:
        super().__init__(root)
        resolved = (folder.expanduser().resolve() for folder in own_folders)
        within = [os.path.join(folder, "") for folder in resolved if folder.is_relative_to(self.root)]
        self.fence = Fence(self.location, within)

    def _fence(self, key: str) -> Fence:
        return self.fence


def open_without_waiting(path: str, flags: int, opener: Callable[[str, int], int] = os.open) -> int:
    """An opener for `open`, which by itself would wait for ever for a named pipe's writer."""
    descriptor = opener(path, flags | os.O_NONBLOCK | os.O_NOCTTY)
    os.set_blocking(descriptor, True)
    return descriptor


def printable(name: str) -> str:
    r"""A file name fit for JSON: bytes that are not UTF-8 are spelt `\xNN`."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _fail(error: OSError) -> None:
    raise error


def _entry(key: str, status: os.stat_result) -> Entry:
    # The change time, unlike the modification time, is never carried over by a copy or a move.
    fingerprint = f"{status.st_size:x}-{status.st_ino:x}-{status.st_ctime_ns:x}"
    return Entry(key, status.st_size, fingerprint, status.st_ctime)
