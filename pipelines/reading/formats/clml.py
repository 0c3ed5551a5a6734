"""The United Kingdom's Crown Legislation Markup Language: a whole item of legislation.gov.uk, or a part."""

import re
from collections.abc import Mapping
from functools import partial

from lexstream.pipelines.reading.markup import (
    BLOCK,
    BREAK,
    FOOTNOTE,
    HIDDEN,
    INLINE,
    SPACED,
    Role,
    local_name,
    noted,
)
from lexstream.pipelines.reading.rejections import metadata_only
from lexstream.pipelines.reading.source import Draft, Source

_HIDDEN_NAMES = """Metadata Contents Commentaries Resources Versions MarginNotes SubjectInformation
    ExplanatoryNotes EarlierOrders Repeal Reference"""
_INLINE_NAMES = """Emphasis Strong Underline SmallCaps Uppercase Superior Inferior Span Addition Substitution
    Citation CitationSubRef InternalLink ExternalLink Term Definition Abbreviation Acronym Proviso
    InlineAmendment FootnoteRef CommentaryRef MarginNoteRef"""
_ROLES = {
    **dict.fromkeys(_HIDDEN_NAMES.split(), HIDDEN),
    **dict.fromkeys(_INLINE_NAMES.split(), INLINE),
    "Character": SPACED,
    "title": noted("title"),  # Dublin Core's
    "Footnote": FOOTNOTE,
    "EURetained": Role(BREAK, BREAK, field="retained"),
}
_LOOSE_PUNCTUATION = re.compile(r" (?=[,;)]|\.(?:\n|\Z| [A-Z]))")  # left by indenting the XML
_PROVISION = re.compile(r"(section|article|regulation|rule)-")
_WORD_FIRST = re.compile(r"\s*[A-Z][a-z]{3,}\s")
_SUBDIVISION = re.compile("P[2-7]")
_NUMBER_LINE = re.compile("\0\3[^\0]*\0")  # \3 marks a section's number until the end


def read(source: Source) -> Draft:
    item = source.flattener.xml(source.open(), _Provisions().role)
    if not item.text:
        raise metadata_only("a record or table of contents of legislation.gov.uk")
    text = _LOOSE_PUNCTUATION.sub("", item.with_notes.replace("\3", ""))
    is_from_the_eu = bool(item.fields["retained"])
    return Draft(
        text,
        item.first("title"),
        jurisdiction=None if is_from_the_eu else "GB",
        article_openings=re.findall("\3(.*\n)", item.text),
    )


class _Provisions:
    """CLML leaves "Section", brackets and quotation marks to its style sheet, so they are put back here."""

    def __init__(self) -> None:
        self.number_format = "{}"
        self.quotations = 0

    def role(self, tag: str, attributes: Mapping[str, str]) -> Role:
        name = local_name(tag)
        if name == "P1":
            kind = None if self.quotations else _PROVISION.match(attributes.get("id", ""))
            self.number_format = f"\3{kind[1].title()} {{}}" if kind else "{}."
        elif _SUBDIVISION.fullmatch(name):
            self.number_format = "({})"
        elif name == "Pnumber":
            return Role(after=BREAK, rewrite=partial(_numbered, self.number_format))
        elif name == "P1group":
            return Role(after=BREAK, rewrite=_number_before_heading)
        elif name in ("BlockAmendment", "BlockExtract"):
            self.quotations += 1
            return Role(after=BREAK, rewrite=self._quoted)
        return _ROLES.get(name, BLOCK)

    def _quoted(self, text: str) -> str:
        self.quotations -= 1
        return f"{BREAK}“{text.strip(' ' + BREAK)}”"


def _numbered(number_format: str, number: str) -> str:
    has_word = _WORD_FIRST.match(number)  # as in law that came from the EU
    return BREAK + (number if has_word else number_format.format(number.strip().strip("().")))


def _number_before_heading(group: str) -> str:
    """The markup has a section's heading above its number."""
    number = _NUMBER_LINE.search(group)
    if not number:
        return group
    return f"{number[0]}{group[: number.start()]}{BREAK}{group[number.end() :]}"
