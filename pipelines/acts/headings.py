"""An act's title and the headings of its chapters, which stand outside its articles."""

import re
from itertools import pairwise
from typing import NamedTuple

from lexstream.pipelines.acts.wording import plain_letters, wording_of
from lexstream.pipelines.reading.structure.pieces import DIVISION_CHARACTERS, DIVISION_LABEL
from lexstream.schemas.documents import Document, Span

_LABEL = re.compile(rf"\n[ \t]*({DIVISION_LABEL})(?=[ \t]*[-–—:\n])")
_PAGE_NUMBER = re.compile(r"\n\d+\Z")  # as in a table of contents
_CLOSING_NOTES = re.compile(r"(?:\s*\([^()]{1,80}\))+[\s.]*\Z")  # "(Text with EEA relevance)"


class Heading(NamedTuple):
    """A title, or a chapter's label with its title."""

    span: Span
    label: str | None = None  # such as CHAPTER II
    words: str | None = None  # after the label

    @property
    def name(self) -> str:
        return wording_of(plain_letters(self.label or ""))


def title_of(document: Document) -> Heading | None:
    """None unless the text itself opens with it. The notes at its end are left out by many a version."""
    title = document.title
    if not title or document.body_start or document.acts or not document.text.startswith(title):
        return None
    return Heading((0, len(_CLOSING_NOTES.sub("", title).rstrip(". "))))


def headings_in(text: str, above_article: Span) -> list[Heading]:
    """Those that have words after their label."""
    start, end = above_article
    labels = list(_LABEL.finditer(text, max(start, end - DIVISION_CHARACTERS), end))
    headings = []
    for label, (_, stop) in zip(labels, pairwise([*(each.start() for each in labels), end]), strict=True):
        words = _PAGE_NUMBER.sub("", text[label.end() : stop].rstrip())
        if words:
            span = label.start(1), label.end() + len(words)
            headings.append(Heading(span, label[1], " ".join(words.split()).lstrip(":-–— ")))
    return headings
