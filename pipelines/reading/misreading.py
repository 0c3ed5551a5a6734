"""Finding text that was decoded in the wrong encoding, and how to mend it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse, islice, permutations
from operator import itemgetter, methodcaller
from typing import NamedTuple

from lexstream.pipelines.reading.garbage import COMMON_WORDS, PLAIN_SHARE
from lexstream.pipelines.text.encoding import CODE_PAGES
from lexstream.pipelines.text.language import plausible_languages, sample_of

PIECES = 16  # of a text, that are searched for a wrong encoding
MOST_WORDS = 100
SEARCHED_CHARACTERS = 2_000_000
FOREIGN_SHARE = 0.002  # of a text's characters; foreign names have fewer
STRANGE_SHARE = 0.04  # of the accented letters, which may be those of foreign names
_EUROPEAN = (
    range(0xA0, 0x180),
    range(0x218, 0x21C),
    range(0x300, 0x309),
    range(0x384, 0x3CF),
    range(0x400, 0x460),
    range(0x1F00, 0x2300),
    range(0x2500, 0x2600),
    (0xFB01, 0xFB02, 0xFEFF, 0xFFFD),
)
_GAZETTE_SERIES = ("Β΄", "Γ΄", "Β’", "Γ’", "Ξ΄")  # Greek numerals, which look like misread UTF-8
_ACCENTED = """bg:абвгдежзийклмнопрстуфхцчшщъьюя cs:áčďéěíňóřšťúůýž da:åæéø de:äöüß es:áéíñóúü et:äõöšüž
    el:αάβγδεέζηήθιίϊΐκλμνξοόπρσςτυύϋΰφχψωώ fi:åäö fr:àâçèéêëîïôùûœ hr:čćđšž hu:áéíóöőúüű it:àèéìòù
    lt:ąčęėįšųūž lv:āčēģīķļņšūž nl:èéëïóöü pl:ąćęłńóśźż pt:àáâãçéêíóôõú ro:ăâîşţșț sk:áäčďéíľňóôšťúýž
    sl:čšž sv:åäéö"""
_ALPHABETS = {entry[:2]: frozenset(entry[3:] + entry[3:].upper()) for entry in _ACCENTED.split()}
_WRITTEN_IN = {
    "cp1252": "da de es fi fr it nl pt sv",
    "cp1251": "bg",
    "cp1257": "et lt lv",
    **dict.fromkeys(["cp1250", "iso8859-2"], "cs hr hu pl ro sk sl"),
    **dict.fromkeys(["cp1253", "iso8859-7"], "el"),
}
_PUNCTUATION = "«»‘’‚“”„–—…"
_OTHER_SCRIPTS = {"el", "bg"}
_COMMON_IN_OTHER_SCRIPTS = frozenset(word for word in COMMON_WORDS if word[0] >= "ά")
_GREEK_OR_CYRILLIC = re.compile("[Ά-џ]")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_MARKS = re.compile(rb"\?\?*")  # unlike with +, the search can skip to the first mark
_PASSAGE = re.compile(r"(?s).{1,100000}[^\0-\x7f]*")
# Any character but punctuation, if a letter follows it or two stand before it: so not the ³ of m³.
_IN_A_WORD = re.compile(r"[^\0-\x7f\xa0\xad«»´·°²\u2000-\u20ff](?:(?<=[^\W\d]{2}.)|(?=[^\W\d]))")
_BROKEN_WORD = re.compile(
    r"\b[a-zA-Z]{1,30}+(?:"
    r"[\x80-\x84\x86-\x90\x94\x98-\x9f¡-¦¨¬¯±³¶¸¹¼-¿][a-z]"
    r"|(?<=[a-z])[ŠŸŽ„†‡ˆ‰][a-z]"  # what the code pages of DOS and the old Mac leave
    r"|[ÃÄÅ]?\ufffd"
    r")[a-z]{0,30}"
    r"|[\x81\x8d\x8f\x90Ÿ][a-z]{2,30}"  # with which no word begins
)


class Misreading(NamedTuple):
    """What a wrong encoding has done to a text."""

    example: str
    cause: str
    mend: Callable[[str], str] | None = None  # None where letters were lost

    @property
    def message(self) -> str:
        return (
            f"The text is garbled by a wrong encoding, as in {self.example[:40]!r}: {self.cause}. "
            "Save the file again from its source, as UTF-8."
        )


def misreading_of(text: str, encoding: str = "") -> Misreading | None:
    """`encoding` is the one that the text was read in, if that is known."""
    if text.isascii():
        return None
    sample = sample_of(text, pieces=PIECES)
    if len(sample) - len(sample.encode("ascii", "ignore")) < FOREIGN_SHARE * len(sample):
        return _utf_8_as_code_page(text, _not_ascii(_first_passages(text)), encoding)
    words = _not_ascii(sample)
    return (
        _utf_8_as_code_page(text, words, encoding)
        or _wrong_code_page(sample, words)
        or _broken_letters(sample, words)
    )


def _first_passages(text: str) -> str:
    """Those around its few characters beyond ASCII, if any two stand together as misread UTF-8 does."""
    # Searching bytes for one mark is many times quicker than searching a text for a class of characters.
    marked = text.replace("?", " ").encode("ascii", "replace")
    runs = islice(_MARKS.finditer(marked), MOST_WORDS) if b"??" in marked else ()
    return " ".join(text[max(0, run.start() - 15) : run.end() + 15] for run in runs)


def _not_ascii(text: str) -> list[str]:
    """Some of its words that are not. A no-break space parts none: it may be half of a misread letter."""
    words = list(filterfalse(str.isascii, text.replace("\n", " ").split(" ")))
    return words[:: len(words) // MOST_WORDS + 1]


def _utf_8_as_code_page(text: str, words: list[str], encoding: str) -> Misreading | None:
    """Ã¼ for ü: one stray byte makes a file no UTF-8, or a program has encoded it twice."""
    runs = " ".join(_NOT_ASCII.findall(" ".join(words)))
    if len(runs) <= 2 * runs.count(" ") + 1:  # no two of its characters stand together
        return None
    found = {page: _sequences(page, runs) for page in CODE_PAGES}
    page = max(found, key=lambda page: (len("".join(found[page])), page == encoding))
    sequences = found[page]
    share = len("".join(sequences)) / max(1, len(runs.replace(" ", "")))
    if share < (0.1 if len(set(sequences)) >= 5 else 0.5):
        return None
    pattern, meanings = _utf_8_in(page)
    example = next(word for word in words if sequences[0] in word)
    cause = "UTF-8 was read as a code page, because it has a stray byte or was converted twice"

    def mend(text: str) -> str:
        return "".join(
            pattern.sub(lambda sequence: meanings.get(sequence[0], sequence[0]), passage[0])
            for passage in _PASSAGE.finditer(text)
        )

    rest = pattern.sub("", text[:SEARCHED_CHARACTERS])
    has_lost_bytes = rest.count("\ufffd") > 1 or any(sequence[0] in rest for sequence in set(sequences))
    return Misreading(example, cause, None if has_lost_bytes else mend)


def _sequences(page: str, text: str) -> list[str]:
    pattern, meanings = _utf_8_in(page)
    return [found for found in pattern.findall(text) if found in meanings and found not in _GAZETTE_SERIES]


@cache
def _utf_8_in(page: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """How the characters of European texts look when their UTF-8 is read in this code page."""
    high = [bytes([code]).decode(page, "ignore") or chr(code) for code in range(0x80, 0x100)]
    as_page = dict(enumerate(high, 0x80))
    characters = [chr(code) for codes in _EUROPEAN for code in codes]
    meanings = {each.encode().decode("latin-1").translate(as_page): each for each in characters}
    if page == "cp1252":
        meanings |= {each.encode().decode("latin-1"): each for each in characters}
    follower = f"[\x80-\x9f{''.join(high[:0x40])}]"
    pattern = f"[{''.join(high[0x42:0x60])}]{follower}|[{''.join(high[0x60:0x70])}]{follower}{{2}}"
    return re.compile(pattern), meanings


def _wrong_code_page(sample: str, words: list[str]) -> Misreading | None:
    """Rozporz¹dzenie: the letters are not of one language, but in another code page they are."""
    accented = " ".join(words)
    if _GREEK_OR_CYRILLIC.search(accented) and any(map(_is_greek_or_bulgarian, (accented, sample))):
        return None
    letters = Counter(_IN_A_WORD.findall(accented))
    if any(letters.keys() <= _ALPHABETS[code] for code in _ALPHABETS.keys() - _OTHER_SCRIPTS):
        return None
    for _, read_as, page, language in sorted(_recodings_that_fit(letters), key=itemgetter(0)):
        table = _recoding(read_as, page)
        foreign = {letter for letter in letters.keys() - _ALPHABETS[language] if ord(letter) in table}
        examples = [word for word in words if not foreign.isdisjoint(word)]
        is_frequent = sum(map(sample.count, foreign)) >= FOREIGN_SHARE * len(sample)
        if is_frequent and len(set(examples)) > 1 and _is_in(language, sample.translate(table)):
            return Misreading(examples[0], f"{page} was read as {read_as}", methodcaller("translate", table))
    return None


def _recodings_that_fit(letters: Counter[str]) -> Iterator[tuple[int, str, str, str]]:
    """How many letters stay outside a language's alphabet, the wrong and right code page, the language."""
    most = STRANGE_SHARE * letters.total()
    for read_as, page in permutations(CODE_PAGES, 2):
        if sum(count for letter, count in letters.items() if not letter.encode(read_as, "ignore")) > most:
            continue  # it cannot have given these letters, so the ¹ beside them is a footnote's mark
        recoded = "".join(letters).translate(_recoding(read_as, page))
        counts = [pair for pair in zip(recoded, letters.values(), strict=True) if pair[0] not in _PUNCTUATION]
        for language in _WRITTEN_IN[page].split():
            strange = sum(count for letter, count in counts if letter not in _ALPHABETS[language])
            if strange <= most:
                yield strange, read_as, page, language


