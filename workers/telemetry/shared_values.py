"""The files in which a process and its children count. Their number never grows."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from billiard.process import current_process
from prometheus_client import multiprocess, values

PREFIX = "lexstream-metrics-"


@contextmanager
def shared_values() -> Iterator[None]:
    """Metrics that are defined from here on are shared with the children of this process."""
    _remove_abandoned()
    with _locked_folder() as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        # The library's only way to name the files other than by pid.
        values.ValueClass = values.MultiProcessValue(_slot)  # type: ignore[no-untyped-call]
        yield


def forget_predecessor() -> None:
    """A new child inherits the counts of the one that it replaces, but not its gauges."""
    multiprocess.mark_process_dead(_slot())  # type: ignore[no-untyped-call]


def _slot() -> str:
    """Files are named after the place in Celery's pool, since by pid each new child would add some."""
    return str(getattr(current_process(), "index", "parent"))


@contextmanager
def _locked_folder() -> Iterator[Path]:
    hidden = Path(tempfile.mkdtemp(prefix=f".{PREFIX}"))
    with _lock(hidden):  # before its name lets another process take it for abandoned
        folder = hidden.rename(hidden.with_name(hidden.name.removeprefix(".")))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned() -> None:
    """A killed process leaves its folder, but not its lock."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _lock(folder):
            shutil.rmtree(folder)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
