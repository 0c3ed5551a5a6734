"""Recognised pages, under `text/` in the store, so that none is read twice."""

from collections.abc import Sequence

from pydantic import BaseModel

from pipelines.reading.ocr import Ocr, tesseract
from workers.storage.records import Records, digest_path
from workers.storage.store import Store


class RecognisedPages(BaseModel):
    format_version: int = 1
    pages: dict[int, str] = {}


def cached_ocr(store: Store, pdf: bytes, pages: Sequence[int], recognise: Ocr = tesseract) -> list[str]:
    records, key = Records(store, RecognisedPages), f"text/{digest_path(pdf)}.json"
    known = records.get(key) or RecognisedPages()
    if unread := [page for page in pages if page not in known.pages]:
        known.pages.update(zip(unread, recognise(pdf, unread), strict=True))
        records.put(key, known)
    return [known.pages[page] for page in pages]
