"""Dates as the Official Journal and the Gazette print them, and as titles give them in any language."""

import re
from datetime import date
from functools import lru_cache

from lexstream.pipelines.text.normalise import fold

# How each month's name begins, in lower case and without accents. The longest beginning counts.
_MONTHS = """
    jan jaan enero genn ian ιανουα януари ledna stycz sijec sausio tammi eanair
    feb fev veeb φεβρου февруари unora luteg veljac vasario helmi feabh frar
    mar maart μαρτιο март brezna ozuj kovo maalis
    apr avr abr aibr απριλι април dubna kwiet travn baland huhti
    may mai maj mei mag mej μαιου маи kvetna svib geguz touko bealt
    jun juin juun giug iun gunj ιουνιο юни cervna czerw lipnja birzel kesa meith
    jul juil juul lugl iul iuil lulj ιουλιο юли cervence lipca srpnja liepos heina
    aug aou ago awwis αυγουσ август srpna sierp kolov rugpj elo lunasa
    sep set szep σεπτεμ септември zari wrzes rujna rugsej syys mean
    oct okt ott out οκτωβρ октомври rijna pazdz spalio loka deireadh
    nov noie νοεμβρ ноември listopad studen lapkri marras samh
    dec dez dic dets δεκεμβ декември prosin grud gruod joulu noll
"""
_MONTH_NUMBERS = {
    name: number for number, names in enumerate(_MONTHS.strip().split("\n"), 1) for name in names.split()
}
_YEAR = r"(?P<year>(?:18|19|20)\d\d)"
_IN_FIGURES = [
    rf"(?<!\d){form}(?!\d)"
    for form in (
        rf"(?P<day>\d\d?)[./] ?(?P<month>\d\d?)[./] ?{_YEAR}",
        rf"{_YEAR}(?:[- ]|\. ?)(?P<month>\d\d?)(?:[- ]|\. ?)(?P<day>\d\d?)",  # also Hungarian and Lithuanian
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>[5-9]\d)",  # the Official Journal until 1999
    )
]
_FORMS = [*map(re.compile, _IN_FIGURES), re.compile(rf"\b{_YEAR}(?P<month>\d\d)(?P<day>\d\d)\b")]
_MONTH = r"(?P<month>[^\W\d]{3,12})"
_DAY_FIRST = re.compile(  # 1er juillet 2025, 16 de julio de 1997, 23 päivänä lokakuuta 2001, 3 ta' Mejju 2010
    rf"(?P<day>\d(?<![\d/]\d)\d?)[^\W\d]{{0,3}}(?: ?[.°] ?|\s)(?:(?:de|er|paivana) |ta' ?)?{_MONTH}"
    rf"(?: fomhair)?,?\s(?:de )?{_YEAR}(?![\d/])"
)
_YEAR_FIRST = re.compile(  # 1996. május 20., 2016 m. balandžio 27 d., 2016. gada 27. aprīlis
    rf"{_YEAR}(?:\.| m\.) (?=\D{{0,14}}(?P<day>\d\d?)\b)(?:gada \d\d?\. ?)?{_MONTH}"
)
DATE_IN_FIGURES = "(?:{})".format(re.sub(r"\?P<\w+>", "?:", "|".join(_IN_FIGURES)))
"""A pattern without groups, for use inside others."""


def find_date(text: str | None) -> date | None:
    """Neither publisher puts the month first."""
    if not text:
        return None
    folded = fold(text)
    found = next(filter(None, (form.search(folded) for form in _FORMS)), None)
    return _date(found, int(found["month"])) if found else date_in_words(folded)


def date_in_words(folded: str, language: str | None = None) -> date | None:
    """The first date that names its month, in a text that has been through `fold`."""
    for form in (_DAY_FIRST, _YEAR_FIRST):
        for found in form.finditer(folded):
            month = _month(found["month"])
            if month:
                is_croatian_october = language == "hr" and found["month"].startswith("listopad")
                return _date(found, 10 if is_croatian_october else month)
    return None


@lru_cache(maxsize=1024)
def _month(word: str) -> int | None:
    beginnings = (word[:length] for length in range(len(word), 2, -1))
    return next(filter(None, map(_MONTH_NUMBERS.get, beginnings)), None)


def _date(found: re.Match[str], month: int) -> date | None:
    try:
        return date(int(f"19{found['year']}"[-4:]), month, int(found["day"]))
    except ValueError:
        return None
