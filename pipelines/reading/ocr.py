"""Reading pages from their pictures."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from pipelines.errors import RejectedError
from pipelines.reading import pdfium
from pipelines.reading.garbage import lacks_common_words
from pipelines.text.language import FILES, detect_language
from schemas.languages import LANGUAGES

Ocr = Callable[[bytes, Sequence[int]], list[str]]
"""A PDF and some of its page numbers, from 0, to the text of each of those pages."""

_ORDER = sorted((file.ocr_order, code) for code, file in FILES.items() if file.ocr_order)
PACKS = {code: LANGUAGES[code] for _, code in _ORDER}
SECONDS_A_PAGE = 300
TELLING_CHARACTERS = 500
INSTALL = (
    "Install it with `apt-get install tesseract-ocr tesseract-ocr-ell tesseract-ocr-deu`, "
    "`brew install tesseract tesseract-lang` or `conda install -c conda-forge tesseract`, then retry."
)


def tesseract(pdf: bytes, pages: Sequence[int]) -> list[str]:
    """Reads with every language until a page shows which it is; one alone is faster and mixes no scripts."""
    packs, texts = _installed_packs(), []
    is_settled = False
    for number in pages:
        picture = _thickened(pdfium.render(pdf, number))
        text = _recognise(picture, packs)
        if not is_settled and len(text) >= TELLING_CHARACTERS:
            is_settled = True
            if packs != (fitting := _fitting(packs, text)):
                packs, text = fitting, _recognise(picture, fitting)
        texts.append(text)
    return texts


def _thickened(picture: bytes) -> bytes:
    """Widens every stroke by a pixel each way, which closes the broken letters of old scans."""
    import numpy as np

    header, pixels = picture.split(b"\n", 1)
    grey = np.frombuffer(pixels, np.uint8).reshape(-1, int(header.split()[1]))
    for axis in (0, 1):
        grey = np.minimum(grey, np.minimum(np.roll(grey, 1, axis), np.roll(grey, -1, axis)))
    return header + b"\n" + grey.tobytes()


def _installed_packs() -> list[str]:
    listed = _run(["--list-langs"]).split() if shutil.which("tesseract") else []
    if packs := [pack for pack in PACKS.values() if pack in listed]:
        return packs
    raise _unavailable("Tesseract")


def _fitting(packs: list[str], text: str) -> list[str]:
    lacking = [pack for pack in PACKS.values() if pack not in packs]
    pack = PACKS.get(detect_language(text))
    if lacking and (pack not in packs or lacks_common_words(text)):
        raise _unavailable(f"Tesseract's data for {' and '.join(lacking)}")
    return [pack] if pack else packs


def _unavailable(what: str) -> RejectedError:
    return RejectedError("ocr_unavailable", f"The PDF needs OCR, but {what} is not installed. {INSTALL}")


def _recognise(picture: bytes, packs: list[str]) -> str:
    try:
        return _run(["stdin", "stdout", "--dpi", "300", "-l", "+".join(packs)], picture)
    except subprocess.TimeoutExpired:
        return ""  # the page is reported as unreadable


def _run(arguments: list[str], picture: bytes = b"") -> str:
    run = subprocess.run(
        ["tesseract", *arguments],
        input=picture,
        capture_output=True,
        timeout=SECONDS_A_PAGE,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # its threads cost more than they gain
        start_new_session=True,  # Ctrl-C lets the page finish
    )
    if run.returncode < 0:
        raise ChildProcessError(f"Tesseract was ended by signal {-run.returncode}.")
    if run.returncode:
        raise RejectedError(
            "ocr_failed", f"Tesseract failed: {run.stderr.decode(errors='replace')[-300:].strip()}"
        )
    return run.stdout.decode(errors="replace")
