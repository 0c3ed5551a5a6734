"""Word documents. Headers, footers and comments are other parts of the archive, which stay unread."""

import re
from collections.abc import Mapping
from zipfile import ZipFile

from pipelines.reading.markup import BLOCK, HIDDEN, INLINE, SPACED, Flattener, Role, local_name
from pipelines.reading.source import Draft
from pipelines.text.encoding import open_text
from schemas.limits import Limits

_BODY = re.compile(r"word/document\d?\.xml")
_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
_ROLES = {
    **dict.fromkeys(["p", "br", "cr"], BLOCK),
    **dict.fromkeys(["tab", "ptab"], SPACED),
    "noBreakHyphen": Role("-"),
    **dict.fromkeys(["del", "moveFrom", "instrText", "fldData", "binData"], HIDDEN),
    "Fallback": HIDDEN,  # repeats a text box for older programs
    **dict.fromkeys(["positionH", "positionV", "sizeRelH", "sizeRelV"], HIDDEN),  # a drawing's measures
}


def text_parts(archive: ZipFile) -> list[str]:
    """Empty unless the archive is a Word document."""
    names = archive.namelist()
    body = next(filter(_BODY.fullmatch, names), None)
    return [body, *(name for name in _NOTES if name in names)] if body else []


def read_archive(archive: ZipFile, limits: Limits) -> Draft:
    flattener = Flattener(limits)
    parts = [flattener.xml(open_text(archive.open(name)), _role) for name in text_parts(archive)]
    return Draft("\n".join(part.text for part in parts))


def _role(tag: str, attributes: Mapping[str, str]) -> Role:
    name = local_name(tag)
    if name == "hyperlink" and any(value.startswith("_Toc") for value in attributes.values()):
        return HIDDEN  # a line of the table of contents
    return _ROLES.get(name, INLINE)
