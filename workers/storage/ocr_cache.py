"""Recognised pages, under `text/` in the store, so that none is read twice."""

from collections.abc import Container, Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel

from lexstream.pipelines.errors import RejectedError
from lexstream.pipelines.reading.ocr import Ocr, tesseract
from lexstream.workers.storage.records import DAMAGED, Records, digest_path
from lexstream.workers.storage.store import Store

# Raise it when pages are worth reading again. The first read only upright pages, in three languages.
RECOGNISER = 2


class RecognisedPages(BaseModel):
    """The text of a scan's pages, by their numbers."""

    format_version: int = 1
    recogniser: int = 1
    pages: dict[int, str] = {}


def cached_ocr(
    store: Store, pdf: bytes, pages: Sequence[int], recognise: Ocr = tesseract, within: str | None = None
) -> list[str]:
    """What an earlier recogniser read is used only on a machine that cannot read it again."""
    records, key = Records(store, RecognisedPages), _key(pdf, within)
    stored = records.get(key) or RecognisedPages()
    known = stored if stored.recogniser >= RECOGNISER else RecognisedPages(recogniser=RECOGNISER)
    unread = [page for page in pages if page not in known.pages]
    if unread:
        try:
            known.pages.update(zip(unread, recognise(pdf, unread), strict=True))
        except RejectedError as error:
            if error.notice.code != "ocr_unavailable" or not stored.pages.keys() >= set(pages):
                raise
            return [stored.pages[page] for page in pages]
        records.put(key, known)
    return [known.pages[page] for page in pages]


def forget_ocr(store: Store, apart_from: Container[str]) -> None:
    """Keeps only that of the files with these hashes, and of the scans within them."""
    keys = [entry.key for folder in ("text/", f"{DAMAGED}text/") for entry in store.scan(folder)]
    store.map(store.delete, [key for key in keys if PurePosixPath(key).name.split(".")[0] not in apart_from])


def _key(scan: bytes, within: str | None) -> str:
    """A scan in an e-mail or an archive is filed under that file's hash, by which a purge finds it."""
    own = digest_path(scan)
    if within is None or within == own[3:]:
        return f"text/{own}.json"
    return f"text/{within[:2]}/{within}.{own[3:]}.json"
