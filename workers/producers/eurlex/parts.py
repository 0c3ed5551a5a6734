"""An act that Cellar holds as several files."""

from collections.abc import Iterable
from html import escape

from lxml import etree

from lexstream.pipelines.errors import NeedsOcrError, RejectedError
from lexstream.pipelines.reading import read_document
from lexstream.pipelines.reading.formats.volumes import bound
from lexstream.schemas.documents import Document
from lexstream.schemas.limits import Limits
from lexstream.workers.errors import OutageError

# What a web page can show. A TIFF or a PDF is never a picture within one, so it holds pages of the act.
FIGURE_ENDINGS = ("gif", "jpeg", "jpg", "png")
FIGURE_STARTS = (b"GIF8", b"\xff\xd8\xff", b"\x89PNG")


def is_figure(name_or_media_type: str) -> bool:
    """Such a file is a picture in the act, unless the act has nothing else."""
    return name_or_media_type.lower().endswith(FIGURE_ENDINGS)


def part_links(choices: bytes) -> list[str]:
    """From the body of a 300, in reading order. Further manifestations would repeat the text."""
    page = etree.HTML(choices + b"<p>")  # an empty body has no tree
    first = page.find(".//li[@title='manifestation']")
    items = (page if first is None else first).findall(".//li[@title='item']")
    texts = [item for item in items if not is_figure(_field(item, "stream_name"))] or items
    texts.sort(key=lambda item: _field(item, "stream_order").zfill(9))
    if links := [link.get("href", "") for item in texts for link in item.findall("a")[:1]]:
        return links
    raise OutageError("Cellar's list of an act's parts names none.")


def as_one_file(parts: Iterable[bytes], limits: Limits) -> bytes:
    """The text of all parts. If one cannot be read it stands for the act, so that a worker says why.

    If some are scans, the parts are bound together for the workers that do OCR.
    """
    documents: list[Document] = []
    pages: list[bytes] = []
    figures: list[bytes] = []
    for part in parts:
        if part.startswith(FIGURE_STARTS):
            figures += [part] if sum(map(len, figures)) <= limits.object_bytes else []
            continue
        try:
            documents.append(read_document(part, limits))
        except NeedsOcrError:
            pass
        except RejectedError as error:
            if error.notice.code != "empty":
                return part
            continue
        pages.append(part)
        has_scans = len(pages) > len(documents)
        characters = sum(len(document.text) for document in documents)
        if characters > limits.characters or (has_scans and sum(map(len, pages)) > limits.object_bytes):
            break  # enough for a worker to reject it
    if documents and len(documents) == len(pages):
        return _page(documents)
    files = pages or figures or [part]
    return bound(files) if len(files) > 1 else files[0]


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
