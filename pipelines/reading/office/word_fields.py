"""Word's fields, of which a reader sees the result and not the code (ECMA-376, 17.16)."""

import re
from collections import Counter
from dataclasses import dataclass

from lexstream.pipelines.reading.office.numbering import spelled, whole_number

CODE_CHARACTERS = 200
_LISTING = re.compile(r"\s*(?:TOC|TOA|INDEX)\b", re.IGNORECASE)
_SEQUENCE = re.compile(r"\s*(?:SEQ\s+(\S+)|AUTONUM)", re.IGNORECASE)
_RESET = re.compile(r"\\r\s*(\d+)")
_FORMAT = re.compile(r"\\\*\s*(roman|alphabetic)", re.IGNORECASE)


def is_listing(code: str) -> bool:
    """A table of contents or an index, which repeats the document's headings."""
    return _LISTING.match(code) is not None


@dataclass
class _Field:
    code: str = ""
    hides: bool = True  # until its code has ended, and for good in a listing
    result: str = ""


class WordFields:
    """The fields that are open at a point of the document. They nest, and may span paragraphs."""

    def __init__(self) -> None:
        self._open: list[_Field] = []
        self._hiding = 0
        self._sequences = Counter[str]()

    @property
    def is_hiding(self) -> bool:
        return self._hiding > 0

    def begin(self) -> None:
        self._open.append(_Field())
        self._hiding += 1

    def add_code(self, code: str) -> str:
        if self._open:
            self._open[-1].code = (self._open[-1].code + code)[:CODE_CHARACTERS]
        return ""

    def separate(self) -> None:
        if self._open and (field := self._open[-1]).hides and not is_listing(field.code):
            field.hides = False
            self._hiding -= 1

    def shown(self, text: str) -> str:
        if self._open:
            self._open[-1].result = text
        return "" if self._hiding else text

    def end(self) -> str:
        """The number of a numbering field that was saved without its result, else nothing."""
        if not self._open:
            return ""
        field = self._open.pop()
        self._hiding -= field.hides
        number = self._count(field)
        return "" if field.result or self._hiding else number

    def _count(self, field: _Field) -> str:
        if not (sequence := _SEQUENCE.match(field.code)):
            return ""
        name, reset = sequence[1] or "", _RESET.search(field.code)
        counted = whole_number(reset[1]) if reset else self._sequences[name] + ("\\c" not in field.code)
        self._sequences[name] = whole_number(field.result, counted)
        system = _FORMAT.search(field.code)
        first = system[1][0].translate(str.maketrans("rR", "iI")) if system else "1"
        return "" if "\\h" in field.code else spelled(counted, first) + ("" if name else ".")
