"""Mends Greek spelling: look-alike Latin letters, polytonic accents, katharevousa."""

import re

from lexstream.pipelines.text.characters import respell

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
    if is_mostly_greek(text):
        text = _WORD_OF_LATIN_TWINS.sub(lambda word: word[0].translate(_TO_GREEK), text)
    return text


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
