"""Decoding PDFs and pictures into pages, in a helper process.

A small file can make a decoder take gigabytes, run for hours or crash, and none of that can be caught inside
one process. The helper has no network and a cap on memory and processor time. Each thread starts one.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.programs import CRASHES
from lexstream.schemas.documents import Limits

PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]")
MAX_SIDE_PIXELS = 5_000  # of a rendered page
_local = threading.local()


class Page(NamedTuple):
    """A page's own text, and the signs that it needs OCR."""

    text: str
    is_pictured: bool  # it has little text, and pictures or outlines that may be text
    is_stamped: bool = False  # that text lies over a picture of the whole page
    headings: Mapping[str, float] = {}  # of the first page, as in a `Draft`
    name: str = ""


def read_pages(data: bytes, limits: Limits) -> list[Page]:
    return [Page(*page) for page in json.loads(_ask({"limits": limits.model_dump()}, data))]


def render(data: bytes, page: int) -> bytes:
    """The page as a grey picture in PGM format."""
    return _ask({"render": page}, data)


def _ask(request: dict[str, Any], data: bytes) -> bytes:
    helper = _helper()
    assert helper.stdin and helper.stdout
    try:
        send(helper.stdin, json.dumps(request).encode(), data)
        rejection, answer = receive(helper.stdout), receive(helper.stdout)
    except (EOFError, BrokenPipeError):
        raise _cause_of_death(_reap(helper)) from None
    except BaseException:
        helper.kill()  # or its answer would go to the next question
        _reap(helper)
        raise
    if rejection:
        raise RejectedError(**json.loads(rejection))
    return answer


def _helper() -> subprocess.Popen[bytes]:
    if getattr(_local, "owner", None) != os.getpid() or _local.helper.poll() is not None:
        _local.helper = subprocess.Popen(
            [sys.executable, "-m", f"{__name__}.helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[4],
            start_new_session=True,  # Ctrl-C lets the work finish; the helper ends when its input does
        )
        _local.owner = os.getpid()
    helper: subprocess.Popen[bytes] = _local.helper
    return helper


def _reap(helper: subprocess.Popen[bytes]) -> int:
    with suppress(BrokenPipeError), helper:
        pass
    return helper.wait()


def _cause_of_death(status: int) -> Exception:
    if -status == signal.SIGPROF:
        return RejectedError("too_large", "The file takes far more processor time than its pages warrant.")
    if -status in CRASHES:
        return RejectedError("too_large", "The decoder ran out of memory or crashed on this file.")
    return ChildProcessError(f"The decoder was stopped from outside or failed to start (status {status}).")


LENGTH_BYTES = 8


def send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.write(len(message).to_bytes(LENGTH_BYTES))
        pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    return _exactly(pipe, int.from_bytes(_exactly(pipe, LENGTH_BYTES)))


def _exactly(pipe: IO[bytes], count: int) -> bytes:
    data = pipe.read(count)
    if len(data) < count:
        raise EOFError
    return data
