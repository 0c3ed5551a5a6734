"""The one grammar of citations: of EU acts in every official language, and of Greek laws and decrees.

It reads text that `plain` has folded. It starts from each number such as 2016/679, which is cheap to find,
and then looks a few words back for the kind of act.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from lexstream.pipelines.text.normalise import fold

TITLE_CHARACTERS = 2_000
LEAD_CHARACTERS = 110  # from the name of an act's kind to its number
MARK_CHARACTERS = 45  # "(EC, Euratom) No ", or the name of a Greek kind
FIRST_YEAR = 1952
FIRST_GREEK_YEAR = 1833
UNION_SINCE = 2009  # regulations are (EU) since December of that year
YEAR_FIRST_SINCE = 2015  # Regulation (EU) No 1308/2013, but Regulation (EU) 2016/679
GREEK = "gr:"  # opens the id of a Greek act

_WORDING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _any(words: str) -> str:
    return "(?:{})".format("|".join(words.split()))


def _named(table: str) -> str:
    return "(?:{})".format("|".join(f"(?P<{name}>{_any(words)})" for name, words in _WORDING[table].items()))


_WORDS = {name: _any(words) for name, words in _WORDING["words"].items()}
_DOMAINS = {word: name for name, words in _WORDING["domains"].items() for word in words.split()}
_DOMAIN_LIST = r"{0}(?: ?[,/] ?{0}){{0,2}}".format(_any(" ".join(_DOMAINS)))
_KIND = re.compile(rf"[^\W\d]{{0,16}}?{_named('kinds')}[^\W\d]{{0,5}}")  # German joins "Durchführungs" to it
_FILLER = re.compile("|".join(_WORDS[name] for name in ("authors", "ordinals", "framework", "joining")))
_FRAMEWORK = re.compile(rf"\b{_WORDS['framework']}")
_WORD = re.compile(r"[^\W\d_]+")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(
    r"(?P<first>\d(?<![\d/]\d)\d{0,3}) ?/ ?(?P<second>\d{1,4})(?!\d|/\d)"
    rf"(?: ?/ ?(?P<suffix>{_DOMAIN_LIST})\b)?"
)
_MARKS = re.compile(
    rf"(?:\( ?(?P<domain>{_DOMAIN_LIST}) ?\) ?|\b(?P<bare>eu|ue|ec|eec|ce|eg|εε|εκ) )?"
    rf"(?P<ordinal>\b{_WORDS['number']} ?[.:]? ?)?$"
)
_GREEK_NAME = rf"(?<![\w.]){_named('greek_kinds')}\.? ?(?:υπ ?'? ?)?(?:αρ\w{{0,5}}\.? ?)?"
_GREEK_LEAD = re.compile(f"{_GREEK_NAME}$")
_GREEK_HEADING = re.compile(rf"{_GREEK_NAME}:? ?(?P<serial>\d{{1,4}})\b(?: ?/ ?(?P<year>\d{{4}})\b)?")
_KIND_AFTER = re.compile(  # Hungarian: "66/400/egk es a 69/208/egk tanacsi iranyelvek"
    r"(?:,? (?:es )?(?:az? )?(?:\(\w+\) )?\d+/\d+(?:/\w+)?){0,12}"
    rf" (?:[^\W\d]+ ){{0,7}}?(?P<name>[^\W\d]{{0,5}}{_WORDS['after_number']})"
)
_CLOSING_NUMBER = re.compile(rf"\( ?(\d{{2,4}} ?/ ?\d{{1,4}} ?/ ?{_DOMAIN_LIST}) ?\)")


class Citation(NamedTuple):
    """An act that a text names. `start` and `end` span the name of its kind and its number."""

    kind: str  # a CELEX number's letter, or a Greek kind such as law
    year: int
    serial: int
    domain: str = ""  # such as EEC or CFSP, where the text shows it
    is_year_first: bool = True
    is_marked: bool = True  # as only the EU's or Greece's acts are, unlike a bare "Decision 1/2020"
    start: int = 0
    end: int = 0

    @property
    def is_greek(self) -> bool:
        return self.kind.islower()

    @property
    def act(self) -> str:
        if self.is_greek:
            return f"{GREEK}{self.kind}/{self.year}/{self.serial}"
        return f"3{self.year}{self.kind}{self.serial:04}"


def plain(text: str) -> str:
    """In lower case, without accents, and with single spaces."""
    return " ".join(fold(text).split())


def citations_in(text: str) -> Iterator[Citation]:
    """In a list such as "Directives 85/577/EEC and 97/7/EC", a number has the kind of the one before it."""
    previous, previous_end = None, 0
    for number in _NUMBER.finditer(text):
        start = max(previous_end, number.start() - LEAD_CHARACTERS)
        listed = previous if start == previous_end else None
        previous = _greek_citation(number, start, listed) or _eu_citation(number, start, listed)
        previous_end = number.end()
        if previous:
            yield previous


def own_citation(title: str) -> Citation | None:
    """The number that a title gives its own EU act. One after the date or a second kind is another act's."""
    heading = _heading().match(title)
    if heading is None:
        return None
    kind = _kind_in_context(str(heading.lastgroup), title[: heading.end() + 12])
    number = _NUMBER.search(title, 0, heading.end() + LEAD_CHARACTERS)
    if number:
        between = title[heading.end() : number.start()]
        own = _numbered(kind, number, _marks_before(number, 0))
        if own and own.is_marked and not (_DIGIT.search(between) or kind_named_in(between)):
            return own
    closing = _CLOSING_NUMBER.findall(title) if kind != "R" else []
    number = _NUMBER.match(closing[-1]) if closing else None
    return _numbered(kind, number, _marks_before(number, 0)) if number else None


