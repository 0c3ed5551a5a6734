"""The helper process: answers one request after another until its input ends."""

import json
import os
import resource
import signal
import sys
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import pypdfium2
from pypdfium2 import raw

from pipelines.errors import RejectedError
from pipelines.reading.pdfium import Page
from pipelines.reading.pdfium.columns import text_in_reading_order
from pipelines.reading.pdfium.frames import receive, send
from pipelines.reading.rejections import check_limit, corrupt
from schemas.limits import Limits

MEMORY_BYTES = 800_000_000
SECONDS = 10.0  # of processor time, which each page tops up
SECONDS_A_PAGE = 0.2  # a page of a law takes 0.003
SECONDS_TO_RENDER = 30.0
DOTS_PER_POINT = 300 / 72
MAX_SIDE_PIXELS = 5_000
FULL_PAGE_CHARACTERS = 1_000
SCAN_PIXELS = 400_000
OUTLINED_LETTERS = 300


def serve() -> None:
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


def _reply(request: dict[str, Any], pdf: bytes) -> tuple[bytes, bytes]:
    """A rejection or an answer."""
    try:
        return b"", _answer(request, pdf)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        locked = RejectedError("encrypted", "The PDF is encrypted and needs a password. Send it without one.")
        rejection = locked if is_locked else corrupt("PDF", error)
    except RejectedError as error:
        rejection = error
    return rejection.notice.model_dump_json().encode(), b""


def _answer(request: dict[str, Any], pdf: bytes) -> bytes:
    with closing(pypdfium2.PdfDocument(pdf)) as document:
        if "render" in request:
            _allow(SECONDS_TO_RENDER)
            return _picture(document[request["render"]])
        return json.dumps(_pages(document, Limits(**request["limits"]))).encode()


def _allow(seconds: float) -> None:
    """After that much processor time, the system ends this process."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _pages(document: pypdfium2.PdfDocument, limits: Limits) -> list[Page]:
    check_limit(limits, "pages", len(document))
    pages, characters = [], 0
    for page in document:
        _allow(min(SECONDS, signal.getitimer(signal.ITIMER_PROF)[0] + SECONDS_A_PAGE))
        with closing(page):
            text = text_in_reading_order(page).replace("\f", "\ufffd")
            pages.append(Page(text, len(text) < FULL_PAGE_CHARACTERS and _is_pictured(page)))
        characters += len(text)
        check_limit(limits, "characters", characters)
    return pages


def _is_pictured(page: pypdfium2.PdfPage) -> bool:
    objects = list(
        islice(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]), OUTLINED_LETTERS)
    )
    sizes = [item.get_px_size() for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    return sum(width * height for width, height in sizes) >= SCAN_PIXELS or len(objects) >= OUTLINED_LETTERS


def _picture(page: pypdfium2.PdfPage) -> bytes:
    scale = min(DOTS_PER_POINT, MAX_SIDE_PIXELS / max(page.get_size()))
    bitmap = page.render(scale=scale, grayscale=True)
    return f"P5 {bitmap.stride} {bitmap.height} 255\n".encode() + bytes(bitmap.buffer)


if __name__ == "__main__":
    serve()
