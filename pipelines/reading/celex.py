"""CELEX numbers: found as such, or derived from an act's title in any official language, or from its ELI."""

import re

from lexstream.pipelines.reading.citation_grammar import (
    TITLE_CHARACTERS,
    opens_with_kind,
    own_citation,
    plain,
)

CELEX = re.compile(r"\b[0-9CE]\d{4}[A-Z]{1,2}(?:\d{3,4}|/TXT)(?:R?\(\d\d\))*(?:-\d{8})?")
_ELI = re.compile(
    r"/eli/(?P<kind>reg|dir|dec|reco|guideline)(?:_impl|_del)?(?P<framework>_framw)?"
    r"/(?P<year>\d{4})/(?P<serial>\d{1,4})\b(?!\(|/corrigendum)"
)
_ELI_LETTERS = {"reg": "R", "dir": "L", "dec": "D", "reco": "H", "guideline": "O"}


def find_celex(text: str | None) -> str | None:
    found = CELEX.search(text or "")
    return found[0] if found else None


def celex_from_eli(text: str) -> str | None:
    found = _ELI.search(text)
    if found is None:
        return None
    letter = "F" if found["framework"] else _ELI_LETTERS[found["kind"]]
    return f"3{found['year']}{letter}{found['serial']:0>4}"


def celex_from_title(title: str | None) -> str | None:
    """The own number of a regulation, directive, decision or recommendation spells its CELEX number."""
    own = own_citation(plain((title or "")[:TITLE_CHARACTERS]))
    return own.act if own and own.kind in "RLDH" else None


def names_an_act(line: str) -> bool:
    """Whether it opens like "COMMISSION IMPLEMENTING REGULATION"."""
    return opens_with_kind(plain(line[:200]))
