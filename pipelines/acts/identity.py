"""Which act a document is, and which version of it. Null is better than wrong."""

import re
from bisect import bisect_left
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from lexstream.pipelines.acts.citations import base_act, citation_of, written
from lexstream.pipelines.reading.celex import CELEX
from lexstream.pipelines.reading.citation_grammar import (
    TITLE_CHARACTERS,
    Citation,
    opens_with_kind,
    own_citation,
    own_greek_number,
    plain,
)
from lexstream.pipelines.reading.dates import date_in_words, find_date
from lexstream.schemas.codes import EU, GREECE
from lexstream.schemas.documents import Act, Document, Outline

HEAD_CHARACTERS = 300  # after the title
PREAMBLE_CHARACTERS = 12_000
NEXT_YEAR_BELOW, SAME_YEAR_ABOVE = 0.25, 0.4  # a decree's number, as a share of its opinion's
DATE_REACH = 170  # an act's own date follows its name and its authors

# Greek laws are numbered in one series since 1975. Each year's lowest and highest number that is known here.
_LAWS = {
    2000: (2789, 2878), 2001: (2879, 2981), 2002: (2982, 3092), 2003: (3094, 3217), 2004: (3218, 3303),
    2005: (3304, 3429), 2006: (3431, 3522), 2007: (3524, 3627), 2008: (3630, 3732), 2009: (3734, 3813),
    2010: (3817, 3905), 2011: (3907, 4035), 2012: (4036, 4102), 2013: (4104, 4224), 2014: (4225, 4316),
    2015: (4320, 4356), 2016: (4360, 4447), 2017: (4449, 4509), 2018: (4512, 4587), 2019: (4588, 4648),
    2020: (4652, 4764), 2021: (4765, 4876), 2022: (4877, 5007), 2023: (5013, 5076), 2024: (5083, 5167),
    2025: (5171, 5260),
}  # fmt: skip
_CELEX_LINE = re.compile(rf"^(?:EUR-Lex - )?({CELEX.pattern})(?: - [A-Z]{{2}})?$", re.MULTILINE)
_SIGNED = re.compile(r"Αθήναι?,? ?(\d\d? \w+ \d{4})(?:\s+(?:[ΟΗ] (?i:πρ[οό]εδρ)|[Α-Ω]{4})|\Z)")
_OPINION = re.compile(r"νωμοδ[οό]τ[^\n]{0,80}?(?:Συμβουλίου\s(?:της\s)?Επικρ|Σ\.?τ\.?Ε)")
_OPINION_NUMBER = re.compile(
    r"(?<![\d./-])([1-9]\d{0,2})\s?(?:/|από)\s?(?:[\d.−-]{3,5}[.−-])?((?:19|20)\d\d)"
)
_ENACTING = re.compile(r"[A-ZΑ-ΩА-Я]{3}(?:,| [-—–])")  # THE COUNCIL OF THE EUROPEAN UNION,
_CORRIGENDUM = re.compile(
    r"corrigend|rectificat|berichtigung|berigtigelse|rattelse|oikaisu|parandus|correccion de|rettifi[ck]a"
    r"|rec?tificacao|rectificare|διορθωτικο|διορθωσ\w+ σφαλμ|поправка|oprava|korigendum|popravek|ispravak"
    r"|sprostowanie|helyesbites|ceartuchan|(?:.{0,400} )?klaidu istaisymas|kludu labojums|labojums"
)


class Identity(NamedTuple):
    """The fields of a result's `document` that say which text of which act it is."""

    act: str | None = None
    citation: str | None = None
    version_date: date | None = None


def identify(document: Document, celex: str | None = None) -> Identity:
    """`celex` is the number under which the document was fetched, and outranks what it says itself."""
    title = plain_title(document)
    if document.acts:
        return Identity()
    if document.jurisdiction == GREECE or (document.jurisdiction != EU and own_greek_number(title)):
        return _greek_identity(document, title)
    own = own_citation(title) if is_eu_act(document) else None
    celex = celex or _stated_celex(document, title)
    act = base_act(celex) if celex else own and own.act
    if not act:
        return Identity()
    citation = written(own) if own and own.act == act else citation_of(act)
    consolidated = document.consolidated or find_date((celex or "").partition("-")[2])
    adopted = _adopted(document, title) if opens_with_kind(title) else None
    return Identity(act, citation, consolidated or adopted or document.published)


