"""What a text says, apart from how it is set.

Layout is overwritten with spaces rather than removed, so that an offset still counts in the document's text.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache

from lexstream.pipelines.acts.footnotes import citing_notes, note_calls
from lexstream.pipelines.text.normalise import beyond_ascii, respell
from lexstream.schemas.documents import Document, Span

_ASCII_LAYOUT = "\"'`|_\t\f"
_SILENT = _ASCII_LAYOUT + "´΄ʹʼ′″‘’‚‛“”„‟«»‹›•▪◦●…"
_TWINS = {**dict.fromkeys("‐‑‒–—―−", "-"), "°": "o", "×": "x", "⁄": "/", "·": ";"}
_SPELLED_OUT = {"œ": "oe", "æ": "ae", "⁄": "/"}

_RAISED_CALL = re.compile(r"[⁰¹²³⁴-⁹](?:(?<=[^\W\d]{4}.)|(?<=[.,;:’”»].))[⁰¹²³⁴-⁹]*")  # not m² or 10³
_MARKS = [  # each opens with a fixed character, which is several times faster to find
    # Any dash but a minus, or that of 10-15
    re.compile(r"-(?:(?! ?\d|(?<=\d-)\n\d)|(?<=[^\W\d]-)|(?<=[\n-]-) )"),
    re.compile(r"\((?=[^\W\d]{1,4}\))"),  # (a) and a)
    re.compile(r"\.(?: ?\.){2,}"),
    re.compile(r">pic file=[^>\n]{0,80}>"),  # where old pages of EUR-Lex leave a picture out
]


def wording_digest(document: Document, besides: str = "") -> str:
    """Equal for two copies of a text that differ only in layout."""
    wording = wording_of(without_layout(document)) + besides
    return hashlib.sha256(wording.encode(errors="replace")).hexdigest()


def without_layout(document: Document) -> str:
    """Its text in `plain_letters`, with spaces for footnotes that only cite, for calls and for dashes."""
    text = plain_letters(document.text)
    calls = note_calls(text, document.jurisdiction)
    return without_marks(blanked(text, [*calls, *citing_notes(text, calls)]))


def plain_letters(text: str) -> str:
    """As long as the text: in lower case, without accents or quotation marks, and with one kind of dash."""
    unusual = beyond_ascii(text)
    if _RAISED_CALL.search(f"word{''.join(filter(str.isdigit, unusual))}"):
        text = _RAISED_CALL.sub(_spaces, text)
    return respell(text, unusual + _ASCII_LAYOUT, _plain_character).lower()


def without_marks(plain: str) -> str:
    for mark in _MARKS:
        plain = mark.sub(_spaces, plain)
    return plain


def blanked(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            parts += [text[done:start], " " * (end - max(start, done))]
            done = end
    return "".join([*parts, text[done:]])


def wording_of(plain: str) -> str:
    """Of a text `without_layout`. Equal wherever its lines and words are broken."""
    return respell(plain, beyond_ascii(plain), _spelled_out).replace(" ", "").replace("\n", "")


def _spaces(found: re.Match[str]) -> str:
    return " " * len(found[0])


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    if character in _SILENT or character.isspace():
        return " "
    letters = _TWINS.get(character) or _spelled_out(character)
    return letters if len(letters) == 1 else character


@lru_cache(maxsize=4096)
def _spelled_out(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).casefold()
    return "".join(_SPELLED_OUT.get(part, part) for part in parts if not unicodedata.combining(part))
