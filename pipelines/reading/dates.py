"""Dates as the Official Journal and the Gazette print them."""

import re
from datetime import date

from lexstream.pipelines.text.normalise import fold

_GREEK_MONTHS = "ιανουα|φεβρου|μαρτιο|απριλι|μαιου|ιουνιο|ιουλιο|αυγουσ|σεπτεμ|οκτωβρ|νοεμβρ|δεκεμβ"
_YEAR = r"(?P<year>(?:18|19|20)\d\d)"
_IN_FIGURES = [
    rf"(?<!\d){form}(?!\d)"
    for form in (
        rf"(?P<day>\d\d?)[./] ?(?P<month>\d\d?)[./] ?{_YEAR}",
        rf"{_YEAR}(?:[- ]|\. ?)(?P<month>\d\d?)(?:[- ]|\. ?)(?P<day>\d\d?)",  # also Hungarian and Lithuanian
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>[5-9]\d)",  # the Official Journal until 1999
    )
]
_FORMS = [
    *map(re.compile, _IN_FIGURES),
    re.compile(rf"\b{_YEAR}(?P<month>\d\d)(?P<day>\d\d)\b"),
    re.compile(rf"\b(?P<day>\d\d?) (?P<month>{_GREEK_MONTHS})\w* {_YEAR}\b"),
]
DATE_IN_FIGURES = "(?:{})".format(re.sub(r"\?P<\w+>", "?:", "|".join(_IN_FIGURES)))
"""A pattern without groups, for use inside others."""


def find_date(text: str | None) -> date | None:
    """Neither publisher puts the month first."""
    folded = fold(text or "")
    found = next(filter(None, (form.search(folded) for form in _FORMS)), None)
    if found is None:
        return None
    name = found["month"]
    month = int(name) if name.isdigit() else _GREEK_MONTHS.split("|").index(name) + 1
    try:
        return date(int(f"19{found['year']}"[-4:]), month, int(found["day"]))
    except ValueError:
        return None
