"""An act that Cellar holds as several files."""

from collections.abc import Iterable
from html import escape

from lxml import etree

from pipelines.errors import NeedsOcrError, RejectedError
from pipelines.reading import read_document
from schemas.documents import Document
from schemas.limits import Limits
from workers.errors import OutageError

PICTURES = (".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff")


def part_links(choices: bytes) -> list[str]:
    """From the body of a 300, in reading order. Further manifestations would repeat the text."""
    page = etree.HTML(choices + b"<p>")  # an empty body has no tree
    first = page.find(".//li[@title='manifestation']")
    items = (page if first is None else first).findall(".//li[@title='item']")
    texts = [item for item in items if not _field(item, "stream_name").lower().endswith(PICTURES)]
    texts.sort(key=lambda item: _field(item, "stream_order").zfill(9))
    if links := [link.get("href", "") for item in texts for link in item.findall("a")[:1]]:
        return links
    raise OutageError("Cellar's list of an act's parts names none.")


def as_one_page(parts: Iterable[bytes], limits: Limits) -> bytes:
    """The text of all parts. If one cannot be read it stands for the act, so that a worker says why.

    A scan is left out like a picture, unless no part has text. Then the first stands for the act.
    """
    documents: list[Document] = []
    scans: list[bytes] = []
    for part in parts:
        try:
            documents.append(read_document(part, limits))
        except NeedsOcrError:
            scans = scans or [part]
        except RejectedError as error:
            if error.notice.code != "empty":
                return part
        if sum(len(document.text) for document in documents) > limits.characters:
            break  # enough for a worker to reject it
    return _page(documents) if documents else (*scans, part)[0]


def _page(documents: list[Document]) -> bytes:
    """In the Official Journal's markup, which keeps the first part's title and date."""
    title, *lines = "\n".join(document.text for document in documents).split("\n")
    published = documents[0].published
    date = f'<p class="hd-date">{published:%d.%m.%Y}</p>' if published else ""
    paragraphs = "\n".join(f"<p>{escape(line)}</p>" for line in lines)
    head = '<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head>'
    return f'{head}<body>{date}<p class="doc-ti">{escape(title)}</p>\n{paragraphs}</body></html>'.encode()


def _field(item: etree._Element, name: str) -> str:
    return (item.findtext(f".//li[@title='{name}']") or "").strip()