def own_greek_number(title: str) -> tuple[str, int, int | None] | None:
    """The kind, the number and any year in a heading such as "ΝΟΜΟΣ ΥΠ' ΑΡΙΘ. 4330"."""
    heading = _GREEK_HEADING.match(title)
    if heading is None:
        return None
    kind = next(kind for kind in _WORDING["greek_kinds"] if heading[kind])
    return kind, int(heading["serial"]), int(heading["year"]) if heading["year"] else None


def opens_with_kind(title: str) -> bool:
    """Whether it opens like "commission implementing regulation"."""
    return _heading().match(title) is not None


def kind_named_in(text: str) -> str | None:
    """The letter of the first kind of EU act that it names."""
    return next(filter(None, map(_kind_of, _WORD.findall(text))), None)


def says_nothing(text: str) -> bool:
    """Whether it has only such words as stand between the acts of a list: "of the council and"."""
    return all(map(_is_filler, _WORD.findall(text)))


@cache
def _heading() -> re.Pattern[str]:
    """Lithuanian has the date before the name, and Hungarian the number."""
    return re.compile(
        r"(?:\d{4} m\. \w+ \d\d? d\. )?"
        rf"(?:(?:{_WORDS['authors']}|{_WORDS['ordinals']}|{_WORDS['framework']}\w*|\( ?{_DOMAIN_LIST} ?\)"
        rf"|\d+/\d+(?:/{_DOMAIN_LIST})?)[ ':-]{{1,2}}){{0,12}}{_KIND.pattern}\b"
    )


@lru_cache(maxsize=8192)
def _is_filler(word: str) -> bool:
    return len(word) <= 3 or _FILLER.fullmatch(word) is not None


@lru_cache(maxsize=8192)
def _kind_of(word: str) -> str | None:
    found = _KIND.fullmatch(word)
    return found.lastgroup if found else None


def _kind_in_context(kind: str, context: str) -> str:
    return "F" if kind == "D" and _FRAMEWORK.search(context) else kind


def _marks_before(number: re.Match[str], start: int) -> re.Match[str]:
    marks = _MARKS.search(number.string, max(start, number.start() - MARK_CHARACTERS), number.start())
    assert marks  # all of it is optional
    return marks


def _eu_citation(number: re.Match[str], start: int, listed: Citation | None) -> Citation | None:
    text, marks = number.string, _marks_before(number, start)
    is_marked = bool(marks["domain"] or marks["bare"] or number["suffix"])
    after = _KIND_AFTER.match(text, number.end())
    if after:
        found = _numbered(_kind_in_context(_kind_of(after["name"]) or "", after[0]), number, marks)
        return found and found._replace(end=after.end())
    words = list(_WORD.finditer(text, start, marks.start()))
    name = next((word for word in reversed(words) if _kind_of(word[0])), None)
    between = text[name.end() if name else start : marks.start()]
    if _DIGIT.search(between) or not (is_marked or says_nothing(between)):
        return None
    if name:
        kind = _kind_in_context(_kind_of(name[0]) or "", text[max(0, name.start() - 12) : name.end() + 12])
        found = _numbered(kind, number, marks)
        return found and found._replace(start=name.start())
    return _numbered(listed.kind, number, marks) if listed and not listed.is_greek else None


def _numbered(kind: str, number: re.Match[str], marks: re.Match[str]) -> Citation | None:
    """Decides which of the two numbers is the year."""
    written = marks["domain"] or marks["bare"] or number["suffix"] or ""
    domains = [_DOMAINS[word] for word in _WORD.findall(written)]
    first, second = _year(number["first"]), _year(number["second"])
    is_year_first = bool(first)
    if first and second and kind != "L":
        is_called_number = bool(marks["ordinal"]) and second < YEAR_FIRST_SINCE
        if kind != "R":
            is_year_first = not is_called_number
        elif first < YEAR_FIRST_SINCE or "EC" in domains or "EEC" in domains:
            is_year_first = False
        else:
            is_estonian = (marks["ordinal"] or "").startswith("nr")  # whose "(EÜ) nr" is the Community's
            is_too_early = "EU" in domains and second < UNION_SINCE and not is_estonian
            is_year_first = is_too_early or not (is_called_number or number["suffix"])
    year, serial = (first, int(number["second"])) if is_year_first else (second, int(number["first"]))
    if not (kind and year and serial):
        return None
    if kind == "D" and domains == ["ECSC"] and not is_year_first:
        kind = "S"
    is_unclear = "either" in domains or (domains[:1] == ["EU"] and year < UNION_SINCE)
    domain = "" if is_unclear else ", ".join(domains)
    return Citation(kind, year, serial, domain, is_year_first, bool(domains), marks.start(), number.end())


def _year(digits: str, earliest: int = FIRST_YEAR) -> int:
    """0 if they are no year. The EU's numbers have had four digits for it since 1999."""
    year = int(f"19{digits}" if len(digits) == 2 else digits)
    return year if earliest <= year < 2100 else 0


def _greek_citation(number: re.Match[str], start: int, listed: Citation | None) -> Citation | None:
    text, serial = number.string, int(number["first"])
    if text.isascii() or number["suffix"]:
        return None
    name = _GREEK_LEAD.search(text, max(start, number.start() - MARK_CHARACTERS), number.start())
    if name:
        kind = str(name.lastgroup)
    elif listed and listed.is_greek and text[start : number.start()].strip() in (",", "και"):
        kind = listed.kind
    else:
        return None
    year = _year(number["second"], FIRST_GREEK_YEAR)
    if len(number["second"]) == 2 and year < 1930:  # such as π.δ. 63/05
        year += 100
    if not (year and serial):
        return None
    return Citation(kind, year, serial, start=name.start() if name else number.start(), end=number.end())
