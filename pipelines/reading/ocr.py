"""Reading pages from their pictures, whichever way up they lie and in any language that is installed."""

from collections.abc import Callable, Sequence

from lexstream.pipelines.reading import decoding
from lexstream.pipelines.text.language import FILES
from lexstream.schemas.codes import LANGUAGES

Ocr = Callable[[bytes, Sequence[int]], list[str]]
"""A PDF or a picture and some of its page numbers, from 0, to the text of each of those pages."""

_ORDER = sorted((file.ocr_order, code) for code, file in FILES.items() if file.ocr_order)
USUAL_PACKS = tuple(LANGUAGES[code] for _, code in _ORDER)


def tesseract(data: bytes, pages: Sequence[int]) -> list[str]:
    from lexstream.pipelines.reading.recognition import (
        Recogniser,  # it needs NumPy, and most files need no OCR
    )

    recogniser = Recogniser()
    return [recogniser.read(decoding.render(data, number)) for number in pages]
