"""Reading pages from their pictures."""

import io
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence

from pipelines.errors import RejectedError

Ocr = Callable[[bytes, Sequence[int]], list[str]]
"""A PDF and some of its page numbers, from 0, to the text of each of those pages."""


def tesseract(pdf: bytes, pages: Sequence[int]) -> list[str]:
    import pypdfium2

    if not shutil.which("tesseract"):
        raise RejectedError("ocr_unavailable", "Install Tesseract: apt-get install tesseract-ocr-ell")
    texts = []
    with pypdfium2.PdfDocument(pdf) as document:
        for number in pages:
            picture = io.BytesIO()
            document[number].render(scale=300 / 72, grayscale=True).to_pil().save(picture, "PPM")
            run = subprocess.run(
                ["tesseract", "-", "-", "-l", "ell+eng"],
                input=picture.getvalue(),
                capture_output=True,
                check=True,
                env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            )
            texts.append(run.stdout.decode())
    return texts
