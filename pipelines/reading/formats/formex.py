"""Formex 4, the XML of the Official Journal: one file under any root element, or an act's files zipped."""

import re
from collections.abc import Mapping
from zipfile import ZipFile

from lexstream.pipelines.reading.celex import celex_from_title
from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.formats import BY_TEXT
from lexstream.pipelines.reading.markup import (
    ARTICLE,
    BLOCK,
    BREAK,
    ENCLOSURE,
    FOOTNOTE,
    GAP,
    HIDDEN,
    INLINE,
    SPACED,
    WORDS,
    Flattened,
    Flattener,
    Role,
    local_name,
    noted,
)
from lexstream.pipelines.reading.rejections import metadata_only
from lexstream.pipelines.reading.source import HEAD_CHARACTERS, Draft, Source
from lexstream.pipelines.text.encoding import open_text

_ROLES = {
    **dict.fromkeys(["DOC", "PUBLICATION"], HIDDEN),  # the roots of the files that only describe others
    **dict.fromkeys(["BIB.INSTANCE", "BIB.DATA", "FAM.COMP", "TOC", "INDEX"], HIDDEN),
    **dict.fromkeys(["HT", "DATE", "FT", "LINK", "REF.DOC", "REF.DOC.OJ", "REF.DOC.ECR", "ADDR"], WORDS),
    **dict.fromkeys(["FORMULA", "EXPR", "OP.MATH", "OP.CMP", "FRACTION", "DIVIDEND", "DIVISOR"], SPACED),
    **dict.fromkeys(["IND", "EXPONENT"], INLINE),
    **dict.fromkeys(["ANNEX", "CONS.ANNEX", "QUOT.S"], ENCLOSURE),
    "ARTICLE": ARTICLE,
    "TITLE": Role(BREAK, BREAK, field="title"),
    "NOTE": FOOTNOTE,
    "NO.CELEX": noted("celex"),
    "NO.SEQ": noted("place"),
    "PUBLICATION.REF": noted("publication"),
}
_QUOTATION_MARK = re.compile("00[2AB][27B]|20[13][0-9A-F]")


def read(source: Source) -> Draft:
    return _draft([source.flattener.xml(source.open(), _role)])


def members(archive: ZipFile) -> list[str]:
    return [name for name in sorted(set(archive.namelist())) if _is_formex(archive, name)]


def read_archive(archive: ZipFile, flattener: Flattener) -> Draft:
    files = [flattener.xml(open_text(archive.open(name)), _role) for name in members(archive)]
    return _draft(sorted(files, key=lambda file: file.first("place") or ""))


def _is_formex(archive: ZipFile, name: str) -> bool:
    with archive.open(name) as member:
        head = member.read(HEAD_CHARACTERS).decode("ascii", "ignore").replace("\0", "")
    return BY_TEXT["formex"].match(head.lstrip()) is not None


def _draft(files: list[Flattened]) -> Draft:
    main = next((file for file in files if file.text), None)
    if main is None:
        raise metadata_only("a Formex notice or table of contents")
    title = next((title for title in main.fields["title"] if title and main.text.startswith(title)), None)
    return Draft(
        "\n".join(line for file in files if file.text for line in [file.text, *_notes(file)]),
        title,
        celex=main.first("celex") or celex_from_title(title),
        published=find_date(" ".join(file.first("publication") or "" for file in files)),
        consolidated=find_date(main.first("consolidated")),
        jurisdiction="EU",
        amended_by=[celex for celex in main.fields["celex"][1:] if celex and "R(" not in celex],
        article_openings=[opening for file in files for opening in file.fields["article"] if opening],
    )


def _notes(file: Flattened) -> list[str]:
    """Formex leaves their numbers to the printer. The mark tells them from the text that they follow."""
    return [f"(*) {note}" for note in file.fields["note"] if note]


def _role(tag: str, attributes: Mapping[str, str]) -> Role:
    name = local_name(tag)
    if name in ("QUOT.START", "QUOT.END"):
        code = attributes.get("CODE", "")
        mark = chr(int(code, 16)) if _QUOTATION_MARK.fullmatch(code) else '"'
        return Role(GAP + mark) if name == "QUOT.START" else Role(mark + GAP)
    if name == "INFO.CONSLEG":
        return noted("consolidated", attributes.get("START.DATE", ""))
    if name == "HT" and attributes.get("TYPE") in ("SUB", "SUP"):
        return INLINE
    return _ROLES.get(name, BLOCK)
