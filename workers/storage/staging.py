"""Writes a file so that it appears whole, and is on the disk once it has."""

import ctypes
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from lexstream.workers.storage.fence import closing_descriptor

SYNCFS = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)  # Linux only
FLUSHED_SINGLY = 8  # more files than this reach the disk sooner by one flush of their file system
BUFFER_BYTES = 8192  # naming a size spares `open` two system calls


@dataclass
class StagedFile:
    """A file under a hidden name, beside the one that it is to become."""

    folder: int  # a descriptor, so that no link is swapped in between the steps
    folder_path: str
    name: str
    target: str
    mode: int
    is_published: bool = False

    @property
    def path(self) -> str:
        return f"{self.folder_path}/{self.name}"

    def open_beside(self, name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, self.mode, dir_fd=self.folder)

    def create(self) -> BinaryIO:
        return open(self.name, "xb", BUFFER_BYTES, opener=self.open_beside)

    def rename(self) -> None:
        os.replace(self.name, self.target, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        self.is_published = True

    def publish(self) -> None:
        flush([self.path])
        self.rename()
        flush([self.folder_path])

    def discard(self) -> None:
        if not self.is_published:
            with suppress(FileNotFoundError):
                os.unlink(self.name, dir_fd=self.folder)


def flush(paths: Collection[str]) -> None:
    if SYNCFS and len(paths) > FLUSHED_SINGLY:
        with closing_descriptor(os.open(min(paths), os.O_RDONLY)) as descriptor:
            if SYNCFS(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return
    for path in paths:
        with closing_descriptor(os.open(path, os.O_RDONLY)) as descriptor:
            os.fsync(descriptor)
