"""What a text says, apart from how it is set.

Layout is overwritten with spaces rather than removed, so that an offset still counts in the document's text.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from lexstream.pipelines.text.normalise import beyond_ascii, respell
from lexstream.schemas.documents import Document

_QUOTES = "\"'`´΄ʹʹʼ′″‘’‚‛“”„‟«»‹›"
_DASHES = "‐‑‒–—―−"
_ORNAMENTS = "•·▪◦●►▼◄|_"
_SPELLED_OUT = {"ß": "ss", "œ": "oe", "æ": "ae"}

# These see lower case without accents, and one kind of dash.
_FOOTNOTE_NUMBER = r"\( ?(?:\d{1,3}|\*{1,4}\d{0,2}) ?\)"
_FOOTNOTE = re.compile(rf"\n{_FOOTNOTE_NUMBER}[^\n]{{0,900}}\b[lc] ?\d+\D{{1,6}}\d\d?\. ?\d\d?\. ?\d{{4}}.*")
_FOOTNOTE_CALL = re.compile(r"\((?: \d{1,3} | ?\*{1,4}\d{0,2} ?)\)")
_HYPHEN = re.compile(r"-(?!\d)")
_LAYOUT = (_FOOTNOTE, _FOOTNOTE_CALL, _HYPHEN)


def wording_digest(document: Document) -> str:
    """Equal for two copies of a text that differ only in layout."""
    wording = wording_of(without_layout(document.text))
    return hashlib.sha256(wording.encode(errors="replace")).hexdigest()


def without_layout(text: str) -> str:
    """As long as the text: in lower case without accents, and with spaces for all that is not wording."""
    text = respell(text, beyond_ascii(text) + "\"'`|_\t\f", _plain_character).lower()
    for layout in _LAYOUT:
        text = layout.sub(lambda found: " " * len(found[0]), text)
    return text


def wording_of(plain: str) -> str:
    """Of a text `without_layout`. Equal wherever its words are broken."""
    return respell(plain, beyond_ascii(plain), _spelled_out).replace(" ", "").replace("\n", "")


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    if character in _QUOTES + _ORNAMENTS or character.isspace():
        return " "
    if character in _DASHES:
        return "-"
    letters = _spelled_out(character)
    return letters if len(letters) == 1 else character


@lru_cache(maxsize=4096)
def _spelled_out(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(_SPELLED_OUT.get(part, part) for part in parts if not unicodedata.combining(part))
