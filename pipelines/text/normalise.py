"""Gives each word one spelling, however it was typed, typeset or encoded.

Trained models depend on the output: see `TEXT_VERSION` before changing it.
"""

import unicodedata
from functools import lru_cache

from lexstream.pipelines.text.characters import beyond_ascii, respell
from lexstream.pipelines.text.greek import (
    SIGNS,
    has_greek,
    mend_lookalikes,
    modern_endings,
    unaccent_monosyllables,
)

_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛′ʹʼ΄´᾽᾿", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    **SIGNS,
}
_MONOTONIC_MARKS = str.maketrans("\u0300\u0342", "\u0301\u0301", "\u0304\u0306\u0313\u0314\u0345")


def normalise(text: str) -> str:
    """Canonical spelling with case and (monotonic) accents kept, as a lemmatiser wants it."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text)
    polytonic = any("\u1f00" <= character <= "\u1fff" for character in beyond_ascii(text))
    text = _canonical(text)
    return unaccent_monosyllables(text) if polytonic else text


def fold(text: str) -> str:
    """What a bag of words sees: normalised, lower case, no accents, one sigma, modern Greek endings."""
    if text.isascii():
        return text.lower()
    text = _canonical(unicodedata.normalize("NFC", text))
    characters = beyond_ascii(text)
    # Through bytes, ASCII letters are lowered several times faster than by str.lower.
    text = text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
    text = respell(text, characters, _folded_character)
    return modern_endings(text) if has_greek(characters) else text


def _canonical(text: str) -> str:
    characters = beyond_ascii(text)
    text = respell(text, characters, _canonical_character)
    is_greek = has_greek("".join(map(_canonical_character, characters)))
    return mend_lookalikes(text) if is_greek else text


@lru_cache(maxsize=4096)
def _canonical_character(character: str) -> str:
    if unicodedata.category(character) == "Cf":  # soft hyphens, zero-width spaces, direction marks
        return ""
    parts = unicodedata.normalize("NFKD", _PLAIN_FORMS.get(character, character))
    if has_greek(parts):
        parts = parts.translate(_MONOTONIC_MARKS)
    return "".join(_PLAIN_FORMS.get(part, part) for part in unicodedata.normalize("NFC", parts))


@lru_cache(maxsize=4096)
def _folded_character(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    return "".join(part for part in parts if not unicodedata.combining(part)).casefold()
