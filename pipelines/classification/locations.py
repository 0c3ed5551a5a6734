"""Where in an act a passage stands: which part speaks for a label, and what a reader calls the place."""

from bisect import bisect_right
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lexstream.schemas.documents import Document, Piece, name_of
from lexstream.schemas.results import Evidence


class Zone(IntEnum):
    """The part of an act in which a passage stands. Higher ones make better evidence."""

    FORMAL = 0  # the title, boilerplate articles, signatures
    PREAMBLE = 1
    BODY = 2


class Locations:
    """Says where in a document a passage stands.

    Needs no text past the end of the passages that it is asked about.
    """

    def __init__(self, document: Document) -> None:
        self.text = document.text
        self.outline = document.outline
        self.title_end = len(document.title or "")

    @cached_property
    def borders(self) -> list[int]:
        """The offsets at which the name of the place changes."""
        edges = [edge for piece in self.outline.pieces for edge in (piece.start, piece.end)]
        return sorted({self.title_end, *edges, *(start for start, _ in self.outline.recitals)})

    def zones(self, passages: NDArray[np.int32], offset: int) -> NDArray[np.uint8]:
        """That of each passage's middle. A text without articles is all body after its title."""
        edges, zones = self._zoning
        return zones[edges.searchsorted(offset + (passages[:, 0] + passages[:, 1]) // 2, "right")]

    @cached_property
    def _zoning(self) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        """The ascending edges, and the zones before, between and after them."""
        pieces = self.outline.pieces
        if not any(piece.kind == "article" for piece in pieces):
            return np.array([self.title_end]), np.array([Zone.FORMAL, Zone.BODY], np.uint8)
        zones = np.full(2 * len(pieces) + 1, Zone.FORMAL, np.uint8)
        zones[1::2] = bytearray(map(_zone, pieces))
        return np.array([edge for piece in pieces for edge in (piece.start, piece.end)]), zones

    def evidence(self, start: int, end: int) -> Evidence:
        """A passage that crosses a border is cut down to its longest stretch, so that one name fits it."""
        if inner := self.borders[bisect_right(self.borders, start) : bisect_right(self.borders, end - 1)]:
            cuts = [start, *inner, end]
            longest = max(range(len(inner) + 1), key=lambda cut: cuts[cut + 1] - cuts[cut])
            start, end = cuts[longest : longest + 2]
        words = self.text[start:end]
        start += len(words) - len(words.lstrip())
        words = words.strip()
        page = bisect_right(self.outline.pages, start) or None
        return Evidence(
            start=start, end=start + len(words), text=words, location=self._name(start, page), page=page
        )

    def _name(self, offset: int, page: int | None) -> str:
        if offset < self.title_end:
            return "title"
        pieces, recitals = self.outline.pieces, self.outline.recitals
        place = bisect_right(pieces, offset, key=lambda piece: piece.start)
        piece = pieces[place - 1] if place and offset < pieces[place - 1].end else None
        if piece and piece.kind != "preamble":
            return name_of(piece.kind, piece.number)
        recital = bisect_right(recitals, offset, key=lambda recital: recital[0])
        if piece and recital and recitals[recital - 1][0] >= piece.start:
            return f"recital {recitals[recital - 1][1]}"
        if page:
            return f"page {page}"
        return "preamble" if piece else f"line {self.text.count(chr(10), 0, offset) + 1}"


def _zone(piece: Piece) -> Zone:
    if piece.boilerplate:
        return Zone.FORMAL
    return Zone.PREAMBLE if piece.kind == "preamble" else Zone.BODY
