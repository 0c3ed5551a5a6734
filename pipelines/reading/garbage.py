"""Telling language from what a wrong font or failed OCR makes of it."""

import re
import unicodedata
from collections import Counter

from lexstream.pipelines.text.language import sample_of
from lexstream.pipelines.text.normalise import is_mostly_greek

# Some of the commonest words of each official language of the EU.
_COMMON = """
    the of and to in for on or by shall der die das und von des den zu für im και του της των το την να
    για που με από στο ή καὶ τοῦ τῆς τῶν de la le les et du el los las en que di il per che della do da
    dos em para van het een og af til och av att för som ja on tai että sekä ole ning või kui un par vai
    kas ir ar kad dėl arba na się oraz przez se ve pro sa alebo za ki je ili az és hogy nem și în cu
    pentru tal li jew ta' an agus ta’ għal minn fuq dan din biex għandu għandhom huwa kif į iš bei pagal turi
    būti yra kaip apie nuo tik nie jest lub od dla które być są że jeżeli mis mida kohta võttes arvesse selle
    joka jotka ovat jos kuin mukaisesti vagy egy kell szóló на за от се да в и с по които
    че не или при относно като този
"""
COMMON_WORDS = frozenset(_COMMON.split())
PLAIN_SHARE = 0.06  # of common words; running text has 15% to 40%
FEWEST_SHARE = 0.015
ODD_SHARE = 0.15  # of characters that no text is made of
VOWEL_SHARES = (0.26, 0.62)
ODD_ENDING_SHARE = 0.15
ENOUGH_LETTERS = 120
ENOUGH_WORDS = 150

_ODD_CATEGORIES = frozenset(["Cc", "Cn", "Co", "Sc", "Sk", "So", "No"])
_UTF8_READ_AS_BYTES = re.compile("[ÎÏΞΟ][\x80-\xbfŒ-ž΄-Ώ–-›€™]|[ОПР][\xa0-\xbfЁ-Џё-џҐґ–-›™№]")
_LATIN_LETTER = re.compile("[a-z]")
_GREEK_WORD = re.compile(r"\b[ά-ώ]{3,}\b(?![.'’΄/-])")
_LEGACY_WORD = re.compile("[\xb8-\xba\xbc\xbe-\xfe]{4,}")
_LEGACY_LETTERS = {code: bytes([code]).decode("cp1253", "ignore") for code in range(0x80, 0x100)} | {
    0xB6: "Ά"  # where ISO 8859-7 has it
}


def repair_legacy_font(text: str) -> str:
    """The Gazette's fonts of 2000-2005 give Windows-1253 codes as if they were Western: ÅÖÇÌÅÑÉÓ."""
    if text.isascii():
        return text
    sample = sample_of(text)
    is_legacy = len("".join(_LEGACY_WORD.findall(sample))) > 0.1 * len(sample)
    return text.translate(_LEGACY_LETTERS) if is_legacy else text


def is_garbled(text: str) -> bool:
    """A table of names has no common words either, so the letters themselves must look wrong too."""
    sample = sample_of(text)
    if _common_share(sample.lower().split()) >= PLAIN_SHARE and "\ufffd" not in sample:
        return False
    return _has_odd_characters(sample) or _has_odd_spelling(sample)


def lacks_common_words(text: str) -> bool:
    """For a whole document, where no table is an excuse: its letters stand for other letters."""
    sample = sample_of(text, pieces=40).lower()
    words = [word for word in sample.split() if not word.isdigit()]
    is_known_script = is_mostly_greek(sample) or len(_LATIN_LETTER.findall(sample)) > len(sample) / 3
    hits = sorted(Counter(filter(COMMON_WORDS.__contains__, words)).values())[:-1]  # one may be chance
    return len(words) >= ENOUGH_WORDS and is_known_script and sum(hits) < FEWEST_SHARE * len(words)


def _common_share(words: list[str]) -> float:
    return sum(map(COMMON_WORDS.__contains__, words)) / max(len(words), 1)


def _has_odd_characters(sample: str) -> bool:
    counts = Counter("".join(sample.split()))
    odd = sum(count for mark, count in counts.items() if unicodedata.category(mark) in _ODD_CATEGORIES)
    odd += len(_UTF8_READ_AS_BYTES.findall(sample))
    return odd > max(5, ODD_SHARE * counts.total())


def _has_odd_spelling(sample: str) -> bool:
    if is_mostly_greek(sample):  # Greek words end in a vowel, ς or ν; shifted ones (ηνπ for του) do not
        endings = [word[-1] for word in _GREEK_WORD.findall(sample)]
        odd_endings = sum(map("βγδζθκλμξπστφχψ".count, endings))
        return len(endings) >= 20 and odd_endings > ODD_ENDING_SHARE * len(endings)
    letters = _LATIN_LETTER.findall(unicodedata.normalize("NFD", sample.lower()))
    least, most = VOWEL_SHARES
    is_running_text = len(letters) >= max(ENOUGH_LETTERS, len(sample) / 2)
    return is_running_text and not least <= sum(map("aeiouy".count, letters)) / len(letters) <= most
