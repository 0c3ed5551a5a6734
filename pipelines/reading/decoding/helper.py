"""The helper process: answers one request after another until its input ends."""

import json
import os
import resource
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.confinement import end_with_parent, forbid_network
from lexstream.pipelines.reading.decoding import PICTURE, Page, receive, send
from lexstream.pipelines.reading.rejections import check_limit
from lexstream.schemas.documents import Limits

MEMORY_BYTES = 800_000_000
SECONDS = 10.0  # of processor time, which each page tops up
SECONDS_A_PAGE = 0.2  # a page of a law takes 0.003
SECONDS_TO_RENDER = 30.0


def serve() -> None:
    end_with_parent()
    forbid_network()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower cap is already set, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    try:
        while True:
            _allow(SECONDS)
            request = json.loads(receive(sys.stdin.buffer))
            send(sys.stdout.buffer, *_reply(request, receive(sys.stdin.buffer)))
    except (EOFError, BrokenPipeError):
        os._exit(0)
    except MemoryError:
        os.abort()  # as pdfium does


def _reply(request: dict[str, Any], data: bytes) -> tuple[bytes, bytes]:
    """A rejection or an answer."""
    try:
        return b"", _answer(request, data)
    except RejectedError as rejection:
        return rejection.notice.model_dump_json().encode(), b""


def _answer(request: dict[str, Any], data: bytes) -> bytes:
    decoder = import_module(f"{__package__}.{'pictures' if PICTURE.match(data) else 'pdf_pages'}")
    if "render" in request:
        _allow(SECONDS_TO_RENDER)
        width, height, pixels = decoder.picture(data, request["render"])
        return b"P5 %d %d 255\n%s" % (width, height, pixels)
    limits = Limits(**request["limits"])
    return json.dumps(_collect(decoder.pages(data, limits), limits)).encode()


def _allow(seconds: float) -> None:
    """After that much processor time, the system ends this process."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _collect(pages: Iterable[Page], limits: Limits) -> list[Page]:
    collected, characters = [], 0
    for page in pages:
        _allow(min(SECONDS, signal.getitimer(signal.ITIMER_PROF)[0] + SECONDS_A_PAGE))
        collected.append(page)
        characters += len(page.text)
        check_limit(limits, "characters", characters)
    return collected


if __name__ == "__main__":
    serve()
