"""Akoma Ntoso, with the EU's profile AKN4EU."""

import re
from collections.abc import Mapping

from lexstream.pipelines.reading.celex import celex_from_title
from lexstream.pipelines.reading.dates import find_date
from lexstream.pipelines.reading.markup import (
    ARTICLE,
    BLOCK,
    BREAK,
    ENCLOSURE,
    FOOTNOTE,
    GAP,
    HIDDEN,
    INLINE,
    RAISED,
    SPACED,
    WORDS,
    Role,
    local_name,
    noted,
)
from lexstream.pipelines.reading.rejections import metadata_only
from lexstream.pipelines.reading.source import Draft, Source
from lexstream.schemas.codes import ISO_CODES

_WORDS = """ref rref mref date time def term entity organization person role location quantity concept event
    quotedText mod docType docNumber docDate docStage docPurpose docProponent shortTitle inline"""
_ROLES = {
    **dict.fromkeys(["meta", "toc", "coverPage", "del", "docketNumber", "noteRef"], HIDDEN),
    **dict.fromkeys(["b", "i", "u", "a", "span", "sub", "abbr", "ins", "eop"], INLINE),
    **dict.fromkeys(_WORDS.split(), WORDS),
    **dict.fromkeys(["attachment", "quotedStructure", "embeddedStructure"], ENCLOSURE),
    "article": ARTICLE,
    "eol": SPACED,
    "sup": RAISED,
    "longTitle": Role(BREAK, BREAK, field="title"),
    "docTitle": Role(GAP, GAP, field="title"),
    "authorialNote": FOOTNOTE,
}
_IN_ATTRIBUTE = {"FRBRcountry": "value", "publication": "date"}
_COUNTRY = re.compile(r"[A-Z]{2}\b")  # a region may follow, as in IT-45
_NAMES_THE_EU = re.compile(r"\((?:EU|EC|EEC|EG|ΕΕ)\)")


def read(source: Source) -> Draft:
    act = source.flattener.xml(source.open(), _role)
    if not act.text:
        raise metadata_only("an Akoma Ntoso wrapper")
    title = act.first("title")
    country = (act.first("FRBRcountry") or ("EU" if _NAMES_THE_EU.search(title or "") else "")).upper()
    return Draft(
        act.with_notes,
        title,
        celex=act.first("celex") or (celex_from_title(title) if country == "EU" else None),
        published=find_date(act.first("publication")),
        jurisdiction=_jurisdiction(country),
        article_openings=list(filter(None, act.fields["article"])),
    )


def _role(tag: str, attributes: Mapping[str, str]) -> Role:
    name = local_name(tag)
    if name in _IN_ATTRIBUTE:
        return noted(name, attributes.get(_IN_ATTRIBUTE[name], ""))
    if name == "FRBRalias" and attributes.get("name", "").upper() == "CELEX":
        return noted("celex", attributes.get("value", ""))
    return _ROLES.get(name, BLOCK)


def _jurisdiction(country: str) -> str | None:
    found = _COUNTRY.match(country)
    return ISO_CODES.get(found[0], found[0]) if found else None
