"""Opens paths in a folder without following a link out of it."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple

from lexstream.workers.errors import (
    LinkLeadsOutError,
)

FOLDER = os.O_DIRECTORY | getattr(os, "O_PATH", os.O_RDONLY)  # O_PATH needs no right to list it
MET_A_LINK = (errno.ELOOP, errno.ENOTDIR)


class Fence(NamedTuple):
    """Follows only links that stay within a folder, so that its writers do not gain the workers' rights."""

    root: str  # ends in a slash
    apart_from: Sequence[str] = ()  # folders within it that do not belong to it, likewise

    def leads_out(self, path: str) -> bool:
        return self._without_links(path) is None

    def check(self, path: str) -> str:
        """The path from the root to what `path` leads to."""
        plain = self._without_links(path)
        if plain is None:
            name = os.fsencode(path).decode(errors="backslashreplace")
            raise LinkLeadsOutError(
                f"{name} is a link, or lies behind one, that leads out of its folder. "
                "Such a link is not followed. Put the file itself there."
            )
        return plain

    def open(self, path: str, flags: int, *, make_with: int = 0) -> int:
        """A descriptor. The system follows no link here, so one that is swapped in after the check fails."""
        try:
            return self._open_step_by_step(path.removeprefix(self.root), flags, make_with)
        except OSError as error:
            if error.errno not in MET_A_LINK:
                raise
        return self._open_step_by_step(self.check(path), flags, make_with)

    def folder_of(self, path: str) -> AbstractContextManager[int]:
        """A descriptor of the folder in which a file lies."""
        return closing_descriptor(self.open(os.path.dirname(path) + "/", FOLDER))

    def _without_links(self, path: str) -> str | None:
        root, target = (os.path.join(os.path.realpath(each), "") for each in (self.root, path))
        is_within = target.startswith(root) and not target.startswith(tuple(self.apart_from))
        return target.removeprefix(root) if is_within else None

    def _open_step_by_step(self, relative_path: str, flags: int, make_with: int) -> int:
        steps = [step for step in relative_path.split("/") if step]
        descriptor = os.open(self.root, FOLDER)
        for depth, step in enumerate(steps, 1):
            parent, wanted = descriptor, flags if depth == len(steps) else FOLDER
            try:
                descriptor = os.open(step, wanted | os.O_NOFOLLOW, dir_fd=parent)
            except FileNotFoundError:
                if not make_with:
                    raise
                with suppress(FileExistsError):
                    os.mkdir(step, make_with, dir_fd=parent)
                descriptor = os.open(step, wanted | os.O_NOFOLLOW, dir_fd=parent)
            finally:
                os.close(parent)
        return descriptor


@contextmanager
def closing_descriptor(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
