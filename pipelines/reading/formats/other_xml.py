"""XML of an unknown vocabulary. It is read if it plainly holds prose, with a warning."""

import re
from collections.abc import Mapping

from lexstream.pipelines.reading.markup import BREAK, GAP, HIDDEN, Role, local_name
from lexstream.pipelines.reading.rejections import unsupported
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.documents import Notice

SENTENCE_WORDS = 8
LEAST_PROSE_CHARACTERS = 100
LEAST_PROSE_SHARE = 1 / 3
UNKNOWN_XML = Notice(
    code="unknown_xml",
    message="The XML's vocabulary is not known, so the text may include metadata and lack structure.",
)
_RECORD_ROOTS = frozenset(
    ["rss", "feed", "rdf", "notice", "svg", "schema", "stylesheet", "sparql", "workbook"]
)
_METADATA = re.compile(  # subjects and keywords would give the answer away
    r"meta.*|teiheader|keywords?|classifications?|descriptors?|eurovoc|toc|script|style|signature|del"
)
_TITLE = re.compile("tit(?:le|el|re|olo|ulo)")
_OPENS, _CLOSES = "\3", "\4"
_BETWEEN_SIBLINGS = re.compile(r"\x04\s*+\x03")
_PUNCTUATED = re.compile(r"\w[.,;:·](?:\s|$)")
_ELEMENT = Role(_OPENS, _CLOSES)


def read(source: Source) -> Draft:
    outline = _Outline()
    document = source.flattener.xml(source.open(), outline.role)
    if outline.root in _RECORD_ROOTS or not _is_prose(document.text):
        raise unsupported("XML that holds data and not prose")
    title = re.sub(f"[{_OPENS}{_CLOSES}]", "", document.first("title") or "")
    return Draft(document.text, title or None, warnings=[UNKNOWN_XML])


class _Outline:
    """Without a schema, only the text around an element shows whether it is a block or part of a sentence."""

    def __init__(self) -> None:
        self.root = ""
        self.in_metadata = False

    def role(self, tag: str, _: Mapping[str, str]) -> Role:
        name = local_name(tag).lower()
        if not self.root:
            self.root = name
            return Role(rewrite=_in_blocks)
        if self.in_metadata:
            return Role(field="title") if _TITLE.fullmatch(name) else _ELEMENT
        if _METADATA.fullmatch(name):
            self.in_metadata = True
            return HIDDEN._replace(rewrite=self._end_metadata)
        return _ELEMENT

    def _end_metadata(self, _: str) -> str:
        self.in_metadata = False
        return ""


def _in_blocks(text: str) -> str:
    return _BETWEEN_SIBLINGS.sub(BREAK, text).replace(_OPENS, GAP).replace(_CLOSES, GAP)


def _is_prose(text: str) -> bool:
    lines = text.split("\n")
    prose = sum(
        len(line) for line in lines if line.count(" ") + 1 >= SENTENCE_WORDS and _PUNCTUATED.search(line)
    )
    return prose >= max(LEAST_PROSE_CHARACTERS, LEAST_PROSE_SHARE * len(text))