def part_of(document: Document, act: Act) -> Document:
    """One of a file's acts, as a document by itself."""
    pieces = document.outline.pieces
    first, last = (bisect_left(pieces, edge, key=lambda piece: piece.start) for edge in (act.start, act.end))
    moved = [
        piece.model_copy(update={"start": piece.start - act.start, "end": piece.end - act.start})
        for piece in pieces[first:last]
    ]
    return Document(
        text=document.text[act.start : act.end],
        title=act.title,
        language=document.language,
        jurisdiction=document.jurisdiction,
        published=document.published if document.jurisdiction == GREECE else None,
        outline=Outline(pieces=moved),
    )


def title_of(document: Document) -> str:
    """A text without line breaks has no title of its own, but opens with one."""
    if document.title:
        return document.title[:TITLE_CHARACTERS]
    return _ENACTING.split(document.text[:TITLE_CHARACTERS], maxsplit=1)[0]


def plain_title(document: Document) -> str:
    return _plain(title_of(document))


_plain = lru_cache(maxsize=256)(plain)  # identity and relations both read the title


def is_corrigendum(title: str) -> bool:
    return _CORRIGENDUM.match(title) is not None


def has_articles(document: Document) -> bool:
    return any(piece.kind == "article" for piece in document.outline.pieces)


def is_eu_act(document: Document) -> bool:
    """A summary or a commentary may open with an act's name too, but has neither its date nor articles."""
    title = plain_title(document)
    if not opens_with_kind(title) or is_corrigendum(title):
        return False
    return bool(document.celex or has_articles(document) or _adopted(document, title))


def _adopted(document: Document, title: str) -> date | None:
    return date_in_words(title[:DATE_REACH], document.language)


def _stated_celex(document: Document, title: str) -> str | None:
    """The file's own, or the one on a line at the head of a text that was copied from EUR-Lex."""
    head = None if document.celex else _CELEX_LINE.search(document.text, 0, len(title) + HEAD_CHARACTERS)
    celex = head[1] if head else document.celex
    return None if is_corrigendum(title) and "R(" not in (celex or "") else celex


def _greek_identity(document: Document, title: str) -> Identity:
    number = own_greek_number(title)
    if number is None:
        return Identity()
    kind, serial, year = number
    first_word = title_of(document).partition(" ")[0]
    is_heading = first_word.isupper() and first_word.isalpha()
    if year and not (is_heading or document.published or has_articles(document)):
        return Identity()  # such as "Ν. 4330/2015: what changes for employers"
    signature = _SIGNED.search(document.text)
    signed = find_date(signature[1]) if signature else None
    if not year and document.published:
        year = document.published.year
    if not year and kind == "law":
        year = _year_of_law(serial, signed)
    elif not year:
        year = _year_of_decree(serial, signed, document.text)
    if not year:
        return Identity()
    citation = Citation(kind, year, serial)
    return Identity(citation.act, written(citation), document.published or signed)


def _year_of_law(serial: int, signed: date | None) -> int | None:
    listed = next((year for year, (first, last) in _LAWS.items() if first <= serial <= last), None)
    is_of_an_older_series = signed and listed and abs(signed.year - listed) > 1
    return signed.year if signed and (is_of_an_older_series or not listed) else listed


def _year_of_decree(serial: int, signed: date | None, text: str) -> int | None:
    """Decrees are numbered anew each year, when they are published."""
    if signed:
        return signed.year + 1 if signed.month > 10 and serial < 30 else signed.year
    # So are the Council of State's opinions on their drafts. A decree's number is far below its opinion's
    # only if a new year began between the two.
    opinions = [
        (int(number[2]), int(number[1]), opinion.start())
        for opinion in _OPINION.finditer(text, 0, PREAMBLE_CHARACTERS)
        for number in _OPINION_NUMBER.finditer(text, max(0, opinion.start() - 45), opinion.end() + 35)
    ]
    if not opinions:
        return None
    year, opinion_serial, place = max(opinions)
    share = serial / opinion_serial
    if share < NEXT_YEAR_BELOW or re.search(rf"[/.]{year + 1}(?![\d/])", text[:place]):
        return year + 1
    return year if share > SAME_YEAR_ABOVE else None
