"""Gives each word one spelling, however it was typed, typeset or encoded.

Trained models depend on the output: see `TEXT_VERSION` before changing it.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

FEW_REPLACEMENTS = 60  # up to here, one str.replace for each beats a single str.translate
_ASCII = bytes(range(128))


def beyond_ascii(text: str) -> str:
    """Each distinct character that is not ASCII."""
    if text.isascii():
        return ""
    others = text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    return "".join(set(others))


def respell(text: str, characters: str, spelling: Callable[[str], str]) -> str:
    """Replaces each of `characters` by its spelling, which `spelling` must itself leave as it is."""
    changes = {old: new for old in characters if (new := spelling(old)) != old}
    if len(changes) > FEW_REPLACEMENTS:
        return text.translate(str.maketrans(changes))
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


GREEK = "\u0386\u0388-\u03ce\u1f00-\u1ffc"  # for use in a character class
SIGNS = {"∆": "Δ", "∑": "Σ", "∏": "Π", "µ": "μ"}  # old fonts have the signs for the letters
_LATIN = "A-Za-zóÓ"
_LATIN_TWINS, _GREEK_TWINS = "ABEZHIKMNOPTYXovóÓ", "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧονόΌ"
_TO_GREEK = str.maketrans(_LATIN_TWINS, _GREEK_TWINS)
_TO_LATIN = str.maketrans(_GREEK_TWINS, _LATIN_TWINS)

_GREEK_RUN = re.compile(f"[{GREEK}]+")
_LATIN_RUN = re.compile(f"[{_LATIN}]+")
_SCRIPTS_MEET = re.compile(f"[{_LATIN}](?:[{GREEK}]|(?<=[{GREEK}].))")
_MIXED_WORD = re.compile(
    f"(?<![{_LATIN}{GREEK}])(?:[{GREEK}]++[{_LATIN}]|[{_LATIN}]++[{GREEK}])[{_LATIN}{GREEK}]*"
)
_WORD_OF_LATIN_TWINS = re.compile(rf"[{_LATIN_TWINS}](?<!\w.)[{_LATIN_TWINS}]*+\b")

_CONSONANTS = "[βγδζθκλμνξπρσςτφχψ]"
_MONOSYLLABLE = re.compile(
    rf"\b(?!ή\b|πού\b|πώς\b){_CONSONANTS}*(?:[αεο]ί|[αεο]ύ|[άέήίόύώ]){_CONSONANTS}*\b", re.IGNORECASE
)
_NO_ACCENT = str.maketrans("άέήίόύώΆΈΉΊΌΎΏ", "αεηιουωΑΕΗΙΟΥΩ")

# On folded text. A rule may also clip a modern word (περιβαλλον), which is harmless: it always does.
_KATHAREVOUSA = [
    (re.compile(pattern), modern)
    for pattern, modern in (
        (r"εωσ\b(?<=\w\w[σξψ]εωσ)", "ησ"),  # κυβερνήσεως
        (r"ι[σν]\b(?<=\w\w[σξψ]ι.)", "η"),  # κυβέρνησις, κυβέρνησιν
        (r"ν\b(?:(?<=\w{3}[ηο]ν)|(?<=\w\wιαν)|(?<=τηταν))", ""),  # αρχήν, νόμον, υπηρεσίαν
        (r"ιαι\b(?<=\w\wιαι)", "ιεσ"),  # υπηρεσίαι
        (r"τητοσ\b(?<=[ου]τητοσ)", "τητασ"),  # αρμοδιότητος
        (r"οτησ\b(?:(?<=\wιοτησ)|(?<=ι[κμν]οτησ))", "οτητα"),  # αρμοδιότης
    )
]


def has_greek(characters: str) -> bool:
    return _GREEK_RUN.search(characters) is not None


def is_mostly_greek(text: str) -> bool:
    """Judged on a thousand characters or so, taken evenly from the whole text."""
    sample = text[:: len(text) // 1000 + 1]
    if sample.isascii():
        return False
    return len("".join(_GREEK_RUN.findall(sample))) > len("".join(_LATIN_RUN.findall(sample)))


def mend_signs(text: str) -> str:
    return respell(text, "".join(SIGNS), SIGNS.__getitem__)


def mend_lookalikes(text: str) -> str:
    """Give look-alike letters the script of their word (NOMOΣ, Cοuncil), else of the text (KAI)."""
    text = _MIXED_WORD.sub(_in_one_script, text) if _SCRIPTS_MEET.search(text) else text
    if _WORD_OF_LATIN_TWINS.search(text) and is_mostly_greek(text):
        text = _WORD_OF_LATIN_TWINS.sub(lambda word: word[0].translate(_TO_GREEK), text)
    return text


def folded_code(code: str) -> str:
    """One spelling for a label's code, such as 3A, whether its letters are Greek or their Latin twins."""
    return code.strip().upper().translate(_TO_LATIN)


def _in_one_script(word: re.Match[str]) -> str:
    for table, other_script in ((_TO_GREEK, _LATIN_RUN), (_TO_LATIN, _GREEK_RUN)):
        if not other_script.search(mended := word[0].translate(table)):
            return mended
    return word[0]


def unaccent_monosyllables(text: str) -> str:
    """Polytonic spelling accents καί and τῶν; monotonic spelling does not."""
    return _MONOSYLLABLE.sub(lambda word: word[0].translate(_NO_ACCENT), text)


def modern_endings(folded: str) -> str:
    for ending, modern in _KATHAREVOUSA:
        folded = ending.sub(modern, folded)
    return folded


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
    characters = beyond_ascii(text)
    polytonic = any("\u1f00" <= character <= "\u1fff" for character in characters)
    text = _canonical(text, characters)
    return unaccent_monosyllables(text) if polytonic else text


def fold(text: str) -> str:
    """What a bag of words sees: normalised, lower case, no accents, one sigma, modern Greek endings."""
    if text.isascii():
        return text.lower()
    composed = unicodedata.normalize("NFC", text)
    characters = beyond_ascii(composed)
    text = _canonical(composed, characters)
    if text != composed:
        characters = beyond_ascii(text)
    # Through bytes, ASCII letters are lowered several times faster than by str.lower.
    text = text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
    text = respell(text, characters, _folded_character)
    return modern_endings(text) if has_greek(characters) else text


def _canonical(text: str, characters: str) -> str:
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
