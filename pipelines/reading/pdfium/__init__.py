"""The PDF engine, which runs in a helper process.

A small PDF can make pdfium take gigabytes, run for hours or crash, and none of that can be caught inside
one process. The helper has a cap on memory and processor time, and is started once for each thread.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pipelines.errors import RejectedError
from pipelines.reading.pdfium.frames import receive, send
from schemas.limits import Limits

_CRASHES = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP}
_local = threading.local()


class Page(NamedTuple):
    text: str
    is_pictured: bool  # it has little text, and pictures or outlines that may be text


def read_pages(pdf: bytes, limits: Limits) -> list[Page]:
    return [Page(*page) for page in json.loads(_ask({"limits": limits.model_dump()}, pdf))]


def render(pdf: bytes, page: int) -> bytes:
    """The page as a grey picture in PGM format."""
    return _ask({"render": page}, pdf)


def _ask(request: dict[str, Any], pdf: bytes) -> bytes:
    helper = _helper()
    assert helper.stdin and helper.stdout
    try:
        send(helper.stdin, json.dumps(request).encode(), pdf)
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
            cwd=Path(__file__).parents[3],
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
        return RejectedError("too_large", "The PDF takes far more processor time than its pages warrant.")
    if -status in _CRASHES:
        return RejectedError("too_large", "The PDF engine ran out of memory or crashed on this file.")
    return ChildProcessError(f"The PDF helper was stopped from outside or failed to start (status {status}).")