@cache
def _recoding(read_as: str, page: str) -> dict[int, str]:
    codes = [bytes([code]) for code in range(0x80, 0x100)]
    pairs = [(code.decode(read_as, "ignore"), code.decode(page, "ignore")) for code in codes]
    return {ord(read): meant for read, meant in pairs if read and meant and read != meant}


def _is_in(language: str, sample: str) -> bool:
    if language in _OTHER_SCRIPTS:  # any bytes come out in their letters, which alone tell nothing
        return _is_greek_or_bulgarian(sample)
    letters = list(filter(str.isalpha, sample))
    is_latin = 2 * sum(map(str.isascii, letters)) > len(letters)  # a Greek το is no Slovak ôď
    return is_latin and language in plausible_languages(sample)


def _is_greek_or_bulgarian(sample: str) -> bool:
    words = sample.lower().split()
    common = list(filter(_COMMON_IN_OTHER_SCRIPTS.__contains__, words))
    return len(set(common)) >= 3 and len(common) >= PLAIN_SHARE * len(words)


def _broken_letters(sample: str, words: list[str]) -> Misreading | None:
    """Signs stand inside many words. At a word's end they may be meant, as in m² or a footnote's mark."""
    if not _BROKEN_WORD.search(" ".join(words)):
        return None
    broken = _BROKEN_WORD.findall(sample)
    if len(set(broken)) < 2 or len(broken) < FOREIGN_SHARE * len(sample):
        return None
    return Misreading(broken[0], "signs stand where accented letters were")
