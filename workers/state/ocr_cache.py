"""Recognised pages, under `text/` in the store, so that none is read twice."""

import hashlib
from collections.abc import Sequence

from pydantic import BaseModel

from pipelines.reading.ocr import Ocr, tesseract
from workers.state.store import Store


class RecognisedPages(BaseModel):
    format_version: int = 1
    pages: dict[int, str] = {}


def cached_ocr(store: Store, pdf: bytes, pages: Sequence[int], recognise: Ocr = tesseract) -> list[str]:
    digest = hashlib.sha256(pdf).hexdigest()
    key = f"text/{digest[:2]}/{digest}.json"
    stored = store.get(key)
    known = RecognisedPages.model_validate_json(stored.data) if stored else RecognisedPages()
    if unread := [page for page in pages if page not in known.pages]:
        known.pages.update(zip(unread, recognise(pdf, unread), strict=True))
        store.put(key, known.model_dump_json().encode())
    return [known.pages[page] for page in pages]
