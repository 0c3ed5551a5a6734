"""United States Legislative Markup, versions 1 and 2: bills, public laws, the Code and regulations."""

from collections.abc import Mapping

from lexstream.pipelines.reading.markup import (
    BLOCK,
    BREAK,
    FOOTNOTE,
    HIDDEN,
    INLINE,
    WORDS,
    Role,
    local_name,
    noted,
)
from lexstream.pipelines.reading.rejections import metadata_only
from lexstream.pipelines.reading.source import Draft, Source

DUBLIN_CORE_TITLE = "{http://purl.org/dc/elements/1.1/}title"
_HIDDEN_NAMES = """meta preface toc index del deletedText sidenote page centerRunningHead endorsement
    endMarker sourceCredit notes editorialNote legislativeHistory"""
_WORD_NAMES = """ref date term shortTitle quotedText amendingAction addedText entity headingText
    fillIn"""
_ROLES = {
    **dict.fromkeys(_HIDDEN_NAMES.split(), HIDDEN),
    **dict.fromkeys(["b", "i", "u", "a", "span", "sub", "sup", "ins", "inline"], INLINE),
    **dict.fromkeys(_WORD_NAMES.split(), WORDS),
    "section": Role(BREAK, BREAK, unit="section"),
    "heading": Role(BREAK, BREAK, rewrite=lambda text: text.rstrip(" \n.—")),  # or it reads as a sentence
    "officialTitle": Role(BREAK, BREAK, field="title"),
    "footnote": FOOTNOTE,
    "quotedContent": Role(after=BREAK, rewrite=lambda text: BREAK + _quoted(text.strip(" \0"))),
}


def read(source: Source) -> Draft:
    measure = source.flattener.xml(source.open(), _role)
    if not measure.text:
        raise metadata_only("a USLM record or table of contents")
    title = measure.first("title") or measure.first("record_title")
    return Draft(measure.with_notes, title, jurisdiction="US", article_openings=measure.fields["section"])


def _quoted(text: str) -> str:
    return text if text.startswith(("“", '"', "‘")) else f"“{text}”"


def _role(tag: str, attributes: Mapping[str, str]) -> Role:
    if tag == DUBLIN_CORE_TITLE:
        return noted("record_title")
    if attributes.get("class") == "footnoteRef":
        return HIDDEN
    name = "footnote" if attributes.get("type") == "footnote" else local_name(tag)
    return _ROLES.get(name, BLOCK)
