"""The one way to run an outside program on a user's file: with caps, and without network or secrets."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading import confinement

CLOCK_FACTOR = 10  # a busy machine must not fail a file, so the clock only catches a program that is stuck
COMPLAINT_BYTES = 300
CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP}
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "TESSDATA_PREFIX")


class Caps(NamedTuple):
    """The most that one run of an outside program may use."""

    seconds: int = 20  # of processor time
    memory_bytes: int = 800_000_000  # of address space
    output_bytes: int = 100_000_000  # for each file that it writes, standard output included


class ProgramRun(NamedTuple):
    """How an outside program ended, and what it wrote."""

    status: int
    output: bytes
    complaint: str  # the end of its standard error, on one line


class OverCapError(RejectedError):
    """The program passed a cap or crashed. Unless it is caught, the document is rejected as `too_large`."""

    def __init__(self, program: str, what: str) -> None:
        super().__init__("too_large", f"The program {program} {what} on this file.")


def is_installed(program: str) -> bool:
    return shutil.which(program) is not None


def run(
    command: Sequence[str], caps: Caps, data: bytes = b"", environment: Mapping[str, str] | None = None
) -> ProgramRun:
    """Runs it in an empty folder, with `data` as its standard input, in which it may seek.

    Raises OverCapError, FileNotFoundError if it is not installed, and ChildProcessError if it was stopped
    from outside, which is not the file's fault.
    """
    name, *arguments = command
    program = shutil.which(name)
    if program is None:
        raise FileNotFoundError(f"The program {name} is not installed.")
    confined = [sys.executable, "-I", "-S", confinement.__file__, *map(str, caps)]
    inherited = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    with (
        TemporaryDirectory(prefix="lexstream-") as folder,
        TemporaryFile() as given,
        TemporaryFile() as output,
        TemporaryFile() as errors,
    ):
        given.write(data)
        given.seek(0)
        process = subprocess.Popen(
            [*confined, Path(program).absolute(), *arguments],
            stdin=given,
            stdout=output,
            stderr=errors,
            cwd=folder,
            env={**inherited, "HOME": folder, "TMPDIR": folder, "LC_ALL": "C.UTF-8", **(environment or {})},
            start_new_session=True,  # Ctrl-C lets the work finish, and its own children can be ended with it
        )
        status = _wait(process, Path(name).name, caps)
        output.seek(0)
        return ProgramRun(status, output.read(), _last_words(errors))


def _wait(process: subprocess.Popen[bytes], name: str, caps: Caps) -> int:
    try:
        status = process.wait(caps.seconds * CLOCK_FACTOR)
    except subprocess.TimeoutExpired:
        raise OverCapError(name, f"was stuck for {caps.seconds * CLOCK_FACTOR} seconds") from None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if -status == signal.SIGXCPU:
        raise OverCapError(name, f"passed its limit of {caps.seconds} seconds of processor time")
    if -status == signal.SIGXFSZ:
        raise OverCapError(name, f"passed its limit of {caps.output_bytes:,} bytes of output")
    if -status in CRASHES:
        raise OverCapError(name, f"passed its limit of {caps.memory_bytes:,} bytes of memory, or crashed,")
    if status < 0:
        raise ChildProcessError(f"The program {name} was ended by signal {-status}.")
    return status


def _last_words(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - COMPLAINT_BYTES))
    return " ".join(errors.read().decode(errors="replace").split())
